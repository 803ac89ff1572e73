"""Workers are sent, or send back, a handle, or another library object that cannot be pickled."""

from collections.abc import Iterator
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import handles, pickling, places, replies
from dllint.codemods.pickling.unpicklables import make_picklable, make_returnable
from dllint.interpreter.values import objects
from dllint.project.hazard import Hazard
from dllint.registry import Ordering
from dllint.simulation import sending

REMEDY = "make it on first use in each process, and leave it out of `__getstate__`"
ALSO_SHARED = "\nwith fork it fails too, often silently: workers share its offset, and read each other's bytes"
READ_IT = "put its data in the batch in its place, as `list(items)` or `array[:]` does"
ORDERING = Ordering(hidden_by=("DLL1", "DLL2", "DLL701"))


def check(program: Program) -> Iterator[Hazard]:
    shared = {it.handle.site for it in handles.shared_handles(program) if it.is_unpicklable}
    for sent, what in pickling.unpicklable_values(program):
        remedy = (what.remedy or REMEDY) + ALSO_SHARED * any(it.site in shared for it in objects((sent.atom,)))
        message = f"this keeps {what.description}, which cannot be pickled, so the loader's workers fail to start"
        fix = partial(make_picklable, program, sent)
        hazard = sending.hazard(sent, places.stored_at(sent), message, remedy, fix)
        yield pickling.limited(hazard, sent, what)
    for sent, site, what in replies.unpicklable_values(program):
        message = f"{what.description} cannot be pickled, so {replies.OUTCOME}"
        yield replies.hazard(sent, site, message, READ_IT, partial(make_returnable, program, sent))
