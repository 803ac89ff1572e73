"""The iterator that the script gets in place of torch's, and the account of the batches that it keeps."""

from __future__ import annotations

import pickle
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .stand_in import BatchUnpickler, StandInFailed, WorkerJob, isolated, serve
from .system import emit
from .tensors import host_storages, torch, weak

if TYPE_CHECKING:
    from .watcher import WatchedLoader, Watcher

LEAST_BATCHES = 5
# An epoch goes on while there is more to learn: batches pile up, or another loader may yet start inside the loop.
MOST_BATCHES = 128
MOST_SECONDS = 4.0
MOST_KEPT_BYTES = 2**30


class HeldSegment:
    """A segment of shared memory that the script would hold through the tensors of a batch."""

    def __init__(self, size: int, epoch: object, batch: int) -> None:
        self.size, self.epoch, self.batch = size, epoch, batch
        self.references: list[Any] = []
        self.weight = 1.0  # how many it stands for, once its epoch has been cut short

    def alive(self) -> bool:
        return not all(reference.expired() for reference in self.references)


class EpochIterator:
    def __init__(self, watcher: Watcher, record: WatchedLoader, loader: Any, real: Any = None) -> None:
        self.record = record
        self._watcher, self._real, self._index_sampler = watcher, real, loader._index_sampler
        self._pins = bool(loader.pin_memory and torch().cuda.is_available())
        self._prefetched = loader.num_workers * (getattr(loader, "prefetch_factor", 2) or 0)
        self._begin(loader)

    def _begin(self, loader: Any) -> None:
        self.delivered, self.ended = 0, False
        self._token, self._began = object(), time.monotonic()
        self._kept_counts: list[int] = []
        if self._real is None:
            job, sampler = WorkerJob.of(loader), iter(self._index_sampler)
            self._batches: Iterator[Any] = isolated(lambda: serve(job, sampler), self.record.forks)

    def _reset(self, loader: Any, first_iter: bool = False) -> None:
        """torch calls this to begin another epoch with persistent workers."""
        with self._watcher.busy():
            self._watcher.begin(self.record)
            self._begin(loader)

    def _shutdown_workers(self) -> None:
        self.ended, self._batches = True, iter(())

    def __iter__(self) -> EpochIterator:
        return self

    def __len__(self) -> int:
        return len(self._index_sampler)

    def __next__(self) -> Any:
        with self._watcher.busy():
            if self.ended:
                raise StopIteration
            self._watcher.note_moment(self, piling_up=self.delivered == self.record.batches and self._piling_up())
            try:
                if self._seen_enough():
                    self._cut()
                    raise StopIteration
                batch = next(self._real) if self._real is not None else self._receive()
            except StopIteration:
                self._shutdown_workers()
                self.record.epochs_ended += 1
                raise
            self.delivered += 1
            return batch

    next = __next__

    def _kept(self) -> list[HeldSegment]:
        """What the script holds of this epoch, apart from the last batch."""
        return [held for held in self._watcher.held if held.epoch is self._token and held.batch < self.delivered - 1]

    def _piling_up(self) -> bool:
        counts = self._kept_counts
        return len(counts) > 3 and counts[-1] > counts[len(counts) * 3 // 4 - 1] > counts[len(counts) // 2 - 1]

    def _seen_enough(self) -> bool:
        kept = self._kept()
        self._kept_counts.append(len(kept))
        if self.delivered < LEAST_BATCHES or self.delivered == self.record.batches:
            return False
        spent = time.monotonic() - self._began > MOST_SECONDS or sum(held.size for held in kept) > MOST_KEPT_BYTES
        if spent or self.delivered >= MOST_BATCHES:
            return True
        return not self._piling_up() and not self._watcher.awaits_other_loaders(self.record)

    def _cut(self) -> None:
        self._watcher.shortened = True
        emit("shortened")
        if self._piling_up():
            seen, kept, total = self.delivered, self._kept(), self.record.batches or 0
            # The peak is at the end of the epoch, or as its last batch is ordered.
            for delivered in (max(seen, total - self._prefetched - 1), max(seen, total)):
                self.delivered = delivered
                for held in kept:
                    held.weight = (self.delivered - 1) / (seen - 1)
                self._watcher.note_moment(self, piling_up=True)

    def _receive(self) -> Any:
        try:
            message = next(self._batches)
        except StandInFailed as failure:
            self._watcher.stop(f"a worker could not send it a batch ({failure})")
        if not isinstance(message, tuple):
            message.reraise()
        stream, copies, keys, sizes = message
        tensors = pickle.loads(copies)
        # Pinning copies a batch out of shared memory before the script sees it.
        if not self._pins:
            segments = {key: HeldSegment(size, self._token, self.delivered) for key, size in sizes.items()}
            for place, key in enumerate(keys):
                if key in segments:
                    segments[key].references.extend(map(weak, host_storages(tensors[place])))
            self._watcher.held.extend(held for held in segments.values() if held.size)
        return BatchUnpickler(stream, tensors).load()
