"""Calls of functions that the program has wrapped in a cache."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    ABSENT,
    ANY,
    CACHED,
    STATEFUL_KINDS,
    Args,
    Atom,
    Frame,
    Function,
    Value,
    join,
    objects,
)


def call(m: Machine, function: Function, args: Args, frame: Frame, run: Callable[[], Value]) -> Value:
    """A forked worker has the parent's result, and any other makes its own.

    An unknown argument stands for many, so a call with arguments is remembered only where it opens something.
    """
    cache = function.cache
    assert cache is not None
    key = (CACHED, *frame.fields.values()) if any(args.values()) else (CACHED,)
    result = function.fields.get(key, (ABSENT,))
    if ABSENT in result:
        result = run()
        if len(key) == 1 or all(map(_is_stateful, result)):
            m.store(function, key, result)
            for oldest in results(function)[::-1][cache.size :] if cache.size is not None else ():
                m.store(function, oldest, ())
    elif m.copied_at:
        result = join([result, run()])
    if cache.is_unbounded:
        m.record("add", function, ANY, result, cache.site, m.unknown(*args.values()))
    return result


def _is_stateful(result: Atom) -> bool:
    """Also an instance of the project's that holds such a thing."""
    held = (it for instance in objects((result,), "instance") for value in instance.fields.values() for it in value)
    return bool(objects((result, *held), *STATEFUL_KINDS))


def results(function: Function) -> list[Hashable]:
    """The keys of the fields that hold them."""
    return [key for key in function.fields if isinstance(key, tuple) and key[0] is CACHED]
