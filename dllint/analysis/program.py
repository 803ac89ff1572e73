"""The facts of all runs of a project, as the rules are given them."""

from __future__ import annotations

from collections.abc import Iterator

from dllint.configs.catalogue import Catalogue
from dllint.interpreter.imports import Imports
from dllint.interpreter.values import Gap
from dllint.simulation.facts import Loader, Run, Sent, Work
from dllint.syntax.codebase import Codebase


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
        # For each run, the other configs of its script that were left out, with why.
        self.untried_configs: dict[Run, list[Gap]] = {}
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
