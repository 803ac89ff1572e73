"""A shuffling DistributedSampler is iterated again without `set_epoch`."""

from collections.abc import Iterator
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import epochs, passes, places
from dllint.codemods.data.set_epoch import call_set_epoch
from dllint.project.hazard import Hazard, Hop, Severity

# By cause: what happens to the sampler, and the remedy, with the way from the loader to the sampler.
WORDING = {
    "untold": (
        "this loop never gives the {} a new epoch with `set_epoch`",
        "call the loader's `{}.set_epoch(epoch)` before each pass",
    ),
    "uncounted": (
        "accelerate gives the {} a new epoch only once the loader runs out, and this loop stops it early",
        "call the prepared loader's own `set_epoch(epoch)` before each pass",
    ),
    "wrapped": (
        "this loop goes through the {} again and again without `set_epoch`",
        "call its `set_epoch` in this loop, with a new number for each pass",
    ),
    "dropped": (
        "accelerate drops the {} of a loader with `batch_size=None`",
        "give the loader a batch size, or leave it out of `prepare`",
    ),
}


def check(program: Program) -> Iterator[Hazard]:
    everything = list(epochs.unadvanced_samplers(program))
    for found in everything:
        loader, sampler, (what, remedy) = found.loader, found.sampler, WORDING[found.cause]
        name = sampler.cls.name if sampler.cls else "DistributedSampler" if sampler.site else "shuffling"
        route = (*([Hop(name, sampler.site.span)] if sampler.site else []), loader.hop)
        message, remedy = (
            f"{what.format(name)}, so every epoch has the same order",
            remedy.format(".".join(found.attributes)),
        )
        fix = partial(call_set_epoch, program, [it for it in everything if it.loop.site == found.loop.site])
        severity: Severity = "error" if passes.trains(loader) else "warning"
        yield Hazard(places.head(found.loop.site), message, severity, remedy, route=route, fix=fix)
