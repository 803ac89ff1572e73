"""Tests of the platform, of the version of Python and of the start method decide what is reported, and where."""

import pytest
from support import lint

PROGRAM = """\
import multiprocessing, os, platform, sys
from torch.utils.data import DataLoader

if __name__ == "__main__":
    {setup}
    for batch in DataLoader(range(8), collate_fn=lambda rows: rows, num_workers={workers}):
        pass
"""
PICKLING = "Windows, macOS, and Linux from Python 3.14"


def where_it_fails(workers="2", setup="pass", python=">=3.9"):
    files = {"main.py": PROGRAM.format(workers=workers, setup=setup)}
    files["pyproject.toml"] = f"[project]\nrequires-python = '{python}'\n"
    return [found.fails_on for found in lint(files) if found.code == "DLL201"]


@pytest.mark.parametrize(
    ("workers", "expected"),
    [
        ("2", PICKLING),
        ("0 if os.name == 'nt' else 2", "macOS and Linux from Python 3.14"),
        ("0 if sys.platform.startswith('win') else 2", "macOS and Linux from Python 3.14"),
        ("0 if 'win' in sys.platform else 2", "Linux from Python 3.14"),
        ("0 if platform.system().lower() == 'darwin' else 2", "Windows and Linux from Python 3.14"),
        ("2 if sys.version_info < (3, 14) else 0", "Windows before Python 3.14 and macOS before Python 3.14"),
        ("2 if sys.version_info[0] == 3 else 0", PICKLING),
        ("2 if sys.version_info.major == 2 else 0", None),
        ("2 if sys.platform == 'linux' and sys.version_info[:2] <= (3, 13) else 0", None),
        ("2 if sys.platform == 'linux' and sys.version_info <= (3, 14) else 0", None),
        ("2 if sys.platform == 'linux' and 14 > sys.version_info.minor else 0", None),
        ("2 if multiprocessing.get_start_method() == 'fork' else 0", None),
        ("2 if 'fork' in multiprocessing.get_all_start_methods() else 0", "macOS and Linux from Python 3.14"),
    ],
)
def test_a_test_that_picks_the_worker_count(workers, expected):
    assert where_it_fails(workers) == ([expected] if expected else [])


def test_fork_is_asked_for_wherever_there_are_workers():
    setup = "if os.name != 'nt': multiprocessing.set_start_method('fork')"
    assert where_it_fails("0 if os.name == 'nt' else 2", setup) == []


def test_the_project_rules_out_the_versions_that_would_fail():
    assert where_it_fails("2 if sys.platform == 'linux' else 0", python="<3.14") == []


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("list(DataLoader([1], num_workers=0 if os.name == 'nt' else 2))", "macOS and Linux from Python 3.14"),
        ("list(DataLoader([1], num_workers=0 if sys.platform == 'linux' else 2))", "Windows and macOS"),
        (
            "torch.multiprocessing.spawn(lambda rank: DataLoader([rank]))",
            "every platform, since the code asks for spawn",
        ),
    ],
)
def test_where_a_missing_guard_fails(start, expected):
    found = lint({"main.py": f"import os, sys, torch\nfrom torch.utils.data import DataLoader\n{start}\n"})
    assert [it.fails_on for it in found if it.code == "DLL101"] == [expected]
