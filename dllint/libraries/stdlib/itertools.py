"""`itertools`, and the names that `six` gives to builtins."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from dllint.interpreter import builtin_functions, calls, containers, iteration
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import Args, Value, join, number_of, objects, only_constant, tags_of
from dllint.libraries import describe, registry
from dllint.project.versions import VersionRange
from dllint.simulation import pipelines
from dllint.simulation.facts import WORKER_COUNT, WORKER_ID
from dllint.simulation.knowledge import Handle
from dllint.simulation.world import World

# These give what a builtin gives, the items of one argument, or groups of those items.
_LIKE_BUILTINS = {
    "zip_longest": "zip",
    "product": "zip",
    "filterfalse": "filter",
    "takewhile": "filter",
    "dropwhile": "filter",
}
_GROUPING = ("combinations", "combinations_with_replacement", "permutations", "pairwise", "batched")
_OPAQUE = ("accumulate", "compress", "starmap", "groupby")
_ITERATOR = Handle("an itertools iterator", remedy="keep what it is made from, and make it where it is used")

describe.unpicklable_if_named("iterator", "pairwise batched", _ITERATOR)
describe.unpicklable_if_named(
    "iterator range",
    " ".join(["count islice cycle chain chain.from_iterable repeat tee", *_LIKE_BUILTINS, *_GROUPING, *_OPAQUE]),
    _ITERATOR._replace(pythons=VersionRange((3, 14))),
)


def _named(m: Machine, name: str, args: Args, draw: Callable[[], Value], *sources: Value) -> Value:
    made = iteration.iterator(m, draw, args.site, *sources)
    made.name = name
    return (made,)


def _same_as(builtin: str, patterns: str) -> None:
    describe.plain(patterns)(lambda m, args: builtin_functions.call(m, f"builtins.{builtin}", args))


_same_as("zip", "itertools.izip six.moves.zip")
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
        if name != "chain.from_iterable":
            return items
        if not (repeating := [it for it in objects(sources, "iterator") if it.name == "repeat"]):
            return items_of(items)
        # It goes through the same thing again and again, as a loop over epochs does.
        with m.inside(m.step("loop", args.site)):
            m.path.count = repeating[0].count
            return items_of(items)

    def items_of(value: Value) -> Value:
        return iteration.items_of(m, value, args.site)

    saved = m.obj("list", args.site)  # `cycle` keeps every item
    made = iteration.iterator(m, draw, args.site, sources)
    made.name = name
    m.note_selecting(args.site, *args.positional[1:], among=args.get(0))
    return (made,)


for _name in ("cycle", "chain", "chain.from_iterable"):
    describe.plain(f"itertools.{_name}")(partial(_same_items, _name))


@registry.function("itertools.islice")
def _islice(world: World, name: str, args: Args) -> Value:
    (made,) = objects(_same_items("islice", world.m, args))
    made.args, draw = args, made.draw
    if len(args.positional) == 2 and only_constant(args.get(1)):
        made.count = number_of(args.get(1))
    assert draw is not None

    def draw_a_share() -> Value:
        items, earlier = pipelines.divisions_in(world, draw)
        for event in earlier:
            is_own = pipelines.takes_every_nth(event) and pipelines.is_always_reached(made.path, made.born)
            if event.subject is not None or is_own:
                world.emit("divide-again", args.site, event.subject)
        return items

    if WORKER_ID in tags_of(args.get(1)) and WORKER_COUNT in tags_of(args.get(3)):
        made.draw = draw_a_share
    return (made,)


@describe.plain("itertools.repeat")
def _repeat(m: Machine, args: Args) -> Value:
    (made,) = objects(_named(m, "repeat", args, lambda: args.get(0)))
    made.count = number_of(args.get(1, "times"))
    return (made,)


def _like_builtin(name: str, m: Machine, args: Args) -> Value:
    inner = builtin_functions.call(m, f"builtins.{_LIKE_BUILTINS[name]}", args)
    return _named(m, name, args, lambda: iteration.items_of(m, inner, args.site), inner)


def _grouping(name: str, m: Machine, args: Args) -> Value:
    source = iteration.start(m, args.get(0, "iterable"), args.site)
    return _named(
        m, name, args, lambda: (containers.collection(m, "tuple", iteration.draw(m, source, args.site), None),), source
    )


def _opaque(name: str, m: Machine, args: Args) -> Value:
    result = calls.foreign_result(m, f"itertools.{name}", args)

    def draw() -> Value:
        if name == "compress":
            m.note_selecting(args.site, iteration.items_of(m, args.get(1, "selectors"), args.site), among=args.get(0))
        return iteration.items_of(m, result, args.site)

    return _named(m, name, args, draw)


for _names, _model in ((_LIKE_BUILTINS, _like_builtin), (_GROUPING, _grouping), (_OPAQUE, _opaque)):
    for _name in _names:
        describe.plain(f"itertools.{_name}")(partial(_model, _name))


@describe.plain("itertools.tee")
def _tee(m: Machine, args: Args) -> Value:
    return (containers.collection(m, "tuple", _same_items("tee", m, args), args.site),)
