"""A finding follows what a program does, and not how it is spelled, split up or counted."""

import ast
import random

import pytest
from analysis.sketches import analyse, check_marks, files_of, findings, sketches

from dllint.interpreter import bounds

PROGRAMS = """
## a registry is filled by a decorator in a module that only a package imports
import steps
TRAIN(Base(steps.build("flip")))
# file: steps/__init__.py
from .registry import build
from . import flips
# file: steps/registry.py
KNOWN = {}
def register(name):
    def enter(maker):
        KNOWN[name] = maker
        return maker
    return enter
def build(name): return KNOWN[name]()
# file: steps/flips.py
from .registry import register
@register("flip")
def flip(): return lambda x: x  # DLL201
@register("crop")
def crop(): return lambda x: x
## a metaclass keeps a registry
import parts
TRAIN(parts.Known.by_name["Noisy"]())
# file: parts.py
class Known(type):
    by_name = {}
    def __new__(meta, name, bases, body):
        cls = super().__new__(meta, name, bases, body)
        meta.by_name[name] = cls
        return cls
class Root(Base, metaclass=Known): pass
class Noisy(Root):
    def __init__(self): self.step = lambda x: x  # DLL201
class Unused(Root):
    def __init__(self): self.step = lambda x: x
## a metaclass registers in its initialiser
import parts
TRAIN(parts.KNOWN[input()]())
# file: parts.py
KNOWN = {}
class Listed(type):
    def __init__(cls, name, bases, body): KNOWN[name.lower()] = cls
class Noisy(Base, metaclass=Listed):
    def __init__(self): self.step = lambda x: x  # DLL201
## a script reaches its loader only through a registry
import feeds
from table import MAKERS
for batch in MAKERS["plain"](): pass  # DLL101
# file: table.py
MAKERS = {}
# file: feeds.py
from table import MAKERS
def plain(): return DataLoader(Base(), num_workers=2)
MAKERS["plain"] = plain
## a docstring that quotes an import does not make a script a library
from table import MAKERS
for batch in MAKERS.get("plain")(): pass  # DLL101
# file: table.py
'''Use it like this:

import main
'''
MAKERS = {"plain": lambda: DataLoader(Base(), num_workers=2)}
## a search that breaks keeps what it found
def plain(x): return x
chosen = None
for name, step in [("a", plain), ("b", lambda x: x), ("c", plain)]:  # DLL201
    chosen = step
    if name == input(): break
TRAIN(Base(chosen))
## a search that surely breaks goes no further
def plain(x): return x
for name, step in [("a", plain), ("b", lambda x: x)]:
    if name == "a": break
TRAIN(Base(step))
## a function that returns early keeps what it had set by then
class Switched(Base):
    def __init__(self, augment):
        self.step = lambda x: x  # DLL201
        if augment: return
        self.step = None
TRAIN(Switched(input()))
## the ninth option of a table is copied by name
def plain(x): return x
class Options: pass
options = Options()
for key, value in dict(a=1, b=2, c=3, d=4, e=5, f=6, g=7, log=lambda: 0, step=lambda x: x).items():  # DLL201
    setattr(options, key, value)
TRAIN(Base(options.step))
## a dataset is changed before its fifth pass
dataset = Base()
if __name__ == "__main__":
    loader = DataLoader(dataset, num_workers=2)
    iter(loader); iter(loader); iter(loader); iter(loader)
    dataset.held = lambda x: x  # DLL201
    iter(loader)
## a function of the user's that is called exit returns
def exit(): pass
def main():
    exit()
    iter(DataLoader(Base(lambda x: x), num_workers=2))  # DLL201
if __name__ == "__main__": main()
## an exit under another name ends its branch
from sys import exit as stop
step = None
if input():
    step = lambda x: x
    stop(1)
TRAIN(Base(step))
## a parser's error ends its branch
cli = argparse.ArgumentParser()
step = None
if input():
    step = lambda x: x
    cli.error("no")
TRAIN(Base(step))
## a helper that always exits ends its branch
import sys
def die(why):
    print(why)
    sys.exit(1)
step = None
if input():
    step = lambda x: x
    die("no")
TRAIN(Base(step))
## a handler sees what the body had set before it failed
step = lambda x: x  # DLL201
try:
    import fast
    step = fast.load()
except ImportError:
    pass
TRAIN(Base(step))
## a star import brings a name that its module got by another
from parts import *
TRAIN(Base(STEP))
# file: parts.py
from inner import *
# file: inner.py
STEP = lambda x: x  # DLL201
## a later star import replaces a name
def step(x): return x
from parts import *
TRAIN(Base(step))
# file: parts.py
step = lambda x: x  # DLL201
## a star import keeps to __all__
def step(x): return x
from parts import *
TRAIN(Base(step))
# file: parts.py
__all__ = ["other"]
other, step = 1, lambda x: x
## a folder is put on the path in several lines
import sys
EXTRA = os.path.join(
    os.path.dirname(__file__),
    "vendor",
)
sys.path.insert(0, EXTRA)
from steps import STEP
TRAIN(Base(STEP))
# file: vendor/steps.py
STEP = lambda x: x  # DLL201
## a factory class gives another object
class Scaled(Base):
    def __init__(self): self.step = lambda x: x  # DLL201
class Maker:
    def __new__(cls): return Scaled()
TRAIN(Maker())
## a descriptor of the project's own caches a handle
class lazy:
    def __init__(self, make): self.make = make
    def __get__(self, instance, owner):
        instance.opened = self.make(instance)  # DLL203
        return instance.opened
class Slices(Base):
    @lazy
    def file(self): return h5py.File("a.h5")
    def __len__(self): return len(self.file)
TRAIN(Slices(), shuffle=True)
## a member of an enum picks its own entry
import enum
class Mode(enum.Enum):
    PLAIN = "plain"
    NOISY = "noisy"
STEPS = {Mode.PLAIN: None, Mode.NOISY: lambda x: x}
TRAIN(Base([STEPS[Mode.PLAIN], STEPS[Mode("plain")], STEPS[Mode["PLAIN"]], STEPS[Mode.PLAIN.value]]))
## a function is added to a class after its definition
class Late(Base): pass
def set_up(self): self.step = lambda x: x  # DLL201
Late.__init__ = set_up
TRAIN(Late())
## a context manager of the project's gives a loader
@contextlib.contextmanager
def feeding(step):
    yield DataLoader(Base(step), num_workers=2)
if __name__ == "__main__":
    with feeding(lambda x: x) as loader: iter(loader)  # DLL201
## twelve wrappers lie between a loader and a lambda
dataset = Base(lambda x: x)  # DLL201
dataset = Subset(Subset(Subset(Subset(Subset(Subset(dataset, []), []), []), []), []), [])
dataset = Subset(Subset(Subset(Subset(Subset(Subset(dataset, []), []), []), []), []), [])
TRAIN(dataset)
## a builder descends a nested description
class Chain:
    def __init__(self, steps): self.steps = steps
def build(spec):
    if isinstance(spec, list): return Chain([build(inner) for inner in spec])
    return (lambda x: x) if spec == "noise" else None  # DLL201
TRAIN(Base(build(["a", ["b", ["c", ["d", ["noise"]]]]])))
## a builder follows names from one entry to the next
BASES = {"d": "c", "c": "b", "b": "a"}
def build(name): return build(BASES[name]) if name in BASES else lambda x: x  # DLL201
TRAIN(Base(build("d")))
## a list that is changed in place by an operator
options = {"step": None}
alias = options
options |= {"step": lambda x: x}  # DLL201
TRAIN(Base(alias["step"]))
## a subclass of list holds what it is given
class Steps(list):
    def __call__(self, x): return x
steps = Steps()
steps.append(lambda x: x)  # DLL201
TRAIN(Base(steps))
## a loader is built by a decorator's wrapper
def loading(make):
    @functools.wraps(make)
    def wrapper(*args, **kwargs): return DataLoader(make(*args, **kwargs), num_workers=2)
    return wrapper
@loading
def noisy(): return Base(lambda x: x)  # DLL201
if __name__ == "__main__": iter(noisy())
## a global is set through globals()
def install(): globals()["STEP"] = lambda x: x  # DLL201
install()
TRAIN(Base(STEP))
"""


