"""Copies a sample's record before worker code adds loaded data to it."""

from __future__ import annotations

from dllint.analysis.program import Program
from dllint.analysis.queries import places
from dllint.analysis.queries.caches import FilledRecord
from dllint.codemods.edits.editor import Patch
from dllint.codemods.edits.imports import ensure_import
from dllint.project.hazard import CannotFix, Rewrite
from dllint.syntax import nodes as n


def copy_record(program: Program, found: FilledRecord) -> Rewrite:
    loader, _, pick = found
    assert loader.work is not None
    others = (it for it in loader.work.reads if it.kind == "pick" and places.same_holder(it, pick))
    if any(it.site != pick.site for it in others):
        raise CannotFix("the record is looked up again, and would lack what is added to the copy")
    patch = Patch(program)
    editor, taking = patch.edit(pick.site.file), pick.site.node
    statement = editor.statement(taking)
    if not (isinstance(statement, n.Assign) and statement.value is taking):
        raise CannotFix("the record is not put in a variable first")
    editor.wrap(taking, f"{ensure_import(editor, 'copy', at=taking)}.copy(", ")")
    return patch.rewrite("add to a copy of the record", safe=False)
