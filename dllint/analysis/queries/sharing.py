"""Whether a sharing strategy reaches workers, and whether they need one."""

from __future__ import annotations

from dllint.analysis.queries import places
from dllint.interpreter.values import constants, number_of, with_defaults
from dllint.simulation import batches
from dllint.simulation.facts import Event, Loader, Run
from dllint.syntax import nodes as n

# Each tensor in flight holds a descriptor, and the usual limit is 1,024.
MANY_TENSORS_PER_BATCH = 200
MANY_TENSORS_IN_FLIGHT = 2048
# Torch's default `prefetch_factor`.
_PREFETCHED = 2
# Taken for a batch size that is not known.
_USUAL_BATCH = 16
# A script sets itself up within this many nested calls.
_SET_UP_DEPTH = 3


def sets_strategy(run: Run) -> bool:
    return bool(run.seen("strategy")) or any(loader.work.seen("strategy") for loader in run.loaders if loader.work)


def unreached_under(loader: Loader) -> tuple[str, ...]:
    """The start methods under which the workers keep the default strategy, and not by the program's choice."""
    assert loader.work is not None
    if guarded_call(loader):
        return loader.pickling_methods
    return () if loader.work.seen("strategy") or loader.run.seen("strategy") else loader.start_methods


def uses_descriptors(loader: Loader) -> bool:
    assert loader.work is not None
    chosen = [it.value for log in (loader.run, loader.work) for it in log.seen("strategy")]
    return bool(unreached_under(loader)) or any(constants(it) != ["file_system"] for it in chosen)


def guarded_call(loader: Loader) -> Event | None:
    """A call that is meant to give workers the `file_system` strategy, and that only forked ones inherit."""
    assert loader.work is not None
    calls = loader.run.seen("strategy")
    if loader.run.kind != "script" or loader.work.seen("strategy") or not all(call.path.guarded for call in calls):
        return None
    earlier = (call for call in calls if call.time < loader.work.began and not _serves_a_pool(loader, call))
    return next((call for call in earlier if "file_system" in constants(call.value) and _is_set_up(call)), None)


def _serves_a_pool(loader: Loader, call: Event) -> bool:
    """Whether its function goes on to start processes of its own, and has no part in building the loader."""
    function = call.path.within("call")
    if function is None or function in loader.path.outwards():
        return False
    return any(function in it.path.outwards() for it in loader.run.seen("launch"))


def _is_set_up(call: Event) -> bool:
    """Whether the script makes the call as it starts. One deep inside a library, or in a handler, is no such choice."""
    if any(isinstance(step.site.node, n.Handler) for step in call.path.outwards()):
        return False
    return sum(step.kind == "call" for step in call.path.outwards()) <= _SET_UP_DEPTH


def plainest_alike(loader: Loader) -> Loader:
    """Of the overloaded loaders that one function builds, the one that is under the fewest conditions."""
    run, function = loader.run, places.function_site(loader.path)
    alike = [other for other in run.loaders if other.work and places.function_site(other.path) == function]
    return min(
        filter(many_tensors, reversed(alike)),
        key=lambda other: sum(step.kind == "branch" for step in other.path.outwards()),
    )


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
