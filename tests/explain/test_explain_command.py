import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from record_logs import SMALL_SHM, record

DLLINT = [sys.executable, "-c", "from dllint.cli import main; main()", "explain"]
LAMBDA_LOG = "AttributeError: Can't pickle local object 'main.<locals>.<lambda>'\n"
PROGRAM = """\
from torch.utils.data import DataLoader


def main():
    for batch in DataLoader([1, 2], num_workers=1, collate_fn=lambda rows: rows, multiprocessing_context="spawn"):
        print(batch)


if __name__ == "__main__":
    main()
"""


def run(folder, *arguments, log=""):
    return subprocess.run([*DLLINT, *arguments], cwd=folder, input=log, capture_output=True, text=True)


def causes(folder, log):
    return json.loads(run(folder, "--output-format", "json", "-", log=log).stdout)["causes"]


@pytest.mark.skipif(sys.platform != "linux", reason="the programs use fork")
def test_a_real_failure(tmp_path):
    scenario = "unpicklable-exception--arguments"
    program = Path(__file__).with_name("failing_programs.py")
    failed = subprocess.run([sys.executable, program, scenario, "fork"], capture_output=True, text=True, timeout=120)
    assert causes(tmp_path, failed.stderr)[0]["name"] == "unpicklable-exception"


@pytest.mark.parametrize(
    ("scenario", "start_method", "subject"),
    [("dataset", "spawn", "The dataset's own tensors"), ("batches", "fork", "The batches in flight")],
)
def test_what_really_fills_shared_memory(tmp_path, scenario, start_method, subject):
    if not shutil.which("unshare") or subprocess.run([*SMALL_SHM, "true"], capture_output=True).returncode:
        pytest.skip("cannot mount a private /dev/shm here")
    cause = causes(tmp_path, record(f"shm-too-small--{scenario}", start_method))[0]
    assert (cause["name"], cause["summary"][: len(subject)]) == ("shm-too-small", subject)


def test_from_a_real_failure_to_its_finding_and_fix(tmp_path):
    for name in ("train.py", "other.py"):
        (tmp_path / name).write_text(PROGRAM)
    log = subprocess.run([sys.executable, "train.py"], cwd=tmp_path, capture_output=True, text=True).stderr
    (cause,) = causes(tmp_path, log)
    (finding,) = cause["findings"]
    shown = run(tmp_path, "-", log=log)

    assert (cause["name"], finding["filename"], finding["location"]["row"]) == ("lambda-in-worker", "train.py", 5)
    assert finding["fix"]["applicability"] == "safe"
    assert shown.returncode == 0
    assert "train.py:5:" in shown.stdout and "fix (safe)" in shown.stdout


def test_a_finding_decides_between_causes_with_the_same_message(tmp_path):
    log = (
        'File "score.py", line 5, in main\nRuntimeError: unable to write to file </torch_9_1>: No space left on device'
    )
    assert causes(tmp_path, log)[0]["name"] == "shm-too-small"

    (tmp_path / "score.py").write_text(
        "import torch; from torch.utils.data import DataLoader\n"
        "def main(dataset):\n"
        "    kept = []\n"
        "    loader = DataLoader(dataset, num_workers=2)\n"
        "    for image, label in loader:\n"
        "        kept.append(label)\n"
        "    return torch.cat(kept)\n"
    )
    assert [cause["name"] for cause in causes(tmp_path, log)] == ["retained-batch", "shm-too-small"]


def test_no_cause(tmp_path):
    shown, as_json = run(tmp_path, "-", log="all well"), run(tmp_path, "--output-format", "json", "-", log="all well")
    assert (shown.returncode, as_json.returncode) == (1, 1)
    assert "No known DataLoader failure" in shown.stdout
    assert json.loads(as_json.stdout) == {"causes": []}


def test_several_causes_say_how_to_tell_them_apart(tmp_path):
    (tmp_path / "run.log").write_text("DataLoader worker (pid 7) is killed by signal: Killed. \x1b]0;title\x07")
    shown = run(tmp_path, "run.log").stdout
    assert shown.startswith("likeliest cause: out-of-memory")
    assert shown.count("how to tell") == shown.count("remedy") == 3
    assert "\\x1b]0;title" in shown and "\x1b" not in shown


def test_wrong_settings_do_not_hide_the_cause(tmp_path):
    (tmp_path / "dllint.toml").write_text("selct = []")
    done = run(tmp_path, "-", log=LAMBDA_LOG)
    assert done.returncode == 0
    assert "lambda-in-worker" in done.stdout and "selct" in done.stderr


@pytest.mark.parametrize("name", ["absent.log", ".", "cut.gz"])
def test_a_log_that_cannot_be_read(tmp_path, name):
    (tmp_path / "cut.gz").write_bytes(b"\x1f\x8b\x08\x00")
    done = run(tmp_path, name)
    assert done.returncode == 2
    assert done.stderr.startswith(f"error: cannot read {name}: ")
