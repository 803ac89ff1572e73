"""Hugging Face's datasets. A table runs `map` at once and is never divided. A stream keeps it, and divides itself."""

from __future__ import annotations

from dllint.interpreter import calls, iteration
from dllint.interpreter.values import (
    FALSE,
    INTERCHANGEABLE,
    NONE,
    Args,
    Obj,
    Value,
    constants,
    join,
    objects,
    present,
    with_defaults,
)
from dllint.libraries import describe, registry
from dllint.libraries.describe import each, exported
from dllint.libraries.registry import LAST_RESORT
from dllint.libraries.torch import cuda
from dllint.simulation import datasets, knowledge, pipelines
from dllint.simulation.pipelines import SOURCE, Traversal
from dllint.simulation.world import World

TABLE, STREAM = "hf-table", "hf-stream"
# Plain data, so that a loop over a part of it is no stream that may divide itself.
_ROW = "hf-row"
# The name of a dict of tables or streams. Its methods apply to each split, so one object stands for them all.
_SPLITS = "datasets.DatasetDict"
_FORMAT = "datasets.formatting.TorchFormatter"
_OF_BOTH = """map filter shuffle shard take skip repeat batch add_column rename_column rename_columns remove_columns
    select_columns cast cast_column"""
_OF_TABLES = "select sort flatten flatten_indices class_encode_column train_test_split"
_TABLE_MAKERS = "from_dict from_list from_pandas from_polars from_csv from_json from_parquet from_text from_file"

knowledge.SELF_SHARDING.append("datasets.")
knowledge.TABLES.add(TABLE)
INTERCHANGEABLE.add(_ROW)


def _table(world: World, args: Args, transform: Value = (), *, has_splits: bool = False) -> Value:
    world.m.note_selecting(args.site, *args.values())
    table = world.m.obj(TABLE, args.site)
    table.name, table.args = _SPLITS if has_splits else "datasets.Dataset", args
    world.m.store(table, "transform", transform)
    return (table,)


def _stream(world: World, name: str, args: Args, source: Value = ()) -> Value:
    return (pipelines.stage(world, STREAM, name, args, source),)


@registry.function("datasets.*.load_dataset")
def _load(world: World, name: str, args: Args) -> Value:
    asked = args.get(None, "streaming") or (world.m.unknown() if args.more_keywords else FALSE)
    is_streamed, split = world.m.assumptions.truth(asked), args.get(4, "split")
    if (is_streamed is None and not world.m.assumptions.truth(with_defaults(asked))) or objects(split, "list", "tuple"):
        return ()
    if is_streamed is False:
        return _table(world, args, has_splits=not split or None in constants(split))
    return _stream(world, "datasets.load_dataset", args)


@registry.function(exported(each("datasets", f"{_TABLE_MAKERS} from_generator load_from_disk")))
def _make(world: World, name: str, args: Args) -> Value:
    *_, owner, maker = name.split(".")
    if owner == "IterableDataset":
        return _stream(world, name, args)
    if maker == "from_generator":
        return _table(world, args.replacing([], {}))
    return _table(world, args, has_splits=owner != "Dataset")


@registry.function(exported(each("datasets", "interleave_datasets concatenate_datasets")))
def _combine(world: World, name: str, args: Args) -> Value:
    parts = iteration.items_of(world.m, args.get(0, "datasets", "dsets"), args.site)
    if objects(parts, STREAM):
        return _stream(world, name, args.replacing([], {}), parts)
    return _table(world, args) if len(objects(parts, TABLE)) == len(parts) else ()


@registry.function("datasets.*.split_dataset_by_node")
def _split_by_node(world: World, name: str, args: Args) -> Value:
    rest = args.replacing(args.positional[1:], {key: it for key, it in args.keywords.items() if key != "dataset"})
    return calls.call_method(world.m, args.get(0, "dataset"), "shard", rest)


@registry.method(TABLE, f"{_OF_BOTH} {_OF_TABLES} with_format")
def _derive_table(world: World, table: Obj, name: str, args: Args) -> Value:
    if name == "filter" and world.work is not None:
        calls.call(world.m, args.get(0, "function"), Args(args.site, [world.m.unknown(), world.m.unknown()]))
    transform = table.fields.get("transform", ()) if name != "with_format" else _format(world, args)
    return _table(world, args, transform, has_splits=table.name == _SPLITS or name == "train_test_split")


def _format(world: World, args: Args) -> Value:
    """A format with a device stands where a transform would, since each replaces the other."""
    if not (device := args.get(None, "device")):
        return ()
    made = world.m.obj("wrapper", args.site)
    made.name, made.default = _FORMAT, device
    return (made,)


