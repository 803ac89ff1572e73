"""Long displays of literals, such as a list of a thousand categories. One row stands for all that have its shape."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import NamedTuple

from dllint.interpreter.bounds import LONGEST_LISTED, MOST_CONSTANTS
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import ABSENT, ANY, KEYS, Obj, Value, const, join
from dllint.syntax import nodes as n
from dllint.syntax import walk


class _Summary(NamedTuple):
    """What any of several literals may be."""

    constants: Value
    # Of the strings and numbers that are not listed.
    kinds: tuple[str, ...]
    rows: tuple[_Row, ...]


class _Row(NamedTuple):
    kind: str
    node: n.Expr
    length: int | None
    fields: dict[Hashable, _Summary]
    # The keys that only some of the rows have.
    optional: frozenset[Hashable]


def evaluate(m: Machine, node: n.Sequence) -> Value:
    """Empty where the display holds more than literals."""
    summary = _summary_of(node)
    if summary is None:
        return ()
    made = m.obj(node.kind, m.site(node))
    made.count, made.fields[ANY] = len(node.items), _make(m, summary)
    return (made,)


def _make(m: Machine, summary: _Summary) -> Value:
    return (*summary.constants, *map(m.obj, summary.kinds), *(_make_row(m, row) for row in summary.rows))


def _make_row(m: Machine, row: _Row) -> Obj:
    made = m.obj(row.kind, m.site(row.node))
    made.count, made.stands_for_many = row.length, True
    for key, summary in row.fields.items():
        made.fields[key] = _make(m, summary) + ((ABSENT,) if key in row.optional else ())
    return made


@lru_cache(maxsize=256)
def _summary_of(node: n.Sequence) -> _Summary | None:
    return _summarise(node.items) if walk.is_literal(node) else None


def _summarise(nodes: Iterable[n.Expr]) -> _Summary:
    values: dict[Value, None] = {}
    kinds: dict[str, None] = {}
    shapes: dict[tuple[str, int | None], list[n.Sequence | n.Dict]] = {}
    for node in nodes:
        if isinstance(node, n.Sequence):
            count = len(node.items) if len(node.items) <= LONGEST_LISTED else None
            shapes.setdefault((node.kind, count), []).append(node)
        elif isinstance(node, n.Dict):
            shapes.setdefault(("dict", None), []).append(node)
        elif isinstance(node, n.Constant):
            values[const(node.value)] = None
            kinds |= {} if node.value is None else {"str" if isinstance(node.value, str) else "number": None}
        else:
            values[()] = None
            kinds["str" if isinstance(node, n.OtherLiteral) and node.kind == "bytes" else "number"] = None
    rows = tuple(_row(kind, count, group) for (kind, count), group in shapes.items())
    if len(values) <= MOST_CONSTANTS and () not in values:
        return _Summary(join(values), (), rows)
    return _Summary(const(None) if const(None) in values else (), tuple(kinds), rows)


def _row(kind: str, length: int | None, group: list[n.Sequence | n.Dict]) -> _Row:
    columns: dict[Hashable, list[n.Expr]] = {}
    for node in group:
        if isinstance(node, n.Sequence):
            for at, item in enumerate(node.items):
                columns.setdefault(ANY if length is None else at, []).append(item)
            continue
        for key, item in zip(node.keys, node.values, strict=True):
            columns.setdefault(key.value if isinstance(key, n.Constant) else ANY, []).append(item)
            if not isinstance(key, n.Constant):
                columns.setdefault(KEYS, []).append(key or item)
    optional = frozenset(key for key, items in columns.items() if len(items) < len(group)) - {ANY, KEYS}
    return _Row(kind, group[0], length, {key: _summarise(items) for key, items in columns.items()}, optional)
