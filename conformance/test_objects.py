"""dllint reports an object on a dataset exactly when a real worker cannot be sent it."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from send_objects import entries
from support import lint

HERE = Path(__file__).parent
THIS_PYTHON = f"py{sys.version_info.major}{sys.version_info.minor}"
# Ends a line whose object cannot be sent, and of which dllint has no model.
UNSEEN = "  # unseen"
PROGRAM = """{imports}
from torch.utils.data import DataLoader, Dataset


class Samples(Dataset):
    def __init__(self):
        {statements}
        self.kept = {expression}

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return index


if __name__ == "__main__":
    for batch in DataLoader(Samples(), num_workers=2):
        pass
"""


def reported(listed):
    """The lines whose objects dllint reports."""
    files = {}
    for number, (imports, line) in enumerate(listed):
        statements, _, expression = line.rpartition("; ")
        files[f"keep_{number}.py"] = PROGRAM.format(imports=imports, statements=statements, expression=expression)
    findings = lint(files, select=["DLL2"], target_version=[THIS_PYTHON])
    named = {Path(finding.filename).name for finding in findings}
    return {line for name, (_, line) in zip(files, listed, strict=True) if name in named}


@pytest.mark.parametrize("path", sorted(HERE.glob("objects/*.txt")), ids=lambda path: path.stem)
def test_verdicts_agree_with_a_real_worker(path, tmp_path, environment):
    command = [sys.executable, HERE / "send_objects.py", path, "outcomes.json"]
    subprocess.run(command, cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL, timeout=900, check=True)
    outcomes = json.loads((tmp_path / "outcomes.json").read_text(encoding="utf-8"))
    alarms = reported([entry for entry in entries(path) if not entry[1].startswith("$")])
    wrong = []
    for line, outcome in outcomes.items():
        if "unmade" in outcome:
            wrong.append(f"could not be made: {line}: {outcome['unmade']}")
        elif line in alarms and not outcome["failure"]:
            wrong.append(f"false alarm: {line}")
        elif line.endswith(UNSEEN) != (bool(outcome["failure"]) and line not in alarms):
            wrong.append(f"{'wrongly marked' if line.endswith(UNSEEN) else 'missed'}: {line}: {outcome['failure']}")
    assert alarms
    assert not wrong, "\n".join(wrong)
