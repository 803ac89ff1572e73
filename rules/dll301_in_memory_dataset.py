"""Samples are loaded up front, and copied into each worker."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import memory, places
from dllint.codemods.memory.sample_storage import share_samples
from dllint.project.hazard import Hazard
from dllint.simulation import sending

ON_DEMAND = "keep the paths, and load each sample in `__getitem__`"
MAPPED = 'open the file with `mmap_mode="r"` on first use in each worker, and leave it out of `__getstate__`'
SAVED = "save it once with `np.save`"
PACKED = "keep the records in a file, and read each one in `__getitem__`"
# By the kind of data.
REMEDIES = {"image": ON_DEMAND, "tensor": ON_DEMAND, "memmap": MAPPED}
MEASURE = "`dllint probe` measures what each worker receives"


def check(program: Program) -> Iterator[Hazard]:
    for held in memory.held_samples(program):
        size = f" ({held.size / 2**20:,.0f} MB on disk)" if held.size else ""
        hazard = held.sent.loader.hazard(
            places.head(held.site),
            f"`{held.sent.key}` holds {held.what}{size}, {_outcome(held)}",
            f"{_remedy(held)}\n{MEASURE}",
            held.start_methods,
            sending.route(held.sent),
            partial(share_samples, program, held),
            certain=False,
        )
        yield replace(hazard, subject=str(held.sent.key).lstrip("_"))


def _remedy(held: memory.Held) -> str:
    if held.is_object_array:
        return PACKED
    if held.data.kind != "array":
        return REMEDIES.get(held.data.kind, PACKED)
    if held.data is not held.sent.atom:
        return ON_DEMAND
    return MAPPED if held.is_from_npy else f"{SAVED}, then {MAPPED}"


def _outcome(held: memory.Held) -> str:
    if memory.is_saved_by_torch(held.data):
        return "and without fork each worker gets a copy, or shared memory for each tensor"
    if held.data.kind == "tensor":
        return "and without fork each tensor is moved to shared memory, which on Linux takes a file descriptor"
    if held.data.kind == "memmap":
        verb = "is" if held.data is held.sent.atom else "are"
        return f"which {verb} read in full and copied to each worker that is not forked"
    if "fork" not in held.start_methods:
        return "and each worker that is not forked gets a pickled copy"
    if held.start_methods == ("fork",):
        return "and each forked worker copies the pages that it reads"
    return "and each worker gets a copy: pickled, or under fork page by page as it is read"
