"""Finds code that depends on the order of a set, which differs from one process to another."""

from __future__ import annotations

from dllint.codemods.edits.editor import Editor
from dllint.codemods.refactoring.expressions import called_name
from dllint.codemods.refactoring.tracing import Mention, trace
from dllint.project.hazard import CannotFix
from dllint.syntax import nodes as n

_IN_ORDER = ("list", "tuple", "enumerate", "zip", "join", "fromkeys")
_COMBINING = ("union", "intersection", "difference", "symmetric_difference")


def is_set_in_order(editor: Editor, node: n.Node) -> bool:
    """Whether it makes a set whose items are gone through in the order in which it holds them."""
    if not (isinstance(node, n.Expr) and _makes_set(node)):
        return False
    try:
        chains = [it.use.chain for it in trace([Mention(editor, node)]) if not it.steps]
    except CannotFix:
        return True
    return any(_goes_through(chain) for chain in chains if "sorted" not in map(called_name, chain))


def _makes_set(node: n.Expr) -> bool:
    if isinstance(node, n.Operation):
        is_combined = not {"|", "&", "-", "^"}.isdisjoint(node.operators)
        return is_combined and any(_makes_set(it) or called_name(it) == "keys" for it in node.operands)
    return getattr(node, "kind", "") == "set" or called_name(node) in ("set", "frozenset", *_COMBINING)


def _goes_through(chain: list[n.Node]) -> bool:
    if isinstance(chain[-1], n.Operation):
        return _goes_through(chain[:-1])
    return isinstance(chain[-1], n.For | n.Clause | n.Starred) or (
        len(chain) > 1 and called_name(chain[-2]) in _IN_ORDER
    )
