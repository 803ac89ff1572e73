"""Moves an import up to module level, where the module can be imported by then."""

from __future__ import annotations

import sys
from collections.abc import Collection

from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor
from dllint.codemods.edits.imports import AnyImport, add_import_line, source_of
from dllint.codemods.refactoring.call_kinds import FETCHING, RUNS_COMMAND, WRITING, is_installed, may_be_a_setting
from dllint.codemods.refactoring.callers import code_before, places_leading_to
from dllint.codemods.refactoring.contexts import can_leave
from dllint.codemods.refactoring.scripts import Script, Step
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n


def is_always_there(editor: Editor, statement: AnyImport) -> bool:
    """Whether it imports only what the module cannot do without in any case."""
    return not _new_modules(editor, statement)


def require_importable(editor: Editor, statement: AnyImport, along: Collection[n.Stmt] = ()) -> None:
    """Above its top-level statement, which only the statements `along` leave too."""
    modules, top = _new_modules(editor, statement), editor.top_statement(statement)
    places = places_leading_to(editor, statement)
    outermost = next((it for it in along if scopes.contains(it, statement)), statement)
    can_leave([(editor, outermost), *places[1:]], editor, [statement])
    for home, place in places if modules else ():
        earlier = (it for it in code_before(home, place) if it not in along)
        passed = [it for it in earlier if home is not editor or it.end > top.start]
        if any(_may_provide(editor, step, it) for step in Script(home, passed).steps for it in modules):
            raise CannotFix(f"the code that runs first may be what makes `{modules[0]}` importable")


def add_moved_import(editor: Editor, statement: AnyImport, code: str, *, is_last: bool = False) -> None:
    """With the other imports, unless it `is_last` or the code between them and its old place may be needed first."""
    modules, top = _new_modules(editor, statement), editor.top_statement(statement)
    above = Script(editor, code_before(editor, top) if modules else []).steps
    if is_last or any(_may_provide(editor, step, it) for step in above for it in modules):
        editor.define(code, top)
    else:
        add_import_line(editor, code, _modules(statement)[0], top)


def _modules(statement: AnyImport) -> list[str]:
    return [source_of(statement)] if isinstance(statement, n.ImportFrom) else [it.name for it in statement.names]


def _new_modules(editor: Editor, statement: AnyImport) -> list[str]:
    above = code_before(editor, editor.top_statement(statement))
    loaded = {"torch", *sys.stdlib_module_names}
    loaded.update(name for it in above if isinstance(it, n.Import) for name in _modules(it))
    return [it for it in _modules(statement) if it.partition(".")[0] not in loaded]


def _may_provide(editor: Editor, step: Step, module: str) -> bool:
    """By changing where modules are sought, by running a command, or by making files where the module is unknown."""
    if step.prepares_imports or step.effects.calls_any(RUNS_COMMAND):
        return True
    name = module.lstrip(".")
    if is_installed(name.partition(".")[0]) or editor.program.imports.resolve(editor.file, name, module.index(name)):
        return False
    return any(map(step.effects.calls_any, (WRITING, FETCHING))) or any(map(may_be_a_setting, step.effects.commands))
