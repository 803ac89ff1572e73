"""Batches that outlive their iteration, and batches of very many tensors."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from dllint.analysis.program import Program
from dllint.analysis.queries import places
from dllint.interpreter.values import Access, Obj, Step, Value, constants, number_of, objects, present, with_defaults
from dllint.simulation import batches
from dllint.simulation.facts import Event, Loader, Run
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

# Each tensor in flight holds a descriptor, and the usual limit is 1,024.
MANY_TENSORS_PER_BATCH = 200
MANY_TENSORS_IN_FLIGHT = 2048
_PREFETCHED = 2
_USUAL_BATCH = 16
_SET_UP_DEPTH = 3
# Of a part of a batch whose type we cannot see, only its name says that it is a tensor and not a list of strings.
_TENSOR_WORDS = frozenset(
    "label labels target targets y pid pids camid camids image images img imgs mask masks".split()
)
_TEXT_WORDS = frozenset("name names path paths file files text texts str caption captions id ids meta metas".split())


class Retained(NamedTuple):
    loader: Loader
    change: Access
    loop: Step


def retained_batches(program: Program) -> Iterator[Retained]:
    for run in program.runs:
        loaders = {loader.obj: loader for loader in run.loaders if loader.work is not None}
        for change in run.changes if loaders else ():
            parts = _parts(change.value, 0) if change.kind == "add" else []
            loader = loaders.get(parts[0].origin) if parts and parts[0].origin else None
            if loader is None or _is_pinned(loader) or _is_per_item(loader, change):
                continue
            loops = (step for step in change.path.outwards() if step.kind == "loop" and step.time <= parts[0].born)
            loop = next(loops, None)
            if loop and change.holder.born < loop.time and _is_tensor(run, change, parts) and _grows(run, change, loop):
                yield Retained(loader, change, loop)


def _parts(value: Value, level: int) -> list[Obj]:
    """The parts of a batch that the value holds on every path."""
    found: list[Obj] = []
    for atom in value:
        if not isinstance(atom, Obj):
            continue
        if atom.kind in batches.KINDS:
            found.append(atom)
        elif atom.kind in ("list", "tuple", "dict") and level < 3:
            found += [part for items in atom.fields.values() for part in _parts(items, level + 1)]
        else:
            return []
    return found


def _is_tensor(run: Run, change: Access, parts: list[Obj]) -> bool:
    if any(part.kind != batches.PART for part in parts):
        return True
    node = change.site.node
    kept = node.args[-1].value if isinstance(node, n.Call) and node.args else getattr(node, "value", None)
    words = places.words(run.text(change.site._replace(node=kept))) if isinstance(kept, n.Expr) else set()
    return bool(words & _TENSOR_WORDS) and not words & _TEXT_WORDS


def _is_per_item(loader: Loader, change: Access) -> bool:
    """Whether both the loader and the container are made anew for each of many items, so that little piles up."""
    loop = loader.path.within("loop", until=("call",))
    is_for_items = loop is not None and isinstance(loop.site.node, n.For) and not objects(loop.over, "range")
    return loop is not None and is_for_items and change.holder.born >= loop.time


def _is_pinned(loader: Loader) -> bool:
    """With `pin_memory` and a GPU, the parent is handed a copy."""
    return any(constants(with_defaults(present(loader.given.get("pin_memory", ())))))


def _grows(run: Run, change: Access, loop: Step) -> bool:
    container, node = change.holder, loop.site.node
    if loop.count is not None and loop.count < 64 and not objects(loop.over, "batches", "iterator"):
        return False
    if any(other.kind == "remove" and places.same_holder(other, change) for other in run.changes):
        return False
    if any(found.name == "islice" for found in objects(loop.over, "iterator")):
        return False
    if isinstance(container, Obj) and container.kind == "dict" and not _keyed_by_batch(change):
        return False
    tests = (step.site.node for step in change.path.outwards() if step.kind == "branch" and step.time > loop.time)
    if any(_limits(inner) for inner in walk(tests) if isinstance(inner, n.Compare)):
        return False
    body = list(walk(node.body, into_definitions=False)) if isinstance(node, n.For | n.While) else []
    name = re.split(r"\.(?:append|extend|insert|add)\b|\s*\+=|\[", run.text(change.site))[0]
    rebound = any(
        dotted_name(target) == name
        for found in body
        if isinstance(found, n.Assign)
        for target in walk(found.targets[:1])
        if isinstance(target, n.Expr) and not isinstance(found.targets[0], n.Subscript)
    )
    return not rebound and not any(isinstance(found, n.Keyword) and found.kind == "break" for found in body)


def _keyed_by_batch(change: Access) -> bool:
    """A dict keyed by the batch's own field names is overwritten, and does not grow."""
    node = change.site.node
    target = node.targets[0] if isinstance(node, n.Assign) else None
    index = target.index if isinstance(target, n.Subscript) else None
    if isinstance(node, n.Call):
        return False
    return not (isinstance(index, n.Name) and index.id in ("k", "key"))


def _limits(test: n.Compare) -> bool:
    textual = any(isinstance(found, n.Constant) and not isinstance(found.value, int) for found in test.operands)
    return not textual and not {"in", "not in", "is", "is not"} & set(test.operators)


def strategy_reaches(loader: Loader) -> tuple[tuple[str, ...], Event | None]:
    """The start methods under which no sharing strategy reaches the workers, and any call that fails to."""
    assert loader.work is not None
    if loader.work.seen("strategy"):
        return (), None
    calls = loader.run.seen("strategy")
    if any(not call.path.guarded for call in calls) or (calls and loader.run.kind != "script"):
        return (), None
    if calls:
        wanted = [call for call in calls if "file_system" in constants(call.value) and _is_set_up(call)]
        return (tuple(loader.pickling_methods), wanted[0]) if wanted else ((), None)
    return loader.start_methods, None


def _is_set_up(call: Event) -> bool:
    """Whether the script makes the call as it starts. One made deep inside a library is meant for something else."""
    return sum(step.kind == "call" for step in call.path.outwards()) <= _SET_UP_DEPTH


def plainest_alike(loader: Loader) -> Loader:
    """Of the overloaded loaders that one function builds, the one that is least hedged by tests."""
    run, function = loader.run, places.function_site(loader.path)
    alike = [other for other in run.loaders if other.work and places.function_site(other.path) == function]
    return min(filter(many_tensors, reversed(alike)), key=lambda other: len(places.doubts(run, other.path)))


def many_tensors(loader: Loader) -> int | None:
    """How many tensors a batch has at least, where that puts the limit on descriptors within reach."""
    if not loader.factory.plain_batches:
        return None
    sizes = with_defaults(loader.given.get("batch_size", ()))
    size = number_of(sizes) or 1
    count = batches.tensors_per_batch(loader, size)
    likely = (
        count if len(constants(sizes)) == len(sizes) else batches.tensors_per_batch(loader, max(size, _USUAL_BATCH))
    )
    in_flight = likely * (loader.count.usual or 1) * (number_of(loader.given.get("prefetch_factor", ())) or _PREFETCHED)
    return count if count >= MANY_TENSORS_PER_BATCH or in_flight >= MANY_TENSORS_IN_FLIGHT else None
