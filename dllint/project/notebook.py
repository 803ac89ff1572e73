"""Reads the code of a Jupyter notebook, and writes cells back without touching any other byte."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from dllint.project import magics
from dllint.project.decoding import decode, decode_text, encode
from dllint.project.hazard import CannotFix, Edit
from dllint.project.source import SkippedCell, Source, UnreadableFile
from dllint.project.span import Span

_SEPARATOR = re.compile(r"[\s,:]*")
_SPACE = re.compile(r"\s*")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_CELL_TYPES = ("code", "markdown", "raw", "heading")
_KAGGLE_CELL_KEYS = ("_cell_guid", "_uuid", "_kg_hide-input", "_kg_hide-output")


class CellEdit(NamedTuple):
    """Offsets count within the source of the cell with this number."""

    cell: int
    start: int
    end: int
    text: str


def read_notebook(file: str, content: bytes | str) -> Source:
    document = _load(file, content)
    metadata = _table(document.get("metadata"))
    language = _table(metadata.get("kernelspec")).get("language") or _table(metadata.get("language_info")).get("name")
    if isinstance(language, str) and "python" not in language.lower():
        return Source(file, "")
    hosted = "colab" in metadata or "kaggle" in metadata
    cells: dict[int, str] = {}
    causes: dict[int, str] = {}
    for number, cell in enumerate(document["cells"], 1):
        kind, lines = _table(cell).get("cell_type"), _table(cell).get("source") or ""
        hosted = hosted or any(key in _table(_table(cell).get("metadata")) for key in _KAGGLE_CELL_KEYS)
        if kind not in _CELL_TYPES:
            cells[number], causes[number] = "\n", "it is not of a known type"
        elif kind != "code":
            continue
        elif not isinstance(lines, (str, list)) or not all(isinstance(line, str) for line in lines):
            cells[number], causes[number] = "\n", "its source is not text"
        elif magics.is_python(code := "".join(lines)):
            cells[number] = code + "\n"
    spans, start = {}, 0
    for number, code in cells.items():
        spans[number] = Span(file, start, start := start + len(code))
    text = "".join(map(magics.mask, cells.values()))
    skipped = tuple(SkippedCell(spans[number].start, cause) for number, cause in causes.items())
    return Source(file, text, tuple(spans.values()), tuple(cells), hosted, "".join(cells.values()), skipped)


def cell_edits(source: Source, edits: Sequence[Edit]) -> list[CellEdit]:
    """The same edits, each within one cell. Raises CannotFix for one that would lose or copy a magic."""
    found = []
    for (_, start, end), text in edits:
        if magics.FILLER in text or source.text[start:end] != source.written[start:end]:
            raise CannotFix("it would move or change a magic or a shell line")
        first = source.cell_index(start)
        for index in range(first, max(first, source.cell_index(end - 1)) + 1):
            cell = source.cell_spans[index]
            code = source.written[cell.start : cell.end - 1]
            left, right = max(start - cell.start, 0), min(end, cell.end) - cell.start
            if left == right < magics.header_length(code):
                left = right = magics.header_length(code + "\n")
            # The line end after a cell is ours, so an edit that reaches past it takes the one before instead.
            if left > len(code):
                text = "\n" + text.removesuffix("\n")
            elif right > len(code):
                left -= not text and code[left - 1 : left] == "\n" and not any(e.span.end == start for e in edits)
                text = text.rstrip("\n")
            found.append(CellEdit(source.cell_numbers[index], min(left, len(code)), min(right, len(code)), text))
            text = ""
    return found


def edit_notebook(content: bytes | str, source: Source, edits: Sequence[Edit]) -> bytes | str:
    spans = dict(zip(source.cell_numbers, source.cell_spans, strict=True))
    cells: dict[int, str] = {}
    for cell, start, end, text in sorted(cell_edits(source, edits), key=lambda edit: edit[:3])[::-1]:
        code = cells.get(cell, source.written[spans[cell].start : spans[cell].end - 1])
        cells[cell] = code[:start] + text + code[end:]
    if isinstance(content, str):
        return _with_sources(content, cells)
    return encode(_with_sources(decode_text(content), cells), content, is_python=False)


def _load(file: str, content: bytes | str) -> dict[str, Any]:
    try:
        document = json.loads(content if isinstance(content, str) else decode(file, content, is_python=False))
    except json.JSONDecodeError as error:
        raise UnreadableFile(file, f"it is not valid JSON at line {error.lineno}, column {error.colno}") from None
    except (RecursionError, ValueError):
        raise UnreadableFile(file, "its JSON is nested too deeply, or holds too long a number") from None
    if isinstance(document, dict) and isinstance(document.get("cells"), list):
        return document
    if "worksheets" in _table(document):
        raise UnreadableFile(file, "it is in notebook format 3; save it with a current Jupyter")
    raise UnreadableFile(file, "it has no list of cells")


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


class _Value(NamedTuple):
    value: Any
    start: int
    end: int


def _items(text: str, opening: int) -> Iterator[_Value]:
    """The items of the JSON array, or the keys and values in turn of the object, that opens at this offset."""
    decoder, at = json.JSONDecoder(), opening + 1
    while text[at := _skip(_SEPARATOR, text, at)] not in "]}":
        value, end = decoder.raw_decode(text, at)
        yield _Value(value, at, end)
        at = end


def _member(text: str, opening: int, key: str) -> _Value:
    items = list(_items(text, opening))
    members = {name.value: value for name, value in zip(items[::2], items[1::2], strict=True)}
    if key not in members:
        raise CannotFix(f"the notebook lacks a `{key}` entry")
    return members[key]


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    skipped = pattern.match(text, at)
    return skipped.end() if skipped else at


def _with_sources(text: str, sources: Mapping[int, str]) -> str:
    cells = list(_items(text, _member(text, text.index("{"), "cells").start))
    ascii_only = text.isascii()
    for number in sorted(sources, reverse=True):
        old = _member(text, cells[number - 1].start, "source")
        text = text[: old.start] + _spell(sources[number], text, old, ascii_only) + text[old.end :]
    return text


def _spell(code: str, text: str, old: _Value, ascii_only: bool) -> str:
    """A cell's source as JSON, laid out like the one that it replaces."""
    if isinstance(old.value, str):
        return json.dumps(code, ensure_ascii=ascii_only)
    items = list(_items(text, old.start))
    spellings = {item.value: text[item.start : item.end] for item in items}
    lines = [spellings.get(line) or json.dumps(line, ensure_ascii=ascii_only) for line in _LINE.findall(code)]
    if not items or not lines:
        return f"[{', '.join(lines)}]"
    lead = text[old.start + 1 : _skip(_SPACE, text, old.start + 1)]
    between = text[items[0].end : items[1].start] if len(items) > 1 else f",{lead or ' '}"
    return f"[{lead}{between.join(lines)}{text[items[-1].end : old.end]}"
