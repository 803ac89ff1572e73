"""pandas."""

from __future__ import annotations

from dllint.interpreter import iteration
from dllint.interpreter.values import NONE, Args, Obj, Value, const, constants, objects
from dllint.libraries import describe, registry
from dllint.libraries.describe import each, gives
from dllint.simulation import batches, contents, knowledge
from dllint.simulation.knowledge import Data, Handle
from dllint.simulation.world import World

_KEEPING = "dropna fillna reset_index set_index sample drop drop_duplicates sort_values query copy astype rename merge"
_NOT_COLUMNS = frozenset("shape size ndim empty columns index axes dtype dtypes name attrs str dt cat plot".split())
_READERS = each("pandas", "read_csv read_parquet read_json read_pickle read_table read_feather read_hdf")
_ASSIGNED = "a column is assigned"
_TEXT_READERS = ("pandas.read_csv", "pandas.read_table")
_TAKING_NUMBERS = frozenset(
    ["builtins.int", "builtins.float", *each("torch", "tensor as_tensor LongTensor FloatTensor").split()]
)
_GIVES = gives("table", f"{_KEEPING} __getitem__ values to_numpy")

knowledge.PICKLABLE_LIBRARIES.add("pandas")
describe.data(
    "table", Data("tabular data", False, _GIVES | gives("records", "tolist to_list to_dict iterrows itertuples"))
)
knowledge.PARTIAL_READS.update(("chunksize", "iterator", "nrows"))
_ROW = "itertuples"
_CHUNKS = "pandas-chunks"
describe.handle(
    _CHUNKS, Handle("an open table", gives=gives("table", "__iter__ __next__ get_chunk read"), renewal="reopen")
)
describe.reader("an open table", "pandas.HDFStore")
describe.unpicklable("an Excel writer", "pandas.ExcelWriter")
describe.unpicklable_if_named(
    "records iterator", _ROW, Handle("rows of `itertuples`", remedy='pass `name=None`, or use `to_dict("records")`')
)


@registry.function(each("pandas", "read_csv read_table read_json read_fwf read_sas read_stata"))
def _read_in_chunks(world: World, name: str, args: Args) -> Value:
    is_lazy = any(world.m.assumptions.truth(args.keywords.get(it, NONE)) for it in ("chunksize", "iterator"))
    return contents.open_handle(world, _CHUNKS, name, args) if is_lazy else ()


@registry.function("pandas.concat")
def _join_chunks(world: World, name: str, args: Args) -> Value:
    readers = objects(args.get(0), _CHUNKS)
    return contents.read(world, "table", name, args, readers[0]) if readers else ()


describe.reads("table", _READERS)
describe.converts("table", "pandas.DataFrame pandas.concat")


@registry.attribute("table")
def _column(world: World, table: Obj, name: str) -> Value:
    """`table.text` is `table["text"]`."""
    args = Args(world.m.site(world.m.statement), [const(name)])
    return () if name in _NOT_COLUMNS or name[0] == "_" else contents.data_method(world, table, "__getitem__", args)


def _has_plain_cells(world: World, read: Obj) -> bool:
    """A cell of a text file is text or one number, until the program converts it or assigns to the table."""
    if read.name not in _TEXT_READERS or (read.args and "converters" in read.args.keywords):
        return False
    return (_ASSIGNED, read) not in world.state


@registry.observer("__setitem__")
def _note_assignment(world: World, name: str, table: Obj | None, args: Args) -> None:
    if table is not None and table.kind == "table":
        world.state[_ASSIGNED, table.origin] = True


def _note_numbers(world: World, name: str, args: Args) -> None:
    for cell in batches.within(args.get(0)) if name in _TAKING_NUMBERS else ():
        if cell.operator == contents.COLUMN and cell.origin and _has_plain_cells(world, cell.origin):
            world.emit("use", args.site, cell, contents.AS_NUMBER)


registry.WORKER_CALLS.append(_note_numbers)


@registry.method("table", "itertuples iterrows")
def _rows(world: World, table: Obj, name: str, args: Args) -> Value:
    """The class of a named row is made on the spot, so pickle cannot find it."""
    records = contents.data_method(world, table, name, args)
    is_named = name == "itertuples" and constants(args.get(1, "name")) != [None]

    def draw() -> Value:
        row = iteration.items_of(world.m, records, args.site)
        if is_named:
            row = contents.derive(world, "records", objects(row)[0], args.site)
            objects(row)[0].name = _ROW
        return row

    if name == "iterrows":
        return contents.generator(world, name, args, draw)
    rows = iteration.iterator(world.m, draw, args.site)
    rows.name = _ROW if is_named else ""
    return (rows,)
