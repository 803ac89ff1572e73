"""Strings. One that is partly known is an object of the kind "str", whose name has `*` for each unknown part."""

from __future__ import annotations

import re
from contextlib import suppress
from itertools import product
from math import prod
from string import Formatter
from typing import Any

from dllint.interpreter import containers, iteration, ordering
from dllint.interpreter.bounds import LONGEST_STRING, MOST_CONSTANTS
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    FALSE,
    TRUE,
    Args,
    Atom,
    Class,
    Const,
    External,
    Obj,
    Value,
    const,
    constants,
    join,
    objects,
    only_constant,
    placed,
    tags_of,
)

_METHODS = frozenset(
    """lower upper casefold title capitalize strip lstrip rstrip startswith endswith replace removeprefix removesuffix
    split rsplit partition rpartition find rfind count isdigit isupper islower""".split()
)
_PERCENT_FIELD = re.compile(r"%[-#0 +\d.]*[a-zA-Z%]")


def text_pattern(value: Value) -> str:
    """A string's text with `*` for each part that is not known."""
    atom = value[0] if len(value) == 1 else None
    if type(atom) is Const:
        return str(atom.value)
    return atom.name or "*" if type(atom) is Obj and atom.kind == "str" else "*"


def spelling(atom: Atom) -> str:
    """A library's dotted name, or else the pattern of a string."""
    return atom.name if isinstance(atom, External) else text_pattern((atom,))


def patterns(value: Value) -> list[str]:
    """That of each alternative."""
    return list(dict.fromkeys(text_pattern((atom,)) for atom in value))


def combinations(values: list[Value]) -> list[tuple[str | int | float | bool | None, ...]] | None:
    """Each way to take one constant from every value, where they are all constants and the ways are few."""
    choices = [constants(value) for value in values]
    if any(not found or len(found) < len(value) for found, value in zip(choices, values, strict=True)):
        return None
    return list(product(*choices)) if prod(map(len, choices)) <= MOST_CONSTANTS else None


def concatenate(m: Machine, parts: list[Value], separator: str = "") -> Value:
    texts = [separator.join(map(str, way)) for way in combinations(parts) or ()]
    if texts and max(map(len, texts)) < LONGEST_STRING:
        return placed_as(join(map(const, texts)), *parts)
    made = m.obj("str", None, tags_of(*parts))
    made.name = separator.join(map(text_pattern, parts))[-LONGEST_STRING:]
    made.operator, made.sources = separator, tuple(parts)
    return (made,)


def of_class(value: Value) -> Value:
    """What `str` gives for a class at the top of its module. Empty for anything else."""
    cls = value[0] if len(value) == 1 else None
    if not isinstance(cls, Class) or cls.metaclass or cls.frame.parent or "enum" in "".join(cls.outside_bases):
        return ()
    return join(const(f"<class '{it}.{cls.name}'>") for it in constants(cls.frame.fields.get("__name__", ())))


def placed_as(result: Value, *sources: Value) -> Value:
    """What is cut or joined from a string in a config keeps that string's place."""
    site = next((atom.site for source in sources for atom in source if type(atom) is Const and atom.site), None)
    if site is None:
        return result
    for pieces in objects(result, "list", "tuple"):
        pieces.fields = {position: placed_as(piece, *sources) for position, piece in pieces.fields.items()}
    return join(placed(atom.value, site) if type(atom) is Const else (atom,) for atom in result)


def percent(m: Machine, template: str, given: Value) -> Value:
    """`template % given`."""
    values = iter((iteration.listed(m, given) if objects(given, "tuple") else [given]) or ())
    pieces = _PERCENT_FIELD.split(template)
    parts = [const(pieces[0])]
    for field, piece in zip(_PERCENT_FIELD.findall(template), pieces[1:], strict=True):
        value = const("%") if field == "%%" else next(values, m.unknown(given))
        is_plain = field in ("%s", "%%") or (field == "%d" and [type(it) for it in constants(value)] == [int])
        parts += [value if is_plain else m.unknown(value), const(piece)]
    return concatenate(m, parts) if "%(" not in template else m.unknown(given, kind="str")


def _format(m: Machine, template: str, args: Args) -> Value:
    parts, count = [], 0
    with suppress(ValueError):
        for text, field, style, _ in Formatter().parse(template):
            parts.append(const(text))
            if field is not None:
                value = args.get(int(field or count) if not field or field.isdecimal() else None, field)
                parts.append(value if value and not style else m.unknown(*args.values()))
                count += 1
        return concatenate(m, parts)
    return m.unknown(*args.values(), kind="str")


def method(m: Machine, text: str, name: str, args: Args) -> Value:
    """Of a constant string."""
    if name == "format":
        return _format(m, text, args)
    if name == "join":
        items, source = ordering.in_order(m, args.get(0), args.site)
        if items is None:
            return m.unknown(iteration.items_of(m, source, args.site), kind="str")
        return concatenate(m, items or [const("")], text)
    ways = combinations([*args.positional, *args.keywords.values()]) if name in _METHODS else None
    with suppress(TypeError, ValueError, OverflowError):
        results = [getattr(text, name)(*way) for way in ways or ()]
        if results and all(len(str(result)) < LONGEST_STRING for result in results):
            return join([_as_value(m, result, args) for result in results])
    return m.unknown(*args.values())


def method_of_pattern(m: Machine, text: Obj, name: str, args: Args) -> Value:
    """Of a string that is partly known. Empty where its known end does not decide."""
    end, first = text.name.rpartition("*")[2], only_constant(args.get(0))
    if first is None or not isinstance(first.value, str):
        return ()
    if name == "endswith":
        return TRUE if end.endswith(first.value) else () if first.value.endswith(end) else FALSE
    if name == "replace" and end and len(args.positional) == 2 and first.value not in end:
        # A match may begin in the part that is not known.
        overlap = max(size for size in range(len(end) + 1) if first.value.endswith(end[:size]))
        return concatenate(m, [m.unknown((text,), *args.values()), const(end[overlap:])]) if end[overlap:] else ()
    return ()


def _as_value(m: Machine, result: str | int | list[str] | tuple[str, ...], args: Args) -> Value:
    if isinstance(result, list | tuple):
        pieces = containers.sequence(m, type(result).__name__, list(map(const, result)), args.site)
        pieces.is_exact = True
        return (pieces,)
    return const(result)


def item(m: Machine, text: str, index: Value) -> Value:
    """`text[index]`."""
    sections = objects(index, "slice")
    ways: list[tuple[Any, ...]] | None = combinations(
        list(sections[0].fields.values()) if len(sections) == len(index) == 1 else [index]
    )
    with suppress(TypeError, ValueError, IndexError):
        if ways:
            return join([const(text[slice(*way)] if sections else text[way[0]]) for way in ways])
    return m.unknown(index)


def configured_end(text: Obj) -> Const | None:
    """The last part of a string that is only partly known, if a config gives that part."""
    while text.kind == "str" and text.sources and len(text.sources[-1]) == 1:
        if not isinstance(last := text.sources[-1][0], Obj):
            return last if isinstance(last, Const) and last.site is not None else None
        text = last
    return None
