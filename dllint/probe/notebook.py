"""Hands a notebook's cells to the child as files, so that frames and tracebacks can name them."""

from __future__ import annotations

import json
import re
from pathlib import Path

from dllint.project import magics
from dllint.project.errors import UsageError
from dllint.project.notebook import read_notebook
from dllint.project.source import UnreadableFile

RUN_CELLS = "from _dllint_probe.notebook import main; main()"
_CELL_FILE = re.compile(r"dllint-probe-[^/\\]*[/\\]exchange[/\\]cell-(\d+)\.py$")


def write_cells(notebook: str, folder: Path) -> None:
    try:
        content = Path(notebook).read_bytes()
        if not read_notebook(notebook, content).cell_numbers:
            raise UsageError(f"{Path(notebook).name} has no Python cells")
    except (OSError, UnreadableFile) as error:
        reason = error.strerror if isinstance(error, OSError) else error.cause
        raise UsageError(f"cannot read {Path(notebook).name}: {reason}") from None
    cells = []
    for number, cell in enumerate(json.loads(content)["cells"], 1):
        if cell["cell_type"] == "code":
            code, file = "".join(cell.get("source", "")), folder / f"cell-{number}.py"
            plain = magics.mask(code) if magics.is_python(code) else ""
            file.write_text(code, encoding="utf-8", errors="replace")
            cells.append({"file": str(file), "code": code, "without_magics": plain})
    (folder / "cells.json").write_text(json.dumps(cells), encoding="utf-8")


def cell_number(file: str) -> int | None:
    """Of a file that `write_cells` made. Cells of every type count, from 1."""
    match = _CELL_FILE.search(file)
    return int(match[1]) if match else None
