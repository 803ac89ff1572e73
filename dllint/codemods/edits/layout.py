"""Lines, comments and indentation of source text, which the summary leaves out."""

from __future__ import annotations

import re
from collections.abc import Iterator

from dllint.project.source import LINE_END

STRING_OR_COMMENT = re.compile(
    r"""\#[^\r\n]*
      | \"\"\"(?:[^"\\]|\\.|"(?!""))*\"\"\" | '''(?:[^'\\]|\\.|'(?!''))*'''
      | "(?:[^"\\\r\n]|\\\r\n|\\.)*" | '(?:[^'\\\r\n]|\\\r\n|\\.)*'""",
    re.VERBOSE | re.DOTALL,
)
_PUNCTUATION = re.compile(STRING_OR_COMMENT.pattern + r"| [][(){}:]", STRING_OR_COMMENT.flags)
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_INDENT = re.compile(r"\f*([ \t]*)")
_REST_OF_LINE = re.compile(r"[ \t\f]*;?[ \t\f]*(?:#[^\r\n]*)?(?=[\r\n]|\Z)")
_GAP = re.compile(r"(?:[\s\\]|#[^\r\n]*)*")
_FILE_HEADER = re.compile(r"#!|#.*coding[:=]")
# Lines that are indented further than this continue the first line's arguments in their column.
_WIDEST_HANG = 8
_TOKEN = re.compile(r"""(?s)"{3}.*?"{3}|'{3}.*?'{3}|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\w+|\S""")


def line_start(text: str, offset: int) -> int:
    newline = text.rfind("\n", 0, offset)
    return max(newline, text.rfind("\r", newline + 1, offset)) + 1


def line_end(text: str, offset: int) -> int:
    """Where the line's text stops, before its line end."""
    found = LINE_END.search(text, offset)
    return found.start() if found else len(text)


def next_line(text: str, offset: int) -> int:
    found = LINE_END.search(text, offset)
    return found.end() if found else len(text)


def previous_line(text: str, offset: int) -> int:
    """The start of the line above, for an offset that is not on the first line."""
    start = line_start(text, offset)
    return line_start(text, start - (2 if text.endswith("\r\n", 0, start) else 1))


def indentation(text: str, offset: int) -> str:
    found = _INDENT.match(text, line_start(text, offset))
    return found[1] if found else ""


def begins_line(text: str, offset: int) -> bool:
    return not text[line_start(text, offset) : offset].strip()


def ends_line(text: str, offset: int) -> bool:
    """Whether no code follows on the line."""
    return _REST_OF_LINE.match(text, offset) is not None


def next_token(text: str, offset: int) -> int:
    """Skips white space and comments."""
    found = _GAP.match(text, offset)
    return found.end() if found else offset


def comments_above(text: str, offset: int, floor: int = 0) -> int:
    """The start of the comment lines that sit directly on a statement, or of its own line.

    `floor` is where the code before it ends. A comment that opens the file belongs to the file.
    """
    start = own = line_start(text, offset)
    while start > floor and (above := previous_line(text, start)) >= floor:
        line = text[above:start].strip()
        if not line.startswith("#") or _FILE_HEADER.match(line):
            return start
        start = above
    return start if start else own


def blank_lines_above(text: str, offset: int) -> tuple[int, int]:
    """Where the blank lines above a line start, and how many there are."""
    start, count = line_start(text, offset), 0
    while start and not text[(above := previous_line(text, start)) : start].strip(" \t\r\n"):
        start, count = above, count + 1
    return start, count


def blank_lines_below(text: str, offset: int) -> tuple[int, int]:
    """Where the blank lines below a line end, and how many there are."""
    end, count = next_line(text, offset), 0
    while end < len(text) and not text[end : (below := next_line(text, end))].strip(" \t\r\n"):
        end, count = below, count + 1
    return end, count


