import pytest
from analysis.sketches import in_memory

from dllint.analysis.reach import Reach
from dllint.interpreter.imports import Imports
from dllint.interpreter.top_level import bound_in
from dllint.syntax.codebase import Codebase


def reached(files):
    codebase = Codebase(in_memory({"lab/base.py": "def make(): Seed()\ndef other(): 'Seed()'  # Seed()\n"} | files))
    reach = Reach(codebase, Imports(codebase))
    found = reach.spread({"lab/base.py": {"Seed"}}, reach.refers)
    return {name for statements in found.statements.values() for name in bound_in(statements)}


@pytest.mark.parametrize(
    "use", ["Seed()", "lab.Seed(1)", "f(Seed)", "[Seed]", "{KEY: Seed}", "a | Seed", "f'{Seed()}'"]
)
def test_a_use(use):
    assert reached({"lab/base.py": f"def use(): return {use}"}) == {"use"}


@pytest.mark.parametrize("text", ["x = Seeds()", "def f(x: Seed) -> Seed: pass", "x: list[Seed] = []", "x = f(Seed=1)"])
def test_no_use(text):
    assert reached({"lab/base.py": text}) == set()


@pytest.mark.parametrize(
    ("text", "leads"),
    [
        ("from lab.base import make\ndef use(): make()", True),
        ("from lab.base import make as build\ndef use(): build()", True),
        ("from lab.base import *\ndef use(): make()", True),
        ("import lab.base\ndef use(): lab.base.make()", True),
        ("from lab import base as b\ndef use(): b.make()", True),
        ("def use():\n    from lab.base import make\n    make()", True),
        ("from lab.base import other\ndef use(): other()", False),
        ("from elsewhere import make\ndef use(): make()", False),
        ("from lab.base import make\ndef use(): pass", False),
    ],
)
def test_callers_in_other_files(text, leads):
    assert reached({"user.py": text}) == ({"make", "use"} if leads else {"make"})


def test_callers_of_callers_through_a_package_and_a_cycle():
    files = {
        "lab/__init__.py": "from .base import *",
        "a.py": "from lab import make\nfrom b import far\ndef outer(): far(), inner()\ndef inner(): make()",
        "b.py": "from a import outer\ndef far(): outer()",
    }
    assert reached(files) == {"make", "inner", "outer", "far"}
