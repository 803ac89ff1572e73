"""Ends everything that a script started, and removes the shared-memory files that this leaves."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import time
from collections.abc import Mapping
from pathlib import Path

import psutil

SHM = Path("/dev/shm")
_TRACKER_SECONDS = 1.0
# For a process that not even SIGKILL ends, as on a dead network drive.
_GIVE_UP_SECONDS = 10.0


def shared_files() -> dict[int, str]:
    """The names in /dev/shm, by inode."""
    try:
        with os.scandir(SHM) as entries:
            return {entry.inode(): entry.name for entry in entries}
    except OSError:
        return {}


def end_descendants(script_pid: int, shared_before: Mapping[int, str]) -> None:
    """Kills every descendant of this process."""
    ended, mapped, began = {script_pid}, set[int](), time.monotonic()
    while (alive := psutil.Process().children(recursive=True)) and time.monotonic() - began < _GIVE_UP_SECONDS:
        for process in alive:
            ended.add(process.pid)
            mapped |= _mapped_inodes(process.pid)
            # Python's resource tracker unlinks what it was told of, once the others have gone.
            if time.monotonic() - began > _TRACKER_SECONDS or not _is_resource_tracker(process):
                with contextlib.suppress(psutil.Error):
                    process.kill()
        psutil.wait_procs(alive, timeout=0.05)
    if sys.platform not in ("linux", "win32"):
        # There, a process whose parent has died is no longer our descendant.
        with contextlib.suppress(OSError):
            os.killpg(script_pid, signal.SIGKILL)
    prefixes = tuple(f"{owner}_{pid}_" for pid in ended for owner in ("torch", "__KMP_REGISTERED_LIB"))
    for inode, name in shared_files().items():
        if shared_before.get(inode) != name and (inode in mapped or name.startswith(prefixes)):
            with contextlib.suppress(OSError):
                (SHM / name).unlink()


def _is_resource_tracker(process: psutil.Process) -> bool:
    try:
        return any("multiprocessing.resource_tracker" in word for word in process.cmdline())
    except psutil.Error:
        return False


def _mapped_inodes(pid: int) -> set[int]:
    """psutil gives only the names, and a semaphore is mapped under a name that it no longer has."""
    try:
        device = SHM.stat().st_dev
        mappings = [line.split() for line in Path(f"/proc/{pid}/maps").read_bytes().splitlines()]
    except OSError:
        return set()
    wanted = f"{os.major(device):02x}:{os.minor(device):02x}".encode()
    return {int(fields[4]) for fields in mappings if fields[3] == wanted}
