"""Imports LibCST so that it starts and builds its trees sooner, in a process that is dllint's alone.

Its node classes are frozen dataclasses that bring their own `__repr__`, `__eq__` and `__hash__`. Half of the import
goes into compiling methods that are thrown away or that only refuse an assignment, and a frozen class sets its fields
slowly. dllint never changes a node, so it asks for plain classes, and has equal runs of white space share one node,
which halves the number built. A program that calls dllint gets LibCST as it is.
"""

from __future__ import annotations

import dataclasses
import functools
import importlib
import sys
from typing import Any

_OWN_METHODS = {"__repr__", "__eq__", "__hash__"}
# The parser looks these up in the package, where they become functions, so `isinstance` cannot be given them.
_SHARED = ("SimpleWhitespace", "Newline")
_is_allowed = False


def allow() -> None:
    global _is_allowed
    _is_allowed = True


def load() -> None:
    if not _is_allowed or "libcst" in sys.modules:
        return
    original: Any = dataclasses.dataclass

    def lean(cls: type | None = None, /, **options: bool) -> Any:
        if cls is None:
            return lambda cls: lean(cls, **options)
        if cls.__module__.startswith("libcst._nodes.") and vars(cls).keys() >= _OWN_METHODS:
            options = {**options, "repr": False, "eq": False, "frozen": False}
        return original(cls, **options)

    dataclasses.dataclass = lean
    try:
        package = importlib.import_module("libcst")
    finally:
        dataclasses.dataclass = original
    for name in _SHARED:
        setattr(package, name, functools.lru_cache(maxsize=1024)(getattr(package, name)))
