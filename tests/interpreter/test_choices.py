"""An option that can only be one of a few strings."""

import pytest
from analysis.sketches import check_marks, sketches

PARSE = """parser = argparse.ArgumentParser()
parser.add_argument("--kind", {})
kind = parser.parse_args().kind"""
READERS = """# file: readers/__init__.py
# file: readers/scans.py
class Reader(Base):
    def __init__(self): self.read = lambda: 1  # DLL201
# file: readers/other.py
class Reader(Base):
    def __init__(self): self.read = lambda: 2"""
CASES = """
## the else after every choice
PARSE(choices=["a", "b"], default="a")
if kind == "a": held = 1
elif kind == "b": held = 2
else: held = lambda: 3
TRAIN(Base(held))
## a long chain without an else
PARSE(choices=["a", "b", "c", "d", "e", "f"], default="a")
held = lambda: 3
if kind == "a": held = 1
elif kind in ("b", "c"): held = 2
elif kind == "d": held = 4
elif kind == "e": held = 5
elif kind == "f": held = 6
TRAIN(Base(held))
## the else that stands for the last choice
PARSE(choices=["a", "b"], default="a")
if kind == "a": held = 1
else: held = lambda: 3  # DLL201
TRAIN(Base(held))
## the else that a missing flag reaches
PARSE(choices=["a", "b"])
if kind in ("a", "b"): held = 1
else: held = lambda: 3  # DLL201
TRAIN(Base(held))
## a flag that cannot be missing
PARSE(choices=("a", "b"), required=True)
if kind in ("a",): held = 1
elif kind != "b": held = lambda: 3
else: held = 2
TRAIN(Base(held))
## a default outside the choices
PARSE(choices=["a", "b"], default="c")
held = (lambda: 3) if kind == "c" else None  # DLL201
TRAIN(Base(held))
## choices that are added to
kinds = ["a"]
kinds.extend(os.listdir("."))
PARSE(choices=kinds, default="a")
held = (lambda: 3) if kind == "c" else None  # DLL201
TRAIN(Base(held))
## what a branch has shown ends with it
PARSE(default="a")
if kind in ("a", "b"): print(kind)
held = (lambda: 3) if kind == "c" else None  # DLL201
TRAIN(Base(held))
## an assertion limits the modules that a name may import
import importlib
def supported(): return ["scans"]
PARSE(required=True)
assert kind in supported()
TRAIN(importlib.import_module(f"readers.{kind}").Reader())
READERS
## so does an error for the others
import importlib
PARSE(required=True)
if kind not in ("scans",): raise ValueError(kind)
TRAIN(importlib.import_module("readers." + kind).Reader())
READERS
"""


@pytest.mark.parametrize("sketch", sketches(CASES))
def test_only_what_it_can_be_is_followed(sketch):
    lines = (PARSE.format(line[6:-1]) if line.startswith("PARSE") else line for line in sketch.splitlines())
    check_marks("\n".join(lines).replace("READERS", READERS))
