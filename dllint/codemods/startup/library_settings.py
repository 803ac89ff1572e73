"""Lets workers make a library's setting too, as they import the script."""

from __future__ import annotations

from dllint.analysis.program import Program
from dllint.codemods import scopes
from dllint.codemods.edits import calls
from dllint.codemods.edits.editor import Patch
from dllint.codemods.refactoring.contexts import can_leave, places_on
from dllint.codemods.refactoring.variables import Variable
from dllint.interpreter.provenance import guards
from dllint.interpreter.values import Site
from dllint.project.hazard import CannotFix, Rewrite
from dllint.simulation.facts import Event
from dllint.syntax import nodes as n


def set_at_import(program: Program, made: Event) -> Rewrite:
    editor = Patch(program).edit(made.site.file)
    statement = editor.statement(made.site.node)
    sites = {it.site for run in program.runs for it in run.seen("set-up") if it.name == made.name}
    if len(sites) > 1 or guards(made.path, made.time) or len(editor.block(statement)) < 2:
        raise CannotFix("it is set on some paths only, or more than once")
    top = editor.top_statement(statement)
    names = [Variable.seen_from(editor, statement, it) for it in scopes.free_names([statement])]
    needed = [it for it in names if it.bindings or it.name not in scopes.BUILTINS]
    functions = [it.definition for it in needed if isinstance(it.definition, n.FunctionDef)]
    if not all(it.exists_before(top) and (it.is_imported or it.definition in functions) for it in needed):
        raise CannotFix("it needs more than the module's own imports and functions")
    can_leave(places_on(editor.patch, made.site, made.path), editor, [statement])
    imports = (it for it in editor.statements if isinstance(it, n.Import | n.ImportFrom) and it.end <= top.start)
    last = max((*imports, *map(editor.top_statement, functions)), key=lambda it: it.end, default=None)
    if last is None:
        raise CannotFix("its library is imported on some paths only")
    editor.insert_after(last, "\n" + editor.code(statement))
    editor.remove(statement)
    return editor.patch.rewrite("set it at module level", safe=False)


def force_start_method(program: Program, site: Site) -> Rewrite:
    editor, call = Patch(program).edit(site.file), site.node
    if not isinstance(call, n.Call) or len(call.args) != 1 or call.args[0].star:
        raise CannotFix("the call says that it must not replace an earlier choice")
    calls.add_argument(editor, call, "force=True")
    return editor.patch.rewrite("pass `force=True`", safe=True)
