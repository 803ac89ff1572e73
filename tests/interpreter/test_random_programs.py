"""No program, however senseless, causes an internal fault or gives two different results."""

import random

import pytest
from analysis.sketches import files_of, findings

from dllint import libraries
from dllint.interpreter import bounds, builtin_functions
from dllint.libraries import registry

libraries.load()
PATTERNS = {*builtin_functions._MODELS, *registry.FUNCTIONS, *registry.CONSTRUCTORS} - {"**"}
OUTSIDE = sorted(
    name.replace(".*.", ".").replace("**", "Thing").replace("*", "choice").removeprefix("builtins.")
    for name in PATTERNS
)
IMPORTS = "import " + ", ".join(sorted({name.partition(".")[0] for name in OUTSIDE if "." in name} - {"object"}))
METHODS = """append extend insert update pop get setdefault items values copy clear format join replace start map submit
    starmap Pool fit train evaluate prepare get_train_dataloader add_argument parse_args seed choice set_epoch to numpy
    split read open with_transform __init__ __iter__ __next__ __len__ __getitem__ __setitem__ held""".split()
KEYWORDS = "num_workers dataset collate_fn worker_init_fn sampler shuffle transform args device default key".split()
VARIABLES = ["a", "b", "c"]
LEAVES = [*VARIABLES * 4, "f", "g", "A", "B", "A()", "loader", "0", "2", "-1", "None", "True", "'x'", "''", "[]", "()"]
EXPRESSIONS = [
    *("[{e}, {e}]", "({e}, *{e})", "{{{e}: {e}}}", "{{'k': {e}, **{e}}}", "({e})[{e}]", "({e})[{e}:{e}]", "({e}).held"),
    *("({e} + {e})", "({e} * {e})", "({e} % {e})", "({e} / {e})", "({e} | {e})", "({e} or {e})", "(not {e})"),
    *("({e} in {e})", "({e} < {e})", "({e} if {e} else {e})", "(lambda a: {e})", "({e}).__dict__"),
    *("[{e} for a in {e} if {e}]", "({e} for b in {e})"),
    *("{outside}({arguments})", "({e}).{method}({arguments})", "({e})({arguments})") * 5,
]
STATEMENTS = [
    *("{v} = {e}",) * 5,
    *("{v}.held = {e}", "{v}[{e}] = {e}", "{v}, *{v} = {e}", "{v} += {e}", "del {v}[{e}]", "{v}.append({v})"),
    *("if {e}: {v} = {e}", "for {v} in {e}: {v}.append({e})", "while {e}: {v} = {e}", "with {e} as {v}: {e}"),
    *("if {e}: raise {e}", "assert {e}"),
]
MODULE = """
{imports}
from {other} import *
from {other} import g as h, B as Other
def f(a=None, *b, **c):
    {s}; {s}
    return f({arguments}) if {e} else h({e})
def g(a, b=0, c=1):
    {block}
    yield {e}
    yield from g({e})
class A({base}):
    def __init__(self, a=None, b=None, c=None):
        self.held, self.me = {e}, self
    def __len__(self): return 8
    def {special}(self, a=0, b=1, c=2):
        b, c = self, self.held
        {block}
        return {e}
class B(A, Other): pass
a, b, c = A(), [f], {{}}
loader = DataLoader({dataset}, num_workers=2, {keyword}={e})
{block}
{block}
for a in loader:
    {block}
{block}
"""


class Writer(dict):
    """Fills each field of a template at random."""

    def __init__(self, seed):
        self.random, self.depth = random.Random(seed), 0

    def fill(self, template):
        self.depth += 1
        text = template.format_map(self)
        self.depth -= 1
        return text

    def __missing__(self, field):
        choose = self.random.choice
        if field == "e":
            return choose(LEAVES) if self.random.randrange(6) < self.depth else self.fill(choose(EXPRESSIONS))
        if field == "arguments":
            keywords = [f"{name}={{e}}" for name in self.random.sample(KEYWORDS, choose([0, 0, 1, 2]))]
            splats = [choose([[], [], [], ["*{e}"]]), choose([[], [], [], ["**{e}"]])]
            return ", ".join(["{e}"] * choose([0, 1, 1, 2, 3, 5]) + splats[0] + keywords + splats[1]).format_map(self)
        if field in ("s", "block"):
            return self.fill(choose(STATEMENTS if field == "block" else STATEMENTS[:11]))
        return choose(
            {
                "v": VARIABLES,
                "outside": OUTSIDE,
                "method": METHODS,
                "keyword": KEYWORDS[2:6],
                "base": ["Dataset", "IterableDataset", "DataLoader", "Subset", "Exception", "Other", "dict"],
                "special": ["__getitem__", "__getitem__", "__iter__", "__getstate__", "__getattr__", "__call__"],
                "dataset": ["a", "a", "B(a)", "Subset(a, b)"],
            }[field]
        )


def assert_steady(sketch):
    files = files_of(sketch)
    first = findings(files)
    assert "DLL001" not in {code for _, _, code, *_ in first}
    assert findings(files) == first


def random_project(seed):
    writer, text = Writer(seed), ""
    for name, other in (("one", "two"), ("two", "one")):
        writer.update(imports=IMPORTS, other=other)
        text += f"# file: {name}.py{writer.fill(MODULE)}"
    return text


@pytest.mark.parametrize("seed", range(16))
def test_a_random_project(seed):
    assert_steady(random_project(seed))


@pytest.mark.parametrize(
    "arguments", ["", "a", "None, a", "b, b, b", "0, '', f, a, a, a, a", "*a", "**a", "*(), key=f"]
)
def test_every_modelled_call_takes_any_arguments(arguments, monkeypatch):
    monkeypatch.setattr(bounds, "WORKER_STEPS", bounds.WORKER_STEPS._replace(most=3 * len(OUTSIDE)))
    monkeypatch.setattr(bounds, "STEPS", bounds.STEPS._replace(most=6 * len(OUTSIDE)))
    calls = "".join(f"\n    kept[{at}] = {name}({arguments})" for at, name in enumerate(OUTSIDE))
    sketch = f"""{IMPORTS}
def f(*args): return args
def every(a, b, kept):{calls}
    return kept
class A(Base):
    def __getitem__(self, i): return every(self, [i], {{}})
TRAIN(A(every(Base(), [1], {{}})))"""
    assert_steady(sketch)
