"""Workers are sent, or send back, a handle, or another library object that cannot be pickled."""

from collections.abc import Iterator
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import pickling, places, replies
from dllint.codemods.pickling.unpicklables import make_picklable, make_returnable
from dllint.project.hazard import Hazard
from dllint.registry import Ordering
from dllint.simulation import sending

REMEDY = "make it on first use in each process, and leave it out of `__getstate__`"
READ_IT = "put its data in the batch in its place, as `list(items)` or `array[:]` does"
ORDERING = Ordering(hidden_by=("DLL1", "DLL2", "DLL701"))


def check(program: Program) -> Iterator[Hazard]:
    for sent, what in pickling.unpicklable_values(program):
        message = f"this keeps {what.description}, which cannot be pickled, so the loader's workers fail to start"
        fix = partial(make_picklable, program, sent)
        hazard = sending.hazard(sent, places.stored_at(sent), message, what.remedy or REMEDY, fix)
        yield pickling.limited(hazard, sent, what)
    for sent, site, what in replies.unpicklable_values(program):
        message = f"{what.description} cannot be pickled, so {replies.OUTCOME}"
        yield replies.hazard(sent, site, message, READ_IT, partial(make_returnable, program, sent))
