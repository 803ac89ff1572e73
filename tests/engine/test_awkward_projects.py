"""Code that could send an analysis round in circles must still give its finding."""

import json
import os

import pytest
from support import TWO_FILES, fix, inside, lint, notebook, write

from dllint import lint_paths
from dllint.interpreter import bounds

MAIN = """
from torch.utils.data import DataLoader

if __name__ == "__main__":
    for batch in DataLoader(make(), num_workers=2, collate_fn=lambda batch: batch):
        print(batch)
"""
BASE = """
class Level0:
    def __len__(self):
        return 1

    def __getitem__(self, index):
        return index
"""
LEVEL = "class Level{0}({1}):\n    def __getitem__(self, index):\n        return super().__getitem__(index)\n"
PROJECTS = {
    "import cycle": {"a.py": "from b import make", "b.py": "from a import make", "t.py": "from a import make"},
    "star cycle": {"a.py": "from b import *", "b.py": "from a import *", "t.py": "from a import *"},
    "long chain of imports": {f"m{at}.py": f"from m{at + 1} import make" for at in range(400)}
    | {"t.py": "from m0 import make"},
    "recursive factory": {"t.py": "def make(depth=0):\n    return [make(depth + 1), make(depth + 2), make()]"},
    "factories that fan out": {
        "t.py": "".join(f"def f{at}(x):\n    return [{f'f{at + 1}([x]), ' * 6}]\n" for at in range(40))
        + "def make():\n    return f0(1)"
    },
    "constructor that makes its own class": {
        "t.py": f"{BASE}class make(Level0):\n    def __init__(self):\n        self.parts = [make(), make()]"
    },
    "class as its own initialiser": {"t.py": "class make: ...\nmake.__init__ = make"},
    "instance that calls itself": {"t.py": "class Maker: ...\nmake = Maker.__call__ = Maker()"},
    "deep inheritance": {
        "t.py": BASE + "".join(LEVEL.format(at + 1, f"Level{at}") for at in range(500)) + "make = Level500"
    },
    "diamonds": {
        "t.py": f"{BASE}class Level1(Level0): ...\n"
        + "".join(LEVEL.format(at + 2, f"Level{at + 1}, Level{at}") for at in range(60))
        + "make = Level61"
    },
    "cycle of bases": {
        "a.py": "from b import B\nclass A(B): ...",
        "b.py": "from a import A\nclass B(A): ...",
        "t.py": "from a import A as make",
    },
    "containers that hold themselves": {
        "t.py": "def make():\n    a, b = [], {}\n    a.append(a)\n    a.append(b)\n    b['a'] = (a, b)\n    return a"
    },
    "containers that double": {"t.py": "def make():\n    a = [1]\n" + "    a = [a, a]\n" * 100 + "    return a"},
    "lists that double": {"t.py": "def make():\n    a = [1]\n" + "    a = [*a, *a] + a\n" * 100 + "    return a"},
    "dataset that wraps itself": {
        "t.py": "from torch.utils.data import ConcatDataset, Subset\n"
        "def make():\n    a = []\n    b = ConcatDataset(a)\n    a.append(Subset(b, [0]))\n    a.append(b)\n    return b"
    },
    "loader in its own dataset": {
        "t.py": "class make:\n    def __len__(self):\n        return len(self)\n    def __getitem__(self, index):\n"
        "        return next(iter(DataLoader(make())))\n    def __getattr__(self, name):\n        return self.other"
    },
    "partial of itself": {
        "t.py": "from functools import partial\nmake = list\n" + "make = partial(make, make)\n" * 300
    },
    "nested loops": {
        "t.py": "def make():\n"
        + "".join(f"{'    ' * at}for x{at} in (1, 2, 3, 4):\n" for at in range(1, 19))
        + f"{'    ' * 19}print(x1)\n    return [1]"
    },
}


@pytest.mark.parametrize("name", PROJECTS)
def test_the_analysis_ends_with_its_finding(name, monkeypatch):
    monkeypatch.setattr(bounds, "STEPS", bounds.STEPS._replace(most=40_000))
    files = PROJECTS[name] | {"t.py": PROJECTS[name]["t.py"] + MAIN}
    assert "DLL201" in [finding.code for finding in lint(files)]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_link_loops_and_named_pipes_are_passed_over(tmp_path):
    write(tmp_path, TWO_FILES)
    os.mkfifo(tmp_path / "pipe.py")
    os.mkfifo(tmp_path / ".gitignore")
    for link, target in {"a.py": "b.py", "b.py": "a.py", "again": ".", "piped.py": "pipe.py"}.items():
        (tmp_path / link).symlink_to(target)
    with inside(tmp_path):
        result = lint_paths(".", select=["DLL0", "DLL2"])
    assert ([finding.code for finding in result.findings], result.files_checked) == (["DLL201"], 2)


def test_fixes_keep_async_as_a_keyword_argument():
    script = "from torch.utils.data import DataLoader\n"
    script += "loader = DataLoader([1], num_workers=2, collate_fn=lambda rows: send(rows, {}=True))\n"
    script += "for batch in loader:\n    batch.cuda({}=True)\n"
    old, new = (fix({"t.py": script.format(word, word)}, ignore=["DLL401"])["t.py"] for word in ("async", "later"))
    assert "__main__" in old
    assert old.count("async=True") == 2
    assert old == new.replace("later", "async")


@pytest.mark.parametrize("odd", ["model.", "x = (", "  indented = 1", 'print "old"', "'''open", 7])
def test_an_odd_cell_costs_only_itself(odd):
    loop = "list(DataLoader([1], num_workers=2, collate_fn=lambda batch: batch))"
    document = json.loads(notebook("from torch.utils.data import DataLoader", "", loop))
    document["cells"][1]["source"] = odd
    files = {"n.ipynb": json.dumps(document)}
    found = lint(files, select=["DLL0", "DLL2"])
    assert [(finding.code, finding.cell) for finding in found] == [("DLL001", 2), ("DLL201", 3)]
    cells = json.loads(fix(files, select=["DLL201"])["n.ipynb"])["cells"]
    assert cells[1]["source"] == odd
    assert "=lambda" not in "".join(cells[2]["source"])


@pytest.mark.parametrize("code", ["x = 1 \\\n\n", "x = 1 \\\r\n  # why\r\n", "def make():\n    return [1] \\\n\n"])
def test_a_backslash_before_a_blank_line(code):
    compile(code, "t.py", "exec")
    assert [finding.code for finding in lint({"t.py": code + MAIN}, select=["DLL0", "DLL2"])] == ["DLL201"]
    assert code in fix({"t.py": code + MAIN}, select=["DLL201"])["t.py"]


def test_a_cell_of_an_unknown_type_is_not_passed_over_in_silence():
    [found] = lint({"n.ipynb": notebook("import torch").replace(b'"code"', b'"Code"')})
    assert (found.cell, found.message) == (1, "this cell was not checked: it is not of a known type")


def test_a_config_that_loads_a_config_by_the_same_path_ends():
    loading = """import importlib.util, argparse
parser = argparse.ArgumentParser()
parser.add_argument("--config", default="settings.py")
spec = importlib.util.spec_from_file_location("config", parser.parse_args().config)
config = importlib.util.module_from_spec(spec)
make = config.make
"""
    findings = lint({"t.py": loading + MAIN, "settings.py": loading + "options = dict(size=1)"}, select=["DLL201"])
    assert [finding.code for finding in findings] == ["DLL201"]
