"""h5py."""

from __future__ import annotations

from dllint.interpreter import containers, iteration
from dllint.interpreter.values import Args, Obj, Value
from dllint.libraries import describe, registry
from dllint.libraries.describe import gives
from dllint.simulation import contents, knowledge
from dllint.simulation.knowledge import Handle
from dllint.simulation.world import World

_OF_A_GROUP = gives("hdf5-dataset", "get require_group") | gives("hdf5-view", "keys values items attrs")
_QUERIES = "visit|len|read_direct|astype|asstr|require_group"

describe.handle(
    "hdf5",
    Handle(
        "an open HDF5 file", gives=_OF_A_GROUP | {"__getitem__": "hdf5-dataset"}, renewal="restore", queries=_QUERIES
    ),
    "h5py.File",
)
describe.handle(
    "hdf5-dataset",
    Handle(
        "an HDF5 dataset",
        gives=_OF_A_GROUP | {"__getitem__": "array"},
        is_group=True,
        renewal="restore",
        queries=_QUERIES,
    ),
)
describe.handle("hdf5-view", Handle("a view into an open HDF5 file", remedy="keep `list(...)` or `dict(...)` of it"))
knowledge.COPIED_BY.update({("hdf5-view", "attrs"): "dict", ("hdf5-view", "keys"): "list"})
registry.attribute("hdf5-dataset")(contents.data_attribute)


@registry.method("hdf5-dataset", "astype asstr fields")
def _converting(world: World, dataset: Obj, name: str, args: Args) -> Value:
    """Below the file's own members, a name may as well have picked a column, which is an array."""
    is_sure = name != "astype" or (dataset.parent is not None and dataset.parent.kind == "hdf5")
    return contents.open_handle(world, dataset.kind, name, args, dataset) if is_sure else ()


@registry.method("hdf5-view", "__iter__")
def _members(world: World, view: Obj, name: str, args: Args) -> Value:
    if view.name not in ("values", "items") or view.parent is None:
        return ()
    m, key = world.m, world.m.unknown(kind="str")
    member = contents.open_handle(world, "hdf5-dataset", "h5py.Dataset", Args(args.site, [key]), view.parent)
    item = member if view.name == "values" else (containers.sequence(m, "tuple", [key, member], None),)
    return (iteration.iterator(m, lambda: item, args.site, (view,)),)
