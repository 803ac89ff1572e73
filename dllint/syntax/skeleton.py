"""Code without its comments, docstrings and blank lines, which is all that an analysis depends on."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dllint.syntax.limits import Refusal
from dllint.syntax.mask import mask
from dllint.syntax.parse import without_lone_cr

# These may silence a finding, so they count as code.
_DIRECTIVE = re.compile("dllint|noqa", re.IGNORECASE)
_DOCSTRING = re.compile(r"""([ \t]*)r?"'+""")
_ANY_DOCSTRING = '"""..."""'
_TRIPLE_QUOTES = ('"""', "'''")

Stretch = tuple[int, int]


def bare(text: str) -> str:
    """A stretch of code, without comments, the text of docstrings, blank lines and spaces at the ends of lines."""
    if "#" not in text and "\n" not in text and "\r" not in text:
        return text
    text = without_lone_cr(text)
    try:
        return "\n".join([line.code for line in _lines(text, is_module=False) if line.code])
    except Refusal:  # It begins or ends inside a string.
        return text


def skeleton(text: str, unread: Iterable[Stretch], unused: Iterable[Stretch] = ()) -> list[tuple[int, str]]:
    """The lines of a file that parses which bear on its analysis, each after its row from 1.

    `unread` are the bodies of functions that nothing looked into, in order. Each becomes one empty line at row 0.
    A docstring is put at row 0 too, so that no place in it is taken to be known.
    `unused` are statements that fill their lines, in order. They are left out.
    """
    text, bodies, statements = without_lone_cr(text), iter(unread), iter(unused)
    kept: list[tuple[int, str]] = []
    row, body, statement, continued = 1, next(bodies, None), next(statements, None), False
    for start, code, code_end, end in _lines(text, is_module=True):
        while body and body[1] < start:
            body = next(bodies, None)
        while statement and statement[1] < start:
            statement = next(statements, None)
        if _DIRECTIVE.search(text, code_end, end):
            kept += enumerate(text[start:end].split("\n"), row)
        elif statement and statement[0] <= start:
            pass
        elif body and body[0] < start:
            kept += [(0, "")] if code and kept[-1][0] else []
        elif code.lstrip() == _ANY_DOCSTRING:
            kept.append((0, code))
        elif code or continued:
            kept += enumerate(code.split("\n"), row)
        continued = text.endswith("\\", start, code_end)
        row += text.count("\n", start, end) + 1
    return kept


class _Line(NamedTuple):
    """The lines of one string count as one."""

    start: int
    code: str
    code_end: int
    end: int


def _lines(text: str, *, is_module: bool) -> Iterator[_Line]:
    masked_text, start, opens_body = mask(text), 0, is_module
    depth = counted = 0
    for line in masked_text.split("\n"):
        masked = line.rstrip(" \t\f\r")
        code = text[start : start + len(masked)]
        if masked:
            if opens_body and code.endswith(_TRIPLE_QUOTES) and (docstring := _DOCSTRING.fullmatch(masked)):
                passed, counted = masked_text[counted:start], start
                depth += sum(map(passed.count, "([{")) - sum(map(passed.count, ")]}"))
                code = code if depth else docstring[1] + _ANY_DOCSTRING
            opens_body = masked[-1] == ":"
        yield _Line(start, code, start + len(masked), start + len(line))
        start += len(line) + 1
