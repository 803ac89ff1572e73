"""Which names a piece of code reads and binds, and which scope each belongs to."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from dllint.syntax import nodes as n
from dllint.syntax.walk import children, dotted_name, is_main_test, walk

BUILTINS = frozenset(dir(builtins)) | {"__file__", "__path__", "__builtins__", "WindowsError"}

Function = n.FunctionDef | n.Lambda
Owner = n.Module | n.ClassDef | n.FunctionDef | n.Lambda | n.Comprehension


class Use(NamedTuple):
    """A mention of a name. It is `deferred` where it is in the body of a function, which runs later or never."""

    name: str
    node: n.Node
    binds: bool
    deferred: bool
    # It is under a `global` declaration, so no enclosing function can own it.
    is_global: bool = False


def bound_name(statement: n.Import | n.ImportFrom, alias: n.Alias) -> str:
    return alias.asname or (alias.name.partition(".")[0] if isinstance(statement, n.Import) else alias.name)


def uses(roots: Iterable[n.Node]) -> list[Use]:
    """Every mention of a name that belongs to the roots' own scope or to one around it, in the order of the source.

    The node of a binding is its Name or Alias. `x += 1` and `del x` both read and bind.
    """
    found: list[Use] = []
    pending = list(roots)
    while pending:
        node = pending.pop()
        if isinstance(node, n.Name):
            found.append(Use(node.id, node, False, False))
        elif isinstance(node, n.FunctionDef | n.ClassDef | n.Lambda):
            pending += header(node)
            found += escaping(node)
            if not isinstance(node, n.Lambda):
                found.append(Use(node.name.id, node.name, True, False))
        elif isinstance(node, n.Comprehension):
            pending.append(node.clauses[0].iterable)
            found += escaping(node)
        elif isinstance(node, n.Import | n.ImportFrom):
            found += (Use(bound_name(node, alias), alias, True, False) for alias in node.names)
        elif not isinstance(node, n.Declare):
            names = stored_names(node)
            found += (Use(name.id, name, True, False) for name in names)
            if names and not isinstance(node, n.AugAssign | n.Delete):
                pending += (leaf for child in children(node) for leaf in _leaves(child, targets(node), names))
            else:
                pending += children(node)
    return sorted(found, key=lambda use: (use.node.start, use.binds))


@lru_cache(maxsize=4096)
def escaping(owner: n.ClassDef | Function | n.Comprehension) -> Sequence[Use]:
    """The mentions in a scope's body of names that it does not own."""
    if isinstance(owner, n.Comprehension):
        parts = [part for clause in owner.clauses for part in children(clause)]
        parts = [part for part in (*parts, owner.key, owner.element) if part and part is not owner.clauses[0].iterable]
        own = owned_names(owner)
        return [use for use in uses(parts) if use.name not in own]
    scope, is_class = owner.scope, isinstance(owner, n.ClassDef)
    inner, found = uses(scope.statements), []
    for use in inner:
        if use.name in scope.globals and not (is_class and use.deferred):
            use = use._replace(is_global=True)
        if is_class and use.name in scope.bound and not use.deferred:
            # `size = size` in a class body reads the outer name.
            first = next((other for other in inner if other.binds and other.name == use.name), use)
            settled = next(statement.end for statement in scope.statements if statement.end >= first.node.end)
            if not use.binds and use.node.start < settled:
                found.append(use)
        elif use.is_global or is_class or use.name not in scope.bound:
            found.append(use if is_class else use._replace(deferred=True))
    return found


def header(definition: n.ClassDef | Function) -> list[n.Node]:
    """The parts of a definition that are evaluated in the scope around it."""
    if isinstance(definition, n.ClassDef):
        return [*definition.decorators, *definition.args]
    parts: list[n.Node | None] = [part for param in definition.params for part in (param.default, param.annotation)]
    if isinstance(definition, n.FunctionDef):
        parts += [*definition.decorators, definition.returns]
    return [part for part in parts if part]


def evaluated(node: n.Node) -> list[n.Node]:
    """What is worked out on reaching a definition or other code, apart from annotations and the bodies of functions."""
    if isinstance(node, n.ClassDef):
        return [*header(node), *(it for statement in node.scope.statements for it in evaluated(statement))]
    if isinstance(node, Function):
        return [*getattr(node, "decorators", ()), *(it.default for it in node.params if it.default)]
    return [node.value] if isinstance(node, n.Assign) and node.value else [node]


def free_names(roots: Iterable[n.Node]) -> set[str]:
    """The names that the code reads from the scope that it stands in, or from those around it."""
    return {use.name for use in uses(roots) if not use.binds}


