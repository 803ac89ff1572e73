"""Which statements of an imported module can wait until something asks for the name that they bind."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from dllint.syntax import nodes as n
from dllint.syntax.walk import blocks_in


class Plan(NamedTuple):
    waiting: dict[str, n.Stmt]
    at_once: list[n.Stmt]


@lru_cache(maxsize=1024)
def plan(module: n.Module) -> Plan:
    statements = module.scope.statements
    times_bound = Counter(_bound_in(statements))
    defined = set(_bound_in(found for found in statements if isinstance(found, n.FunctionDef | n.ClassDef | n.Assign)))
    result = Plan({}, [])
    for statement in statements:
        names = list(_bound_in([statement])) if _only_binds(statement, defined) else []
        if names and all(times_bound[name] == 1 and name != "*" for name in names):
            result.waiting.update(zip(names, _one_for_each_name(statement), strict=True))
        else:
            result.at_once.append(statement)
    return result


def _one_for_each_name(statement: n.Stmt) -> list[n.Stmt]:
    if not isinstance(statement, n.ImportFrom):
        return [statement]
    return [replace(statement, names=(alias,)) for alias in statement.names]


def _only_binds(statement: n.Stmt, defined: set[str]) -> bool:
    """A decorator from the same module may enter its subject in a registry. One from elsewhere waits in any case."""
    if isinstance(statement, n.FunctionDef | n.ClassDef):
        return defined.isdisjoint(map(_first_name, statement.decorators))
    if isinstance(statement, n.Assign):
        return statement.value is not None and [type(target) for target in statement.targets] == [n.Name]
    return isinstance(statement, n.ImportFrom)


def _first_name(node: n.Expr) -> str | None:
    while isinstance(node, n.Call | n.Attribute | n.Subscript):
        node = node.func if isinstance(node, n.Call) else node.value
    return node.id if isinstance(node, n.Name) else None


def _bound_in(block: Iterable[n.Stmt]) -> Iterator[str]:
    for statement in block:
        if isinstance(statement, n.FunctionDef | n.ClassDef):
            yield statement.name.id
        elif isinstance(statement, n.Import | n.ImportFrom):
            yield from (alias.asname or alias.name.partition(".")[0] for alias in statement.names)
        elif isinstance(statement, n.Assign) and statement.value is not None:
            yield from _names_in(statement.targets)
        elif isinstance(statement, n.AugAssign | n.For):
            yield from _names_in([statement.target])
        elif isinstance(statement, n.With):
            yield from _names_in(item.target for item in statement.items)
        for inner in blocks_in(statement):
            yield from _bound_in(inner)


def _names_in(targets: Iterable[n.Expr | None]) -> Iterator[str]:
    for target in targets:
        if isinstance(target, n.Name):
            yield target.id
        elif isinstance(target, n.Sequence):
            yield from _names_in(target.items)
