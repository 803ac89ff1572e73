"""The decoded text of one file."""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from dllint.project.span import Span

LINE_END = re.compile(r"\r\n|\r|\n")


class UnreadableFile(Exception):
    """A file cannot be read, decoded or parsed, or is past a limit."""

    def __init__(self, file: str, cause: str, offset: int = 0) -> None:
        super().__init__(file, cause, offset)
        self.file, self.cause, self.offset = file, cause, offset


class Place(NamedTuple):
    """All count from 1. In a notebook, `cell` counts cells of every kind, and `row` counts within the cell."""

    cell: int | None
    row: int
    column: int


class SkippedCell(NamedTuple):
    """A cell that cannot be checked. The offset is that of its fault."""

    offset: int
    cause: str


@dataclass(frozen=True)
class Source:
    """`text` keeps the file's own line ends and has no byte order mark.

    A notebook's text is its code cells joined, with each magic and shell line masked by Python of the same length.
    """

    file: str
    text: str
    # Each cell of Python in a notebook, with the line end that is added after it.
    cell_spans: tuple[Span, ...] = ()
    # The number of each of those cells.
    cell_numbers: tuple[int, ...] = ()
    # Whether a notebook's metadata shows Colab or Kaggle.
    hosted: bool = False
    # A notebook's text without the masks.
    unmasked: str | None = None
    # These cells are blank in `text`.
    skipped_cells: tuple[SkippedCell, ...] = ()

    @property
    def is_notebook(self) -> bool:
        return self.file.endswith(".ipynb")

    @property
    def written(self) -> str:
        """The text as the user wrote it. Offsets are the same as in `text`."""
        return self.text if self.unmasked is None else self.unmasked

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(end.end() for end in LINE_END.finditer(self.text))]

    def row(self, offset: int) -> int:
        """The line of `text` that holds the offset, from 1."""
        return bisect_right(self.line_starts, offset)

    def line(self, row: int) -> str:
        """A line as the user wrote it, without its end."""
        starts = self.line_starts
        return self.written[starts[row - 1] : starts[row] if row < len(starts) else None].rstrip("\r\n")

    def cell_index(self, offset: int) -> int:
        """Which of `cell_spans` holds the offset."""
        return max(bisect_right(self.cell_spans, offset, key=lambda span: span.start) - 1, 0)

    def place(self, offset: int) -> Place:
        cell, first_row = None, 1
        if self.cell_spans:
            index = self.cell_index(offset)
            cell, first_row = self.cell_numbers[index], self.row(self.cell_spans[index].start)
            offset = min(offset, self.cell_spans[index].end - 1)
        row = self.row(offset)
        return Place(cell, row - first_row + 1, offset - self.line_starts[row - 1] + 1)
