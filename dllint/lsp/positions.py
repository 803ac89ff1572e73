"""Between offsets in a text and the positions that an editor counts in."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from difflib import SequenceMatcher

from lsprotocol import types

from dllint.project.source import Source

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Positions:
    def __init__(self, encoding: str) -> None:
        self._codec, self._unit = _CODECS[encoding]

    def position(self, source: Source, offset: int) -> types.Position:
        row = source.row(offset)
        before = source.text[source.line_starts[row - 1] : offset]
        return types.Position(row - 1, len(before.encode(self._codec, "surrogatepass")) // self._unit)

    def range(self, source: Source, start: int, end: int) -> types.Range:
        return types.Range(self.position(source, start), self.position(source, end))

    def offset(self, source: Source, position: types.Position) -> int:
        """A position past the end of its line, or of the text, means that end."""
        if position.line >= len(source.line_starts):
            return len(source.text)
        before = source.line(position.line + 1).encode(self._codec, "surrogatepass")[: position.character * self._unit]
        return source.line_starts[position.line] + len(before.decode(self._codec, "surrogatepass"))

    def changed(self, text: str, changes: Iterable[types.TextDocumentContentChangeEvent]) -> str:
        for change in changes:
            if isinstance(change, types.TextDocumentContentChangePartial):
                source = Source("", text)
                start, end = self.offset(source, change.range.start), self.offset(source, change.range.end)
                text = text[:start] + change.text + text[end:]
            else:
                text = change.text
        return text

    def edits(self, before: Source, after: Source) -> list[types.TextEdit]:
        """Replace only the lines that differ, so that the cursor, marks and folds stay."""
        old, new = _lines(before), _lines(after)
        starts = [*before.line_starts, len(before.text)]
        return [
            types.TextEdit(self.range(before, starts[first], starts[last]), "".join(new[new_first:new_last]))
            for tag, first, last, new_first, new_last in SequenceMatcher(None, old, new).get_opcodes()
            if tag != "equal"
        ]


class OffsetShift:
    """Carries offsets from one text to a later one, past the stretch that differs."""

    def __init__(self, old: str, new: str) -> None:
        self._head = _common_start(old, new)
        self._tail = len(old) - _common_start(old[self._head :][::-1], new[self._head :][::-1])
        self._growth = len(new) - len(old)

    def span(self, start: int, end: int) -> tuple[int, int] | None:
        """None where the span itself has been edited."""
        if end <= self._head:
            return start, end
        return (start + self._growth, end + self._growth) if start >= self._tail else None


def _common_start(one: str, other: str) -> int:
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect_left(lengths, True, key=lambda length: one[:length] != other[:length])


def _lines(source: Source) -> list[str]:
    starts = source.line_starts
    return [source.text[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]
