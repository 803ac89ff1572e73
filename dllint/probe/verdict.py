"""Sets each need against its limit, and says what to do about it."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from typing import Literal

from dllint.probe.forecast import Forecast, Need
from dllint.probe.machine import Machine
from dllint.probe.recording import Recording

MIB = 2**20
MOST_WORKERS = 256
_HEADROOM = 1.2
_FORKSERVER_DESCRIPTORS = 250


@dataclass(frozen=True)
class Problem:
    name: str
    severity: Literal["error", "warning"]
    message: str
    remedy: str


@dataclass(frozen=True)
class Part:
    path: str
    copied_bytes: int
    shared_bytes: int


@dataclass(frozen=True)
class Obstacle:
    path: str
    error: str


@dataclass(frozen=True)
class LoaderReport:
    """Its fields are those of the JSON output."""

    filename: str
    line: int
    dataset: str
    workers: int
    prefetch_factor: int | None
    start_method: str
    sharing_strategy: str | None
    iterated: bool
    starts_under_spawn: bool | None
    spawn_obstacles: list[Obstacle]
    worker_receives_bytes: int
    worker_receives: list[Part]
    worker_memory_bytes: int
    memory_bytes: int
    tensors_per_batch: int
    batch_bytes: int
    shared_memory_bytes: int
    shared_memory_parts: dict[str, int]
    descriptors: int
    descriptor_limit: int | None
    shm_size: str
    most_workers: int | None
    problems: list[Problem]


def size(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{count:.0f} {unit}" if unit == "B" or count >= 100 else f"{count:.1f} {unit}"
        count /= 1024
    return f"{count:.1f} TiB"


def shm_size(need: int, machine: Machine) -> str:
    """A value for Docker's --shm-size, with some room to spare."""
    mebibytes = 64 * max(1, math.ceil((need * _HEADROOM + machine.shared_memory_used) / (64 * MIB)))
    return f"{mebibytes}m" if mebibytes < 4096 else f"{math.ceil(mebibytes / 1024)}g"


def _over(need: int, limit: int | None) -> bool:
    return limit is not None and need > limit


def _relative(path: str) -> str:
    return path.removeprefix(os.path.join(os.getcwd(), ""))


