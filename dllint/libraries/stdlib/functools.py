"""`functools`, and the like decorators of other libraries."""

from __future__ import annotations

from functools import partial

from dllint.interpreter import attributes, calls, classes, introspection, memoised
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    NONE,
    Args,
    Bound,
    External,
    Function,
    Obj,
    ResultCache,
    Value,
    constants,
    join,
    number_of,
)
from dllint.libraries import describe, registry
from dllint.libraries.python_model import PythonModel
from dllint.simulation.knowledge import Handle
from dllint.simulation.world import World

_MODEL = PythonModel(
    "functools",
    """
    def reduce(function, items, initial=None):
        value = next(iter(items)) if initial is None else initial
        for item in items:
            value = function(value, item)
        return value
    """,
)
registry.function("functools.reduce")(lambda world, name, args: _MODEL.call(world, "reduce", args))

describe.plain("abc.abstractproperty")(partial(introspection.bind_as, "property"))
describe.plain("functools.cached_property cached_property.cached_property torch.*.lazy_property")(
    partial(introspection.bind_as, "cached")
)
describe.handle("memoised", Handle("a function wrapped in a cache"), is_file=False)


@describe.plain("functools.partial")
def _partial(m: Machine, args: Args) -> Value:
    if not args.positional:
        return ()
    made = m.obj("partial", args.site)
    made.args = args
    made.fields.update([*enumerate(args.positional), *args.keywords.items()])
    return (made,)


@registry.function("functools.cache functools.lru_cache")
def _cache(world: World, name: str, args: Args) -> Value:
    maker = world.m.obj("cache-maker", args.site)
    maker.default = NONE if name == "functools.cache" else args.get(0, "maxsize")
    is_bare = name == "functools.cache" or any(isinstance(atom, Function | Bound | External) for atom in args.get(0))
    return _memoise(world, maker, name, args) if is_bare else (maker,)


@registry.method("cache-maker", "__call__")
def _memoise(world: World, maker: Obj, name: str, args: Args) -> Value:
    cached = args.get(0)
    if any(isinstance(atom, Bound | External) for atom in cached):
        # Pickle looks for such a cache under the function's own name, and finds the function there.
        wrapper = world.m.obj("memoised", args.site)
        wrapper.args, wrapper.default = args, cached
        return (wrapper,)
    for function in cached:
        if isinstance(function, Function):
            clear = world.m.obj("cache-clearer", args.site)
            clear.default, function.fields["cache_clear"] = (function,), (clear,)
            function.cache = ResultCache(args.site, number_of(maker.default), constants(maker.default) == [None])
    return cached


@registry.method("cache-clearer", "__call__")
def _clear(world: World, clear: Obj, name: str, args: Args) -> Value:
    (function,) = clear.default
    assert isinstance(function, Function)
    for key in memoised.results(function):
        world.m.store(function, key, ())
    return NONE


registry.method("memoised", "__call__")(lambda world, cache, name, args: calls.call(world.m, cache.default, args))


@describe.plain("functools.singledispatch")
def _generic(m: Machine, args: Args) -> Value:
    generic = m.obj("generic-function", args.site)
    generic.default, generic.sources = args.get(0), ()
    return (generic,)


@registry.method("generic-function", "register")
def _register(world: World, generic: Obj, name: str, args: Args) -> Value:
    """Its `sources` are the types and their functions, by turns. A type that only an annotation gives is unknown."""
    m, first = world.m, args.get(0, "cls")
    is_bare = any(isinstance(atom, Function) for atom in first)
    types, function = (m.unknown(), first) if is_bare else (first, args.get(1, "func"))
    if function:
        generic.sources += (types, function)
        return function
    return _partial(m, args.replacing([attributes.get_attribute(m, (generic,), name, args.site.node), types]))


@registry.method("generic-function", "__call__")
def _dispatch(world: World, generic: Obj, name: str, args: Args) -> Value:
    chosen: list[Value] = []
    for subject in args.get(0):
        pairs = zip(generic.sources[::2], generic.sources[1::2], strict=True)
        answers = [(classes.is_instance(world.m, subject, types), function) for types, function in pairs]
        chosen += [function for answer, function in answers if answer is not False]
        chosen.append(() if any(answer for answer, _ in answers) else generic.default)
    return calls.call(world.m, join(chosen) or generic.default, args)


@describe.plain("functools.wraps")
def _wraps(m: Machine, args: Args) -> Value:
    wraps = m.obj("wraps", args.site)
    wraps.default = args.get(0, "wrapped")
    return (wraps,)


def _update_wrapper(m: Machine, wrappers: Value, wrapped: Value) -> Value:
    for wrapper in wrappers:
        if isinstance(wrapper, Function):
            wrapper.fields["__wrapped__"] = wrapped or m.unknown()
    return wrappers


describe.plain("functools.update_wrapper")(lambda m, args: _update_wrapper(m, args.get(0), args.get(1)))
registry.method("wraps")(lambda world, wraps, name, args: _update_wrapper(world.m, args.get(0), wraps.default))
