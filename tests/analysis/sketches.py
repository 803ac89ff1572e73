"""Small programs in a short notation, and what the analysis makes of them.

- `# file: NAME` begins a file. Before the first, the file is main.py.
- The usual imports are added for the names that a file uses, and so is the dataset class `Base`.
- `TRAIN(arguments)` stands for a guarded loop over a DataLoader, which has two workers unless it says otherwise.
- `# DLL201` marks a line that must have that error, and `# DLL301?` a warning. No other line may have either.
"""

import re
import textwrap
from pathlib import Path

import pytest
from support import project

from dllint.analysis.analyser import Analyser
from dllint.engine.stack import run_deep
from dllint.engine.survey import Survey
from dllint.interpreter.values import ABSENT, ANY, KEYS, Bound, Const, External, ModuleValue, Obj
from dllint.project.discovery import discover
from dllint.project.files import Project
from dllint.project.settings import Settings
from dllint.registry import all_rules
from dllint.syntax.codebase import Codebase

_MODULES = "argparse collections contextlib copy csv cv2 dataclasses functools h5py itertools json lmdb os pickle"
_FROM_TORCH = "DataLoader Dataset IterableDataset Subset ConcatDataset TensorDataset DistributedSampler BatchSampler"
_IMPORTS = {
    **{name: f"import {name}" for name in f"{_MODULES} random sqlite3 threading time torch zipfile".split()},
    **{name: f"from torch.utils.data import {name}" for name in f"{_FROM_TORCH} get_worker_info random_split".split()},
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "mp": "import torch.multiprocessing as mp",
    "Image": "from PIL import Image",
}
_BASE = """\
class Base(Dataset):
    def __init__(self, held=None): self.held = held
    def __len__(self): return 100000
    def __getitem__(self, i): return i
"""
_TRAIN = """\
if __name__ == "__main__":
    loader = DataLoader({}){}
    for epoch in range(3):
        for batch in loader: pass"""


def _expand(text):
    def loop(call):
        return _TRAIN.format(call[1] if "num_workers" in call[1] else f"{call[1]}, num_workers=2", call[2] or "")

    def lacks(name):
        defined = rf"(?m)^(?:class |import |(?:from|import) .* ){name}\b"
        return re.search(rf"(?<![\w.]){name}\b", text) and not re.search(defined, text)

    text = re.sub(r"(?m)^TRAIN\((.*)\)(  # .*)?$", loop, text)
    text = _BASE + text if lacks("Base") else text
    return "".join(f"{line}\n" for name, line in _IMPORTS.items() if lacks(name)) + text


def files_of(sketch):
    first, *rest = re.split(r"(?m)^# file: (\S+)\n", textwrap.dedent(sketch).strip("\n") + "\n")
    files = {"main.py": first} if first else {}
    return {name: _expand(text) for name, text in (files | dict(zip(rest[::2], rest[1::2], strict=True))).items()}


def sketches(text):
    """A test's parameters, from programs that each begin with `## title`."""
    _, *parts = re.split(r"(?m)^## (.*)\n", text)
    assert parts
    return [pytest.param(sketch, id=title) for title, sketch in zip(parts[::2], parts[1::2], strict=True)]


def in_memory(files, **settings):
    with project({}) as root:
        empty = Project(Path(root), Settings(**settings), discover(root, ()))
    return empty.with_overlays({name: text.encode() for name, text in files.items()})


def analyse(sketch, **settings):
    codebase = Codebase(in_memory(files_of(sketch), **settings))
    program = run_deep(Analyser(codebase).analyse)
    assert not program.faults
    assert not codebase.unreadable
    return program


def global_of(run, name):
    """What a variable of main.py holds as the run ends."""
    holders = (change.holder for change in run.changes)
    return next(it for it in holders if isinstance(it, ModuleValue) and it.file == "main.py").fields[name]


def findings(files, **settings):
    """Each finding as (file, row, code, severity, start methods)."""
    codebase = Codebase(in_memory(files, **settings))

    def work():
        survey = Survey(codebase, Analyser(codebase))
        found = [(rule.code, hazard) for rule, hazard, _ in survey.found(all_rules())]
        assert not survey.faults, survey.faults
        return sorted(
            (it.span.file, survey.source(it.span.file).row(it.span.start), code, it.severity, it.start_methods)
            for code, it in found
        )

    return run_deep(work)


def check_marks(sketch, **settings):
    """A line such as `# start_methods: fork` gives a setting."""
    settings |= {name: tuple(words.split()) for name, words in re.findall(r"(?m)^# (\w+_\w+): (.*)", sketch)}
    files = files_of(sketch)
    lines = {(name, row): line for name, text in files.items() for row, line in enumerate(text.splitlines(), 1)}
    marked = {
        (*place, code, "warning" if doubt else "error", line)
        for place, line in lines.items()
        for code, doubt in re.findall(r"(DLL\d+)(\??)", line)
    }
    found = {(*one[:4], lines[one[:2]]) for one in findings(files, **settings) if one[3] != "note"}
    assert found == marked, f"missed {sorted(marked - found)}, and did not expect {sorted(found - marked)}"


def shown(value, level=0):
    """A value as text, with `|` between its alternatives and `*` before items whose place is not known."""
    return "|".join(sorted({_shown(atom, level) for atom in value}))


def _shown(atom, level):
    if isinstance(atom, Const):
        return repr(atom.value)
    if isinstance(atom, ModuleValue):
        return atom.file
    if isinstance(atom, Bound):
        return f"{_shown(atom.receiver, level)}.{atom.function.name}"
    if isinstance(atom, External) or not (isinstance(atom, Obj) or atom is ABSENT):
        return atom.name
    if atom is ABSENT:
        return "absent"
    if atom.cls is not None:
        return f"{atom.cls.name}()"
    if atom.kind == "option":
        return f"option({shown(atom.default)})"
    if atom.kind not in ("list", "tuple", "set", "dict") or level > 3:
        return "?" if atom.kind == "unknown" else atom.kind
    items = [
        ("*" if key is ANY else f"{key}=" if atom.kind == "dict" else "") + shown(item, level + 1)
        for key, item in atom.fields.items()
        if key is not KEYS
    ]
    return {"list": "[{}]", "tuple": "({})"}.get(atom.kind, "{{{}}}").format(", ".join(items))
