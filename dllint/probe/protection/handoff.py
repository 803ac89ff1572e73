"""Keeps a probed command from handing its work to a daemon or another machine, where nothing protects the files."""

from __future__ import annotations

import os
import shlex
import shutil
from pathlib import Path

_CONTAINERS = "docker docker-compose podman podman-compose nerdctl kubectl"
_SCHEDULERS = "sbatch srun salloc qsub bsub condor_submit sky systemd-run"
HANDOFF_PROGRAMS = frozenset(f"{_CONTAINERS} {_SCHEDULERS} ssh pdsh tmux screen".split())


def handoff_refusal(program: str) -> str:
    return (
        f"{program} would run the job out of the probe's reach, where it could change your files. "
        "Probe the command that it runs, or start dllint there"
    )


def without_handoffs(search_path: str, folder: Path) -> str:
    """A PATH on which those of the programs that are installed only say why they were not run."""
    installed = [name for name in HANDOFF_PROGRAMS if shutil.which(name, path=search_path)]
    if os.name != "posix" or not installed:
        return search_path
    folder.mkdir()
    for name in installed:
        stub = folder / name
        stub.write_text(f"#!/bin/sh\necho {shlex.quote(handoff_refusal(name))} >&2\nexit 1\n", encoding="utf-8")
        stub.chmod(0o700)
        # On a `noexec` mount the search would pass over the stub, and find the real program.
        if not os.access(stub, os.X_OK):
            stub.unlink()
            stub.symlink_to(shutil.which("false") or "/usr/bin/false")
    return os.pathsep.join([str(folder), search_path])
