"""Distributed samplers that are never told of a new epoch."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import passes, places, rounds, unrun
from dllint.interpreter.iteration import VARIES
from dllint.interpreter.values import NONE, TRUE, Function, Obj, Step, Value, constants, objects, present, tags_of
from dllint.simulation import knowledge
from dllint.simulation.facts import Event, Loader, Run
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk

TORCH_SAMPLER = "torch.DistributedSampler"


class Unadvanced(NamedTuple):
    loader: Loader
    sampler: Obj
    # The attributes that lead to it from the loader, such as `batch_sampler` and `sampler`.
    attributes: tuple[str, ...]
    start: Event
    loop: Step
    # "uncounted": a wrapper that counts whole passes is always left early. "dropped": it has no use for the sampler.
    # "wrapped": the loop is in another sampler.
    cause: Literal["untold", "uncounted", "dropped", "wrapped"] = "untold"


def unadvanced_samplers(program: Program) -> Iterator[Unadvanced]:
    for loader in program.loaders():
        run = loader.run
        if loader.is_told_epochs or run.stops:
            continue
        for sampler, attributes in (*_samplers(loader), *_own_shuffler(loader)):
            found = list(filter(None, (_judge(loader, sampler, attributes, start) for start in loader.starts)))
            found = found or list(_repeated_by_another(loader, sampler, attributes))[:1]
            if found and not passes.only_evaluates(loader):
                yield from _epoch_loops(loader, found)


def _repeated_by_another(loader: Loader, sampler: Obj, attributes: tuple[str, ...]) -> Iterator[Unadvanced]:
    """Where a sampler that wraps it has the loop over epochs, and so makes all the passes in one."""
    for event in (it for it in loader.run.seen("draw-indices") if it.subject is sampler):
        call = event.path.within("call")
        loops = passes.repeating_loops(loader, event, call.time) if call else []
        if loops and _has_like_rounds(loops[0]) and not _is_advanced(loader.run, sampler, event, loops):
            yield Unadvanced(loader, sampler, attributes, event, loops[0], "wrapped")


def _has_like_rounds(loop: Step) -> bool:
    """One that uses its counter may take another part of the indices in each round."""
    node = loop.site.node
    is_alike = isinstance(node, n.While) or (isinstance(node, n.For) and passes.ignores_its_items(node))
    return is_alike and passes.is_counting(loop)


def _epoch_loops(loader: Loader, found: list[Unadvanced]) -> list[Unadvanced]:
    """Each that trains. One that only peeks at a batch, as a search for the batch size does, comes last."""
    whole = [it for it in found if passes.batch_loops(loader, it.loop)]
    # Of two passes in one round, a call before the one that always happens serves every run.
    whole.sort(key=_is_optional)
    training = {it.loop.site: it for it in reversed(whole) if passes.learns_in(loader, it.loop)}
    return list(training.values()) or (whole or found)[:1]


def _is_optional(found: Unadvanced) -> bool:
    return any(step.kind == "branch" and step.time > found.loop.time for step in found.start.path.outwards())


def _judge(loader: Loader, sampler: Obj, attributes: tuple[str, ...], start: Event) -> Unadvanced | None:
    run, wrapper = loader.run, next(iter(objects(start.value)), None)
    loops = passes.repeating_loops(loader, start, sampler.born) or _rebuilding_loops(loader, sampler, start)
    if not loops or (wrapper is not None and wrapper.kind not in knowledge.EPOCH_COUNTERS):
        return None
    if wrapper is not None and attributes == ("sampler",) and constants(loader.given.get("batch_size", ())) == [None]:
        return Unadvanced(loader, sampler, attributes, start, loops[0], "dropped")
    if sampler.kind == "other-sampler":
        return None
    if wrapper is None:
        is_told = any(other.value and loops[-1] in other.path.outwards() for other in loader.starts)
        is_told = is_told or _is_advanced(run, sampler, start, loops, passes.learns_in(loader, loops[0]))
        return None if is_told else Unadvanced(loader, sampler, attributes, start, loops[0])
    in_loop = [other for other in loader.starts if loops[0] in other.path.outwards()]
    if all(passes.is_cut_short(loader, it, loops[0]) for it in in_loop) and not _is_advanced(
        run, wrapper, start, loops
    ):
        return Unadvanced(loader, sampler, (), start, loops[0], "uncounted")
    return None


def _own_shuffler(loader: Loader) -> Iterator[tuple[Obj, tuple[str, ...]]]:
    """The sampler that `shuffle=True` makes, which needs no epoch, but can be dropped like any other."""
    if loader.managed and loader.run.assumptions.truth(present(loader.given.get("shuffle", NONE))):
        yield from ((it, ("sampler",)) for it in objects(loader.obj.fields.get("sampler", ()), "other-sampler"))


def _samplers(loader: Loader) -> Iterator[tuple[Obj, tuple[str, ...]]]:
    """Those whose order follows from their epoch, also behind others that only group or pass on their indices."""
    found: dict[Obj, tuple[str, ...]] = {
        it: (name,) for name in ("sampler", "batch_sampler") for it in objects(loader.given.get(name, ()))
    }
    pending = list(found)
    for sampler in pending:
        if _shuffles_by_epoch(loader.run, sampler):
            yield sampler, found[sampler]
            continue
        for key, value in sampler.fields.items():
            inner = [it for it in objects(value, "sampler", "instance") if it not in found]
            if inner and _passes_on(sampler, str(key)):
                found.update(dict.fromkeys(inner, (*found[sampler], str(key))))
                pending += inner


def _own_iteration(sampler: Obj) -> Function | None:
    return next((it for it in sampler.cls.find("__iter__") if isinstance(it, Function)), None) if sampler.cls else None


def _shuffles_by_epoch(run: Run, sampler: Obj) -> bool:
    if run.assumptions.truth(present(sampler.fields.get("shuffle", TRUE))) is False:
        return False
    method = _own_iteration(sampler)
    if method is None or sampler.cls is None:
        return sampler.name == TORCH_SAMPLER
    can_be_told = sampler.name == TORCH_SAMPLER or bool(sampler.cls.find("set_epoch"))
    return can_be_told and unrun.seeds_from(method, "epoch") and not unrun.sets(method, "epoch")


def _passes_on(sampler: Obj, attribute: str) -> bool:
    """Whether its order is that of the sampler in this attribute."""
    method = _own_iteration(sampler)
    if method is None:
        return sampler.name == "torch.BatchSampler" and attribute == "sampler"
    names = set(map(places.last_name, walk(method.node.scope.statements)))
    return attribute in names and names.isdisjoint(("set_epoch", "epoch", *knowledge.SHUFFLES, *knowledge.PICKS))


def _rebuilding_loops(loader: Loader, sampler: Obj, start: Event) -> list[Step]:
    """An epoch loop that makes the same sampler, of the same data, in each round."""
    loops = [it for it in passes.repeating_loops(loader, start, 0)[:1] if passes.is_counting(it)]
    if not loops or sampler.cls is not None or sampler.args is None or sampler.args.more_keywords:
        return []
    data = objects(sampler.args.get(0, "dataset"))
    is_new = any(it.born >= loops[0].time for it in (*data, *objects(sampler.args.get(4, "seed"))))
    is_changed = any(write.time > loops[0].time for it in data for writes in it.writes.values() for write in writes)
    return [] if is_new or is_changed or len(data) != 1 else loops


def _is_advanced(run: Run, sampler: Obj, start: Event, loops: list[Step], needs_own: bool = False) -> bool:
    """With `needs_own`, what other loops do for their epochs does not count."""
    since = min(sampler.born, loops[-1].time - 1)

    def in_loop(path: Step) -> bool:
        if needs_own:
            return loops[-1] in path.outwards()
        return any(step.kind == "loop" and step.time > since for step in path.outwards())

    writes = [it for key in ("epoch", "seed") for it in sampler.writes.get(key, ()) if in_loop(it.path)]
    calls = [call for call in run.seen("set-epoch") if in_loop(call.path) and _may_be(call.subject, sampler)]
    if any(it.escaped for it in objects((sampler.members or {}).get("set_epoch", ()))):
        return True  # a library was handed the method
    if writes or len({call.value for call in calls}) > 1 or any(_may_differ(run, call, since) for call in calls):
        return True
    return _has_unrun_call(run, start, loops)


def _may_be(receiver: Obj | None, sampler: Obj) -> bool:
    return receiver is sampler or (receiver is not None and receiver.kind not in ("sampler", "other-sampler", "loader"))


def _may_differ(run: Run, call: Event, since: int) -> bool:
    loop = [step for step in call.path.outwards() if step.time > since and step.kind == "loop"][-1]
    return not _is_older(call.value, loop) or rounds.may_differ(run, call, loop)


def _is_older(value: Value, loop: Step) -> bool:
    """Whether it was there before the loop, and is not part of something that code out of view may change."""
    is_own = all(it.born < loop.time and it.parent is None for it in objects(value))
    return len(value) == 1 and is_own and VARIES not in tags_of(value)


def _has_unrun_call(run: Run, start: Event, loops: list[Step]) -> bool:
    """Whether the loops hold a `set_epoch` call that was never reached, so that its receiver may be any sampler."""
    calls = (step for step in start.path.outwards() if step.time > loops[-1].time)
    scopes = [step.site.node for step in loops] + [step.function.node for step in calls if step.function]
    spelled = {
        node
        for node in walk(scopes)
        if isinstance(node, n.Call) and isinstance(node.func, n.Attribute) and node.func.attr == "set_epoch"
    }
    unreached = spelled - {call.site.node for call in run.seen("set-epoch") if loops[-1] in call.path.outwards()}
    # A method of the project's own leaves its call on the path of all that it does.
    paths = {it.path for it in run.changes} | {it.path for it in run.events} if unreached else ()
    return bool(unreached - {step.site.node for path in paths for step in path.outwards()})
