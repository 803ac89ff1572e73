"""PyTables."""

from __future__ import annotations

from dllint.interpreter.values import Args, Obj, Value
from dllint.libraries import describe, registry
from dllint.simulation import contents
from dllint.simulation.world import World

_PLAIN_ATTRIBUTES = "shape nrows dtype ndim name title colnames filename size_in_memory chunkshape atom filters"
_FILE = describe.reader("an open PyTables file", "tables.open_file tables.File", parts="root get_node", reads="read")


@registry.attribute(f"{_FILE}-part")
def _child(world: World, node: Obj, name: str) -> Value:
    """A group's children are its attributes."""
    if name.startswith("_") or name in _PLAIN_ATTRIBUTES.split():
        return ()
    return contents.open_handle(world, node.kind, name, Args(world.m.site(world.m.statement)), node)
