"""Networks, and the calls by which a program learns from a batch, or shows that it does not."""

from __future__ import annotations

from dllint.interpreter.values import Args, Obj, Value
from dllint.libraries import registry
from dllint.libraries.registry import EVERY_OBJECT
from dllint.simulation import knowledge
from dllint.simulation.world import World

knowledge.NETWORK_BASES.update(("torch.Module", "torch.Sequential", "torch.ModuleList", "torch.ModuleDict"))


@registry.function("torch.autograd.backward")
def _backward(world: World, name: str, args: Args) -> Value:
    world.emit("optimise", args.site)
    return ()


@registry.method(EVERY_OBJECT, "backward manual_backward zero_grad step")
def _optimise(world: World, receiver: Obj, name: str, args: Args) -> Value:
    """Schedulers, profilers and environments have a `step` too, so that one counts only on an optimiser."""
    if name != "step" or receiver.name.rpartition(".")[0] == "torch.optim":
        world.emit("optimise", args.site, receiver)
    return ()


@registry.observer("no_grad inference_mode")
def _infer(world: World, name: str, receiver: Obj | None, args: Args) -> None:
    world.emit("infer", args.site)
