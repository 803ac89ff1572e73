"""Loggers of text and of experiments: loguru, rich and TensorBoard."""

from __future__ import annotations

from dllint.interpreter.values import NONE, Args, External, Obj, Value, external
from dllint.libraries import describe, registry
from dllint.simulation.facts import Loader
from dllint.simulation.knowledge import Handle
from dllint.simulation.world import World

_LOGURU = Handle("loguru's logger", remedy="import `logger` where it is used")

describe.unpicklable(
    "a rich console", "rich.console.Console rich.progress.Progress rich.get_console", "keep it in a global"
)
describe.unpicklable(
    "a TensorBoard writer",
    "torch.utils.tensorboard.SummaryWriter torch.utils.tensorboard.writer.SummaryWriter tensorboardX.SummaryWriter",
    "write from the parent, and leave it out of `__getstate__`",
)
describe.plain("loguru.logger.bind loguru.logger.opt loguru.logger.patch")(lambda m, args: external("loguru.logger"))


@registry.function("loguru.logger.remove loguru.logger.configure")
def _remove_sinks(world: World, name: str, args: Args) -> Value:
    world.state[_remove_sinks] = True
    return NONE


@describe.judge("loguru.logger")
def _with_default_sink(world: World, loader: Loader, logger: Obj | External) -> Handle | None:
    """It starts with a sink on stderr. Those that replace it can be pickled if they have `enqueue=True`."""
    return None if _remove_sinks in world.state else _LOGURU
