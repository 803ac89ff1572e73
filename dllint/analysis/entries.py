"""Where the analysis starts: the scripts, the definitions that lead to a loader, and the dataset classes.

A search of a file's bytes serves only to rule the file out. What it holds is then decided on its summary.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dllint.analysis.reach import Reach, Reached, Symbol
from dllint.analysis.references import referred_to
from dllint.configs.files import YAML_SUFFIXES, ConfigFiles
from dllint.interpreter import container_methods, forms
from dllint.interpreter.imports import Imports, folders_above
from dllint.interpreter.top_level import bound_in
from dllint.simulation import datasets, knowledge
from dllint.syntax import nodes as n
from dllint.syntax.codebase import Codebase
from dllint.syntax.walk import blocks_in, dotted_name, walk

# With these, a module calls what no import names.
_DYNAMIC_BUILTINS = ("__import__", "exec")


class Entries(NamedTuple):
    scripts: tuple[str, ...]
    # Those whose code refers to a loader by name. The others could reach one only through a registry or a string.
    direct: frozenset[str]
    # The files that themselves use a library's name for a loader or a trainer.
    naming: frozenset[str]
    # Callers come before what they call.
    definitions: tuple[Symbol, ...]
    datasets: tuple[Symbol, ...]
    # By file: the names there that lead to a loader.
    leading: dict[str, frozenset[str]]


def _by_last_name(dotted: Iterable[str]) -> dict[str, set[str]]:
    """For each last name, the top packages that offer it."""
    packages: dict[str, set[str]] = {}
    for name in dotted:
        parts = name.replace("torch.multiprocessing", "multiprocessing").split(".")
        others = (other for other, same in knowledge.SAME_LIBRARY.items() if same == parts[0])
        packages.setdefault(parts[-1], set()).update((parts[0], *others))
    return packages


class EntryFinder:
    def __init__(self, codebase: Codebase, imports: Imports) -> None:
        self._codebase, self._project, self._imports = codebase, codebase.project, imports
        self._reach = Reach(codebase, imports)
        self._loaders = _by_last_name(knowledge.LOADER_SOURCES)
        self._launchers = _by_last_name(knowledge.LAUNCHERS)
        self._dynamic = _by_last_name(knowledge.DYNAMIC_CALLERS)
        # A project's own module may pass these on under their names.
        self._anywhere = {"DataLoader", *_by_last_name(self._project.settings.loader_factories)}
        self._dataset_words = {*_by_last_name(self._project.settings.dataset_bases), *knowledge.DATASET_REGISTRIES}

    def forget_imports(self) -> None:
        self._reach.forget_imports()

    def find(self) -> Entries:
        reach = self._reach
        naming = frozenset(seeds := self._seeds(self._loaders, self._anywhere))
        loaders = reach.spread(seeds, reach.refers)
        launching = reach.spread(self._seeds(self._launchers), reach.refers)
        classes = reach.spread(
            {file: set() for file in self._project.files if self._may_hold_dataset(file)}, self._is_dataset
        )
        direct = {file for found in (loaders, launching) for file in found.statements if self._runs_one(file, found)}
        # What these hold may be reached through a registry or a string, with no reference to follow.
        indirect = {*loaders.statements, *launching.statements, *self._seeds(self._dynamic, _DYNAMIC_BUILTINS)}
        importing = (
            self._importing(indirect) if loaders.names or launching.names or self._configs_name_loader() else set()
        )
        homes = {folder for file in (*loaders.statements, *launching.statements) for folder in folders_above(file)}
        others = (file for file in importing - direct if not self._is_apart(file, homes) and self._is_program(file))
        return Entries(
            scripts=tuple(sorted(direct.union(others))),
            direct=frozenset(direct),
            naming=naming,
            definitions=self._callers_first(loaders),
            datasets=tuple(sorted(symbol for symbol, node in _definitions(classes) if isinstance(node, n.ClassDef))),
            leading={file: frozenset(names) for file, names in loaders.names.items()},
        )

    def _runs_one(self, file: str, reached: Reached) -> bool:
        """Whether importing the file may run code that leads to a seed, which a class's methods do not."""
        running = (it for it in reached.statements[file] if _runs(it))
        parts = (it.scope.statements if isinstance(it, n.ClassDef) else (it,) for it in running)
        names = set(reached.names[file])
        return any(_runs(it) and self._reach.refers(file, it, names) for part in parts for it in part)

    def _configs_name_loader(self) -> bool:
        files = ConfigFiles(self._project)
        names = (file for file in files.names if file.endswith((*YAML_SUFFIXES, ".gin")))
        return bool(self._seeds(self._dynamic)) and any(files.holds(file, "Loader") for file in names)

    def is_mentioned(self, file: str, name: str) -> bool:
        """Whether the rest of its file, or a file that imports that one, names a top-level definition."""
        importers = self._reach.importers(file)
        return any(line.name == name for _, line, _ in importers) or any(self._users(file, name))

    def is_left_over(self, file: str, node: n.Node, *, is_script: bool) -> bool:
        """Whether its file is a script or gives others what they need by name, and no code or config names this."""
        if not isinstance(node, n.FunctionDef | n.ClassDef) or node.decorators or self.is_mentioned(file, node.name.id):
            return False
        importers, configs = self._reach.importers(file), ConfigFiles(self._project)
        if not (importers or (is_script and not self._may_be_called_by_text(file, node.name.id))):
            return False
        if any(whole or line.name == "*" for _, line, whole in importers):
            return False
        return not any(configs.holds(config, node.name.id) for config in configs.names)

    def _may_be_called_by_text(self, file: str, name: str) -> bool:
        """As through an entry point of `setup.py`, `__all__` or `eval`."""
        module = self._codebase.module(file)
        runs_text = module is not None and not forms.names_called(module).isdisjoint(("eval", "exec"))
        return runs_text or self._is_in_a_string(name)

    def may_be_chosen(self, file: str, node: n.Node) -> bool:
        """Whether it is decorated, used or offered by a package, or a string or a config names it.

        Where nothing imports its module, it is enough that they name that.
        """
        assert isinstance(node, n.ClassDef)
        name, importers = node.name.id, self._reach.importers(file)
        is_offered = any(it.endswith("__init__.py") and line.name in (name, "*") for it, line, _ in importers)
        if node.decorators or is_offered or any(self._users(file, name)):
            return True
        configs, module = ConfigFiles(self._project), self._imports.module_name(file).rpartition(".")[2]
        words = [name, name.lower(), *([] if importers else [module])]
        is_configured = any(configs.holds(config, word) for config in configs.names for word in words)
        return is_configured or any(map(self._is_in_a_string, words))

    def _is_in_a_string(self, word: str) -> bool:
        """A dotted name or an entry point, and so no message or docstring."""
        pattern = rf"""["'](?:[\w-]+ ?= ?)?[\w.:]*\b{re.escape(word)}\b[\w.:]*["']"""
        return bool(self._project.files_holding(word, pattern))

    def is_called(self, file: str, name: str) -> bool:
        """Whether the project's code, other than its tests, calls a top-level definition."""
        users = [statement for user, statement in self._users(file, name) if not self._project.is_test(user)]
        calls = (node for node in walk(users) if isinstance(node, n.Call))
        return any((dotted_name(call.func) or "").rpartition(".")[2] == name for call in calls)

    def _users(self, file: str, name: str) -> Iterator[tuple[str, n.Stmt]]:
        for user in dict.fromkeys([file, *(importer for importer, _, _ in self._reach.importers(file))]):
            for statement in self._reach.statements(user) if self._project.holds(user, name) else ():
                if name not in bound_in([statement]) and self._reach.refers(user, statement, {name}):
                    yield user, statement

    def _seeds(self, offered: dict[str, set[str]], anywhere: Iterable[str] = ()) -> dict[str, set[str]]:
        """By file: the names under which it may use these names of libraries."""
        seeds, libraries = {}, set().union(*offered.values())
        for file in self._project.files:
            text, lines = self._project.searchable(file), self._imports.lines(file)
            imported = libraries.intersection(".".join([f"{it.module}.{it.name}" for it in lines]).split("."))
            candidates = (
                [name for name, owners in offered.items() if not owners.isdisjoint(imported)] if imported else []
            )
            passed_on = [name for name in anywhere if not self._is_of_other_framework(file, name)]
            if names := {name for name in (*candidates, *passed_on) if name.encode() in text}:
                seeds[file] = names | {line.alias for line in lines if line.alias and line.name in names}
        return seeds

    def _is_of_other_framework(self, file: str, name: str) -> bool:
        sources = {line.module.partition(".")[0] for line in self._imports.lines(file) if line.name == name}
        return bool(sources) and sources <= knowledge.OTHER_FRAMEWORKS

    def _importing(self, files: set[str]) -> set[str]:
        """These files, and all that import one of them, directly or not."""
        importers: dict[str, list[str]] = {}
        for file in self._project.files:
            for imported in self._imports.imported_by(file):
                importers.setdefault(imported, []).append(file)
        found, pending = set(files), list(files)
        for file in pending:
            fresh = [importer for importer in importers.get(file, ()) if importer not in found]
            found.update(fresh)
            pending += fresh
        return found

    def _is_apart(self, file: str, homes: set[str]) -> bool:
        """Whether it and all that it imports lie in a project of their own, which is none of those with a loader."""
        for folder in folders_above(file)[:-1] if homes else ():
            if folder not in homes and self._project.exists(f"{folder}/README.md"):
                closure = self._imports.closure(file)
                imported = {line.module.partition(".")[0] for it in closure for line in self._imports.lines(it)}
                if "torch" not in imported and all(it.startswith(f"{folder}/") for it in closure):
                    return True
        return False

    def _is_program(self, file: str) -> bool:
        """Whether it may be meant to be run, and its top-level code calls more than the standard library."""
        if file.endswith("__init__.py") or (self._reach.importers(file) and not self._project.holds(file, "__main__")):
            return False
        statements = self._reach.statements(file)
        if not any(map(_acts, statements)):
            return False
        own = set(bound_in(it for it in statements if isinstance(it, n.FunctionDef | n.ClassDef)))
        # Such as `app`, which calls the functions that `@app.command()` gives it.
        decorators = [node for it in statements if isinstance(it, n.FunctionDef) for node in walk(it.decorators)]
        assigned = set(bound_in(it for it in statements if isinstance(it, n.Assign)))
        own |= assigned.intersection(it.id for it in decorators if isinstance(it, n.Name))
        for line in self._imports.lines(file):
            if self._imports.resolve(file, line.module, line.level):
                if line.name == "*":
                    return True
                own.add(line.alias or line.name or line.module.partition(".")[0])
            elif line.name in self._dynamic:
                own.add(line.alias or line.name)
        calls = (
            node
            for node in walk([it for it in statements if _runs(it)], into_definitions=False)
            if isinstance(node, n.Call)
        )
        text = self._codebase.source(file).text if statements else ""
        wanted = {*own, *self._dynamic, *_DYNAMIC_BUILTINS}
        return any(referred_to(text, n.ExprStmt(call.start, call.end, call), wanted) for call in calls)

    def _may_hold_dataset(self, file: str) -> bool:
        text = self._project.searchable(file)
        words = (b"ataset", b"Subset", b"__getitem__", *map(str.encode, self._dataset_words))
        return b"class" in text and any(word in text for word in words)

    def _is_dataset(self, file: str, node: n.Stmt, known: set[str]) -> bool:
        """Whether it may be one. The run that imports it has the last word."""
        if not isinstance(node, n.ClassDef):
            return False
        if {"__getitem__", "__len__"} <= set(bound_in(node.scope.statements)):
            return True
        heading = [it.value for it in node.args] + [it.func if isinstance(it, n.Call) else it for it in node.decorators]
        for expression in heading:
            parts = (dotted_name(expression.value if isinstance(expression, n.Subscript) else expression) or "").split(
                "."
            )
            if parts[-1] in known or not self._dataset_words.isdisjoint(parts):
                return True
            if any(datasets.is_dataset_base(name, self._project.settings) for name in self._spellings(file, parts)):
                return True
        return False

    def _spellings(self, file: str, parts: list[str]) -> Iterator[str]:
        """What a dotted name may stand for, by the file's imports."""
        for line in self._imports.lines(file):
            if line.name == "*":
                yield ".".join([line.module, *parts])
            elif (line.alias or line.name) == parts[0]:
                yield ".".join(filter(None, [line.module, line.name, *parts[1:]]))
            elif not line.name and line.module.partition(".")[0] == parts[0]:
                yield ".".join(parts)

    def _callers_first(self, reached: Reached) -> tuple[Symbol, ...]:
        nodes = dict(_definitions(reached))
        seen: set[Symbol] = set()
        callees_first: list[Symbol] = []

        def visit(symbol: Symbol) -> None:
            if symbol in nodes and symbol not in seen:
                seen.add(symbol)
                names = reached.names[symbol[0]]
                used = referred_to(self._codebase.source(symbol[0]).text, nodes[symbol], names)
                for callee in sorted({callee for name in used for callee in names[name]}):
                    visit(callee)
                callees_first.append(symbol)

        for symbol in sorted(nodes, reverse=True):
            visit(symbol)
        return tuple(reversed(callees_first))


