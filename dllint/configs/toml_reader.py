"""TOML. Its parser gives no places, so each value is placed at its key, which is looked for after its table's."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict

import tomli

from dllint.configs.limits import MAX_DEPTH, TOO_DEEP
from dllint.configs.nodes import Items, Node, Plain, Scalar, Table
from dllint.project.source import UnreadableFile
from dllint.project.span import Span

_NAME = re.compile(r"""#[^\n]*|("[^"\n]*"|'[^'\n]*'|[\w-]+)(?=[ \t]*([=.\]])?)""")


def read_toml(file: str, text: str) -> Node:
    """Raises UnreadableFile."""
    try:
        document = tomli.loads(text)
    except (ValueError, RecursionError) as error:
        raise UnreadableFile(file, f"it is not valid TOML: {error}", getattr(error, "pos", 0)) from None
    keys: dict[str, list[Span]] = defaultdict(list)
    for name in _NAME.finditer(text):
        if name[2]:
            keys[name[1].strip("\"'")].append(Span(file, *name.span()))

    def place(key: str, after: Span, skipped: int = 0) -> Span:
        index = bisect_left(keys[key], after.end, key=lambda span: span.start) + skipped
        return keys[key][index] if index < len(keys[key]) else after

    def node(value: object, span: Span, name: str, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise UnreadableFile(file, TOO_DEEP, span.start)
        if isinstance(value, dict):
            spans: dict[Plain, Span] = {key: place(key, span) for key in value}
            return Table(span, {key: node(value[key], spans[key], key, depth + 1) for key in value}, spans)
        if isinstance(value, list):
            repeated = text.startswith("]]", span.end)
            starts = [place(name, span, index - 1) if index and repeated else span for index in range(len(value))]
            return Items(span, tuple(node(*pair, name, depth + 1) for pair in zip(value, starts, strict=True)))
        return Scalar(span, value if isinstance(value, str | int | float) else str(value))

    return node(document, Span(file, 0, 0), "", 0)
