"""YAML, from the events of PyYAML's parser. Its composer has no bound on depth, and in C it crashes the process."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import yaml

from dllint.configs.limits import MAX_DEPTH, MAX_NODES, TOO_DEEP, TOO_MANY_NODES
from dllint.configs.nodes import Items, Node, Plain, Scalar, Table, Tagged, Unresolved, items_at
from dllint.project.source import UnreadableFile
from dllint.project.span import Span

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_STANDARD = "tag:yaml.org,2002:"
_CONVERTED = {_STANDARD + name for name in ("null", "bool", "int", "float")}
_PLAIN = {_STANDARD + name for name in ("str", "seq", "map", "timestamp", "merge", "value", "python/tuple")}
_TEMPLATE = re.compile(r"(?<!\$)\{\{|\{%|<%")
_TEMPLATED = "it is a template, which another tool fills in"


def read_yaml(file: str, text: str) -> list[Node]:
    """Each document of the file. Raises UnreadableFile."""
    try:
        return _Composer(file, text).documents()
    except yaml.YAMLError as error:
        if template := _TEMPLATE.search(text):
            raise UnreadableFile(file, _TEMPLATED, template.start()) from None
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or getattr(error, "reason", "")
        raise UnreadableFile(file, f"it is not valid YAML: {problem}", mark.index if mark else 0) from None


def read_yaml_value(text: str, span: Span) -> Node:
    """A value from a command line, which most config libraries read as YAML. All its nodes are placed at `span`."""
    try:
        documents = _Composer(span.file, text, span).documents()
    except (yaml.YAMLError, UnreadableFile):
        documents = []
    return documents[0] if len(documents) == 1 else Scalar(span, text)


class _Composer:
    def __init__(self, file: str, text: str, everywhere: Span | None = None) -> None:
        self.file, self.text, self.everywhere = file, text, everywhere
        self.events: Iterator[Any] = yaml.parse(text.encode(errors="replace"), _LOADER)
        self.scalars: Any = yaml.SafeLoader("")
        # Each anchor's node, with its size and height once its own aliases are written out. None while it is open.
        self.anchors: dict[str, tuple[Node, int, int] | None] = {}
        self.size = self.deepest = self.end = 0

    def documents(self) -> list[Node]:
        starts = (event for event in self.events if isinstance(event, yaml.DocumentStartEvent))
        return [self.node(next(self.events), 0) for _ in starts]

    def node(self, event: Any, depth: int) -> Node:
        start = event.start_mark.index
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event, depth)
        size_before, deepest_before, self.deepest = self.size, self.deepest, 0
        self.grow(1, depth, start)
        if event.anchor:
            self.anchors[event.anchor] = None
        node: Node
        if isinstance(event, yaml.ScalarEvent):
            node = self.scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            items = tuple(self.members(event, depth))
            node = Items(self.span(start), items)
        else:
            node = self.table(list(self.members(event, depth)), start)
        if event.tag not in (None, "!", *_CONVERTED, *_PLAIN):
            node = Tagged(node.span, event.tag.replace(_STANDARD, "!!"), node)
        if event.anchor:
            self.anchors[event.anchor] = node, self.size - size_before, self.deepest - depth
        self.deepest = max(self.deepest, deepest_before)
        return node

    def alias(self, event: Any, depth: int) -> Node:
        start, self.end = event.start_mark.index, event.end_mark.index
        if event.anchor not in self.anchors:
            raise UnreadableFile(self.file, f"it is not valid YAML: no anchor is named `{event.anchor}`", start)
        if (anchored := self.anchors[event.anchor]) is None:
            raise UnreadableFile(self.file, f"the anchor `{event.anchor}` contains itself", start)
        node, size, height = anchored
        self.grow(size, depth + height, start)
        return node

    def grow(self, size: int, depth: int, offset: int) -> None:
        self.size += size
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH or self.size > MAX_NODES:
            raise UnreadableFile(self.file, TOO_DEEP if depth > MAX_DEPTH else TOO_MANY_NODES, offset)

    def span(self, start: int) -> Span:
        return self.everywhere or Span(self.file, start, self.end)

    def members(self, opening: Any, depth: int) -> Iterator[Node]:
        for event in self.events:
            if type(event) in (yaml.SequenceEndEvent, yaml.MappingEndEvent):
                break
            yield self.node(event, depth + 1)
        # A block ends with its last value. The parser puts its end after the comments that follow.
        if opening.flow_style:
            self.end = event.end_mark.index

    def scalar(self, event: Any) -> Node:
        self.end = event.end_mark.index
        span = self.span(event.start_mark.index)
        tag = event.tag or self.scalars.resolve(yaml.ScalarNode, event.value, event.implicit)
        if tag not in _CONVERTED:
            return Scalar(span, event.value)
        try:
            return Scalar(span, self.scalars.yaml_constructors[tag](self.scalars, yaml.ScalarNode(tag, event.value)))
        except (ValueError, LookupError):
            return Unresolved(span, f"it is not a valid {tag.removeprefix(_STANDARD)}")

    def table(self, members: list[Node], start: int) -> Node:
        entries: dict[Plain, Node] = {}
        key_spans: dict[Plain, Span] = {}
        for key, value in zip(members[::2], members[1::2], strict=True):
            if not isinstance(key, Scalar):
                reason = _TEMPLATED if self.text.startswith("{{", start) else "a key is not a plain value"
                return Unresolved(self.span(start), reason)
            if key.value != "<<":
                entries[key.value], key_spans[key.value] = value, key.span
                continue
            for base in items_at(value):
                if not isinstance(base, Table):
                    return Unresolved(key.span, "`<<` merges something that is not a mapping")
                for name in [name for name in base.entries if name not in entries]:
                    entries[name], key_spans[name] = base.entries[name], base.key_span(name)
        return Table(self.span(start), entries, key_spans)
