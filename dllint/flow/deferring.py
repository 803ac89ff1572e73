"""Decides which calls are made at once. The rest wait until their result is needed, which most never are."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from dllint.flow import names
from dllint.flow.machine import Machine
from dllint.flow.values import Args, Atom, Class, Deferred, Frame, Function, Obj, Value, objects
from dllint.syntax import nodes as n

_WORD = re.compile(r"[A-Za-z_]\w*")
_SETS_STATE = re.compile(r"\.\w+ *(?::[^=\n]+)?[-+]?=[^=]|setattr\(")
_SETS_ITEMS = re.compile(r"\.(?:append|extend|insert|update|add|pop|setdefault)\(|\] *\+?=[^=]|\bdel ")
_HOLDING = ("list", "tuple", "dict", "instance", "unknown")


class _Traits(NamedTuple):
    words: frozenset[str]
    sets_state: bool
    sets_items: bool


@lru_cache(maxsize=4096)
def _traits(text: str) -> _Traits:
    return _Traits(frozenset(_WORD.findall(text)), bool(_SETS_STATE.search(text)), bool(_SETS_ITEMS.search(text)))


def tracked_in(m: Machine, value: Value) -> list[Atom]:
    """What must be followed, among the alternatives and directly inside them."""
    found: list[Atom] = []
    for given in value:
        if type(given) is Obj:
            if m.libraries.tracks(given):
                found.append(given)
            elif given.fields and given.kind in _HOLDING:
                for items in given.fields.values():
                    for atom in items:
                        if type(atom) is Obj and m.libraries.tracks(atom, given):
                            found.append(atom)
        elif type(given) is Deferred and given.familiar:
            found.append(given)
    return found


def is_given_tracked(m: Machine, args: Args) -> bool:
    return any(tracked_in(m, value) for value in args.values() if value)


def must_resolve(m: Machine, callee: Deferred, args: Args) -> bool:
    """Whether to find out now what is being called, which may mean parsing another module."""
    if callee.result is not None or m.eager or callee.always_follow:
        return True
    if not callee.called and m.libraries.follows(callee.name):
        return True
    # Calling the result of a deferred call is, nearly always, running a model on a batch.
    return bool(callee.name) and is_given_tracked(m, args)


def must_instantiate(m: Machine, cls: Class, args: Args) -> bool:
    return m.eager or cls.site.file == m.entry or m.libraries.follows(cls.name) or is_given_tracked(m, args)


def _is_followed(m: Machine, value: Value) -> bool:
    """Whether it is a class or function whose call matters, which a decorator's wrapper or a launcher may make."""
    callees = (atom for atom in value if isinstance(atom, (Function, Class, Deferred)))
    return any(callee.name == "__init__" or m.libraries.follows(callee.name) for callee in callees)


def must_run(m: Machine, function: Function, args: Args) -> bool:
    """Whether the call may have effects that matter, judged from the function's text."""
    if (
        function.site.file == m.entry
        or function.name == "__init__"
        or m.libraries.follows((function.owner or function).name)
    ):
        return True
    node = function.node
    traits = _traits(m.codebase.verbatim(function.site.file, node.start, node.end))
    if m.libraries.follows_any(traits.words) or is_given_tracked(m, args):
        return True
    if any(_is_followed(m, value) for value in args.values() if value):
        return True
    given = [atom for value in args.values() for atom in objects(value)]
    ours = any(atom.cls and atom.cls.site.file == m.entry for atom in given)
    if (ours and (traits.sets_state or traits.sets_items)) or not traits.words.isdisjoint(("global", "nonlocal")):
        return True
    if traits.sets_items and function.owner is None and any(atom.kind in ("list", "dict", "set") for atom in given):
        return True
    module = function.frame.module
    for word in sorted(module.waiting.keys() & traits.words) if traits.sets_items else ():
        if isinstance(module.waiting.get(word), n.Assign):
            names.wake(m, module, word)
    frame: Frame | None = function.frame
    while frame is not None:
        outer = [frame.fields[word] for word in frame.fields.keys() & traits.words]
        if any(tracked_in(m, value) or (traits.sets_items and objects(value, "list", "dict")) for value in outer):
            return True
        if frame.parent is not None and any(_is_followed(m, value) for value in outer):
            return True
        frame = frame.parent
    return False
