"""The composite action, and the workflows that the CI page gives."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import yaml
from support import REPOSITORY, TWO_FILES, write

ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text(encoding="utf-8"))
pytestmark = pytest.mark.skipif(not shutil.which("bash"), reason="the steps need bash")


def run_step(folder, **inputs):
    """The last step, as a runner starts it, with this Python for the one that the first step installs."""
    values = {f"inputs.{name}": inputs.get(name, each["default"]) for name, each in ACTION["inputs"].items()}
    values["steps.install.outputs.python"] = sys.executable
    step = ACTION["runs"]["steps"][-1]
    variables = {name: values[expression.strip("${ }")] for name, expression in step["env"].items()}
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
    return subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)


def test_it_annotates_findings_and_keeps_the_projects_exclude(tmp_path):
    old = {f"old/{name}": TWO_FILES[name] for name in ("data.py", "train.py")}
    # The project's own modules must not be imported in place of the standard ones.
    write(tmp_path, TWO_FILES | old | {"dllint.toml": 'exclude = ["old"]', "shlex.py": "raise SystemExit(9)"})
    done = run_step(tmp_path)

    assert done.returncode == 1
    assert re.findall(r"^::error title=(\w+).*?file=([^,]+)", done.stdout, re.MULTILINE) == [("DLL201", "data.py")]


def test_its_inputs_are_words_and_never_commands(tmp_path):
    write(tmp_path, {f"my code/{name}": text for name, text in TWO_FILES.items()})
    done = run_step(
        tmp_path, paths='"my code"\n', args="--exit-zero\n--output-format sarif --output-file '$(id).sarif'"
    )

    assert done.returncode == 0
    assert "DLL201" in {
        each["ruleId"] for each in json.loads((tmp_path / "$(id).sarif").read_text())["runs"][0]["results"]
    }
    unclosed = run_step(tmp_path, paths='"my code')
    assert (unclosed.returncode, "No closing quotation" in unclosed.stdout) == (2, True)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_actionlint_accepts_the_action_and_the_documented_workflows(tmp_path):
    page = (REPOSITORY / "docs/ci.md").read_text(encoding="utf-8")
    documented = re.findall(r"```yaml\n(name: .*?)```", page, re.DOTALL)
    # actionlint checks an action's inputs where a workflow uses it, and its steps only as those of a workflow.
    as_workflow = {
        "on": {"workflow_call": {"inputs": {name: {"type": "string"} for name in ACTION["inputs"]}}},
        "jobs": {"steps": {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}},
    }
    texts = [yaml.safe_dump(as_workflow), *(re.sub(r"OWNER/dllint@\w+", "./", text) for text in documented)]
    write(tmp_path, {".git/HEAD": "", **{f".github/workflows/{at}.yml": text for at, text in enumerate(texts)}})
    shutil.copy(REPOSITORY / "action.yml", tmp_path)
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)

    assert len(documented) == 2
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
