"""zarr. Only a store in a zip file matters: it pickles, and forked workers read it through one offset."""

from __future__ import annotations

from dllint.interpreter.values import Args, Value, objects
from dllint.libraries import describe, registry
from dllint.libraries.describe import each, gives
from dllint.simulation import contents
from dllint.simulation.knowledge import Handle
from dllint.simulation.world import World

_STORE, _NODE = "zarr-zip", "zarr-zip-node"
_ZIP = Handle("a zip store", renewal="reopen", remedy="open the store in each worker", pickles=True)

describe.handle(_STORE, _ZIP, "zarr.ZipStore zarr.storage.ZipStore")
describe.handle(_NODE, _ZIP._replace(shares_offset=True, gives=gives("array", "__getitem__"), is_group=True))


@registry.function(each("zarr", "open open_array open_group open_consolidated group"))
def _open(world: World, name: str, args: Args) -> Value:
    stores = objects(args.get(0, "store"), _STORE)
    return contents.open_handle(world, _NODE, name, args, stores[0]) if stores else ()
