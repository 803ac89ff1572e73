import pytest
from loaders.sketches import in_memory

from dllint.interpreter.imports import Imports
from dllint.interpreter.outline import outline, uses
from dllint.interpreter.reach import Reach

TEXT = b'''import os
from a import (
b)
"""
def quoted(): pass
"""
@decorated(
    1,
)
async def first(x=(
1,
)):
    # class Commented:
    pass
class Second(Base):
    def method(self): pass
left, right = 1, 2
try:
    def third(): pass
except Error:
    pass
if __name__ == "__main__":
    first()
else:
    pass
'''


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_the_outline_has_the_top_level_blocks(line_end):
    blocks = outline(b"\xef\xbb\xbf" + TEXT.replace(b"\n", line_end))
    assert [(block.kind, block.names) for block in blocks if block.names or block.kind == "guard"] == [
        ("def", [b"first"]),
        ("class", [b"Second"]),
        ("code", [b"left", b"right"]),
        ("code", [b"third"]),
        ("guard", []),
    ]


@pytest.mark.parametrize("text", ["x = Seed()", "lab.Seed(1)", "f(Seed)", "x = [Seed]", '{"": Seed}', "if x: Seed()"])
def test_a_use(text):
    assert uses(text.encode(), b"Seed")


@pytest.mark.parametrize("text", ["Seeds()", "MySeed()", "class Seed(A):", "def f(x: Seed) -> Seed:", "x: list[Seed]"])
def test_no_use(text):
    assert not uses(text.encode(), b"Seed")


def reached(files):
    project = in_memory({"lab/base.py": "def make(): Seed()\ndef other(): 'Seed()'  # Seed()\n"} | files)
    found = Reach(project, Imports(project)).spread({"lab/base.py": {b"Seed"}})
    return {name.decode() for blocks in found.blocks.values() for block in blocks for name in block.names}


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
