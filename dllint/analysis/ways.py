"""Runs a script once for each config and command line that adds something, and never for their combinations."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from dllint.analysis.runs import Job
from dllint.analysis.unknowns import gaps_of
from dllint.configs.catalogue import Catalogue
from dllint.configs.mentions import Mentioned
from dllint.interpreter import bounds
from dllint.interpreter.gaps import gap_of
from dllint.interpreter.values import Gap, Site, objects, present
from dllint.simulation.facts import Loader, Run, Way
from dllint.syntax import nodes as n

# With no more configs than this, each is tried whatever it names.
_FEW = 6
# A script is taken to have no use for the project's configs after this many guesses in a row that do not fit it.
_MOST_MISFITS = 8
_MOST_WITHOUT_LOADERS = 4


class Explored(NamedTuple):
    runs: list[Run]
    # The configs that could not be read, and the limit if it left some untried.
    gaps: list[Gap]


@dataclass(eq=False)
class _Candidate:
    job: Job
    question: Hashable
    way: Way
    mentions: Mentioned
    # How many folders it shares with the script. In a monorepo, the nearest configs are the script's own.
    nearness: int
    is_one_of_few: bool
    # Another candidate inherits from it, so it may be only a part.
    is_base: bool


def explore(first: Job, perform: Callable[[Job], Run], catalogue: Catalogue) -> Explored:
    explorer = _Explorer(perform, catalogue)
    runs, gaps = explorer.explore(first)
    return Explored([it for run in runs for it in _on_each_system(explorer.jobs[run], run, perform)], gaps)


def _on_each_system(first: Job, run: Run, perform: Callable[[Job], Run]) -> Iterator[Run]:
    """The run, and one for each other answer where the program asks which system it is on."""
    jobs, asked = [first], set[Hashable]()
    for job in jobs:
        yield (run := run if job is first else perform(job))
        for split, answers in run.splits.items():
            if split not in asked:
                asked.add(split)
                jobs += [job._replace(chosen=(*job.chosen, (split, answer))) for answer in range(1, answers)]


class _Explorer:
    def __init__(self, perform: Callable[[Job], Run], catalogue: Catalogue) -> None:
        self.perform, self.catalogue = perform, catalogue
        self.kept: list[Run] = []
        self.jobs: dict[Run, Job] = {}
        self.gaps: list[Gap] = []
        self.pending: list[_Candidate] = []
        self.asked: set[Hashable] = set()
        self.answered: set[Hashable] = set()
        self.covered: set[Hashable] = set()
        self.misfits = 0

    def explore(self, first: Job) -> Explored:
        self.keep(first, self.perform(first))
        tried = 0
        while candidate := self.next_candidate():
            if (tried := tried + 1) > bounds.CONFIGS.most:
                site = Site(first.file, n.Node(0, 0))
                self.gaps.append(Gap(f"the analysis stops at {bounds.CONFIGS}", site, bounds.CONFIGS))
                break
            self.attempt(candidate)
        # A run that went without a config is replaced by those that had one.
        settled = [run for run in self.kept if self.answered.isdisjoint(run.open_questions)]
        return Explored(settled or self.kept[1:] or self.kept, self.gaps)

    def attempt(self, candidate: _Candidate) -> None:
        self.pending.remove(candidate)
        run = self.perform(candidate.job)
        if not candidate.way.is_guess or any(map(_is_built, run.loaders)):
            self.misfits = 0
            self.covered |= candidate.mentions
            self.keep(candidate.job, run)
            if candidate.way.is_guess:
                self.answered.add(candidate.question)
                self.pending = [
                    other
                    for other in self.pending
                    if other.question != candidate.question or other.nearness >= min(candidate.nearness, 1)
                ]
            return
        self.misfits += 1
        self.gaps += run.unread_configs if candidate.mentions else ()
        has_loaders = run.loaders or any(kept.loaders for kept in self.kept)
        if self.misfits >= (_MOST_MISFITS if has_loaders else _MOST_WITHOUT_LOADERS):
            self.misfits = 0
            self.pending = [it for it in self.pending if it.question != candidate.question or not it.way.is_guess]

    def keep(self, job: Job, run: Run) -> None:
        self.kept.append(run)
        self.jobs[run] = job
        is_complete = bool(run.loaders) and all(_is_complete(loader) for loader in run.loaders)
        for question, offer in run.offers.items():
            if question in self.asked:
                continue
            self.asked.add(question)
            ways = [way for way in offer.ways(self.catalogue) if offer.taken is None or way.key != offer.taken.key]
            if offer.only_for_gaps and is_complete and len(run.offers) == 1:
                continue
            if ways and offer.taken is not None:
                self.covered |= self.mentioned_by(offer.taken, job)
            files = {file for way in (*ways, *filter(None, [offer.taken])) for file in way.files}
            bases = {base for file in files for base in self.catalogue.mentions.included_by(file)}
            for way in ways:
                is_base = way.key in bases
                self.pending.append(
                    _Candidate(
                        job._replace(chosen=(*job.chosen, (question, way.key))),
                        question,
                        way,
                        self.mentioned_by(way, job),
                        _shared_folders(job.file, way.files[0]) if way.files else 0,
                        len(ways) <= _FEW and not is_base and not offer.needs_news,
                        is_base,
                    )
                )
        if any(map(_is_built, run.loaders)) and not run.open_questions:
            self.answered.update(question for kept in self.kept for question in kept.open_questions)

    def mentioned_by(self, way: Way, job: Job) -> Mentioned:
        return self.catalogue.mentions.in_all(way.text, way.files, job.file)

    def next_candidate(self) -> _Candidate | None:
        has_workers = any(loader.count.may_be_positive for run in self.kept for loader in run.loaders)
        is_pinned = not has_workers and any(run.loaders for run in self.kept)
        unanswered = {question for run in self.kept for question in run.open_questions} - self.answered

        def news(candidate: _Candidate) -> int:
            return len(candidate.mentions - self.covered)

        worth = [
            candidate
            for candidate in self.pending
            if news(candidate)
            or candidate.question in unanswered
            or (candidate.is_one_of_few and (is_pinned or bool(candidate.way.files)))
        ]
        return max(
            worth, key=lambda it: (not it.way.is_guess, min(it.nearness, 1), not it.is_base, news(it)), default=None
        )


def _is_built(loader: Loader) -> bool:
    """Whether the config gave the loader what it needs."""
    dataset = present(loader.given.get("dataset", ()))
    lacks_count = any(gap_of(count).is_missing_key for count in objects(loader.given["num_workers"], "unknown"))
    return not lacks_count and not any(gap_of(unknown).is_missing_key for unknown in objects(dataset, "unknown"))


def _is_complete(loader: Loader) -> bool:
    dataset = present(loader.given.get("dataset", ()))
    unknown = objects(dataset, "unknown", "option") or any(gaps_of(loader))
    return loader.count.may_be_positive and not unknown


def _shared_folders(script: str, config: str) -> int:
    shared = posixpath.commonpath([posixpath.dirname(script), posixpath.dirname(config)])
    return len(shared.split("/")) if shared else 0
