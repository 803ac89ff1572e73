"""Random numbers that repeat across workers or epochs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import inheritance, parent_seeds, passes, pickling, places, seedings, streams, unrun
from dllint.analysis.queries.seedings import BY_PARENT, Seeding
from dllint.interpreter import provenance
from dllint.interpreter.values import External, Function, Obj, Site, objects, tags_of
from dllint.project.hazard import Hop
from dllint.simulation import knowledge, sending, workers
from dllint.simulation.facts import (
    GLOBAL_STATE,
    PROCESS,
    RANDOM,
    SECONDS,
    WORKER_ID,
    WORKER_SEED,
    Event,
    Loader,
    Sent,
    Work,
)
from dllint.simulation.randomness import FIRST_WORD
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

Cause = Literal[
    "copied",
    "copied-global",
    "global",
    "bound-method",
    "fixed-seed",
    "clock-seed",
    "worker-id-seed",
    "per-pass",
    "per-call",
    "fixed-per-call",
    "parent-seed",
    "late-seed",
    "other-loader",
    "out-of-reach",
    "old-torch",
]
# The causes for which each worker starts from the same state of one generator.
COPIES = ("copied", "copied-global", "global")


class Repeated(NamedTuple):
    loader: Loader
    cause: Cause
    # Where the generator is made or seeded.
    site: Site
    draw: Event
    start_methods: tuple[str, ...]
    # For "copied", "copied-global" and "bound-method".
    sent: Sent | None = None
    # Where worker code sets the seed.
    seeding: Seeding | None = None
    # No two workers draw from copies of one generator, but the next epoch's worker does.
    only_epochs: bool = False

    @property
    def first_word(self) -> Site | None:
        """The call that gives numpy's state, where the seed is made from the first word of that."""
        parts = provenance.ancestry(self.seeding.seed) if self.seeding else []
        return next((it.site for it in parts if it.name == FIRST_WORD), None)

    @property
    def route(self) -> tuple[Hop, ...]:
        return sending.route(self.sent) if self.sent else workers.route(self.loader, self.draw.path, self.draw.site)


def repeated_draws(program: Program) -> Iterator[Repeated]:
    for loader, work in program.working():
        judged: set[tuple[Obj | str, Seeding | None]] = set()
        for draw in work.seen("draw"):
            everything = seedings.seedings_for(work, draw)
            last = next((it for it in reversed(everything) if it.time <= draw.time), None)
            case = draw.subject or draw.name, last
            if case in judged or _is_fallback(draw) or is_agreed_order(loader, draw):
                continue
            judged.add(case)
            found = _stored_method(loader, work, draw)
            if found is None and last and (cause := _judge_seeding(loader, work, draw, last, everything)):
                found = Repeated(loader, cause, last.site, draw, loader.start_methods, seeding=last)
            elif found is None and not everything:
                found = _never_seeded(loader, work, draw)
            elif found is None and all(_follows_torch(loader, work, it) for it in everything):
                found = _reseeded_each_epoch(loader, draw)
            if found is not None and found.start_methods:
                yield found


def _never_seeded(loader: Loader, work: Work, draw: Event) -> Repeated | None:
    if draw.subject is None:
        return _inherited_from_numpy(loader, work, draw) or _reseeded_each_epoch(loader, draw)
    found, transform = _copied(loader, work, draw, draw.subject), draw.subject.parent
    if found is None or transform is None:
        return found
    # It is the generator of a library's transform, which that library's own loader would reseed.
    if loader.inferred or loader.has_unseen_init:
        return None
    sent = next((it for it in loader.sent if it.atom is transform), None)
    links = list(sent.inwards()) if sent else []
    is_in_reach = links and links[-1].key == "dataset" and not any(objects((it.atom,), "dict") for it in links)
    if is_in_reach and not work.seen("reseed-transforms"):
        return found._replace(cause="other-loader", site=loader.site, sent=sent)
    return found._replace(cause="out-of-reach", sent=sent)


