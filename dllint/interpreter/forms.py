"""What can be told about a statement without running it. Each answer is kept, since statements run many times."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

from dllint.syntax import nodes as n
from dllint.syntax.walk import blocks_in, dotted_name, is_literal, is_main_test

_EXITS = frozenset({"sys.exit", "exit", "quit", "os._exit", "parser.error"})
_REPORTING = re.compile(r"print|warnings\.warn|[\w.]*(?:logger|logging|LOGGER)\.(?:debug|info|warn|error|exception)\w*")
_KEPT = 1 << 15

is_guard = lru_cache(maxsize=_KEPT)(is_main_test)


@lru_cache(maxsize=_KEPT)
def is_exit(statement: n.ExprStmt) -> bool:
    return isinstance(statement.value, n.Call) and dotted_name(statement.value.func) in _EXITS


def _is_report(statement: n.Stmt) -> bool:
    call = statement.value if isinstance(statement, n.ExprStmt) else None
    return isinstance(call, n.Call) and _REPORTING.fullmatch(dotted_name(call.func) or "") is not None


@lru_cache(maxsize=_KEPT)
def form_of(node: n.If) -> Literal["check", "default", "other"]:
    """A check only raises or reports. A default is `if name is None: name = literal`."""
    statements = [statement for block in blocks_in(node) for statement in block]
    if all(isinstance(statement, (n.Raise, n.Assert)) or _is_report(statement) for statement in statements):
        return "check"
    test, first = node.branches[0].test, statements[0]
    if len(statements) > 1 or not isinstance(test, n.Compare) or test.operators != ("is",):
        return "other"
    subject, none = test.operands
    if not (isinstance(subject, n.Name) and isinstance(none, n.Constant) and none.value is None):
        return "other"
    if not isinstance(first, n.Assign) or first.value is None or list(map(dotted_name, first.targets)) != [subject.id]:
        return "other"
    return "default" if is_literal(first.value) else "other"


@lru_cache(maxsize=_KEPT)
def reassigned(block: tuple[n.Stmt, ...]) -> tuple[n.Name, ...]:
    return tuple(_assigned_names(block))


def _assigned_names(block: tuple[n.Stmt, ...]) -> Iterator[n.Name]:
    for statement in block:
        if isinstance(statement, n.Assign):
            yield from (target for target in statement.targets if isinstance(target, n.Name))
        elif isinstance(statement, n.AugAssign) and isinstance(statement.target, n.Name):
            yield statement.target
        for inner in blocks_in(statement):
            yield from _assigned_names(inner)
