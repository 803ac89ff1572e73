"""A lambda that only hands its arguments on gives way to the function that it calls. Run on real torch."""

import pytest
from forked_runs import program, run
from support import fix, lint

PAD = "def pad(batch, size=0, fill=0):\n    return [*batch, *[fill] * size]"
# Under fork, only this shows that the function can be sent.
MAIN = """
size = 2
{before}
loader = DataLoader([1, 2], 2, num_workers=1, collate_fn={})
print(list(loader), __import__("pickle").loads(__import__("pickle").dumps(loader.collate_fn))([3]))
"""
LOCAL = "def twice(batch, times):\n    return batch * times"


@pytest.mark.parametrize(
    ("before", "function", "expected", "output"),
    [
        ("", "lambda it: pad(it)", "collate_fn=pad)", "[[1, 2]] [3]"),
        ("", "lambda it: pad(it, size, fill=7)", "=partial(pad, size=size, fill=7))", "[[1, 2, 7, 7]] [3, 7, 7]"),
        (LOCAL, "lambda it: twice(it, size)", "=partial(twice, times=size))", "[[1, 2, 1, 2]] [3, 3]"),
        ("", "lambda it: pad(it, len(it))", "def _collate(it):", "[[1, 2, 0, 0]] [3, 0]"),
        ("", "lambda it: pad([size], it[0])", "def _collate(it, size):", "[[2, 0]] [2, 0, 0, 0]"),
        ("own = lambda it: pad(it)\nown(it=[])", "own", "def own(it):", "[[1, 2]] [3]"),
    ],
)
def test_the_result_stays_the_same(before, function, expected, output):
    after = fix({"main.py": program(PAD, MAIN.format(function, before=before))}, select=["DLL201"])["main.py"]
    assert expected in after, after
    assert run(after)[0] == output


@pytest.mark.parametrize(("decorator", "is_passed"), [("", True), ("@register\n", False)])
def test_an_imported_function_is_passed_only_if_it_is_a_plain_one(decorator, is_passed):
    script = program("from tools import pad", MAIN.format("lambda it: pad(it)", before=""))
    after = fix({"main.py": script, "tools.py": decorator + PAD}, select=["DLL201"])["main.py"]
    assert ("collate_fn=pad)" in after) == is_passed


@pytest.mark.parametrize(
    ("after_it", "is_passed"), [("", True), ("\ndef swap():\n    global pad\n    pad = list", False)]
)
def test_a_function_of_a_module_is_passed_unless_it_may_be_replaced(after_it, is_passed):
    script = program("import tools", MAIN.format("lambda it: tools.pad(it, size)", before=""))
    after = fix({"main.py": script, "tools.py": PAD + after_it}, select=["DLL201"])["main.py"]
    assert ("collate_fn=partial(tools.pad, size=size))" in after) == is_passed


@pytest.mark.parametrize(
    ("method", "later", "expected"),
    [
        ("@staticmethod\n    def of(rows, step):", "", "collate_fn=partial(Batch.of, step=size))"),
        ("@classmethod\n    def of(cls, rows, step):", "", "collate_fn=partial(Batch.of, step=size))"),
        ("@staticmethod\n    def of(rows, step):", "def swap():\n    Batch.of = max", "return Batch.of(it, size)"),
    ],
)
def test_a_method_of_a_class_is_passed_unless_it_may_be_replaced(method, later, expected):
    top = f"class Batch:\n    {method}\n        return rows[::-step]\n{later}"
    after = fix({"main.py": program(top, MAIN.format("lambda it: Batch.of(it, size)", before=""))}, select=["DLL201"])
    assert expected in after["main.py"]
    assert run(after["main.py"])[0] == "[[2]] [3]"


@pytest.mark.parametrize(("other", "expected"), [("pad", "partial(chosen, size=size)"), ("None", "def _collate(")])
def test_a_local_variable_is_bound_if_it_always_holds_a_function(other, expected):
    top = f"import sys\n{PAD}\ndef make(size):\n    chosen = pad if len(sys.argv) < 9 else {other}\n"
    top += "    return DataLoader([1, 2], 2, num_workers=1, collate_fn=lambda it: chosen(it, size=size))"
    after = fix({"main.py": program(top, "print(list(make(1)))")}, select=["DLL201"])["main.py"]
    assert expected in after
    assert run(after)[0] == "[[1, 2, 0]]"