def _inherited_from_numpy(loader: Loader, work: Work, draw: Event) -> Repeated | None:
    """Before 1.9 torch does not reseed numpy's global generator. Other libraries' loaders may."""
    if seedings.stream_of(draw) != "numpy" or not loader.run.settings.torch_versions.is_below((1, 9)):
        return None
    is_unseen = loader.has_unseen_init or any(isinstance(it, External) for it in loader.given.get("worker_init_fn", ()))
    if is_unseen or loader.inferred or loader.managed or not loader.factory.plain_batches or not work.complete:
        return None
    repeats = passes.runs_for_epochs(loader) and not workers.is_persistent(loader)
    if passes.only_evaluates(loader) or not (loader.count.may_be_several or repeats):
        return None
    if not repeats and passes.learns_nothing(loader):
        return None  # one pass for statistics or predictions, with a dataset that was written for training
    methods = tuple(method for method in loader.start_methods if method == "fork")
    return Repeated(loader, "old-torch", loader.site, draw, methods)


def is_agreed_order(loader: Loader, draw: Event) -> bool:
    """Workers that divide one stream must make the same draws to order it. Each may order its own share alike, too."""
    work = loader.work
    if work is None or work.stream_at(draw.time) is None:
        return False
    divisions = work.seen("divide")
    first = next((it.time for it in divisions if it.time > work.initialised), 0)
    is_before_one = bool(first) and draw.time < divisions[-1].time
    if draw.time < first:
        return True
    if streams.is_shuffle(draw):
        return is_before_one or not (divisions and _keeps_a_part(loader, draw))
    return (is_before_one and draw.path.within("loop", until=("worker",)) is None) or _picks_from_buffer(work, draw)


def must_agree(loader: Loader, draw: Event) -> bool:
    """Unlike a shuffle of a share that the worker has taken already."""
    divisions = loader.work.seen("divide") if loader.work else ()
    is_own = WORKER_ID in tags_of(draw.value) and all(it.time < draw.time for it in divisions)
    return is_agreed_order(loader, draw) and not (divisions and is_own)


def _keeps_a_part(loader: Loader, shuffle: Event) -> bool:
    """Whether only the first items of a shuffled list are taken, so that the shuffle chooses as well as orders."""
    call, function = shuffle.site.node, places.function_site(shuffle.path)
    if not isinstance(call, n.Call) or function is None:
        return False
    statement = next((it for it in places.around(loader.run, shuffle.site) if isinstance(it, n.Stmt)), None)
    results = statement.targets if isinstance(statement, n.Assign) else [it.value for it in call.args[:1]]
    names = set(filter(None, map(dotted_name, results)))
    cuts = (it for it in walk([function.node]) if isinstance(it, n.Subscript) and isinstance(it.index, n.Slice))
    heads = (it.value for it in cuts if isinstance(it.index, n.Slice) and it.index.upper and not it.index.lower)
    return any(it is call or (it.start >= call.end and dotted_name(it) in names) for it in heads)


def _picks_from_buffer(work: Work, draw: Event) -> bool:
    """Whether it picks the item that leaves a list next, as in a shuffle buffer."""
    changes = (it for it in work.changes if it.time > draw.time and it.path.within("loop") is draw.path.within("loop"))
    return draw.name.rpartition(".")[2] in knowledge.PICKS and any(
        objects((it.holder,), "list") and (it.kind == "remove" or RANDOM in tags_of(it.index)) for it in changes
    )


def _is_fallback(draw: Event) -> bool:
    """Whether it only picks another sample to try after one has failed, where repeating does no harm."""
    for step in draw.path.outwards(until=("worker",)):
        if isinstance(step.site.node, n.Handler):
            return True
        returns = [early.time for early in step.exits if early.kind == "return"] if step.kind == "loop" else []
        if returns and max(returns) < draw.time and draw.name.rpartition(".")[2] in knowledge.PICKS:
            return passes.is_counting(step)
    return False


