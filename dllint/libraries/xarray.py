"""xarray. A dataset is opened lazily and can be pickled, so only asking for a variable's values brings data in."""

from __future__ import annotations

from dllint.interpreter.values import Args, Obj, Value, constants, objects, tags_of
from dllint.libraries import describe, registry
from dllint.simulation import contents
from dllint.simulation.world import World

_LAZY = "xarray"
# The usual names of coordinates, which have one number for each step along an axis.
_COORDINATES = frozenset("time valid_time lat latitude lon longitude level lev depth height x y".split())
_SELECTING = "__getitem__ get sel isel transpose squeeze rename sortby to_array to_dataarray"


@registry.function(describe.each("xarray", "open_dataset open_mfdataset open_dataarray open_zarr"))
def _open(world: World, name: str, args: Args) -> Value:
    opened = world.m.obj(_LAZY, args.site, tags_of(*args.values()))
    opened.name, opened.args = name, args
    if world.work is not None:
        world.emit("open", args.site, None, name, args.get(0))
    return (opened,)


@registry.method(_LAZY, _SELECTING)
def _select(world: World, whole: Obj, name: str, args: Args) -> Value:
    if name in ("__getitem__", "get") and _COORDINATES.intersection(constants(args.get(0))):
        return world.m.unknown()
    return (whole.with_tags(tags_of(*args.values())),)


@registry.attribute(_LAZY, "values")
def _values(world: World, variable: Obj, name: str) -> Value:
    assert variable.args is not None
    given = Args(world.m.site(world.m.statement), variable.args.positional[:1])
    loaded = contents.read(world, "array", variable.name, given)
    objects(loaded)[0].tags |= variable.tags
    return loaded


registry.method(_LAZY, "to_numpy")(lambda world, variable, name, args: _values(world, variable, name))
