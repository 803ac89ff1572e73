"""Forked workers use a library whose threads or connection the parent has started."""

from collections.abc import Iterator
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import forking, inheritance
from dllint.codemods.setup.fork_safety import avoid_inheriting
from dllint.project.hazard import Hazard, Hop
from dllint.simulation import workers


def check(program: Program) -> Iterator[Hazard]:
    everything = list(forking.inherited_runtimes(program))
    for found in everything:
        loader, known, use = found.loader, found.hazard, found.use
        route = (*workers.route(loader, use.path, use.site), Hop("started by the parent", found.started.span))
        fix = partial(avoid_inheriting, program, found, everything)
        span, methods = use.site.span, found.start_methods
        hazard = loader.hazard(span, known.message, known.remedy, methods, route, fix, certain=known.certain)
        yield inheritance.where_inherited(loader, hazard)
