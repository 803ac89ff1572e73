"""Progress bars."""

from __future__ import annotations

from dllint.interpreter import builtin_functions
from dllint.interpreter.values import Args, Atom, Obj, Value, constants, objects
from dllint.libraries import describe, registry
from dllint.simulation.knowledge import Handle, Launcher
from dllint.simulation.world import World

_BAR = "tqdm"

describe.passes_through("rich.track")
describe.unpicklable_if_named("range", _BAR, Handle("a progress bar", remedy="keep what it wraps, or a local variable"))
describe.launcher("tqdm.contrib.concurrent.process_map", Launcher("map"))


@registry.function("tqdm.*.tqdm tqdm.*.tqdm_notebook tqdm.*.trange")
def _bar(world: World, name: str, args: Args) -> Value:
    """It stands for what it wraps, so that a loop over a loader is still seen as one."""
    wrapped = args.get(0, "iterable")
    if name.endswith("trange") or not wrapped or constants(wrapped) == [None]:
        wrapped = builtin_functions.call(world.m, "builtins.range", args.replacing(args.positional, {}))
    for loader in (it for it in objects(wrapped) if it in world.loaders):
        world.emit("progress-bar", args.site, loader)
    bars: dict[Atom, Obj] = {it: it.with_tags(it.tags) for it in objects(wrapped, "range")}
    for bar in bars.values():
        bar.name, bar.site = _BAR, args.site
    return tuple(bars.get(atom, atom) for atom in wrapped)
