"""The pre-commit hooks run for every kind of file that dllint reads."""

import re

from pre_commit.clientlib import load_manifest
from support import REPOSITORY

from dllint.project.file_kinds import CONFIG_SUFFIXES, PYTHON_SUFFIXES


def test_the_hooks_take_what_dllint_reads():
    taken = [f"a/b{suffix}" for suffix in (*PYTHON_SUFFIXES, *CONFIG_SUFFIXES)]
    taken += ["Makefile", "docker/Dockerfile.gpu", ".devcontainer.json", "bin/train"]
    for hook in load_manifest(str(REPOSITORY / ".pre-commit-hooks.yaml")):
        names = [*taken, "README.md", "LICENSE", "data/a.csv", ".gitignore"]
        assert [name for name in names if re.search(hook["files"], name)] == taken
