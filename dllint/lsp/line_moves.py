"""The last diagnostics, moved with their lines, to show while a long analysis runs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from difflib import SequenceMatcher

from lsprotocol import types

from dllint.project.source import LINE_END


class LineMoves:
    """`before` and `now` are the texts of the open documents, by URI."""

    def __init__(self, before: Mapping[str, str], now: Mapping[str, str]) -> None:
        self._rows = {uri: _kept_rows(text, now[uri]) for uri, text in before.items() if now.get(uri, text) != text}

    def moved(self, diagnostics: Mapping[str, Sequence[types.Diagnostic]]) -> dict[str, list[types.Diagnostic]]:
        """Leaves out those whose first or last line has been edited, since the edit may be their repair."""
        return {uri: list(self._moved(uri, found)) for uri, found in diagnostics.items()}

    def _moved(self, uri: str, diagnostics: Sequence[types.Diagnostic]) -> Iterator[types.Diagnostic]:
        for diagnostic in map(copy, diagnostics):
            if where := self._range(uri, diagnostic.range):
                diagnostic.range = where
                diagnostic.related_information = [
                    types.DiagnosticRelatedInformation(types.Location(step.location.uri, found), step.message)
                    for step in diagnostic.related_information or ()
                    if (found := self._range(step.location.uri, step.location.range))
                ]
                yield diagnostic

    def _range(self, uri: str, where: types.Range) -> types.Range | None:
        if (rows := self._rows.get(uri)) is None:
            return where
        if where.start.line not in rows or where.end.line not in rows:
            return None
        return types.Range(*(types.Position(rows[end.line], end.character) for end in (where.start, where.end)))


def _kept_rows(before: str, now: str) -> dict[int, int]:
    old, new = LINE_END.split(before), LINE_END.split(now)
    head = _common_lines(old, new)
    tail = _common_lines(old[head:][::-1], new[head:][::-1])
    between = SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail]).get_matching_blocks()
    blocks = [(head + was, head + is_now, size) for was, is_now, size in between]
    blocks += (0, 0, head), (len(old) - tail, len(new) - tail, tail)
    return {was + at: is_now + at for was, is_now, size in blocks for at in range(size)}


def _common_lines(old: list[str], new: list[str]) -> int:
    """How many lines they begin with in common."""
    differing = (row for row, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(differing, min(len(old), len(new)))
