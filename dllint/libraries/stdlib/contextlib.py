"""`contextlib`."""

from __future__ import annotations

from dllint.interpreter import calls
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import ANY, Args, Obj, Value, join
from dllint.libraries import describe, registry
from dllint.simulation.world import World

describe.plain("contextlib.closing contextlib.nullcontext")(lambda m, args: args.get(0))
describe.plain("contextlib.ExitStack")(lambda m, args: (m.obj("exit-stack", args.site),))


@registry.method("exit-stack", "enter_context")
def _enter(world: World, stack: Obj, name: str, args: Args) -> Value:
    world.m.store(stack, ANY, join([stack.fields.get(ANY, ()), args.get(0)]))
    return calls.enter(world.m, args.get(0), args.site)


@registry.method("exit-stack", "close pop_all")
def _empty(world: World, stack: Obj, name: str, args: Args) -> Value:
    world.m.store(stack, ANY, ())
    return ()


@describe.plain("contextlib.suppress")
def suppress(m: Machine, args: Args) -> Value:
    manager = m.obj("suppress", args.site)
    manager.default = join(args.positional)
    return (manager,)
