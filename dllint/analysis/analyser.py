"""Plans the runs for a project: its scripts, then the definitions and the datasets that those did not use."""

from __future__ import annotations

from collections.abc import Callable, Collection

from dllint import libraries
from dllint.analysis.entries import Entries, EntryFinder
from dllint.analysis.gathering import Gatherer, Preview, Progress, site_of
from dllint.analysis.inputs import Inputs
from dllint.analysis.program import Program
from dllint.analysis.reach import Symbol
from dllint.analysis.runs import Job
from dllint.analysis.supply import Kept, Supply
from dllint.configs.catalogue import Catalogue
from dllint.interpreter.imports import Imports
from dllint.interpreter.values import Site
from dllint.project.cache import Cache
from dllint.project.settings import is_reference_mode
from dllint.project.span import Span
from dllint.simulation.datasets import is_declared_dataset
from dllint.syntax import nodes as n
from dllint.syntax.codebase import Codebase


class Analyser:
    """Keeps its runs between calls, so that after an edit it repeats only those that looked at the edited code."""

    def __init__(
        self,
        codebase: Codebase,
        is_wanted: Callable[[str], bool] = bool,
        cache: Cache | None = None,
        processes: int = 1,
    ) -> None:
        """`is_wanted` picks the scripts to run first, which matters in a project too large to run them all."""
        libraries.load()
        self._is_wanted, self._cache, self._processes = is_wanted, cache, processes
        self._codebase, self._project = codebase, codebase.project
        self._imports = Imports(codebase)
        self._catalogue = Catalogue(codebase.project)
        self._finder = EntryFinder(codebase, self._imports)
        self._state: tuple[Entries, Supply] | None = None
        self._kept = Kept()

    def forget(self, files: Collection[str]) -> None:
        """These files' texts have changed. Where the list of files or the settings change, make a new Analyser."""
        self._codebase.forget(files)
        self._imports.forget(files)
        self._finder.forget_imports()
        self._state, self._catalogue = None, Catalogue(self._project)

    def fork(self, codebase: Codebase) -> Analyser:
        """One for an edited view of the project, which starts with the runs that the edit cannot change."""
        other = Analyser(codebase, self._is_wanted, processes=self._processes)
        other._kept = self._kept
        return other

    def analyse(
        self,
        progress: Progress | None = None,
        *,
        preview: Preview | None = None,
        pinned: Collection[Span] = (),
        sent_datasets: Collection[Symbol] = (),
    ) -> Program:
        """The entries that build a loader at one of the places in `pinned` assume workers, whatever the settings say.

        `sent_datasets` are classes that a real run sent to workers.
        """
        if self._state is None:
            entries = self._finder.find()
            inputs = Inputs(self._codebase, self._imports, self._catalogue, entries.leading)
            self._state = entries, Supply(inputs, self._kept, self._cache, self._processes)
        entries, supply = self._state
        program = Program(self._codebase, self._imports, self._catalogue)
        gatherer = Gatherer(program, supply, progress, preview, pinned, entries.naming)
        try:
            self._run_entries(gatherer, entries, sent_datasets)
        finally:
            self._kept = supply.close()
        return program

    def _run_entries(self, gatherer: Gatherer, entries: Entries, sent_datasets: Collection[Symbol]) -> None:
        program = gatherer.program
        program.needed.update(file for file in entries.leading if not self._project.is_excluded(file))

        def remoteness(file: str) -> tuple[int, ...]:
            return not self._is_wanted(file), file.count("/"), file not in entries.direct

        scripts = [Job("script", file) for file in sorted(entries.scripts, key=remoteness)]
        definitions = [Job("definition", *symbol) for symbol in entries.definitions]
        gatherer.preview_outdated({*scripts, *definitions, *(Job("dataset", *it) for it in entries.datasets)})
        gatherer.add_all(scripts)
        for file in sorted({*self._project.files}.difference(entries.scripts)) if is_reference_mode() else ():
            gatherer.add_if_it_has_processes(Job("script", file))
        program.runs.sort(key=lambda run: run.file)
        working = [run for run in program.runs if any(it.work for it in run.loaders)]
        in_use, in_use_as_script = {file for run in working for file in run.files_read}, {it.file for it in working}

        def is_unused(job: Job) -> bool:
            site = site_of(self._codebase, job.file, job.name)
            if site in gatherer.used:
                return False
            is_script = site.file in in_use_as_script and not self._project.is_test(site.file)
            return not (site.file in in_use and self._finder.is_left_over(*site, is_script=is_script))

        gatherer.add_all(definitions, is_unused)
        loaded = {site for run in program.runs for site, has_workers in run.loaded_classes.items() if has_workers}
        unseen = [it for it in sent_datasets if it in entries.datasets and self._site_of(it) not in loaded]
        lone = dict.fromkeys([*self._lone_datasets(program, entries), *unseen])
        gatherer.add_all([Job("dataset", *symbol) for symbol in lone])

    def _site_of(self, symbol: Symbol) -> Site:
        return site_of(self._codebase, *symbol)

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
        # Where the project has programs of its own, their code and configs choose the datasets.
        if any(run.kind == "script" and run.loaders for run in runs):
            lone = [it for it in lone if self._finder.may_be_chosen(*self._site_of(it))]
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
