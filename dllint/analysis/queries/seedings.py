"""Generators that worker code seeds for itself: how often it does so, and what makes one seed differ from another."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import takewhile
from typing import Literal, NamedTuple

from dllint.analysis.queries import places, unrun
from dllint.interpreter import provenance
from dllint.interpreter.calls import FOREIGN
from dllint.interpreter.iteration import VARIES
from dllint.interpreter.values import Access, Const, Obj, Site, Step, Value, constants, objects, tags_of
from dllint.simulation import knowledge
from dllint.simulation.facts import RANDOM, RANK, RANK_COUNT, WORKER_COUNT, Event, Loader, Work
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk

# The seed is the same in every worker, but the parent may give it another value for the next epoch.
BY_PARENT = "set by the parent"


class Seeding(NamedTuple):
    # Empty where the system provides it.
    seed: Value
    site: Site
    path: Step
    time: int


def stream_of(draw: Event) -> str:
    """Which global generator it draws from, if it has no subject."""
    return knowledge.GLOBAL_STREAMS.get(draw.name.rpartition(".")[0], "torch")


def seedings_for(work: Work, draw: Event) -> list[Seeding]:
    """Each time that a worker seeds the generator of a draw, or makes it. In order, and also after the draw."""
    generator = draw.subject
    events = [it for it in work.seen("seed") if it.subject is generator and (generator or it.name == stream_of(draw))]
    found = [Seeding(it.value, it.site, it.path, it.time) for it in events]
    if generator is not None and generator.site is not None and generator.born > work.began and not found:
        return [Seeding(generator.default, generator.site, generator.path, generator.born)]
    return found


def is_replayed(work: Work, seeding: Seeding, draw: Event) -> bool:
    """Whether worker code sets the same seed elsewhere too, as it does to transform an image and its mask alike."""

    def place(it: Seeding) -> list[Site]:
        return [it.site, *(step.site for step in it.path.outwards(until=("worker",)) if step.function)]

    def is_same(seed: Value) -> bool:
        return seed == seeding.seed or (bool(constants(seed)) and constants(seed) == constants(seeding.seed))

    alike = (it for it in work.seen("draw") if stream_of(it) == stream_of(draw))
    others = {other for it in alike for other in seedings_for(work, it) if other.time > work.initialised}
    return any(place(it) != place(seeding) and is_same(it.seed) for it in others)


def frequency(work: Work, seeding: Seeding, draw: Event) -> Literal["worker", "pass", "item", "round"]:
    """Whether it happens once in each worker, in each pass over a stream, for each item, or in a loop."""
    if seeding.time < work.initialised:
        return "worker"
    if any(step.kind == "loop" and step.drawn < seeding.time for step in seeding.path.outwards(until=("worker",))):
        return "round"
    if _leaves_a_mark(work, seeding, draw):
        return "worker"
    calls = [step.function.name for step in seeding.path.outwards(until=("worker",)) if step.function]
    return "pass" if work.stream_at(seeding.time) and "__next__" not in calls else "item"


def _leaves_a_mark(work: Work, seeding: Seeding, draw: Event) -> bool:
    """Whether the code that seeds also sets something that it has looked at, by which it can tell the first time."""
    calls = [step for step in seeding.path.outwards(until=("worker",)) if step.function]
    for change in work.changes:
        call = change.path.within("call")
        if change.holder.born >= work.began or call not in calls:
            continue
        at = calls.index(call)
        if _is_under_other_test(change, calls[at - 1].site if at else seeding.site):
            continue
        earlier = takewhile(lambda it: it.time <= seeding.time, work.reads)
        looked = any(read.key == change.key and read.place == change.place for read in earlier)
        if looked or (draw.subject in change.value and _is_conditional(change.path, change.site)):
            return True
    return False


def _is_under_other_test(change: Access, seeds: Site) -> bool:
    """Whether it stands in an `if` that has no say in the seeding, as the lazy opening of a file does."""
    function = places.function_site(change.path)
    body = function.node.scope.statements if function and isinstance(function.node, n.FunctionDef) else ()
    choices = (Site(change.site.file, it) for it in body if isinstance(it, n.If))
    choice = next((it for it in choices if it.contains(change.site)), None)
    if choice is None or choice.contains(seeds):
        return False
    return not any(isinstance(node, n.Return) for node in walk([choice.node]))


def _is_conditional(path: Step, site: Site) -> bool:
    """Whether the statement stands under an `if` or an `except`, as with `hasattr`. A decided test leaves no step."""
    call = path.within("call")
    return call is not None and call.function is not None and site.node not in call.function.node.scope.statements


def varies_with(seed: Value, began: int) -> frozenset[Hashable]:
    """The tags of what can make it differ, for a worker that starts at that time. With none it is always the same."""
    if not seed or not all(isinstance(atom, Const | Obj) for atom in seed):
        return frozenset({FOREIGN})
    tags = set(tags_of(seed)) - {WORKER_COUNT, RANK, RANK_COUNT}
    parts = provenance.ancestry(seed, *(item for it in objects(seed, "list", "tuple") for item in it.fields.values()))
    fresh = [it for it in parts if it.born > began and not it.sources and it.kind not in ("list", "tuple")]
    for tag in tags & {RANDOM, VARIES}:
        if not any(tag in it.tags for it in fresh):
            tags = tags - {tag} | {BY_PARENT}
    if any(it.kind == "unknown" and not it.tags and it.parent is None for it in fresh):
        tags.add(FOREIGN)
    return frozenset(tags)


def may_be_advanced(loader: Loader, work: Work, seeding: Seeding) -> bool:
    """Whether a worker first reads something that changes between passes, such as an epoch count."""
    for read in work.reads:
        if read.time > seeding.time or read.kind != "read":
            continue
        writes = read.holder.writes.get(read.key, ())
        if any(write.time > work.began and not write.path.within("worker") for write in writes):
            return True
        cls = read.holder.cls if isinstance(read.holder, Obj) and (loader.managed or not loader.starts) else None
        if cls and any(unrun.sets(method, read.key) for method in unrun.methods(loader.run, cls)):
            return True
    return False


def counts_for_itself(work: Work, seeding: Seeding) -> bool:
    """Whether a worker first reads something that it also changes."""
    read = {it.place for it in work.reads if it.time <= seeding.time}
    return any(change.place in read for change in work.changes)
