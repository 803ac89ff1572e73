"""Distributed samplers that are never told of a new epoch."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import places
from dllint.interpreter.values import TRUE, Obj, Site, Step, objects, only_constant, present
from dllint.simulation.facts import Event, Loader, Run
from dllint.syntax import nodes as n
from dllint.syntax.walk import ancestors, walk

_EVALUATION = frozenset(
    "val valid validate validation test testing eval evaluate evaluation dev infer inference".split()
)
_LOADER_NAME = re.compile(r"(?i)\w*loader\w*")
_NOT_TRAINING = re.compile(r"""train(?:ing)? ?= ?False|["'](?:val|valid|validation|test|eval)["']""")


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
                loops = places.repeating_loops(run, start, sampler.born)
                if (
                    loops
                    and not _is_evaluation(run, sampler, start, loops[-1])
                    and not _is_advanced(run, sampler, start, loops)
                ):
                    yield Unadvanced(loader, sampler, batched, start, loops[0])
                    break


def _is_evaluation(run: Run, sampler: Obj, start: Event, loop: Step) -> bool:
    """The order of evaluation does not matter, and only names tell it from training."""
    names = [run.text(start.site).partition("\n")[0]]
    for step in start.path.outwards():
        if step.function is not None and step.time > loop.time:
            names += [step.function.name, *_LOADER_NAME.findall(run.text(step.site))]
    building = (run.text(step.site) for step in sampler.path.outwards() if step.kind == "call")
    if any(map(_NOT_TRAINING.search, building)):
        return True
    module = run.codebase.module(sampler.site.file) if sampler.site else None
    if module is not None and sampler.site is not None:
        holders = [node for node in ancestors(module, sampler.site.node) if isinstance(node, n.Assign)]
        names += [run.text(Site(module.file, node)).partition("=")[0] for node in holders]
    return any(places.words(name) & _EVALUATION and "train" not in name.lower() for name in names)


def _is_advanced(run: Run, sampler: Obj, start: Event, loops: list[Step]) -> bool:
    def in_loop(path: Step) -> bool:
        return any(step.kind == "loop" and step.time > sampler.born for step in path.outwards())

    calls = run.seen("set-epoch")
    if any(in_loop(write.path) for key in ("epoch", "seed") for write in sampler.writes.get(key, ())):
        return True
    for call in calls:
        may_be_ours = call.subject is sampler or (
            call.subject is not None and call.subject.kind not in ("sampler", "other-sampler", "loader")
        )
        if may_be_ours and in_loop(call.path) and not only_constant(call.value):
            return True
    # A call that we did not see made, because a test misled us or its receiver was not known.
    made = {call.site.node for call in calls}
    scopes = [step.site.node for step in loops] + [
        step.function.node for step in start.path.outwards() if step.function and step.time > loops[-1].time
    ]
    spelled = (
        node
        for node in walk(scopes)
        if isinstance(node, n.Call) and isinstance(node.func, n.Attribute) and node.func.attr == "set_epoch"
    )
    return any(node not in made for node in spelled)
