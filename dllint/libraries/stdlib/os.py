"""`os`, `sys`, `pathlib` and `glob`."""

from __future__ import annotations

from dllint.interpreter import (
    calls,
    expressions,
)
from dllint.interpreter.expressions import text_pattern
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    Args,
    Obj,
    Value,
    const,
    join,
)
from dllint.libraries import describe, registry
from dllint.libraries.registry import LAST_RESORT
from dllint.simulation import contents, knowledge
from dllint.simulation.world import World

knowledge.SUBMODULES.add("os.path")
describe.plain("sys.exit os._exit os.abort")(lambda m, args: m.unknown(kind="exit"))
describe.plain("os.cpu_count psutil.cpu_count")(lambda m, args: m.unknown(kind="positive"))
describe.plain("os.fspath os.path.abspath os.path.expanduser")(
    lambda m, args: expressions.concatenate(m, args.positional)
)
describe.opens("generator", "glob.iglob os.walk os.scandir")
describe.unrelated("time.sleep os.nice os.sched_setaffinity")


@registry.function("os.path.join pathlib.Path")
def _path(world: World, name: str, args: Args) -> Value:
    if world.work is not None:
        world.emit("open", args.site, None, name, join(args.values()))
    return expressions.concatenate(world.m, args.positional or [const(".")], "/")


@describe.plain("os.getenv os.environ.get")
def _environment(m: Machine, args: Args) -> Value:
    return calls.option(m, "$" + expressions.text_pattern(args.get(0)), args.get(1, "default"))


@registry.function("os.getpid")
def identify(world: World, name: str, args: Args) -> Value:
    if world.work is not None:
        world.emit("identify", args.site, name=name)
    return ()


@registry.method(LAST_RESORT, "open glob rglob iterdir")
def _open_path(world: World, path: Obj, name: str, args: Args) -> Value:
    takes_mode = not args.positional or text_pattern(args.get(0)) in ("r", "rb", "rt")
    if not (path.kind == "str" or takes_mode or name.endswith("glob")):
        return ()
    kind = "file" if name == "open" else "generator"
    return contents.open_handle(world, kind, f"Path.{name}", args.replacing([(path,), *args.positional]))


@registry.method(LAST_RESORT, "read_text read_bytes")
def _read_path(world: World, path: Obj, name: str, args: Args) -> Value:
    return contents.read(world, "text", name, args.replacing([(path,)]))
