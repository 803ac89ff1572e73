"""A daemonic process tries to start processes of its own."""

from collections.abc import Iterator
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import startup
from dllint.codemods.startup.nested_processes import unnest
from dllint.project.hazard import Hazard

IN_WORKER = "this starts processes inside a loader's worker, which is not allowed to have children"
IN_POOL = "these daemonic processes run a loader with workers, and are not allowed to have children"


def check(program: Program) -> Iterator[Hazard]:
    for found in startup.nested_processes(program):
        yield found.loader.hazard(
            found.site.span,
            IN_WORKER if found.in_worker else IN_POOL,
            "use threads here, or do the work in a plain loop" if found.in_worker else "use a ProcessPoolExecutor",
            found.loader.start_methods,
            found.route,
            partial(unnest, program, found),
            certain=found.certain,
        )