@pytest.mark.parametrize("reference", ["0", "1"])
@pytest.mark.parametrize("sketch", sketches(PROGRAMS))
def test_marked_lines_and_no_others(sketch, reference, monkeypatch):
    monkeypatch.setenv("DLLINT_REFERENCE", reference)
    check_marks(sketch)


def verdict(files):
    return sorted((file, code, severity, methods) for file, _, code, severity, methods in findings(files))


def disguised(text, draw):
    """The same program, with other names for its variables, other indentation, and comments that tempt a search."""
    tree = ast.parse(text)
    for function in [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]:
        names = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
        kept = {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)}
        kept.update(
            name for node in ast.walk(function) if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names
        )
        local = sorted({name.id for name in names if isinstance(name.ctx, ast.Store)} - kept)
        renamed = {old: f"{draw.choice(['k', 'epoch', 'limit', 'seed', 'data'])}{at}" for at, old in enumerate(local)}
        for name in names:
            name.id = renamed.get(name.id, name.id)
    indent = draw.choice(["\t", "  ", "        "])
    comments = ["", "  # worker_id, set_epoch, maxlen", "  # global seed; import main", "  # set_sharing_strategy"]
    lines = ast.unparse(tree).splitlines()
    depths = [(len(line) - len(line.lstrip())) // 4 for line in lines]
    return "".join(
        f"{indent * depth}{line.lstrip()}{draw.choice(comments)}\n" for depth, line in zip(depths, lines, strict=True)
    )


@pytest.mark.parametrize("sketch", sketches(PROGRAMS))
def test_a_disguise_changes_no_verdict(sketch):
    files, draw = files_of(sketch), random.Random(sketch)
    assert verdict({name: disguised(text, draw) for name, text in files.items()}) == verdict(files)


@pytest.mark.parametrize("count", [3, 7, 30, 70, 200])
def test_any_entry_of_a_table_is_found_however_long_it_is(count):
    at = random.Random(count).randrange(count)
    entries = [f"('n{number}', {'lambda x: x' if number == at else 'abs'})" for number in range(count)]
    check_marks(
        f"held = {{}}\nfor name, step in [{', '.join(entries)}]: held[name] = step  # DLL201\nTRAIN(Base(held))"
    )


def stops(sketch):
    return [str(stop.limit) for stop in analyse(sketch).stops]


def test_calls_that_nest_past_the_limit_are_reported():
    def chain(depth):
        levels = "".join(f"def level{number + 1}(): level{number}()\n" for number in range(depth))
        return f"def level0(): DataLoader(Base(), num_workers=2)\n{levels}if __name__ == '__main__': level{depth}()"

    assert stops(chain(bounds.NESTED_CALLS.most - 2)) == []
    assert stops(chain(bounds.NESTED_CALLS.most + 2)) == ["100 nested calls"]


def test_more_alternatives_than_the_limit_are_reported():
    makers = "".join(f"def make{number}(): return Base()\n" for number in range(bounds.ALTERNATIVES.most + 5))
    found = findings(files_of(f"{makers}TRAIN(globals()[input()]())"))
    assert "DLL002" in {code for _, _, code, *_ in found}


def test_a_computed_import_that_may_mean_very_many_modules_is_reported():
    modules = "".join(f"# file: sets/set{number}.py\nsize = 1\n" for number in range(bounds.MATCHED_MODULES.most + 1))
    main = "import importlib\nTRAIN(importlib.import_module('sets.' + input()).make())\n"
    assert stops(main + modules) == [str(bounds.MATCHED_MODULES)]


def test_imports_share_one_allowance_of_steps(monkeypatch):
    monkeypatch.setattr(bounds, "IMPORT_STEPS", bounds.IMPORT_STEPS._replace(most=50))
    busy = "def work():\n" + "    print(1)\n" * 30 + "work()\n"
    sketch = "import {}\nTRAIN(Base())\n" + "".join(f"# file: {name}.py\n{busy}" for name in "abc")
    assert stops(sketch.format("a")) == []
    assert stops(sketch.format("a, b, c")) == ["50 steps in the imports of one run"]
