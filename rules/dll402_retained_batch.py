"""A batch outlives its iteration."""

from collections.abc import Iterator
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import retention, sharing
from dllint.codemods.sharing.batch_copies import copy_before_keeping
from dllint.project.hazard import Hazard

MESSAGE = "this keeps part of every batch, and each one pins {}"
REMEDY = "copy it first: `.clone()` for a tensor, `.copy()` for a numpy view, or `.tolist()`"


def check(program: Program) -> Iterator[Hazard]:
    for found in retention.retained_batches(program):
        loader, span = found.loader, found.change.site.span
        fix = partial(copy_before_keeping, program, found)
        pinned = "a file descriptor and its shared memory" if sharing.uses_descriptors(loader) else "its shared memory"
        yield loader.hazard(
            span, MESSAGE.format(pinned), REMEDY, loader.start_methods, (loader.hop,), fix, certain=False
        )
