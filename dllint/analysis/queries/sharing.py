"""Whether a sharing strategy reaches workers, and whether they need one."""

from __future__ import annotations

from dllint.analysis.queries import places
from dllint.interpreter.values import constants, number_of, with_defaults
from dllint.simulation import batches
from dllint.simulation.facts import Event, Loader

# Each tensor in flight holds a descriptor, and the usual limit is 1,024.
MANY_TENSORS_PER_BATCH = 200
MANY_TENSORS_IN_FLIGHT = 2048
# Torch's default `prefetch_factor`.
_PREFETCHED = 2
# Taken for a batch size that is not known.
_USUAL_BATCH = 16
# A script sets itself up within this many nested calls.
_SET_UP_DEPTH = 3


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
