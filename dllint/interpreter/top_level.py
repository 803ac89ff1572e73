"""Which statements of an imported module can wait until something asks for the name that they bind.

Only one that has no other effect, and would bind the same value later, may wait. So waiting changes no result.
"""

from __future__ import annotations

import builtins
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from dllint.interpreter.imports import Imports
from dllint.syntax import nodes as n
from dllint.syntax import walk

_BUILTINS = frozenset(vars(builtins))
_PLAIN_DECORATORS = frozenset({"property", "staticmethod", "classmethod"})


class Stretch(NamedTuple):
    """Statements that wait, by the name that each binds, and the statement after them that does not."""

    waiting: dict[str, n.Stmt]
    then: n.Stmt | None
    # Where that statement only imports names from this module of the project: the same, for each name.
    source: str | None
    imported: dict[str, n.Stmt]


class Plan(NamedTuple):
    stretches: list[Stretch]
    # The outside modules that the waiting statements import.
    outside_modules: frozenset[str]


def plan(module: n.Module, imports: Imports) -> Plan:
    statements, planner = module.scope.statements, _Planner(module, imports)
    stretches, waiting, outside = [], dict[str, n.Stmt](), set[str]()
    for statement in statements:
        names = list(bound_in([statement]))
        is_only_binding = bool(names) and "*" not in names and planner.bound_once.issuperset(names)
        if is_only_binding and planner.can_wait(statement):
            waiting.update(zip(names, _one_for_each_name(statement), strict=True))
            for alias in statement.names if isinstance(statement, n.Import) else ():
                outside.update((alias.name, alias.name.partition(".")[0]))
        elif not _is_docstring(statement):
            source = planner.source_of(statement) if is_only_binding else None
            imported = dict(zip(names, _one_for_each_name(statement), strict=True)) if source else {}
            stretches.append(Stretch(waiting, statement, source, imported))
            waiting = {}
    return Plan([*stretches, Stretch(waiting, None, None, {})], frozenset(outside))


class _Planner:
    def __init__(self, module: n.Module, imports: Imports) -> None:
        self._file, self._imports = module.file, imports
        statements = module.scope.statements
        times_bound = Counter(bound_in(statements))
        self.bound_once = {name for name, times in times_bound.items() if times == 1}
        self._builtins = _BUILTINS - times_bound.keys()
        self._outside = self.bound_once.intersection(bound_in(filter(self._imports_from_outside, statements)))

    def can_wait(self, statement: n.Stmt) -> bool:
        if isinstance(statement, n.FunctionDef):
            return not statement.decorators and self._has_steady_defaults(statement)
        if isinstance(statement, n.ClassDef):
            return self._is_plain_class(statement)
        if isinstance(statement, n.Assign):
            return [type(target) for target in statement.targets] == [n.Name] and self._is_steady(statement.value)
        return self._imports_from_outside(statement)

    def source_of(self, statement: n.Stmt) -> str | None:
        if not isinstance(statement, n.ImportFrom):
            return None
        place = self._imports.resolve(self._file, statement.module, statement.level)
        has_submodule = place is None or any(self._imports.submodule(place, it.name) for it in statement.names)
        return None if has_submodule else place

    def _imports_from_outside(self, statement: n.Stmt) -> bool:
        if isinstance(statement, n.ImportFrom):
            return not statement.level and self._imports.resolve(self._file, statement.module) is None
        return isinstance(statement, n.Import) and not any(
            self._imports.resolve(self._file, alias.name) for alias in statement.names
        )

    def _is_plain_class(self, node: n.ClassDef) -> bool:
        if node.decorators or (node.args and self._imports.has_subclass_hooks()):
            return False
        bases = (it.value.value if isinstance(it.value, n.Subscript) else it.value for it in node.args)
        roots = ((walk.dotted_name(base) or "").partition(".")[0] for base in bases)
        if not all(root in self.bound_once or root in self._builtins for root in roots):
            return False
        return all(map(self._is_plain_member, node.scope.statements))

    def _is_plain_member(self, member: n.Stmt) -> bool:
        if isinstance(member, n.FunctionDef):
            decorators = {walk.dotted_name(decorator) for decorator in member.decorators}
            return decorators <= _PLAIN_DECORATORS & self._builtins and self._has_steady_defaults(member)
        if isinstance(member, n.Assign):
            return all(type(target) is n.Name for target in member.targets) and self._is_steady(member.value)
        return isinstance(member, n.Keyword) or _is_docstring(member)

    def _has_steady_defaults(self, function: n.FunctionDef) -> bool:
        return walk.has_plain_defaults(function) or all(map(self._is_steady, walk.defaults(function).values()))

    def _is_steady(self, value: n.Expr | None) -> bool:
        """Whether it has no effect, and is the same whenever it is evaluated."""
        if value is None or isinstance(value, n.Constant | n.OtherLiteral):
            return True
        if isinstance(value, n.Name):
            return value.id in self.bound_once or value.id in self._builtins
        if isinstance(value, n.Attribute):
            return (walk.dotted_name(value) or "").partition(".")[0] in self._outside
        if isinstance(value, n.Sequence):
            return all(map(self._is_steady, value.items))
        if isinstance(value, n.Dict):
            return None not in value.keys and all(map(self._is_steady, (*value.keys, *value.values)))
        return isinstance(value, n.Unary) and walk.is_literal(value.operand)


@lru_cache(maxsize=4096)
def defined_names(module: n.Scope) -> list[str]:
    """The public names that it binds other than by importing them."""
    own = (it for it in module.statements if not isinstance(it, n.Import | n.ImportFrom))
    return [name for name in dict.fromkeys(bound_in(own)) if not name.startswith("_")]


def _is_docstring(statement: n.Stmt) -> bool:
    return isinstance(statement, n.ExprStmt) and isinstance(statement.value, n.Constant | n.OtherLiteral)


def _one_for_each_name(statement: n.Stmt) -> list[n.Stmt]:
    if not isinstance(statement, n.Import | n.ImportFrom) or len(statement.names) == 1:
        return [statement]
    return [replace(statement, names=(alias,)) for alias in statement.names]


def bound_in(block: Iterable[n.Stmt]) -> Iterator[str]:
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
        for inner in walk.blocks_in(statement):
            yield from bound_in(inner)


def _names_in(targets: Iterable[n.Expr | None]) -> Iterator[str]:
    for target in targets:
        if isinstance(target, n.Name):
            yield target.id
        elif isinstance(target, n.Sequence):
            yield from _names_in(target.items)
