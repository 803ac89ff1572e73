"""Fixes compare code by its structure."""

import pytest

from dllint.project.source import Source
from dllint.syntax.summary import Summary
from dllint.syntax.walk import is_same_code


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("rows['a'][ 0 ]", '(rows["a"])[0]  # the first', True),
        ("def size(a, b=1): return a", "def size(\n    a,\n    b = 1,\n):\n    return a", True),
        ("def size(a, b=1): return a", "def size(a, b=1): return b", False),
        ("rows[1]", "rows[True]", False),
        ("rows[1:]", "rows[:1]", False),
        ("load(a, b)", "load(a, b=b)", False),
        ("load(a(b))", "load(a(), b)", False),
        ("b'one'", "b'two'", False),
    ],
)
def test_only_layout_may_differ(first, second, is_same):
    statements = Summary.parse(Source("a.py", f"{first}\n{second}\n")).module.scope.statements
    assert is_same_code(*statements) == is_same
