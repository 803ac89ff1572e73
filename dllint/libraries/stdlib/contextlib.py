"""`contextlib`."""

from __future__ import annotations

from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    Args,
    Value,
    join,
)
from dllint.libraries import describe

describe.plain("contextlib.closing contextlib.nullcontext")(lambda m, args: args.get(0))


@describe.plain("contextlib.suppress")
def _suppress(m: Machine, args: Args) -> Value:
    manager = m.obj("suppress", args.site)
    manager.default = join(args.positional)
    return (manager,)
