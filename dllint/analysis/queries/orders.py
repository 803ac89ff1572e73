"""Streams that each worker shuffles in its own way before it takes its share."""

from __future__ import annotations

from collections.abc import Iterator

from dllint.analysis.program import Program
from dllint.analysis.queries import passes, seedings, streams
from dllint.interpreter.values import Obj, objects
from dllint.simulation.facts import UNKNOWN_STREAM, WORKER_ID, WORKER_SEED, Event, Loader, Work
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk


def shuffled_apart(program: Program) -> Iterator[tuple[Loader, Event]]:
    """Each with the shuffle. One that goes on for ever only samples, and owes nobody every item."""
    for loader, work in streams.with_several_workers(program):
        divisions = [it for it in work.seen("divide") if not streams.only_reports(loader.run, it)]
        for draw in filter(streams.is_shuffle, work.seen("draw")):
            if not work.stream_at(draw.time) or streams.is_sampling(draw) or not _differs(loader, work, draw):
                continue
            is_own_share = any(it.time < draw.time for it in divisions)
            if not is_own_share and any(_is_shuffled_by(draw, it) for each in divisions for it in _divided_by(each)):
                yield loader, draw


def _differs(loader: Loader, work: Work, draw: Event) -> bool:
    """Whether its generator is known to be in another state in each worker."""
    if earlier := [it for it in seedings.seedings_for(work, draw) if it.time <= draw.time]:
        varies = seedings.varies_with(earlier[-1].seed, work.began)
        # `seed - id` is the same in all.
        return (WORKER_ID in varies) != (WORKER_SEED in varies)
    is_reseeded = seedings.stream_of(draw) != "numpy" or not loader.run.settings.torch_versions.is_below((1, 9))
    may_be_seeded = loader.has_unseen_init or any(it.name == UNKNOWN_STREAM for it in work.seen("seed"))
    return draw.subject is None and is_reseeded and not (may_be_seeded or loader.inferred)


def _divided_by(division: Event) -> list[Obj]:
    """What it takes items from by their place: with an index or a slice, or by a test of a loop's count."""
    if division.value:
        return objects(division.value)
    loop = division.path.within("loop", until=("call",))
    if loop is None or not isinstance(node := loop.site.node, n.For) or not streams.is_on_remainder(division):
        return []
    walked = list(passes.iterated(loop.over))
    counter = dotted_name(node.target.items[0]) if isinstance(node.target, n.Sequence) and node.target.items else None
    is_tested = any(isinstance(it, n.Name) and it.id == counter for it in walk([division.site.node]))
    return walked if is_tested and any(it.kind == "range" for it in walked) else []


def _is_shuffled_by(draw: Event, items: Obj) -> bool:
    is_in_place = draw.name.rpartition(".")[2] == "shuffle"
    return any(it.fields is items.fields for it in objects(draw.value)) if is_in_place else items.site == draw.site
