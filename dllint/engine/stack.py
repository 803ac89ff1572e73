"""Room for work that recurses as deeply as the user's code nests."""

from __future__ import annotations

import gc
import sys
import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Windows refuses 256 MB and more. The pages are reserved, not used.
_STACK_BYTES = 255 << 20
_BYTES_PER_FRAME = 5 << 10
_ONE_AT_A_TIME = threading.Lock()
_inside = threading.local()


def run_deep(work: Callable[[], T]) -> T:
    """Calls `work` on a large stack, with the garbage collector paused. The caller can still be interrupted."""
    if getattr(_inside, "flag", False):
        return work()
    results: list[T] = []
    errors: list[BaseException] = []

    def run(frames: int) -> None:
        _inside.flag = True
        with _ONE_AT_A_TIME:
            limit, collecting = sys.getrecursionlimit(), gc.isenabled()
            sys.setrecursionlimit(max(limit, frames))
            gc.disable()
            try:
                results.append(_in_one_chunk(work))
            except BaseException as error:
                errors.append(error)
            finally:
                sys.setrecursionlimit(limit)
                if collecting:
                    gc.enable()

    thread = _start(run, _STACK_BYTES)
    while thread.is_alive():
        thread.join(0.2)  # Windows delivers Ctrl-C only between waits.
    if errors:
        raise errors[0]
    return results[0]


def _in_one_chunk(work: Callable[[], T]) -> T:
    """CPython keeps frames in 16 KB chunks, and maps and unmaps one each time that a call crosses into it.

    A frame that claims a little over 8 MB gets a chunk of 16, and leaves the rest for all the calls inside it.
    """

    def call() -> T:
        return work()

    call.__code__ = call.__code__.replace(co_stacksize=1 << 20)
    return call()


def _start(run: Callable[[int], None], size: int) -> threading.Thread:
    thread = threading.Thread(target=run, args=(size // _BYTES_PER_FRAME,), daemon=True)
    usual = threading.stack_size(size)
    try:
        thread.start()
    except RuntimeError:
        if size < 16 << 20:
            raise
        return _start(run, size >> 22 << 20)
    finally:
        threading.stack_size(usual)
    return thread
