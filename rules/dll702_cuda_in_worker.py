"""Worker code uses CUDA."""

from collections.abc import Iterator
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import forking
from dllint.codemods.setup.spawning import ask_for_spawn
from dllint.project.hazard import Hazard, declined
from dllint.simulation import workers
from dllint.simulation.facts import COLLATING

MESSAGE = "this uses CUDA in a worker, which fails in a forked process once the parent has used it"
REMEDY = 'move batches to the GPU in the training loop, or pass `multiprocessing_context="spawn"`'
BY_DEFAULT = "workers collate batches on this default device, and a forked process cannot use CUDA once the parent has"
KEEP_DEFAULT = "leave the default device alone, and move the model and the batches to the GPU"
NO_SPAWN = "other code may rely on the default device"


def check(program: Program) -> Iterator[Hazard]:
    # Where a loader's callers are not known, they may be the scripts that ask for a start method.
    is_asked = any(run.seen("start-method") for run in program.runs)
    uses = [
        (loader, use)
        for loader, work in program.working()
        if "fork" in loader.start_methods and (loader.run.kind == "script" or not is_asked)
        if not forking.may_ask_for_spawn(loader)
        if loader.run.kind != "dataset"  # with no loader in sight, a class that uses CUDA is not meant for workers
        for use in work.seen("cuda")[:1]
    ]
    for loader, use in uses:
        if use.name == COLLATING:
            yield loader.hazard(use.site.span, BY_DEFAULT, KEEP_DEFAULT, ("fork",), (loader.hop,), declined(NO_SPAWN))
            continue
        route = workers.route(loader, use.path, use.site)
        fix = partial(ask_for_spawn, program, [other for other, it in uses if it.site == use.site])
        yield loader.hazard(use.site.span, MESSAGE, REMEDY, ("fork",), route, fix)