def bindings(statements: Iterable[n.Node], name: str) -> list[n.Node]:
    """Where a scope's statements bind the name, through `global` and `nonlocal` too."""
    return [use.node for use in uses(statements) if use.binds and use.name == name]


def targets(node: n.Node) -> Sequence[n.Expr]:
    """What a statement or clause assigns to or deletes."""
    if isinstance(node, n.Assign | n.Delete):
        return node.targets
    if isinstance(node, n.AugAssign | n.For | n.Clause | n.Walrus | n.WithItem):
        return (node.target,) if node.target else ()
    if isinstance(node, n.Handler):
        return (node.name,) if node.name else ()
    return node.binds if isinstance(node, n.Case) else ()


def unpacked(target: n.Expr) -> Iterator[n.Expr]:
    """The names, attributes and subscripts of an assignment's target."""
    if isinstance(target, n.Sequence):
        for item in target.items:
            yield from unpacked(item)
    elif isinstance(target, n.Starred):
        yield from unpacked(target.value)
    else:
        yield target


def stored(node: n.Node) -> list[n.Expr]:
    """The names, attributes and subscripts that a statement or clause assigns to or deletes."""
    return [part for target in targets(node) for part in unpacked(target)]


def stored_names(node: n.Node) -> list[n.Name]:
    return [part for part in stored(node) if isinstance(part, n.Name)]


def target_names(target: n.Expr) -> list[n.Name]:
    return [part for part in unpacked(target) if isinstance(part, n.Name)]


def _leaves(child: n.Node, assigned: Sequence[n.Expr], names: list[n.Name]) -> Iterable[n.Node]:
    if isinstance(child, n.Expr) and child in assigned:
        return [part for part in unpacked(child) if part not in names]
    return (child,)


def owned_names(owner: Owner) -> frozenset[str]:
    if isinstance(owner, n.Comprehension):
        return frozenset(name.id for clause in owner.clauses for name in target_names(clause.target))
    return owner.scope.bound


def enclosing_scopes(chain: Sequence[n.Node], node: n.Node) -> list[Owner]:
    """The scopes whose bodies hold a node, from the module inwards. `chain` is the node's ancestors."""
    scopes: list[Owner] = []
    for outer in chain:
        if isinstance(outer, n.Comprehension):
            if not contains(outer.clauses[0].iterable, node):
                scopes.append(outer)
        elif isinstance(outer, n.Module) or (
            isinstance(outer, n.ClassDef | n.FunctionDef | n.Lambda) and node.start >= outer.scope.statements[0].start
        ):
            scopes.append(outer)
    return scopes


def owner_of(scopes: Sequence[Owner], name: str, *, deferred: bool = False) -> Owner:
    """The scope whose variable a name means, which is the module for a builtin or an unknown name.

    A class's names are seen only directly in its body, and so never by a `deferred` use.
    """
    for scope in reversed(scopes[1:]):
        if isinstance(scope, n.ClassDef) and (deferred or scope is not scopes[-1]):
            continue
        if name in owned_names(scope):
            return scope
        if not isinstance(scope, n.Comprehension) and name in scope.scope.globals:
            break
    return scopes[0]


def contains(outer: n.Node, inner: n.Node) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end


def blocks(node: n.Node) -> list[tuple[n.Stmt, ...]]:
    """The suites directly in a node."""
    if isinstance(node, n.Module | n.ClassDef | n.FunctionDef):
        return [node.scope.statements]
    suites = (getattr(node, field, ()) for field in ("body", "orelse", "final"))
    return [suite for suite in suites if suite and isinstance(suite, tuple)]


def is_definition(node: n.Node) -> bool:
    return isinstance(node, n.FunctionDef | n.ClassDef)


def own_attributes(roots: Iterable[n.Node]) -> list[n.Attribute]:
    """Each `self.name`."""
    return [it for it in walk(roots) if isinstance(it, n.Attribute) and dotted_name(it.value) == "self"]


def is_guard(statement: n.Node) -> bool:
    return isinstance(statement, n.If) and is_main_test(statement.branches[0].test)


def under_guard(chain: Sequence[n.Node]) -> bool:
    return any(isinstance(outer, n.Branch) and is_main_test(outer.test) for outer in chain)


def is_docstring(statement: n.Node) -> bool:
    value = statement.value if isinstance(statement, n.ExprStmt) else None
    return isinstance(value, n.Constant) and isinstance(value.value, str)


def names_in(roots: Iterable[n.Node]) -> set[str]:
    """Every variable that is mentioned, in any scope."""
    found = set()
    for node in walk(roots):
        if isinstance(node, n.Name):
            found.add(node.id)
        elif isinstance(node, n.Parameter):
            found.add(node.name)
        elif isinstance(node, n.Import | n.ImportFrom):
            found.update(bound_name(node, alias) for alias in node.names)
    return found
