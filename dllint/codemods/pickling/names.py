"""Makes the name that pickle looks up the same as the name under which a thing can be found."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dllint.codemods import scopes
from dllint.codemods.edits import layout
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.refactoring.callers import calls_of, function_around
from dllint.codemods.refactoring.introspection import interests
from dllint.codemods.refactoring.naming import snake_case
from dllint.codemods.refactoring.search import is_mentioned
from dllint.codemods.refactoring.variables import Variable
from dllint.project.hazard import CannotFix, Rewrite
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

if TYPE_CHECKING:
    from dllint.analysis.program import Program


def add_wraps(program: Program, file: str, wrapper: n.FunctionDef, wrapped_name: str) -> Rewrite:
    patch = Patch(program)
    editor = patch.edit(file)
    wraps = ensure_import(editor, "functools", "wraps", at=wrapper)
    indent = layout.indentation(editor.text, wrapper.start)
    editor.splice(wrapper.start, wrapper.start, f"@{wraps}({wrapped_name})\n{indent}")
    _decorate_in_place_of_calls(editor, wrapper)
    safe = interests(editor, wrapper) <= {"copy"}
    return patch.rewrite("give the wrapper the name of what it wraps, with `functools.wraps`", safe=safe)


def name_wrappers(program: Program, file: str, wrapper: n.FunctionDef) -> Rewrite:
    """For one that has `functools.wraps`, and so the name of a function that is still there."""
    editor = Patch(program).edit(file)
    if "name" in interests(editor, wrapper) or not _decorate_in_place_of_calls(editor, wrapper):
        raise CannotFix("it takes the name of a function that is still there")
    return editor.patch.rewrite(
        "give the wrapped function a name of its own", safe=interests(editor, wrapper) <= {"copy"}
    )


def _decorate_in_place_of_calls(editor: Editor, wrapper: n.FunctionDef) -> bool:
    """Turns each `g = decorate(f)` of a module into a decorated `def g`, and says whether there was one."""
    decorator, found = function_around(editor, wrapper), False
    for other, call in calls_of(editor, decorator) if isinstance(decorator, n.FunctionDef) else ():
        statement = other.ancestors(call)[-1]
        if not (isinstance(statement, n.Assign) and statement in other.module.scope.statements and len(call.args) == 1):
            continue
        name, inner = dotted_name(statement.targets[0]) or "", dotted_name(call.args[0].value)
        is_fixed = inner and len(Variable(other, other.module, inner.partition(".")[0]).bindings) <= 1
        if name.isidentifier() and inner and name != inner and is_fixed and len(statement.targets) == 1:
            template = "@$decorator\ndef $name(*args, **kwargs):\n    return $inner(*args, **kwargs)"
            other.replace(
                statement, other.style.template(template, decorator=other.code(call.func), name=name, inner=inner)
            )
            found = True
    return found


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
