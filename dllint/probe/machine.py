"""What this machine has to offer. A figure is None where the system sets no such limit, or does not tell."""

from __future__ import annotations

import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from dllint.probe.cleanup import SHM


@dataclass(frozen=True)
class Machine:
    shared_memory_free: int | None = None
    shared_memory_used: int = 0
    memory_available: int | None = None
    most_mappings: int | None = None


def read_machine() -> Machine:
    if sys.platform != "linux":
        return Machine()
    usage = shutil.disk_usage(SHM) if SHM.is_dir() else None
    available = _number(Path("/proc/meminfo"), r"MemAvailable: +(\d+)")
    limits = [*([] if available is None else [available * 1024]), *_control_group_room()]
    return Machine(
        shared_memory_free=usage.free if usage and usage.total else None,
        shared_memory_used=usage.used if usage else 0,
        memory_available=min(limits, default=None),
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
