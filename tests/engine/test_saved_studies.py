"""A study from the cache or from another process must give what one made on the spot gives."""

import os
import pickle
import sys
import zlib

import pytest
from support import write

from dllint.analysis import serialising, studies, supply

ROWS = """
from torch.utils.data import Dataset


def describe():
    return "rows"


class Rows(Dataset):
    def __init__(self, transform=None):
        self.transform = transform or abs

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return self.transform(index)
"""
TRAIN = """
import argparse

import yaml
from torch.utils.data import DataLoader

from rows import Rows


def unused():
    return 1


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--config", default="base.yaml")
    with open(parser.parse_args().config) as file:
        config = yaml.safe_load(file)
    for batch in DataLoader(Rows(lambda value: -value), num_workers=config["workers"]):
        print(batch)


if __name__ == "__main__":
    main()
"""
PINNED = """
from torch.utils.data import DataLoader

from rows import Rows


def main():
    workers = 0
    for batch in DataLoader(Rows(lambda value: value + 1), num_workers=workers):
        print(batch)


if __name__ == "__main__":
    main()
"""
FILES = {"pyproject.toml": "", "rows.py": ROWS, "train.py": TRAIN, "pinned.py": PINNED, "base.yaml": "workers: 2\n"}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


@pytest.fixture(autouse=True)
def made(monkeypatch, tmp_path):
    """The files of the entries that this process has studied."""
    write(tmp_path, FILES)
    files, make = [], studies.make
    monkeypatch.setattr(supply, "LONG_ANALYSIS", -1)
    monkeypatch.setattr(studies, "make", lambda topic, *rest: files.append(topic.entry.file) or make(topic, *rest))
    return files


def replace(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("file", "old", "new", "repeated"),
    [
        ("rows.py", 'return "rows"', 'name = "rows"\n\n    return name', set()),
        ("train.py", "return 1", "one = 1\n    return one", set()),
        ("train.py", "lambda value: -value", "abs", {"train.py"}),
        ("pinned.py", "workers = 0", "workers = 3", {"pinned.py"}),
        ("base.yaml", "2", "0", {"train.py"}),
        ("rows.py", "transform or abs", "abs", {"train.py", "pinned.py"}),
        ("rows.py", "class Rows", "SIZE = 4\n\n\nclass Rows", {"train.py", "pinned.py"}),
    ],
)
def test_an_edit_repeats_only_the_studies_that_looked_at_it(cli, tmp_path, made, file, old, new, repeated):
    assert "DLL201" in cli("-j1").out
    replace(tmp_path / file, old, new)
    made.clear()
    warm = cli("-j1")
    assert set(made) == repeated
    assert warm == cli("-j1", "--no-cache")
    assert cli("loaders", "-j1") == cli("loaders", "-j1", "--no-cache")


def test_a_fix_from_a_study_whose_places_have_moved(cli, tmp_path, made):
    cli("-j1")
    replace(tmp_path / "train.py", "return 1", "one = 1\n    return one")
    warm = cli("-j1", "--diff")
    assert "-    for batch in DataLoader(Rows(lambda" in warm.out
    assert warm == cli("-j1", "--diff", "--no-cache")


def test_a_new_file_that_an_import_now_means_is_seen(cli, tmp_path):
    assert "DLL201" in cli("-j1").out
    write(tmp_path, {"rows/__init__.py": ROWS.replace("transform or abs", "abs")})
    assert "DLL201" not in cli("-j1").out


@on_linux
@pytest.mark.parametrize("arguments", [(), ("loaders",), ("--diff",), ("--assume-workers",)])
def test_other_processes_give_the_same_output(cli, made, arguments):
    spread = cli(*arguments, "-n", "-j3")
    assert not made
    assert spread == cli(*arguments, "-n", "-j1")


@on_linux
def test_a_config_that_only_another_process_read_is_watched(cli, tmp_path):
    assert "DLL201" in cli("-j2").out
    replace(tmp_path / "base.yaml", "2", "0")
    assert "DLL201" not in cli("-j2").out


@on_linux
def test_the_work_of_a_process_that_dies_is_done_again(cli, monkeypatch, made):
    expected = cli("-n", "-j1")
    monkeypatch.setattr(supply.Supply, "_make_and_write", lambda self, topic: os._exit(9))
    assert cli("-n", "-j2") == expected


@on_linux
def test_a_system_that_refuses_to_fork(cli, monkeypatch):
    def refuse():
        raise BlockingIOError

    expected = cli("-n", "-j1")
    monkeypatch.setattr(os, "fork", refuse)
    assert cli("-n", "-j2") == expected


@pytest.mark.parametrize("named", [os.getcwd, studies.read, supply.Supply])
def test_stored_bytes_cannot_name_code(named):
    with pytest.raises(pickle.UnpicklingError, match="is no fact"):
        serialising.read(zlib.compress(pickle.dumps(named)), None, {})
