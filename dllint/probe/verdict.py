"""Sets each need against its limit, and says what to do about it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, replace
from typing import Literal

from dllint.probe.culprits import ObservedCulprit, SourceLine
from dllint.probe.forecast import Forecast, PeakNeed
from dllint.probe.limits import THIS_MACHINE, ResourceLimit, ResourceLimits
from dllint.probe.recording import Event, Recording

MIB = 2**20
MOST_WORKERS = 256
_HEADROOM = 1.2
_FORKSERVER_DESCRIPTORS = 250
# By kind: what happens, and the remedy.
_DUPLICATES = {
    "stream": (
        "the workers yield the same stream, so each sample is seen {workers} times",
        "Take only this worker's share in `__iter__`, by `get_worker_info()`.",
    ),
    "draws": (
        "the workers draw the same numbers from `{path}`",
        "Reseed it once in each worker, from `get_worker_info().seed`.",
    ),
    "stored-draws": (
        "pickling `{path}` copies the global random state, so the workers draw the same numbers",
        "Call the function through its module, and do not store it.",
    ),
    "restarted-draws": (
        "`{path}` restarts from one seed for every batch, so the workers draw the same numbers",
        "Seed it once in each worker, or take the sample's index into the seed.",
    ),
}


@dataclass(frozen=True)
class LoaderProblem:
    name: str
    severity: Literal["error", "warning"]
    message: str
    remedy: str
    # Where one line is at fault.
    code: str | None = None
    filename: str | None = None
    line: int | None = None
    cell: int | None = None


@dataclass(frozen=True)
class PayloadPart:
    path: str
    copied_bytes: int
    shared_bytes: int


@dataclass(frozen=True)
class SpawnObstacle:
    path: str
    error: str
    code: str
    filename: str
    line: int
    cell: int | None


@dataclass(frozen=True)
class LoaderVerdict:
    """Its fields are those of the JSON output."""

    filename: str
    line: int
    cell: int | None
    dataset: str
    workers: int
    prefetch_factor: int | None
    start_method: str
    sharing_strategy: str | None
    iterated: bool
    starts_under_spawn: bool | None
    spawn_obstacles: list[SpawnObstacle]
    worker_receives_bytes: int
    worker_receives: list[PayloadPart]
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
    problems: list[LoaderProblem]


def size(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{count:.0f} {unit}" if unit == "B" or count >= 100 else f"{count:.1f} {unit}"
        count /= 1024
    return f"{count:.1f} TiB"


def shm_size(need: int, used_by_others: int) -> str:
    """A value for Docker's --shm-size, with some room to spare."""
    mebibytes = 64 * max(1, math.ceil((need * _HEADROOM + used_by_others) / (64 * MIB)))
    return f"{mebibytes}m" if mebibytes < 4096 else f"{math.ceil(mebibytes / 1024)}g"


def _over(need: int, limit: ResourceLimit | None) -> bool:
    return limit is not None and need > limit.value


def _stated(limit: ResourceLimit, amount: str, on_this_machine: str) -> str:
    return f"{amount} {on_this_machine}" if limit.source == THIS_MACHINE else f"the limit is {amount} ({limit.source})"


@dataclass(frozen=True)
class Criteria:
    limits: ResourceLimits
    # Those under which the code must run. Empty where the user has not said.
    start_methods: tuple[str, ...]
    # The one value of --shm-size that suits the whole program.
    shm_size: str


