"""Summaries as JSON. Decoding builds nothing but nodes, and checks each field against its annotation.

A node is a list: the number of its class, its start and end counted from a base offset, then its other fields.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from typing import Any, TypeVar

from dllint.syntax import nodes as n

T = TypeVar("T")
Reader = Callable[[Any, "_Decoder"], Any]
MakeFunction = Callable[[int, int, n.Name, tuple[n.Expr, ...], bool, int, int], n.FunctionDef]


@dataclass(slots=True, eq=False, repr=False)
class Signature:
    params: tuple[n.Parameter, ...]
    returns: n.Expr | None


_CLASSES: list[Any] = [Signature, *(kind for kind in vars(n).values() if isinstance(kind, type) and is_dataclass(kind))]
_NUMBERS = {kind: number for number, kind in enumerate(_CLASSES)}
_DEFERRED = len(_CLASSES)
_DEFERRED_FIELDS = ("Name", "tuple[Expr, ...]", "bool", "int", "int")
_SCALARS = {"str": str, "int": int, "float": float, "bool": bool, "None": type(None)}
DAMAGE = (ValueError, TypeError, LookupError, RecursionError)


@cache
def _fields(kind: Any) -> dict[str, str]:
    return {each.name: str(each.type).replace("n.", "") for each in fields(kind) if each.name not in ("start", "end")}


def encode(value: Signature | n.Scope, base: int) -> str:
    return json.dumps(_plain(value, base), ensure_ascii=False, check_circular=False, separators=(",", ":"))


def _plain(value: Any, base: int) -> Any:
    kind: Any = type(value)
    if kind is tuple:
        return [_plain(item, base) for item in value]
    if kind not in _NUMBERS:
        return sorted(value) if kind is frozenset else value
    row = [_NUMBERS[kind], value.start - base, value.end - base] if isinstance(value, n.Node) else [_NUMBERS[kind]]
    if kind is n.FunctionDef and (deferred := getattr(value, "deferred", None)):
        heading = _plain((value.name, value.decorators, value.is_async), base)
        return [_DEFERRED, *row[1:], *heading, deferred.signature, deferred.body]
    for name in _fields(kind):
        row.append(_plain(getattr(value, name), base))
    return row


@dataclass(slots=True, eq=False, repr=False)
class _Decoder:
    base: int
    function: MakeFunction | None


def decode(encoded: str, kind: type[T], base: int, function: MakeFunction | None = None) -> T:
    """Raises one of DAMAGE where the text is not what `encode` gives for a value of that kind."""
    value: T = _reader(kind.__name__)(json.loads(encoded), _Decoder(base, function))
    return value


def decode_part(encoded: str, kind: type[T], base: int) -> T | None:
    try:
        return decode(encoded, kind, base)
    except DAMAGE:
        return None


@cache
def _reader(annotation: str) -> Reader:
    if annotation.startswith("tuple["):
        item = _reader(annotation.removeprefix("tuple[").removesuffix(", ...]"))
        return lambda rows, decoder: tuple([item(row, decoder) for row in rows])
    if annotation == "frozenset[str]":
        return lambda names, _: frozenset(map(str.__str__, names))
    if annotation.startswith("Literal["):
        choices = {choice: choice for choice in annotation.split("'")[1::2]}
        return lambda choice, _: choices[choice]
    options = annotation.split(" | ")
    if options[0] in _SCALARS:
        return _scalar_reader({_SCALARS[option] for option in options})
    return _node_reader(Signature if options[0] == "Signature" else getattr(n, options[0]), "None" in options)


def _scalar_reader(kinds: set[type]) -> Reader:
    def read(value: Any, _: _Decoder) -> Any:
        if type(value) not in kinds:
            raise TypeError(value)
        return value

    return read


def _node_reader(expected: type, optional: bool) -> Reader:
    builders: dict[int, Reader] = {}

    def read(row: Any, decoder: _Decoder) -> Any:
        if row is None and optional:
            return None
        number = row[0]
        if number not in builders:
            if not issubclass(n.FunctionDef if number == _DEFERRED else _CLASSES[number], expected):
                raise TypeError(number)
            builders[number] = _builder(number)
        return builders[number](row, decoder)

    return read


@cache
def _builder(number: int) -> Reader:
    kind = None if number == _DEFERRED else _CLASSES[number]
    readers = [_reader(annotation) for annotation in (_fields(kind).values() if kind else _DEFERRED_FIELDS)]
    if kind in (Signature, n.Scope, n.Pattern):
        return lambda row, decoder: kind(*[read(value, decoder) for read, value in zip(readers, row[1:], strict=True)])

    def build(row: Any, decoder: _Decoder) -> Any:
        _, start, end, *values = row
        if type(start) is not int or type(end) is not int:
            raise TypeError(start, end)
        for index, read in enumerate(readers):
            values[index] = read(values[index], decoder)
        make: Any = kind or decoder.function
        return make(start + decoder.base, end + decoder.base, *values)

    return build
