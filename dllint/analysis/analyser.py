"""Plans the runs for a project, and gathers their facts."""

from __future__ import annotations

import gc
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple
from weakref import WeakValueDictionary

from dllint import libraries
from dllint.analysis.entries import Entries, EntryFinder
from dllint.analysis.program import Program
from dllint.analysis.reach import Symbol
from dllint.analysis.runs import Job, perform
from dllint.analysis.ways import Explored, cost, explore
from dllint.configs.catalogue import Catalogue
from dllint.interpreter import bounds, zeros
from dllint.interpreter.imports import Imports
from dllint.interpreter.values import Site
from dllint.project.settings import is_reference_mode
from dllint.project.span import Span
from dllint.simulation.datasets import is_declared_dataset
from dllint.simulation.facts import Loader, Run
from dllint.syntax import nodes as n
from dllint.syntax.codebase import Codebase

Progress = Callable[[str], None]
_MANY_OBJECTS = 400_000


class _Studied(NamedTuple):
    """The runs of one entry that count, and what all its runs looked at, those with configs that did not fit too."""

    explored: Explored
    files_read: frozenset[str]
    reads_configs: bool
    steps: int


class Analyser:
    """Keeps its runs between calls, so that after an edit it repeats only those that read the edited files."""

    def __init__(self, codebase: Codebase, is_wanted: Callable[[str], bool] = bool) -> None:
        """`is_wanted` picks the scripts to run first, which matters in a project too large to run them all."""
        libraries.load()
        self._is_wanted = is_wanted
        self._codebase, self._project = codebase, codebase.project
        self._imports = Imports(codebase)
        self._catalogue = Catalogue(codebase.project)
        self._finder = EntryFinder(codebase, self._imports)
        self._entries: Entries | None = None
        self._leading: Mapping[str, frozenset[str]] = {}
        # By entry, and whether workers were assumed.
        self._studied: dict[tuple[Job, bool], _Studied] = {}
        # The runs that are still in use, so that assuming workers repeats only those that it changes.
        self._performed: WeakValueDictionary[Job, Run] = WeakValueDictionary()

    def forget(self, files: Collection[str]) -> None:
        """These files' texts have changed. Where the list of files or the settings change, make a new Analyser."""
        self._codebase.forget(files)
        catalogue = Catalogue(self._project)
        self._studied = {} if self._imports.forget(files) else self._untouched_by(files, catalogue)
        self._entries, self._catalogue = None, catalogue
        self._performed.clear()
        self._finder.forget_imports()

    def fork(self, codebase: Codebase, edited: Collection[str]) -> Analyser:
        """One for an edited view of the project, which starts with the runs that the edit cannot change."""
        other = Analyser(codebase, self._is_wanted)
        if not other._imports.may_lead_elsewhere_than(self._imports):
            other._leading, other._studied = self._leading, self._untouched_by(edited, other._catalogue)
        # A codebase knows that a file is unreadable only once it has been asked for it.
        for file in {file for it in other._studied.values() for file in it.files_read}:
            if self._project.is_python(file):
                codebase.module(file)
        return other

    def _untouched_by(self, edited: Collection[str], catalogue: Catalogue) -> dict[tuple[Job, bool], _Studied]:
        names = {name for file in edited for name in self._project.names_of(file)}
        kept = {key: it for key, it in self._studied.items() if it.files_read.isdisjoint(names)}
        if any(it.reads_configs for it in kept.values()):
            has_config = not all(map(self._project.is_python, names))
            if has_config or not catalogue.answers_as(self._catalogue, names):
                kept = {key: it for key, it in kept.items() if not it.reads_configs}
        return kept

    def analyse(
        self, progress: Progress | None = None, *, pinned: Collection[Span] = (), sent_datasets: Collection[Symbol] = ()
    ) -> Program:
        """The entries that build a loader at one of the places in `pinned` assume workers, whatever the settings say.

        `sent_datasets` are classes that a real run sent to workers.
        """
        entries, program = self._found_entries(), Program(self._codebase, self._imports, self._catalogue)
        program.needed.update(file for file in entries.leading if not self._project.is_excluded(file))
        used, spent = set[Site](), Counter[tuple[bounds.Limit, str]]()

        def add(job: Job, may_lead: bool = True) -> None:
            if self._project.is_excluded(job.file):
                return
            allowances = self._allowances(job) if may_lead else []
            if limit := next((limit for limit, file in allowances if spent[limit, file] > limit.most), None):
                site = self._site_of((job.file, job.name)) if job.name else Site(job.file, n.Node(0, 0))
                program.not_run.setdefault(limit, []).append(site)
                return
            if progress is not None:
                progress(job.file)
            try:
                studied = self._study(job, assume_workers=False)
                spent.update(dict.fromkeys(allowances, studied.steps))
                runs, gaps = studied.explored
                places = {loader.site.span for run in runs for loader in _pinned(run)}
                # A run that was cut short is reported as incomplete, and is too long to repeat unasked.
                is_of_interest = not places.isdisjoint(pinned) and not any(run.has_spent_steps for run in runs)
                if places and (is_of_interest or self._project.settings_for(job.file).assume_workers):
                    runs, gaps = self._study(job, assume_workers=True).explored
            except Exception as fault:
                program.faults.append((job.file, fault))
                return
            if any(run.loaders for run in runs):
                program.stops += [gap for gap in gaps if gap.limit]
                program.untried_configs.update(dict.fromkeys(runs, gaps))
            for run in runs if may_lead else filter(_has_processes, runs):
                program.runs.append(run)
                program.needed |= run.files_read
                program.stops += run.stops
                used.update(run.visited, (cls.site for made in run.instances if made.cls for cls in made.cls.order))

        def remoteness(file: str) -> tuple[int, ...]:
            return not self._is_wanted(file), file.count("/"), file not in entries.direct

        for file in sorted(self._project.files if is_reference_mode() else entries.scripts, key=remoteness):
            add(Job("script", file), may_lead=file in entries.scripts)
        program.runs.sort(key=lambda run: run.file)
        in_use = {file for run in program.runs if any(it.work for it in run.loaders) for file in run.files_read}
        for symbol in entries.definitions:
            site = self._site_of(symbol)
            if site not in used and not (site.file in in_use and self._finder.is_left_over(*site)):
                add(Job("definition", *symbol))
        loaded = {site for run in program.runs for site, has_workers in run.loaded_classes.items() if has_workers}
        unseen = [it for it in sent_datasets if it in entries.datasets and self._site_of(it) not in loaded]
        for symbol in dict.fromkeys([*self._lone_datasets(program, entries), *unseen]):
            add(Job("dataset", *symbol))
        return program

    def _allowances(self, job: Job) -> list[tuple[bounds.Limit, str]]:
        """The limits that a job counts against, each with its file if every file has one of its own."""
        # Tests are run before the definitions that they call, and must not use up the steps of those.
        if self._project.is_test(job.file):
            return [(bounds.TEST_STEPS, ""), (bounds.TEST_FILE_STEPS, job.file)]
        return [(bounds.SCRIPT_STEPS if job.kind == "script" else bounds.DEFINITION_STEPS, "")]

    def _found_entries(self) -> Entries:
        if self._entries is None:
            self._entries = self._finder.find()
            if self._entries.leading != self._leading:
                self._leading, self._studied = self._entries.leading, {}
                self._performed.clear()
        return self._entries

    def _study(self, entry: Job, assume_workers: bool) -> _Studied:
        if (entry, assume_workers) not in self._studied or is_reference_mode():
            self._studied[entry, assume_workers] = self._explore(entry, assume_workers)
        return self._studied[entry, assume_workers]

    def _explore(self, entry: Job, assume_workers: bool) -> _Studied:
        files_read, reads_configs, steps = set[str](), False, 0

        def run(job: Job) -> Run:
            nonlocal reads_configs, steps
            _free_discarded_runs()
            done = None if is_reference_mode() else self._performed.get(job)
            if done is None:
                done = perform(job, self._codebase, self._imports, self._catalogue, self._leading)
                self._performed[job] = done
            files_read.update(done.files_read)
            reads_configs |= done.reads_configs
            steps += cost(done) + bounds.STEPS_PER_IMPORT_CALL * done.import_calls
            if assume_workers and not job.assumes_workers and _pinned(done):
                return run(job._replace(assumes_workers=True, raised_zeros=_zeros_to_raise(done)))
            return done

        explored = explore(entry, run, self._catalogue)
        return _Studied(explored, frozenset(files_read), reads_configs, steps)

    def _site_of(self, symbol: Symbol) -> Site:
        module = self._codebase.module(symbol[0])
        assert module is not None
        defined = (it for it in reversed(module.scope.statements) if isinstance(it, n.FunctionDef | n.ClassDef))
        return Site(symbol[0], next(node for node in defined if node.name.id == symbol[1]))

    def _lone_datasets(self, program: Program, entries: Entries) -> list[Symbol]:
        """The dataset classes that no visible loader accounts for, where some loader that we cannot see may."""
        runs = [run for run in program.runs if not self._project.is_test(run.file)]
        datasets = [symbol for symbol in entries.datasets if not self._project.is_test(symbol[0])]
        if not any(run.loaders for run in runs):
            return [symbol for symbol in datasets if not self._finder.is_called(*symbol)]
        if not (unsure := [run for run in runs if run.has_unknown_dataset]):
            return []
        loaded = {site for run in runs for site, has_workers in run.loaded_classes.items() if has_workers}
        # Where a file's other datasets are reached by name, one that nothing names is dead, and not chosen by a string.
        by_name = {site.file for site in loaded}
        # One that has only a dataset's shape is accounted for by whatever use a run made of it.
        made = ((it.cls, run.settings) for run in runs for it in run.instances if it.cls)
        loaded |= {cls.site for cls, settings in made if not is_declared_dataset(cls, settings)}
        lone = [symbol for symbol in datasets if self._site_of(symbol) not in loaded]
        # One that goes to a pinned loader is accounted for, unless a script with an unknown dataset imports it too.
        pinned = {site for run in runs for site in run.loaded_classes}
        lone = [it for it in lone if self._site_of(it) not in pinned or any(it[0] in run.files_read for run in unsure)]
        return [it for it in lone if (it[0] not in by_name or self._is_named(it)) and not self._is_container(it)]

    def _is_named(self, symbol: Symbol) -> bool:
        node = self._site_of(symbol).node
        return (isinstance(node, n.ClassDef) and bool(node.decorators)) or self._finder.is_mentioned(*symbol)

    def _is_container(self, symbol: Symbol) -> bool:
        """Whether it has only a dataset's shape, and the project's own code makes it by name for some other use."""
        node = self._site_of(symbol).node
        assert isinstance(node, n.ClassDef)
        bases = [it for it in node.args if not (isinstance(it.value, n.Name) and it.value.id == "object")]
        return not bases and not node.decorators and self._finder.is_called(*symbol)


def _has_processes(run: Run) -> bool:
    return bool(run.loaders or run.seen("launch"))


def _pinned(run: Run) -> list[Loader]:
    return [loader for loader in run.loaders if not loader.count.may_be_positive]


def _zeros_to_raise(run: Run) -> frozenset[Span]:
    """Nothing can test a 0 that is written in the loader's own call."""
    return frozenset(
        zero.span
        for loader in _pinned(run)
        for zero in zeros.places(loader.given["num_workers"])
        if zero.file != loader.site.file or not loader.site.node.start <= zero.node.start < loader.site.node.end
    )


def _free_discarded_runs() -> None:
    """The collector is paused, as it would walk the kept runs again and again. This walks each object once."""
    if gc.get_count()[0] > _MANY_OBJECTS:
        gc.collect(0)
