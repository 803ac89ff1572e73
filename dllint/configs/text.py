"""Strings that remember where each piece was written, through quoting, variables and nested shells."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from dllint.configs.limits import MAX_TEXT_LENGTH
from dllint.project.span import Span

# Stands for a part that only a run could tell.
HOLE = "\0"


class Piece(NamedTuple):
    """From `offset` in the string on, it comes from `source`. Where it is `verbatim`, character for character."""

    offset: int
    source: Span
    verbatim: bool


class Text(NamedTuple):
    value: str
    pieces: tuple[Piece, ...]

    @staticmethod
    def of_file(file: str, text: str) -> Text:
        return Text(text, (Piece(0, Span(file, 0, len(text)), True),))

    @staticmethod
    def standing_for(value: str, span: Span) -> Text:
        """A string that is not written as it reads."""
        return Text(value, (Piece(0, span, False),))

    @property
    def is_known(self) -> bool:
        return HOLE not in self.value

    @property
    def span(self) -> Span:
        """All of it where it was written in one stretch, and otherwise its first piece."""
        first, last = self.pieces[0].source, self.pieces[-1].source
        together = first.file == last.file and 0 <= last.end - first.end <= len(self.value) + 2 * len(self.pieces)
        return first._replace(end=last.end) if together else first

    def cut(self, start: int, end: int | None = None) -> Text:
        end = len(self.value) if end is None else min(end, len(self.value))
        first = bisect_right(self.pieces, start, key=lambda piece: piece.offset) - 1
        last = bisect_right(self.pieces, max(start, end - 1), key=lambda piece: piece.offset)
        pieces = []
        for offset, source, verbatim in self.pieces[first:last]:
            if verbatim:
                shift = source.start - offset
                source = Span(source.file, max(source.start, start + shift), min(source.end, end + shift))
            pieces.append(Piece(max(offset - start, 0), source, verbatim))
        return Text(self.value[start:end], tuple(pieces))

    def replaced(self, value: str) -> Text:
        return Text.standing_for(value, self.span)

    def fields(self) -> list[Text]:
        return [self.cut(*field.span()) for field in re.finditer(r"\S+", self.value)]


def joined(parts: Iterable[Text], separator: str = "") -> Text:
    """Needs at least one part. What would be too long becomes a hole."""
    parts = list(parts)
    if len(parts) == 1:
        return parts[0]
    if sum(len(part.value) for part in parts) > MAX_TEXT_LENGTH:
        return parts[0].replaced(HOLE)
    values: list[str] = []
    pieces: list[Piece] = []
    length = 0
    for part in [part for part in parts if part.value] or parts[:1]:
        pieces += [piece._replace(offset=piece.offset + length) for piece in part.pieces]
        values.append(part.value)
        length += len(part.value) + len(separator)
    return Text(separator.join(values), tuple(pieces))
