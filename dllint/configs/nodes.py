"""The tree that every config format is read into."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from dllint.project.span import Span

Plain = str | int | float | bool | None


@dataclass(frozen=True, eq=False)
class Scalar:
    span: Span
    value: Plain


@dataclass(frozen=True, eq=False)
class Items:
    span: Span
    items: tuple[Node, ...] = ()


@dataclass(frozen=True, eq=False)
class Table:
    span: Span
    entries: Mapping[Plain, Node] = field(default_factory=dict)
    key_spans: Mapping[Plain, Span] = field(default_factory=dict)
    # A part that was to be merged in and could not be read, so that any key may be missing.
    unread: Unresolved | None = None

    def key_span(self, key: Plain) -> Span:
        return self.key_spans.get(key, self.span)

    def without(self, *keys: str) -> Table:
        return replace(self, entries={key: node for key, node in self.entries.items() if key not in keys})

    def with_entry(self, key: Plain, node: Node) -> Table:
        return replace(self, entries={**self.entries, key: node})


@dataclass(frozen=True, eq=False)
class Tagged:
    """A value whose meaning is up to the library that loads it, as in `!include base.yaml` or gin's `@Crop()`."""

    span: Span
    tag: str
    content: Node


@dataclass(frozen=True, eq=False)
class Unresolved:
    """A value that only a run could tell. The reason is a clause."""

    span: Span
    reason: str


Node = Scalar | Items | Table | Tagged | Unresolved


def child(node: Node | None, *path: Plain) -> Node | None:
    """The node at a path of keys and indexes."""
    for key in path:
        if isinstance(node, Table):
            node = node.entries.get(key)
        elif isinstance(node, Items) and str(key).isdecimal() and int(str(key)) < len(node.items):
            node = node.items[int(str(key))]
        else:
            return None
    return node


def value_at(node: Node | None, *path: Plain) -> Plain:
    found = child(node, *path)
    return found.value if isinstance(found, Scalar) else None


def text_at(node: Node | None, *path: Plain) -> str:
    """The string at the path. Empty where there is none."""
    found = value_at(node, *path)
    return found if isinstance(found, str) else ""


def items_at(node: Node | None, *path: Plain) -> tuple[Node, ...]:
    """The list at the path. A lone value counts as a list of one, as many formats allow."""
    found = child(node, *path)
    if found is None or (isinstance(found, Scalar) and found.value is None):
        return ()
    return found.items if isinstance(found, Items) else (found,)


def descendants(node: Node) -> Iterator[Node]:
    """The node and all that is under it, in the file's order."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, Table):
            pending += reversed(list(node.entries.values()))
        elif isinstance(node, Items):
            pending += reversed(node.items)
        elif isinstance(node, Tagged):
            pending.append(node.content)


def nested(path: list[str], node: Node) -> Node:
    """The node wrapped in one table for each key, outermost first."""
    for key in reversed(path):
        node = Table(node.span, {key: node})
    return node


def to_python(node: Node) -> object:
    """Dicts, lists and plain values. What cannot be known stays a node."""
    if isinstance(node, Table):
        return {key: to_python(value) for key, value in node.entries.items()}
    if isinstance(node, Items):
        return [to_python(item) for item in node.items]
    return node.value if isinstance(node, Scalar) else node
