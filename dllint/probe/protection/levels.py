"""The ways of protecting files, strongest first, and what each leaves open."""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from pathlib import Path

LEVELS = ("overlay", "landlock", "redirect")
CAVEATS = {
    "landlock": (
        "No overlay was used. Python's writes went to a scratch folder, and the kernel refused all others outside "
        "/dev/shm."
    ),
    "redirect": (
        "The kernel did not protect your files. Python's writes went to a scratch folder, but other programs and "
        "native libraries that the probe does not know could change them."
    ),
}


def available_levels() -> Sequence[str]:
    """Those worth trying. Whether the kernel grants one shows only when it is entered."""
    return LEVELS if sys.platform == "linux" else LEVELS[-1:]


def environment_for(level: str, scratch: Path, writable: Sequence[str]) -> dict[str, str]:
    """Without an overlay, the probe inside each Python process redirects its writes."""
    if level == "overlay":
        return {}
    temporary = scratch / "tmp"
    temporary.mkdir(parents=True, exist_ok=True)
    plan = {"store": str(scratch / "redirected"), "writable": [str(scratch), *writable]}
    return {"DLLINT_PROBE_REDIRECT": json.dumps(plan), **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(temporary))}


def enter(level: str, scratch: Path, writable: Sequence[str]) -> None:
    """Asks the kernel for its part, in the process that is about to become the script."""
    if level == "overlay":
        from dllint.probe.protection.overlay import enter_overlay

        enter_overlay(scratch / "overlay", writable)
    elif level == "landlock":
        from dllint.probe.protection.landlock import forbid_writes

        forbid_writes([str(scratch), *writable])
