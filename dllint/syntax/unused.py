"""Top-level statements that can have no bearing on an analysis."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection

from dllint.syntax import nodes as n
from dllint.syntax.skeleton import Stretch
from dllint.syntax.walk import defaults, is_literal

_WORD = re.compile(r"\w+")
_REST_OF_LINE = re.compile(r"[ \t]*(?:[#\r\n]|\Z)")


def unused_statements(module: n.Module, text: str, asked: Collection[str]) -> list[Stretch]:
    """The functions and constants that nothing names. `asked` are the names that other modules have looked for."""
    mentions, found = Counter(_WORD.findall(text)), []
    for statement in module.scope.statements:
        name = _defined_by(statement)
        if name is None or name in asked or mentions[name] > 1:
            continue
        fills_lines = text[statement.start - 1 : statement.start] in "\r\n" and _REST_OF_LINE.match(text, statement.end)
        if fills_lines and _has_no_effect(statement):
            found.append((statement.start, statement.end))
    return found


def _defined_by(statement: n.Stmt) -> str | None:
    if isinstance(statement, n.FunctionDef):
        return statement.name.id
    if isinstance(statement, n.Assign) and len(statement.targets) == 1 and isinstance(statement.targets[0], n.Name):
        return statement.targets[0].id
    return None


def _has_no_effect(statement: n.Stmt) -> bool:
    if isinstance(statement, n.FunctionDef):
        return not statement.decorators and all(map(is_literal, defaults(statement).values()))
    return isinstance(statement, n.Assign) and (statement.value is None or is_literal(statement.value))
