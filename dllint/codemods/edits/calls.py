"""Changes to the arguments of a call, or to any list of things with commas between them."""

from __future__ import annotations

from collections.abc import Sequence

from dllint.codemods.edits import layout
from dllint.codemods.edits.editor import Editor
from dllint.syntax import nodes as n


def find_argument(call: n.Call, keyword: str, position: int | None = None) -> n.Argument | None:
    """The argument that is passed by this keyword, or at this position with no `*args` before it."""
    for index, argument in enumerate(call.args):
        if argument.keyword == keyword:
            return argument
        if index == position and not any(other.star or other.keyword for other in call.args[: index + 1]):
            return argument
    return None


def add_argument(editor: Editor, call: n.Call, code: str) -> None:
    """Adds `name=value` or `**mapping` at the end, but a keyword before a closing `**kwargs`."""
    if not call.args:
        editor.splice(call.end - 1, call.end - 1, code)
        return
    last = call.args[-1]
    if editor.is_bare(last.value):
        editor.splice(last.start, last.start, "(")
        editor.splice(last.end, last.end, f"), {code}")
    elif last.star == "**" and not code.startswith("**"):
        insert_item(editor, last, code)
    else:
        append_item(editor, last, code, bracketed=True)


def insert_item(editor: Editor, before: n.Node, code: str) -> None:
    text = editor.text
    indent = layout.indentation(text, before.start)
    separator = f",\n{indent}" if layout.begins_line(text, before.start) else ", "
    editor.splice(before.start, before.start, layout.hang(code, "", indent) + separator)


def append_item(editor: Editor, last: n.Node, code: str, *, bracketed: bool) -> None:
    """Adds an item after the last: on a line of its own where that one has its own, or where the line is full."""
    text = editor.text
    indent = layout.indentation(text, last.start)
    after = layout.next_token(text, last.end)
    has_comma = bracketed and text[after : after + 1] == ","
    end = after + 1 if has_comma else last.end
    line_end = layout.line_end(text, end)
    too_long = line_end - layout.line_start(text, end) + len(code) + 2 > editor.style.width
    own_line = layout.begins_line(text, last.start)
    continues = text[layout.line_start(text, last.start) : last.start]
    if not bracketed or not (own_line or (too_long and not any(bracket in continues for bracket in "([{"))):
        editor.splice(last.end, last.end, ", " + layout.hang(code, "", indent))
    elif layout.ends_line(text, end):
        editor.splice(end, end, "" if has_comma else ",", rank=0)
        editor.splice(line_end, line_end, "\n" + layout.reindent(code, "", indent) + ("," if has_comma else ""))
    else:
        editor.splice(last.end, last.end, ",\n" + layout.reindent(code, "", indent))


def remove_item(editor: Editor, items: Sequence[n.Node], item: n.Node) -> None:
    text = editor.text
    after = layout.next_token(text, item.end)
    end = after + 1 if text[after : after + 1] == "," else item.end
    position = items.index(item)
    if layout.begins_line(text, item.start) and layout.ends_line(text, end):
        editor.splice(layout.line_start(text, item.start), layout.next_line(text, end), "")
    elif position + 1 < len(items) and not layout.ends_line(text, end):
        editor.splice(item.start, items[position + 1].start, "")
    elif position and "#" not in text[items[position - 1].end : item.start]:
        editor.splice(items[position - 1].end, item.end, "")
    else:
        editor.splice(item.start, end, "")
