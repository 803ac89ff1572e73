"""Does pieces of work in forked copies of this process, which start with all that it has parsed."""

from __future__ import annotations

import gc
import os
import select
import selectors
import signal
import sys
import threading
from collections.abc import Callable, Hashable
from typing import NamedTuple, NoReturn

# With more, the process that reads their results is the bottleneck.
_MOST = 8


def usable(wanted: int | None) -> int:
    """How many to have at once. Forking is unsafe on macOS, and Windows cannot."""
    if sys.platform == "linux":
        return min(wanted or len(os.sched_getaffinity(0)), _MOST)
    return 1


class _Child(NamedTuple):
    key: Hashable
    pid: int


class Forks:
    """A piece of work that fails in any way gives no bytes, and is then for the caller to do itself."""

    def __init__(self, most: int) -> None:
        self._most = most
        # By the pipe that each writes to.
        self._running: dict[int, _Child] = {}
        self.finished: dict[Hashable, bytes] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self.finished or any(child.key == key for child in self._running.values())

    @property
    def idle(self) -> int:
        return self._most - len(self._running)

    def start(self, key: Hashable, work: Callable[[], bytes]) -> None:
        pipe: tuple[int, ...] = ()
        try:
            reader, writer = pipe = os.pipe()
            pid = os.fork()
        except OSError:
            self.finished[key] = b""
            for end in pipe:
                os.close(end)
            return
        if not pid:
            _serve(work, writer, [reader, *self._running])
        os.close(writer)
        self._running[reader] = _Child(key, pid)

    def collect(self, *, wait: bool) -> None:
        """Takes the results that are ready. With `wait`, at least one."""
        with selectors.DefaultSelector() as pipes:
            for reader in self._running:
                pipes.register(reader, selectors.EVENT_READ)
            ready = [found.fd for found, _ in pipes.select(None if wait else 0)]
        for reader in ready:
            # A child writes nothing until its work is done, so the rest follows at once.
            with open(reader, "rb", closefd=False) as pipe:
                key, data = self._running[reader].key, pipe.read()
            self.finished[key] = data if self._reap(reader) else b""

    def stop(self) -> None:
        for reader, child in list(self._running.items()):
            os.kill(child.pid, signal.SIGKILL)
            self._reap(reader)
        self.finished.clear()

    def _reap(self, reader: int) -> bool:
        """Whether it ended well."""
        os.close(reader)
        try:
            return os.waitpid(self._running.pop(reader).pid, 0)[1] == 0
        except ChildProcessError:  # Whatever started dllint had it ignore SIGCHLD.
            return False


def _serve(work: Callable[[], bytes], writer: int, readers: list[int]) -> NoReturn:
    status = 1
    try:
        # Only the parent may hold these, so that others see its end.
        for reader in readers:
            os.close(reader)
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        threading.Thread(target=_end_with_parent, args=(os.dup(writer),), daemon=True).start()
        # A collection would otherwise touch, and so copy, every page of the parent's.
        gc.freeze()
        with open(writer, "wb") as pipe:
            pipe.write(work())
        status = 0
    finally:
        os._exit(status)


def _end_with_parent(writer: int) -> None:
    """A pipe reports an error once nothing can read it."""
    pipe = select.poll()
    pipe.register(writer, select.POLLERR)
    pipe.poll()
    os._exit(1)
