"""Runs a notebook's cells in a `__main__` that has no file, as a kernel does."""

from __future__ import annotations

import importlib
import json
import sys
import types
from typing import Any

from .system import emit, work_file


def main() -> None:
    with open(work_file("cells.json"), encoding="utf-8") as file:
        cells = json.load(file)
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    sys.argv[:] = [""]
    shell = _ipython(module) if any(cell["code"] != cell["without_magics"] for cell in cells) else None
    for cell in cells:
        code = cell["code"]
        if shell is not None:
            # IPython drops the blank lines at the top, which would shift every line number.
            code = "\n" * code[: len(code) - len(code.lstrip())].count("\n") + shell.transform_cell(code)
        elif code != cell["without_magics"]:
            emit("magics-skipped")
            code = cell["without_magics"]
            vars(module).setdefault("_", None)  # stands where each magic stood
        exec(compile(code, cell["file"], "exec", dont_inherit=True), vars(module))


def _ipython(module: types.ModuleType) -> Any:
    try:
        shell_class = importlib.import_module("IPython.core.interactiveshell").InteractiveShell
    except ImportError:
        return None
    shell_class.enable_matplotlib = lambda self, gui=None: (None, "agg")  # there is nowhere to show a plot
    return shell_class.instance(user_module=module)
