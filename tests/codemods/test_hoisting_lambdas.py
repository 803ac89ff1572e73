"""A program with a lambda gives under spawn, after the fix, what it gave under fork."""

import pytest
from moving_support import Sandbox, clean, cure, script
from support import fix

from dllint.codemods.pickling.lambdas import hoist_lambda
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n


def last_lambda(box):
    return hoist_lambda(box.program, "main.py", box.find_all(n.Lambda)[-1])


SAFE = {
    "captured value": script("k = 3\nsend(lambda x: x * k, 2)"),
    "star args": script("k = 3\nsend(lambda *xs: sum(xs) * k, 1, 2)"),
    "keyword that a caller also passes": script("k = 3\nsend(lambda **kw: (kw, k), k=1)"),
    "constant default": script("k = 3\nsend(lambda x, y=2: x * y * k, 2, 5)"),
    "default idiom in a loop": script("for i in range(2):\n    send(lambda x, n=1, i=i: x + n + i, 1)"),
    "bound on both branches": script("if send:\n    k = 1\nelse:\n    k = 2\nsend(lambda: k)"),
    "rebound only on another branch": script("k = 1\nif send:\n    send(lambda: k)\nelse:\n    k = 2"),
    "assigned between definition and use": script("scale = lambda x: x * k\nk = 3\nsend(scale, 2)"),
    "local imports": script("import os.path\nfrom math import pi as p\nsend(lambda: os.path.basename(f'a/{p}'))"),
    "local functions": script(
        """
        k = 2
        def double(x):
            return x * k
        def plain(x):
            return -x
        inc = lambda x: x + 1
        send(lambda x: plain(double(inc(x))), 4)
        """
    ),
    "local namedtuple": script(
        "Pair = namedtuple('Pair', 'a b')\nsend(lambda: Pair(1, 2))", "from collections import namedtuple"
    ),
    "recursive": script("k = 1\nfact = lambda x: x * fact(x - 1) if x else k\nsend(fact, 4)"),
    "module level": script("send(shout, 'a')", "shout = lambda text: text.upper()  # loud"),
    "default of a parameter": script("run()", "def run(f=lambda: 7):\n    send(f)"),
    "class attribute": script("send(A().f)", "class A:\n    k = 2\n    f = lambda self: self.k"),
    "field of a dataclass": script(
        "send(A().f, 1)", "import dataclasses\n@dataclasses.dataclass\nclass A:\n    f: object = lambda x: -x"
    ),
    "in a class's table": script("send(A.table['a'])", "class A:\n    table = {'a': lambda: A.__name__}"),
    "self, set later by a subclass": script(
        "send(B().f, 1)",
        """
        class A:
            def __init__(self):
                self.__k = self.m = 1
                self.f = lambda x: x + self.m + self.__k
        class B(A):
            def __init__(self):
                super().__init__()
                self.m = 5
            def _f(self):
                raise AssertionError
        """,
    ),
    "self that cannot be pickled": script(
        "Trainer(4).run()",
        """
        class Trainer:
            def __init__(self, k):
                self.k = k
                self.log = open(__file__)
            def run(self):
                send(lambda x: x * self.k, 2)
        """,
    ),
    "self whose attribute changes": script(
        "t = T()\nf = t.make()\nt.k = 9\nsend(f)",
        "class T:\n    def __init__(self):\n        self.k = 1\n    def make(self):\n        return lambda: self.k",
    ),
    "under the guard": 'from wire import send\nif __name__ == "__main__":\n    import math\n    k = 2.5\n'
    "    send(lambda: math.floor(k))\n",
    "global set under the guard": "from wire import send\ndef main():\n    send(lambda: k)\n"
    'if __name__ == "__main__":\n    k = 2\n    main()\n',
    "global set in main": script("global k\nk = 2\nsend(lambda: k)"),
    "over several lines": script('k = 1\nsend(lambda x:  # why\n     x +\n     k + len("""a\nb"""), 1)'),
    "partial is taken": script("partial = 2\nsend(lambda: partial)"),
}

UNSAFE = {
    "loop variable": script("for k in range(2):\n    send(lambda: k)"),
    "comprehension variable": script("[send(lambda: k) for k in range(2)]"),
    "perhaps unbound": script("if send:\n    k = 1\nsend(lambda: k)"),
    "default from a configuration": script("C.k = 2\nsend(lambda x, k=C.k: x * k, 1)", "class C:\n    k = 1"),
    "computed default": script("send(lambda x=len('ab'): x)"),
}


@pytest.mark.parametrize("name", [*SAFE, *UNSAFE])
def test_it_is_cured(tmp_path, name):
    _, rewrite = cure(tmp_path, {**SAFE, **UNSAFE}[name], last_lambda)
    assert rewrite.safe == (name in SAFE)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("def f(k):\n    g(lambda: k)\n    k += 1", "assigned after"),
        ("def f(k):\n    def bump():\n        nonlocal k\n        k += 1\n    g(lambda: k)", "another function"),
        ("def f(k):\n    g(lambda x=k, *rest: x)", "passed by position"),
        ("def f(cls, k):\n    cls.size = lambda self: k", "used as a method"),
        ("def twice(f):\n    return lambda x: f(f(x))\n@twice\ndef g(x): pass", "decorator"),
        ("class A:\n    def f(self, o):\n        g(lambda: o.__k)", "private name"),
        ("def f(k):\n    g(lambda: eval('k'))", "eval"),
    ],
)
def test_it_refuses_what_would_change_the_result(tmp_path, source, reason):
    with pytest.raises(CannotFix, match=reason):
        last_lambda(Sandbox(tmp_path, source))


def test_the_new_code_is_in_the_style_of_the_file(tmp_path):
    before = "import functools\n\n# Loads.\ndef load(pad):\n\treturn L(collate_fn=(lambda b: f(b, pad)))  # x\n"
    after = (
        "import functools\n\n\ndef _collate(b, pad):\n\treturn f(b, pad)\n\n\n"
        "# Loads.\ndef load(pad):\n\treturn L(collate_fn=functools.partial(_collate, pad=pad))  # x\n"
    )
    box = Sandbox(tmp_path, {"main.py": before.replace("\n", "\r\n").encode()})
    box.apply(last_lambda(box))
    assert box.text() == after.replace("\n", "\r\n")


def test_copies_of_a_lambda_share_one_function(tmp_path):
    box = Sandbox(tmp_path, "a = [lambda x: x.repeat(3)]\nb = [lambda x: x.repeat(3), lambda x: x.repeat(4)]\n")
    for _ in range(3):
        box.apply(hoist_lambda(box.program, "main.py", box.find(n.Lambda)))
    assert box.text() == clean(
        """
        def _repeat(x):
            return x.repeat(3)


        a = [_repeat]


        def _repeat_2(x):
            return x.repeat(4)


        b = [_repeat, _repeat_2]
        """
    )


def test_more_lambdas_than_there_are_passes_are_all_fixed():
    loops = "".join(f"    list(DataLoader([], collate_fn=lambda it: it[{at}], num_workers=1))\n" for at in range(120))
    text = f"from torch.utils.data import DataLoader\n\n\ndef main():\n{loops}"
    assert "lambda" not in fix({"main.py": text}, unsafe_fixes=False)["main.py"]
