"""What can be told about a statement without running it. Each answer is kept, since statements run many times."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from dllint.syntax import nodes as n
from dllint.syntax.walk import assigned, blocks_in, dotted_name, walk

_KEPT = 1 << 15


@lru_cache(maxsize=_KEPT)
def reassigned(block: tuple[n.Stmt, ...]) -> tuple[tuple[str, str], ...]:
    """The variables that the block assigns, as ("total", ""), and the attributes that count, as ("self", "total")."""
    return tuple(_reassigned(block))


def _reassigned(block: tuple[n.Stmt, ...]) -> Iterator[tuple[str, str]]:
    for statement in block:
        if isinstance(statement, n.Assign):
            yield from ((target.id, "") for target in assigned(statement) if isinstance(target, n.Name))
        elif isinstance(statement, n.AugAssign):
            if isinstance(target := statement.target, n.Name):
                yield target.id, ""
            elif isinstance(target, n.Attribute) and isinstance(target.value, n.Name):
                yield target.value.id, target.attr
        for inner in blocks_in(statement):
            yield from _reassigned(inner)


@lru_cache(maxsize=_KEPT)
def names_called(code: n.Node) -> frozenset[str]:
    return frozenset(it.func.id for it in walk([code]) if isinstance(it, n.Call) and isinstance(it.func, n.Name))


@lru_cache(maxsize=_KEPT)
def attribute_assignments(code: n.Node) -> tuple[tuple[str, n.Assign], ...]:
    """Each with the name of the attribute, whatever it belongs to."""
    found = (it for it in walk([code]) if isinstance(it, n.Assign))
    return tuple((target.attr, it) for it in found for target in assigned(it) if isinstance(target, n.Attribute))


@lru_cache(maxsize=_KEPT)
def counted_attributes(code: n.Node) -> tuple[n.Attribute, ...]:
    """Those that it works out anew from their own values, as `self.epoch += 1` and `a.n = (a.n + 1) % 4` do."""
    found = []
    for statement in walk([code]):
        if isinstance(statement, n.AugAssign) and statement.operator in ("+", "-"):
            found.append(statement.target)
        elif isinstance(statement, n.Assign) and isinstance(first := statement.value, n.Operation):
            while isinstance(first, n.Operation):
                first = first.operands[0]
            found += (it for it in statement.targets if dotted_name(it) == (dotted_name(first) or ""))
    return tuple(it for it in found if isinstance(it, n.Attribute))


def adds_to(value: n.Operation, target: n.Expr) -> bool:
    """As the value of `total = total + more` does."""
    name = dotted_name(target) if value.operators == ("+",) else None
    return name is not None and dotted_name(value.operands[0]) == name


@lru_cache(maxsize=_KEPT)
def may_raise_again(handler: n.Handler) -> bool:
    """Whether it has a bare `raise`, or raises what it caught by name."""
    raised = (it.exception for it in walk(handler.body, into_definitions=False) if isinstance(it, n.Raise))
    return any(it is None or (handler.name is not None and dotted_name(it) == handler.name.id) for it in raised)


@lru_cache(maxsize=_KEPT)
def may_return_true(function: n.FunctionDef | n.Lambda) -> bool:
    results = (it.value for it in walk(function.scope.statements, into_definitions=False) if isinstance(it, n.Return))
    return any(it is not None and (not isinstance(it, n.Constant) or bool(it.value)) for it in results)


@lru_cache(maxsize=_KEPT)
def has_two_halves(generator: n.FunctionDef | n.Lambda) -> bool:
    """Whether it has one `yield`, and neither a `return` nor a handler that leads past it."""
    parts = list(walk(generator.scope.statements, into_definitions=False))
    return sum(isinstance(it, n.Yield) for it in parts) == 1 and not any(
        isinstance(it, n.Return | n.Handler) for it in parts
    )


@lru_cache(maxsize=4096)
def copies_entries(loop: n.Node) -> bool:
    """Whether it stores something under a key or a name, where most loops over options only print them."""
    if isinstance(loop, n.Comprehension):
        return loop.kind == "dict"
    parts = list(walk([loop]))
    stores_item = any(isinstance(it, n.Assign) and isinstance(it.targets[0], n.Subscript) for it in parts)
    return stores_item or any(isinstance(it, n.Name) and it.id == "setattr" for it in parts)
