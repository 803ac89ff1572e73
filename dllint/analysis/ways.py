"""Runs a script once for each config and command line that adds something, and never for their combinations."""

from __future__ import annotations

import posixpath
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from dllint.analysis import outcomes
from dllint.analysis.queries.passes import says_evaluation
from dllint.analysis.runs import Job
from dllint.configs.catalogue import Catalogue
from dllint.configs.mentions import Mention
from dllint.interpreter import bounds
from dllint.interpreter.values import Gap, Site
from dllint.simulation.facts import Offer, Run, Way
from dllint.syntax import nodes as n


class Explored(NamedTuple):
    runs: list[Run]
    # The configs that could not be read, and the limit if it left some untried.
    gaps: list[Gap]


@dataclass(eq=False)
class _Candidate:
    # The job of the run that offered it.
    job: Job
    question: Hashable
    way: Way
    mentions: frozenset[Mention]
    # How many folders it shares with the script. In a monorepo, the nearest configs are the script's own.
    nearness: int
    is_one_of_few: bool
    # Another candidate inherits from it, so it may be only a part.
    is_base: bool
    # It lies among the code of another project.
    is_apart: bool


def explore(first: Job, perform: Callable[[Job], Run], catalogue: Catalogue) -> Explored:
    explorer = _Explorer(perform, catalogue)
    kept = explorer.explore(first)
    if explorer.has_config_of_another_script():
        explorer = _Explorer(perform, catalogue, is_strict=True)
        kept = explorer.explore(first)
    is_cheap = sum(map(cost, kept)) < bounds.CHEAP_RUN
    runs = [it for run in kept for it in _on_each_system(explorer.kept[run], run, perform, is_cheap)]
    return Explored(runs, explorer.gaps)


def _on_each_system(first: Job, run: Run, perform: Callable[[Job], Run], is_cheap: bool) -> Iterator[Run]:
    """The run, and one for each other answer where the program asks which system it is on."""
    if run.has_spent_steps:
        yield run  # Each of the others would be as long.
        return
    if run.has_asked_in_vain and (is_cheap or outcomes.may_depend_on_system(run)):
        first = first._replace(tells_system=True)
        run = perform(first)
    jobs, asked = [first], set[Hashable]()
    for job in jobs:
        yield (run := run if job is first else perform(job))
        for split, answers in run.splits.items():
            if split not in asked:
                asked.add(split)
                jobs += [job._replace(chosen=(*job.chosen, (split, answer))) for answer in range(1, answers)]


