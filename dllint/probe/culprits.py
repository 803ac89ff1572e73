"""What a run showed to be at fault, with its place and the rule that describes it."""

from __future__ import annotations

import os
from dataclasses import dataclass

from dllint.probe import notebook
from dllint.probe.recording import Event

# By the child's word for what is wrong.
_RULES = {
    "unguarded": "DLL101",
    "main-only": "DLL102",
    "notebook-only": "DLL104",
    "lambda": "DLL201",
    "nameless": "DLL202",
    "value": "DLL203",
    "too-large": "DLL301",
    "stream": "DLL601",
    "draws": "DLL602",
    "stored-draws": "DLL602",
    "restarted-draws": "DLL602",
}


@dataclass(frozen=True)
class SourceLine:
    """In a notebook, `line` counts within the cell."""

    filename: str
    line: int
    cell: int | None

    @classmethod
    def of(cls, file: str, line: int, notebook_path: str | None) -> SourceLine:
        cell = notebook.cell_number(file) if notebook_path else None
        path = notebook_path if cell and notebook_path else file
        return cls(path.removeprefix(os.path.join(os.getcwd(), "")), line, cell)

    def __str__(self) -> str:
        return f"{self.filename}:cell {self.cell}:{self.line}" if self.cell else f"{self.filename}:{self.line}"


@dataclass(frozen=True)
class ObservedCulprit:
    code: str
    place: SourceLine
    loader: SourceLine
    # The file and the name of each of the user's classes that hold it.
    owners: tuple[tuple[str, str], ...]
    # For a lambda: a line, and a byte of that line, within its body.
    inside: tuple[int, int] | None

    @classmethod
    def of(cls, found: Event, loader_place: SourceLine, notebook_path: str | None) -> ObservedCulprit:
        """One that lies wholly in a library is placed at its loader."""
        place = SourceLine.of(found["filename"], found["line"], notebook_path) if "filename" in found else loader_place
        kind = "notebook-only" if found["kind"] == "main-only" and notebook_path else found["kind"]
        owners, inside = tuple((file, name) for file, name in found.get("owners", ())), found.get("inside")
        return cls(_RULES[kind], place, loader_place, owners, inside and (inside[0], inside[1]))
