"""What an expression may be. Each program's last line is `expression => what it may be`."""

import pytest
from analysis.sketches import analyse, global_of, shown, sketches

CALLS = """
## parameters are bound for each call
def same(x): return x
same(1), same("a") => (1, 'a')
## a name whose default is a library's class means no function
from torch.nn import *
class Own: pass
def train(): pass
parser = argparse.ArgumentParser(); parser.add_argument("--loss", default="MSELoss")
globals()[parser.parse_args().loss] => Own
## a computed name does not mean a helper that is called by name
def helper(): pass
def other(): pass
def pick():
    helper()
    return globals()[ask()]
pick() => other
## a config that a flag names is of its default's kind
parser = argparse.ArgumentParser(); parser.add_argument("--config", default="base.yaml")
os.path.splitext(open(parser.parse_args().config).name)[1] => '.yaml'
## a block runs between the halves of its manager
class Mode: now = "before"
@contextlib.contextmanager
def inside(name):
    earlier, Mode.now = Mode.now, name
    try: yield name + "!"
    finally: Mode.now = earlier
@contextlib.contextmanager
def twice():
    with inside("outer"): yield Mode.now
def f():
    with twice() as first, inside("inner") as second:
        if test(): return first
        return second, Mode.now
f(), Mode.now => ('outer'|('inner!', 'inner'), 'before')
## defaults and keywords
def f(a, b=2, *, c=3): return a, b, c
f(1), f(c=6, a=4, b=5) => ((1, 2, 3), (4, 5, 6))
## star arguments
def f(a, *rest, **more): return a, rest, more
f(*[1, 2], 3, **{"k": 4}) => (1, (2, 3), {k=4})
## keywords that are passed on
def inner(size=0, workers=0): return size, workers
def outer(**options):
    options.setdefault("size", 8)
    options.pop("unused")
    return inner(**options)
outer(workers=2, unused=1) => (8, 2)
## unknown keywords may replace a default
def f(workers=0): return workers
f(**config()) => option(0)
## every return, and falling off the end
def f():
    if a(): return 1
    if b(): return 2
    if c(): raise ValueError
f() => 1|2|None
## partial
def f(a, b, c=0): return a, b, c
functools.partial(functools.partial(f, 1, c=2), 3)(c=4) => (1, 3, 4)
## a closure binds late
def make():
    x = 1
    get = lambda: x
    x = 2
    return get
make()() => 2
## nonlocal and global
def outer():
    x = 0
    def inner():
        nonlocal x
        global y
        x, y = 1, 2
    inner()
    return x
outer(), y => (1, 2)
## a decorator that wraps
def paired(function):
    def wrapper(*args): return function(*args), 0
    return wrapper
@paired
def f(x): return x
f(1) => (1, 0)
## a decorator from outside keeps its function
import lab
@lab.cached(8)
def f(): return 1
f() => 1
## a registry
TABLE = {}
def register(name):
    def add(cls):
        TABLE[name] = cls
        return cls
    return add
@register("a")
class A: pass
@register("b")
class B: pass
TABLE["a"](), TABLE[input()]() => (A(), A()|B())
## recursion ends
def f(n): return f(n - 1) if n else "end"
f(1), f(count()) => ('end', 'end'|?)
## a flag
parser = argparse.ArgumentParser()
parser.add_argument("-j", "--num-workers", default=4)
parser.add_argument("--fast", action="store_true", dest="quick")
args = parser.parse_args()
args.num_workers, args.quick, int(os.getenv("N", "2")) => (option(4), option(False), option(2))
"""

CLASSES = """
## fields in statement order, for each instance
class A:
    def __init__(self, x):
        self.x = 0
        self.before = self.x
        self.x = x
A(1).before, A(2).x, A(3).x => (0, 2, 3)
## a diamond with super
class A:
    def f(self): return ["A"]
class B(A):
    def f(self): return ["B", *super().f()]
class C(A):
    def f(self): return ["C", *super(C, self).f()]
class D(B, C): pass
D().f() => ['B', 'C', 'A']
## a base's constructor calls an override
class A:
    def __init__(self): self.x = self.make()
    def make(self): return 1
class B(A):
    def __init__(self): A.__init__(self)
    def make(self): return 2
B().x => 2
## kinds of method
class A:
    size = 1
    @staticmethod
    def plain(x): return x
    @classmethod
    def make(cls): return cls()
    @property
    def double(self): return self.size * 2
    @double.setter
    def double(self, value): self.size = value // 2
class B(A): pass
b = B.make()
b.double = 6
b, b.plain(0), b.double, A().double, b.make => (B(), 0, 6, 2, B.make)
## special methods
class A:
    def __call__(self): return 1
    def __getitem__(self, i): return i
    def __getattr__(self, name): return name
    def __enter__(self): return 3
with A() as entered: pass
A()(), A()[2], entered, A().other => (1, 2, 3, 'other')
## records
@dataclasses.dataclass
class A:
    x: int
    y: list = dataclasses.field(default_factory=lambda: [2])
    def __post_init__(self): self.z = self.x + 2
Pair = collections.namedtuple("Pair", "left right")
a, (left, right) = A(1), Pair(4, right=5)
a.x, a.y, a.z, left, Pair(4, 5)[1] => (1, [2], 3, 4, 5)
## attributes by name
class A: pass
a = A()
setattr(a, "x", 1)
a.__dict__.update(y=2)
getattr(a, "x"), a.y, getattr(a, "z", 3), hasattr(a, "z") => (1, 2, 3, False)
"""

