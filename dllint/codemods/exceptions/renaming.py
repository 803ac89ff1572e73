"""Renames an exception class that has a builtin's name, wherever the project mentions it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from dllint.codemods import scopes
from dllint.codemods.edits import calls
from dllint.codemods.edits.editor import Editor
from dllint.codemods.edits.imports import imported_as
from dllint.codemods.refactoring.expressions import called_name
from dllint.codemods.refactoring.search import files_with, is_mentioned
from dllint.codemods.refactoring.variables import Variable
from dllint.interpreter.classes import builtin_exception
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

_VAGUE = re.compile(r"(?i)_*(errors?|exceptions?|exc|utils?|common|main|train|init|base|core|src|lib|helpers?|)_*")


def new_name(editor: Editor, node: n.ClassDef) -> str:
    """The old name after a word from the class's base, its module or its package."""
    bases = [(dotted_name(base.value) or "").rpartition(".")[2] for base in node.args]
    words = [re.sub("^Base|(Base)?(Error|Exception)$", "", base) for base in bases if not builtin_exception(base)]
    for part in reversed(posixpath.splitext(editor.file)[0].split("/")):
        singular = re.sub(r"(?<=sh|ch|ss)es$|(?<=[^siu])s$", "", part)
        words.append("" if _VAGUE.fullmatch(part) else re.sub("[^A-Za-z]", "", singular.title()))
    wishes = [word + node.name.id for word in (*words, "Data", "Custom") if word and not _VAGUE.fullmatch(word)]
    name = next((wish for wish in wishes if not is_mentioned(editor.program, wish)), None)
    if name is None:
        raise CannotFix("no name is free for it")
    editor.introduced.add(name)
    return name


def derive_from_builtin(editor: Editor, node: n.ClassDef) -> bool:
    """Makes the builtin a base, and says whether that could be done."""
    builtin = builtin_exception(node.name.id)
    bases = [base for base in node.args if not base.keyword]
    # torch forwards only an Exception, and rebuilds it from one message.
    if builtin is None or not issubclass(builtin, Exception) or not bases or not _takes_a_message(builtin):
        return False
    models = [_model(editor, base.value) for base in bases]
    if any(issubclass(model, builtin) for model in models):
        return True
    general = [index for index, model in enumerate(models) if issubclass(builtin, model)]
    position = general[0] if general else len(models)
    try:
        type("Trial", (*models[:position], builtin, *models[position + 1 :]), {})
    except TypeError:
        return False
    if general:
        editor.replace(bases[position].value, node.name.id)
    else:
        editor.splice(bases[-1].end, bases[-1].end, f", {node.name.id}")
    return True


def _takes_a_message(builtin: type[BaseException]) -> bool:
    try:
        builtin("message")
    except TypeError:
        return False
    return True


def _model(editor: Editor, base: n.Expr, depth: int = 0) -> type:
    """An empty class with the same builtin ancestors, on which to try the new order of bases."""
    name = dotted_name(base) or ""
    earlier = [it for it in editor.statements if it.end <= base.start]
    statement = next((it for it in reversed(earlier) if scopes.bindings([it], name)), None)
    if statement is None and (builtin := builtin_exception(name)):
        return builtin
    if isinstance(statement, n.ImportFrom) and depth < 10:
        place = editor.program.imports.resolve(editor.file, statement.module, statement.level)
        if home := editor.patch.readable(place):
            editor = home
            statement = next((it for it in editor.statements if scopes.bindings([it], name)), None)
    if not isinstance(statement, n.ClassDef) or depth >= 10:
        return type("Unknown", (Exception,), {})
    try:
        return type(name, tuple(_model(editor, it.value, depth + 1) for it in statement.args if not it.keyword), {})
    except TypeError:
        return type("Unknown", (Exception,), {})


