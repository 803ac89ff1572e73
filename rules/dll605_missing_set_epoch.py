"""A shuffling DistributedSampler is iterated again without `set_epoch`."""

from collections.abc import Iterator
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import epochs, passes, places
from dllint.codemods.data.set_epoch import call_set_epoch
from dllint.project.hazard import Hazard, Hop, Severity

MESSAGE = "this loop never gives the {} a new epoch with `set_epoch`, so every epoch has the same order"


def check(program: Program) -> Iterator[Hazard]:
    everything = list(epochs.unadvanced_samplers(program))
    for found in everything:
        loader, sampler = found.loader, found.sampler
        assert sampler.site is not None
        name = sampler.cls.name if sampler.cls else "DistributedSampler"
        route = (Hop(name, sampler.site.span), loader.hop)
        remedy = f"call the loader's `{'.'.join(found.attributes)}.set_epoch(epoch)` before each pass"
        fix = partial(call_set_epoch, program, [it for it in everything if it.loop.site == found.loop.site])
        severity: Severity = "error" if passes.trains(loader) else "warning"
        yield Hazard(places.head(found.loop.site), MESSAGE.format(name), severity, remedy, route=route, fix=fix)
