"""Models of multiprocessing: contexts, pools, processes and ranks."""

from __future__ import annotations

from dllint.analysis.tables import processes
from dllint.analysis.tables.processes import Launcher
from dllint.analysis.world import World
from dllint.interpreter import calls, conditions, containers, iteration
from dllint.interpreter.values import FALSE, NONE, Args, Function, Obj, Value, const, constants, join, objects


def call(world: World, name: str, args: Args) -> Value:
    m = world.m
    module, _, function = name.rpartition(".")
    if name in processes.LAUNCHERS:
        return _create(world, name, processes.LAUNCHERS[name], args, args.get(None, "mp_context", "start_method"))
    if name in processes.THREAD_POOLS:
        return (_pool(world, "thread-pool", name, args),)
    if name in processes.ENTRY_CALLERS:
        for entry in m.force(args.get(0)):
            if isinstance(entry, Function):
                calls.call_function(m, entry, calls.open_arguments(m, entry))
        return m.unknown()
    if name in processes.PROCESS_IDENTITY and world.work is not None:
        world.emit("identify", args.site, name=name)
    if module not in processes.MULTIPROCESSING:
        return ()
    if function == "get_context":
        context = m.obj("context", args.site)
        context.default = m.force(args.get(0, "method")) or NONE
        return (context,)
    if function == "set_start_method":
        doubts = [world.run.text(step.site) for step in m.path.outwards() if step.kind == "branch"]
        asks_first = bool(doubts) and "start_method" in doubts[0] and len(doubts) == 1
        world.set_start_method(m.force(args.get(0, "method")), for_certain=asks_first)
        return NONE
    if function == "set_sharing_strategy":
        world.emit("strategy", args.site, value=m.force(args.get(0, "new_strategy")))
        return NONE
    return (m.obj("shared", args.site),) if function in ("Value", "Array", "Queue", "RawValue", "RawArray") else ()


def _pool(world: World, kind: str, name: str, args: Args) -> Obj:
    pool = world.m.obj(kind, args.site)
    pool.name, pool.args = name, args
    return pool


def _create(world: World, name: str, launcher: Launcher, args: Args, context: Value) -> Value:
    m = world.m
    made = _pool(world, launcher.kind, name, args)
    made.default = context or const(launcher.start_method or None)
    if launcher.at_once:
        _launch(world, made, args)
    if launcher.kind == "ranks":
        extra = iteration.listed(m, m.force(args.get(1, "args")))
        given = Args(args.site, [m.unknown(kind="number"), *(extra or ())])
        given.more_positional = m.unknown() if extra is None and args.get(1, "args") else ()
        _run_in(world, made, args.get(0, "fn"), given)
    elif launcher.kind == "map":
        return method(world, made, "map", args)
    return (made,)


def launcher_of(obj: Obj) -> Launcher | None:
    return processes.LAUNCHERS.get(obj.name)


def _launch(world: World, launched: Obj, args: Args) -> None:
    world.emit("launch", args.site, launched, launched.name, start_methods=world.start_methods(launched.default))


def _run_in(world: World, host: Obj, function: Value, args: Args) -> Value:
    m, launcher = world.m, launcher_of(host)
    if launcher is None or world.work is not None:
        return calls.call(m, function, args)
    assert host.args is not None and host.site is not None
    step = m.step("process", host.site)
    daemon = host.fields.get("daemon") or host.args.get(None, "daemon") or FALSE
    step.daemonic, step.over = launcher.daemonic or conditions.truth(m, daemon) is True, (host,)
    # A child keeps the start method by which it was started.
    before = world.process.fields["start method"]
    chosen = join([host.default, *(context.default for context in objects(host.default, "context"))])
    if any(constants(chosen)):
        world.process.fields["start method"] = join(map(const, world.start_methods(host.default)))
    with m.inside(step):
        result = calls.call(m, function, args)
    world.process.fields["start method"] = before
    return result


def method(world: World, receiver: Obj, name: str, args: Args) -> Value:
    m, launcher = world.m, launcher_of(receiver)
    if receiver.kind == "context" and name in processes.CONTEXT_LAUNCHERS:
        return _create(world, f"multiprocessing.{name}", processes.CONTEXT_LAUNCHERS[name], args, (receiver,))
    if receiver.kind in ("context", "manager", "shared"):
        if world.work is not None and name.startswith("get") and name != "get_lock":
            world.emit("foreign", args.site, receiver, "queue")
        return (m.obj("shared", args.site),)
    assert receiver.args is not None
    if receiver.kind == "process" and name == "start":
        _launch(world, receiver, args)
        given = Args(args.site, iteration.listed(m, receiver.args.get(3, "args")) or ())
        _run_in(world, receiver, receiver.args.get(1, "target"), given)
        return NONE
    if name not in processes.MAPPING_METHODS and name not in processes.APPLYING_METHODS:
        return ()
    if launcher is not None and not launcher.at_once:
        _launch(world, receiver, receiver.args)
    if name == "submit":
        given = args.replacing(args.positional[1:])
    elif name in processes.APPLYING_METHODS:
        given = Args(args.site, iteration.listed(m, args.get(1, "args")) or ())
    else:
        items = [iteration.items_of(m, source, args.site) for source in args.positional[1:2]]
        given = Args(args.site, iteration.listed(m, join(items)) or () if name.startswith("star") else items)
    with m.inside(m.step("loop" if name in processes.MAPPING_METHODS else "branch", args.site)):
        result = _run_in(world, receiver, args.get(0, "func", "fn"), given)
    plain = name in processes.MAPPING_METHODS and not name.endswith("async")
    return (containers.collection(m, "list", result, args.site),) if plain else m.unknown()
