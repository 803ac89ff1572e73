"""`os`, `sys`, `pathlib` and `glob`. A path is kept as its text, and a relative one starts at the project's root."""

from __future__ import annotations

import posixpath
from collections.abc import Callable

from dllint.configs.files import YAML_SUFFIXES
from dllint.interpreter import calls, containers, strings
from dllint.interpreter.machine import Machine
from dllint.interpreter.strings import text_pattern
from dllint.interpreter.values import (
    COMPARED_BY_LIBRARIES,
    NONE,
    Args,
    Obj,
    Value,
    const,
    constants,
    join,
    objects,
    present,
    usual,
)
from dllint.libraries import describe, registry
from dllint.libraries.registry import LAST_RESORT
from dllint.simulation import contents, knowledge
from dllint.simulation.facts import PROCESS
from dllint.simulation.knowledge import Handle
from dllint.simulation.world import World

knowledge.SUBMODULES.add("os.path")
COMPARED_BY_LIBRARIES.add("process-id")
describe.plain("sys.exit os._exit os.abort")(lambda m, args: m.unknown(kind="exit"))
describe.plain("os.cpu_count psutil.cpu_count")(lambda m, args: m.unknown(kind="positive"))
describe.plain("os.fspath os.path.abspath os.path.realpath os.path.normpath os.path.expanduser")(
    lambda m, args: strings.concatenate(m, args.positional)
)
describe.opens("generator", "glob.iglob os.walk os.fwalk heapq.merge")
describe.handle("dir-entry", Handle("a directory entry", remedy="keep its `path`"), is_file=False)
describe.unrelated("time.sleep os.nice os.sched_setaffinity")


def _parent(path: str) -> str:
    return posixpath.normpath(posixpath.join(path, ".."))


_PARTS: dict[str, Callable[[str], str]] = {
    **dict.fromkeys(("parent", "os.path.dirname"), _parent),
    **dict.fromkeys(("name", "os.path.basename"), posixpath.basename),
    "stem": lambda path: posixpath.splitext(posixpath.basename(path))[0],
    "suffix": lambda path: posixpath.splitext(path)[1],
}


@registry.function("os.path.dirname os.path.basename")
def _part_of_text(world: World, name: str, args: Args) -> Value:
    paths = constants(args.get(0))
    return join(const(_PARTS[name](str(path))) for path in paths) if len(paths) == len(args.get(0)) else ()


@registry.attribute("str", "parent parents name stem suffix")
def _part_of_path(world: World, path: Obj, name: str) -> Value:
    # A bare word may as well be a member of an enum, whose `name` is another.
    if not path.name or "*" in path.name or (name == "name" and path.name.isidentifier()):
        return ()
    if name != "parents":
        return const(_PARTS[name](path.name))
    above = [const(_parent(path.name + "/.." * count)) for count in range(path.name.count("/") + 1)]
    return (containers.sequence(world.m, "tuple", above, None),)


@describe.plain("os.path.splitext")
def _split_extension(m: Machine, args: Args) -> Value:
    """The configs that are tried in place of a flag's default are of its kind."""
    path, default = text_pattern(args.get(0)), usual(args.get(0))
    if "*" not in path:
        return (containers.sequence(m, "tuple", list(map(const, posixpath.splitext(path))), None),)
    if default is None or not str(default.value).endswith(YAML_SUFFIXES):
        return ()
    stem = m.unknown(args.get(0), kind="str")
    return (containers.sequence(m, "tuple", [stem, const(_PARTS["suffix"](str(default.value)))], None),)


def _text_of(path: Obj) -> Value:
    return const(path.name) if path.kind == "str" and path.name and "*" not in path.name else (path,)


@registry.method("str", "resolve absolute expanduser as_posix joinpath")
def _same_path(world: World, path: Obj, name: str, args: Args) -> Value:
    whole = _text_of(path)
    return strings.concatenate(world.m, [whole, *args.positional], "/") if name == "joinpath" else whole


@registry.function("os.path.join pathlib.Path")
def _path(world: World, name: str, args: Args) -> Value:
    if world.work is not None:
        world.emit("open", args.site, None, name, join(args.values()))
    return strings.concatenate(world.m, args.positional or [const(".")], "/")


@registry.variable("os.environ")
def _environment(world: World, name: str) -> Value:
    if name not in world.state:
        world.state[name] = (world.m.obj(name),)
        objects(world.state[name])[0].born = 0
    found: Value = world.state[name]
    return found


@registry.method("os.environ", "__setitem__")
def _set_variable(world: World, environment: Obj, name: str, args: Args) -> Value:
    """Only a worker's own are kept, which may tell it from the others. Users can override the rest."""
    if world.work is not None:
        world.m.store(environment, text_pattern(args.get(0)), args.get(1))
    else:
        world.emit("set-variable", args.site, name=text_pattern(args.get(0)))
    return NONE


@registry.function("os.register_at_fork")
def _at_fork(world: World, name: str, args: Args) -> Value:
    world.after_fork += args.get(None, "after_in_child")
    return NONE


@registry.method("os.environ", "get __getitem__")
def _variable(world: World, environment: Obj, name: str, args: Args) -> Value:
    key = text_pattern(args.get(0))
    if world.work is not None:
        world.emit("read-variable", args.site, name=key)
    return present(environment.fields.get(key, ())) or calls.option(world.m, f"${key}", args.get(1, "default"))


@registry.function("os.getenv")
def _getenv(world: World, name: str, args: Args) -> Value:
    return _variable(world, objects(_environment(world, "os.environ"))[0], name, args)


@registry.function("os.scandir")
def _entries(world: World, name: str, args: Args) -> Value:
    return contents.generator(world, name, args, lambda: contents.open_handle(world, "dir-entry", name, args))


@registry.function("os.getpid")
def identify(world: World, name: str, args: Args) -> Value:
    if world.work is not None:
        world.emit("identify", args.site, name=name)
    return (world.m.obj("process-id" if name == "os.getpid" else "unknown", args.site, [PROCESS]),)


@registry.method("process-id", "== !=")
def _is_same_process(world: World, first: Obj, operator: str, args: Args) -> Value:
    """Decided only in the main process. A worker may have opened its own, for an earlier sample."""
    asked = objects(args.get(0), "process-id")
    steps = (step for it in (first, *asked) for step in it.path.outwards())
    is_main = len(asked) == len(args.get(0)) and not any(step.kind in ("process", "worker") for step in steps)
    return const(operator == "==") if is_main and world.work is None else ()


@registry.method(LAST_RESORT, "__getitem__")
def _listed_name(world: World, listing: Obj, name: str, args: Args) -> Value:
    """Each index of a folder's listing gives another name, which need not hold for a list that is not known."""
    is_item = listing.name in ("os.listdir", "glob.glob") and not objects(args.get(0), "slice")
    return world.m.unknown(args.get(0), (listing,)) if is_item else ()


@registry.method(LAST_RESORT, "open glob rglob iterdir")
def _open_path(world: World, path: Obj, name: str, args: Args) -> Value:
    takes_mode = not args.positional or text_pattern(args.get(0)) in ("r", "rb", "rt")
    if not (path.kind == "str" or takes_mode or name.endswith("glob")):
        return ()
    kind = "file" if name == "open" else "generator"
    return contents.open_handle(world, kind, f"Path.{name}", args.replacing([_text_of(path), *args.positional]))


@registry.method(LAST_RESORT, "read_text read_bytes")
def _read_path(world: World, path: Obj, name: str, args: Args) -> Value:
    return contents.read(world, "text", name, args.replacing([_text_of(path)]))
