"""`contextlib`."""

from __future__ import annotations

from dllint.interpreter import calls
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import Args, Value, join
from dllint.libraries import describe, registry

describe.plain("contextlib.closing contextlib.nullcontext")(lambda m, args: args.get(0))
describe.plain("contextlib.ExitStack")(lambda m, args: (m.obj("exit-stack", args.site),))
registry.method("exit-stack", "enter_context")(
    lambda world, it, name, args: calls.enter(world.m, args.get(0), args.site)
)


@describe.plain("contextlib.suppress")
def suppress(m: Machine, args: Args) -> Value:
    manager = m.obj("suppress", args.site)
    manager.default = join(args.positional)
    return (manager,)
