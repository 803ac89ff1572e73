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


def _too_many(count: int) -> str:
    if count >= sharing.MANY_TENSORS_PER_BATCH:
        return f"each batch has {count:,} tensors or more, and each takes a file descriptor"
    return "many workers send their samples' tensors unstacked, and each tensor takes a file descriptor"


def check(program: Program) -> Iterator[Hazard]:
    notes, warned = list[Loader](), False
    for loader, _ in program.working():
        methods, too_late = sharing.strategy_reaches(loader)
        if not methods or loader.inferred:
            continue
        if too_late is not None:
            span, message = (
                too_late.site.span,
                "this runs only under the main guard, so it has no effect on the workers",
            )
        elif count := sharing.many_tensors(loader):
            if loader is not sharing.plainest_alike(loader):
                continue
            span, message = (
                loader.site.span,
                _too_many(count),
            )
        else:
            notes += [] if program.codebase.project.is_excluded(loader.site.file) else [loader]
            continue
        warned = True
        fix = partial(set_strategy, program, loader, too_late)
        yield loader.hazard(span, message, f"{SET_IT}\n{MEASURE}", methods, (loader.hop,), fix, certain=False)
    if notes and not warned and not any(run.seen("strategy") for run in program.runs):
        loader = min(notes, key=lambda found: (program.codebase.project.is_test(found.site.file), found.site.span))
        hazard = loader.hazard(loader.site.span, NOTE, f"if you see that error, {SET_IT}\n{MEASURE}", (), ())
        yield replace(hazard, severity="note", fix=partial(set_strategy, program, loader, None, on_request=True))
