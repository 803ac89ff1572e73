"""Which statements of an imported module can wait until something asks for the name that they bind."""

from __future__ import annotations

import builtins
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from dllint.syntax import nodes as n
from dllint.syntax.walk import blocks_in, walk

_LONG_TABLE = 100


class Plan(NamedTuple):
    waiting: dict[str, n.Stmt]
    at_once: list[n.Stmt]


@lru_cache(maxsize=1024)
def plan(module: n.Module) -> Plan:
    statements = module.scope.statements
    times_bound = Counter(_bound_in(statements))
    imports = [found for found in statements if isinstance(found, n.Import | n.ImportFrom)]
    builtin = vars(builtins).keys() - times_bound.keys()
    imported = builtin | {name for name in _bound_in(imports) if times_bound[name] == 1}
    standard = builtin | imported.intersection(_bound_in(found for found in imports if _is_standard(found)))
    result = Plan({}, [])
    for statement in statements:
        names = list(_bound_in([statement])) if _can_wait(statement, imported, standard) else []
        if names and all(times_bound[name] == 1 and name != "*" for name in names):
            result.waiting.update(zip(names, _one_for_each_name(statement), strict=True))
        else:
            result.at_once.append(statement)
    return result


@lru_cache(maxsize=4096)
def is_long_table(statement: n.Assign) -> bool:
    """Whether its value is better left unmade while it is only handed on."""
    return next(islice(walk([statement]), _LONG_TABLE, None), None) is not None


def _is_standard(statement: n.Import | n.ImportFrom) -> bool:
    if isinstance(statement, n.ImportFrom):
        return not statement.level and statement.module.partition(".")[0] in sys.stdlib_module_names
    return all(alias.name.partition(".")[0] in sys.stdlib_module_names for alias in statement.names)


def _one_for_each_name(statement: n.Stmt) -> list[n.Stmt]:
    if not isinstance(statement, n.ImportFrom):
        return [statement]
    return [replace(statement, names=(alias,)) for alias in statement.names]


def _can_wait(statement: n.Stmt, imported: set[str], standard: set[str]) -> bool:
    """Whether it does nothing but bind a name, and would bind the same later on."""
    if isinstance(statement, n.FunctionDef | n.ClassDef):
        # A decorator may enter its subject in a registry. One from another module waits in any case.
        return imported.issuperset(map(_first_name, statement.decorators))
    if isinstance(statement, n.Assign) and statement.value is not None:
        names = (part.id for part in walk([statement.value]) if isinstance(part, n.Name))
        return [type(target) for target in statement.targets] == [n.Name] and standard.issuperset(names)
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
