"""Code that sets or lists a module's variables without naming them."""

from __future__ import annotations

from dllint.codemods.edits.editor import Editor
from dllint.codemods.refactoring.callers import editors_with
from dllint.codemods.refactoring.expressions import library_name, root_name, variable
from dllint.codemods.refactoring.members import use_at
from dllint.codemods.refactoring.search import is_mentioned
from dllint.codemods.refactoring.variables import Variable
from dllint.interpreter.values import ANY, ModuleValue
from dllint.syntax import nodes as n

# As `mock.patch("module.name")`, `patch.multiple(module, name=value)` and `setattr(module, "name", value)` spell it.
PATCHED = r"""\b(?:patch(?:\.\w+)?|setattr)\((?:[^()]|\([^()]*\))*?(?:["'.]{}["']|\b{}\s*=)"""
_LISTED = r"\b(?:vars|dir|getmembers)\([\w.]*\b{}\b(?!\.)|\b{}\.__dict__(?!\[)"
LISTS_VARIABLES = ("globals", "locals", "vars", "dir")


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
    return is_written or is_mentioned(editor.program, found.name, PATCHED)


def lists_variables(editor: Editor, node: n.Node) -> bool:
    """Whether it is a call such as `globals()` that is neither asked for one name nor only added to."""
    if not isinstance(node, n.Call) or node.args or library_name(editor, node.func) not in LISTS_VARIABLES:
        return False
    use = use_at(editor, node)
    return not (isinstance(use.parent, n.Subscript) or use.attribute in ("update", "get"))


def is_listed(editor: Editor) -> bool:
    """Whether some code would see a new name in the module."""
    stem = editor.file.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
    calls = (editor.ancestors(it)[-1] for it in editor.index.mentions("globals"))
    return any(lists_variables(editor, it) for it in calls) or is_mentioned(editor.program, stem, _LISTED)
