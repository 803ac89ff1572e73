"""Small questions about expressions, for the codemods that repeat or wrap them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from dllint.codemods import scopes
from dllint.codemods.edits.editor import Editor, remembered
from dllint.codemods.edits.imports import imported_as, source_of
from dllint.codemods.refactoring.variables import Variable
from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

_PURE_CALLS = frozenset({"get", "getattr", "getenv", "int", "len", "min", "max", "cpu_count", "device_count"})


def called_name(node: n.Node | None) -> str:
    """The last name of what a call calls, and nothing for any other node."""
    func = node.func if isinstance(node, n.Call) else None
    return func.attr if isinstance(func, n.Attribute) else func.id if isinstance(func, n.Name) else ""


def last_name(expr: n.Expr) -> str:
    """The `b` of `a.b`, `a.b()` and `a.b[c]`."""
    while isinstance(expr, n.Call | n.Subscript):
        expr = expr.func if isinstance(expr, n.Call) else expr.value
    return (dotted_name(expr) or "").rpartition(".")[2]


def is_literally(expr: n.Node | None, value: str | int | None) -> bool:
    return isinstance(expr, n.Constant) and expr.value == value and type(expr.value) is type(value)


def receiver(node: n.Node | None) -> n.Expr | None:
    """The `x` of `x.method(...)`."""
    return node.func.value if isinstance(node, n.Call) and isinstance(node.func, n.Attribute) else None


def root_name(expr: n.Expr | None) -> n.Name | None:
    """The `x` of `x.a[0].b()`."""
    while isinstance(expr, n.Attribute | n.Subscript | n.Call):
        expr = expr.func if isinstance(expr, n.Call) else expr.value
    return expr if isinstance(expr, n.Name) else None


def calls_in(roots: Iterable[n.Node], *, into_definitions: bool = True) -> Iterator[n.Call]:
    return (it for it in walk(roots, into_definitions=into_definitions) if isinstance(it, n.Call))


def words_in(roots: Iterable[n.Node]) -> set[str]:
    """The variables and attributes that are mentioned."""
    return {it.id if isinstance(it, n.Name) else it.attr for it in walk(roots) if isinstance(it, n.Name | n.Attribute)}


def can_repeat(expr: n.Expr) -> bool:
    """Whether evaluating it once more has no effect and gives the same value."""
    return all(
        called_name(node) in _PURE_CALLS if isinstance(node, n.Call) else not isinstance(node, n.Walrus | n.Yield)
        for node in walk([expr])
    )


def variable(editor: Editor, name: n.Name) -> Variable:
    return Variable.seen_from(editor, name, name.id)


def is_from_library(editor: Editor, expr: n.Expr) -> bool:
    """Whether it is a dotted name that begins with something imported from outside the project."""
    return bool(_imported_name(editor, expr))


@remembered
def _imported_name(editor: Editor, expr: n.Expr) -> str:
    root, dot, rest = (dotted_name(expr) or "").partition(".")
    found = Variable.seen_from(editor, expr, root)
    if not found.is_imported:
        return ""
    statement, alias = found.first_import
    module = source_of(statement) if isinstance(statement, n.ImportFrom) else alias.name
    is_own = module.startswith(".") or editor.program.imports.resolve(editor.file, module) is not None
    return "" if is_own else imported_as(statement, alias) + dot + rest


@remembered
def library_name(editor: Editor, expr: n.Expr) -> str:
    """The `numpy.random.seed` of `np.random.seed`, and the name of a builtin. Empty for what is the project's own."""
    dotted = dotted_name(expr) or ""
    found = Variable.seen_from(editor, expr, dotted.partition(".")[0])
    is_builtin = found.name in scopes.BUILTINS and not (found.bindings or found.is_parameter)
    return dotted if is_builtin else _imported_name(editor, expr)


def library_names(editor: Editor, roots: Iterable[n.Node]) -> set[str]:
    return {library_name(editor, it) for it in walk(roots) if isinstance(it, n.Name | n.Attribute)} - {""}


def assigned_values(editor: Editor, name: n.Name) -> list[n.Expr]:
    """What the plain assignments to a variable give it."""
    found = variable(editor, name)
    return [
        statement.value
        for use, statement in zip(found.bindings, found.statements, strict=True)
        if isinstance(statement, n.Assign) and statement.value and use.node in statement.targets
    ]


def makers(editor: Editor, name: n.Name) -> list[n.Expr | None]:
    """For each binding of a variable: what is assigned, or the manager that it is the `as` of. None for any other."""
    binders = (editor.parent(it.node) for it in variable(editor, name).bindings)
    return [it.manager if isinstance(it, n.WithItem) else getattr(it, "value", None) for it in binders]


def local_name(editor: Editor, at: n.Node, *wishes: str, avoid: Iterable[str] = ()) -> str:
    """A name for a new variable, which hides nothing that the function or module around a node uses."""
    functions = [owner for owner in editor.scopes_around(at) if isinstance(owner, n.FunctionDef)]
    taken = scopes.names_in(functions[:1] or [editor.module]) | set(avoid) | editor.introduced
    options = (*wishes, *(f"{wishes[-1]}_{number}" for number in range(2, len(taken) + 3)))
    return next(name for name in options if name not in taken)


def comparand(editor: Editor, expr: n.Expr) -> str:
    """An expression's text, in parentheses only where a comparison or `and` beside it would need them."""
    code = editor.code(expr)
    binds_tightly = isinstance(expr, n.Constant | n.Operation) and "\n" not in code
    return code if binds_tightly else editor.operand(expr)


def empty_display(editor: Editor, value: n.Node | None) -> str:
    """`[]` or `{}`, however the empty list or dict is spelled. Empty for any other value."""
    if isinstance(value, n.Call) and not value.args:
        return {"list": "[]", "dict": "{}"}.get(library_name(editor, value.func), "")
    if isinstance(value, n.Sequence) and value.kind == "list" and not value.items:
        return "[]"
    return "{}" if isinstance(value, n.Dict) and not value.keys else ""
