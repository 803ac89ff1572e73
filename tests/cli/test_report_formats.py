import json
import re
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
from sarif_pydantic import Sarif
from support import TWO_FILES, write

import dllint

LAMBDAS = ("--select", "DLL201")
BASELINE = ("--baseline", "baseline.json", *LAMBDAS, "--output-format", "concise")


@pytest.fixture(autouse=True)
def _project(tmp_path):
    write(tmp_path, TWO_FILES)


def applied(text, edits):
    """Each edit is (row, column, end row, end column, content)."""
    starts = [0, *(end.end() for end in re.finditer("\n", text))]
    for row, column, end_row, end_column, content in sorted(edits, key=lambda edit: edit[:4])[::-1]:
        text = text[: starts[row - 1] + column - 1] + content + text[starts[end_row - 1] + end_column - 1 :]
    return text


def repaired():
    return dllint.fix_paths(".", write=False).changes[0].after.decode()


def test_json_has_the_place_the_route_and_edits_that_give_the_fix(cli):
    [finding] = json.loads(cli(*LAMBDAS, "--output-format", "json").out)
    expected = {
        "code": "DLL201",
        "name": "lambda-in-worker",
        "severity": "error",
        "filename": "data.py",
        "cell": None,
        "location": {"row": 6, "column": 26},
        "end_location": {"row": 6, "column": 53},
        "start_methods": ["spawn", "forkserver"],
        "fails_on": "Windows, macOS, and Linux from Python 3.14",
        "no_fix_reason": None,
    }
    assert {key: finding[key] for key in expected} == expected
    assert finding.keys() - expected.keys() == {"message", "related", "remedy", "fix"}
    assert (finding["related"][-1]["filename"], finding["related"][-1]["location"]["row"]) == ("train.py", 7)
    assert finding["fix"]["applicability"] == "safe"
    edits = [(*e["location"].values(), *e["end_location"].values(), e["content"]) for e in finding["fix"]["edits"]]
    assert applied(TWO_FILES["data.py"], edits) == repaired()


def test_sarif_has_the_rule_the_route_and_replacements_that_give_the_fix(cli, tmp_path):
    done = cli(*LAMBDAS, "--output-format", "sarif", "--output-file", "out/report.sarif")
    assert (done.status, done.out) == (1, "")
    log = json.loads((tmp_path / "out/report.sarif").read_text())
    assert Sarif.model_validate(log).runs[0].results[0].rule_id == "DLL201"
    [run] = log["runs"]
    [result] = run["results"]
    assert (log["version"], result["level"]) == ("2.1.0", "error")
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "DLL201"
    steps = result["codeFlows"][0]["threadFlows"][0]["locations"]
    assert steps[-1]["location"]["physicalLocation"]["artifactLocation"]["uri"] == "train.py"
    [change] = result["fixes"][0]["artifactChanges"]
    edits = [(*one["deletedRegion"].values(), one["insertedContent"]["text"]) for one in change["replacements"]]
    assert applied(TWO_FILES["data.py"], edits) == repaired()


def test_odd_file_names_are_escaped_for_github_and_sarif(cli, tmp_path):
    name = "a,b: 100%\n::error::\u00e9.py"
    write(tmp_path, {name: TWO_FILES["data.py"] + TWO_FILES["train.py"].replace("from data import Squares", "")})
    [line] = cli(name, *LAMBDAS, "--output-format", "github").out.splitlines()
    _, head, message = line.split("::", 2)
    properties = dict(pair.split("=") for pair in head.removeprefix("error ").split(","))
    assert (unquote(properties["file"]), properties["line"], properties["col"]) == (name, "6", "26")
    assert "%0Aroute: " in message
    [result] = json.loads(cli(name, *LAMBDAS, "--output-format", "sarif").out)["runs"][0]["results"]
    uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert re.fullmatch(r"[\w%.]+", uri, re.ASCII)
    assert unquote(uri) == name


