"""Lays one config over another, and follows the files that a config inherits from."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from dataclasses import replace

from dllint.configs.files import ConfigFiles
from dllint.configs.limits import MAX_DEPTH, MAX_INCLUDE_DEPTH, MAX_INCLUDED_FILES, TOO_DEEP
from dllint.configs.nodes import Items, Node, Scalar, Table, Unresolved, child, items_at, nested, text_at, value_at

# OmegaConf's mark for a value that must be given elsewhere.
MISSING = "???"


def merged(base: Node | None, over: Node) -> Node:
    """Tables are merged key by key, and anything else is replaced."""
    if base is None:
        return over
    if value_at(over) == MISSING:
        return base
    if isinstance(base, Unresolved) and isinstance(over, Table):
        return replace(over, unread=over.unread or base)
    if isinstance(base, Table) and isinstance(over, Unresolved):
        return replace(base, unread=over)
    if not isinstance(base, Table) or not isinstance(over, Table):
        return over
    entries = {**base.entries, **{key: merged(base.entries.get(key), node) for key, node in over.entries.items()}}
    span = base.span if base.entries else over.span
    return Table(span, entries, {**base.key_spans, **over.key_spans}, over.unread or base.unread)


def assigned(tree: Node | None, path: Sequence[str], value: Node | None) -> Node | None:
    """The tree with a value at a path, as a command line sets one. None removes what is there."""
    if value is not None and len(path) > MAX_DEPTH:
        return Unresolved(value.span, TOO_DEEP)
    if not path:
        return value and merged(tree, value)
    key, rest = path[0], path[1:]
    if isinstance(tree, Items) and child(tree, key) is not None:
        item = assigned(child(tree, key), rest, value)
        return replace(tree, items=(*tree.items[: int(key)], *([item] if item else []), *tree.items[int(key) + 1 :]))
    if not isinstance(tree, Table):
        return merged(tree, nested(list(path), value)) if value else tree
    inner = assigned(tree.entries.get(key), rest, value)
    return tree.with_entry(key, inner) if inner else tree.without(key)


def as_table(node: Node) -> Node:
    """Config libraries read an empty file as an empty table."""
    return Table(node.span) if isinstance(node, Scalar) and node.value is None else node


def with_bases(files: ConfigFiles, file: str, key: str) -> Node:
    """The file's tree over those of the files that it lists under `key`, such as `_BASE_`."""
    read = 0

    def load(file: str, chain: tuple[str, ...]) -> Node:
        nonlocal read
        read += 1
        tree = as_table(files.tree(file))
        below: Node | None = None
        for named in items_at(tree, key):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(file), text_at(named)))
            base: Node
            if path == file or path in chain:
                base = Unresolved(named.span, f"{path} inherits from itself")
            elif len(chain) >= MAX_INCLUDE_DEPTH or read > MAX_INCLUDED_FILES:
                base = Unresolved(named.span, f"{file} inherits from too many files")
            elif path not in files:
                base = Unresolved(named.span, f"`{text_at(named)}` is not in the project")
            else:
                base = load(path, (*chain, file))
            below = merged(below, base)
        return merged(below, tree.without(key)) if isinstance(tree, Table) else tree

    return load(file, ())
