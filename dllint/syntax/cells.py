"""Keeps one unfinished cell from hiding the rest of its notebook."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache

from dllint.project.source import SkippedCell, Source, UnreadableFile


@lru_cache(maxsize=64)
def without_broken_cells(source: Source) -> Source:
    """The notebook with spaces in place of each cell that does not parse. Offsets stay as they are."""
    pieces, skipped = [], list(source.skipped_cells)
    for _, start, end in source.cell_spans:
        code = source.text[start:end]
        if fault := _fault(code):
            skipped.append(SkippedCell(min(start + fault.offset, end - 1), fault.cause))
            code = re.sub(r"[^\r\n]", " ", code)
        pieces.append(code)
    return replace(source, text="".join(pieces), skipped_cells=tuple(sorted(skipped)))


@lru_cache(maxsize=4096)
def _fault(code: str) -> SkippedCell | None:
    from dllint.syntax.lower import summarise

    try:
        summarise(Source("", code))
    except UnreadableFile as error:
        return SkippedCell(error.offset, error.cause)
    return None
