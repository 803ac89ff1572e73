"""The ways in which a program asks for its platform and its version of Python."""

from __future__ import annotations

import operator as op

from dllint.interpreter import iteration
from dllint.interpreter.values import COMPARED_BY_LIBRARIES, Args, Obj, Value, const, objects, only_constant
from dllint.libraries import registry
from dllint.simulation.systems import System
from dllint.simulation.world import World

_SYS_NAMES = {"linux": "linux", "macos": "darwin", "windows": "win32"}
_SYSTEM_NAMES = {"linux": "Linux", "macos": "Darwin", "windows": "Windows"}
_COMPARISONS = {"==": op.eq, "!=": op.ne, "<": op.lt, "<=": op.le, ">": op.gt, ">=": op.ge}

registry.variable("sys.platform")(lambda world, name: world.answer(lambda it: _SYS_NAMES[it.platform]))
registry.variable("os.name")(lambda world, name: world.answer(lambda it: "nt" if it.platform == "windows" else "posix"))
registry.function("platform.system")(lambda world, name, args: world.answer(lambda it: _SYSTEM_NAMES[it.platform]))

# All of `sys.version_info`, a slice from its start, and its second number.
COMPARED_BY_LIBRARIES.update(("python-version", "python-minor"))
registry.variable("sys.version_info")(lambda world, name: (world.m.obj("python-version"),))
registry.attribute("python-version", "major")(lambda world, it, name: const(3))
registry.attribute("python-version", "minor")(lambda world, it, name: (world.m.obj("python-minor"),))


@registry.method("python-version", "__getitem__")
def _part(world: World, version: Obj, name: str, args: Args) -> Value:
    if objects(args.get(0), "slice"):
        return (world.m.obj("python-version", args.site),)
    index = only_constant(args.get(0))
    field = {0: "major", 1: "minor"}.get(index.value) if index and isinstance(index.value, int) else None
    return world.m.libraries.attribute(version, field) if field else ()


@registry.method("python-version python-minor", " ".join(_COMPARISONS))
def _compare(world: World, version: Obj, operator: str, args: Args) -> Value:
    is_minor = version.kind == "python-minor"
    parts = [only_constant(it) for it in ([args.get(0)] if is_minor else iteration.listed(world.m, args.get(0)) or [])]
    other = tuple(part.value for part in parts if part and isinstance(part.value, int))
    if not other or len(other) != len(parts) or any(other[2:]):
        return ()

    def holds(system: System) -> bool:
        # Unless it is sliced, it goes on past the minor number, and so is above a tuple that ends there.
        own = system.python[1:] if is_minor else system.python if version.site else (*system.python, 0, 0)
        return bool(_COMPARISONS[operator](own, other))

    return world.answer(holds)