CONTAINERS = """
## operators on sets
{1} | {2}, {1} - {2} => ({*1|2}, {*1})
## indexing, slicing and unpacking
items = [1, 2, 3]
first, *rest = items
items[-1], items[:2], rest, items[input()] => (3, [1, 2], [2, 3], 1|2|3)
## appending through an alias
items = [1]
alias = items
alias.append(2)
alias += [3]
items => [1, *2|3]
## dicts
d = dict({"a": 1}, b=2)
d.update(c=3)
del d["a"]
d, {**d, "b": 4} | {"e": 5}, d.get("z", 6) => ({b=2, c=3}, {b=4, c=3, e=5}, 6)
## a copy is apart
d = {"a": 1}
e = copy.deepcopy(d)
e["a"] = 2
d, e => ({a=1}, {a=2})
## comprehensions
[x * 2 for x in (1, 2)], {k: v for k, v in zip(["a", "b"], [1, 2])} => ([2, 4], {a=1, b=2})
## enumerate and map
list(enumerate(["a"])), next(map(lambda x: (x,), [1, 2])) => ([(0, 'a')], (1|2))
## a generator gives all that it yields
def inner(): yield 2
def outer():
    yield 1
    yield from inner()
    return 3
next(outer()) => 1|2
## a generator's body waits until it is iterated
seen = {"ran": False}
def g():
    seen["ran"] = True
    yield
made = g()
before = seen["ran"]
next(made)
before, seen["ran"] => (False, True)
## a context manager
@contextlib.contextmanager
def managed(): yield 1
with managed() as x: pass
x => 1
## text
name = "a"
f"{name}.npy", os.path.join("d", name + ".H5").lower() => ('a.npy', 'd/a.h5')
"""

BRANCHES = """
## a test for a substring narrows its subject
mark = "." if a() else "x"
kept = mark if mark in ".!?" else "other"
kept => '.'|'other'
## a number is no container
count = len(read())
isinstance(count, (list, slice)), isinstance(count, int) => (False, test)
## a known test takes one branch, and an unknown one both
known = "a" if 2 > 1 and "x" in ("x", "y") else "b"
if test(): unknown = 1
else: unknown = 2
known, unknown => ('a', 1|2)
## a key that is set on one path
d = {"a": 0}
if test(): d["b"] = 1
d => {a=0, b=1|absent}
## None is ruled out
x = "a" if test() else None
if x is None: x = "b"
x => 'a'|'b'
## isinstance narrows
x = [1] if test() else "a"
x if isinstance(x, str) else 0 => 'a'|0
## a test is remembered
flag, mode = test(), read()
x = y = 0
if flag: x = 1 if flag else 2
if mode == "train": y = 1 if mode != "train" else 2
x, y => (0|1, 0|2)
## a count that is positive is true
n = count()
(1 if n else 2) if n > 0 else 0 => 0|1
## a branch that raises leaves nothing
x = 1
if test():
    x = 2
    raise ValueError
x => 1
## an early return leaves its changes
d = {"x": 0}
def f():
    if test():
        d["x"] = 1
        return
    d["x"] = 2
f()
d["x"] => 1|2
## a loop's counter is no constant
n = 0
for item in source(): n += 1
1 if n else 2 => 1|2
## handlers
try: x = 1
except OSError: x = 2
x => 1|2
## match
match "b":
    case "a": x = 1
    case "b": x = 2
    case _: x = 3
x => 2
"""

MODULES = """
## aliases, and names from outside
import numpy.random
from os import path as p
import lab.data as d
numpy.random.rand, p.join, d.X => (numpy.random.rand, os.path.join, 1)
# file: lab/data.py
X = 1
## star imports through a package
from lab import *
make() => 1
# file: lab/__init__.py
from .data import *
# file: lab/data.py
def make(): return 1
## a package rebinds its submodule's name
from lab import train
train() => 1
# file: lab/__init__.py
from .train import train
# file: lab/train.py
def train(): return 1
## a cycle of imports
from a import f, nowhere
f(), nowhere => (2, ?)
# file: a.py
from b import g, nowhere
X = 2
def f(): return g()
# file: b.py
import a
from a import nowhere
def g(): return a.X
## an imported module's guard is not entered
from a import X
X => 1
# file: a.py
X = 1
if __name__ == "__main__": X = 2
## a computed import is unknown
import importlib
importlib.import_module(input()).X => ?
# file: a.py
X = 1
"""


