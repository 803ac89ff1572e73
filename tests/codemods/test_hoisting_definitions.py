"""Nested and main-only definitions, and names that pickle cannot follow."""

import textwrap

import pytest
from moving_support import Sandbox, clean, cure, script

from dllint.codemods.pickling.names import add_wraps, rename_private_method
from dllint.codemods.refactoring.definitions import match_type_name
from dllint.codemods.startup.hoist import hoist_binding, hoist_definition
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n


def hoist_it(box):
    """The definition named `it` or `It`, or else the statement that sets or imports it."""
    for node in box.find_all(n.FunctionDef | n.ClassDef):
        if node.name.id.lower() == "it" and not box.text().startswith("\n", node.start - 1):
            return hoist_definition(box.program, "main.py", node)
    statements = (
        box.find_all(n.Assign, "it = ") + box.find_all(n.Assign, "It = ") + box.find_all(n.Import, "import math")
    )
    return hoist_binding(box.program, "main.py", statements[-1])


def guarded(body, top=""):
    return f'from wire import send\n{clean(top)}\nif __name__ == "__main__":\n{textwrap.indent(clean(body), "    ")}\n'


READS_IT = "def read():\n    return it"

SAFE = {
    "plain": script("def it(x):\n    return x + 1\nsend(it, 1)"),
    "name is taken": script("def it():\n    return other()\nsend(it)", "def it():\n    return 1\nother = it"),
    "used twice": script("k = 2\ndef it(x, y=1, *, z=3): return x * k + y + z\nsend(it, 1)\nsend(it, 1, 2, z=0)"),
    "one for each branch": script("if send:\n    def it(): return 1\nelse:\n    it = None\nsend(it)"),
    "recursion with captures": script(
        "k = 2\ndef it(x):\n    'Doc.'\n    return it(x - 1) + k if x else 0\nsend(it, 3)"
    ),
    "mutual recursion": script(
        "def it(x):\n    return odd(x - 1) if x else 1\ndef odd(x):\n    return it(x)\nsend(it, 3)"
    ),
    "decorated": script("from functools import lru_cache\n@lru_cache(None)\ndef it():\n    return 1\nsend(it)"),
    "local annotation": script("from pathlib import Path\ndef it(x: Path = None) -> Path:\n    return x\nsend(it)"),
    "string over lines": script("def it():\n    return '''a\n  b'''\nsend(it)"),
    "factory": script("send(make(2), 3)", "def make(k):\n    def it(x):\n        return x * k\n    return it"),
    "reads self": script(
        "A().run()",
        "class A:\n    def size(self):\n        return 3\n    def run(self):\n        def it():\n"
        "            return self.size()\n        send(it)",
    ),
    "class with local base and import": script(
        """
        import math
        class Base:
            def __call__(self):
                return math.pi
        class It(Base):
            def __init__(self):
                super(It, self).__init__()
        send(It())
        """
    ),
    "class with captures": script("k = 2\nclass It:\n    def __call__(self, x):\n        return x * k\nsend(It(), 4)"),
    "class with captures and a constructor": script(
        """
        k, size = 2, 5
        class It:
            def __init__(self, k=1):
                '''Doc.'''
                self.k = self.size = k * size
            def __call__(self):
                return self.k, k, [size for _ in "ab"]
        send(It(7))
        """
    ),
    "class with captures and a base's constructor": script(
        "k = 2\nclass It(Base):\n    def __call__(self):\n        return self.k * k\nsend(It(4))",
        "class Base:\n    def __init__(self, k):\n        self.k = k",
    ),
    "exception with two arguments": script(
        """
        class It(ValueError):
            def __init__(self, row, why):
                super().__init__(row, why)
        send(getattr, It(1, 2), "args")
        """
    ),
    "class that a factory returns": script(
        "Made = make(2)\nsend(Made(), 4)\nsend(make(3)(), 4)",
        "def make(k):\n    class It:\n        def __call__(self, x):\n            return x * k\n    return It",
    ),
    "class with a local constant": script("k = 2\nclass It:\n    size = k\nsend(getattr, It(), 'size')"),
    "local namedtuple": script("from collections import namedtuple\nIt = namedtuple('It', 'a')\nsend(repr, It(1))"),
    "under the guard": guarded("print('go')\nK = 2\ndef helper(): return K\ndef it():\n    return helper()\nsend(it)"),
    "under the guard, with a run-time value": guarded("import os\nk = os.getuid()\ndef it():\n    return k\nsend(it)"),
    "class under the guard": guarded(
        "import math\nclass It:\n    def __call__(self):\n        return math.e\nsend(It())"
    ),
    "import under the guard": guarded("import math as it\nsend(read)", READS_IT),
    "table built under the guard": guarded("print(1)\nit = {}\nfor k in 'ab':\n    it[k] = 1\nsend(read)", READS_IT),
}

