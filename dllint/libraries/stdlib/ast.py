"""`literal_eval`, with which config code turns the text of a value into the value."""

from __future__ import annotations

import ast
import warnings

from dllint.interpreter.bounds import LONGEST_STRING
from dllint.interpreter.values import Args, Value, only_constant, placed
from dllint.libraries import describe, registry
from dllint.simulation.world import World


@registry.function("ast.literal_eval")
def _literal(world: World, name: str, args: Args) -> Value:
    text = only_constant(args.get(0))
    if text is None or not isinstance(text.value, str) or len(text.value) > LONGEST_STRING:
        return ()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            value = ast.literal_eval(text.value)
    except (SyntaxError, ValueError, TypeError, MemoryError):
        return world.m.raising(args.site)
    return placed(value, text.site) if value is None or isinstance(value, str | int | float) else ()


describe.converts("records", "ast.literal_eval")
