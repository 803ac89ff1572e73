"""Moves an import up to module level, where the module can be imported by then, or exchanges it for another."""

from __future__ import annotations

import sys
from collections.abc import Collection

from dllint.codemods import scopes
from dllint.codemods.edits import calls
from dllint.codemods.edits.editor import Editor
from dllint.codemods.edits.helpers import importers
from dllint.codemods.edits.imports import AnyImport, add_import_line, ensure_import, imported_as, source_of
from dllint.codemods.refactoring.call_kinds import FETCHING, RUNS_COMMAND, WRITING, is_installed, may_be_a_setting
from dllint.codemods.refactoring.callers import code_before, places_leading_to
from dllint.codemods.refactoring.contexts import can_leave
from dllint.codemods.refactoring.expressions import root_name, variable
from dllint.codemods.refactoring.scripts import Script, Step
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n

_STEADY = frozenset({"torch", *sys.stdlib_module_names})


def can_import_earlier(editor: Editor, statement: AnyImport, along: Collection[n.Stmt] = ()) -> bool:
    """Above its top-level statement, which only the statements `along` leave too.

    False where it may give something else there. Raises CannotFix where it may fail.
    """
    modules, top = new_modules(editor, statement), editor.top_statement(statement)
    places = places_leading_to(editor, statement)
    outermost = next((it for it in along if scopes.contains(it, statement)), statement)
    is_same = can_leave([(editor, outermost), *places[1:]], editor, [statement])
    # `from module import name` takes what the name has by then.
    used = {it.partition(".")[0] for it in _modules(statement) if isinstance(statement, n.ImportFrom)} - _STEADY
    for home, place in places if modules or used else ():
        earlier = (it for it in code_before(home, place) if it not in along)
        script = Script(home, [it for it in earlier if home is not editor or it.end > top.start])
        if any(_may_provide(editor, step, it) for step in script.steps for it in modules):
            raise CannotFix(f"the code that runs first may be what makes `{modules[0]}` importable")
        read = (script.imported.get(name, "") for step in script.steps for name in step.effects.reads)
        is_same &= used.isdisjoint(it.partition(".")[0] for it in read)
    return is_same


def add_moved_import(editor: Editor, statement: AnyImport, code: str, *, is_last: bool = False) -> None:
    """With the other imports, unless it `is_last` or the code between them and its old place may be needed first."""
    modules, top = new_modules(editor, statement), editor.top_statement(statement)
    above = Script(editor, code_before(editor, top) if modules else []).steps
    if is_last or any(_may_provide(editor, step, it) for step in above for it in modules):
        editor.define(code, top)
    else:
        add_import_line(editor, code, _modules(statement)[0], top)


def name_instead(editor: Editor, expr: n.Expr, dotted: str, *, keep_import: bool = False) -> None:
    """Puts a library's name in place of another, and takes away an import that only this one used."""
    module, _, name = dotted.rpartition(".")
    root = root_name(expr)
    old = variable(editor, root) if root and not keep_import else None
    statement = old.definition if old and len(old.reads) == 1 else None
    if old and isinstance(statement, n.Import | n.ImportFrom):
        alias = next(it for it in statement.names if scopes.bound_name(statement, it) == old.name)
        exported = any(line.name in ("*", old.name) for _, line in importers(editor.program, editor.file))
        source = imported_as(statement, alias).rpartition(".")[0]
        if not exported and not editor.is_taken(name) and (len(statement.names) == 1 or source == module):
            editor.introduced.add(name)
            if isinstance(statement, n.ImportFrom) and source == module:
                editor.replace(alias, name)
            else:
                editor.replace(statement, f"from {module} import {name}")
            editor.replace(expr, name)
            return
        if not exported and len(statement.names) == 1:
            editor.remove(statement)
        elif not exported and source != module:
            calls.remove_item(editor, statement.names, alias)
    editor.replace(expr, ensure_import(editor, module, name, at=expr))


def _modules(statement: AnyImport) -> list[str]:
    return [source_of(statement)] if isinstance(statement, n.ImportFrom) else [it.name for it in statement.names]


def new_modules(editor: Editor, statement: AnyImport) -> list[str]:
    """Those that the module could do without so far."""
    above = code_before(editor, editor.top_statement(statement))
    loaded = _STEADY.union(name for it in above if isinstance(it, n.Import) for name in _modules(it))
    return [it for it in _modules(statement) if it.partition(".")[0] not in loaded]


def _may_provide(editor: Editor, step: Step, module: str) -> bool:
    """By changing where modules are sought, by running a command, or by making files where the module is unknown."""
    if step.prepares_imports or step.effects.calls_any(RUNS_COMMAND):
        return True
    name = module.lstrip(".")
    if is_installed(name.partition(".")[0]) or editor.program.imports.resolve(editor.file, name, module.index(name)):
        return False
    return any(map(step.effects.calls_any, (WRITING, FETCHING))) or any(map(may_be_a_setting, step.effects.commands))
