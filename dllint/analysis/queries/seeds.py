"""Random numbers that repeat across workers or epochs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import passes, pickling, streams, unrun
from dllint.interpreter import provenance
from dllint.interpreter.values import External, Obj, Site, Value, tags_of
from dllint.project.hazard import Hop
from dllint.simulation import knowledge, sending, workers
from dllint.simulation.facts import WORKER_ID, WORKER_SEED, Event, Loader, Sent, Work
from dllint.syntax import nodes as n

Cause = Literal["copied", "global", "bound-method", "fixed-seed", "worker-id-seed", "per-call", "parent-seed"]


class Repeated(NamedTuple):
    loader: Loader
    cause: Cause
    # Where the generator is made or seeded.
    site: Site
    draw: Event
    start_methods: tuple[str, ...]
    # For "copied" and "bound-method".
    sent: Sent | None = None

    @property
    def route(self) -> tuple[Hop, ...]:
        return sending.route(self.sent) if self.sent else workers.route(self.loader, self.draw.path, self.draw.site)


def repeated_draws(program: Program) -> Iterator[Repeated]:
    for loader, work in program.working():
        seen: set[Obj | str] = set()
        for draw in work.seen("draw"):
            if (source := draw.subject or draw.name) in seen or _is_fallback(draw) or is_agreed_order(work, draw):
                continue
            seen.add(source)
            found = (
                _own_generator(loader, work, draw, source) if isinstance(source, Obj) else _global(loader, work, draw)
            )
            if found is not None and found.start_methods:
                yield found


def is_agreed_order(work: Work, draw: Event) -> bool:
    """Workers that divide one stream, or that ought to, must make the same draws to order it."""
    stream = work.stream_at(draw.time)
    if stream is None:
        return False
    before_dividing = any(draw.time < event.time for event in work.seen("divide"))
    return streams.is_shuffle(draw) or (before_dividing and draw.path.within("loop", until=("worker",)) is None)


def _is_fallback(draw: Event) -> bool:
    """Whether it only picks another sample to try after one has failed, where repeating does no harm."""
    for step in draw.path.outwards(until=("worker",)):
        if isinstance(step.site.node, n.Handler):
            return True
        returns = [early.time for early in step.exits if early.kind == "return"] if step.kind == "loop" else []
        if returns and max(returns) < draw.time and draw.name.rpartition(".")[2] in knowledge.PICKS:
            return passes.is_counting(step)
    return False


def _is_fixed(seed: Value, apart_from: str = "") -> bool:
    """Whether the seed is the same in every worker and epoch, but for one tag."""
    return bool(seed) and not tags_of(seed) - {apart_from} and not any(isinstance(atom, External) for atom in seed)


def _is_setup(work: Work, event: Event) -> bool:
    return event.time < work.initialised


def _judge_seed(loader: Loader, work: Work, draw: Event, seed: Value, site: Site, in_setup: bool) -> Repeated | None:
    if _is_fixed(seed) and loader.count.may_be_several:
        return Repeated(loader, "fixed-seed", site, draw, loader.start_methods)
    restarted = (
        not workers.is_persistent(loader) and passes.runs_for_epochs(loader) and not passes.only_evaluates(loader)
    )
    restarted = restarted and not _has_other_randomness(work)
    if in_setup and _is_fixed(seed, WORKER_ID) and restarted and not _may_be_advanced(loader, work):
        return Repeated(loader, "worker-id-seed", site, draw, loader.start_methods)
    return None


def _has_other_randomness(work: Work) -> bool:
    """Whether samples also draw from a global generator that torch has seeded, so that epochs differ all the same."""
    seeded = {event.name for event in work.seen("seed")}
    return any(draw.subject is None and _stream_of(draw) not in seeded for draw in work.seen("draw"))


def _stream_of(draw: Event) -> str:
    return knowledge.GLOBAL_STREAMS.get(draw.name.rpartition(".")[0], "torch")


def _may_be_advanced(loader: Loader, work: Work) -> bool:
    """Whether a worker's set-up reads something that the parent changes between passes, such as an epoch count."""
    for read in work.reads:
        if read.time >= work.initialised or read.kind != "read":
            continue
        writes = read.holder.writes.get(read.key, ())
        if any(write.time > work.began and not write.path.within("worker") for write in writes):
            return True
        cls = read.holder.cls if isinstance(read.holder, Obj) and loader.managed else None
        if cls and any(unrun.sets(method, read.key) for method in unrun.methods(loader.run, cls)):
            return True
    return False


