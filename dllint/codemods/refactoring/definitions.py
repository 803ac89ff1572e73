"""Makes a definition of any kind one that pickle can find by its name."""

from __future__ import annotations

import keyword

from dllint.analysis.program import Program
from dllint.analysis.queries import pickling
from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor, Patch
from dllint.codemods.refactoring.classes import lift_class, lift_type
from dllint.codemods.refactoring.lifting import lift_function
from dllint.codemods.refactoring.moves import Moves, makes_type
from dllint.codemods.refactoring.variables import Variable
from dllint.project.hazard import CannotFix, Rewrite
from dllint.syntax import nodes as n


def moves_for(editor: Editor, node: n.Node) -> Moves:
    made = (pickling.definition_of(it.atom) for it in editor.program.pickled())
    if any(it and it.site.node is node and it.frame.module.is_loaded_by_path for it in made):
        raise CannotFix("its file is loaded by its path, so workers could not import a function from it either")
    return Moves(editor, node, lift)


def lift(moves: Moves, statement: n.Stmt) -> bool:
    """Moves a statement to module level. False where it is not a definition."""
    value = statement.value if isinstance(statement, n.Assign) and len(statement.targets) == 1 else None
    if isinstance(statement, n.FunctionDef):
        lift_function(moves, statement)
    elif isinstance(statement, n.ClassDef):
        lift_class(moves, statement)
    elif isinstance(value, n.Lambda) and moves.editor.stands_alone(statement):
        lift_function(moves, value)
    elif isinstance(statement, n.Assign) and makes_type(value):
        lift_type(moves, statement)
    else:
        return False
    return True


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
    moves = moves_for(editor, call)
    moves.leaving.append(call)
    moves.make_evaluable(call, call)
    name = editor.fresh_name(wish, f"_{wish}")
    moves.substitute(given, editor.style.string(name))
    moves.substitute(call, name)
    moves.add_assignment(name, call, None)
    moves.finish()
    return patch.rewrite(f"define `{name}` at module level", safe=moves.safe and name == wish)
