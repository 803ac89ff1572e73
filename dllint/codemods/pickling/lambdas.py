"""Turns a lambda into a function that pickle can find by name."""

from __future__ import annotations

import re

from dllint.analysis.program import Program
from dllint.codemods import scopes
from dllint.codemods.edits import layout
from dllint.codemods.edits.editor import Patch
from dllint.codemods.pickling.forwarding import name_what_it_calls
from dllint.codemods.refactoring.definitions import moves_for
from dllint.codemods.refactoring.introspection import interests
from dllint.codemods.refactoring.lifting import lambda_parts, lift_function
from dllint.codemods.refactoring.moves import Moves
from dllint.codemods.refactoring.variables import Variable
from dllint.codemods.startup.notebook import finish
from dllint.project.hazard import Rewrite
from dllint.syntax import nodes as n

# Other linters are told to allow a named lambda.
_ABOUT_LAMBDA = re.compile(r"^\s*# noqa: ?E731$")


def hoist_lambda(program: Program, file: str, node: n.Lambda) -> Rewrite:
    patch = Patch(program)
    moves = moves_for(patch.edit(file), node)
    if not moves.editor.source.is_notebook and _define_in_place(moves, node):
        return patch.rewrite("define it with `def`", safe="name" not in interests(moves.editor, node))
    if name_what_it_calls(moves, node):
        moves.finish()
        return patch.rewrite("pass the function that it calls", safe=moves.safe)
    lift_function(moves, node)
    return finish(moves)


def _define_in_place(moves: Moves, node: n.Lambda) -> bool:
    """`name = lambda ...` needs no move where workers run that line too, in a module or in its class."""
    editor = moves.editor
    chain = editor.ancestors(node)
    statement = chain[-1]
    if not isinstance(statement, n.Assign) or len(statement.targets) != 1 or not editor.stands_alone(statement):
        return False
    target = statement.targets[0]
    repeats = any(isinstance(outer, scopes.Function | n.For | n.While) for outer in chain)
    if not isinstance(target, n.Name) or target.id.startswith("__") or repeats or scopes.under_guard(chain):
        return False
    variable = Variable.seen_from(editor, node, target.id)
    # In a class, an annotation may declare the field of a dataclass.
    if not variable.definition or (statement.annotation and not variable.is_global):
        return False
    header, body = lambda_parts(moves, node, target.id)
    text, suite = editor.text, editor.block(statement)
    start, end = editor.lines(statement)
    comment = _ABOUT_LAMBDA.sub("", text[statement.end : end].lstrip(";"))
    code = editor.style.template("$header\n    $body", header=header + comment, body=body)
    wanted = 2 if statement is moves.top else 1
    above = wanted - layout.blank_lines_above(text, start)[1] if statement is not suite[0] else 0
    below = wanted - layout.blank_lines_below(text, end)[1] if statement is not suite[-1] else 0
    if not editor.source.is_notebook:
        editor.splice(start, start, "\n" * above, rank=2)
        editor.splice(end, end, "\n" * below)
    editor.splice(statement.start, end, layout.hang(code, "", layout.indentation(text, statement.start)))
    return True