BY_NAME = """
## a dotted name is split, imported and looked up
import importlib
module, name = "parts.Tones".rsplit(".", 1)
getattr(importlib.import_module(module), name)() => Tones()
# file: parts.py
class Tones: pass
## each constant goes through a template
kind = "a" if input() else "b"
("%s.%s" % (kind, "x"), "{}_{end}".format(kind, end=1), f"{kind}"[0].upper()) => ('a.x'|'b.x', 'a_1'|'b_1', 'A'|'B')
## a partly known name gives each module and class that fits
import importlib
name = input()
getattr(importlib.import_module(f"sets.{name}_set"), name + "Set")() => OneSet()|TwoSet()
# file: sets/one_set.py
class OneSet: pass
class Helper: pass
# file: sets/two_set.py
class TwoSet: pass
# file: sets/tools.py
class ToolSet: pass
## a callee that would refuse the arguments is left out
class Sized:
    def __init__(self, size): pass
class Named:
    def __init__(self, name): pass
globals()[input()](size=1) => Sized()
## eval of a name
import parts
eval("parts." + input())() => Tones()
# file: parts.py
class Tones: pass
## a module is searched for a subclass
import parts
found = None
for name, cls in vars(parts).items():
    if issubclass(cls, parts.Root) and name != "Root": found = cls
found => Leaf
# file: parts.py
class Root: pass
class Leaf(Root): pass
def helper(): pass
## a base keeps a registry of its subclasses
import parts
(parts.Root.KNOWN["leaf"], parts.Root.__subclasses__()) => (Leaf, (Leaf))
# file: parts.py
class Root:
    KNOWN = {}
    def __init_subclass__(cls, key): Root.KNOWN[key] = cls
class Leaf(Root, key="leaf"): pass
## an attribute-dict
class Options(dict):
    __getattr__ = dict.get
    __setattr__ = dict.__setitem__
options = Options({"data": {"workers": 2}}, seed=1)
options.rate = 3
(options.data.workers, options["rate"], dict(**options)["seed"]) => (2, 3, 1)
## a deep copy shares no container
first = {"inner": {"size": 1}}
second = copy.deepcopy(first)
second["inner"].pop("size")
first => {inner={size=1}}
## paths from the module's own
from pathlib import Path
(os.path.dirname(__file__), Path("a/b/c.yaml").resolve().parents[1] / "d") => ('.', 'a/d')
## recursion follows a known tree to its leaves
def depth(node): return depth(node["inner"]) if "inner" in node else node["leaf"]
depth({"inner": {"inner": {"inner": {"inner": {"leaf": 5}}}}}) => 5
## a library that is modelled in Python
functools.reduce(getattr, "inner.size".split("."), __import__("parts")) => 3
# file: parts.py
class inner: size = 3
"""


@pytest.mark.parametrize("reference", ["0", "1"])
@pytest.mark.parametrize("sketch", sketches(CALLS + CLASSES + CONTAINERS + BRANCHES + MODULES + BY_NAME))
def test_value(sketch, reference, monkeypatch):
    monkeypatch.setenv("DLLINT_REFERENCE", reference)
    line = next(line for line in sketch.splitlines() if " => " in line)
    expression, expected = line.split(" => ")
    program = analyse(sketch.replace(line, f"result = {expression}\nDataLoader([])"))
    assert shown(global_of(next(run for run in program.runs if run.file == "main.py"), "result")) == expected


IMPORTING = """
from models import build
from steps import make
model, transform = build(), make()
model(1)
TRAIN(Base(transform))
# file: models.py
def build(): return lambda x: x
# file: steps.py
from sizes import SIZE
def make(): return lambda x: x
# file: sizes.py
SIZE = 1
"""


def test_every_imported_module_is_run():
    program = analyse(IMPORTING)
    assert program.needed == {"main.py", "models.py", "sizes.py", "steps.py"}
    assert [sent.atom.site.file for sent in program.pickled()] == ["main.py", "steps.py"]


def test_an_import_is_not_undone_with_the_branch_that_needed_it():
    sketch = """
        from steps import Holder
        holder = Holder()
        if test(): DataLoader(holder.held, num_workers=2)
        DataLoader(holder.held, num_workers=2)
        # file: steps.py
        class Holder:
            def __init__(self): self.held = [1]
        """
    assert [shown(loader.given["dataset"]) for loader in analyse(sketch).loaders()] == ["[1]", "[1]"]
