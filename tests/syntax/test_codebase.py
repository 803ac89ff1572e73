import json
import random
import subprocess
import sys

import pytest
from syntax_oracles import dump, lower
from syntax_samples import NEWER, PROGRAM

from dllint.project.source import Source
from dllint.syntax import parse, summary
from dllint.syntax.codebase import Codebase
from dllint.syntax.walk import defaults

TWO = "def first(a):\n    return a + 1\n\n\ndef second(b=2):\n    return b * 3\n"


class Texts(dict):
    def source(self, file):
        return Source(file, self[file])


class Memory:
    def __init__(self):
        self.entries, self.writes = {}, 0

    def get(self, kind, key):
        return self.entries.get((kind, key))

    def put(self, kind, key, data):
        self.entries[kind, key] = data
        self.writes += 1


@pytest.fixture
def parsed(monkeypatch):
    """The texts from which LibCST has built a tree."""
    texts, original = [], parse.parse_checked

    def record(text):
        tree = original(text)
        texts.append(text)
        return tree

    monkeypatch.setattr(parse, "parse_checked", record)
    return texts


def run(text, cache):
    code = Codebase(Texts({"a.py": text}), cache)
    result = dump(code.module("a.py"))
    code.save()
    return result


def test_a_function_is_parsed_when_it_is_read(parsed):
    first, second = lower(TWO).scope.statements
    assert defaults(first) == {}
    assert parsed == ["pass\npass\n\n"]
    assert second.scope is second.scope
    assert second.scope.bound == {"b"}
    assert "b * 3" in "".join(parsed)
    assert "a + 1" not in "".join(parsed)


@pytest.mark.parametrize("text", [PROGRAM, NEWER, "", r"x = '\ud83d\ude00\0', 1.0, 1, True"], ids=range(4))
def test_a_cached_summary_is_the_same_and_needs_no_parsing(text, parsed):
    cache = Memory()
    cold = run(text, cache)
    parsed.clear()
    assert run(text, cache) == cold
    assert (parsed, cache.writes) == ([], 1)


def test_the_cache_gains_bodies_as_they_are_read(parsed):
    cache = Memory()
    code = Codebase(Texts({"a.py": TWO}), cache)
    code.module("a.py")
    code.save()
    assert run(TWO, cache) == dump(lower(TWO, eager=True))
    parsed.clear()
    run(TWO, cache)
    assert (parsed, cache.writes) == ([], 2)


def test_another_version_misses(monkeypatch):
    cache = Memory()
    run(TWO, cache)
    monkeypatch.setattr(summary, "VERSION", "other")
    run(TWO, cache)
    assert len(cache.entries) == 2


def test_a_warm_summary_does_not_import_libcst():
    stored = summary.Summary.parse(Source("a.py", TWO))
    dump(stored.module)
    program = f"""
import sys
from dllint.project.source import Source
from dllint.syntax.codebase import Summary
module = Summary.decode(Source("a.py", {TWO!r}), {stored.encode()!r}).module
print(sorted(module.scope.statements[0].scope.bound), "libcst" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "['a'] False"


def test_a_damaged_entry_is_a_miss():
    cache = Memory()
    expected = run(TWO, cache)
    [(key, data)] = cache.entries.items()
    outline, parts = data.split(b"\n")
    rng = random.Random(0)
    damaged = [data[: rng.randrange(len(data))] for _ in range(30)]
    damaged += [b"\xff", b"null\nnull", b"[]\n{}", b"[" * 5000 + b"\n{}", data.replace(b'"first"', b"7")]
    for junk in (7, "", "[0]", "[3,0,1,null]", ["x"]):
        damaged.append(outline + b"\n" + json.dumps(dict.fromkeys(json.loads(parts), junk)).encode())
    for cache.entries[key] in damaged:
        assert run(TWO, cache) == expected


def test_after_an_edit_only_the_changed_function_is_parsed(parsed):
    texts = Texts({"a.py": TWO})
    code = Codebase(texts)
    dump(code.module("a.py"))
    texts["a.py"] = "def half_typed(:"
    code.forget(["a.py"])
    assert code.module("a.py") is None
    assert list(code.unreadable) == ["a.py"]
    texts["a.py"] = TWO.replace("a + 1", "a + 1000")
    code.forget(["a.py"])
    parsed.clear()
    result = dump(code.module("a.py"))
    assert code.unreadable == {}
    assert "b * 3" not in "".join(parsed)
    assert result == dump(lower(texts["a.py"], eager=True))


def test_a_fork_shares_unchanged_files_only():
    code = Codebase(Texts({"a.py": TWO, "b.py": "x = 1"}))
    same, old = code.module("a.py"), code.module("b.py")
    fork = code.fork(Texts({"a.py": TWO, "b.py": "y = 1"}))
    assert fork.module("a.py") is same
    assert fork.module("b.py").scope.bound == {"y"}
    assert code.module("b.py") is old


def test_a_body_that_libcst_rejects_late_is_reported():
    text = "def f():\n    class A(metaclass=M, *bases): pass\n"
    code = Codebase(Texts({"a.py": text}))
    [statement] = code.module("a.py").scope.statements[0].scope.statements
    assert statement.kind == "pass"
    assert "invalid syntax" in code.unreadable["a.py"].cause
