"""Gets each study in the cheapest way: from memory, from the cache, from another process, or by making it here."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import NamedTuple
from weakref import WeakValueDictionary

from dllint.analysis import studies
from dllint.analysis.inputs import Answers, Inputs
from dllint.analysis.processes import Forks
from dllint.analysis.runs import Job
from dllint.analysis.studies import Study, Topic
from dllint.project.cache import Cache
from dllint.project.settings import is_reference_mode
from dllint.simulation.facts import Run

# Writing a study and reading it back costs a quarter of making it, so it is done only past this many steps in all.
LONG_ANALYSIS = 80_000
_CACHE_KIND = "study"


class Kept(NamedTuple):
    """The studies of an earlier state of the project, and its `Inputs.shared_answers` without and with configs."""

    studies: Mapping[Topic, Study] = {}
    shared_answers: Mapping[bool, Answers] = {}
    # The steps of each entry that built a loader when it was last studied, even if that study no longer holds.
    costs: Mapping[Job, int] = {}


class Supply:
    """For one state of a project."""

    def __init__(self, inputs: Inputs, earlier: Kept, cache: Cache | None, processes: int) -> None:
        self._inputs = inputs
        self._cache = None if is_reference_mode() else cache
        self._forks = Forks(processes) if processes > 1 and not is_reference_mode() else None
        agreed = {key for key, answers in earlier.shared_answers.items() if inputs.agree_with(answers)}
        self._studies = {
            topic: study
            for topic, study in earlier.studies.items()
            if study.reads_configs in agreed and study.has_same_files(inputs)
        }
        self._stored: dict[Topic, bytes] = {}
        # The runs that are still in use, so that assuming workers repeats only those that it changes.
        self._performed: WeakValueDictionary[Job, Run] = WeakValueDictionary()
        self._steps, self._costs = 0, dict(earlier.costs)

    @property
    def is_long(self) -> bool:
        """Whether the analysis has taken seconds, or did the last time."""
        return max(self._steps, sum(self._costs.values())) > LONG_ANALYSIS

    def outdated(self) -> list[Job]:
        """The entries with loaders that edits have affected, the cheapest first."""
        return sorted((job for job in self._costs if Topic(job) not in self._studies), key=self._costs.__getitem__)

    def get(self, topic: Topic, later: Iterator[Topic], before_run: Callable[[], None]) -> Study:
        """`later` are those likely to be asked for next. Idle processes take them."""

        def between_runs(steps: int) -> None:
            before_run()
            self._keep_others_busy(later, steps)

        study = self._known(topic) or self._from_other_process(topic, later)
        if study is None:
            study = self._make(topic, between_runs)
            if self._cache and self._steps + study.steps > LONG_ANALYSIS and (data := self._written(study)):
                self._cache.put(_CACHE_KIND, ascii(topic), data)
        self._steps += study.steps
        self._studies[topic] = study
        self._performed.update(study.runs)
        if not topic.assumes_workers and any(run.loaders for run in study.runs.values()):
            self._costs[topic.entry] = study.steps
        return study

    def peek(self, topic: Topic) -> Study | None:
        """One that is in memory. Its places may be those of before an edit."""
        return self._studies.get(topic)

    def close(self) -> Kept:
        """Call it before the project changes. The supply can still be used until it does."""
        if self._forks:
            self._forks.stop()
        kinds = {study.reads_configs for study in self._studies.values()}
        answers = {kind: self._inputs.shared_answers(with_configs=kind) for kind in kinds}
        return Kept(dict(self._studies), answers, dict(self._costs))

    def _known(self, topic: Topic) -> Study | None:
        if is_reference_mode():
            return None
        if study := self._studies.get(topic):
            return self._moved(study) if study.edited_code(self._inputs) else study
        return self._read(self._in_cache(topic) and self._stored.pop(topic))

    def _moved(self, study: Study) -> Study | None:
        """Reading it finds its places again in the edited files."""
        moved = self._read(data := study.written or self._written(study))
        return moved and moved._replace(written=data)

    def _in_cache(self, topic: Topic) -> bytes:
        if topic not in self._stored:
            data = self._cache and self._cache.get(_CACHE_KIND, ascii(topic))
            self._stored[topic] = data if data and studies.still_holds(data, self._inputs) else b""
        return self._stored[topic]

    def _from_other_process(self, topic: Topic, later: Iterator[Topic]) -> Study | None:
        forks = self._forks
        if forks is None or (self._steps <= LONG_ANALYSIS and topic not in forks):
            return None
        while topic not in forks.finished:
            self._start(forks, chain([topic], later), forks.idle)
            if topic not in forks.finished:
                forks.collect(wait=True)
        self._start(forks, later, forks.idle)
        data = forks.finished.pop(topic)
        if not data or not studies.still_holds(data, self._inputs):
            return None
        if self._cache:
            self._cache.put(_CACHE_KIND, ascii(topic), data)
        return self._read(data)

    def _keep_others_busy(self, later: Iterator[Topic], steps: int) -> None:
        """While this process makes a study, which has taken so many steps so far."""
        if self._forks and self._steps + steps > LONG_ANALYSIS:
            self._forks.collect(wait=False)
            self._start(self._forks, later, self._forks.idle - 1)

    def _start(self, forks: Forks, topics: Iterator[Topic], count: int) -> None:
        lacking = (it for it in topics if it not in forks and it not in self._studies and not self._in_cache(it))
        for topic in islice(lacking, max(count, 0)):
            forks.start(topic, partial(self._make_and_write, topic))

    def _make(self, topic: Topic, between_runs: Callable[[int], None] = lambda steps: None) -> Study:
        base = self._studies.get(Topic(topic.entry))
        return studies.make(topic, self._inputs, self._performed, base, between_runs)

    def _make_and_write(self, topic: Topic) -> bytes:
        return self._written(self._make(topic))

    def _written(self, study: Study) -> bytes:
        """Empty where it cannot be. Like a failure to read, that only means that the study is made again."""
        with suppress(Exception):
            if study.can_be_written:
                return studies.write(study, self._inputs.shared_answers(with_configs=study.reads_configs))
        return b""

    def _read(self, data: bytes) -> Study | None:
        with suppress(Exception):
            return studies.read(data, self._inputs) if data else None
        return None
