"""TensorStore. Once it has started its threads, it aborts any forked process that uses them."""

from __future__ import annotations

from dllint.interpreter import calls
from dllint.interpreter.values import Args, Obj, Value, objects
from dllint.libraries import registry
from dllint.simulation import knowledge
from dllint.simulation.knowledge import ForkHazard
from dllint.simulation.world import World

_STORE = "tensorstore"

knowledge.FORK_HAZARDS[_STORE] = ForkHazard(
    "the parent has started TensorStore's threads, so this aborts a forked worker",
    'pass `multiprocessing_context="spawn"`, or open stores only in the workers',
)


def _store(world: World, name: str, args: Args, source: Obj | None = None) -> Value:
    """It also stands for the future that gives it."""
    (made,) = objects(calls.foreign_result(world.m, name, args, source))
    made.kind = _STORE
    return (made,)


@registry.function("tensorstore.open")
def _open(world: World, name: str, args: Args) -> Value:
    world.emit("fork-unsafe", args.site, None, _STORE)
    if world.work is not None:
        world.emit("open", args.site, None, name, args.get(0, "spec"))
    return _store(world, name, args)


registry.method(_STORE, "result")(lambda world, store, name, args: (store,))
registry.method(_STORE, "__getitem__ astype")(lambda world, store, name, args: _store(world, name, args, store))


@registry.method(_STORE, "read write __setitem__")
def _transfer(world: World, store: Obj, name: str, args: Args) -> Value:
    world.emit("fork-unsafe", args.site, None, _STORE)
    return ()


def _read_as_array(world: World, name: str, args: Args) -> None:
    if name in ("numpy.array", "numpy.asarray") and objects(args.get(0), _STORE):
        world.emit("fork-unsafe", args.site, None, _STORE)


registry.WORKER_CALLS.append(_read_as_array)
