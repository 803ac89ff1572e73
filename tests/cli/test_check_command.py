import json
import os
import pty
import re
import subprocess
import sys
import time

import pytest
from support import TWO_FILES, command, notebook, write

import dllint
from dllint.cli import console
from dllint.registry import all_rules

LAMBDAS = ("--select", "DLL201")


@pytest.fixture(autouse=True)
def _project(tmp_path):
    write(tmp_path, TWO_FILES)


def test_full_output_shows_source_route_platforms_and_fix(cli):
    done = cli(*LAMBDAS)
    lines = done.out.splitlines()
    assert done.status == 1
    assert lines[0].startswith("error[DLL201] lambda-in-worker: ")
    assert lines[1:5] == [
        "  --> data.py:6:26",
        "   |",
        " 6 |         self.transform = lambda value: value * value",
        "   |                          ^^^^^^^^^^^^^^^^^^^^^^^^^^^",
    ]
    assert lines[5].startswith("   = route: ")
    assert " > DataLoader (train.py:7)" in lines[5]
    assert lines[6] == "   = fails on: Windows, macOS, and Linux from Python 3.14"
    assert lines[7].startswith("   = fix (safe): ")
    assert lines[-2:] == ["Found 1 error (2 files and 1 loader checked).", "1 can be fixed with --fix."]


def test_concise_output_is_one_line_for_each_finding(cli):
    done = cli("check", "data.py", *LAMBDAS, "--output-format", "concise")
    assert done.out.startswith("data.py:6:26: error[DLL201] lambda-in-worker: ")
    assert done.out.splitlines()[0].endswith(" (fails on Windows, macOS, and Linux from Python 3.14)")
    assert done.out.splitlines()[1] == "Found 1 error (1 file and 1 loader checked)."


def test_exit_statuses(cli):
    assert cli().status == 1
    assert cli("--exit-zero").status == 0
    assert cli("--start-method", "fork").status == 0
    assert cli("--ignore", "DLL1,DLL2").status == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["trian.py"], "no such file or folder: trian.py; did you mean `train.py`?"),
        (["rules"], "did you mean `rule`?"),
        (["--select", "DLL2O1"], "--select: unknown rule `DLL2O1`; did you mean `DLL201`?"),
        (["--ignore", "lambda"], "--ignore: unknown rule `lambda`"),
        (["--start-method", "spwan"], "--start-method: unknown start method `spwan`; did you mean `spawn`?"),
        (["--output-format", "jsn"], "did you mean `json`?"),
        (["--config", "none.toml"], "cannot read none.toml"),
        (["--baseline", "none.json"], "no such baseline: none.json"),
        (["--output-file", "data.py/report"], "cannot write data.py/report"),
        (["--fixx"], "--fix"),
        (["--jobs", "0"], "--jobs"),
        (["-", "data.py"], "standard input"),
        (["rule", "lambda-worker"], "did you mean `lambda-in-worker`?"),
    ],
)
def test_a_mistake_exits_2_and_is_named(cli, arguments, message):
    done = cli(*arguments)
    assert done.status == 2
    assert message in done.err
    assert "Traceback" not in done.err


def test_a_broken_file_does_not_stop_the_rest(cli, tmp_path):
    write(tmp_path, {"old.py": "from torch.utils.data import DataLoader\nprint 'x', DataLoader(d, num_workers=2)\n"})
    found = json.loads(cli("--select", "DLL0,DLL2", "--output-format", "json").out)
    assert [(one["filename"], one["code"]) for one in found] == [("data.py", "DLL201"), ("old.py", "DLL001")]


def test_a_damaged_notebook_is_reported_where_it_may_matter(cli, tmp_path):
    write(tmp_path, {"cut.ipynb": notebook("import torch")[:-20], "empty.ipynb": b""})
    [found] = json.loads(cli("--select", "DLL001", "--output-format", "json").out)
    assert found["filename"] == "cut.ipynb"
    assert "not valid JSON" in found["message"]


def test_fix_repairs_and_counts(cli, tmp_path):
    done = cli("--fix", *LAMBDAS)
    assert (done.status, done.out) == (0, "Changed data.py\nFixed 1 finding in 1 file; nothing remains.\n")
    assert "lambda" not in (tmp_path / "data.py").read_text()
    assert cli("--fix", *LAMBDAS).out == "All checks passed (2 files and 1 loader checked).\n"


def test_diff_writes_nothing_and_applies_as_a_patch(cli, tmp_path):
    write(tmp_path, {"data.py": TWO_FILES["data.py"].replace("\n", "\r\n").rstrip().encode()})
    [change] = dllint.fix_paths(".", write=False).changes
    done = cli("--diff", "--output-file", "fix.patch")
    assert (done.status, (tmp_path / "data.py").read_bytes()) == (1, change.before)
    assert done.err == "Would fix 1 finding in 1 file.\n"
    subprocess.run(["git", "apply", "-p0", "--whitespace=nowarn", "fix.patch"], check=True)
    assert (tmp_path / "data.py").read_bytes() == change.after
    assert cli("--diff").status == 0


def test_standard_input_stands_in_for_a_file_of_the_project(cli, tmp_path):
    text = ("\n" + TWO_FILES["data.py"]).encode()
    assert "data.py:7:26" in cli("--stdin-filename", "data.py", stdin=text).out
    done = cli("-", "--stdin-filename", "data.py", "--fix", *LAMBDAS, stdin=text)
    compile(done.out, "fixed", "exec")
    assert "class Squares" in done.out
    assert "lambda" not in done.out
    assert "Fixed 1 finding" in done.err
    assert (tmp_path / "data.py").read_text() == TWO_FILES["data.py"]


