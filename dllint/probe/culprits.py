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
    # The function, class, variable or attribute that is defined or assigned there.
    name: str | None
    # The file and the qualified name of the user's class that holds it.
    owner: tuple[str, str] | None
    # For a lambda: a line, and a byte of that line, within its body.
    inside: tuple[int, int] | None

    @classmethod
    def of(cls, found: Event, loader_place: SourceLine, notebook_path: str | None) -> ObservedCulprit:
        """One that lies wholly in a library is placed at its loader."""
        place = SourceLine.of(found["filename"], found["line"], notebook_path) if "filename" in found else loader_place
        kind = "notebook-only" if found["kind"] == "main-only" and notebook_path else found["kind"]
        owner, inside = found.get("owner"), found.get("inside")
        return cls(_RULES[kind], place, found.get("name"), owner and tuple(owner), inside and tuple(inside))
