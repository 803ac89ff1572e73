"""The folders that a module adds to `sys.path`. Every import needs them, so they are read off the module unrun."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

from dllint.syntax import nodes as n
from dllint.syntax.walk import dotted_name, walk

_ADDERS = frozenset({"sys.path.append", "sys.path.insert", "sys.path.extend"})


@lru_cache(maxsize=1024)
def added_folders(module: n.Module) -> list[str]:
    """Each as the literal pieces of its path, which start at the module's folder or at one above it."""
    helpers = {
        node.name.id
        for node in module.scope.statements
        if isinstance(node, n.FunctionDef) and any(_added(it, _ADDERS) for it in walk(node.scope.statements))
    }
    variables: dict[str, list[str]] = {}

    def pieces(value: n.Expr) -> list[str]:
        parts = sorted((it for it in walk([value]) if isinstance(it, n.Constant | n.Name)), key=lambda it: it.start)
        texts = (variables.get(it.id, []) if isinstance(it, n.Name) else [it.value] for it in parts)
        return [text.replace("\\", "/") for found in texts for text in found if isinstance(text, str)]

    folders = []
    for node in walk(module.scope.statements):
        if isinstance(node, n.Assign) and node.value and isinstance(target := node.targets[0], n.Name):
            variables[target.id] = pieces(node.value)[:8]
        for value in _added(node, _ADDERS | helpers):
            folders += ["/".join(pieces(item)).strip("/") for item in _items(value)]
    return list(dict.fromkeys(filter(None, folders)))


def _added(node: n.Node, adders: frozenset[str]) -> list[n.Expr]:
    if isinstance(node, n.Call) and node.args and dotted_name(node.func) in adders:
        return [node.args[-1].value]
    targets = node.targets if isinstance(node, n.Assign) else [node.target] if isinstance(node, n.AugAssign) else ()
    value = getattr(node, "value", None)
    return [value] if value and any(dotted_name(target) == "sys.path" for target in targets) else []


def _items(value: n.Expr) -> Iterator[n.Expr]:
    lists = [it for it in (value.operands if isinstance(value, n.Operation) else [value]) if isinstance(it, n.Sequence)]
    return (item for found in lists for item in found.items) if lists else iter([value])
