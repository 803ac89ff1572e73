"""Runs `dllint probe` on small scripts."""

import json
import shutil
import subprocess
import sys
import textwrap

import pytest

MIB = 2**20
DLLINT = [sys.executable, "-c", "from dllint.cli import main; main()", "probe"]
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/shm and /proc")
PRELUDE = """
import os, sys, time
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset, Subset, get_worker_info

class Rows(Dataset):
    def __init__(self, count=40, floats=2**18, **fields):
        self.count, self.floats = count, floats
        vars(self).update(fields)
    def __len__(self):
        return self.count
    def __getitem__(self, index):
        return torch.ones(self.floats), index
"""


def script(folder, body, name="train.py"):
    (folder / name).write_text(PRELUDE + textwrap.dedent(body))


def with_shared_memory(size):
    """The start of a command that has a /dev/shm of its own."""
    mount = f'mount -t tmpfs -o size={size} tmpfs /dev/shm && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("cannot mount a private /dev/shm here")
    return prefix


def run(folder, *arguments, prefix=(), **options):
    return subprocess.run([*prefix, *DLLINT, *arguments], cwd=folder, capture_output=True, text=True, **options)


def probe(folder, *arguments, **options):
    done = run(folder, "--output-format", "json", *arguments, **options)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def problems(loader):
    return {problem["name"]: problem["severity"] for problem in loader["problems"]}
