"""Networks, and the calls by which a program learns from a batch, or shows that it does not."""

from __future__ import annotations

from dllint.interpreter.values import TRUE_BASES, Args, Obj, Value, join
from dllint.libraries import registry
from dllint.libraries.registry import EVERY_OBJECT
from dllint.simulation import knowledge
from dllint.simulation.world import World
from dllint.syntax import nodes as n

_HOOKS = "_forward_hooks"

knowledge.HARMLESS_RESULTS.append("torch.nn.Identity")
TRUE_BASES.add("torch.nn.Module")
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


@registry.method("instance layer wrapper", "register_forward_hook register_forward_pre_hook")
def _add_hook(world: World, module: Obj, name: str, args: Args) -> Value:
    """A module keeps its hooks, and is pickled with them. A program that keeps the handle means to remove it."""
    m = world.m
    if isinstance(m.statement, n.ExprStmt) and m.statement.value is args.site.node:
        m.write(module, _HOOKS, join([module.fields.get(_HOOKS, ()), args.get(0, "hook")]))
    return m.unknown()
