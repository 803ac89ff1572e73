"""Distributed samplers that are never told of a new epoch."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import passes
from dllint.interpreter.values import TRUE, Obj, Step, Value, objects, only_constant, present
from dllint.simulation.facts import Event, Loader, Run
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk


class Unadvanced(NamedTuple):
    loader: Loader
    sampler: Obj
    # Whether the sampler is behind a `batch_sampler`.
    batched: bool
    start: Event
    loop: Step


def _samplers(run: Run, loader: Loader) -> Iterator[tuple[Obj, bool]]:
    direct = objects(present(loader.given.get("sampler", ())))
    groups = objects(present(loader.given.get("batch_sampler", ())), "sampler")
    behind = [found for group in groups for found in objects(group.fields.get("sampler", ()))]
    for sampler in (*direct, *behind):
        overridden = sampler.cls is not None and sampler.cls.find("__iter__")
        shuffles = run.assumptions.truth(present(sampler.fields.get("shuffle", TRUE))) is not False
        if sampler.name == "torch.DistributedSampler" and shuffles and not overridden:
            yield sampler, sampler in behind


def unadvanced_samplers(program: Program) -> Iterator[Unadvanced]:
    for loader in program.loaders():
        run = loader.run
        if loader.managed or run.stops:
            continue
        for sampler, batched in _samplers(run, loader):
            for start in loader.starts:
                loops = passes.repeating_loops(loader, start, sampler.born)
                if loops and not _is_advanced(run, sampler, start, loops) and not passes.only_evaluates(loader):
                    yield Unadvanced(loader, sampler, batched, start, loops[0])
                    break


def _is_advanced(run: Run, sampler: Obj, start: Event, loops: list[Step]) -> bool:
    def in_loop(path: Step) -> bool:
        return any(step.kind == "loop" and step.time > sampler.born for step in path.outwards())

    def differs(values: list[Value]) -> bool:
        return len(set(values)) > 1 or any(not only_constant(value) for value in values)

    writes = [write for key in ("epoch", "seed") for write in sampler.writes.get(key, ())]
    calls = [call for call in run.seen("set-epoch") if in_loop(call.path) and _may_be(call.subject, sampler)]
    if any(in_loop(write.path) for write in writes) or differs([call.value for call in calls]):
        return True
    return _has_unrun_call(run, start, loops)


def _may_be(receiver: Obj | None, sampler: Obj) -> bool:
    return receiver is sampler or (receiver is not None and receiver.kind not in ("sampler", "other-sampler", "loader"))


def _has_unrun_call(run: Run, start: Event, loops: list[Step]) -> bool:
    """Whether the loops hold a `set_epoch` call that was never reached, so that its receiver may be any sampler."""
    calls = (step for step in start.path.outwards() if step.time > loops[-1].time)
    scopes = [step.site.node for step in loops] + [step.function.node for step in calls if step.function]
    spelled = {
        node
        for node in walk(scopes)
        if isinstance(node, n.Call) and isinstance(node.func, n.Attribute) and node.func.attr == "set_epoch"
    }
    unrun = spelled - {call.site.node for call in run.seen("set-epoch") if loops[-1] in call.path.outwards()}
    # A method of the project's own leaves its call on the path of all that it does.
    paths = {it.path for it in run.changes} | {it.path for it in run.events} if unrun else ()
    return bool(unrun - {step.site.node for path in paths for step in path.outwards()})
