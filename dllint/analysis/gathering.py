"""Adds the runs of entries to a Program, within the limits for a whole project."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from dllint.analysis.program import Program
from dllint.analysis.runs import Job
from dllint.analysis.studies import Study, Topic
from dllint.analysis.supply import Supply
from dllint.interpreter import bounds
from dllint.interpreter.values import Site
from dllint.project.span import Span
from dllint.simulation.facts import Run
from dllint.syntax import nodes as n
from dllint.syntax.codebase import Codebase

Progress = Callable[[str], None]
# During a long analysis, it is given the runs of each entry as soon as they are made, as a program of their own.
Preview = Callable[[Program], None]


def site_of(codebase: Codebase, file: str, name: str) -> Site:
    """Of a top-level definition."""
    module = codebase.module(file)
    assert module is not None
    defined = (it for it in reversed(module.scope.statements) if isinstance(it, n.FunctionDef | n.ClassDef))
    return Site(file, next(node for node in defined if node.name.id == name))


class Gatherer:
    """Entries count in the order given, so the result is the same however many processes study them."""

    def __init__(
        self,
        program: Program,
        supply: Supply,
        progress: Progress | None,
        preview: Preview | None,
        pinned: Collection[Span],
        naming: Container[str],
    ) -> None:
        """`naming` are the files that themselves name what makes a loader."""
        self.program, self._project = program, program.codebase.project
        self._supply, self._pinned, self._naming = supply, pinned, naming
        self._progress, self._preview = progress or (lambda file: None), preview
        # The functions that have been run, and the classes that have instances.
        self.used: set[Site] = set()
        self._spent = Counter[tuple[bounds.Limit, str]]()

    def preview_outdated(self, jobs: Container[Job]) -> None:
        """Studies those of these that an edit affects before their turn, so that its findings show soon."""
        for job in self._supply.outdated() if self._preview and self._supply.is_long else ():
            # A fault will come again in the entry's turn, and is reported then.
            with suppress(Exception):
                if job in jobs:
                    self._study(job, iter(()), [])

    def add_all(self, jobs: Sequence[Job], is_needed: Callable[[Job], bool] = bool) -> None:
        """`is_needed` is asked as each job's turn comes, since it may rest on what the earlier ones used."""
        jobs = [job for job in jobs if not self._project.is_excluded(job.file)]
        turn = 0

        def later() -> Iterator[Topic]:
            for at, job in enumerate(jobs):
                if at > turn and not self._spent_limit(job) and is_needed(job):
                    known = self._supply.peek(Topic(job))
                    yield Topic(job, known is not None and self._should_assume_workers(job, known))

        topics = later()
        for turn, job in enumerate(jobs):  # noqa: B007
            if not is_needed(job):
                continue
            if limit := self._spent_limit(job):
                site = site_of(self.program.codebase, job.file, job.name) if job.name else Site(job.file, n.Node(0, 0))
                self.program.not_run.setdefault(limit, []).append(site)
            else:
                self._keep(self._runs_of(job, topics, self._allowances(job)))

    def add_if_it_has_processes(self, job: Job) -> None:
        """For a script that was judged to lead to no loader, and so counts against no limit."""
        if not self._project.is_excluded(job.file):
            self._keep(run for run in self._runs_of(job, iter(()), []) if run.loaders or run.seen("launch"))

    def _runs_of(self, job: Job, later: Iterator[Topic], allowances: list[tuple[bounds.Limit, str]]) -> list[Run]:
        try:
            study = self._study(job, later, allowances)
        except Exception as fault:
            self.program.faults.append((job.file, fault))
            return []
        runs = list(study.runs.values())
        if any(run.loaders for run in runs):
            self.program.stops += [gap for gap in study.gaps if gap.limit]
            self.program.untried_configs.update(dict.fromkeys(runs, study.gaps))
        return runs

    def _study(self, job: Job, later: Iterator[Topic], allowances: list[tuple[bounds.Limit, str]]) -> Study:
        report = partial(self._progress, job.file)
        report()
        is_new = self._supply.peek(Topic(job)) is None
        study = self._supply.get(Topic(job), later, report)
        if self._project.is_test(job.file) and self._has_new_code(study):
            allowances = [it for it in allowances if it[0] is not bounds.TEST_STEPS_IN_VAIN]
        self._spent.update(dict.fromkeys(allowances, study.steps))
        if self._should_assume_workers(job, study):
            study = self._supply.get(Topic(job, assumes_workers=True), later, report)
        if self._preview and is_new and self._supply.is_long and any(run.loaders for run in study.runs.values()):
            part = Program(self.program.codebase, self.program.imports, self.program.catalogue)
            part.runs += study.runs.values()
            self._preview(part)
        return study

    def _has_new_code(self, study: Study) -> bool:
        fresh = (site for run in study.runs.values() for site in run.visited - self.used)
        return not all(self._project.is_test(site.file) for site in fresh)

    def _keep(self, runs: Iterable[Run]) -> None:
        for run in runs:
            self.program.runs.append(run)
            self.program.needed |= run.files_read
            self.program.stops += run.stops
            self.used.update(run.visited, (cls.site for made in run.instances if made.cls for cls in made.cls.order))

    def _should_assume_workers(self, job: Job, study: Study) -> bool:
        places = {loader.site.span for loader in study.pinned}
        # A run that was cut short is reported as incomplete, and is too long to repeat unasked.
        is_of_interest = not places.isdisjoint(self._pinned) and not any(
            it.has_spent_steps for it in study.runs.values()
        )
        return bool(places) and (is_of_interest or self._project.settings_for(job.file).assume_workers)

    def _spent_limit(self, job: Job) -> bounds.Limit | None:
        return next((limit for limit, file in self._allowances(job) if self._spent[limit, file] > limit.most), None)

    def _allowances(self, job: Job) -> list[tuple[bounds.Limit, str]]:
        """The limits that a job counts against, each with its file if every file has one of its own."""
        # Tests are run before the definitions that they call, and must not use up the steps of those.
        if self._project.is_test(job.file):
            # Many suites run the whole training again in each test.
            in_vain = [] if job.file in self._naming else [(bounds.TEST_STEPS_IN_VAIN, "")]
            return [(bounds.TEST_STEPS, ""), (bounds.TEST_FILE_STEPS, job.file), *in_vain]
        return [(bounds.SCRIPT_STEPS if job.kind == "script" else bounds.DEFINITION_STEPS, "")]
