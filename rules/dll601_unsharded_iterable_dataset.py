"""Each worker yields the whole stream, a share of its share, or a share of an order of its own."""

from collections.abc import Iterator
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.queries import orders, streams
from dllint.codemods.data.agreed_order import agree_on_order
from dllint.codemods.data.pipeline_stages import add_dividing_stage, divide_once
from dllint.codemods.data.sharding import shard_by_worker
from dllint.project.hazard import Hazard, Hop
from dllint.simulation import pipelines, workers

MESSAGE = "every worker yields this whole stream, so each sample is seen once for each worker"
REMEDY = "take every `info.num_workers`-th item from `info.id`, where `info = get_worker_info()`, before any shuffle"
# By the library that builds the pipeline.
STAGES = {"webdataset": "add the stage `split_by_worker` after the shards", "torch": "add `.sharding_filter()`"}
TWICE = "this stream is divided between workers twice, so part of it is never seen"
APART = "each worker shuffles in its own way and then takes its share, so some samples repeat and others are never seen"
SHARE_FIRST = (
    "take the share first, or shuffle with `random.Random(info.seed - info.id)`, which is alike in all workers"
)
DIVIDE_ONCE = "drop this division, since each worker has only its own share of the stream already"


def check(program: Program) -> Iterator[Hazard]:
    everything = list(streams.unsharded_streams(program))
    for found in everything:
        loader, dataset = found.loader, found.stream.dataset
        assert dataset.cls is not None and dataset.site is not None
        route: tuple[Hop, ...] = (Hop(dataset.cls.name, dataset.site.span), loader.hop)
        fix = partial(shard_by_worker, program, found, everything)
        yield loader.hazard(found.method.site.span, MESSAGE, REMEDY, loader.start_methods, route, fix)
    for loader, stream in streams.unsharded_pipelines(program):
        first = pipelines.stages_of(stream.dataset)[-1]
        remedy, fix = (
            STAGES.get(first.name.partition(".")[0], REMEDY),
            partial(add_dividing_stage, program, loader, stream),
        )
        span = (first.site or loader.site).span
        yield loader.hazard(span, MESSAGE, remedy, loader.start_methods, (loader.hop,), fix)
    for loader, event in streams.divided_twice(program):
        route = workers.route(loader, event.path, event.site)
        fix = partial(divide_once, program, event)
        yield loader.hazard(event.site.span, TWICE, DIVIDE_ONCE, loader.start_methods, route, fix)
    for loader, shuffle in orders.shuffled_apart(program):
        route = workers.route(loader, shuffle.path, shuffle.site)
        fix = partial(agree_on_order, program, loader, shuffle)
        yield loader.hazard(shuffle.site.span, APART, SHARE_FIRST, loader.start_methods, route, fix)
