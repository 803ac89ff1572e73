"""Safe fixes keep what a program prints. Set SAFE_FIX_PROGRAMS to try more programs than usual."""

import os

import pytest
from random_programs import PIECES, PLACES, files_of, random_files
from support import fix, lint

PROGRAMS = {f"piece {number}": files_of([it], PLACES[number % 3]) for number, it in enumerate(PIECES)}
PROGRAMS |= {f"seed {seed}": random_files(seed) for seed in range(int(os.environ.get("SAFE_FIX_PROGRAMS", 20)))}


def alarms(files):
    return [it for it in lint(files) if it.severity != "note"]


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_prints_the_same_after_safe_fixes(output, name):
    before = PROGRAMS[name]
    expected, after = output(before, "fork"), fix(before, unsafe_fixes=False)
    if "failed:" in expected:
        pytest.skip("these pieces do not work in this place")
    if after != before:
        assert output(after, "fork") == expected, after["main.py"]
        if not alarms(after):
            assert output(after, "forkserver") == expected, after["main.py"]


def test_safety_is_not_bought_by_giving_up():
    programs = [files_of([piece], PLACES[2]) for piece in PIECES[::2]]
    faulty = [files for files in programs if alarms(files)]
    assert sum(not alarms(fix(files, unsafe_fixes=False)) for files in faulty) >= len(faulty) / 3
