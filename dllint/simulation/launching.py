"""Pools, processes and ranks, and the code that runs in them."""

from __future__ import annotations

from dllint.interpreter import calls, containers, iteration
from dllint.interpreter.values import FALSE, NONE, Args, Function, Obj, Value, const, constants, join, objects
from dllint.simulation import knowledge
from dllint.simulation.knowledge import Launcher
from dllint.simulation.world import World

_MAPPING_METHODS = frozenset({"map", "imap", "imap_unordered", "map_async", "starmap", "starmap_async"})
_APPLYING_METHODS = frozenset({"submit", "apply", "apply_async"})
# The kind of a result that is still to come. Its `default` is that result.
FUTURE = "future"


def pool(world: World, kind: str, name: str, args: Args) -> Obj:
    pool = world.m.obj(kind, args.site)
    pool.name, pool.args = name, args
    return pool


def create(world: World, name: str, launcher: Launcher, args: Args, context: Value) -> Value:
    m = world.m
    made = pool(world, launcher.kind, name, args)
    made.default = context or const(launcher.start_method or None)
    if launcher.at_once:
        _launch(world, made, args)
    if launcher.kind == "ranks":
        extra = iteration.listed(m, args.get(1, "args"))
        given = Args(args.site, [m.unknown(kind="number"), *(extra or ())])
        given.more_positional = m.unknown() if extra is None and args.get(1, "args") else ()
        run_in(world, made, args.get(0, "fn"), given)
    elif launcher.kind == "map":
        return method(world, made, "map", args)
    return (made,)


def launcher_of(obj: Obj) -> Launcher | None:
    return knowledge.LAUNCHERS.get(obj.name)


def _launch(world: World, launched: Obj, args: Args) -> None:
    world.emit("launch", args.site, launched, launched.name, context=launched.default)


def run_in(world: World, host: Obj, function: Value, args: Args) -> Value:
    m, launcher = world.m, launcher_of(host)
    if launcher is None or world.work is not None:
        return calls.call(m, function, args)
    assert host.args is not None and host.site is not None
    step = m.step("process", host.site)
    daemon = host.fields.get("daemon") or host.args.get(None, "daemon") or FALSE
    step.daemonic, step.over = launcher.daemonic or m.assumptions.truth(daemon) is True, (host,)
    # A child keeps the start method by which it was started.
    before = world.process.fields["start method"]
    chosen = join([host.default, *(context.default for context in objects(host.default, "context"))])
    if any(constants(chosen)):
        world.process.fields["start method"] = join(map(const, world.start_methods(host.default)))
    world.emit("task", args.site, host, value=function)
    with m.inside(step):
        result = calls.call(m, function, args)
    world.process.fields["start method"] = before
    return result


def method(world: World, receiver: Obj, name: str, args: Args) -> Value:
    m, launcher = world.m, launcher_of(receiver)
    assert receiver.args is not None
    if receiver.kind == "process" and name == "start":
        _launch(world, receiver, args)
        given = Args(args.site, iteration.listed(m, receiver.args.get(3, "args")) or ())
        run_in(world, receiver, receiver.args.get(1, "target"), given)
        return NONE
    if name not in _MAPPING_METHODS and name not in _APPLYING_METHODS:
        return ()
    if launcher is not None and not launcher.at_once:
        _launch(world, receiver, receiver.args)
    if name == "submit":
        given = args.replacing(args.positional[1:])
    elif name in _APPLYING_METHODS:
        given = Args(args.site, iteration.listed(m, args.get(1, "args")) or ())
    else:
        items = [iteration.items_of(m, source, args.site) for source in args.positional[1:2]]
        given = Args(args.site, iteration.listed(m, join(items)) or () if name.startswith("star") else items)
    with m.inside(m.step("loop" if name in _MAPPING_METHODS else "branch", args.site)):
        result = run_in(world, receiver, args.get(0, "func", "fn"), given)
    if name in _MAPPING_METHODS:
        result = (containers.collection(m, "list", result, args.site),)
    if name != "submit" and not name.endswith("async"):
        return result
    future = m.obj(FUTURE, args.site)
    future.default = result
    return (future,)


def call_openly(world: World, name: str, args: Args) -> Value:
    """A function that calls its first argument, with arguments that we do not know."""
    for entry in args.get(0):
        if isinstance(entry, Function):
            given = calls.open_arguments(world.m, entry)
            given.site = args.site
            calls.call_function(world.m, entry, given)
    return world.m.unknown()
