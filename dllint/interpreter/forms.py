"""What can be told about a statement without running it. Each answer is kept, since statements run many times."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from dllint.syntax import nodes as n
from dllint.syntax.walk import blocks_in, is_main_test

_KEPT = 1 << 15

is_guard = lru_cache(maxsize=_KEPT)(is_main_test)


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