def code_lines(code: str) -> Iterator[tuple[str, bool]]:
    """Each line with its line end, and whether it starts inside a string."""
    tokens = STRING_OR_COMMENT.finditer(code)
    token = next(tokens, None)
    for line in _LINE.finditer(code):
        while token and token.end() <= line.start():
            token = next(tokens, None)
        yield line[0], token is not None and token.start() < line.start()


def reindent(code: str, old: str, new: str, *, is_statement: bool = False) -> str:
    """Swaps the indentation that opens each line. Blank lines and the insides of strings, but for remarks, stay."""
    lines, offset, remarks = [], 0, list(_remarks(code, is_statement=is_statement))
    for line, in_string in code_lines(code):
        is_text = in_string and not any(start < offset < end for start, end in remarks)
        offset += len(line)
        if is_text or not line.strip():
            lines.append(line)
        else:
            bare = line.lstrip("\f")
            lines.append(line[: len(line) - len(bare)] + new + (bare[len(old) :] if bare.startswith(old) else bare))
    return "".join(lines)


def _remarks(code: str, *, is_statement: bool) -> Iterator[tuple[int, int]]:
    """The strings that are a whole statement: docstrings, and those that serve as comments."""
    depth = 0
    for token in _PUNCTUATION.finditer(code):
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
        if depth or token[0][:3] not in ('"""', "'''"):
            continue
        above = code[: line_start(code, token.start())].rstrip()
        is_continued = above.endswith("\\") or not (above or is_statement)
        if begins_line(code, token.start()) and ends_line(code, token.end()) and not is_continued:
            yield token.span()


def aligned_lines(text: str, start: int, end: int) -> Iterator[int]:
    """Where the later lines of an expression begin that are lined up with something on its first."""
    column, offset = start - line_start(text, start), start
    for number, (line, in_string) in enumerate(code_lines(text[start:end])):
        if number and not in_string and len(line) - len(line.lstrip(" ")) > column > len(indentation(text, start)):
            yield offset
        offset += len(line)


def realign(statement: str) -> str:
    """Lines up again the arguments that continue a call's first line, after what stands before them has changed."""
    (first, _), *later = code_lines(statement)
    brackets: list[int] = []
    for token in _PUNCTUATION.finditer(first):
        if token[0] in ("(", "[", "{"):
            brackets.append(token.end())
        elif token[0] in (")", "]", "}"):
            brackets.pop()
    margins = {indentation(line, 0) for line, _ in later}
    if len(brackets) != 1 or ends_line(first, brackets[0]) or len(margins) != 1 or any(it for _, it in later):
        return statement
    margin = margins.pop()
    is_aligned = "\t" not in margin and len(margin) > _WIDEST_HANG
    return first + "".join(" " * brackets[0] + line.lstrip(" ") for line, _ in later) if is_aligned else statement


def hang(code: str, old: str, new: str) -> str:
    """As `reindent`, for code whose first line continues a line that is already there."""
    return reindent(old + code, old, new)[len(new) :] if code.strip() else code


def with_parentheses(text: str, start: int, end: int, floor: int, ceiling: int) -> tuple[int, int]:
    """Widens a span over the pairs of parentheses around it that lie within the bounds."""
    while True:
        before = floor + len(text[floor:start].rstrip()) - 1
        after = next_token(text, end)
        if before < floor or after >= ceiling or (text[before], text[after]) != ("(", ")"):
            return start, end
        start, end = before, after + 1


def closing_colon(text: str, offset: int) -> int:
    """The first colon from an offset on that is outside brackets, strings and comments."""
    depth = 0
    for token in _PUNCTUATION.finditer(text, offset):
        depth += (token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}"))
        if token[0] == ":" and not depth:
            return token.start()
    raise ValueError("no colon follows")


def tokens(code: str) -> list[str]:
    """The same for code that differs only in its spaces, or in the quotes around a plain string."""
    return [f'"{it[1:-1]}"' if re.fullmatch(r"'[^'\"]*'", it) else it for it in _TOKEN.findall(code)]
