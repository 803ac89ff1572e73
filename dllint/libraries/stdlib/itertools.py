"""`itertools`, and the names that `six` gives to builtins."""

from __future__ import annotations

from functools import partial

from dllint.interpreter import (
    builtin_functions,
    containers,
    iteration,
)
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    Args,
    Value,
    join,
    objects,
)
from dllint.libraries import describe


def _same_as(builtin: str, patterns: str) -> None:
    describe.plain(patterns)(lambda m, args: builtin_functions.call(m, f"builtins.{builtin}", args))


_same_as("zip", "itertools.zip_longest itertools.product itertools.izip six.moves.zip")
_same_as("map", "itertools.imap six.moves.map")
_same_as("range", "six.moves.range six.moves.xrange")


@describe.plain("itertools.count")
def _count(m: Machine, args: Args) -> Value:
    (counter,) = objects(builtin_functions.call(m, "builtins.range", args))
    counter.name, counter.count = "count", None
    return (counter,)


def _same_items(name: str, m: Machine, args: Args) -> Value:
    sources = join([*args.positional, args.more_positional]) if name == "chain" else args.get(0)
    if name in ("islice", "cycle"):
        sources = iteration.start(m, sources, args.site)

    def draw() -> Value:
        items = iteration.draw(m, sources, args.site) if name in ("islice", "cycle") else items_of(sources)
        if name == "cycle":
            containers.add(m, saved, items, args.site)
        return items_of(items) if name == "chain.from_iterable" else items

    def items_of(value: Value) -> Value:
        return iteration.items_of(m, value, args.site)

    saved = m.obj("list", args.site)  # `cycle` keeps every item
    made = iteration.iterator(m, draw, args.site, sources)
    made.name = name
    m.note_selecting(args.site, *args.positional[1:])
    return (made,)


for _name in ("islice", "cycle", "chain", "chain.from_iterable"):
    describe.plain(f"itertools.{_name}")(partial(_same_items, _name))


@describe.plain("itertools.repeat")
def _repeat(m: Machine, args: Args) -> Value:
    return (iteration.iterator(m, lambda: args.get(0), args.site),)
