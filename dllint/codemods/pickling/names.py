"""Makes the name that pickle looks up the same as the name under which a thing can be found."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dllint.codemods import scopes
from dllint.codemods.edits import layout
from dllint.codemods.edits.editor import Patch
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.refactoring.naming import snake_case
from dllint.codemods.refactoring.search import is_mentioned
from dllint.project.hazard import CannotFix, Rewrite
from dllint.syntax import nodes as n
from dllint.syntax.walk import walk

if TYPE_CHECKING:
    from dllint.analysis.program import Program


def add_wraps(program: Program, file: str, wrapper: n.FunctionDef, wrapped_name: str) -> Rewrite:
    patch = Patch(program)
    editor = patch.edit(file)
    wraps = ensure_import(editor, "functools", "wraps", at=wrapper)
    indent = layout.indentation(editor.text, wrapper.start)
    editor.splice(wrapper.start, wrapper.start, f"@{wraps}({wrapped_name})\n{indent}")
    return patch.rewrite("give the wrapper the name of what it wraps, with `functools.wraps`", safe=True)


def rename_private_method(program: Program, file: str, method: n.FunctionDef) -> Rewrite:
    """A bound `self.__name` is pickled under that name, but the class holds it as `_Class__name`."""
    patch = Patch(program)
    editor = patch.edit(file)
    cls, old = editor.scopes_around(method)[-1], method.name.id
    if not isinstance(cls, n.ClassDef):
        raise CannotFix("it is not a method")
    if is_mentioned(program, mangled := f"_{cls.name.id.lstrip('_')}{old}"):
        raise CannotFix(f"other code calls it as `{mangled}`")
    # Subclasses could not override it before, and must not do so by accident now.
    wishes = (old[1:], f"_{snake_case(cls.name.id)}{old[1:]}")
    new = next((wish for wish in wishes if not is_mentioned(program, wish)), None)
    if new is None:
        raise CannotFix(f"the name `{wishes[0]}` is taken")
    inner = [node for node in walk(cls.scope.statements) if isinstance(node, n.ClassDef)]
    for node in walk(cls.scope.statements):
        word = node.attr if isinstance(node, n.Attribute) else node.id if isinstance(node, n.Name) else None
        if word == old and not any(scopes.contains(other, node) for other in inner):
            editor.splice(node.end - len(old), node.end, new)
    editor.introduced.add(new)
    return patch.rewrite(f"rename it to `{new}`", safe=True)
