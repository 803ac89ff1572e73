"""Code that sets or lists a module's variables without naming them."""

from __future__ import annotations

import re
from collections.abc import Iterator

from dllint.codemods.edits.editor import Editor
from dllint.codemods.edits.helpers import importers, stem_of
from dllint.codemods.refactoring.callers import editors_with
from dllint.codemods.refactoring.expressions import library_name, root_name, variable
from dllint.codemods.refactoring.members import use_at
from dllint.codemods.refactoring.patches import may_be_patched
from dllint.codemods.refactoring.search import files_with
from dllint.codemods.refactoring.tracing import Mention, trace
from dllint.codemods.refactoring.variables import Variable
from dllint.interpreter.values import ANY, ModuleValue
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n

_LISTING = ("vars", "dir", "inspect.getmembers", "inspect.getmembers_static")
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
    return is_written or may_be_patched(editor.patch, files_with(editor.program, found.name), [found.name])


def lists_variables(editor: Editor, node: n.Node) -> bool:
    """Whether it is a call such as `globals()` that is neither asked for one name nor only added to."""
    if not isinstance(node, n.Call) or node.args or library_name(editor, node.func) not in LISTS_VARIABLES:
        return False
    use = use_at(editor, node)
    return not (isinstance(use.parent, n.Subscript) or use.attribute in ("update", "get"))


def is_listed(editor: Editor) -> bool:
    """Whether some code would see a new name in the module."""
    calls = (editor.parent(it) for it in editor.index.mentions("globals"))
    if any(lists_variables(editor, it) for it in calls):
        return True
    try:
        return any(_lists(it) for it in trace(_module_objects(editor)) if not it.steps)
    except CannotFix:
        return True


def is_looked_for(editor: Editor, name: str) -> bool:
    """Whether some code may act otherwise once importing the module binds this name."""
    program = editor.program
    has_eval = any(isinstance(it, n.Name) for it in editor.index.mentions("eval"))
    if has_eval and any(line.name == "*" for line in program.imports.lines(editor.file)):
        return True
    lines = list(importers(program, editor.file))
    modules = "|".join(re.escape(line.alias or stem_of(editor.file)) for _, line in lines)
    asking = set(files_with(program, name, rf"""\b(?:{modules})(?:\.|,\s*["']){{}}\b""")) if lines else ()
    starred = {file for file, line in lines if line.name == "*"}
    is_hidden = bool(starred) and not starred.isdisjoint(files_with(program, name))
    return is_hidden or any(line.name == name or file in asking for file, line in lines)


def _module_objects(editor: Editor) -> Iterator[Mention]:
    """The expressions that give the module itself: its names where it is imported, and `sys.modules[__name__]`."""
    imports = editor.program.imports
    for file, line in importers(editor.program, editor.file):
        is_whole = not line.name or imports.resolve(file, line.module, line.level) != editor.file
        if is_whole and (other := editor.patch.readable(file)):
            name = line.alias or line.name or line.module.rpartition(".")[2]
            yield from (Mention(other, it) for it in other.index.mentions(name))
    for use in (use_at(editor, it) for it in editor.index.mentions("__name__") if isinstance(it, n.Name)):
        if isinstance(use.parent, n.Subscript) or use.given_to.endswith("import_module"):
            yield from (Mention(editor, it) for it in [use.call or use.parent] if isinstance(it, n.Expr))


def _lists(module: Mention) -> bool:
    table = module.use.outer if module.use.attribute == "__dict__" else None
    return not isinstance(table.parent, n.Subscript) if table else module.given_to in _LISTING
