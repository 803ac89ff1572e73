"""Tests are checked, but are no evidence of how the project's code is used."""

import pytest
from support import TWO_FILES, lint, write

DATASET = TWO_FILES["data.py"]
USES_IT = "from data import Squares\n\n\ndef test_it():\n    assert Squares()[2] == 4\n"
LOADS_ANOTHER = "from torch.utils.data import DataLoader\n\n\ndef test_it():\n    list(DataLoader([1]))\n"


def codes(files):
    return [finding.code for finding in lint({"pyproject.toml": "", **files}, ignore=["DLL401"])]


@pytest.mark.parametrize("path", ["tests/data.py", "lab/unittests/deep/data.py", "test/test_data.py", "conftest.py"])
def test_a_dataset_in_a_test_is_not_supposed_to_have_workers(path):
    assert codes({path: DATASET}) == []


@pytest.mark.parametrize("path", ["test_data.py", "test/data.py", "contests/data.py"])
def test_an_evaluation_script_is_no_test(path):
    assert codes({path: DATASET}) == ["DLL201"]


@pytest.mark.parametrize("test", [USES_IT, LOADS_ANOTHER])
def test_a_test_does_not_account_for_a_dataset(test):
    assert codes({"data.py": DATASET, "tests/test_data.py": test}) == ["DLL201"]


def test_a_loader_in_a_test_is_checked():
    assert codes({"tests/data.py": DATASET, "tests/train.py": TWO_FILES["train.py"]}) == ["DLL201"]


def test_the_setting_replaces_the_default(cli, tmp_path):
    write(tmp_path, {"dllint.toml": 'test-paths = ["checks"]', "checks/a.py": DATASET, "tests/b.py": DATASET})
    out = cli("--output-format", "concise").out
    assert "tests/b.py" in out
    assert "checks/a.py" not in out


def test_the_folders_above_the_project_do_not_count(cli, tmp_path):
    write(tmp_path / "tests" / "lab", {"pyproject.toml": "", "data.py": DATASET})
    assert "DLL201" in cli("tests/lab").out
