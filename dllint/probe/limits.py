"""The limits that a run is judged against, and those of this machine."""

from __future__ import annotations

import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import psutil

from dllint.probe.cleanup import SHM

THIS_MACHINE = "this machine"


@dataclass(frozen=True)
class ResourceLimit:
    value: int
    # A flag, a place in one of the project's files, or this machine.
    source: str = THIS_MACHINE


@dataclass(frozen=True)
class ResourceLimits:
    """Each is None where the system sets no such limit, or does not tell."""

    shm_size: ResourceLimit | None = None
    memory: ResourceLimit | None = None
    # Where it is None, the script's own limit counts, which it may have raised.
    open_files: ResourceLimit | None = None
    # What other programs hold in this machine's /dev/shm. It is not part of `shm_size`.
    shm_used: int = 0
    most_mappings: int | None = None


def read_machine() -> ResourceLimits:
    if sys.platform != "linux":
        return ResourceLimits()
    usage = shutil.disk_usage(SHM) if SHM.is_dir() else None
    return ResourceLimits(
        shm_size=ResourceLimit(usage.free) if usage and usage.total else None,
        memory=ResourceLimit(min([psutil.virtual_memory().available, *_control_group_room()])),
        shm_used=usage.used if usage else 0,
        most_mappings=_number(Path("/proc/sys/vm/max_map_count")),
    )


def _number(path: Path, pattern: str = r"^(\d+)") -> int | None:
    try:
        match = re.search(pattern, path.read_text(encoding="ascii"), re.MULTILINE)
    except (OSError, ValueError):
        return None
    return int(match[1]) if match else None


def _control_group_room(root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> list[int]:
    """What is left under each memory limit of a container or a job. File caches give way, so they do not count."""
    try:
        groups = [line.split(":", 2) for line in membership.read_text(encoding="utf-8").splitlines()]
    except (OSError, ValueError):
        return []
    room = []
    for _, controllers, path in groups:
        if controllers in ("", "memory"):
            relative = Path(path.lstrip("/"))
            for folder in (root / controllers / each for each in (relative, *relative.parents)):
                limit = _number(folder / ("memory.limit_in_bytes" if controllers else "memory.max"))
                if limit is not None:
                    room.append(max(0, limit - (_number(folder / "memory.stat", r"^(?:anon|total_rss) (\d+)") or 0)))
    return room
