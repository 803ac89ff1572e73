"""Threads and their locks."""

from __future__ import annotations

from dllint.interpreter.values import (
    Args,
    Value,
)
from dllint.libraries import describe, registry
from dllint.libraries.describe import each
from dllint.simulation import knowledge, launching
from dllint.simulation.knowledge import Handle
from dllint.simulation.world import World

describe.handle("lock", Handle("a thread lock"), "threading.Lock threading.RLock", is_file=False)
describe.handle(
    "thread-state",
    Handle("an object that holds a thread lock"),
    each("threading", "Event Condition Semaphore local Thread") + " queue.Queue",
    is_file=False,
)
knowledge.HANDLES["thread-pool"] = Handle("a pool of threads")
registry.method("thread-pool")(launching.method)


@registry.function("multiprocessing.pool.ThreadPool multiprocessing.dummy.Pool concurrent.futures.ThreadPoolExecutor")
def _thread_pool(world: World, name: str, args: Args) -> Value:
    return (launching.pool(world, "thread-pool", name, args),)
