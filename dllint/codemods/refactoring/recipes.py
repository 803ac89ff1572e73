"""Splits an expression into what can be run again later, and the values that must be kept for that."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from dllint.codemods import scopes
from dllint.codemods.edits import layout
from dllint.codemods.edits.editor import Editor
from dllint.codemods.edits.imports import import_line
from dllint.codemods.refactoring.call_kinds import PARSING, VOLATILE, reads_environment
from dllint.codemods.refactoring.callers import definitions_named
from dllint.codemods.refactoring.expressions import last_name, library_name
from dllint.codemods.refactoring.rebinding import may_be_rebound
from dllint.codemods.refactoring.scripts import script_of
from dllint.codemods.refactoring.variables import Variable
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n
from dllint.syntax.walk import children, dotted_name, walk

_COPIED_BY = {"paths": "list", "args": "tuple", "options": "dict"}
_NEW_COLLECTIONS = ("sorted", "list", "dict", "set", "range")
_HOLE = re.compile("\0(\\d+)\0")


class Input(NamedTuple):
    code: str
    # What it is to the call that takes it, such as "path" or a keyword.
    role: str
    node: n.Expr | None = None

    @property
    def snapshot(self) -> str:
        """Code for a value that lasts. A collection may be an iterator, or be changed by its owner."""
        made = dotted_name(self.node.func) if isinstance(self.node, n.Call) else getattr(self.node, "kind", "")
        is_own = self.role not in _COPIED_BY or made in _NEW_COLLECTIONS or isinstance(self.node, n.Dict)
        return self.code if is_own else f"{_COPIED_BY[self.role]}({self.code})"


class Recipe(NamedTuple):
    # The expression, with a hole for each input.
    pattern: str
    inputs: tuple[Input, ...]
    # Assignments to locals that served only the expression, and have become part of it.
    absorbed: tuple[n.Stmt, ...] = ()
    # Whether it also repeats the making of a local that other code still uses.
    repeats_local: bool = False
    # The lines by which its function imports what it needs.
    imports: tuple[str, ...] = ()

    def filled(self, pieces: Sequence[str]) -> str:
        return _HOLE.sub(lambda hole: pieces[int(hole[1])], self.pattern)


def hole(number: int) -> str:
    return f"\0{number}\0"


def recipe_for(
    editor: Editor, expr: n.Expr, is_repeated: Callable[[n.Expr], bool], *, may_import: bool = False
) -> Recipe:
    """The parts for which `is_repeated` holds run again, with all that is built on them. The rest is computed now."""
    splitter = _Splitter(editor, is_repeated)
    pattern = layout.hang(splitter.repeat(expr), layout.indentation(editor.text, expr.start), "")
    if splitter.imports and not may_import:
        raise CannotFix("it is made with a module that only its own function imports")
    imports = tuple(dict.fromkeys(splitter.imports))
    return Recipe(pattern, tuple(splitter.inputs), tuple(splitter.absorbed), splitter.repeats_local, imports)


def definition_of(editor: Editor, name: n.Name) -> tuple[n.Stmt, n.Expr] | None:
    """The only assignment to a local, and its value."""
    variable = Variable.seen_from(editor, name, name.id)
    statement = None if variable.is_global else variable.definition
    if not (isinstance(statement, n.Assign) and statement.value and statement.end <= name.start):
        return None
    is_plain = len(statement.targets) == 1 and isinstance(statement.targets[0], n.Name)
    return (statement, statement.value) if is_plain else None


class _Splitter:
    def __init__(self, editor: Editor, is_repeated: Callable[[n.Expr], bool]) -> None:
        self._editor, self._is_repeated = editor, is_repeated
        self.inputs: list[Input] = []
        self.absorbed: list[n.Stmt] = []
        self.repeats_local = False
        self.imports: list[str] = []
        # The targets of the comprehensions that are being repeated.
        self._looping: set[str] = set()

    def repeat(self, node: n.Node, role: str = "path") -> str:
        if isinstance(node, n.Name) and node.id not in self._looping and (found := definition_of(self._editor, node)):
            if len(Variable.seen_from(self._editor, node, node.id).reads) == 1:
                self.absorbed.append(found[0])
            else:
                self.repeats_local = True
            code = self.repeat(found[1])
            return code if isinstance(found[1], n.Call | n.Subscript | n.Attribute) else f"({code})"
        if isinstance(node, n.Lambda | n.Walrus | n.Yield):
            raise CannotFix("the expression that makes it cannot be repeated elsewhere")
        if isinstance(node, n.Comprehension):
            self._looping |= scopes.owned_names(node)
        text, position = self._editor.text, node.start
        pieces: list[str] = []
        for child in sorted(children(node), key=lambda it: it.start):
            if not isinstance(child, n.Expr):
                code = self.repeat(child, _role(node, child))
            elif isinstance(node, n.Call) and isinstance(child, n.Attribute) and not self._is_fixed(child):
                # A method is looked up again, since a bound one may not pickle.
                code = self._part(child.value, "path") + text[child.value.end : child.end]
            else:
                code = self._part(child, role if isinstance(node, n.Argument) else _role(node, child))
            pieces += (text[position : child.start], code)
            position = child.end
        return "".join(pieces) + text[position : node.end]

    def _part(self, expr: n.Expr, role: str) -> str:
        if self._is_fixed(expr) or self._takes_import(expr):
            return self._editor.text[expr.start : expr.end]
        if self._must_repeat(expr):
            return self.repeat(expr)
        code = self._editor.code(expr)
        if all(code != known.code for known in self.inputs):
            self.inputs.append(Input(code, role, expr))
        return hole([known.code for known in self.inputs].index(code))

    def _takes_import(self, expr: n.Expr) -> bool:
        if not isinstance(expr, n.Name):
            return False
        variable = Variable.seen_from(self._editor, expr, expr.id)
        statement = variable.definition
        if variable.is_global or not isinstance(statement, n.Import | n.ImportFrom):
            return False
        self.imports += (import_line(statement, use.node) for use in variable.bindings if isinstance(use.node, n.Alias))
        return True

    def _must_repeat(self, expr: n.Expr) -> bool:
        for node in walk([expr]):
            if isinstance(node, n.Expr) and self._is_repeated(node):
                return True
            if isinstance(node, n.Name):
                if node.id in self._looping:
                    return True
                if (found := definition_of(self._editor, node)) and self._holds_repeated(found[1]):
                    return True
        return False

    def _holds_repeated(self, expr: n.Expr) -> bool:
        """Whether a local's value is the repeated thing or a part of it, and not merely computed with its help."""
        while not self._is_repeated(expr):
            if isinstance(expr, n.Name) and (found := definition_of(self._editor, expr)):
                expr = found[1]
            elif isinstance(expr, n.Subscript | n.Attribute):
                expr = expr.value
            elif isinstance(expr, n.Call):
                if isinstance(expr.func, n.Attribute) and self._holds_repeated(expr.func.value):
                    return True
                return bool(expr.args) and self._holds_repeated(expr.args[0].value)
            else:
                return False
        return True

    def _is_fixed(self, expr: n.Expr) -> bool:
        """Whether it means the same in every method and process."""
        if isinstance(expr, n.Call | n.Lambda | n.Comprehension | n.Subscript):
            return False
        if not (dotted := dotted_name(expr)):
            return all(self._is_fixed(it) for it in children(expr) if isinstance(it, n.Expr))
        editor, (root, _, rest) = self._editor, dotted.partition(".")
        variable = Variable.seen_from(editor, expr, root)
        if root == "self":
            return not rest
        if not variable.is_global or variable.is_under_guard():
            return False
        if library_name(editor, expr):
            return not reads_environment(editor, [expr])
        parent = editor.parent(expr)
        is_called = isinstance(parent, n.Call) and parent.func is expr
        if variable.is_imported or not variable.bindings:
            # Another module's data may be set at run time.
            return is_called or bool(definitions_named(editor, last_name(expr)))
        return (is_called or not rest) and _has_one_value(editor, variable)


def _has_one_value(editor: Editor, variable: Variable) -> bool:
    """Whether each process gives a variable of the module the same value, and nothing changes that."""
    if variable.definition is None or may_be_rebound(editor, variable):
        return False
    if scopes.is_definition(variable.definition):
        return True
    script = script_of(editor)
    writers = [it for it in script.steps if variable.name in it.effects.writes]
    steps = [it for it in script.closure(writers) if not it.is_import]
    differs = any(it.effects.draws or it.effects.calls_any(VOLATILE) or it.effects.calls_any(PARSING) for it in steps)
    is_set_once = len(writers) == 1 and not variable.bindings[0].deferred
    return is_set_once and not (differs or reads_environment(editor, (it for step in steps for it in step.statements)))


def _role(parent: n.Node, child: n.Node) -> str:
    if isinstance(parent, n.Call) and isinstance(child, n.Argument):
        if child.star:
            return "args" if child.star == "*" else "options"
        return child.keyword or ("path" if child is parent.args[0] else "option")
    if isinstance(parent, n.Clause):
        return "paths"
    if isinstance(parent, n.Conditional) and child is parent.test:
        return "wanted"
    return "opener" if isinstance(parent, n.Call) else "key" if isinstance(parent, n.Subscript) else "path"
