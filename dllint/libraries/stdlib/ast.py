"""`literal_eval`, with which config code turns the text of a value into the value."""

from __future__ import annotations

import ast
import warnings

from dllint.interpreter import containers
from dllint.interpreter.bounds import LONGEST_STRING
from dllint.interpreter.values import Args, Site, Value, only_constant, placed
from dllint.libraries import describe, registry
from dllint.simulation import config_values
from dllint.simulation.world import World


@registry.function("ast.literal_eval")
def _literal_eval(world: World, name: str, args: Args) -> Value:
    spelled = literal(world, args.get(0), args.site)
    return world.m.raising(args.site) if spelled is None else spelled


def literal(world: World, given: Value, site: Site) -> Value | None:
    """What a known string spells. None where it is no literal, and empty where that is not known."""
    text = only_constant(given)
    if text is None or not isinstance(text.value, str) or len(text.value) > LONGEST_STRING:
        return ()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            value = ast.literal_eval(text.value)
    except (SyntaxError, ValueError, TypeError, MemoryError):
        return None
    return _as_value(world, value, text.site, site)


def _as_value(world: World, value: object, written: Site | None, site: Site) -> Value:
    if value is None or isinstance(value, str | int | float):
        return placed(value, written)
    if not isinstance(value, list | tuple):
        return ()
    items = [_as_value(world, item, written, site) or world.m.unknown() for item in value]
    made = config_values.container(world, type(value).__name__, site)
    containers.fill(world.m, made, items)
    return (made,)


describe.converts("records", "ast.literal_eval")