def _judge_seeding(
    loader: Loader, work: Work, draw: Event, seeding: Seeding, everything: list[Seeding]
) -> Cause | None:
    frequency, stream = seedings.frequency(work, seeding, draw), work.stream_at(seeding.time)
    varies = seedings.varies_with(seeding.seed, work.began)
    if is_unseeded(draw, seeding):
        if frequency != "worker":
            return "per-call"
        varies = frozenset()
    if frequency == "round" or _is_one_choice(work, seeding, everything, frequency):
        return None
    if frequency == "item":
        return _judge_per_item(loader, work, draw, seeding, varies)
    if (
        frequency == "pass"
        and stream
        and not (streams.is_sharded(loader.run, work, stream) or streams.is_sampling(draw))
    ):
        return None  # the whole stream repeats, which is another rule's finding
    if varies <= {BY_PARENT, SECONDS} and loader.count.may_be_several:
        if frequency == "pass" and passes.only_evaluates(loader):
            return None
        return "clock-seed" if SECONDS in varies else "fixed-seed"
    if not passes.runs_for_epochs(loader) or passes.only_evaluates(loader) or _has_other_randomness(work):
        return None
    if seedings.may_be_advanced(loader, work, seeding):
        return None
    if frequency == "worker":
        return "worker-id-seed" if varies <= {WORKER_ID} and not workers.is_persistent(loader) else None
    if varies == {WORKER_ID} and stream and streams.is_sampling(draw) and _is_restarted(loader, stream.dataset):
        return None if seedings.counts_for_itself(work, seeding) else "worker-id-seed"
    repeats = WORKER_SEED in varies and varies <= {WORKER_ID, WORKER_SEED} and workers.is_persistent(loader)
    return "per-pass" if repeats and not seedings.counts_for_itself(work, seeding) else None


def _is_restarted(loader: Loader, stream: Obj) -> bool:
    """A stream of draws may never end. Then only a count of epochs, or its length, leads to a second pass."""
    loops = passes.loops_around_passes(loader, 0)
    has_epochs = any(passes.is_counting(loop) and not loop.test for loop in loops)
    has_length = stream.cls is not None and bool(stream.cls.find("__len__"))
    return not workers.is_persistent(loader) and (has_length if loader.managed else has_epochs)


def is_unseeded(draw: Event, seeding: Seeding) -> bool:
    """A new `torch.Generator` has a fixed seed of torch's, where the others take one from the system."""
    return draw.subject is not None and draw.subject.name == "torch.Generator" and seeding.time == draw.subject.born


def _is_one_choice(work: Work, seeding: Seeding, everything: list[Seeding], frequency: str) -> bool:
    """Whether it is under a test, and so is a mode that users ask for, or one of several ways to seed."""
    has_rivals = any(other.site != seeding.site for other in everything)
    if not has_rivals and frequency != "item":
        return False
    return bool(provenance.guards(seeding.path, seeding.time if has_rivals else 0, work.began))


def _judge_per_item(
    loader: Loader, work: Work, draw: Event, seeding: Seeding, varies: frozenset[object]
) -> Cause | None:
    if varies and varies <= {WORKER_SEED, WORKER_ID}:
        return "per-call"
    if not varies <= {BY_PARENT, SECONDS} or seedings.counts_for_itself(work, seeding):
        return None
    if SECONDS in varies:
        return "clock-seed"
    if loader.inferred or passes.only_evaluates(loader) or len(seeding.seed) > 1:
        return None
    if draw.subject is None:
        # To put the global state back afterwards shows that the numbers are meant to be constants.
        is_saved = any(it.name == seedings.stream_of(draw) for it in work.seen("keep-state"))
        return None if is_saved else "fixed-per-call"
    is_table = any(it.subject is not None and it.subject.site == draw.site for it in work.seen("look-up"))
    return None if streams.is_shuffle(draw) or is_table or _is_projection(draw) else "fixed-per-call"


def _is_projection(draw: Event) -> bool:
    """Whether the function that draws also multiplies matrices, so that the numbers may be a constant one."""
    function = places.function_site(draw.path)
    return any(
        "@" in node.operators
        if isinstance(node, n.Operation)
        else places.last_name(node) in ("dot", "matmul", "einsum")
        for node in walk([function.node] if function else [])
    )


def _has_other_randomness(work: Work) -> bool:
    """Whether samples also draw from a global generator that has torch's seed, so that epochs differ all the same."""
    for draw in (it for it in work.seen("draw") if it.subject is None):
        given = seedings.seedings_for(work, draw)
        if all(it.time < work.initialised and WORKER_SEED in tags_of(it.seed) for it in given):
            return True
    return False


