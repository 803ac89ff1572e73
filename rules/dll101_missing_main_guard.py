"""Importing the module starts processes, and each of those imports it again."""

from collections.abc import Iterator
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import places, startup
from dllint.codemods.startup.guard import guard_module
from dllint.codemods.startup.library_settings import force_start_method
from dllint.project.hazard import Hazard, Hop
from dllint.registry import Ordering

REMEDY = (
    'move the work under `if __name__ == "__main__":`, and leave imports, definitions and what workers read outside'
)
SET_TWICE = "each worker runs this again as it imports the script, and fails since its start method is already set"
FORCE_IT = "pass `force=True`, or move it under the main guard"
# The guard must leave outside it whatever the other fixes make workers read.
ORDERING = Ordering(fixed_last=True, hidden_by=())


def check(program: Program) -> Iterator[Hazard]:
    for found in startup.unguarded_modules(program):
        file, loader, event = found.site.file, found.loader, found.event
        what = "the loader's workers" if loader else "processes"
        started = Hop("iteration" if loader else event.name.rpartition(".")[2], event.site.span)
        route = (*([started] if event.site != found.site else []), *([loader.hop] if loader else []))
        reads = startup.globals_read_by_workers(program, file)
        hazard = Hazard(
            places.head(found.site),
            f"this starts {what} at import, so each of them runs it again and fails",
            loader.severity if loader else "error",
            REMEDY,
            found.start_methods,
            route,
            loader.note if loader else "",
            partial(guard_module, program, file, sorted(found.statements, key=lambda node: node.start), reads),
            start_method_chosen=event.start_method_chosen,
        )
        yield found.run.placed(hazard)
    for loader, event in startup.start_methods_set_twice(program):
        fix = partial(force_start_method, program, event.site)
        yield loader.hazard(event.site.span, SET_TWICE, FORCE_IT, loader.pickling_methods, (loader.hop,), fix)
