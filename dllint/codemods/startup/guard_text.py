"""Lays out a script whose steps have been sorted into guarded and unguarded runs."""

from __future__ import annotations

import itertools
import re

from dllint.codemods import scopes
from dllint.codemods.edits import layout
from dllint.codemods.edits.editor import Editor
from dllint.codemods.refactoring.scripts import Script, Step
from dllint.syntax import nodes as n


def is_plain_guard(editor: Editor, step: Step) -> bool:
    """One that other statements can join."""
    guard = step.statements[0]
    if not isinstance(guard, n.If) or not scopes.is_guard(guard) or len(guard.branches) > 1 or guard.orelse:
        return False
    branch = guard.branches[0]
    return isinstance(branch.test, n.Compare) and layout.begins_line(editor.text, branch.body[0].start)


def write_groups(script: Script, groups: list[tuple[bool, list[Step]]]) -> None:
    """Each group is a run of steps in their new order, and says whether it is guarded."""
    editor = script.editor
    text, newline = editor.text, editor.style.newline
    extents = _extents(editor, script.steps)

    def gap(above: Step, below: Step, usual: int) -> str:
        """The author's own blank lines where the two were neighbours."""
        if below.index == above.index + 1:
            return text[extents[above][1] : extents[below][0]]
        blank = layout.blank_lines_above(text, extents[below][0])[1]
        return newline * (1 + (min(blank, 1) if usual == 0 else usual))

    blocks = []
    for guarded, steps in groups:
        existing = [step for step in steps if guarded and is_plain_guard(editor, step)]
        header, indent = editor.style.template('if __name__ == "__main__":'), editor.style.indent
        if existing:
            header, indent = _split_guard(editor, existing[0], extents[existing[0]])[::2]
        pieces = [header, newline] if guarded else []
        for above, step in zip([None, *steps], steps, strict=False):
            code = text[slice(*extents[step])]
            if step in existing:
                own_header, code, old = _split_guard(editor, step, extents[step])
                comments = re.findall(r"#[^\r\n]*", own_header) if step is not existing[0] else []
                code = "".join(indent + it + newline for it in comments) + layout.reindent(code, old, indent)
            elif guarded:
                code = layout.reindent(code, "", indent, is_statement=True)
            if above and (step in existing or above in existing):
                pieces.append(newline * 2)
            elif above and guarded:
                pieces.append(gap(above, step, 0 if step.index == above.index + 1 else 1))
            elif above:
                pieces.append(gap(above, step, 2 if above.is_definition or step.is_definition else 0))
            pieces.append(code)
        blocks.append("".join(pieces))

    new = blocks[0]
    for (_, upper), (_, lower), block in zip(groups, groups[1:], blocks[1:], strict=False):
        wide = upper[-1].is_definition or lower[0].is_definition
        new += newline * (3 if wide else 2) + block
    start, end = extents[script.steps[0]][0], extents[script.steps[-1]][1]
    old_lines, new_lines = text[start:end].splitlines(keepends=True), new.splitlines(keepends=True)
    head = _same_count(old_lines[:-1], new_lines[:-1])
    tail = _same_count(old_lines[:head:-1], new_lines[:head:-1])
    start += sum(map(len, old_lines[:head]))
    end -= sum(map(len, old_lines[len(old_lines) - tail :]))
    editor.splice(start, end, "".join(new_lines[head : len(new_lines) - tail]))


def _same_count(old: list[str], new: list[str]) -> int:
    return sum(1 for _ in itertools.takewhile(bool, map(str.__eq__, old, new)))


def _extents(editor: Editor, steps: list[Step]) -> dict[Step, tuple[int, int]]:
    """Each step with all the comments above it, and the indented ones below it."""
    text, extents, floor = editor.text, {}, None
    for step in steps:
        start = editor.lines(step.statements[0])[0]
        if floor is not None:
            start = min(start, layout.blank_lines_below(text, floor)[0])
        floor = layout.line_end(text, step.statements[-1].end)
        while re.match(r"[ \t]+#", text[(below := layout.blank_lines_below(text, floor)[0]) : below + 200]):
            floor = layout.line_end(text, below)
        extents[step] = (start, floor)
    return extents


def _split_guard(editor: Editor, step: Step, extent: tuple[int, int]) -> tuple[str, str, str]:
    """An existing guard's header with the comments above it, its body, and the body's indentation."""
    text, guard = editor.text, step.statements[0]
    assert isinstance(guard, n.If)
    first = guard.branches[0].body[0]
    header_end = layout.line_end(text, layout.closing_colon(text, guard.start))
    body = text[layout.blank_lines_below(text, header_end)[0] : extent[1]]
    return text[extent[0] : header_end], body, layout.indentation(text, first.start)
