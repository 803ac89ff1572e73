"""The parts that all codemods are built from."""

import pytest
from moving_support import Sandbox, clean

from dllint.codemods import scopes
from dllint.codemods.edits import calls, layout
from dllint.codemods.edits.editor import Patch
from dllint.codemods.edits.helpers import ensure_helper
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.edits.signatures import rewrite_header
from dllint.codemods.edits.style import style_of
from dllint.syntax import nodes as n


def edit(tmp_path, source, change):
    box = Sandbox(tmp_path, source)
    patch = Patch(box.program)
    change(patch.edit("main.py"), box)
    box.apply(patch.rewrite("change", safe=True))
    return box.text()


def test_templates_take_the_style_of_the_file_and_leave_pieces_alone():
    style = style_of("def f():\r\n\treturn 'a', 'b', \"c\"\r\n")
    code = style.template('if mode == "r":\n    $body', body='a = """x\ny"""\nb = "z"')
    assert code == 'if mode == \'r\':\n\ta = """x\ny"""\n\tb = "z"'
    assert style.newline == "\r\n"
    assert eval(style.string("it's\n\\ \x1b é")) == "it's\n\\ \x1b é"


def test_reindenting_spares_strings_but_not_quotes_in_comments():
    code = "a = 1  # it's\nb = '''\n  x'''\n\nc = 'p\\\nq'\n"
    assert layout.reindent(code, "", "  ") == "  a = 1  # it's\n  b = '''\n  x'''\n\n  c = 'p\\\nq'\n"


@pytest.mark.parametrize(
    ("source", "free"),
    [
        ("def f(a, b=c):\n    d = a + e\n    return [g + h for g in i]", "c e h i"),
        ("def f():\n    global a\n    a += 1\n    import b\n    return b", "a"),
        ("class A(B):\n    c = c\n    d = 1\n    e = d\n    def m(self):\n        return e", "B c e"),
        ("a, b.c, *d[e] = f", "b d e f"),
        ("with a as b:\n    pass", "a"),
        ("[x for x in x]", "x"),
    ],
)
def test_free_names(tmp_path, source, free):
    module = Sandbox(tmp_path, source).program.codebase.module("main.py")
    assert scopes.free_names(module.scope.statements) == set(free.split())


@pytest.mark.parametrize(
    ("head", "target", "expression", "new_head"),
    [
        ("import functools as ft\n", ("functools", "partial"), "ft.partial", None),
        ("from functools import partial as bind\n", ("functools", "partial"), "bind", None),
        ("import torch\n", ("torch.utils.data", "Subset"), "torch.utils.data.Subset", None),
        (
            "from functools import wraps\n",
            ("functools", "partial"),
            "partial",
            "from functools import partial, wraps\n",
        ),
        ("import torch\n", ("os", ""), "os", "import os\n\nimport torch\n"),
        ("import os\n", ("numpy", ""), "np", "import os\n\nimport numpy as np\n"),
        ("import abc\nimport sys\n", ("os", ""), "os", "import abc\nimport os\nimport sys\n"),
        ('"""Doc."""\n', ("os", ""), "os", '"""Doc."""\n\nimport os\n'),
        ("#!/bin/python\n", ("os", ""), "os", "#!/bin/python\nimport os\n\n"),
        ("partial = 1\n", ("functools", "partial"), "functools.partial", "import functools\n\npartial = 1\n"),
        ("os = 1\n", ("os", ""), "_os", "import os as _os\n\nos = 1\n"),
        (
            "from __future__ import annotations\n\nimport torch\n",
            ("os", ""),
            "os",
            "from __future__ import annotations\n\nimport os\n\nimport torch\n",
        ),
    ],
)
def test_imports_are_reused_or_put_in_their_place(tmp_path, head, target, expression, new_head):
    def change(editor, box):
        at = box.find(n.Name, "HERE")
        editor.replace(at, ensure_import(editor, *target, at=at))

    assert edit(tmp_path, head + "x = HERE\n", change) == f"{new_head or head}x = {expression}\n"


def test_an_import_hidden_by_a_parameter_is_not_used(tmp_path):
    def change(editor, box):
        assert ensure_import(editor, "functools", "partial", at=box.find(n.Return)) == "functools.partial"

    edit(tmp_path, "from functools import partial\ndef f(partial):\n    return partial\n", change)


def test_statements_go_into_one_line_suites(tmp_path):
    def change(editor, box):
        editor.insert_before(box.find(n.Assign, "a"), "first()")
        editor.insert_after(box.find(n.Assign, "b"), "if c:\n    last()")

    after = edit(tmp_path, "if x: a = 1; b = 2  # why\n", change)
    assert after == "if x:\n    first()\n    a = 1\n    b = 2  # why\n    if c:\n        last()\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("if x:\n    a = 1\n", "if x:\n    pass\n"),
        ("a = 1; b = 2\n", "b = 2\n"),
        ("b = 2; a = 1\n", "b = 2\n"),
        ("if x:\n    a = 1\n\n    b = 2\n", "if x:\n    b = 2\n"),
        ("if x:\n    b = 2\n\n    a = 1\n\n\nc = 3\n", "if x:\n    b = 2\n\n\nc = 3\n"),
    ],
)
def test_removing_a_statement(tmp_path, before, after):
    assert edit(tmp_path, before, lambda editor, box: editor.remove(box.find(n.Assign, "a"))) == after