def test_a_fix_from_standard_input_edits_no_other_file(cli, tmp_path):
    done = cli("--stdin-filename", "train.py", "--fix", stdin=TWO_FILES["train.py"].encode())
    assert (done.status, done.out) == (1, TWO_FILES["train.py"])
    assert (tmp_path / "data.py").read_text() == TWO_FILES["data.py"]


def test_standard_input_needs_no_name(cli):
    text = (TWO_FILES["data.py"] + TWO_FILES["train.py"].replace("from data import Squares", "")).encode()
    assert "<stdin>.py:6:26" in cli("-", stdin=text).out


def test_a_notebook_is_reported_by_cell_and_only_its_source_is_fixed(cli, tmp_path):
    start = "%matplotlib inline\n!pip install torch\nfrom torch.utils.data import DataLoader"
    work = "%%time\nclass KeyError(Exception): pass\ndef join(rows): raise KeyError(rows)\n"
    work += "next(iter(DataLoader(range(4), num_workers=2, collate_fn=join)))"
    write(tmp_path, {"study.ipynb": notebook("md:# \u00c9tude", start, work, kernelspec={"language": "python"})})
    before = json.loads((tmp_path / "study.ipynb").read_text())
    done = cli("study.ipynb", "--output-format", "concise")
    assert "study.ipynb:cell 3:2:" in done.out
    assert "DLL501" in done.out
    assert "DLL101" not in done.out
    renaming = ("--unsafe-fixes", "--select", "DLL501")
    assert "study.ipynb:cell 3\n" in cli("study.ipynb", "--diff", *renaming).out
    assert cli("study.ipynb", "--fix", *renaming).status == 0
    after = json.loads((tmp_path / "study.ipynb").read_text())
    assert after["cells"][2]["source"][0] == "%%time\n"
    assert after["cells"][2]["source"] != before["cells"][2]["source"]
    before["cells"][2]["source"] = after["cells"][2]["source"]
    assert (tmp_path / "study.ipynb").read_text() == json.dumps(before, indent=1, ensure_ascii=False) + "\n"


def test_control_characters_stay_text_and_wide_ones_keep_the_carets_in_line(cli, tmp_path):
    text = TWO_FILES["data.py"].replace("self.transform = ", "\u540d = '\x1b[2J'; self.transform = ")
    write(tmp_path, {"data.py": text})
    out = cli(*LAMBDAS).out
    assert "\x1b" not in out
    source, carets = out.splitlines()[3:5]
    assert carets.index("^") == source.index("lambda") + 1


@pytest.mark.parametrize(("variables", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_on_a_terminal(tmp_path, variables, coloured):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", **variables}
    command(tmp_path, *LAMBDAS, capture_output=False, stdout=theirs, env=environment)
    shown = os.read(ours, 10_000)
    os.close(ours)
    os.close(theirs)
    assert b"DLL201" in shown
    assert (b"\x1b[" in shown) == coloured


def test_progress_shows_on_a_terminal_and_is_wiped(monkeypatch):
    ours, theirs = pty.openpty()
    monkeypatch.setattr(console, "PROGRESS_AFTER_SECONDS", 0)
    with open(theirs, "w") as terminal, open(ours, "rb", buffering=0) as screen:
        monkeypatch.setattr(sys, "stderr", terminal)
        shown = b""
        with console.progress() as report:
            report("train.py")
            while b"train.py" not in shown:
                shown += screen.read(1000)
        time.sleep(0.05)
        assert screen.read(1000).endswith(b" \r")


def test_a_closed_pipe_and_a_full_disk_give_no_traceback(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    closed = command(tmp_path, "--fix", capture_output=False, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert closed.stderr == ""
    assert "lambda" not in (tmp_path / "data.py").read_text()
    if os.path.exists("/dev/full"):
        with open("/dev/full", "w") as device:
            full = command(tmp_path, capture_output=False, stdout=device, stderr=subprocess.PIPE)
        assert (full.returncode, full.stderr) == (2, "error: no space left on device\n")


def test_jobs_do_not_change_the_output(cli):
    assert cli("-n", "--jobs", "1").out == cli("-n", "--jobs", "2").out


def test_rule_lists_every_rule_and_prints_a_page(cli):
    assert [line.split()[:2] for line in cli("rule").out.splitlines()] == [list(rule[:2]) for rule in all_rules()]
    assert cli("rule", "dll201").out == cli("rule", "lambda-in-worker").out
    assert cli("rule", "DLL201").out.startswith("# DLL201 lambda-in-worker\n")


def test_a_page_says_under_which_conditions_its_example_goes_wrong(cli):
    assert "check it with `--start-method fork`" in cli("rule", "DLL603").out
    assert "It needs over 800 MB" in cli("rule", "DLL301").out
    assert "and then hangs" in cli("rule", "DLL703").out


def test_no_page_shows_its_test_directives(cli):
    for rule in all_rules():
        page = cli("rule", rule.code).out
        assert not re.search(r"^```\w+ |# <-", page, re.MULTILINE)
        assert f"# {rule.code} is reported here" in page


def test_the_sharing_note_takes_two_lines(cli):
    note, summary = cli("--select", "DLL4").out.split("\n\n")
    assert note.splitlines()[1:] == ["  --> train.py:7:14; `dllint rule DLL401` says what to do"]
    assert summary.startswith("Found 1 note")
    assert "= fix (unsafe, with --select DLL401)" in cli("--select", "DLL4", "-v").out


def test_help_shows_commands_and_options(cli):
    out = cli("--help").out
    assert all(word in out for word in ("explain", "probe", "lsp", "--unsafe-fixes"))
    assert cli("--version").out == f"dllint {dllint.__version__}\n"


def test_every_public_name_exists():
    assert [getattr(dllint, name).__name__ for name in dllint.__all__] == dllint.__all__
