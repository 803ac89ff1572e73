"""System calls that Python's `os` lacks."""

from __future__ import annotations

import ctypes
import os


def call(function: str, *arguments: int | str | bytes | None) -> int:
    """Raises OSError, as `os` would."""
    converted = [
        ctypes.c_long(each) if isinstance(each, int) else os.fsencode(each) if isinstance(each, str) else each
        for each in arguments
    ]
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*converted)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
