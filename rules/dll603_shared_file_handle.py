"""Forked workers read through one file offset."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import handles, inheritance
from dllint.codemods.pickling.reopening import unshare
from dllint.project.hazard import Hazard
from dllint.simulation import workers
from dllint.simulation.knowledge import HANDLES

MESSAGE = "forked workers share this file's offset, so they read each other's bytes"
REMEDY = "reopen the file when `os.getpid()` changes, or read it with `os.pread`"


def check(program: Program) -> Iterator[Hazard]:
    for found in handles.shared_handles(program):
        route = workers.route(found.loader, found.use.path, found.use.site)
        fix = partial(unshare, program, found)
        described = HANDLES[found.handle.kind]
        remedy = described.remedy if described.pickles else REMEDY
        hazard = found.loader.hazard(found.site.span, MESSAGE, remedy, found.start_methods, route, fix)
        yield replace(inheritance.where_inherited(found.loader, hazard), yields_to="DLL203" * found.is_unpicklable)
