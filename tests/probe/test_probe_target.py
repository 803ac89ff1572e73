"""The probe judges the place where the program is to run, and takes its command as it is typed."""

import socket
import sys

import pytest
from probing import MIB, needs_linux, probe, problems, run, script
from support import notebook, write

from dllint.probe.command import parse_command

pytestmark = needs_linux

GUARDED = """
def main():
    for size in {sizes}:
        for batch in DataLoader(Rows(400, **{fields}), size, num_workers=2):
            pass

if __name__ == "__main__":
    main()
"""
COMPOSE = """
services:
  fit:
    image: trainer
    command: python train.py
    shm_size: 64m
    ulimits: {nofile: 512}
"""
SLURM = "#!/bin/bash\n#SBATCH --mem=100M\nsrun python train.py\n"


def test_the_limits_of_the_projects_files_count_and_flags_replace_them(tmp_path):
    write(tmp_path, {"pyproject.toml": "", "compose.yaml": COMPOSE, "job.sbatch": SLURM})
    script(tmp_path, GUARDED.format(sizes=(1, 16), fields={}))
    status, report = probe(tmp_path, "train.py")

    assert status == 1
    assert report["limits"] == {
        "shm_size": {"value": 64 * MIB, "source": "the Compose service `fit`, compose.yaml:5"},
        "memory": {"value": 100 * MIB, "source": "the SLURM job, job.sbatch:2"},
        "open_files": {"value": 512, "source": "the Compose service `fit`, compose.yaml:6"},
    }
    assert [sorted(problems(each)) for each in report["loaders"]] == [
        ["out-of-memory"],
        ["out-of-memory", "shm-too-small"],
    ]
    assert {report["shm_size"], *(each["shm_size"] for each in report["loaders"])} == {"128m"}

    done = run(tmp_path, "--shm-size", "128m", "--memory", "8g", "--open-files", "1024", "train.py")
    assert done.returncode == 0
    assert "128 MiB (--shm-size)" in done.stdout and "1024 (--open-files)" in done.stdout
    assert done.stdout.count("--shm-size=") == 1


@pytest.mark.parametrize(
    ("settings", "flags", "expected"),
    [
        ('platform = ["linux", "windows"]', [], (1, {"cannot-start": "error"})),
        ('start-methods = ["spawn"]', ["--start-method", "fork"], (0, {})),
    ],
)
def test_where_the_code_must_run_decides_the_exit_status(tmp_path, settings, flags, expected):
    write(tmp_path, {"dllint.toml": settings})
    script(tmp_path, "next(iter(DataLoader(Rows(), num_workers=1)))")
    status, report = probe(tmp_path, *flags, "train.py")
    assert (status, problems(report["loaders"][0])) == expected


def test_a_size_that_is_none(tmp_path):
    done = run(tmp_path, "--shm-size", "lots", "train.py")
    assert done.returncode == 2 and "`lots` is not a size" in done.stderr


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def test_torchrun_with_two_ranks(tmp_path):
    script(tmp_path, GUARDED.format(sizes=(1,), fields={}))
    rendezvous = ["--master-addr", "127.0.0.1", "--master-port", free_port()]
    status, report = probe(tmp_path, "torchrun", "--nproc-per-node", "2", *rendezvous, "train.py")

    assert (status, report["ranks"]) == (0, 2)
    assert report["loaders"][0]["shared_memory_bytes"] == pytest.approx(2 * 6 * MIB, rel=0.03)


def test_accelerate_launch(tmp_path):
    script(
        tmp_path,
        """
        from accelerate import Accelerator
        if __name__ == "__main__":
            for batch in Accelerator().prepare(DataLoader(Rows(), int(sys.argv[1]), num_workers=2)):
                pass
        """,
    )
    status, report = probe(tmp_path, "--python", sys.executable, "accelerate", "launch", "--cpu", "train.py", "3")
    assert status == 0
    assert [each["batch_bytes"] // MIB for each in report["loaders"] if each["iterated"]] == [3]


def test_pytest_in_quotes_after_a_variable(tmp_path):
    body = "def test_it(): list(DataLoader(Rows(4), int(os.environ['SIZE']), num_workers=1))"
    script(tmp_path, body, "test_rows.py")
    status, report = probe(tmp_path, "--python", sys.executable, "SIZE=2 pytest -q test_rows.py::test_it")
    (loader,) = report["loaders"]
    assert (status, loader["filename"], loader["batch_bytes"] // MIB) == (0, "test_rows.py", 2)
    assert loader["starts_under_spawn"]


def test_a_notebook_with_magics(tmp_path):
    cells = [
        "md:# Study",
        "%env COUNT=8\nimport os, torch\nfrom torch.utils.data import DataLoader\n!echo >data.txt",
        "\n\ndef stack(rows):\n    return torch.tensor(rows)",
        "%%time\nassert open('data.txt').read() == '\\n'",
        "%pwd\nlist(DataLoader(range(int(os.environ['COUNT'])), 2, num_workers=1, collate_fn=stack))",
    ]
    write(tmp_path, {"work/study.ipynb": notebook(*cells), "work/data.txt": "precious"})
    status, report = probe(tmp_path, "work/study.ipynb")
    (loader,) = report["loaders"]
    (obstacle,) = loader["spawn_obstacles"]

    assert (status, loader["filename"], loader["cell"], loader["line"]) == (0, "work/study.ipynb", 5, 2)
    assert (obstacle["code"], obstacle["cell"], obstacle["line"]) == ("DLL104", 3, 3)
    assert (tmp_path / "work/data.txt").read_text() == "precious"


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("python -u -m pack.train --python 3", "-u -m pack.train --python 3"),
        ("python3.9 train.py -I", "train.py -I"),
        ("torchrun --standalone train.py", "-m torch.distributed.run --standalone train.py"),
        ("train.py A=1", "-- train.py A=1"),
        ("pack", "-- pack"),
    ],
)
def test_the_chosen_python_runs_the_command(tmp_path, monkeypatch, typed, expected):
    monkeypatch.chdir(write(tmp_path, {"train.py": "", "pack/__main__.py": ""}))
    assert parse_command(typed.split(), None, sys.executable).words == [sys.executable, *expected.split()]
