"""Describes values in terms that hold from one run to the next, where every atom is made anew."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from dllint.flow.values import Atom, Bound, Class, Const, Deferred, External, Function, ModuleValue, Obj, Value
from dllint.loaders import batches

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


def ingredients(values: Iterable[Value]) -> Shapes:
    """The definitions and library objects in the values. Settings are left out: every script has its own.

    Work that is put off is described by what it starts from.
    """
    found: set[Hashable] = set()
    seen: set[Atom] = set()
    level = list(values)
    for _ in range(_DEEPEST + 1):
        below: list[Value] = []
        for value in level:
            for atom in value:
                if type(atom) is Const or atom in seen:
                    continue
                seen.add(atom)
                if type(atom) is Deferred:
                    level += [atom.result] if atom.result else atom.sources
                    found.update(() if atom.result else [_recipe(atom)])
                elif type(atom) is not Obj:
                    found.add(shape(atom))
                elif atom.kind not in _PLAIN:
                    if atom.kind not in _CONTAINERS:
                        found.add(atom.kind if atom.kind in batches.KINDS else shape(atom))
                    below += atom.fields.values()
        level = below
    return frozenset(found)


def _recipe(deferred: Deferred) -> Hashable:
    if not deferred.sources:
        return deferred.path.site
    return deferred.name, *[atom.value for value in deferred.sources for atom in value if type(atom) is Const]
