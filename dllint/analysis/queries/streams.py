"""Iterable datasets that every worker yields in full."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import places
from dllint.interpreter.values import Function, Obj, Step, objects
from dllint.simulation import knowledge
from dllint.simulation.facts import Event, Loader, Stream, Work
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

# An object with one of these words in its name may be a stream that divides itself.
_STREAM_WORDS = frozenset(
    """dataset datasets ds dset stream streams source sources pipe pipeline datapipe loader queue iterable iterator it
    gen generator sampler reader buffer env""".split()
)
_WORKER_WORDS = re.compile(r"worker_(?:id|info|rank)|get_worker|_by_worker")


class Unsharded(NamedTuple):
    loader: Loader
    stream: Stream
    method: Function
    shuffles: bool


def _during(work: Work, stream: Stream, time: int) -> bool:
    return time < work.initialised or stream.began < time < stream.ended


def is_sharded(work: Work, stream: Stream) -> bool:
    return any(_during(work, stream, event.time) for event in work.seen("divide"))


def unsharded_streams(program: Program) -> Iterator[Unsharded]:
    for loader, work in program.working():
        if not loader.count.may_be_several or loader.factory.shards or not work.complete:
            continue
        for stream in work.streams:
            assert stream.dataset.cls is not None
            method = stream.dataset.cls.find("__iter__")[0]
            events = [event for event in work.events if stream.began < event.time < stream.ended]
            draws = [event for event in events if event.kind == "draw"]
            if not isinstance(method, Function) or is_sharded(work, stream) or any(map(is_sampling, draws)):
                continue
            if any(_may_divide_itself(event) for event in events if event.kind == "foreign" and _feeds_stream(event)):
                continue
            if not _is_abstract(method) and not _has_unseen_sharding(loader, work, stream):
                yield Unsharded(loader, stream, method, any(is_shuffle(draw) for draw in draws))


def is_shuffle(draw: Event) -> bool:
    return draw.name.rpartition(".")[2] in knowledge.SHUFFLES


def is_sampling(draw: Event) -> bool:
    """Whether the stream is made of random draws, so that no worker repeats another."""
    steps = list(draw.path.outwards(until=("worker",)))
    loops = [step for step in steps if step.kind == "loop"]
    if not loops:
        return not is_shuffle(draw) or any(step.function and step.function.name == "__next__" for step in steps)
    return _is_endless(loops[-1]) or (_ignores_its_counter(loops[-1]) and not is_shuffle(draw))


def _is_endless(loop: Step) -> bool:
    node = loop.site.node
    counting = any(found.name in ("count", "cycle") for found in objects(loop.over))
    return counting or (isinstance(node, n.While) and isinstance(node.test, n.Constant))


def _ignores_its_counter(loop: Step) -> bool:
    node = loop.site.node
    if isinstance(node, n.While):
        return not any(isinstance(found, n.Subscript) for found in walk(node.body))
    if isinstance(node, n.Comprehension):
        target, body = node.clauses[0].target, list[n.Node]([node.element])
    elif isinstance(node, n.For):
        target, body = node.target, list(node.body)
    else:
        return False
    used = {found.id for found in walk(body) if isinstance(found, n.Name)}
    return isinstance(target, n.Name) and target.id not in used


def _feeds_stream(event: Event) -> bool:
    """Whether what is iterated may be where the items come from, and not a detail of making one."""
    call, node = event.path.within("call"), event.site.node
    if event.name == "queue" or call is None or call.function is None:
        return True
    makes_iterator = isinstance(node, n.Call) and dotted_name(node.func) in ("iter", "map", "filter")
    return makes_iterator or call.function.node.scope.yields or call.function.name in ("__iter__", "__next__")


def _may_divide_itself(event: Event) -> bool:
    source: Obj | None = event.subject
    if event.name == "queue":
        return True
    while source is not None:
        if source.name.startswith(tuple(knowledge.SELF_SHARDING)) or places.words(source.name) & _STREAM_WORDS:
            return True
        source = source.parent
    return (
        event.subject is not None
        and event.subject.kind in ("unknown", "option", "wrapper", "instance")
        and _is_opaque(event.subject)
    )


def _is_opaque(source: Obj) -> bool:
    """The result of a call that we cannot see into, other than one that lists or reads files."""
    plain = re.search(r"glob|listdir|split|read|load|sorted|tolist|items|values|keys|permutation", source.name)
    return (
        source.kind in ("wrapper", "instance")
        or (source.args is not None and plain is None)
        or not (source.name or source.tags)
    )


def _is_abstract(method: Function) -> bool:
    return not method.node.scope.yields and not any(
        isinstance(node, n.Return) and node.value for node in walk(method.node.scope.statements)
    )


def _has_unseen_sharding(loader: Loader, work: Work, stream: Stream) -> bool:
    """Whether the class, or an init function that we cannot see, deals with workers in code that we did not run."""
    cls = stream.dataset.cls
    assert cls is not None
    if loader.has_unseen_init:
        return True
    names = {str(name) for owner in cls.order for name in owner.fields} - {"__init__"}
    methods = [atom for name in names for atom in cls.find(name)]
    unrun = [method for method in methods if isinstance(method, Function) and method.site not in work.functions]
    if any(_WORKER_WORDS.search(loader.run.text(method.site)) for method in unrun):
        return True
    if not loader.inferred or work.seen("identify"):
        return False
    return _WORKER_WORDS.search(loader.run.codebase.source(cls.site.file).text) is not None
