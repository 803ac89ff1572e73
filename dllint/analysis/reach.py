"""Which top-level statements lead to a given name, by referring to it or to another statement that does."""

from __future__ import annotations

import posixpath
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from dllint.analysis.references import referred_to
from dllint.interpreter.imports import ImportLine, Imports
from dllint.interpreter.top_level import bound_in
from dllint.syntax import nodes as n
from dllint.syntax.codebase import Codebase

# A file, and a name that one of its top-level statements binds.
Symbol = tuple[str, str]
# Given a file, one of its statements and the names that are known to lead: whether the statement does.
Leads = Callable[[str, n.Stmt, set[str]], bool]


class Reached(NamedTuple):
    # By file: the statements that lead to a seed.
    statements: dict[str, list[n.Stmt]]
    # By file: the names there that lead to one, each with the symbols of the project that it stands for.
    names: dict[str, dict[str, set[Symbol]]]


class Reach:
    def __init__(self, codebase: Codebase, imports: Imports) -> None:
        self._codebase, self._project, self._imports = codebase, codebase.project, imports
        self._by_last_name: dict[str, list[tuple[str, ImportLine]]] | None = None
        self._importers: dict[str, list[tuple[str, ImportLine, bool]]] = {}

    def forget_imports(self) -> None:
        self._by_last_name = None
        self._importers.clear()

    def statements(self, file: str) -> tuple[n.Stmt, ...]:
        module = self._codebase.module(file)
        return module.scope.statements if module else ()

    def refers(self, file: str, statement: n.Stmt, names: set[str]) -> bool:
        return bool(referred_to(self._codebase.source(file).text, statement, names))

    def spread(self, seeds: Mapping[str, set[str]], leads: Leads) -> Reached:
        """Start from the names given for each file, and add whatever leads to them, in that file and its importers."""
        reached = Reached({}, {file: {name: set() for name in sorted(names)} for file, names in seeds.items()})
        pending, offered = deque(seeds), defaultdict[str, set[str]](set)
        while pending:
            file = pending.popleft()
            names = reached.names[file]
            self._add_leading(file, reached, leads)
            fresh = {name: symbols for name, symbols in names.items() if name not in offered[file]}
            offered[file].update(fresh)
            for importer, name, seen_as in self._visible_elsewhere(file, sorted(fresh)):
                known = reached.names.setdefault(importer, {})
                if seen_as not in known and importer not in pending:
                    pending.append(importer)
                known.setdefault(seen_as, set()).update(fresh[name])
        return reached

    def _add_leading(self, file: str, reached: Reached, leads: Leads) -> None:
        names, found = reached.names[file], reached.statements.get(file, [])
        rest = [it for it in self.statements(file) if it not in found and not isinstance(it, n.Import | n.ImportFrom)]
        while leading := [statement for statement in rest if leads(file, statement, set(names))]:
            found = reached.statements[file] = found + leading
            rest = [statement for statement in rest if statement not in leading]
            for name in bound_in(leading):
                names.setdefault(name, set()).add((file, name))

    def _visible_elsewhere(self, file: str, names: list[str]) -> Iterator[tuple[str, str, str]]:
        for importer, line, whole in self.importers(file) if names else ():
            for name in names:
                if line.name == name and not whole:
                    yield importer, name, line.alias or name
                elif (whole or line.name == "*") and self._may_use(importer, name, is_starred=not whole):
                    yield importer, name, name

    def _may_use(self, file: str, name: str, is_starred: bool) -> bool:
        return self._project.holds(file, name) or (is_starred and bool(self.importers(file)))

    def importers(self, file: str) -> list[tuple[str, ImportLine, bool]]:
        """The imports of this file, each with whether it binds the module itself and not a name from it."""
        if file not in self._importers:
            stem = posixpath.basename(file.removesuffix(".py").removesuffix("/__init__"))
            found = self._importers[file] = []
            for importer, line in self._index().get(stem, ()):
                place = self._imports.resolve(importer, line.module, line.level)
                if place == file:
                    found.append((importer, line, not line.name))
                elif place is not None and line.name == stem and self._imports.submodule(place, stem) == file:
                    found.append((importer, line, True))
        return self._importers[file]

    def _index(self) -> dict[str, list[tuple[str, ImportLine]]]:
        if self._by_last_name is None:
            index = self._by_last_name = defaultdict(list)
            for file in self._project.files:
                for line in self._imports.lines(file):
                    last = line.module.rpartition(".")[2] or (file.split("/")[-1 - line.level :] or [""])[0]
                    index[last].append(entry := (file, line))
                    if line.name != last:
                        index[line.name].append(entry)
        return self._by_last_name
