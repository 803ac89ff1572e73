"""Keeps workers from inheriting a library's threads or connection."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from dllint.analysis.program import Program
from dllint.analysis.queries.forking import Inherited
from dllint.analysis.queries.handles import SharedHandle
from dllint.codemods.pickling.reopening import unshare
from dllint.codemods.setup.spawning import ask_for_spawn
from dllint.project.hazard import CannotFix, Rewrite


def avoid_inheriting(program: Program, found: Inherited, everything: Sequence[Inherited]) -> Rewrite:
    """Each worker opens its own where it can. Threads that serve a whole process leave only spawn."""
    if (handle := found.use.subject) is not None and handle.site is not None and found.hazard.is_renewable:
        shared = SharedHandle(found.loader, handle, handle.site, found.use, found.sent, found.start_methods)
        with suppress(CannotFix):
            return replace(unshare(program, shared), safe=False)
    return ask_for_spawn(program, [it.loader for it in everything if it.use.site == found.use.site])