def test_a_function_of_a_module_that_is_reloaded_is_still_looked_up_at_each_call():
    main = MAIN.format("lambda it: tools.pad(it)", before="") + "importlib.reload(tools)"
    after = fix({"main.py": program("import importlib, tools", main), "tools.py": PAD}, select=["DLL201"])
    assert "return tools.pad(it)" in after["main.py"]


@pytest.mark.parametrize(
    ("top", "value", "factory"),
    [
        ("", "0", "int"),
        ("", "[]", "list"),
        ("", "1", "_default"),
        ("int = 3", "0", "_default"),
        ("from torch import *", "0.0", "_default"),
    ],
)
def test_an_empty_default_is_made_by_its_builtin(top, value, factory):
    top = f"from collections import defaultdict\nclass Rows(list): pass\n{top}"
    main = f"rows = Rows([1])\nrows.table = defaultdict(lambda: {value})\nlist(DataLoader(rows, num_workers=1))\n"
    after = fix({"main.py": program(top, main + "print(rows.table[0])")}, select=["DLL201"])["main.py"]
    assert f"defaultdict({factory}" in after and run(after)[0] == value


def test_nested_tables_need_no_new_functions():
    top = "import pickle\nfrom collections import defaultdict\nclass Rows(list): pass"
    main = "rows = Rows([1])\nrows.table = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))\n"
    main += "rows.table[1][2][3].append(4)\nlist(DataLoader(rows, num_workers=1))\n"
    main += "table = pickle.loads(pickle.dumps(rows.table))\nprint(table[1][2][3], table[5][6][7])"
    after = fix({"main.py": program(top, main)}, select=["DLL201"], unsafe_fixes=False)["main.py"]
    assert "defaultdict(partial(defaultdict, partial(defaultdict, list)))" in after
    assert run(after)[0] == "[4] []"


@pytest.mark.parametrize("between", ["class Rows(list): pass", "made = build()", "class Rows: made = build()"])
def test_a_later_function_is_passed_only_if_nothing_runs_before_it_is_defined(between):
    build = "def build():\n    return DataLoader([1], num_workers=1, collate_fn=lambda it: pad(it))"
    script = program(f"{build}\n{between}\n{PAD}", "print(list(build()))")
    after = fix({"main.py": script}, select=["DLL201"])["main.py"]
    assert ("collate_fn=pad)" in after) == ("build" not in between)
    assert run(after)[0] == "[[1]]"


def probing(function, trial):
    top = f"""
        def scale(value, gain=1):
            return value * gain

        class Rows(list):
            def __getitems__(self, indices):
                try:
                    return {trial}
                except TypeError:
                    return self.change(3)
    """
    main = f"gain, rows = 2, Rows([0])\nrows.change = {function}\n"
    return program(top, main + "print(list(DataLoader(rows, num_workers=1, collate_fn=int)))")


@pytest.mark.parametrize(
    ("function", "trial"),
    [
        ("lambda it: scale(it)", "self.change(3, 10)"),
        ("lambda it: scale(it)", "self.change(*(3, 10))"),
        ("lambda it: scale(it)", 'getattr(self, "change")(3, 10)'),
        ("lambda it: it * gain", 'self.change(3, **{"gain": 10})'),
    ],
)
def test_it_still_refuses_the_arguments_that_a_caller_tries(function, trial):
    before = probing(function, trial)
    after = fix({"main.py": before}, select=["DLL201"], unsafe_fixes=False)["main.py"]
    assert "lambda" not in after
    assert run(after)[0] == run(before)[0] != "[30]"


def test_it_is_unsafe_to_bind_a_default_that_a_caller_overrides():
    (finding,) = lint({"main.py": probing("lambda it, by=gain: it * by", "self.change(3, 10)")}, select=["DLL201"])
    assert finding.fix.applicability == "unsafe"
