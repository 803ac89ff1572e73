"""The facts of all runs of a project, as the rules are given them."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import PurePosixPath

from dllint.analysis.queries import passes
from dllint.configs.catalogue import Catalogue
from dllint.interpreter.bounds import Limit
from dllint.interpreter.imports import Imports
from dllint.interpreter.values import Gap, Site
from dllint.simulation.facts import Loader, Run, Sent, Work
from dllint.syntax import nodes as n
from dllint.syntax.codebase import Codebase
from dllint.syntax.walk import walk


class Program:
    def __init__(self, codebase: Codebase, imports: Imports, catalogue: Catalogue) -> None:
        self.codebase = codebase
        self.imports = imports
        self.catalogue = catalogue
        self.runs: list[Run] = []
        # The files that the analysis had to read.
        self.needed: set[str] = set()
        # Where a limit cut short a run that may lead to a loader.
        self.stops: list[Gap] = []
        # The scripts and definitions that were not run, under the limit for a whole project that forbade it.
        self.not_run: dict[Limit, list[Site]] = {}
        # For each run, the other configs of its script that were left out, with why.
        self.untried_configs: dict[Run, list[Gap]] = {}
        # Internal faults that ended the analysis of one file, as (file, exception).
        self.faults: list[tuple[str, Exception]] = []

    def classes_named(self, names: Collection[str]) -> Iterator[tuple[str, n.ClassDef]]:
        """The top-level classes of these names, each with its file, whether or not any run imports it."""
        # The search only spares us the parsing of files that cannot have one.
        for file in self.codebase.project.files_holding("class", rf"class[\s\\]+(?:{'|'.join(names)})\b"):
            self.needed.add(file)
            module = self.codebase.module(file)
            for node in walk(module.scope.statements if module else (), into_definitions=False):
                if isinstance(node, n.ClassDef) and node.name.id in names:
                    yield file, node

    @cached_property
    def standalone_scripts(self) -> set[str]:
        """Those that nothing is seen to import."""
        imported = {other for file in self.needed for other in self.imports.imported_by(file)}
        imported.update(file for run in self.runs for file in run.files_read if file != run.file)
        # A search path that is worked out at run time makes a script look like a library.
        unresolved = {name.rpartition(".")[2] for run in self.runs for name in run.imported_modules}
        scripts = {run.file for run in self.runs if run.kind == "script"} - imported
        return {file for file in scripts if PurePosixPath(file).stem not in unresolved}

    def loaders(self) -> Iterator[Loader]:
        return (loader for run in self.runs for loader in run.loaders)

    @cached_property
    def _working(self) -> list[tuple[Loader, Work]]:
        found = [(loader, loader.work) for loader in self.loaders() if loader.work is not None]
        return sorted(found, key=lambda pair: self._remoteness(pair[0]))

    def _remoteness(self, loader: Loader) -> tuple[bool, ...]:
        """How far it is from being the project's main training loader."""
        return (
            loader.inferred,
            self.codebase.project.is_test(loader.run.file),
            passes.only_evaluates(loader),
            not (loader.managed or passes.trains(loader)),
            loader.count.zero_by_default,
            loader.run.kind != "script",
        )

    def working(self) -> Iterator[tuple[Loader, Work]]:
        """The loaders that may have workers, each with what a worker does.

        Those that train come first, since a culprit that reaches several is reported with its route to the first.
        """
        return iter(self._working)

    def pickled(self) -> Iterator[Sent]:
        """All that is pickled for workers under some assumed start method."""
        return (sent for loader, _ in self._working if loader.pickling_methods for sent in loader.sent if sent.pickled)