class _Explorer:
    def __init__(self, perform: Callable[[Job], Run], catalogue: Catalogue, *, is_strict: bool = False) -> None:
        """A strict one passes over each guess with which the script would stop before its loaders."""
        self.perform, self.catalogue, self.is_strict = perform, catalogue, is_strict
        # For each guess that fits: its question, and whether the script would stop so.
        self.endings: set[tuple[Hashable, bool]] = set()
        self.kept: dict[Run, Job] = {}
        self.gaps: list[Gap] = []
        self.pending: list[_Candidate] = []
        # The command lines that name no config, until one is found that fits.
        self.postponed: list[_Candidate] = []
        self.may_wait = True
        self.asked: set[Hashable] = set()
        # The questions that have no default, and of those that some way fits, the first such way.
        self.open: set[Hashable] = set()
        self.answers: dict[Hashable, Hashable] = {}
        self.tried = 0
        self.has_long_run = self.has_long_run_in_vain = False
        # The cost of each of the latest guesses that did not fit.
        self.misfits: list[int] = []
        # The cost of the guesses that have fitted and shown nothing new, since the last run that did.
        self.cost_in_vain = 0
        self.covered: set[Mention] = set()
        # By question: what its guesses named. A script that reads two configs may have ignored it in that place.
        self.guessed: defaultdict[Hashable, set[Mention]] = defaultdict(set)
        self.reached: set[Hashable] = set()
        self.options: set[Hashable] = set()
        self.sent_classes: set[str] = set()
        # The sections of configs that loaders draw on, and how often something new in a section has changed nothing.
        self.feeding: set[str] = set()
        self.in_vain: Counter[str] = Counter()
        self.is_cheap = True
        # A run that found all that it asked for in a config, and built no loader.
        self.without_loaders: tuple[Job, Run] | None = None

    def explore(self, first: Job) -> list[Run]:
        # Without its config a script may mean any class, which is slow to follow. So that is left until none fits.
        waiting = first._replace(waits_for_config=True)
        run = self.perform(waiting)
        if run.is_waiting:
            self.take_offers(first, run)
            self.try_candidates(first.file)
        is_done = any(it.has_spent_steps or (outcomes.fits(it) and not it.open_questions) for it in self.kept)
        if not self.answers and not is_done:
            if self.without_loaders and not self.kept:
                self.kept[self.without_loaders[1]] = self.without_loaders[0]
                return list(self.kept)
            self.may_wait = False
            self.resume_postponed()
            self.keep(first, self.perform(first) if run.is_waiting else run)
            self.try_candidates(first.file)
        # A run that went without a config is replaced by those that had one.
        settled = [run for run in self.kept if self.answers.keys().isdisjoint(run.open_questions)]
        return settled or list(self.kept)[-1:]

    def has_config_of_another_script(self) -> bool:
        """An error with every config is likelier to be ours. So some other config must get past it."""
        return any(stops and (question, False) in self.endings for question, stops in self.endings)

    def try_candidates(self, script: str) -> None:
        while candidate := self.next_candidate():
            self.tried += 1
            if self.tried > bounds.CONFIGS.most:
                site = Site(script, n.Node(0, 0))
                self.gaps.append(Gap.at(bounds.CONFIGS, site))
                self.pending = []
            elif self.has_tried_in_vain(candidate):
                reason = "its other configs were not tried, since each run is long and they seem to add no class"
                self.gaps.append(Gap(reason, Site(script, n.Node(0, 0))))
                self.pending = []
            else:
                self.pending.remove(candidate)
                self.attempt(candidate)

    def attempt(self, candidate: _Candidate) -> None:
        question, way = candidate.question, candidate.way
        # A command line gives its own config.
        chosen = {**(self.answers if way.files else {}), **dict(candidate.job.chosen), question: way.key}
        job = candidate.job._replace(chosen=tuple(chosen.items()))
        # Unless it takes that from a variable, and must borrow one that fits.
        may_borrow = bool(self.open) and not way.files and self.may_wait
        run = self.perform(job._replace(waits_for_config=True) if may_borrow else job)
        if may_borrow and run.is_waiting:
            if not self.answers:
                self.postponed.append(candidate)
                return
            job = job._replace(chosen=tuple({**self.answers, **chosen}.items()))
            run = self.perform(job)
        self.is_cheap = self.is_cheap and cost(run) < bounds.CHEAP_RUN
        is_first_misfit = way.is_guess and run.has_missed_key and not run.loaders and not self.misfits
        if run.has_spent_steps and not is_first_misfit:
            # Each of the others would be as long. This run's own stop tells the user.
            self.keep(job, run)
            self.pending = []
            return
        if way.is_guess and not outcomes.fits(run):
            if not (run.loaders or run.has_missed_key or run.unread_configs or run.open_questions or self.is_cheap):
                self.without_loaders = job, run
            self.note_misfit(candidate, run)
            return
        if way.is_guess:
            self.endings.add((question, stops := outcomes.stops_early(run)))
            if stops and self.is_strict:
                return
        self.misfits = []
        is_first_answer = question in self.open and question not in self.answers
        if is_first_answer:
            self.answers[question] = way.key
            self.resume_postponed()
        adds_code = not outcomes.code_reached(run) <= self.reached
        if adds_code or is_first_answer:
            self.cost_in_vain = 0
        else:
            self.cost_in_vain += cost(run) if way.is_guess else 0
            self.in_vain.update({mention.section for mention in self.news(candidate)})
        if run.steps > bounds.LONG_RUN and not run.open_questions:
            self.has_long_run = True
            self.has_long_run_in_vain = not (adds_code and self.sends_new_class(run))
        (self.guessed[question] if way.is_guess else self.covered).update(candidate.mentions)
        if adds_code or is_first_answer or self.is_cheap or not outcomes.loader_options(run) <= self.options:
            self.keep(job, run)
        if way.is_guess:
            self.drop_farther_than(candidate)

    def resume_postponed(self) -> None:
        self.pending += self.postponed
        self.postponed = []

    def drop_farther_than(self, fitting: _Candidate) -> None:
        """Those of another project, and after a long run all that are farther from the script."""
        rivals = [it for it in self.pending if it.question == fitting.question]
        foreign = {it for it in rivals if self.is_foreign(it, fitting)}
        dear = {it for it in rivals if self.has_long_run and it.nearness < fitting.nearness} - foreign
        if any(map(self.is_promising, dear)):
            reason = "the configs in other folders were not tried, since each run is long"
            self.gaps.append(Gap(reason, Site(fitting.job.file, n.Node(0, 0))))
        self.pending = [it for it in self.pending if it not in foreign and it not in dear]

    def has_tried_in_vain(self, candidate: _Candidate) -> bool:
        if self.has_long_run_in_vain or (candidate.way.is_guess and self.cost_in_vain > bounds.MOST_COST_IN_VAIN):
            return True
        return self.has_long_run and not self.is_promising(candidate)

    def is_promising(self, candidate: _Candidate) -> bool:
        is_needed = candidate.question in self.open - self.answers.keys()
        return is_needed or any(mention.is_for_loading for mention in self.news(candidate))

    def sends_new_class(self, run: Run) -> bool:
        return not outcomes.sent_classes(run) <= self.sent_classes

    def note_misfit(self, candidate: _Candidate, run: Run) -> None:
        """A script is taken to have no use for the project's configs after several in a row that do not fit it."""
        self.misfits.append(cost(run))
        self.gaps += run.unread_configs if candidate.mentions else ()
        has_loaders = bool(run.loaders) or any(kept.loaders for kept in self.kept)
        is_dear = sum(self.misfits) > bounds.CHEAP_RUN * (bounds.MOST_MISFITS if has_loaders else 1)
        if len(self.misfits) >= (bounds.MOST_DEAR_MISFITS if is_dear else bounds.MOST_MISFITS):
            self.misfits = []
            self.pending = [it for it in self.pending if it.question != candidate.question or not it.way.is_guess]

    def is_foreign(self, other: _Candidate, fitting: _Candidate) -> bool:
        """Whether it is another project's, and no nearer to the script than one that fits."""
        is_as_near = other.nearness == fitting.nearness and not (fitting.is_apart or self.is_cheap)
        return other.is_apart and (is_as_near or other.nearness < fitting.nearness)

    def keep(self, job: Job, run: Run) -> None:
        self.kept[run] = job
        self.is_cheap = self.is_cheap and cost(run) < bounds.CHEAP_RUN
        self.take_offers(job, run)
        if not self.pending:
            return
        if not run.open_questions or self.answers:
            self.reached |= outcomes.code_reached(run)
            self.options |= outcomes.loader_options(run)
        if not run.open_questions:
            self.sent_classes |= outcomes.sent_classes(run)
            self.feeding.update(map(self.catalogue.mentions.section_at, set(outcomes.places_read(run))))

    def take_offers(self, job: Job, run: Run) -> None:
        self.open.update(run.open_questions)
        for question, offer in run.offers.items():
            if question in self.asked:
                continue
            self.asked.add(question)
            if not (offer.only_for_gaps and len(run.offers) == 1 and outcomes.is_complete(run)):
                self.pending += self.candidates(job, question, offer)

    def candidates(self, job: Job, question: Hashable, offer: Offer) -> Iterator[_Candidate]:
        ways = [way for way in offer.ways(self.catalogue) if offer.taken is None or way.key != offer.taken.key]
        ways = _for_same_stage(job.file, ways)
        if not ways:
            return
        mentions, taken = self.catalogue.mentions, [offer.taken] if offer.taken else []
        for way in taken:
            self.covered |= mentions.in_all(way.text, way.files, job.file)
        bases = {base for way in (*ways, *taken) for file in way.files for base in mentions.included_by(file)}
        for way in ways:
            is_base, nearness = way.key in bases, _shared_folders(job.file, way.files[0]) if way.files else 0
            branch = "/".join(way.files[0].split("/")[: nearness + 1]) if way.files else None
            yield _Candidate(
                job,
                question,
                way,
                mentions.in_all(way.text, way.files, job.file),
                nearness,
                len(ways) <= bounds.FEW_CONFIGS and not is_base and not offer.needs_news,
                is_base,
                way.is_guess and branch in self.catalogue.folders_with_code,
            )

    def news(self, candidate: _Candidate) -> list[Mention]:
        return [
            it for it in candidate.mentions - self.covered - self.guessed[candidate.question] if self.may_matter(it)
        ]

    def may_matter(self, mention: Mention) -> bool:
        if mention.word.rpartition(".")[2] in self.sent_classes:
            return False
        if mention.is_for_loading or self.is_cheap:
            return True
        if mention.section in self.feeding:
            return "=" not in mention.word or self.in_vain[mention.section] < bounds.MOST_DEAR_MISFITS
        return not self.in_vain[mention.section] and len(self.in_vain) < bounds.MOST_MISFITS

    def next_candidate(self) -> _Candidate | None:
        loaders = [loader for run in self.kept for loader in run.loaders]
        is_pinned = bool(loaders) and not any(loader.count.may_be_positive for loader in loaders)
        unanswered = self.open - self.answers.keys()
        best, best_rank = None, (False, False, 0, False, 0, 0)
        for it in self.pending:
            news = self.news(it)
            for_loading = sum(mention.is_for_loading for mention in news)
            is_needed = it.question in unanswered
            if news or is_needed or (it.is_one_of_few and (self.is_cheap or is_pinned)):
                is_given = not it.way.is_guess
                rank = (
                    is_needed and bool(self.kept),
                    is_given,
                    it.nearness,
                    not (it.is_base or it.is_apart),
                    for_loading,
                    len(news),
                )
                if best is None or rank > best_rank:
                    best, best_rank = it, rank
        return best


def cost(run: Run) -> int:
    return run.steps + bounds.STEPS_PER_FILE * len(run.files_read)


def _for_same_stage(script: str, ways: list[Way]) -> list[Way]:
    """A script that evaluates is not guessed to take the configs in `train/` where there are some in `test/`."""

    def folders(way: Way) -> list[str]:
        return way.files[0].split("/")[_shared_folders(script, way.files[0]) : -1] if way.files else []

    if not says_evaluation([posixpath.basename(script)]) or not any(says_evaluation(folders(it)) for it in ways):
        return ways
    return [way for way in ways if not (way.is_guess and "train" in folders(way))]


def _shared_folders(script: str, config: str) -> int:
    shared = posixpath.commonpath([posixpath.dirname(script), posixpath.dirname(config)])
    return len(shared.split("/")) if shared else 0