UNSAFE = {
    "class with state": script("class It:\n    seen = []\n    def __call__(self): return self.seen\nsend(It())"),
    "replaces a default": guarded("it = 2\nsend(read)", f"it = 1\n{READS_IT}"),
    "parsed arguments": guarded(
        "p = ArgumentParser()\np.add_argument('-k', default=2)\nit = p.parse_args()\nsend(read)",
        f"from argparse import ArgumentParser\n{READS_IT}",
    ),
    "through global": script("global it\nit = [K] * 2\nsend(read)", f"K = 3\nit = None\n{READS_IT}"),
    "arguments parsed in a function": script(
        "global it\np = ArgumentParser()\np.add_argument('-k', default=2)\nit = p.parse_args()\n"
        "print(p.prog)\nsend(read)",
        f"from argparse import ArgumentParser\n{READS_IT}",
    ),
    "import through global": script("global it\nimport math as it\nsend(read)", "def read():\n    return it.pi"),
}


@pytest.mark.parametrize("name", [*SAFE, *UNSAFE])
def test_it_is_cured(tmp_path, name):
    _, rewrite = cure(tmp_path, {**SAFE, **UNSAFE}[name], hoist_it)
    assert rewrite.safe == (name in SAFE)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (script("k = 0\ndef it():\n    nonlocal k\n    k += 1"), "nonlocal"),
        ("def f(base):\n    class It(base):\n        pass", "`base`"),
        ("def f(k):\n    class It:\n        def m(self): return k\n    return It", "where instances are made"),
        ("def f(k):\n    class It:\n        def m(self): k\n    return It\nclass B(f(1)): pass", "where instances"),
        ("def f(k):\n    global it\n    size = k\n    it = size", "`k`"),
        ("def f(k):\n    class It: pass\n    It.k = k", "class attributes"),
        ("def f(k):\n    def it(): return other() + k\n    def other(): return it()\n    g(it, it)", "each other"),
        ("def f(k):\n    def it(): return k\n    g(it.__code__)", "looks into it"),
        ("def f(names):\n    It = namedtuple('It', names)", "`names`"),
        ("def f(k):\n    global it\n    it = k", "`k`"),
        (guarded("it = random.random()", "import random"), "different value"),
        (guarded("download()\nit = load('file')"), "done before"),
    ],
)
def test_it_refuses_what_could_break_the_program(tmp_path, source, reason):
    with pytest.raises(CannotFix, match=reason):
        hoist_it(Sandbox(tmp_path, source))


def test_comments_and_imports_move_with_the_function(tmp_path):
    box = Sandbox(
        tmp_path,
        """
        import torch


        def load(pad):
            from torch.nn import functional

            # Pads on the right.
            def it(batch):  # by length
                return functional.pad(batch, pad)  # cheap

            return Loader(collate_fn=it)
        """,
    )
    box.apply(hoist_it(box))
    assert box.text() == clean(
        """
        from functools import partial

        import torch


        # Pads on the right.
        def it(batch, pad):  # by length
            from torch.nn import functional

            return functional.pad(batch, pad)  # cheap


        def load(pad):
            return Loader(collate_fn=partial(it, pad=pad))
        """
    )


def test_a_wrapper_takes_the_name_of_what_it_wraps(tmp_path):
    top = (
        "def loud(f):\n    def wrapper():\n        return f().upper()\n    return wrapper\n@loud\ndef hi(): return 'a'"
    )
    cure(
        tmp_path,
        script("send(hi)", top),
        lambda box: add_wraps(box.program, "main.py", box.find(n.FunctionDef, "def wrapper"), "f"),
    )


@pytest.mark.parametrize(
    ("top", "value"),
    [("Pair = namedtuple('P', 'a')", "Pair(1)"), ("kinds = {1: namedtuple('One', 'a')}", "kinds[1](1)")],
)
def test_a_type_gets_a_name_that_leads_to_it(tmp_path, top, value):
    cure(
        tmp_path,
        script(f"send(tuple, {value})", f"from collections import namedtuple\n{top}"),
        lambda box: match_type_name(box.program, "main.py", box.find(n.Call, "namedtuple")),
    )


def test_a_private_method_is_renamed_without_being_overridden(tmp_path):
    top = """
        class Base:
            def __load(self): return 1
            def run(self): send(self.__load)
        class Child(Base):
            def _load(self): return 2
    """
    cure(
        tmp_path,
        script("Child().run()", top),
        lambda box: rename_private_method(box.program, "main.py", box.find(n.FunctionDef)),
    )
