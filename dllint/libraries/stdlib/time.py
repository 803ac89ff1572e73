"""The clock, which gives workers that start together one seed if it is read in whole seconds."""

from __future__ import annotations

from collections.abc import Hashable

from dllint.interpreter.values import Args, Obj, Value, constants, tags_of
from dllint.libraries import registry
from dllint.simulation.facts import SECONDS
from dllint.simulation.world import World

_CLOCKS = ("time.time", "time.monotonic", "time.strftime", "timestamp", "strftime")


def _tags_in_seconds(value: Value) -> frozenset[Hashable]:
    """The tags that the value has once its fraction is cut off. A clock that was scaled up keeps its own."""
    reading = value[0] if len(value) == 1 else None
    if isinstance(reading, Obj) and reading.args is not None and reading.name in _CLOCKS:
        return tags_of(value) if "%f" in str(constants(reading.args.get(0))) else frozenset({SECONDS})
    if isinstance(reading, Obj) and reading.operator in ("+", "-", "%"):
        return frozenset().union(*map(_tags_in_seconds, reading.sources))
    return tags_of(value)


@registry.function("builtins.int builtins.round math.floor")
def _whole(world: World, name: str, args: Args) -> Value:
    if world.work is None or args.get(1) or SECONDS not in (tags := _tags_in_seconds(args.get(0))):
        return ()
    return (world.m.obj("number", args.site, tags),)


@registry.attribute("unknown", "second")
def _second(world: World, moment: Obj, name: str) -> Value:
    is_now = moment.name.startswith("datetime.") and moment.name.endswith("now")
    return (world.m.obj("number", None, [SECONDS]),) if is_now and world.work is not None else ()
