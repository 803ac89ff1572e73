"""Plans the runs for a project, and gathers their answers for the rules."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping

from dllint.analysis.facts import Loader, Run, Sent, Work
from dllint.analysis.relevance import Relevance, Surveyor, is_test_file
from dllint.analysis.runs import Runner
from dllint.interpreter.imports import Imports
from dllint.interpreter.values import Site
from dllint.syntax import nodes as n
from dllint.syntax.codebase import Codebase

_RunKey = tuple[str, str, str]
# The rules look through every run again, which costs about a fiftieth of making it.
_STEPS_PER_QUERY_STEP = 50


class Program:
    def __init__(self, codebase: Codebase, imports: Imports) -> None:
        self.codebase = codebase
        self.imports = imports
        self.runs: list[Run] = []
        # The files that define a class with a builtin exception's name.
        self.shadowing: tuple[str, ...] = ()
        # The files whose summaries the analysis asked for.
        self.needed: set[str] = set()
        # Internal faults that ended the analysis of one file, as (file, exception).
        self.faults: list[tuple[str, Exception]] = []

    def mentions(self, word: str) -> bool:
        return bool(self.codebase.project.files_holding(word))

    def loaders(self) -> Iterator[Loader]:
        return (loader for run in self.runs for loader in run.loaders)

    def working(self) -> Iterator[tuple[Loader, Work]]:
        """The loaders that may have workers, each with what a worker does."""
        return ((loader, loader.work) for loader in self.loaders() if loader.work is not None)

    def pickled(self) -> Iterator[Sent]:
        """All that is pickled for workers under some assumed start method."""
        return (sent for loader in self.loaders() if loader.pickling_methods for sent in loader.sent if sent.pickled)


class Analyser:
    """Keeps its work between calls, so that after an edit it repeats only what read the edited files."""

    def __init__(self, codebase: Codebase, jobs: int = 1, *, skip_files: bool = True) -> None:
        self._codebase, self._jobs, self._skip_files = codebase, jobs, skip_files
        self._imports = Imports(codebase.project)
        self._surveyor = Surveyor(codebase.project, self._imports)
        self._relevance: Relevance | None = None
        self._runs: dict[_RunKey, Run] = {}

    def forget(self, files: Collection[str]) -> None:
        """These files' texts have changed. Where the list of files or the settings change, make a new Analyser."""
        self._codebase.forget(files)
        relinked = {file for file in files if self._surveyor.forget(file)}
        if any("path" in file.rpartition("/")[2] for file in relinked):  # It may set `sys.path` for its importers.
            self._runs = {}
        self._runs = {
            key: run
            for key, run in self._runs.items()
            if run.machine.files_parsed.isdisjoint(files) and run.machine.files_read.isdisjoint(files)
        }

    def steps_after_edit(self, file: str) -> int:
        """About how much work an edit to the file would bring, counted in ticks of the machines' clocks."""
        repeated: set[Run] = set()
        for run in self._runs.values():
            if file in run.machine.files_parsed or not repeated.isdisjoint(run.lenders):
                repeated.add(run)
        every = sum(run.machine.clock for run in self._runs.values())
        return sum(run.machine.clock for run in repeated) + every // _STEPS_PER_QUERY_STEP

    def analyse(self, progress: Callable[[str], None] | None = None) -> Program:
        relevance = self._surveyor.survey(everything=not self._skip_files)
        if relevance != self._relevance:
            self._relevance, self._runs = relevance, {}
        program = Program(self._codebase, self._imports)
        program.shadowing = relevance.shadowing
        runner = Runner(self._codebase, self._imports, relevance, program.runs)
        program.needed.update(file for file in relevance.entries if not self._codebase.project.is_excluded(file))
        used: set[Site] = set()
        instantiated: set[Site] = set()

        def add(kind: str, file: str, name: str, make: Callable[[], Run]) -> None:
            if self._codebase.project.is_excluded(file):
                return
            if progress is not None:
                progress(file)
            program.needed.add(file)
            run = self._runs.get((kind, file, name))
            try:
                if run is None or not run.lenders.issubset(program.runs):
                    run = self._runs[kind, file, name] = make()
            except Exception as fault:
                program.faults.append((file, fault))
                return
            program.runs.append(run)
            program.needed |= run.machine.files_parsed
            used.update(run.machine.visited)
            instantiated.update(cls.site for made in run.instances if made.cls for cls in made.cls.order or ())

        scripts = [file for file in relevance.scripts if not self._codebase.project.is_excluded(file)]
        with self._codebase.prefetching(scripts, self._jobs):
            for file in scripts:
                add("script", file, "", lambda: runner.script(file))  # noqa: B023
        for file, name in relevance.definitions:
            site = self._site_of(file, name)
            if site is not None and site not in used and site not in instantiated:
                add("definition", file, name, lambda: runner.definition(file, name))  # noqa: B023
        for file, name in self._lone_datasets(program, relevance):
            add("dataset", file, name, lambda: runner.dataset(file, name))  # noqa: B023
        return program

    def sketch(self, edited: Mapping[str, Collection[int]]) -> Program:
        """Only the definitions that take in these rows of these files, each run as if its callers were not known."""
        relevance, program = self._surveyor.survey(), Program(self._codebase, self._imports)
        runner = Runner(self._codebase, self._imports, relevance, program.runs)
        for file, name in relevance.definitions:
            if file in edited and (site := self._site_of(file, name)):
                source = self._codebase.project.source(file)
                first, last = source.row(site.node.start), source.row(site.node.end)
                if any(first <= row <= last for row in edited[file]):
                    program.runs.append(runner.definition(file, name))
        return program

    def _site_of(self, file: str, name: str) -> Site | None:
        module = self._codebase.module(file)
        for node in reversed(module.scope.statements if module else ()):
            if isinstance(node, n.FunctionDef | n.ClassDef) and node.name.id == name:
                return Site(file, node)
        return None

    def _lone_datasets(self, program: Program, relevance: Relevance) -> list[tuple[str, str]]:
        """The dataset classes that no visible loader accounts for, where some loader that we cannot see may."""
        runs = [run for run in program.runs if not is_test_file(run.file)]
        has_loaders = any(run.loaders for run in runs)
        if has_loaders and not any(run.has_unknown_dataset for run in runs):
            return []
        accounted = {site for run in runs for site in run.loaded_classes}
        if not has_loaders:
            return [found for found in relevance.datasets if not self._surveyor.is_called(*found)]
        program.needed.update(file for file, _ in relevance.datasets)
        lone = [found for found in relevance.datasets if self._site_of(*found) not in accounted]
        # Where a file's other datasets are reached by name, one that nothing names is dead, and not chosen by a string.
        by_name = {site.file for site in accounted}
        return [(file, name) for file, name in lone if file not in by_name or self._is_named(file, name)]

    def _is_named(self, file: str, name: str) -> bool:
        site = self._site_of(file, name)
        is_registered = site is not None and isinstance(site.node, n.ClassDef) and bool(site.node.decorators)
        return is_registered or self._surveyor.is_mentioned(file, name)