def _place_row(world: World, transform: Obj, name: str, args: Args) -> Value:
    if transform.name == _FORMAT and transform.site is not None:
        cuda.note_placing(world, transform.default, transform.site)
    return ()


registry.METHODS["wrapper", "__call__"].insert(0, _place_row)


@registry.method(TABLE, "with_transform")
def _with_transform(world: World, table: Obj, name: str, args: Args) -> Value:
    return _table(world, args, args.get(0, "transform"), has_splits=table.name == _SPLITS)


@registry.method(TABLE, "set_format reset_format")
def _set_format(world: World, table: Obj, name: str, args: Args) -> Value:
    world.m.store(table, "transform", _format(world, args))
    return NONE


@registry.method(TABLE, "__getitem__")
def _index(world: World, table: Obj, name: str, args: Args) -> Value:
    if table.name != _SPLITS or world.work is not None:
        return datasets.get_item(world, table, args)
    # Each split has a transform of its own.
    key = "split", *constants(args.get(0))
    if not constants(args.get(0)) or key not in (table.members or {}):
        table.members = (table.members or {}) | {key: _table(world, args, table.fields.get("transform", ()))}
    return (table.members or {})[key]


@registry.method(TABLE, "__setitem__")
def _replace_split(world: World, table: Obj, name: str, args: Args) -> Value:
    table.members = (table.members or {}) | {("split", *constants(args.get(0))): args.get(1)}
    return NONE


@registry.method(TABLE, "__iter__ iter")
def _rows(world: World, table: Obj, name: str, args: Args) -> Value:
    def row() -> Value:
        datasets.get_item(world, table, args.replacing([world.m.unknown()], {}))
        return world.m.unknown((table,))

    return (iteration.iterator(world.m, row, args.site, (table,)),)


@registry.method(TABLE, "to_iterable_dataset")
def _to_stream(world: World, table: Obj, name: str, args: Args) -> Value:
    return _stream(world, f"datasets.{name}", args.replacing([], {}))


@registry.method(STREAM, f"{_OF_BOTH} with_format decode reshard")
def _add_stage(world: World, stream: Obj, name: str, args: Args) -> Value:
    return _stream(world, f"datasets.{name}", args, (stream,))


@registry.method(STREAM, "__getitem__")
def _split(world: World, stream: Obj, name: str, args: Args) -> Value:
    return (stream,)


@registry.method(STREAM, "iter")
def _undivided_batches(world: World, stream: Obj, name: str, args: Args) -> Value:
    return pipelines.iterate(world, stream, args.site, divides=False)


@describe.pipeline(STREAM)
def _run(traversal: Traversal, stage: Obj) -> Value:
    m, role, args = traversal.world.m, pipelines.role(stage), stage.args
    assert args is not None
    if SOURCE in stage.fields:
        if role == "shard":
            items, earlier = pipelines.divisions_in(traversal.world, lambda: traversal.items(stage.fields[SOURCE]))
            if pipelines.divisions_in(traversal.world, lambda: _select(traversal, args))[1] and earlier:
                traversal.world.emit("divide-again", args.site, stage)
            return items
        items = traversal.items(stage.fields[SOURCE])
        traversal.apply(datasets.callables(args.get(0, "function")) if role in ("map", "filter") else (), items, stage)
        return items

    def read_shards() -> Value:
        _select(traversal, args)
        if role != "from_generator":
            return m.unknown(kind=_ROW)
        given = Args(args.site)
        given.more_keywords = m.unknown()
        return iteration.items_of(m, calls.call(m, args.get(0, "generator"), given), args.site)

    return traversal.share(stage, read_shards)


def _select(traversal: Traversal, args: Args) -> Value:
    traversal.world.m.note_selecting(args.site, *args.values())
    return ()


@registry.method(f"{LAST_RESORT} {TABLE}", "set_transform")
@registry.method(LAST_RESORT, "with_transform")
def _keep_transform(world: World, dataset: Obj, name: str, args: Args) -> Value:
    """These names are the library's own, so they count also where we did not see the dataset made."""
    transform = args.get(0, "transform")
    if dataset.cls is not None or not transform:
        return ()
    if name == "with_transform":
        return datasets.wrap(world, "datasets.Dataset", args.replacing([], {"transform": transform}))
    for table in (dataset, *objects(present(join((dataset.members or {}).values())), TABLE)):
        world.m.write(table, "transform", transform)
    return NONE


@registry.method(LAST_RESORT, "__getitem__")
def _transformed(world: World, dataset: Obj, name: str, args: Args) -> Value:
    return datasets.get_item(world, dataset, args) if "transform" in dataset.fields else ()
