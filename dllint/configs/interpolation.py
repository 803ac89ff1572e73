"""OmegaConf's `${...}`."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from dllint.configs.limits import MAX_DEPTH, MAX_NODES, MAX_TEXT_LENGTH, TOO_DEEP, TOO_MANY_NODES
from dllint.configs.merging import MISSING
from dllint.configs.nodes import Items, Node, Plain, Scalar, Table, Tagged, Unresolved, child
from dllint.configs.yaml_reader import read_yaml_value
from dllint.project.span import Span

Path = tuple[Plain, ...]

_BRACE = re.compile(r"\\\$\{|\$\{|[{}]")
_RESOLVER = re.compile(r"([\w.-]+):(.*)", re.DOTALL)


class Resolved(NamedTuple):
    tree: Node
    # By the path of a value: the resolvers that reading it calls, and the values that it refers to which call some.
    calls: Mapping[Path, list[str | Path]]


def resolved(root: Node, own_resolvers: Collection[str] = ()) -> Resolved:
    """The tree with each interpolation replaced by what it refers to, or by the reason why that is not known.

    A call of one of the program's own resolvers becomes its arguments, tagged with its name.
    """
    resolver = _Resolver(root, own_resolvers)
    return Resolved(resolver.at((), root), resolver.calls)


def interpolated(text: str, span: Span, lookup: Callable[[str], Node]) -> Node:
    """A string that is one interpolation becomes the node that `lookup` gives for it. Any other stays a string."""
    parts: list[Node] = []
    at = depth = 0
    for brace in _BRACE.finditer(text):
        if depth == 0 and brace[0] in ("${", "\\${"):
            parts += [Scalar(span, text[at : brace.start()])] if at < brace.start() else []
            at, depth = (brace.end(), 1) if brace[0] == "${" else (brace.start() + 1, 0)
        elif depth:
            depth += -1 if brace[0] == "}" else 1
            if depth > MAX_DEPTH:
                return Unresolved(span, TOO_DEEP)
            if depth == 0:
                inner = interpolated(text[at : brace.start()], span, lookup)
                parts.append(lookup(str(inner.value).strip()) if isinstance(inner, Scalar) else inner)
                at = brace.end()
    if depth:
        return Unresolved(span, "a `${` is never closed")
    parts += [Scalar(span, text[at:])] if at < len(text) or not parts else []
    if len(parts) == 1:
        return parts[0]
    values = [str(part.value) for part in parts if isinstance(part, Scalar)]
    if len(values) < len(parts) or sum(map(len, values)) > MAX_TEXT_LENGTH:
        unknown = (part for part in parts if isinstance(part, Unresolved))
        return next(unknown, Unresolved(span, "it interpolates more than a short string"))
    return Scalar(span, "".join(values))


class _Resolver:
    def __init__(self, root: Node, own_resolvers: Collection[str]) -> None:
        self.root, self.own_resolvers = root, own_resolvers
        # With the number of nodes in it.
        self.done: dict[Path, tuple[Node, int]] = {}
        self.open: set[Path] = set()
        self.size = 0
        self.calls: dict[Path, list[str | Path]] = {}

    def at(self, path: Path, node: Node) -> Node:
        if path in self.open:
            return Unresolved(node.span, f"`{'.'.join(map(str, path))}` refers to itself")
        if len(self.open) > 2 * MAX_DEPTH:
            return Unresolved(node.span, TOO_DEEP)
        if path in self.done:
            found, size = self.done[path]
            if size > 1 and self.size + size > MAX_NODES:
                return Unresolved(node.span, TOO_MANY_NODES)
            self.size += size
            return found
        self.open.add(path)
        before, self.size = self.size, self.size + 1
        found = self.fresh(path, node)
        self.open.remove(path)
        if not isinstance(found, Table | Items):
            self.size = before + 1
        self.done[path] = found, self.size - before
        return found

    def fresh(self, path: Path, node: Node) -> Node:
        if isinstance(node, Table):
            return replace(node, entries={key: self.at((*path, key), value) for key, value in node.entries.items()})
        if isinstance(node, Items):
            return replace(node, items=tuple(self.at((*path, str(at)), item) for at, item in enumerate(node.items)))
        if not isinstance(node, Scalar) or not isinstance(node.value, str):
            return node
        if node.value == MISSING:
            return Unresolved(node.span, f"`{'.'.join(map(str, path))}` must be given on the command line")
        if "${" not in node.value:
            return node
        return interpolated(node.value, node.span, lambda written: self.lookup(written, path, node.span))

    def lookup(self, written: str, path: Path, span: Span) -> Node:
        if resolver := _RESOLVER.fullmatch(written):
            return self.call(resolver[1], resolver[2], path, span)
        return self.select(written, path) or Unresolved(span, f"the config has no `{written}`")

    def call(self, name: str, arguments: str, path: Path, span: Span) -> Node:
        self.calls.setdefault(path, []).append(name)
        first, has_default, default = (part.strip() for part in arguments.partition(","))
        if name == "oc.select" and (found := self.select(first.strip("'\""), path)):
            return found
        if name == "oc.select" and has_default:
            return read_yaml_value(default, span)
        if name in ("oc.decode", "oc.create"):
            return read_yaml_value(arguments, span)
        if name in self.own_resolvers:
            return Tagged(span, name, read_yaml_value(f"[{arguments}]", span))
        if name in ("oc.env", "env"):
            return Unresolved(span, f"it is read from the environment variable `{first}`")
        return Unresolved(span, f"it is computed by the resolver `{name}`")

    def select(self, written: str, path: Path) -> Node | None:
        dots = len(written) - len(written.lstrip("."))
        node: Node | None = self.root
        here: Path = ()
        is_final = False
        for key in (*(path[:-dots] if dots else ()), *re.findall(r"[^.\[\]]+", written)):
            # The way may lead through another interpolation.
            if isinstance(node, Scalar) and not is_final:
                node, is_final = self.at(here, node), True
            if isinstance(node, Unresolved):
                return node
            if isinstance(node, Table) and key not in node.entries and node.unread:
                return node.unread
            node, here = child(node, key), (*here, key)
        found = node if node is None or is_final else self.at(here, node)
        if here in self.calls and here not in self.open:
            self.calls.setdefault(path, []).append(here)
        return found
