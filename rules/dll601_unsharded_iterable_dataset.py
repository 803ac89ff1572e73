"""Each worker yields the whole stream."""

from collections.abc import Iterator
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import streams
from dllint.codemods.data.sharding import shard_by_worker
from dllint.project.hazard import Hazard, Hop

MESSAGE = "every worker yields this whole stream, so each sample is seen once for each worker"
REMEDY = "take every `info.num_workers`-th item from `info.id`, where `info = get_worker_info()`, before any shuffle"


def check(program: Program) -> Iterator[Hazard]:
    everything = list(streams.unsharded_streams(program))
    for found in everything:
        loader, dataset = found.loader, found.stream.dataset
        assert dataset.cls is not None and dataset.site is not None
        route = (Hop(dataset.cls.name, dataset.site.span), loader.hop)
        fix = partial(shard_by_worker, program, found, everything)
        yield loader.hazard(found.method.site.span, MESSAGE, REMEDY, loader.start_methods, route, fix)
