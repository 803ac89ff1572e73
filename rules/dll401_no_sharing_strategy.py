"""No sharing strategy reaches a loader's workers."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import sharing
from dllint.codemods.sharing.sharing_strategy import set_strategy
from dllint.project.hazard import Hazard
from dllint.simulation.facts import Loader

SET_IT = (
    'call `torch.multiprocessing.set_sharing_strategy("file_system")` at module level, in a module that workers import'
)
MEASURE = "`dllint probe` measures descriptors and shared memory; no strategy cures a small /dev/shm"
NOTE = 'workers use a file descriptor for each tensor, which can end in "Too many open files" on Linux'
TOO_LATE = "this runs only under the main guard, so it has no effect on the workers"


def check(program: Program) -> Iterator[Hazard]:
    unreached = [loader for loader, _ in program.working() if not loader.inferred and sharing.unreached_under(loader)]
    warnings = [warning for loader in unreached if (warning := _warning(program, loader))]
    yield from warnings
    # A project that sets a strategy anywhere has made its choice.
    if warnings or any(map(sharing.sets_strategy, program.runs)):
        return
    shown = (loader for loader in unreached if not program.codebase.project.is_excluded(loader.site.file))
    if loader := next(shown, None):
        hazard = loader.hazard(loader.site.span, NOTE, f"if you see that error, {SET_IT}\n{MEASURE}", (), ())
        yield replace(hazard, severity="note", fix=partial(set_strategy, program, loader, None, on_request=True))


def _warning(program: Program, loader: Loader) -> Hazard | None:
    if too_late := sharing.guarded_call(loader):
        span, message = too_late.site.span, TOO_LATE
    elif (count := sharing.many_tensors(loader)) and loader is sharing.plainest_alike(loader):
        span, message = loader.site.span, _too_many(count)
    else:
        return None
    fix, methods = partial(set_strategy, program, loader, too_late), sharing.unreached_under(loader)
    hazard = loader.hazard(span, message, f"{SET_IT}\n{MEASURE}", methods, (loader.hop,), fix, certain=False)
    # Elsewhere `file_system` is the only strategy.
    is_on_linux = "linux" in (hazard.platforms or loader.run.settings.platforms)
    return replace(hazard, platforms=("linux",)) if is_on_linux else None


def _too_many(count: int) -> str:
    if count >= sharing.MANY_TENSORS_PER_BATCH:
        return f"each batch has {count:,} tensors or more, and each takes a file descriptor"
    return "the batches that the workers keep ready have thousands of tensors, and each takes a file descriptor"
