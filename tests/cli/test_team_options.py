"""The options with which a team adopts dllint, each through the command."""

import json
import os

import pytest
from support import TWO_FILES, command, notebook, write

LAMBDAS = ("--select", "DLL201")
CONCISE = ("--output-format", "concise")


@pytest.fixture(autouse=True)
def _project(tmp_path):
    write(tmp_path, TWO_FILES)


def codes(done):
    return [line.split("[")[1][:6] for line in done.out.splitlines() if "[DLL" in line]


@pytest.mark.parametrize(
    ("option", "name", "content"),
    [
        *((option, "train.py", "x = 1\n") for option in ("--output-file", "--write-baseline")),
        *((option, "conf.json", '{"version": 1, "workers": 4}') for option in ("--output-file", "--write-baseline")),
        ("--output-file", "study.ipynb", notebook("x = 1").decode()),
        ("--output-file", "pyproject.toml", "[project]\n"),
        ("--output-file", "run.sh", "python train.py\n"),
        ("--output-file", "tool", "#!/usr/bin/env python\n"),
        ("--output-file", "samples.json", "[1, 2]"),
        ("--write-baseline", "notes.txt", "to do\n"),
    ],
)
def test_output_never_replaces_the_users_files(cli, tmp_path, option, name, content):
    write(tmp_path, {name: content})
    (tmp_path / "link").symlink_to(name)
    for path in (name, "link"):
        done = cli(option, path, "--fix")
        assert (done.status, f"{path} is not a" in done.err) == (2, True)
    assert (tmp_path / name).read_text() == content
    assert (tmp_path / "data.py").read_text() == TWO_FILES["data.py"]


def test_output_replaces_earlier_output(cli, tmp_path):
    for form in ("json", "sarif", "gitlab", "junit", "full", "json"):
        assert cli("--output-format", form, "-o", "report.json").status == 1
    assert cli("--write-baseline", "known.json").status == 0
    write(tmp_path, {"known.json": "<<<<<<< ours\n" + (tmp_path / "known.json").read_text()})
    assert cli("--write-baseline", "known.json").status == 0
    assert cli("--baseline", "known.json").status == 0


@pytest.mark.skipif(not os.path.exists("/dev/stdout"), reason="needs /dev/stdout")
def test_a_report_to_dev_stdout_keeps_the_log_that_it_leads_to(tmp_path):
    write(tmp_path, {"job.log": "earlier\n"})
    with open(tmp_path / "job.log", "a") as log:
        command(
            tmp_path, "--select=DLL7", "--output-format=json", "-o", "/dev/stdout", capture_output=False, stdout=log
        )
        log.write("later\n")
    assert (tmp_path / "job.log").read_text() == "earlier\n[]\nlater\n"


def test_the_baseline_setting(cli, tmp_path, monkeypatch):
    write(tmp_path, {"dllint.toml": 'baseline = "ci/known.json"'})
    assert "no such baseline: ci/known.json" in cli().err
    assert cli("--write-baseline", "ci/known.json").status == 0
    monkeypatch.chdir("ci")
    assert cli("..").status == 0
    write(tmp_path, {"ci/known.json": '{"version": 1, "findings": []}'})
    assert cli("..").status == 1


@pytest.mark.parametrize(("least", "statuses"), [("error", [1, 0, 0]), ("warning", [1, 1, 0]), ("note", [1, 1, 1])])
def test_fail_on(cli, tmp_path, least, statuses):
    write(tmp_path, {"old.py": "from torch.utils.data import DataLoader\nprint 'x', DataLoader(d)\n"})
    assert [cli("--select", code, "--fail-on", least).status for code in ("DLL201", "DLL001", "DLL401")] == statuses
    write(tmp_path, {"dllint.toml": f'fail-on = "{least}"'})
    assert [cli("--select", code).status for code in ("DLL201", "DLL001", "DLL401")] == statuses


def test_show_files_and_extend_exclude(cli, tmp_path):
    write(tmp_path, {"dllint.toml": 'exclude = ["old"]\nextend-exclude = ["b.py"]', "old/a.py": "", "b.py": ""})
    done = cli("--show-files")
    assert (done.status, done.out.splitlines()) == (0, [str(tmp_path / "data.py"), str(tmp_path / "train.py")])
    assert cli("--show-files", "--extend-exclude", "data.py").out.splitlines() == [str(tmp_path / "train.py")]
    assert cli("--extend-exclude", "data.py").status == 0


