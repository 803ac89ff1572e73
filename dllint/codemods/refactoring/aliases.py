"""Which variables of a script share a value, so that a change through one is a change to the other."""

from __future__ import annotations

import re
from collections.abc import Iterable

from dllint.codemods import scopes
from dllint.syntax import nodes as n
from dllint.syntax.walk import children

# These give a part of their receiver, or the same data in another shape.
_PARTS = re.compile(r"add_\w+|values|items|get|setdefault")
_VIEWS = re.compile(r"reshape|view|ravel|transpose|squeeze|unsqueeze|numpy|detach")


class Aliases:
    def __init__(self) -> None:
        self._shares: dict[str, set[str]] = {}
        # Those that `+=` would change in place, where it gives an attribute or an item a new number.
        self.views: set[str] = set()

    def of(self, name: str) -> set[str]:
        return self._shares.get(name, set())

    def note(self, nodes: Iterable[n.Node]) -> None:
        for node in nodes:
            value = node.iterable if isinstance(node, n.For) else node.value if isinstance(node, n.Assign) else None
            if value is not None and (shared := _shared_by(value)):
                for name in (it.id for it in scopes.stored_names(node)):
                    self._shares[name] = shared.union(*map(self.of, shared))
                    self.views |= {name} if _is_view(value) else set()


def root_of(expr: n.Expr) -> tuple[n.Name | None, str]:
    """The variable that an expression such as `a.b[c].d` is a part of, and the first attribute."""
    attr = ""
    while isinstance(expr, n.Attribute | n.Subscript):
        expr, attr = expr.value, expr.attr if isinstance(expr, n.Attribute) else ""
    return (expr if isinstance(expr, n.Name) else None), attr


def _shared_by(value: n.Expr) -> set[str]:
    """The variables whose value the expression gives, gives a part of, or holds."""
    if isinstance(value, n.Sequence | n.Dict):
        return {it.id for it in children(value) if isinstance(it, n.Name)}
    if isinstance(value, n.Call) and isinstance(value.func, n.Attribute):
        is_shared = _PARTS.fullmatch(value.func.attr) or _is_view(value)
        return _shared_by(value.func.value) if is_shared else set()
    root = root_of(value)[0]
    return {root.id} if root else set()


def _is_view(value: n.Expr) -> bool:
    if isinstance(value, n.Call):
        return isinstance(value.func, n.Attribute) and bool(_VIEWS.fullmatch(value.func.attr))
    return isinstance(value, n.Subscript) and isinstance(value.index, n.Slice | n.Sequence)
