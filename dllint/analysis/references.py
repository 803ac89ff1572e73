"""The names that a piece of code refers to."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import lru_cache

from dllint.syntax import nodes as n
from dllint.syntax.walk import children

Code = n.Stmt | n.Lambda


def referred_to(text: str, code: Code, wanted: Collection[str]) -> set[str]:
    """Those of the wanted names that the code uses, as a variable or as an attribute, other than in annotations.

    `text` is the file's. It only spares the parsing of functions in which none of the names is spelled.
    """
    spelled = {name for name in wanted if text.find(name, code.start, code.end) >= 0}
    if not spelled or not isinstance(code, n.ClassDef):
        return spelled and spelled & _names_in(code)
    found = spelled.intersection(name for part in (*code.args, *code.decorators) for name in _used(part))
    return found.union(*(referred_to(text, member, spelled) for member in code.scope.statements))


@lru_cache(maxsize=1 << 14)
def _names_in(code: Code) -> frozenset[str]:
    return frozenset(_used(code))


def _used(root: n.Node) -> Iterator[str]:
    pending = [root]
    while pending:
        node = pending.pop()
        if isinstance(node, n.Name | n.Attribute):
            yield node.id if isinstance(node, n.Name) else node.attr
        unused = [getattr(node, role, None) for role in ("annotation", "returns", "name")]
        pending += [child for child in children(node) if child not in unused]
