"""The engine's promises, tested with made-up rules, since the real ones must never misbehave like these."""

import re

import pytest
from support import write

from dllint import fix_paths, lint_paths, registry
from dllint.project.hazard import CannotFix, Edit, Hazard, Rewrite
from dllint.project.span import Span


@pytest.fixture
def rule(tmp_path, monkeypatch):
    """`rule(code, pattern, rewrite)` reports each match, and fixes it with `rewrite(span, match)`."""
    checks = {}
    monkeypatch.chdir(write(tmp_path, {"pyproject.toml": ""}))
    monkeypatch.setattr(registry.Rule, "check", lambda self, program: checks.get(self.code, lambda _: ())(program))

    def add(code, pattern, rewrite=None, severity="error"):
        def check(program):
            project = program.codebase.project
            for file in project.files:
                for match in re.finditer(pattern, project.source(file).text):
                    span = Span(file, *match.span())
                    fix = rewrite and (lambda span=span, match=match: rewrite(span, match))
                    yield Hazard(span, "wrong", severity, "mend it", fix=fix)

        checks[code] = check

    return add


def to(text, *others, safe=True, **options):
    return lambda span, match: Rewrite("mend", (Edit(span, match.expand(text)), *others), safe, **options)


def on_top(file, text):
    return Edit(Span(file, 0, 0), text)


