"""Tells the user's own code from libraries, in stacks and tracebacks."""

from __future__ import annotations

import os
import sys
import traceback

_PROBE = os.path.dirname(os.path.abspath(__file__))
_STANDARD_LIBRARY = os.path.join(os.path.dirname(traceback.__file__), "")


def is_standard_library(file: str) -> bool:
    return file.startswith(_STANDARD_LIBRARY) and "-packages" not in file


def is_own_code(file: str) -> bool:
    torch = os.path.join(os.path.dirname(getattr(sys.modules.get("torch"), "__file__", None) or _PROBE), "")
    installed = "site-packages" in file or "dist-packages" in file
    return not installed and not file.startswith((_STANDARD_LIBRARY, torch, _PROBE)) and os.path.isfile(file)


def call_stack() -> list[tuple[str, int]]:
    """The callers outside the probe, innermost first."""
    frames = [
        (os.path.abspath(frame.f_code.co_filename), line) for frame, line in traceback.walk_stack(sys._getframe())
    ]
    return [(file, line) for file, line in frames if os.path.dirname(file) != _PROBE and os.path.isfile(file)]


def place_of(stack: list[tuple[str, int]]) -> tuple[str, int]:
    """The innermost caller in the user's own code."""
    return ([frame for frame in stack if is_own_code(frame[0])] or stack or [("<unknown>", 0)])[0]
