"""`torch.multiprocessing`'s own functions, and `torch.distributed`."""

from __future__ import annotations

from dllint.interpreter.values import NONE, Args, Value
from dllint.libraries import describe, registry
from dllint.libraries.describe import each
from dllint.simulation import knowledge
from dllint.simulation.facts import RANK, RANK_COUNT
from dllint.simulation.knowledge import Launcher, SetUp
from dllint.simulation.world import World

describe.launcher(each("torch.multiprocessing", "spawn start_processes"), Launcher("ranks", start_method="spawn"))
_GROUP = "torch.distributed.init_process_group"
knowledge.SET_UPS[_GROUP] = SetUp(
    "the process group",
    "read the rank and the world size in the parent, and pass them to what needs them",
)
describe.about_set_up(_GROUP, "ask-set-up", "torch.distributed.is_initialized")


@registry.function(_GROUP)
def _make_group(world: World, name: str, args: Args) -> Value:
    world.emit("set-up", args.site, name=_GROUP)
    return NONE


@registry.function(each("torch.distributed", "get_rank get_world_size"))
def _place_in_group(world: World, name: str, args: Args) -> Value:
    """It is the same in every worker and epoch."""
    number = world.m.obj("number")
    number.name = RANK if name.endswith("rank") else RANK_COUNT
    if world.work is not None:
        number.tags = frozenset([number.name])
        world.emit("use-set-up", args.site, name=_GROUP)
    return (number,)


@registry.function("torch.multiprocessing.set_sharing_strategy")
def _set_sharing_strategy(world: World, name: str, args: Args) -> Value:
    world.emit("strategy", args.site, value=args.get(0, "new_strategy"))
    return NONE
