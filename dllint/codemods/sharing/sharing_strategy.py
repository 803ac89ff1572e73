"""Sets the sharing strategy where every worker runs the call."""

from __future__ import annotations

import re

from dllint.analysis.program import Program
from dllint.codemods import scopes
from dllint.codemods.edits import layout
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.refactoring.expressions import library_names
from dllint.interpreter.values import Obj
from dllint.project.hazard import CannotFix, Rewrite
from dllint.simulation.facts import Event, Loader
from dllint.syntax import nodes as n

# Every platform has `file_system`, so a call under such a test can do without it.
_NEEDLESS_TEST = re.compile(r"platform|os\.name|sharing_strateg")
# Stands for the call among its comments. No source file can hold it.
_CALL = "\0"


def set_strategy(program: Program, loader: Loader, too_late: Event | None, *, on_request: bool = False) -> Rewrite:
    patch = Patch(program)
    editor = patch.edit(_imported_by_workers(loader, too_late))
    moved = _CALL
    if too_late is not None:
        tests = [it.site for it in too_late.path.outwards() if it.kind == "branch" and isinstance(it.site.node, n.Expr)]
        if not all(any(map(_NEEDLESS_TEST.search, library_names(patch.edit(file), [test]))) for file, test in tests):
            raise CannotFix("the call depends on a test that only the main process makes")
        # A function in another file may serve other scripts.
        if too_late.site.file == editor.file:
            statement = editor.statement(too_late.site.node)
            if isinstance(statement, n.ExprStmt) and len(editor.block(statement)) > 1:
                if editor.stands_alone(statement) and "\n" not in (spelled := editor.code(statement)):
                    moved = editor.with_comments([statement]).replace(spelled, _CALL)
                editor.remove(statement, with_comments=moved != _CALL)
    anchor = _below_imports(editor, loader)
    module = ensure_import(editor, "torch.multiprocessing", at=anchor)
    call = editor.style.template('$module.set_sharing_strategy("file_system")', module=module)
    call = moved.replace(_CALL, call)
    above = [statement for statement in editor.statements if statement.end <= anchor.start]
    if above and isinstance(above[-1], n.Import | n.ImportFrom):
        is_cramped = layout.blank_lines_below(editor.text, above[-1].end)[1] < 2 and scopes.is_definition(anchor)
        editor.insert_after(above[-1], "\n" + call + "\n" * is_cramped, rank=2)
    else:
        editor.define(call, anchor)
    return patch.rewrite("set the `file_system` strategy at module level", safe=False, on_request=on_request)


def _imported_by_workers(loader: Loader, too_late: Event | None) -> str:
    """The loader's or the dataset's file where that will do, so that one call serves every script that uses them."""
    run, own = loader.run, loader.site.file
    # A spawned worker runs the script again, unless it is a package's `__main__.py`.
    script = [run.file] if run.kind == "script" else []
    sent = [it.atom.cls.site.file for it in loader.sent if isinstance(it.atom, Obj) and it.atom.cls]
    # A call that the script makes already only has to move within it.
    files = script + sent if too_late and too_late.site.file == run.file else sent + script
    imported = [file for file in files if not file.endswith("__main__.py")]
    if own in imported or not loader.pickling_methods or not (imported or script):
        return own
    if not imported:
        raise CannotFix("the workers import none of the project's modules")
    return imported[0]


def _below_imports(editor: Editor, loader: Loader) -> n.Stmt:
    """The statement after the imports, and so after whatever must be set up before torch is imported."""
    statements = editor.statements
    sites = [loader.site, *(step.site for step in loader.path.outwards() if step.function)]
    uses = [site.node for site in sites if site.file == editor.file and isinstance(site.node, n.Expr)]
    position = int(scopes.is_docstring(statements[0]))
    for index, statement in enumerate(statements[:-1]):
        if (
            scopes.is_definition(statement)
            or scopes.is_guard(statement)
            or any(scopes.contains(statement, node) for node in uses)
        ):
            break
        if isinstance(statement, n.Import | n.ImportFrom):
            position = index + 1
    return statements[position]
