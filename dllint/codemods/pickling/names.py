"""Makes the name that pickle looks up the same as the name under which a thing can be found."""

from __future__ import annotations

import keyword
from typing import TYPE_CHECKING

from dllint.codemods import scopes
from dllint.codemods.edits import layout
from dllint.codemods.edits.editor import Patch
from dllint.codemods.edits.imports import ensure_import
from dllint.codemods.refactoring.moves import Moves
from dllint.codemods.refactoring.naming import snake_case
from dllint.codemods.refactoring.search import is_mentioned
from dllint.codemods.refactoring.variables import Variable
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


def match_type_name(program: Program, file: str, call: n.Call) -> Rewrite:
    """For `namedtuple(...)`, `type(...)` and their like, which take the class's name as a string."""
    patch = Patch(program)
    editor = patch.edit(file)
    named = [it for it in call.args if it.keyword == "typename"] or [it for it in call.args[:1] if not it.star]
    given = named[0].value if named else None
    chain = editor.ancestors(call)
    if any(isinstance(outer, n.For | n.While | n.Comprehension) for outer in chain) or given is None:
        raise CannotFix("its classes are made at run time")
    statement = chain[-1]
    at_import = len(editor.scopes_around(call)) == 1 and not scopes.under_guard(chain)
    if at_import and isinstance(statement, n.Assign) and isinstance(target := statement.targets[0], n.Name):
        if not Variable(editor, editor.module, target.id).definition:
            raise CannotFix(f"`{target.id}` is assigned more than once")
        editor.replace(given, editor.style.string(target.id))
        # The name shows in reprs and tracebacks.
        return patch.rewrite(f"name the class `{target.id}`", safe=False)

    wish = given.value if isinstance(given, n.Constant) else None
    if not isinstance(wish, str) or not wish.isidentifier() or keyword.iskeyword(wish):
        raise CannotFix("its name is worked out at run time")
    moves = Moves(editor, call)
    moves.leaving.append(call)
    moves.make_evaluable(call, call)
    name = editor.fresh_name(wish, f"_{wish}")
    moves.substitute(given, editor.style.string(name))
    moves.substitute(call, name)
    indent = layout.indentation(editor.text, call.start)
    moves.add(lambda: f"{name} = " + layout.hang(moves.render(call.start, call.end), indent, ""), None)
    moves.finish()
    return patch.rewrite(f"define `{name}` at module level", safe=moves.safe and name == wish)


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
