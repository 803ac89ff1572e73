"""`multiprocessing`, which torch exports too, and `concurrent.futures`."""

from __future__ import annotations

from dllint.interpreter import attributes, containers
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    NONE,
    NOT_BUILTIN_CONTAINERS,
    STATEFUL_KINDS,
    TRACED_MANAGERS,
    Args,
    External,
    Obj,
    Value,
    const,
    constants,
    join,
    objects,
    present,
)
from dllint.libraries import describe, registry
from dllint.libraries.describe import each
from dllint.libraries.stdlib.collections import ORDERED
from dllint.libraries.stdlib.os import identify
from dllint.project.settings import START_METHODS
from dllint.project.versions import VersionRange
from dllint.simulation import building, knowledge, launching
from dllint.simulation.facts import ONLY_ONCE, SHARED, Loader
from dllint.simulation.knowledge import Handle, Launcher
from dllint.simulation.world import World

_POOL = Launcher("pool", daemonic=True, threaded="multiprocessing.pool.ThreadPool")
_OF_A_CONTEXT = {
    "Pool": _POOL,
    "Process": Launcher("process", at_once=False, threaded="threading.Thread"),
    "Manager": Launcher("manager"),
}
_WITH_SEMAPHORES = (
    "Value Array Queue SimpleQueue JoinableQueue Lock RLock Event Condition Semaphore BoundedSemaphore Barrier"
)
_MADE_FOR_FORK = Handle("a lock that was made for fork", remedy="make it from the context that starts the workers")
# Importing these teaches multiprocessing to send the views of a plain dict as lists.
_IMPORTING_MANAGERS = ("multiprocessing.managers", "monai", "boto3.s3.transfer", "s3transfer")
knowledge.MULTIPROCESSING.update(("multiprocessing", "torch.multiprocessing"))


def _in_both(names: str) -> str:
    return " ".join(each(module, names) for module in sorted(knowledge.MULTIPROCESSING))


for _name, _launcher in _OF_A_CONTEXT.items():
    describe.launcher(_in_both(_name), _launcher)
describe.launcher("multiprocessing.pool.Pool", _POOL)
describe.launcher(
    "concurrent.futures.ProcessPoolExecutor concurrent.futures.process.ProcessPoolExecutor",
    Launcher("pool", at_once=False, threaded="concurrent.futures.ThreadPoolExecutor"),
)
knowledge.HANDLES["pool"] = Handle("a pool of processes")
registry.method("pool process")(launching.method)
TRACED_MANAGERS.add("shared")
NOT_BUILTIN_CONTAINERS.add("shared")
STATEFUL_KINDS.add("shared")
registry.function(_in_both("current_process parent_process"))(identify)
describe.plain(_in_both("cpu_count"))(lambda m, args: m.unknown(kind="positive"))
knowledge.HANDLES["manager"] = Handle("a Manager", remedy="keep only its `dict()` or `list()`, which keep it alive")
registry.OPERATIONS.insert(0, lambda world, operator, left, right: left if objects(left, "shared") else ())


@registry.constructor(_in_both("Process"))
def _as_base(world: World, name: str, args: Args, instance: Obj | None) -> Value:
    if instance is None:
        return ()
    world.m.store(instance, "daemon", args.get(None, "daemon"))
    return NONE


@registry.method(" ".join(map(knowledge.key_of, _in_both("Process").split())), "start")
def _start_subclass(world: World, instance: Obj, name: str, args: Args) -> Value:
    made = Args(
        instance.site or args.site, [NONE, attributes.get_attribute(world.m, (instance,), "run", args.site.node)]
    )
    if instance.cls and not instance.cls.find("daemon"):
        made.keywords["daemon"] = present(instance.fields.get("daemon", ()))
    (process,) = objects(launching.create(world, "multiprocessing.Process", _OF_A_CONTEXT["Process"], made, ()))
    process.origin = instance
    return launching.method(world, process, name, args)


@describe.plain(_in_both("get_context"))
def get_context(m: Machine, args: Args, default: Value = NONE) -> Value:
    context = m.obj("context", args.site)
    context.default = args.get(0, "method") or default
    return (context,)


@registry.function(_in_both("set_start_method"))
def _set_start_method(world: World, name: str, args: Args) -> Value:
    may_force = args.more_keywords or world.m.assumptions.truth(args.get(1, "force") or NONE) is not False
    world.emit("start-method", args.site, name="" if may_force else ONLY_ONCE, value=args.get(0, "method"))
    world.set_start_method(args.get(0, "method"))
    return NONE


@registry.function(_in_both("get_start_method"))
def _get_start_method(world: World, name: str, args: Args) -> Value:
    may_be_none = world.m.assumptions.truth(args.get(0, "allow_none"))
    return NONE if may_be_none and not world.is_start_method_chosen(NONE) else world.default_start_method()


@registry.function(_in_both("get_all_start_methods"))
def _all_start_methods(world: World, name: str, args: Args) -> Value:
    methods = ("spawn",) if world.ask(lambda system: system.platform == "windows") else START_METHODS
    return (containers.sequence(world.m, "list", list(map(const, methods)), args.site),)


@registry.method("context", " ".join(_OF_A_CONTEXT))
def _launch_in_context(world: World, context: Obj, name: str, args: Args) -> Value:
    return launching.create(world, f"multiprocessing.{name}", _OF_A_CONTEXT[name], args, (context,))


def _make_shared(world: World, name: str, args: Args, context: Value = NONE) -> Value:
    made = world.m.obj("shared", args.site)
    if name.rpartition(".")[2] in _WITH_SEMAPHORES.split() and constants(args.get(None, "lock")) != [False]:
        made.name = name.rpartition(".")[2]
        made.default = join(map(const, world.start_methods(context))) if world.is_start_method_chosen(context) else NONE
    return (made,)


registry.function(_in_both(f"{_WITH_SEMAPHORES} RawValue RawArray"))(_make_shared)
registry.method("context", _WITH_SEMAPHORES)(lambda world, it, name, args: _make_shared(world, name, args, (it,)))


@describe.judge("shared")
def _lock_for_fork(world: World, loader: Loader, shared: Obj | External) -> Handle | None:
    methods = constants(shared.default) if isinstance(shared, Obj) else []
    if methods == [None] and world.is_start_method_chosen(building.context_of(loader)):
        return _MADE_FOR_FORK._replace(platforms=("linux",), pythons=VersionRange(None, (3, 13)))
    return _MADE_FOR_FORK if methods == ["fork"] else None


@describe.judge("dict-view")
def _view(world: World, loader: Loader, view: Obj | External) -> Handle | None:
    is_ordered = isinstance(view, Obj) and view.parent is not None and view.parent.name == ORDERED
    imported = any(
        f"{it}.".startswith(tuple(f"{by}." for by in _IMPORTING_MANAGERS)) for it in world.m.imported_modules
    )
    has_manager = imported or any(it.subject and it.subject.kind == "manager" for it in world.run.seen("launch"))
    return knowledge.HANDLES["dict-view"] if is_ordered or not has_manager else None


@registry.attribute("shared", "value")
def _shared_value(world: World, receiver: Obj, name: str) -> Value:
    return (world.m.obj("number", None, [SHARED]),) if world.work is not None else ()


@registry.method("context manager shared")
def _shared(world: World, receiver: Obj, name: str, args: Args) -> Value:
    if world.work is not None and name.startswith("get") and name != "get_lock":
        world.emit("foreign", args.site, receiver, "queue")
    return (world.m.obj("shared", args.site),)