def test_show_fixes(cli):
    assert cli("--fix", "--show-fixes", *LAMBDAS).out.splitlines()[:2] == [
        "Changed data.py",
        "    1 \u00d7 DLL201 (lambda-in-worker)",
    ]


def test_fix_names_its_files_beside_json(cli):
    done = cli("--fix", "--output-format", "json", *LAMBDAS)
    assert (json.loads(done.out), done.err) == ([], "Changed data.py\n")


@pytest.mark.parametrize("way", [("--unfixable", "DLL2"), ("--config", 'unfixable = ["lambda-in-worker"]')])
def test_unfixable(cli, tmp_path, way):
    done = cli("--fix", *way)
    assert (done.status, "no automatic fix: the rule is set as `unfixable`" in done.out) == (1, True)
    assert (tmp_path / "data.py").read_text() == TWO_FILES["data.py"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("value * value", "value * value  # noqa: DLL201"),
        ("value * value  # why", "value * value  # why  # noqa: DLL201"),
        ("value * value  # noqa: E731 short", "value * value  # noqa: E731, DLL201 short"),
        ("\\\n  value", "\\\n  value  # noqa: DLL201"),
        ('value + """\n"""', 'value + """\n"""  # noqa: DLL201'),
    ],
)
def test_add_noqa(cli, tmp_path, old, new):
    def saved(code):
        return TWO_FILES["data.py"].replace("value * value", code).replace("\n", "\r\n").encode()

    write(tmp_path, {"data.py": saved(old)})
    assert "# noqa" in cli("--add-noqa", "--diff", *LAMBDAS).out
    done = cli("--add-noqa", *LAMBDAS)
    assert (done.status, done.err) == (0, "Changed data.py\nAdded `# noqa` for 1 finding.\n")
    assert (tmp_path / "data.py").read_bytes() == saved(new)
    assert codes(cli("--select", "DLL003,DLL201")) == []


def test_add_noqa_in_a_notebook(cli, tmp_path):
    cell = "from torch.utils.data import DataLoader\nlist(DataLoader([1], num_workers=2, collate_fn=lambda b: b))"
    write(tmp_path, {"n.ipynb": notebook(cell)})
    assert cli("n.ipynb", "--add-noqa", *LAMBDAS).status == 0
    assert (tmp_path / "n.ipynb").read_bytes() == notebook(f"{cell}  # noqa: DLL201")


def test_quiet_prints_findings_alone_and_verbose_tells_what_is_assumed(cli):
    assert len(cli("-q", *LAMBDAS, *CONCISE).out.splitlines()) == 1
    assert vars(cli("-q", "--select", "DLL7", "pyproject.toml")) == {"status": 0, "out": "", "err": ""}
    done = cli("-v", *LAMBDAS, *CONCISE)
    assert "start methods fork spawn forkserver" in done.err
    assert "cached result" in cli("-v", *LAMBDAS, *CONCISE).err
    assert done.out == cli(*LAMBDAS, *CONCISE).out


@pytest.mark.parametrize(
    ("flags", "where"),
    [
        (["--platform", "linux", "--target-version", "py313"], None),
        (["--platform", "linux", "--target-version", "py313,py314"], "Linux from Python 3.14"),
        (["--target-version", "py313"], "Windows and macOS"),
        (["--platform", "windows"], "Windows"),
        (["--platform", "linux", "--start-method", "spawn"], "any system where workers start by spawn"),
    ],
)
def test_platforms_and_versions(cli, flags, where):
    found = json.loads(cli(*LAMBDAS, *flags, "--output-format", "json").out)
    assert [finding["fails_on"] for finding in found] == ([where] if where else [])


def test_upgrade_from_lists_only_what_will_newly_break(cli, tmp_path):
    write(tmp_path, {"train.py": TWO_FILES["train.py"].replace("num_workers=2", "num_workers=2, timeout=-1")})
    linux = ("--platform", "linux", "--target-version", "py314", "--select", "DLL2,DLL7", *CONCISE)
    assert codes(cli(*linux)) == ["DLL201", "DLL701"]
    assert codes(cli(*linux, "--upgrade-from", "py313")) == ["DLL201"]
    assert codes(cli("--target-version", "py314", "--upgrade-from", "py313")) == ["DLL201"]
    assert codes(cli("--platform", "windows", "--target-version", "py314", "--upgrade-from", "py313")) == []
    assert "--upgrade-from: unknown target version" in cli("--upgrade-from", "3.13").err