def _own_generator(loader: Loader, work: Work, draw: Event, generator: Obj) -> Repeated | None:
    assert generator.site is not None
    seeding = [event for event in work.seen("seed") if event.subject is generator]
    if generator.born > work.began:
        return _made_in_worker(loader, work, draw, generator)
    if seeding:
        last = seeding[-1]
        return _judge_seed(loader, work, draw, last.value, last.site, True) if _is_setup(work, last) else None
    if _is_replaced(work, generator) or (not loader.count.may_be_several and not passes.runs_for_epochs(loader)):
        return None
    if not loader.count.may_be_several and workers.is_persistent(loader):
        return None
    sent = next((found for found in loader.sent if found.atom is generator), None)
    if sent is None:
        rebuilt_alike = bool(generator.default) or generator.name == "torch.Generator"
        methods = tuple(method for method in loader.start_methods if method == "fork" or rebuilt_alike)
        return Repeated(loader, "global", generator.site, draw, methods)
    if _is_reseeded_by_library(loader, sent) or (
        pickling.unpicklable(sent) and loader.pickling_methods and sent.pickled
    ):
        return None
    methods = tuple(method for method in loader.start_methods if method == "fork" or sent.pickled)
    return Repeated(loader, "copied", generator.site, draw, methods, sent)


def _is_replaced(work: Work, generator: Obj) -> bool:
    """Whether worker code puts another generator in its place, on a path that we cannot tell is always taken."""
    if any(isinstance(change.holder, Obj) and change.holder.parent is generator for change in work.changes):
        return True  # as by `rng.bit_generator.state = ...`
    places_read = {read.place for read in work.reads if generator in read.value}
    return any(change.place in places_read for change in work.changes)


def _is_reseeded_by_library(loader: Loader, sent: Sent) -> bool:
    holder = sent.holder
    if loader.has_unseen_init:
        return True
    owners = [
        (link.holder.cls, link.key) for link in sent.inwards() if isinstance(link.holder, Obj) and link.holder.cls
    ]
    setters = [it for cls, key in owners for it in unrun.methods(loader.run, cls) if unrun.sets(it, key)]
    if loader.inferred:  # the loader that we cannot see may have an init function that calls one of these
        return bool(setters)
    hooks = [method.name for method in setters]
    inherits = (
        isinstance(holder, Obj) and holder.cls is not None and any("monai" in base for base in holder.cls.outside_bases)
    )
    return loader.factory.reseeds and "worker_init_fn" not in loader.given and (inherits or "set_random_state" in hooks)


def _made_in_worker(loader: Loader, work: Work, draw: Event, generator: Obj) -> Repeated | None:
    assert generator.site is not None
    seed, site = generator.default, generator.site
    seeded = any(event.subject is generator for event in work.seen("seed"))
    if generator.name == "torch.Generator" and not seeded:
        return Repeated(loader, "per-call", site, draw, loader.start_methods)
    kept = any(generator in change.value and change.holder.born < work.began for change in work.changes)
    stream = work.stream_at(generator.born)
    if generator.born < work.initialised or (kept and stream is None):
        return _judge_seed(loader, work, draw, seed, site, generator.born < work.initialised)
    if stream is not None:
        divided = streams.is_sharded(work, stream) or not streams.is_sampling(draw)
        return None if divided else _judge_seed(loader, work, draw, seed, site, False)
    per_worker = tags_of(seed) and tags_of(seed) <= {WORKER_SEED, WORKER_ID}
    return Repeated(loader, "per-call", site, draw, loader.start_methods) if per_worker else None


def _global(loader: Loader, work: Work, draw: Event) -> Repeated | None:
    stream = _stream_of(draw)
    stored = next(
        (sent for sent in loader.sent if isinstance(sent.atom, External) and sent.atom.name == draw.name), None
    )
    if stored is not None and stored.pickled and stream != "torch" and _is_used(work, stored):
        site = stored.write.site if stored.write else loader.site
        return Repeated(loader, "bound-method", site, draw, loader.pickling_methods, stored)
    seeding = [event for event in work.seen("seed") if event.subject is None and event.name == stream]
    if seeding:
        last = seeding[-1]
        return _judge_seed(loader, work, draw, last.value, last.site, True) if _is_setup(work, last) else None
    return _reseeded_each_epoch(loader, draw)


def _is_used(work: Work, stored: Sent) -> bool:
    """Whether a worker takes the stored function from its place, or takes a `partial` that holds it."""
    holder = stored.holder
    wanted = holder if isinstance(holder, Obj) and holder.kind == "partial" else stored.atom
    return any(wanted in read.value for read in work.reads)


def _reseeded_each_epoch(loader: Loader, draw: Event) -> Repeated | None:
    if "generator" in loader.given or workers.is_persistent(loader) or passes.only_evaluates(loader):
        return None
    for start in loader.starts:
        for loop in passes.repeating_loops(loader, start, loader.time)[:1]:
            if not (passes.is_counting(loop) or passes.trains(loader)):
                continue  # such as a comparison of models on the same samples
            seeds = [
                event
                for event in loader.run.seen("seed")
                if event.name == "torch" and loop.time < event.time < start.time
            ]
            if seeds and _is_fixed(seeds[-1].value) and not provenance.guards(seeds[-1].path, 0, loop.time):
                return Repeated(loader, "parent-seed", seeds[-1].site, draw, loader.start_methods)
    return None
