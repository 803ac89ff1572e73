"""Imports run one way inside `codemods` too."""

import re
from graphlib import TopologicalSorter

from support import REPOSITORY

ROOT = REPOSITORY / "dllint" / "codemods"
IMPORT = re.compile(r"^ *from dllint\.codemods\.?([\w.]*) import (\w[\w, ]*|\()", re.MULTILINE)


def imports():
    found = {}
    for path in ROOT.rglob("*.py"):
        name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        found[name] = set()
        for source, names in IMPORT.findall(path.read_text(encoding="utf-8")):
            is_package = (ROOT / source).is_dir()
            found[name] |= {f"{source}.{it}".lstrip(".") for it in names.split(", ")} if is_package else {source}
    return found


def test_no_module_is_in_a_circle():
    assert len(list(TopologicalSorter(imports()).static_order())) > 50


def test_no_package_is_in_a_circle():
    packages = {}
    for name, others in imports().items():
        own = name.partition(".")[0]
        packages.setdefault(own, set()).update({it.partition(".")[0] for it in others} - {own})
    order = list(TopologicalSorter(packages).static_order())
    assert order.index("edits") < order.index("refactoring") < order.index("startup")
