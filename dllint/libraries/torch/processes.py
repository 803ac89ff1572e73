"""`torch.multiprocessing`'s own functions, and `torch.distributed`."""

from __future__ import annotations

from dllint.interpreter.values import NONE, Args, Value
from dllint.libraries import describe, registry
from dllint.libraries.describe import each
from dllint.simulation.knowledge import Launcher
from dllint.simulation.world import World

describe.launcher(each("torch.multiprocessing", "spawn start_processes"), Launcher("ranks", start_method="spawn"))
# These are the same in every worker and epoch.
describe.plain(each("torch.distributed", "get_rank get_world_size"))(lambda m, args: m.unknown(kind="number"))


@registry.function("torch.multiprocessing.set_sharing_strategy")
def _set_sharing_strategy(world: World, name: str, args: Args) -> Value:
    world.emit("strategy", args.site, value=args.get(0, "new_strategy"))
    return NONE
