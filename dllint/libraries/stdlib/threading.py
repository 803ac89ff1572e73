"""Threads and their locks."""

from __future__ import annotations

from dllint.interpreter import calls, iteration
from dllint.interpreter.values import NONE, Args, Obj, Value
from dllint.libraries import describe, registry
from dllint.libraries.describe import each
from dllint.simulation import knowledge, launching
from dllint.simulation.knowledge import ForkHazard, Handle
from dllint.simulation.world import World

_WITH_LOCKS = "Event Condition Semaphore BoundedSemaphore Barrier Thread Timer current_thread main_thread"
_QUEUES = "Queue LifoQueue PriorityQueue SimpleQueue"

describe.tool("thread-local storage", "threading.local")
describe.handle(
    "lock",
    Handle("a thread lock", renewal="remake"),
    "threading.Lock threading.RLock _thread.allocate_lock",
    is_file=False,
)
describe.handle(
    "thread-state",
    Handle("an object that holds a thread lock"),
    " ".join([each("threading", _WITH_LOCKS), each("queue", _QUEUES), "concurrent.futures.Future sched.scheduler"]),
    is_file=False,
)
knowledge.HANDLES["thread-pool"] = Handle("a pool of threads", renewal="restore")
knowledge.HANDLES[launching.FUTURE] = Handle("the pending result of a pool", remedy="keep the result itself")
registry.method("thread-pool")(launching.method)
registry.method(launching.FUTURE, "result get")(lambda world, future, name, args: future.default)
describe.plain("concurrent.futures.as_completed")(lambda m, args: args.get(0, "fs"))
describe.fork_unsafe(
    "thread-pool",
    ForkHazard(
        "this pool's threads stayed in the parent, so a forked worker waits here for ever",
        "make the pool in each worker",
        is_renewable=False,
    ),
    "map submit imap imap_unordered starmap apply",
)


@registry.function("multiprocessing.pool.ThreadPool multiprocessing.dummy.Pool concurrent.futures.ThreadPoolExecutor")
def _thread_pool(world: World, name: str, args: Args) -> Value:
    return (launching.pool(world, "thread-pool", name, args),)


@registry.method("thread-state", "start")
def _start(world: World, thread: Obj, name: str, args: Args) -> Value:
    made = thread.args
    if made is None or not (target := made.get(1, "target")):
        return ()
    given = Args(args.site, iteration.listed(world.m, made.get(3, "args")) or ())
    given.more_keywords = world.m.unknown() if made.get(4, "kwargs") else ()
    calls.call(world.m, target, given)
    return NONE


@registry.method("threading.Thread", "start")
def _start_subclass(world: World, thread: Obj, name: str, args: Args) -> Value:
    if thread.cls is not None and thread.cls.find("run"):
        calls.call_method(world.m, (thread,), "run", Args(args.site))
    return NONE
