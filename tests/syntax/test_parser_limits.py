import gc
import sys
import threading

import pytest
from syntax_oracles import lower

from dllint.project.source import UnreadableFile
from dllint.syntax import limits
from dllint.syntax.parse import parse_module
from dllint.syntax.walk import children

NESTED = {
    "lists": lambda size: "[" * size + "]" * size,
    "calls": lambda size: "f(a=" * size + "1" + ")" * size,
    "sum": lambda size: "1+" * size + "1",
    "and": lambda size: "a and " * size + "1",
    "power": lambda size: "1**" * size + "1",
    "attributes": lambda size: "a" + ".b" * size,
    "called": lambda size: "a" + "()" * size,
    "unary": lambda size: "-" * size + "1",
    "conditional": lambda size: "1 if a else " * size + "1",
    "lambda": lambda size: "lambda:" * size + "1",
    "lambda defaults": lambda size: "lambda a,b=" * size + "1" + ":1" * size,
    "strings": lambda size: "'a' " * size,
    "clauses": lambda size: "[a " + "for a, b in c " * size + "]",
    "elif": lambda size: "if a: pass\n" + "elif a: pass\n" * size,
    "f-strings": lambda size: 'f"{' * size + "1" + '}"' * size,
    "format specs": lambda size: 'f"' + "{a:" * size + "}" * size + '"',
    "inside an f-string": lambda size: 'f"{' + "-" * size + '1}"',
    "patterns": lambda size: "match a:\n case " + "[" * size + "]" * size + ": pass",
    "import": lambda size: "import a" + ".b" * size,
    "indentation": lambda size: "".join(" " * i + "if a:\n" for i in range(size // 10)) + " " * (size // 10) + "b",
}


def refusal(text, read=lower):
    with pytest.raises(UnreadableFile) as raised:
        read(text)
    return raised.value


def depth(module):
    level, count = [module], 0
    while level:
        level, count = [child for node in level for child in children(node)], count + 1
    return count


@pytest.mark.parametrize("shape", NESTED)
@pytest.mark.parametrize("read", [lower, parse_module])
def test_what_would_crash_the_parser_is_refused(shape, read):
    assert "more than" in refusal(NESTED[shape](12_000), read).cause


@pytest.mark.parametrize("shape", NESTED)
def test_any_size_is_safe_on_a_small_stack(shape):
    depths = {}

    def attempt():
        for size in (15, 55, 118, 199, 1200):
            body = NESTED[shape](size).replace("\n", "\n ")
            try:
                depths[size] = depth(lower(f"def f():\n {body}\n"))
            except UnreadableFile:
                depths[size] = 0

    usual = threading.stack_size(512 << 10)
    try:
        thread = threading.Thread(target=attempt)
        thread.start()
        thread.join()
    finally:
        threading.stack_size(usual)
    assert len(depths) == 5
    assert depths[15] and depths[55]
    assert max(depths.values()) <= limits.MAX_DEPTH


def test_the_depth_limit_is_exact():
    assert depth(lower("-" * (limits.MAX_DEPTH - 3) + "1")) == limits.MAX_DEPTH
    assert "levels deep" in refusal("-" * (limits.MAX_DEPTH - 2) + "1").cause


def test_a_body_can_be_read_with_little_stack_left():
    function = lower("def f():\n    return a" + ".b" * 50).scope.statements[0]

    def at_depth(left):
        return at_depth(left - 1) if left else function.scope

    frames = 0
    frame = sys._getframe()
    while frame := frame.f_back:
        frames += 1
    assert at_depth(sys.getrecursionlimit() - frames - 80).statements[0].value.attr == "b"


def test_size_limits():
    assert "5,000,000 characters" in refusal("#" * (limits.MAX_CHARACTERS + 1)).cause
    assert "characters of code" in refusal(f"{'a' * 99}\n" * 10_001).cause


def test_tables_and_strings_do_not_count_as_code(monkeypatch):
    monkeypatch.setattr(limits, "MAX_CODE_CHARACTERS", 100)
    table, _ = lower(f"x = [{'1, ' * 5000}]\ny = '{'(' * 5000}'  # {'[' * 5000}").scope.statements
    assert len(table.value.items) == 5000


@pytest.mark.parametrize(
    ("code", "cause", "place"),
    [
        ('print "hello"', "Python 2", '"hello"'),
        ("if x:\n        a = 1\n\tb = 2\n    c = 3", "tabs and others with spaces", None),
        ("raise KeyError, 'why'", "Python 2", None),
        ("x.cuda(async=1)", "since Python 3.7", "async"),
        ("mode = 0755", "Python 2", "0755"),
        ("x = 1\n<<<<<<< HEAD\n    y = (\n=======\n>>>>>>> other", "merge conflict", "<<<<<<<"),
        ("x = \0", "NUL", "\0"),
        ("x = 'é' oops", "invalid syntax", "oops"),
        ("x = (1,", "`(` is never closed", "(1,"),
        ("x = [1)", "`[` is closed by `)`", "[1)"),
        ("x = 'open", "never closed", "'open"),
        ('x = f"{open', "never closed", '"{open'),
        ("x = \x1b[0]", "invalid syntax", "\x1b"),
        ("x = '\ud800'", "surrogate", "\ud800"),
        ("if x:\n    y", "indented block", None),
        ("try: pass\n    except: pass\n    except E: pass", "invalid syntax", None),
        ("match x:\n        case A((y)=1): pass", "invalid syntax", None),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_an_error_in_a_body_is_found_at_once(code, cause, place, line_end):
    text = f"# 训练\ndef f():\n    {code}\n\ndef g():\n    pass\n".replace("\n", line_end)
    error = refusal(text)
    assert error.file == "a.py"
    assert cause in error.cause
    assert error.cause.isprintable()
    assert place is None or error.offset == text.index(place)
    assert gc.isenabled()


def test_newer_syntax_is_refused_clearly():
    assert "syntax" in refusal("x = {**a for a in b}").cause


def test_parse_module_keeps_the_text():
    text = "def f(a):\r\n    return a  # same\r\n"
    assert parse_module(text).code == text


def test_spaces_inside_a_block_with_tabs_are_valid():
    (outer,) = lower('if a:\n\tif b:\n            x = """\n\tkept"""\n\ty = 2\n').scope.statements
    inner, after = outer.branches[0].body
    assert (inner.branches[0].body[0].value.value, after.value.value) == ("\n\tkept", 2)
