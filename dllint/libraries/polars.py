"""Polars. Its first query starts a pool of threads for the whole process, which a forked worker waits on for ever."""

from __future__ import annotations

from dllint.interpreter import calls
from dllint.interpreter.values import Args, Obj, Value, constants, objects
from dllint.libraries import registry
from dllint.libraries.describe import each
from dllint.simulation import knowledge
from dllint.simulation.knowledge import ForkHazard
from dllint.simulation.world import World

_FRAME, _QUERY = "polars-frame", "polars-query"
_FORMATS = ("csv", "parquet", "ipc", "ndjson")
# Of a frame's methods that give another: those that use the pool, and those that need not.
_PARALLEL = "filter sort join unique sample agg"
_SERIAL = "select with_columns with_row_index drop rename cast slice head tail limit clone group_by"

knowledge.PICKLABLE_LIBRARIES.add("polars")
knowledge.FORK_HAZARDS["polars"] = ForkHazard(
    "the parent has started Polars' threads, so this hangs in a forked worker",
    'pass `multiprocessing_context="spawn"`, or keep Polars out of either the parent or the workers',
)


def _made(world: World, kind: str, name: str, args: Args, source: Obj | None = None) -> Value:
    (made,) = objects(calls.foreign_result(world.m, name, args, source))
    made.kind = kind
    return (made,)


def _use_pool(world: World, args: Args) -> None:
    world.emit("fork-unsafe", args.site, None, "polars")


@registry.function(" ".join(f"polars.{verb}_{form}" for verb in ("read", "scan") for form in _FORMATS))
def _read(world: World, name: str, args: Args) -> Value:
    is_lazy = ".scan_" in name
    if world.work is not None:
        world.emit("open", args.site, None, name, args.get(0, "source"))
    if not is_lazy:
        _use_pool(world, args)
    return _made(world, _QUERY if is_lazy else _FRAME, name, args)


@registry.function(each("polars", "DataFrame LazyFrame from_arrow from_pandas from_numpy from_dict from_dicts"))
def _build(world: World, name: str, args: Args) -> Value:
    return _made(world, _QUERY if name == "polars.LazyFrame" else _FRAME, name, args)


@registry.method(f"{_FRAME} {_QUERY}", f"{_PARALLEL} {_SERIAL} lazy collect")
def _derive(world: World, source: Obj, name: str, args: Args) -> Value:
    if name == "collect" or (source.kind == _FRAME and name in _PARALLEL.split()):
        _use_pool(world, args)
    return _made(world, {"lazy": _QUERY, "collect": _FRAME}.get(name, source.kind), name, args, source)


@registry.method(_FRAME, "write_parquet write_csv to_numpy")
def _convert(world: World, frame: Obj, name: str, args: Args) -> Value:
    """A single column becomes an array without a copy, and so without threads."""
    if name != "to_numpy" or (world.work is not None and frame.name not in ("select", "polars.from_numpy")):
        _use_pool(world, args)
    return ()


@registry.method(_FRAME, "__getitem__")
def _rows(world: World, frame: Obj, name: str, args: Args) -> Value:
    index = args.get(0)
    numbers = [it for it in constants(index) if isinstance(it, int)]
    if len(numbers) + len(objects(index, "number", "slice")) < len(index):
        return ()
    rows = _made(world, _FRAME, name, args, frame)
    objects(rows)[0].name = frame.name
    return rows