class _Judge:
    def __init__(self, forecast: Forecast, number: int, machine: Machine, recording: Recording) -> None:
        self.forecast, self.number, self.machine, self.recording = forecast, number, machine, recording
        self.loader = forecast.loaders[number]
        self.need = forecast.need(number)
        self.descriptor_limit: int | None = self.loader.facts["descriptor_limit"]
        self.most_workers = self._most_workers()

    def _fits(self, need: Need) -> bool:
        return not (
            _over(need.shared_memory, self.machine.shared_memory_free)
            or _over(need.memory, self.machine.memory_available)
            or _over(need.descriptors, self.descriptor_limit)
            or _over(need.mappings, self.machine.most_mappings)
        )

    def _most_workers(self) -> int | None:
        if not self.loader.workers or not self.loader.seen or self.machine.memory_available is None:
            return None
        own_fits = self._fits(self.need)
        low, high = (self.loader.workers, MOST_WORKERS) if own_fits else (0, self.loader.workers - 1)
        while low < high:
            middle = (low + high + 1) // 2
            low, high = (middle, high) if self._fits(self.forecast.need(self.number, middle)) else (low, middle - 1)
        return low

    def _or_fewer(self) -> str:
        if self.most_workers is None:
            return ""
        return f", or use num_workers={self.most_workers}" + (" or fewer" if self.most_workers else "")

    def problems(self) -> list[Problem]:
        found = [*self._worker_code(), *self._start(), *self._limits()] if self.loader.workers else self._worker_code()
        if self.recording.ran_to_its_end and not self.loader.facts.get("iterated", True):  # the script never uses it
            return [Problem(each.name, "warning", each.message, each.remedy) for each in found]
        return found

    def _worker_code(self) -> list[Problem]:
        survey, name = self.loader.survey, "worker-failure"
        if not survey:
            if self.recording.waited is None:
                return []
            message = f"worker code gave no batches in {self.recording.waited:g} seconds"
            return [Problem(name, "error", message, "Look for a deadlock. If it is only slow, raise --timeout.")]
        if "died" in survey:
            remedy = "Run the script with num_workers=0 and `python -X faulthandler` to see where."
            return [Problem(name, "error", f"worker code did not finish: {survey['died']}", remedy)]
        if survey["error"] is None or (survey["hangs"] and not self.loader.workers):
            return []
        if survey["hangs"]:
            message = f"the loader would hang, because a worker cannot send this back: {survey['error']}"
            return [Problem(name, "error", message, "Define its class at module level, under its own name.")]
        remedy = "Run the script with num_workers=0 to see the traceback."
        # A script that came through may be one that handles the exception.
        survived = self.recording.ran_to_its_end
        return [Problem(name, "warning" if survived else "error", f"worker code raises {survey['error']}", remedy)]

    def _start(self) -> list[Problem]:
        if not self.loader.spawn_obstacles or (self.loader.forks and self.loader.facts["start_method_is_chosen"]):
            return []
        remedy = "`dllint check` shows the line to change, and a fix."
        if self.loader.forks:
            message = "workers start here, but not on Windows, macOS, or Linux from Python 3.14"
            return [Problem("cannot-start", "warning", message, remedy)]
        return [Problem("cannot-start", "error", f"workers cannot start under {self.loader.start_method}", remedy)]

    def _limits(self) -> list[Problem]:
        need, machine, found = self.need, self.machine, []
        if _over(need.shared_memory, machine.shared_memory_free):
            message = (
                f"it needs {size(need.shared_memory)} of /dev/shm, and {size(machine.shared_memory_free or 0)} is free"
            )
            remedy = f"Ask for --shm-size={shm_size(need.shared_memory, machine)}{self._or_fewer()}."
            found.append(Problem("shm-too-small", "error", message, remedy))
        if _over(need.memory, machine.memory_available):
            message = f"it needs {size(need.memory)} of memory, and {size(machine.memory_available or 0)} is available"
            found.append(Problem("out-of-memory", "error", message, f"Hold less in the dataset{self._or_fewer()}."))
        if _over(need.descriptors, self.descriptor_limit):
            message = (
                f"it needs {need.descriptors} descriptors in one process, and the limit is {self.descriptor_limit}"
            )
            limit = 2 ** math.ceil(math.log2(need.descriptors * _HEADROOM))
            remedy = f"Raise the limit with `ulimit -n {limit}`, or hold fewer tensors at once{self._or_fewer()}."
            found.append(Problem("too-many-open-files", "error", message, remedy))
        tensors = len(self.loader.shared_storages(self.loader.workers))
        passes_descriptors = self.loader.start_method == "forkserver" and self.loader.strategy == "file_descriptor"
        if passes_descriptors and tensors > _FORKSERVER_DESCRIPTORS:
            message = f"the dataset holds {tensors} tensors, more than forkserver can pass to a worker"
            found.append(Problem("too-many-open-files", "error", message, "Stack them into one tensor."))
        if _over(need.mappings, machine.most_mappings):
            message = f"it maps {need.mappings} tensors at once, and vm.max_map_count is {machine.most_mappings}"
            found.append(Problem("too-many-mappings", "error", message, "Hold fewer tensors at once."))
        if self.forecast.piles_up(self.number):
            message = f"the loop keeps its batches, which comes to {size(need.held)} of shared memory"
            if math.isinf(self.loader.epoch_batches):
                message += " so far, in a stream of unknown length"
            found.append(Problem("retained-batch", "warning", message, "Keep a `.clone()` in place of the tensor."))
        if cache := self.loader.cache_bytes(self.loader.workers):
            message = f"the dataset grows inside each worker, by {size(cache)} at this rate"
            found.append(Problem("per-worker-cache", "warning", message, "Bound the cache, or drop it."))
        return found

    def report(self) -> LoaderReport:
        loader, need = self.loader, self.need
        parts = [Part(**part) for part in loader.payload.get("parts", ())]
        obstacles = [Obstacle(_relative(each["path"]), each["error"]) for each in loader.spawn_obstacles]
        return LoaderReport(
            filename=_relative(loader.filename),
            line=loader.line,
            dataset=loader.facts["dataset"],
            workers=loader.workers,
            prefetch_factor=loader.facts["prefetch_factor"],
            start_method=loader.start_method,
            sharing_strategy=loader.strategy,
            iterated=loader.facts.get("iterated", True),
            starts_under_spawn=None if "died" in loader.payload and not obstacles else not obstacles,
            spawn_obstacles=obstacles,
            worker_receives_bytes=loader.total("copied_bytes") + loader.total("shared_bytes"),
            worker_receives=sorted(parts, key=lambda part: -part.copied_bytes - part.shared_bytes),
            worker_memory_bytes=loader.worker_bytes(loader.workers),
            memory_bytes=need.memory,
            tensors_per_batch=loader.largest("tensors"),
            batch_bytes=loader.largest("bytes"),
            shared_memory_bytes=need.shared_memory,
            shared_memory_parts={
                part: getattr(need, part) for part in ("in_flight", "held", "other_loaders", "dataset")
            },
            descriptors=need.descriptors,
            descriptor_limit=self.descriptor_limit,
            shm_size=shm_size(need.shared_memory, self.machine),
            most_workers=self.most_workers,
            problems=self.problems(),
        )


def judge(forecast: Forecast, machine: Machine, recording: Recording) -> list[LoaderReport]:
    return [_Judge(forecast, number, machine, recording).report() for number in forecast.loaders]