class _LoaderJudge:
    def __init__(self, forecast: Forecast, number: int, criteria: Criteria, recording: Recording) -> None:
        self.forecast, self.number, self.criteria, self.recording = forecast, number, criteria, recording
        self.loader = forecast.loaders[number]
        self.need = forecast.need(number)
        own_limit = self.loader.facts["descriptor_limit"]
        self.limits = replace(
            criteria.limits, open_files=criteria.limits.open_files or (own_limit and ResourceLimit(own_limit))
        )
        self.place = SourceLine.of(self.loader.filename, self.loader.line, recording.notebook)
        self.most_workers = self._most_workers()

    def _fits(self, need: PeakNeed) -> bool:
        return not (
            _over(need.shared_memory, self.limits.shm_size)
            or _over(need.memory, self.limits.memory)
            or _over(need.descriptors, self.limits.open_files)
            or need.mappings > (self.limits.most_mappings or math.inf)
        )

    def _culprit(self, found: Event) -> ObservedCulprit:
        return ObservedCulprit.of(found, self.place, self.recording.notebook)

    def _obstacles_matter(self) -> bool:
        if not self.loader.forks:
            return True
        return not self.loader.facts["start_method_is_chosen"] and self.criteria.start_methods != ("fork",)

    def culprits(self) -> list[ObservedCulprit]:
        obstacles = self.loader.spawn_obstacles if self.loader.workers and self._obstacles_matter() else []
        return list(map(self._culprit, [*obstacles, *self.loader.duplicates]))

    def _most_workers(self) -> int | None:
        if not self.loader.workers or not self.loader.seen or self.limits.memory is None:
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

    def problems(self) -> list[LoaderProblem]:
        found = (
            [*self._worker_code(), *self._start(), *self._limits(), *self._duplicates()]
            if self.loader.workers
            else self._worker_code()
        )
        if self.recording.ran_to_its_end and not self.loader.facts.get("iterated", True):  # the script never uses it
            return [replace(each, severity="warning") for each in found]
        return found

    def _worker_code(self) -> list[LoaderProblem]:
        survey, name = self.loader.survey, "worker-failure"
        if not survey:
            if self.recording.waited is None:
                return []
            message = f"worker code gave no batches in {self.recording.waited:g} seconds"
            return [LoaderProblem(name, "error", message, "Look for a deadlock. If it is only slow, raise --timeout.")]
        if "died" in survey:
            remedy = "Run the script with num_workers=0 and `python -X faulthandler` to see where."
            return [LoaderProblem(name, "error", f"worker code did not finish: {survey['died']}", remedy)]
        if survey["error"] is None or (survey["hangs"] and not self.loader.workers):
            return []
        return [self._raised(survey)]

    def _raised(self, survey: Event) -> LoaderProblem:
        if survey["hangs"]:
            message = f"the loader would hang, because a worker cannot send this back: {survey['error']}"
            remedy = "Define its class at module level, under its own name."
        else:
            message = f"worker code raises {survey['error']}"
            remedy = "Run the script with num_workers=0 to see the traceback."
        if survey.get("lacks_memory"):
            remedy = "Repair or skip the sample that asks for so much, or ask for more memory."
        # A script that came through may be one that handles the exception.
        survived = self.recording.ran_to_its_end and not survey["hangs"]
        problem = LoaderProblem("worker-failure", "warning" if survived else "error", message, remedy)
        if at := survey.get("raised_at"):
            return replace(problem, **asdict(SourceLine.of(at["filename"], at["line"], self.recording.notebook)))
        return problem

    def _start(self) -> list[LoaderProblem]:
        if not self.loader.spawn_obstacles or not self._obstacles_matter():
            return []
        remedy = "Change the lines above, or run `dllint probe --fix`. `dllint rule CODE` describes each cure."
        if self.loader.forks:
            message = "workers start here, but not on Windows, macOS, or Linux from Python 3.14"
            return [LoaderProblem("cannot-start", "warning", message, remedy)]
        return [
            LoaderProblem("cannot-start", "error", f"workers cannot start under {self.loader.start_method}", remedy)
        ]

    def _duplicates(self) -> list[LoaderProblem]:
        found = []
        for each in self.loader.duplicates:
            culprit, (message, remedy) = self._culprit(each), _DUPLICATES[each["kind"]]
            place = culprit.place
            message = message.format(path=each["path"], workers=self.loader.workers)
            found.append(
                LoaderProblem(
                    "duplicate-samples", "error", message, remedy, culprit.code, place.filename, place.line, place.cell
                )
            )
        return found

    def _limits(self) -> list[LoaderProblem]:
        need, limits, found = self.need, self.limits, []
        if (limit := limits.shm_size) and _over(need.shared_memory, limit):
            message = (
                f"it needs {size(need.shared_memory)} of /dev/shm, and {_stated(limit, size(limit.value), 'is free')}"
            )
            remedy = f"Ask for --shm-size={self.criteria.shm_size}{self._or_fewer()}."
            found.append(LoaderProblem("shm-too-small", "error", message, remedy))
        if (limit := limits.memory) and _over(need.memory, limit):
            message = f"it needs {size(need.memory)} of memory, and {_stated(limit, size(limit.value), 'is available')}"
            found.append(
                LoaderProblem("out-of-memory", "error", message, f"Hold less in the dataset{self._or_fewer()}.")
            )
        if (limit := limits.open_files) and _over(need.descriptors, limit):
            allowed = _stated(limit, str(limit.value), "are allowed")
            message = f"it needs {need.descriptors} descriptors in one process, and {allowed}"
            enough = 2 ** math.ceil(math.log2(need.descriptors * _HEADROOM))
            remedy = f"Raise the limit with `ulimit -n {enough}`, or hold fewer tensors at once{self._or_fewer()}."
            found.append(LoaderProblem("too-many-open-files", "error", message, remedy))
        tensors = len(self.loader.shared_storages(self.loader.workers))
        passes_descriptors = self.loader.start_method == "forkserver" and self.loader.strategy == "file_descriptor"
        if passes_descriptors and tensors > _FORKSERVER_DESCRIPTORS:
            message = f"the dataset holds {tensors} tensors, more than forkserver can pass to a worker"
            found.append(LoaderProblem("too-many-open-files", "error", message, "Stack them into one tensor."))
        if need.mappings > (limits.most_mappings or math.inf):
            message = f"it maps {need.mappings} tensors at once, and vm.max_map_count is {limits.most_mappings}"
            found.append(LoaderProblem("too-many-mappings", "error", message, "Hold fewer tensors at once."))
        if self.forecast.piles_up(self.number):
            message = f"the loop keeps its batches, which comes to {size(need.held)} of shared memory"
            if math.isinf(self.loader.epoch_batches):
                message += " so far, in a stream of unknown length"
            found.append(
                LoaderProblem("retained-batch", "warning", message, "Keep a `.clone()` in place of the tensor.")
            )
        if cache := self.loader.cache_bytes(self.loader.workers):
            message = f"the dataset grows inside each worker, by {size(cache)} at this rate"
            found.append(LoaderProblem("per-worker-cache", "warning", message, "Bound the cache, or drop it."))
        return found

    def verdict(self) -> LoaderVerdict:
        loader, need = self.loader, self.need
        parts = [PayloadPart(**part) for part in loader.payload.get("parts", ())]
        obstacles = [
            SpawnObstacle(each["path"], each["error"], culprit.code, *astuple(culprit.place))
            for each in loader.spawn_obstacles
            for culprit in [self._culprit(each)]
        ]
        return LoaderVerdict(
            filename=self.place.filename,
            line=self.place.line,
            cell=self.place.cell,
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
            descriptor_limit=self.limits.open_files.value if self.limits.open_files else None,
            shm_size=self.criteria.shm_size,
            most_workers=self.most_workers,
            problems=self.problems(),
        )


def judge(
    scenarios: Sequence[tuple[Forecast, ResourceLimits]], start_methods: tuple[str, ...], recording: Recording
) -> tuple[list[LoaderVerdict], list[ObservedCulprit]]:
    """There is a scenario for each start method. A loader is shown under the first in which it fares worst."""
    first, first_limits = scenarios[0]
    alike = [forecast for forecast, limits in scenarios if limits == first_limits]
    need = max((each.need(number).shared_memory for each in alike for number in each.loaders), default=0)
    advice = shm_size(need, first_limits.shm_used)
    verdicts, culprits = [], []
    for number in first.loaders:
        judges = [
            _LoaderJudge(each, number, Criteria(limits, start_methods, advice), recording) for each, limits in scenarios
        ]
        worst = max(judges, key=lambda each: sum(problem.severity == "error" for problem in each.problems()))
        verdicts.append(worst.verdict())
        culprits += worst.culprits()
    return verdicts, list(dict.fromkeys(culprits))