def _copied(loader: Loader, work: Work, draw: Event, generator: Obj) -> Repeated | None:
    assert generator.site is not None
    is_shared = loader.count.may_be_several and not _is_one_for_each_worker(work, generator)
    if _is_replaced(work, generator) or not (is_shared or _is_copied_again(loader, generator)):
        return None
    sent = next((found for found in loader.sent if found.atom is generator), None)
    if sent is None:
        methods = (
            loader.start_methods if is_made_alike(generator) else inheritance.inheriting_methods(loader, generator)
        )
        return Repeated(loader, "global", generator.site, draw, methods, only_epochs=not is_shared)
    if _may_be_reseeded_unseen(loader, sent) or (
        pickling.unpicklable(sent) and loader.pickling_methods and sent.pickled
    ):
        return None
    if GLOBAL_STATE in generator.tags:
        methods = loader.pickling_methods if sent.pickled else ()
        return Repeated(loader, "copied-global", generator.site, draw, methods, sent, only_epochs=not is_shared)
    is_unpickled = sent.pickled and not _is_renewed_on_unpickling(sent)
    methods = tuple(method for method in loader.start_methods if method == "fork" or is_unpickled)
    return Repeated(loader, "copied", generator.site, draw, methods, sent, only_epochs=not is_shared)


def _is_renewed_on_unpickling(sent: Sent) -> bool:
    hooks = sent.owner.find("__setstate__") if sent.owner else ()
    return any(isinstance(hook, Function) and unrun.sets(hook, sent.key) for hook in hooks)


def is_made_alike(generator: Obj) -> bool:
    """Whether a worker that imports the program afresh gets a generator in the same state."""
    varies = PROCESS in tags_of(generator.default)
    return (bool(generator.default) and not varies) or (generator.name == "torch.Generator" and not generator.default)


def _is_one_for_each_worker(work: Work, generator: Obj) -> bool:
    return any(it.kind == "pick" and generator in it.value and WORKER_ID in tags_of(it.index) for it in work.reads)


def _is_copied_again(loader: Loader, generator: Obj) -> bool:
    """Whether the next epoch's worker starts from the same state."""
    loops = passes.loops_around_passes(loader, generator.born)
    reseeding = (it for it in loader.run.seen("seed") if it.subject is generator)
    if workers.is_persistent(loader) or any(step in loops for it in reseeding for step in it.path.outwards()):
        return False
    return loader.managed or bool(loops)


def _is_replaced(work: Work, generator: Obj) -> bool:
    """Whether worker code puts another generator in its place, on a path that we cannot tell is always taken."""
    if any(isinstance(change.holder, Obj) and change.holder.parent is generator for change in work.changes):
        return True  # as by `rng.bit_generator.state = ...`
    if any(it.subject and it.subject.parent is generator and it.name == "advance" for it in work.seen("unseen")):
        return True
    places_read = {read.place for read in work.reads if generator in read.value}
    return any(change.place in places_read for change in work.changes)


def _may_be_reseeded_unseen(loader: Loader, sent: Sent) -> bool:
    """Whether an init function that we cannot see may reseed it."""
    if loader.has_unseen_init or not loader.inferred:
        return loader.has_unseen_init
    owners = [
        (link.holder.cls, link.key) for link in sent.inwards() if isinstance(link.holder, Obj) and link.holder.cls
    ]
    return any(unrun.sets(method, key) for cls, key in owners for method in unrun.methods(loader.run, cls))


def _stored_method(loader: Loader, work: Work, draw: Event) -> Repeated | None:
    if draw.subject is not None or seedings.stream_of(draw) == "torch":
        return None
    stored = next((it for it in loader.sent if isinstance(it.atom, External) and it.atom.name == draw.name), None)
    if stored is None or not stored.pickled or not _is_used(work, stored):
        return None
    site = stored.write.site if stored.write else loader.site
    return Repeated(loader, "bound-method", site, draw, loader.pickling_methods, stored)


def _is_used(work: Work, stored: Sent) -> bool:
    """Whether a worker takes the stored function from its place, or takes a `partial` that holds it."""
    holder = stored.holder
    wanted = holder if isinstance(holder, Obj) and holder.kind == "partial" else stored.atom
    return any(wanted in read.value for read in work.reads)


def _follows_torch(loader: Loader, work: Work, seeding: Seeding) -> bool:
    """Whether the init function makes the seed from torch's alone, so that it repeats where that does."""
    varies = seedings.varies_with(seeding.seed, work.began) - {WORKER_ID}
    is_own = seeding.time < work.initialised and varies == {WORKER_SEED}
    return is_own and not seedings.may_be_advanced(loader, work, seeding)


def _reseeded_each_epoch(loader: Loader, draw: Event) -> Repeated | None:
    if found := parent_seeds.repeated_each_epoch(loader):
        seed, is_late = found
        return Repeated(loader, "late-seed" if is_late else "parent-seed", seed.site, draw, loader.start_methods)
    return None
