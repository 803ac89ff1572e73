"""dllint reports exactly the lambdas that each program of conformance/wirings sends to workers."""

import re
import runpy

import pytest
from support import REPOSITORY, lint

WIRINGS = runpy.run_path(str(REPOSITORY / "conformance/wiring_programs.py"))["wirings"]()


def class_at(text, row):
    return re.findall(r"(?m)^class (\w+)", "\n".join(text.splitlines()[:row]))[-1]


@pytest.mark.parametrize("wiring", WIRINGS, ids=lambda wiring: wiring.name)
def test_what_reaches_workers(wiring):
    findings = lint(wiring.files, select=["DLL001", "DLL002", "DLL201"])
    reported = {f"{class_at(wiring.files['parts.py'], it.location.row)} {it.severity}" for it in findings}
    assert sorted(reported) == sorted(f"{name} error" for name in wiring.sent)