class Renamer:
    """Once the class derives from the builtin, a handler that says the bare old name catches both, and so stays."""

    def __init__(self, home: Editor, node: n.ClassDef, new: str, *, is_derived: bool) -> None:
        self._home, self._node, self._old, self._new, self._is_derived = home, node, node.name.id, new, is_derived
        self._program = home.program

    def run(self) -> None:
        home, node = self._home, self._node
        variable = Variable.seen_from(home, node, self._old)
        if not variable.definition:
            raise CannotFix(f"`{self._old}` is assigned more than once")
        home.replace(node.name, self._new)
        self._rename_reads(home, [use for use in variable.reads if use.deferred or use.node.start >= node.end])
        if isinstance(variable.owner, n.FunctionDef):
            return
        files = [file for file in files_with(self._program, self._old) if self._program.codebase.module(file)]
        if isinstance(variable.owner, n.ClassDef):
            for file in files:
                self._rename_members(home.patch.edit(file), variable.owner)
            return
        holders = self._holders(files)
        for file in files:
            editor = home.patch.edit(file)
            self._rename_attributes(editor, holders)
            if file in holders:
                self._rename_in_all(editor)
            if file != home.file:
                self._rename_imports(editor, holders, files)

    def _holders(self, files: list[str]) -> set[str]:
        """The modules in which the old name means the class."""
        imports, holders = self._program.imports, {self._home.file}
        with_stars = list(files_with(self._program, "*", r"import\s*{}"))
        while True:
            fresh = {
                file
                for file in {*files, *with_stars} - holders
                for line in imports.lines(file)
                if line.name in (self._old, "*") and line.alias in ("", self._old)
                if (source := imports.resolve(file, line.module, line.level)) in holders and source
                if line.name != "*" or (self._exports(source) and not self._defines(file))
            }
            if not fresh:
                return holders
            holders |= fresh

    def _defines(self, file: str) -> bool:
        module = self._program.codebase.module(file)
        return module is None or self._old in module.scope.bound

    def _exports(self, file: str) -> bool:
        module = self._program.codebase.module(file)
        return module is not None and ("__all__" not in module.scope.bound or any(self._entries(module)))

    def _entries(self, module: n.Module) -> Iterator[n.Constant]:
        lists = [it for it in module.scope.statements if not isinstance(it, n.FunctionDef | n.ClassDef)]
        parts = walk(it for it in lists if "__all__" in scopes.names_in([it]))
        return (part for part in parts if isinstance(part, n.Constant) and part.value == self._old)

    def _rename_in_all(self, editor: Editor) -> None:
        for entry in self._entries(editor.module):
            editor.replace(entry, editor.code(entry).replace(self._old, self._new))

    def _rename_imports(self, editor: Editor, holders: set[str], files: list[str]) -> None:
        imports, done = self._program.imports, set[scopes.Owner]()
        for statement in walk([editor.module]):
            if not isinstance(statement, n.ImportFrom):
                continue
            if imports.resolve(editor.file, statement.module, statement.level) not in holders:
                continue
            for alias in statement.names:
                is_star = alias.name == "*" and editor.file in holders
                if alias.name != self._old and not is_star:
                    continue
                variable, needed = Variable.seen_from(editor, statement, self._old), True
                if alias.asname in (None, self._old) and variable.owner not in done:
                    done.add(variable.owner)
                    needed = self._rename_reads(editor, variable.reads) or not variable.reads
                if is_star:
                    continue
                if needed or alias.asname or self._passes_it_on(editor, files):
                    editor.replace(alias, re.sub(rf"\b{self._old}\b", self._new, editor.code(alias)))
                elif len(statement.names) == 1:
                    editor.remove(statement)
                else:
                    calls.remove_item(editor, statement.names, alias)

    def _passes_it_on(self, editor: Editor, files: list[str]) -> bool:
        takers = (other for other in files if editor.file in self._program.imports.closure(other) - {other})
        return editor.file.endswith("__init__.py") or any(self._entries(editor.module)) or any(takers)

    def _rename_reads(self, editor: Editor, reads: list[scopes.Use]) -> bool:
        """Whether any of them still means the class."""
        renamed = False
        for use in reads:
            if not self._only_catches(editor, use.node):
                editor.replace(use.node, self._new)
                renamed = True
        return renamed

    def _only_catches(self, editor: Editor, node: n.Node) -> bool:
        if not self._is_derived or f"builtins.{self._old}" in editor.text:
            return False
        chain = editor.ancestors(node)
        in_tuple = isinstance(chain[-1], n.Sequence) and chain[-1].kind == "tuple"
        *_, outer, parent = chain[:-1] if in_tuple else chain
        if isinstance(parent, n.Handler):
            # One that reads the class's own attributes would fail on the builtin.
            parts = [it for it in walk(parent.body) if isinstance(it, n.Attribute)]
            read = [it.attr for it in parts if parent.name and dotted_name(it.value) == parent.name.id]
            return all(hasattr(builtin_exception(self._old), attr) for attr in read)
        if isinstance(outer, n.Call) and isinstance(parent, n.Argument):
            return called_name(outer) in ("suppress", "isinstance")
        return in_tuple and isinstance(parent, n.Assign) and not isinstance(parent.targets[0], n.Sequence)

    def _attributes(self, editor: Editor) -> Iterator[tuple[n.Attribute, str]]:
        for node in walk([editor.module]):
            if isinstance(node, n.Attribute) and node.attr == self._old and (prefix := dotted_name(node.value)):
                yield node, prefix

    def _rename_attributes(self, editor: Editor, holders: set[str]) -> None:
        modules = {
            scopes.bound_name(statement, alias): imported_as(statement, alias)
            for statement in walk([editor.module])
            if isinstance(statement, n.Import | n.ImportFrom)
            for alias in statement.names
        }
        for node, prefix in self._attributes(editor):
            root, dot, rest = prefix.partition(".")
            full = modules.get(root, "") + dot + rest
            level = len(full) - len(full.lstrip("."))
            if root in modules and self._program.imports.resolve(editor.file, full[level:], level) in holders:
                editor.splice(node.end - len(self._old), node.end, self._new)

    def _rename_members(self, editor: Editor, outer: n.ClassDef) -> None:
        for node, prefix in self._attributes(editor):
            inside = editor is self._home and scopes.contains(outer, node) and prefix in ("self", "cls")
            if inside or prefix.rpartition(".")[2] == outer.name.id:
                editor.splice(node.end - len(self._old), node.end, self._new)
            elif prefix.partition(".")[0] not in {
                line.alias or line.name or line.module.partition(".")[0]
                for line in self._program.imports.lines(editor.file)
            }:
                raise CannotFix(f"`{prefix}.{self._old}` in {editor.file} may or may not be this class")
