"""AnnData, and scanpy, whose readers are AnnData's."""

from __future__ import annotations

from dllint.interpreter.values import Args, Value, constants, with_defaults
from dllint.libraries import describe, registry
from dllint.simulation import contents
from dllint.simulation.world import World

_BACKED = describe.reader("an AnnData that is backed by an open HDF5 file", "anndata.backed", parts="X file")


@registry.function("anndata.*.read_h5ad scanpy.*.read_h5ad scanpy.read")
def _read(world: World, name: str, args: Args) -> Value:
    is_backed = any(constants(with_defaults(args.get(1, "backed"))))
    return contents.open_handle(world, _BACKED, name, args) if is_backed else ()
