"""DLL003, through the command."""

import json

import pytest
from support import TWO_FILES, notebook, write

UNUSED = ("--select", "DLL003", "--output-format", "concise")


def with_comment(comment):
    return TWO_FILES | {"data.py": TWO_FILES["data.py"].replace("* value", f"* value{comment}")}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("x = 1  # noqa: DLL201\r\n", "x = 1\r\n"),
        ("x = 1  # dllint: ignore", "x = 1"),
        ("x = 1  # dllint: ignore[]\n", "x = 1\n"),
        ("x = 1  # noqa:E501,DLL2,F401\n", "x = 1  # noqa:E501, F401\n"),
        ("x = 1  # type: ignore  # noqa: DLL201  # why\n", "x = 1  # type: ignore  # why\n"),
        ("x = 1  # dllint: ignore[DLL201] - Linux only\n", "x = 1  # Linux only\n"),
        ("x = 1  # noqa: DLL101  # dllint: ignore[DLL201]\n", "x = 1\n"),
        ("if x:\n    # dllint: ignore-file[DLL3]\n    y = 1\n", "if x:\n    y = 1\n"),
    ],
)
def test_the_fix_removes_only_what_is_ours(cli, tmp_path, before, after):
    write(tmp_path, {"a.py": before.encode(), "n.ipynb": notebook(before), "a.yaml": "it's: 1  # noqa: DLL201\n"})
    done = cli(*UNUSED)
    assert (done.status, done.out[:5]) == (0, "a.py:")
    assert cli("--fix").status == 0
    assert (tmp_path / "a.py").read_bytes() == after.encode()
    assert (tmp_path / "n.ipynb").read_bytes() == notebook(after)
    assert (tmp_path / "a.yaml").read_text() == "it's: 1\n"


@pytest.mark.parametrize(
    ("comment", "message"),
    [
        ("  # noqa: DLL201", None),
        ("  # dllint: ignore", None),
        ("  # noqa: DLL101, DLL003", None),
        ("\n# noqa", None),
        ('; text = "# noqa: DLL101"', None),
        ("  # noqa: DLL101, DLL201", "`DLL101` silences nothing"),
        ("\n# noqa: DLL201", "this comment silences nothing"),
        ("  # dllint: ignore[lambda-worker]", "unknown rule `lambda-worker`; did you mean `lambda-in-worker`?"),
    ],
)
def test_which_comments_are_unused(cli, tmp_path, comment, message):
    write(tmp_path, with_comment(comment))
    found = json.loads(cli("--select", "DLL003", "--output-format", "json").out)
    assert [finding["message"] for finding in found] == ([message] if message else [])


def test_a_comment_is_kept_where_this_run_cannot_see_its_finding(cli, tmp_path):
    files = with_comment("  # noqa: DLL201")
    write(tmp_path, files)
    assert "DLL003" not in cli(*UNUSED, "--platform", "linux", "--target-version", "py313").out
    write(tmp_path, {"train.py": files["train.py"].replace("def main():", "def main(:")})
    cli("--fix")
    assert (tmp_path / "data.py").read_text() == files["data.py"]


def test_a_comment_is_used_under_any_name_of_its_file(cli, tmp_path):
    write(tmp_path / "real", with_comment("  # noqa: DLL201"))
    (tmp_path / "link").symlink_to("real")
    assert "DLL003" not in cli(*UNUSED, "link", "real").out


def test_a_baseline_entry_that_matches_nothing(cli, tmp_path):
    write(tmp_path, TWO_FILES)
    cli("--select", "DLL201", "--write-baseline", "known.json")
    options = ("--baseline", "known.json", "--output-format", "concise", "--ignore", "DLL401")
    assert "DLL003" not in cli(*options).out
    cli("--fix")
    done = cli(*options)
    assert (done.status, done.out.splitlines()[0]) == (
        0,
        "known.json:5:7: note[DLL003] unused-suppression: this baseline entry for DLL201 in data.py matches no finding",
    )
    assert "DLL003" not in cli(*options, "train.py").out + cli(*options, "--ignore", "DLL2").out


@pytest.mark.parametrize(("comment", "is_said"), [("  # NOQA", True), ("  # noqa: DLL201", False), ("", False)])
def test_a_bare_noqa_that_hides_a_finding_is_named(cli, tmp_path, comment, is_said):
    write(tmp_path, with_comment(comment))
    for _ in ("cold", "cached"):
        assert ("a bare `# noqa` hides findings in data.py (line 6)" in cli().err) is is_said
