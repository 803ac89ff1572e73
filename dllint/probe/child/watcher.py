"""Follows the script's loaders, and decides when it has seen enough."""

from __future__ import annotations

import atexit
import contextlib
import os
import signal
import sys
import threading
import time
import weakref
from collections.abc import Iterator
from typing import Any, NoReturn

from . import frames, measuring
from .epoch import EpochIterator, HeldSegment
from .system import emit, release_free_memory, work_file
from .tensors import weak_at

MOST_EPOCHS = 2
MOST_STARTS = 8
MOST_LOADERS = 32
IDLE_SECONDS = 10.0


class WatchedLoader:
    """A loader, or the like loaders that one call makes in turn, such as one for each epoch."""

    def __init__(self, number: int, key: object, loader: Any) -> None:
        self.number, self.key = number, key
        self.waiting = loader  # kept until it is measured
        self.batches: int | None = None
        self.forks = True
        self.storages: list[Any] = []  # weak references to those of the dataset
        self.starts = self.epochs_ended = 0


class Watcher:
    def __init__(self) -> None:
        self.held: list[HeldSegment] = []
        self.shortened = False
        self._pid = os.getpid()
        self._script = getattr(sys.modules["__main__"], "__file__", None)
        self._records: list[WatchedLoader] = []
        self._by_loader: dict[int, WatchedLoader] = {}
        self._epochs: weakref.WeakSet[EpochIterator] = weakref.WeakSet()
        self._lock = threading.RLock()
        self._depth = 0
        self._active_at = time.monotonic()
        self._finished = False
        atexit.register(self._at_exit)
        threading.Thread(target=self._stop_when_idle, name="dllint-probe", daemon=True).start()

    @property
    def is_ours(self) -> bool:
        """False in a forked copy."""
        return self._pid == os.getpid()

    @property
    def is_busy(self) -> bool:
        return self._depth > 0

    @contextlib.contextmanager
    def busy(self) -> Iterator[None]:
        with self._lock:
            self._depth += 1
            try:
                yield
            finally:
                self._depth -= 1
                self._active_at = time.monotonic()

    def made(self, loader: Any) -> WatchedLoader:
        with self.busy():
            stack = frames.call_stack()
            key = (stack, type(loader.dataset), measuring.length(loader.sampler), loader.batch_size, loader.num_workers)
            running = {epoch.record for epoch in self._epochs if not epoch.ended}
            earlier = [each for each in self._records if each.key == key and each.starts and each not in running]
            if earlier and earlier[-1].waiting is None:
                record = earlier[-1]
                record.waiting = loader
            else:
                if len(self._records) == MOST_LOADERS:
                    self.stop(f"it made more than {MOST_LOADERS} loaders")
                record = WatchedLoader(len(self._records), key, loader)
                self._records.append(record)
                file, line = frames.place_of(stack)
                on_import = bool(measuring.unguarded_line())
                emit(
                    "made",
                    number=record.number,
                    filename=file,
                    line=line,
                    on_import=on_import,
                    python=sys.executable,
                    script=self._script,
                )
            self._by_loader[id(loader)] = record
            return record

    def iterate(self, loader: Any, real: Any) -> EpochIterator:
        """`real` makes torch's own iterator, which serves a loader that has no workers."""
        with self.busy():
            record = self._by_loader.get(id(loader)) or self.made(loader)
            self.begin(record)
            if record.waiting is not None:
                self._measure(record, loader, iterated=True)
            epoch = EpochIterator(self, record, loader, None if loader.num_workers else real(loader))
            self._epochs.add(epoch)
            return epoch

    def begin(self, record: WatchedLoader) -> None:
        if record.epochs_ended >= MOST_EPOCHS or record.starts >= MOST_STARTS:
            record.waiting = None
            self.stop(None)
        record.starts += 1

    def awaits_other_loaders(self, record: WatchedLoader) -> bool:
        return record.epochs_ended == 0 and any(not each.starts for each in self._records)

    def note_moment(self, current: EpochIterator, piling_up: bool = False) -> None:
        """Reports all that holds shared memory as the script asks for a batch."""
        self.held = [held for held in self.held if held.alive()]
        others = [epoch for epoch in self._epochs if epoch is not current]
        emit(
            "moment",
            running=[(each.record.number, each.delivered) for each in (current, *others) if not each.ended],
            resting=[each.record.number for each in others if each.ended],
            holding=[each.number for each in self._records if not all(one.expired() for one in each.storages)],
            held_bytes=int(sum(held.size * held.weight for held in self.held)),
            held_count=int(sum(held.weight for held in self.held)),
            piling_up=piling_up,
        )

    def _measure(self, record: WatchedLoader, loader: Any, iterated: bool) -> None:
        record.waiting = None
        if any(each.epochs_ended for each in self._records):
            release_free_memory()
        found, record.forks = measuring.measure(loader, record.number, iterated)
        record.storages = weak_at({address for address, _ in found["payload"].get("storages", ())})
        seen = [len(survey.get("batches", ())) for survey in found["surveys"]]
        streamed = sum(seen) * max(1, found["workers"]) // len(seen)
        if not found["surveys"][0].get("complete"):
            streamed = max(streamed, found.get("declared_batches") or 0)
        record.batches = found["batches"] if found["batches"] is not None else streamed
        emit("measured", **{**found, "batches": record.batches, "iterated": iterated})

    def _finish(self, reason: str | None, stopped: bool) -> None:
        with self.busy():
            if self._finished:
                return
            self._finished = True
            try:
                for record in self._records:
                    if record.waiting is not None and not record.starts:
                        self._measure(record, record.waiting, iterated=False)
            finally:
                emit("finished", reason=reason, stopped=stopped)

    def stop(self, reason: str | None) -> NoReturn:
        """Holds the script still until the parent ends it. Raising would let its handlers run."""
        with self.busy():
            self._finish(reason, stopped=True)
            while True:
                _end_if_orphaned()
                time.sleep(0.2)

    def _at_exit(self) -> None:
        if self.is_ours:
            if self._script is not None:  # Python removes it as the script ends, but a spawned worker needs it
                sys.modules["__main__"].__file__ = self._script
            self._finish(None, stopped=False)

    def _stop_when_idle(self) -> None:
        while True:
            time.sleep(0.2)
            _end_if_orphaned()
            if self.is_busy or self._finished:
                continue
            if os.path.exists(work_file("stop")):
                self.stop(None)
            if time.monotonic() - self._active_at > IDLE_SECONDS and any(each.starts for each in self._records):
                self.stop(f"it asked for no batch for {IDLE_SECONDS:.0f} seconds")


def _end_if_orphaned() -> None:
    """For a rank in a session of its own, when the supervisor was killed along with the probe."""
    if sys.platform == "win32":
        return
    try:
        os.kill(int(os.environ["DLLINT_PROBE_SUPERVISOR"]), 0)
    except ProcessLookupError:
        os.killpg(0, signal.SIGKILL)
