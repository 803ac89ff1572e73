"""One loader's measurements, and what it needs for a given number of workers."""

from __future__ import annotations

import math
import mmap
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from dllint.probe.recording import Event

# Each of a loader's locks is a page in /dev/shm: eight for its result queue and event, and three for each index queue.
_LOCKS, _LOCKS_PER_WORKER = 8, 3
_PIPE_ENDS, _PIPE_ENDS_PER_WORKER = 6, 4
_LEAST_CACHE_GROWTH = 2**20


@dataclass
class MeasuredLoader:
    filename: str
    line: int
    facts: Event
    start_method: str
    spawned: Event | None  # what a trial worker found once it had imported the script
    trial_culprits: list[Event]

    @property
    def workers(self) -> int:
        return int(self.facts["workers"])

    @property
    def prefetch_factor(self) -> int:
        return int(self.facts["prefetch_factor"] or 0)

    @property
    def forks(self) -> bool:
        return self.start_method == "fork"

    @property
    def payload(self) -> Event:
        return dict(self.facts["payload"])

    @cached_property
    def survey(self) -> Event:
        """Of the first worker. Empty if it never answered."""
        return dict(next(iter(self.facts.get("surveys", ())), {}))

    @cached_property
    def seen(self) -> list[dict[str, int]]:
        return [batch for survey in self.facts.get("surveys", ()) for batch in survey.get("batches", ())]

    @cached_property
    def saw_whole_epoch(self) -> bool:
        surveys = self.facts.get("surveys", ())
        return all(each.get("complete") for each in surveys) and len(self.seen) == self.facts["batches"]

    @cached_property
    def epoch_batches(self) -> float:
        """Infinite for a stream whose end was not seen and that declares no length."""
        unknown = not self.survey.get("complete") and not self.facts.get("declared_batches")
        return math.inf if self.facts["iterable"] and unknown else self.facts["batches"] or len(self.seen)

    @property
    def strategy(self) -> str | None:
        """The workers' sharing strategy. One that is set under the main guard reaches only forked workers."""
        if self.forks or self.survey.get("strategy_set_in_worker") or not (self.spawned or {}).get("strategy"):
            return self.survey.get("strategy")
        return str((self.spawned or {})["strategy"])

    @property
    def spawn_obstacles(self) -> list[Event]:
        if self.facts["unguarded"]:
            file, line = self.facts["unguarded"]
            error = 'this line is not under `if __name__ == "__main__":`'
            path = f"{file.removeprefix(os.path.join(os.getcwd(), ''))}:{line}"
            found = [{"path": path, "error": error, "kind": "unguarded", "filename": file, "line": line}]
        elif self.spawned and self.spawned["error"]:
            found = [self.spawned["error"]]
        else:
            found = []
        # A fault that also shows in the script's own process has nothing to do with spawn.
        return found + (self.payload.get("culprits") or (self.trial_culprits if self.seen else []))

    @property
    def duplicates(self) -> list[Event]:
        return [each for each in self.facts.get("duplicates", ()) if each.get("forked") in (None, self.forks)]

    def largest(self, figure: str) -> int:
        return max((batch[figure] for batch in self.seen), default=0)

    def _typical(self, figure: str, count: int) -> float:
        """A figure's mean over the heaviest run of `count` batches, of which every stride-th was seen."""
        values = [batch[figure] for batch in self.seen]
        span = min(len(values), math.ceil(count / self.facts.get("stride", 1)))
        return max(sum(values[at : at + span]) for at in range(len(values) - span + 1)) / span if span else 0

    def queued(self, figure: str, count: int, delivered: int = 0) -> int:
        """The total of a figure over the next `count` batches, or over as many as the epoch has left."""
        count = int(max(0, min(count, self.epoch_batches - delivered)))
        if self.saw_whole_epoch and count == len(self.seen) - delivered:
            return sum(sorted(batch[figure] for batch in self.seen)[len(self.seen) - count :])
        return math.ceil(count * self._typical(figure, count))

    def _share(self, workers: int) -> float:
        """How many batches one worker makes in its life."""
        if math.isinf(self.epoch_batches):
            return len(self.seen)
        return self.epoch_batches if self.facts.get("meets_all") else math.ceil(self.epoch_batches / workers)

    def resident(self, workers: int, unit: str = "") -> int:
        """What one worker moves to shared memory for good, because it returns tensors that it also keeps."""
        batches = self.survey.get("batches")
        if not batches or not workers:
            return 0
        sizes = [batch[f"resident{unit}"] + (batch[f"sent{unit}"] if self.forks else 0) for batch in batches]
        share, later = int(self._share(workers)), sizes[(len(sizes) + 1) // 2 :]
        return int(sum(sizes[:share]) + max(0, share - len(sizes)) * sum(later) / max(1, len(later)))

    def standing_shared_bytes(self, workers: int) -> int:
        """Shared memory that live workers use, apart from batches."""
        return (
            workers * self.resident(workers) + (_LOCKS + _LOCKS_PER_WORKER * workers) * mmap.PAGESIZE if workers else 0
        )

    def pipe_ends(self, workers: int) -> int:
        return _PIPE_ENDS + _PIPE_ENDS_PER_WORKER * workers if workers else 0

    def shared_storages(self, workers: int) -> dict[int, int]:
        """The dataset's tensors, which move to shared memory when they are pickled for a worker."""
        return {} if self.forks or not workers else dict(self.payload.get("storages", ()))

    def total(self, figure: str) -> int:
        return sum(part[figure] for part in self.payload.get("parts", ()))

    def cache_bytes(self, workers: int) -> int:
        """How much the dataset grows in one worker, if it goes on as it began."""
        growth = self.survey.get("dataset_memory_bytes", 0) - self.payload.get("dataset_memory_bytes", math.inf)
        if growth < max(_LEAST_CACHE_GROWTH, self.payload.get("dataset_memory_bytes", 0) // 5) or not self.seen:
            return 0
        return int(growth * self._share(workers) / len(self.survey["batches"] or self.seen))

    def worker_bytes(self, workers: int) -> int:
        """The private memory of one worker at the end of its life."""
        batches = len(self.survey.get("batches", ()))
        if not workers:
            return 0
        seen_part = min(1.0, batches / max(1, self._share(workers))) or 1.0
        cache = self.cache_bytes(workers)
        running: int = self.facts.get("idle_worker_bytes", 0) + self.prefetch_factor * self.largest("pickled")
        if not self.forks:
            imported = (self.spawned or {}).get("memory_bytes") or self._imported_guess()
            return int(running + imported + self.payload.get("memory_bytes", 0) + cache)
        dirty: int = self.survey.get("dirty_bytes", 0)
        # Reference counting copies each page that it touches, so growth slows as the untouched pages run out.
        touchable = self.payload.get("touchable_bytes", 0)
        if touchable and seen_part < 1 and batches > 1:
            touched = min(1.0, self.survey["dirtied_after_first_batch"] / touchable)
            dirty += int(touchable * (1 - (1 - touched) ** (1 / seen_part) - touched))
        return int(running + dirty + cache * (1 - seen_part))

    def _imported_guess(self) -> Any:
        data = self.payload.get("memory_bytes", 0) + self.total("shared_bytes")
        return max(0, self.facts["main_bytes"] - data)