def test_gitlab_has_what_code_quality_requires(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("CI_PROJECT_DIR", str(tmp_path.parent))
    [issue] = json.loads(cli(*LAMBDAS, "--output-format", "gitlab").out)
    assert (issue["check_name"], issue["severity"]) == ("DLL201", "major")
    assert issue["location"]["path"] == f"{tmp_path.name}/data.py"
    assert issue["location"]["positions"]["begin"] == {"line": 6, "column": 26}
    assert "fails on Windows" in issue["description"]
    assert json.loads(cli("--select", "DLL7", "--output-format", "gitlab").out) == []


def test_junit_is_xml_whatever_the_files_are_called(cli, tmp_path):
    (tmp_path / "train.py").unlink()
    script = TWO_FILES["data.py"] + TWO_FILES["train.py"].replace("from data import Squares", "")
    write(tmp_path, {'<&"\x1b\u00e9.py': script, "data.py": ""})
    suites = ElementTree.fromstring(cli(*LAMBDAS, "--output-format", "junit").out)
    assert (suites.get("tests"), suites.get("failures"), suites[0].get("name")) == ("1", "1", '<&"\\x1b\u00e9.py')
    [case] = suites[0]
    assert (case.get("name"), case.get("line")) == ("org.dllint.DLL201", "6")
    assert "fails on: Windows" in case.find("failure").text
    clean = ElementTree.fromstring(cli("--select", "DLL7", "--output-format", "junit").out)
    assert (clean.get("tests"), clean.get("failures")) == ("1", "0")


@pytest.mark.parametrize("form", ["sarif", "gitlab"])
def test_fingerprints_survive_moved_lines_and_tell_copies_apart(cli, tmp_path, form):
    def fingerprints():
        report = json.loads(cli(*LAMBDAS, "--output-format", form).out)
        if form == "gitlab":
            return [issue["fingerprint"] for issue in report]
        return [result["partialFingerprints"]["dllintFinding/v1"] for result in report["runs"][0]["results"]]

    [first] = fingerprints()
    line = "        self.transform = lambda value: value * value\n"
    write(tmp_path, {"data.py": "import os\n" + TWO_FILES["data.py"].replace(line, line + line.replace("transf", "f"))})
    moved, copy = fingerprints()
    assert first == moved != copy


def test_statistics(cli):
    assert cli(*LAMBDAS, "--statistics").out.startswith("1  DLL201  lambda-in-worker  1 with a fix\n")
    counted = json.loads(cli(*LAMBDAS, "--statistics", "--output-format", "json").out)
    assert counted == [{"code": "DLL201", "name": "lambda-in-worker", "count": 1, "fixable_count": 1}]


def test_a_baseline_survives_moved_lines_and_shows_only_what_is_new(cli, tmp_path, monkeypatch):
    assert cli("--write-baseline", "baseline.json", *LAMBDAS).status == 0
    assert json.loads((tmp_path / "baseline.json").read_text())["version"] == 1
    moved = "\n\n" + TWO_FILES["data.py"].replace("value * value", "value*value").replace("    ", "\t")
    (tmp_path / "data.py").write_text(moved)
    assert cli(*BASELINE).status == 0
    twin = "\tdef more(self):\n\t\tself.one = lambda value: value*value\n\tdef __init__(self):\n\t\tself.more()\n"
    (tmp_path / "data.py").write_text(moved.replace("\tdef __init__(self):\n", twin))
    done = cli(*BASELINE)
    assert (done.status, done.out.split()[0]) == (1, "data.py:8:14:")
    assert "Found 1 error" in done.out
    assert "1 finding in the baseline" in done.out
    assert cli(*BASELINE, "--fix").status == 0
    assert (tmp_path / "data.py").read_text().count("lambda value") == 1
    (tmp_path / "sub").mkdir()
    monkeypatch.chdir("sub")
    assert cli("..", "--baseline", "../baseline.json", *LAMBDAS).status == 0


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("", "not valid JSON"),
        ("[]", "no format version"),
        ('{"version": 2}', "newer than this dllint"),
        ('{"version": 1}', "no list of findings"),
        ('{"version": 1, "findings": [{"file": 3}]}', "finding 1 has no text for `file`"),
    ],
)
def test_a_damaged_or_newer_baseline_exits_2(cli, tmp_path, content, reason):
    write(tmp_path, {"baseline.json": content})
    done = cli(*BASELINE)
    assert done.status == 2
    assert "baseline.json" in done.err
    assert reason in done.err