def test_a_new_method_comes_after_the_comments_that_end_the_last_one(tmp_path):
    def change(editor, box):
        editor.add_method(box.find(n.ClassDef), "def m(self):\n    pass")

    before = "class A:\n    def f(self):\n        pass\n\n        # print(self)\n"
    assert (
        edit(tmp_path, {"main.py": before + "# Next.\n"}, change)
        == before + "\n    def m(self):\n        pass\n# Next.\n"
    )


def test_a_new_method_goes_above_many_blank_windows_lines(tmp_path):
    def change(editor, box):
        editor.add_method(box.find(n.ClassDef), "def m(self): pass")

    top, blank = "class A:\r\n    def f(self): pass\r\n", "\r\n" * 60
    after = edit(tmp_path, {"main.py": (top + blank).encode()}, change)
    assert after == f"{top}\r\n    def m(self): pass\r\n{blank}"


def test_methods_and_definitions_keep_line_ends_and_comments(tmp_path):
    def change(editor, box):
        editor.add_method(box.find(n.ClassDef), editor.style.template("def m(self):\n    pass"))
        editor.define(editor.style.template("def f():\n    pass"), box.find(n.Assign))

    after = edit(tmp_path, {"main.py": b"import a\r\n# About A.\r\nclass A:\r\n  x = 1"}, change)
    expected = "import a\n\n\ndef f():\n  pass\n\n\n# About A.\nclass A:\n  x = 1\n\n  def m(self):\n    pass"
    assert after == expected.replace("\n", "\r\n")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("f()", "f(k=1)"),
        ("f(*a, b)", "f(*a, b, k=1)"),
        ("f(a, **b)", "f(a, k=1, **b)"),
        ("f(a for a in b)", "f((a for a in b), k=1)"),
        ("f(\n    a,  # why\n)", "f(\n    a,  # why\n    k=1,\n)"),
        ("f(\n    a  # why\n)", "f(\n    a,  # why\n    k=1\n)"),
    ],
)
def test_adding_an_argument(tmp_path, before, after):
    assert edit(tmp_path, before, lambda editor, box: calls.add_argument(editor, box.find(n.Call), "k=1")) == after


@pytest.mark.parametrize(
    ("before", "after"),
    [("f(a, k=b, m=c)", "f(a, m=c)"), ("f(a, k=b)", "f(a)"), ("f(\n    a,\n    k=b,\n)", "f(\n    a,\n)")],
)
def test_removing_an_argument(tmp_path, before, after):
    def change(editor, box):
        call = box.find(n.Call)
        calls.remove_item(editor, call.args, call.args[1])

    assert edit(tmp_path, before, change) == after


@pytest.mark.parametrize(
    ("before", "around", "after"),
    [
        ("x = a + b", ("", ".copy()"), "x = (a + b).copy()"),
        ("x = a[0]", ("", ".copy()"), "x = a[0].copy()"),
        ("x = (a), (b)", ("list(", ")"), "x = list(((a), (b)))"),
    ],
)
def test_wrapping(tmp_path, before, around, after):
    assert edit(tmp_path, before, lambda editor, box: editor.wrap(box.find(n.Assign).value, *around)) == after


@pytest.mark.parametrize(
    ("file", "others"),
    [
        ("main.py", {}),
        ("data.py", {"main.py": "import data"}),
        ("sets/data.py", {"main.py": "import sets.data"}),
        ("pkg/sub/data.py", {"main.py": "from pkg.sub import data", "pkg/__init__.py": "", "pkg/sub/__init__.py": ""}),
        ("lib/data.py", {"main.py": "import sys\nsys.path.append('lib')\nimport data"}),
        ("data.py", {"main.py": "import data", "aid.py": "other = 1"}),
    ],
)
def test_a_helper_is_written_once_and_can_be_imported(tmp_path, file, others):
    box = Sandbox(tmp_path, {file: "print(FIRST, SECOND)\n", **others})
    created = []
    for placeholder in ("FIRST", "SECOND"):
        patch = Patch(box.program)
        editor, at = patch.edit(file), box.find(n.Name, placeholder, file)
        editor.replace(at, ensure_helper(editor, "aid", "VALUE", clean("VALUE = 7"), at=at))
        created += patch.created
        box.apply(patch.rewrite("use it", safe=True))
    assert (len(created), box.output()) == (1, "7 7\n")


def test_a_long_header_stays_wrapped():
    batch = "batch: dict[str, dict[str, Tensor] | Tensor]"
    header = rewrite_header(f"def collate(\n    {batch},\n) -> dict[str, dict[str, Tensor]]:", keywords=["size"])
    assert header == f"def collate(\n    {batch}, size\n) -> dict[str, dict[str, Tensor]]:"
