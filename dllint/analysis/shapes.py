"""Describes values in terms that hold from one run to the next, where every atom is made anew."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import chain

from dllint.analysis import batches
from dllint.interpreter.values import (
    Atom,
    Bound,
    Class,
    Const,
    Deferred,
    External,
    Function,
    ModuleValue,
    Obj,
    Value,
    constants,
    done,
)

Shapes = frozenset[Hashable]

# The shape of anything that may be any plain value.
ANYTHING = "anything"
_PLAIN = frozenset({"unknown", "option", "str", "number", "test", "float", "positive"})
_CONTAINERS = frozenset({"tuple", "list", "dict", "set"})
_DEEPEST = 3


def shape(atom: Atom) -> Hashable:
    if type(atom) is Obj:
        if atom.cls is not None:
            return atom.cls.site
        if atom.kind in _PLAIN:
            return ANYTHING
        if atom.kind in _CONTAINERS or (atom.is_anonymous and atom.origin is None):
            return atom.kind, None
        return atom.kind, (atom.origin or atom).site
    if type(atom) is Const:
        return (atom.value,)
    if isinstance(atom, (Function, Class)):
        return atom.site
    if type(atom) is Bound:
        return atom.function.site
    return atom.name if type(atom) is External else atom.file if type(atom) is ModuleValue else ANYTHING


def is_plain(found: Hashable) -> bool:
    """Whether it is the shape of a constant, or of what may be one."""
    return found is ANYTHING or (type(found) is tuple and len(found) == 1)


def ingredients(value: Value, *, with_settings: bool = False) -> Shapes:
    """The definitions and library objects in a value, and its own constants.

    The constants that it holds are settings, and left out unless asked for: every script has its own.
    """
    if not value:
        return frozenset()
    found = {shape(atom) for atom in value if type(atom) is Const}
    seen: set[Atom] = set()
    level = [value]
    for _ in range(_DEEPEST + 1):
        below: list[Value] = []
        for atom in chain.from_iterable(map(done, level)):
            if type(atom) is Const or atom in seen:
                continue
            seen.add(atom)
            if type(atom) is not Obj:
                found.add(atom.path.site if type(atom) is Deferred else shape(atom))
            elif atom.kind not in _PLAIN:
                found.add(atom.kind if atom.kind in batches.KINDS else shape(atom))
                below += atom.fields.values()
                for key, field in atom.fields.items() if with_settings else ():
                    found.update([(key, setting) for setting in constants(field)])
        level = below
    return frozenset(found)
