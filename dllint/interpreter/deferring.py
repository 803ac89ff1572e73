"""Decides which calls are made at once. The rest wait until their result is needed, which most never are."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from dllint.interpreter import names
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import Args, Atom, Class, Deferred, Frame, Function, Obj, Value, done, objects
from dllint.syntax import nodes as n

_WORD = re.compile(r"[A-Za-z_]\w*")
_SETS_STATE = re.compile(r"\.\w+ *(?::[^=\n]+)?[-+]?=[^=]|setattr\(")
_SETS_ITEMS = re.compile(r"\.(?:append|extend|insert|update|add|pop|setdefault)\(|\] *\+?=[^=]|\bdel ")
_UNTRACKED = ("unknown", "option")
_CALLEES = (Function, Class, Deferred)
_HOLDING = ("list", "tuple", "dict", "instance", "unknown")


class _Traits(NamedTuple):
    words: frozenset[str]
    sets_state: bool
    sets_items: bool
    rebinds: bool


@lru_cache(maxsize=4096)
def _traits(text: str) -> _Traits:
    words = frozenset(_WORD.findall(text))
    rebinds = "global" in words or "nonlocal" in words
    return _Traits(words, bool(_SETS_STATE.search(text)), bool(_SETS_ITEMS.search(text)), rebinds)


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
                        if type(atom) is Obj and atom.kind not in _UNTRACKED and m.libraries.tracks(atom, given):
                            found.append(atom)
        elif type(given) is Deferred and given.familiar:
            found.append(given)
    return found


def is_given_tracked(m: Machine, args: Args) -> bool:
    return bool(tracked_in(m, sum(args.values(), ())))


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
    for atom in value:
        if isinstance(atom, _CALLEES) and (atom.name == "__init__" or m.libraries.follows(atom.name)):
            return True
    return False


def must_run(m: Machine, function: Function, args: Args) -> bool:
    """Whether the call may have effects that matter, judged from the function's text."""
    file, node = function.site
    if file == m.entry or function.name == "__init__" or m.libraries.follows((function.owner or function).name):
        return True
    traits = _traits(m.codebase.code(file, node.start, node.end))
    given: Value = sum(args.values(), ())
    if traits.rebinds or m.libraries.follows_any(traits.words) or tracked_in(m, given) or _is_followed(m, given):
        return True
    for obj in objects(given) if traits.sets_state or traits.sets_items else ():
        if obj.cls and obj.cls.site.file == m.entry:
            return True
        if traits.sets_items and function.owner is None and obj.kind in ("list", "dict", "set"):
            return True
    return _uses_what_matters(m, function, traits)


def _uses_what_matters(m: Machine, function: Function, traits: _Traits) -> bool:
    """Whether it names an outer variable that holds something which we follow, or a container that it may fill."""
    module = function.frame.module
    for word in sorted(module.waiting.keys() & traits.words) if traits.sets_items else ():
        if isinstance(module.waiting.get(word), n.Assign):
            m.force(names.wake(m, module, word))
    frame: Frame | None = function.frame
    while frame is not None:
        outer: Value = ()
        for word in traits.words.intersection(frame.fields):
            outer += frame.fields[word]
        if tracked_in(m, outer) or (traits.sets_items and objects(done(outer), "list", "dict")):
            return True
        if frame.parent is not None and _is_followed(m, outer):
            return True
        frame = frame.parent
    return False