def _runs(statement: n.Stmt) -> bool:
    """Whether importing the module may run the code in it."""
    if isinstance(statement, n.ClassDef):
        return any(isinstance(it, n.Assign) and isinstance(it.value, n.Call) for it in statement.scope.statements)
    return not isinstance(statement, n.FunctionDef | n.Import | n.ImportFrom)


def _acts(statement: n.Stmt) -> bool:
    """Whether it does more than define or assign, which is all that a config in Python does."""
    if isinstance(statement, n.ExprStmt) and isinstance(call := statement.value, n.Call):
        return not (isinstance(call.func, n.Attribute) and call.func.attr in container_methods.MUTATORS | {"pop"})
    if isinstance(statement, n.If | n.Try):
        # Modules choose what to import in this way.
        inner = [it for block in blocks_in(statement) for it in block if not isinstance(it, n.FunctionDef | n.ClassDef)]
        return any(isinstance(it, n.Call | n.For) for it in walk(inner, into_definitions=False))
    return isinstance(statement, n.For | n.While | n.With)


def _definitions(reached: Reached) -> Iterator[tuple[Symbol, n.FunctionDef | n.ClassDef]]:
    for file, statements in reached.statements.items():
        for node in sorted(statements, key=lambda statement: statement.start):
            if isinstance(node, n.FunctionDef | n.ClassDef):
                yield (file, node.name.id), node
