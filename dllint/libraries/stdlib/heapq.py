"""`heapq`. A heap is a list."""

from __future__ import annotations

from dllint.interpreter import calls
from dllint.interpreter.values import Args, Value
from dllint.libraries import describe, registry
from dllint.simulation.world import World

# By function: the list's methods that it amounts to.
_STEPS = {"heappush": "append", "heappop": "pop", "heappushpop": "append pop", "heapreplace": "append pop"}


@registry.function(describe.each("heapq", " ".join(_STEPS)))
def _change(world: World, name: str, args: Args) -> Value:
    m = world.m
    result: Value = ()
    for method in _STEPS[name.rpartition(".")[2]].split():
        given = args.get(1) if method == "append" else m.unknown()
        result = calls.call_method(m, args.get(0) or m.unknown(), method, Args(args.site, [given or m.unknown()]))
    return result
