"""Definitions leave a notebook with all that they need."""

import json

import pytest
from moving_support import Sandbox
from support import fix, lint, notebook

from dllint.codemods.startup.notebook import move_to_module
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n

NAME = "01 Try it.ipynb"


def move(tmp_path, *cells):
    document = {"cells": [{"cell_type": "code", "source": cell} for cell in cells], "metadata": {}}
    box = Sandbox(tmp_path, {NAME: json.dumps(document).encode()})
    rewrite = move_to_module(box.program, NAME, [box.find(n.ClassDef, file=NAME)])
    project = box.program.codebase.project
    for file in {edit.span.file for edit in rewrite.edits}:
        (tmp_path / file).write_bytes(project.edited(file, [edit for edit in rewrite.edits if edit.span.file == file]))
    return box, [cell["source"] for cell in json.loads(box.text(NAME))["cells"]]


def test_imports_constants_and_functions_go_along(tmp_path):
    box, cells = move(
        tmp_path,
        "%matplotlib inline\nimport math, os\nSIZE = 4\n# A note on this cell.",
        "def root(x):\n    return math.sqrt(x)",
        "# Roots.\nclass Data:\n    def __call__(self):\n        return root(SIZE)\n\nprint(Data()())",
    )
    assert cells == [
        "%matplotlib inline\nimport math, os\nfrom try_it_data import SIZE\n# A note on this cell.",
        "from try_it_data import root",
        "from try_it_data import Data\n\nprint(Data()())",
    ]
    assert box.text("try_it_data.py").startswith("import math\n\nSIZE = 4\n\n\ndef root(x):")
    (tmp_path / "main.py").write_text(cells[2])
    assert box.output() == "2.0\n"


@pytest.mark.parametrize(
    ("cell", "reason"),
    [
        ("k = load()", "works out"),
        ("k = 1\nk = 2", "more than once"),
        ("def k():\n    !ls", "magic"),
        ("", "not define"),
    ],
)
def test_what_only_the_notebook_has_cannot_move(tmp_path, cell, reason):
    with pytest.raises(CannotFix, match=reason):
        move(tmp_path, cell, "class Data:\n    def f(self):\n        return k")


SHOW = "print(list(DataLoader(range(4), 2, num_workers=1, collate_fn=step)))"
# Runs the cells as a kernel does, in a `__main__` that workers cannot import.
KERNEL = """
import json, sys, types
if __name__ == "__main__":
    kernel = sys.modules["__main__"] = types.ModuleType("__main__")
    for cell in json.load(open("n.ipynb"))["cells"]:
        exec("".join(cell["source"]), vars(kernel))
"""


def in_notebook(*cells):
    return {"n.ipynb": notebook("import math\nfrom torch.utils.data import DataLoader", *cells)}


@pytest.mark.parametrize(
    "cells",
    [
        ["step = lambda rows: int(math.fsum(rows)) * 2", SHOW],
        ["gain = len(dir()) * 0 + 2", SHOW.replace("step", "lambda rows: sum(rows) * gain")],
        ["GAIN = 2\ndef total(rows):\n    return sum(rows) * GAIN", SHOW.replace("step", "lambda rows: total(rows)")],
        [f"def show(gain):\n    def step(rows):\n        return sum(rows) * gain\n    {SHOW}", "show(2)"],
    ],
)
def test_a_lambda_or_a_local_function_goes_straight_to_a_module(output, cells):
    files = in_notebook(*cells)
    assert fix(files, unsafe_fixes=False)["n.ipynb"].encode() == files["n.ipynb"]
    after = fix(files, select=["DLL2"])
    assert output({**after, "main.py": KERNEL}, "forkserver") == "[2, 10]\n"


def test_a_lambda_stays_where_what_it_calls_cannot_leave():
    cells = [
        "gain = load()\ndef total(rows):\n    return sum(rows) * gain",
        SHOW.replace("step", "lambda it: total(it)"),
    ]
    (finding,) = lint(in_notebook(*cells), select=["DLL201"])
    assert "works out as it runs" in finding.no_fix_reason
