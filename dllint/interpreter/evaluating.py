"""`eval` of a known string that calls things, as in `"Pairs(split='train') + Scans()"`."""

from __future__ import annotations

from functools import lru_cache

from dllint.interpreter import expressions, names
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import Const, ModuleValue, Site, Value
from dllint.project.source import Source, UnreadableFile
from dllint.syntax import nodes as n
from dllint.syntax.summary import Summary
from dllint.syntax.walk import walk

_PLACE = "<eval>"


@lru_cache(maxsize=256)
def _parsed(text: str) -> n.Expr | None:
    """None too where it holds a lambda, which would have no place in the project's code."""
    try:
        statements = Summary.parse(Source(_PLACE, f"({text}\n)")).module.scope.statements
    except UnreadableFile:
        return None
    only = statements[0] if len(statements) == 1 else None
    is_plain = isinstance(only, n.ExprStmt) and not any(isinstance(node, n.Lambda | n.Yield) for node in walk([only]))
    return only.value if is_plain and isinstance(only, n.ExprStmt) else None


def evaluate(m: Machine, text: Const, site: Site) -> Value:
    """All that it does is put down to the call of `eval`. Empty where it is not followed."""
    node = _parsed(str(text.value))
    if node is None or site.node in m.active:
        return ()
    scope = m.new(ModuleValue(_PLACE, None))
    scope.is_model = True
    for name in dict.fromkeys(it.id for it in walk([node]) if isinstance(it, n.Name)):
        scope.fields[name] = names.load(m, n.Name(site.node.start, site.node.end, name))
        m.named_by.update(dict.fromkeys(scope.fields[name] if text.site else (), Const(name, text.site)))
    saved = m.frame, m.user_site
    m.frame, m.user_site = scope, site
    m.active.append(site.node)
    value = expressions.evaluate(m, node)
    m.active.pop()
    m.frame, m.user_site = saved
    return value