def fixed(folder, files, **options):
    write(folder, files)
    result = fix_paths(".", cache=False, **options)
    return result, {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*.py")}


def test_an_edit_that_several_rewrites_share_is_made_once(tmp_path, rule):
    rule("DLL201", r"bad(\d)", to(r"good\1", on_top("a.py", "import os\n")))
    result, files = fixed(tmp_path, {"a.py": "x = bad1\ny = bad2\n"})
    assert files == {"a.py": "import os\nx = good1\ny = good2\n"}
    assert (len(result.fixed), result.findings) == (2, [])


def test_overlapping_rewrites_take_turns(tmp_path, rule):
    rule("DLL201", r"bad", to("good"))
    rule("DLL101", r"(?m)^run\(.*\)", to(r"if x: \g<0>"))
    assert fixed(tmp_path, {"a.py": "run(bad)\n"})[1] == {"a.py": "if x: run(good)\n"}


def test_rewrites_that_add_one_name_take_turns(tmp_path, rule):
    def rename(span, match):
        name = f"good{match.string.count('good')}"
        return to(name, introduces=frozenset({("a.py", name)}))(span, match)

    rule("DLL201", "bad", rename)
    assert fixed(tmp_path, {"a.py": "bad = 1\nbad = 2\n"})[1] == {"a.py": "good0 = 1\ngood1 = 2\n"}


@pytest.mark.parametrize(
    ("outcome", "reason"),
    [
        ("(", "syntax error"),
        ("0; return", "syntax error"),
        ("bad2 + 0", "would not remove"),
        ("bad9", "would not remove"),
        ("worse", "would cause DLL101"),
    ],
)
def test_only_the_rewrite_at_fault_is_dropped(tmp_path, rule, outcome, reason):
    rule("DLL201", r"bad\d", lambda span, match: to(outcome if match[0] == "bad2" else "good")(span, match))
    rule("DLL101", "worse")
    result, files = fixed(tmp_path, {"a.py": "x = bad1\ny = bad2\nz = bad3\n"})
    assert files == {"a.py": "x = good\ny = bad2\nz = good\n"}
    [left] = result.findings
    assert left.fix is None
    assert reason in left.no_fix_reason


def test_a_rule_that_is_not_selected_still_vetoes_a_rewrite(tmp_path, rule):
    rule("DLL201", "bad", to("worse"))
    rule("DLL101", "worse")
    assert fixed(tmp_path, {"a.py": "bad\n"}, select=["DLL201"])[1] == {"a.py": "bad\n"}


def test_a_finding_may_move_or_be_uncovered(tmp_path, rule):
    rule("DLL101", r"run\(.*\)")
    rule("DLL201", r"bad\w|(?<=good, )hidden", lambda span, match: to("good")(span, match))
    result, files = fixed(tmp_path, {"a.py": "run(badx, hidden)\n"})
    assert files == {"a.py": "run(good, good)\n"}
    assert [finding.code for finding in result.findings] == ["DLL101"]


def test_unsafe_rewrites_and_those_on_request_wait_to_be_asked_for(tmp_path, rule):
    rule("DLL201", "risky", to("good", safe=False))
    rule("DLL101", "advice", to("good", on_request=True), "note")
    text = {"a.py": "risky\nadvice\n"}
    assert fixed(tmp_path, text)[1] == text
    assert fixed(tmp_path, text, unsafe_fixes=True, select=["DLL"])[1] == {"a.py": "good\nadvice\n"}
    assert fixed(tmp_path, text, select=["missing-main-guard"])[1] == {"a.py": "risky\ngood\n"}


def test_a_rewrite_may_create_a_file(tmp_path, rule):
    rule("DLL201", "bad", to("good", on_top("helper.py", "good = 1\n")))
    result, files = fixed(tmp_path, {"a.py": "bad\n"})
    assert files == {"a.py": "good\n", "helper.py": "good = 1\n"}
    assert ("helper.py", None, b"good = 1\n") in result.changes


@pytest.mark.parametrize("obstacle", ["read-only", "excluded", "outside the project", "not among"])
def test_a_rewrite_over_two_files_applies_whole_or_not_at_all(tmp_path, tmp_path_factory, rule, obstacle):
    rule("DLL201", "bad", to("good", on_top("b.py", "extra\n")))
    rule("DLL101", "other", to("good"))
    write(tmp_path, {"b.py": "b\n", ".gitignore": "b.py" * (obstacle == "not among")})
    if obstacle == "read-only":
        (tmp_path / "b.py").chmod(0o444)
    if obstacle == "outside the project":
        (tmp_path / "b.py").symlink_to((tmp_path / "b.py").rename(tmp_path_factory.mktemp("outside") / "b.py"))
    result, files = fixed(tmp_path, {"a.py": "bad\nother\n"}, exclude=["b.py"] * (obstacle == "excluded"))
    assert files == {"a.py": "bad\ngood\n", "b.py": "b\n"}
    assert re.match(f"b.py .*{obstacle}", result.findings[0].no_fix_reason)


def test_a_file_that_changes_during_the_run_is_named_and_left_alone(tmp_path, rule):
    def meddle(span, match):
        (tmp_path / "b.py").write_text("bad  # theirs\n")
        return to("good")(span, match)

    rule("DLL201", "bad", meddle)
    result, files = fixed(tmp_path, {"a.py": "bad\n", "b.py": "bad\n"})
    assert files == {"a.py": "good\n", "b.py": "bad  # theirs\n"}
    assert result.warnings == ["b.py changed during the run, so it was left alone"]


def test_a_file_with_two_names_is_reported_and_fixed_once(tmp_path, rule):
    rule("DLL201", "bad", to("good"))
    (tmp_path / "alias.py").symlink_to("real.py")
    result, files = fixed(tmp_path, {"real.py": "bad\n"})
    assert (files, len(result.fixed)) == ({"alias.py": "good\n", "real.py": "good\n"}, 1)
    assert (tmp_path / "alias.py").is_symlink()


def test_rewrites_that_never_end_change_nothing(tmp_path, rule, monkeypatch):
    monkeypatch.setattr("dllint.engine.fixing.MAX_PASSES", 4)
    rule("DLL201", "ping(?= # 0)|pong(?= # 1)", lambda span, match: Rewrite("flip", (flip(match),), True))

    def flip(match):
        return Edit(Span("a.py", 0, 8), "pong # 1" if match[0] == "ping" else "ping # 0")

    result, files = fixed(tmp_path, {"a.py": "ping # 0\nping, pong\n"})
    assert files == {"a.py": "ping # 0\nping, pong\n"}
    assert "had not ended" in result.faults[0].message


def test_a_refusal_is_shown_with_the_remedy(tmp_path, rule, cli):
    def refuse(span, match):
        raise CannotFix("it is too hard")

    rule("DLL201", "bad", refuse)
    write(tmp_path, {"a.py": "bad\n"})
    assert "= no automatic fix: it is too hard\n   = remedy: mend it\n" in cli("-n").out


def test_an_internal_fault_names_the_file_and_rule_and_the_rest_goes_on(tmp_path, rule, cli):
    rule("DLL201", "bad", lambda span, match: 1 / 0)
    rule("DLL101", "other", to("good"))
    write(tmp_path, {"a.py": "bad\nother\n"})
    done = cli("--fix", "--exit-zero")
    assert done.status == 2
    assert "internal fault in DLL201 on a.py: ZeroDivisionError" in done.err
    assert (tmp_path / "a.py").read_text() == "bad\ngood\n"


def test_a_rule_that_fails_is_named_on_every_run(tmp_path, rule):
    rule("DLL201", "(")
    rule("DLL101", "other")
    write(tmp_path, {"a.py": "other\n"})
    for _ in range(2):
        result = lint_paths(".")
        assert [fault[:2] for fault in result.faults] == [("a.py", "DLL201")]
        assert [finding.code for finding in result.findings] == ["DLL101"]


def test_the_cached_result_follows_the_size_of_a_data_file(tmp_path, rule, monkeypatch):
    def check(self, program):
        if self.code == "DLL201":
            yield Hazard(Span("a.py", 0, 1), str(program.codebase.project.data_size("data.npy")), "warning", "")

    monkeypatch.setattr(registry.Rule, "check", check)
    write(tmp_path, {"a.py": "x\n"})
    assert lint_paths(".").findings[0].message == "None"
    write(tmp_path, {"data.npy": "12345"})
    assert lint_paths(".").findings[0].message == "5"


def test_a_diff_says_why_it_leaves_a_rewrite_out(tmp_path, rule, cli):
    rule("DLL201", r"bad\d", to("bad2"))
    write(tmp_path, {"a.py": "bad1\n"})
    assert "the fix for DLL201 in a.py is left out: the rewrite would not remove" in cli("--diff").err
