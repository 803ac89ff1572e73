"""Whether a module's variable may be given another value by code that does not assign to it by name."""

from __future__ import annotations

from dllint.codemods.edits.editor import Editor
from dllint.codemods.refactoring.callers import editors_with
from dllint.codemods.refactoring.expressions import library_name, root_name, variable
from dllint.codemods.refactoring.members import use_at
from dllint.codemods.refactoring.search import is_mentioned
from dllint.codemods.refactoring.variables import Variable
from dllint.interpreter.values import ANY, ModuleValue
from dllint.syntax import nodes as n

# As `mock.patch("module.name")` and `setattr(module, "name", value)` spell it.
_PATCHED = r"""\b(?:patch|patch\.object|setattr)\([^()]*["'.]{}["']"""


def may_be_rebound(editor: Editor, found: Variable) -> bool:
    """Through `globals()`, as an attribute of its module, or by a patch."""
    for change in (it for run in editor.program.runs for it in run.changes if it.key in (found.name, ANY)):
        is_ours = isinstance(change.holder, ModuleValue) and change.holder.file == editor.file
        if is_ours and change.site.node not in found.statements:
            return True
    for other in editors_with(editor, found.name, r"\.{}\b"):
        stored = (it for it in other.index.mentions(found.name) if use_at(other, it).is_stored)
        if any(
            isinstance(it, n.Attribute) and (root := root_name(it)) and variable(other, root).is_imported
            for it in stored
        ):
            return True
    tables = (use_at(editor, it).outer for it in editor.index.mentions("globals") if library_name(editor, it))
    is_written = any(it and it.outer and (it.outer.is_stored or it.attribute == "update") for it in tables)
    return is_written or is_mentioned(editor.program, found.name, _PATCHED)
