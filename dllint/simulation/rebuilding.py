"""Whether a class's `__getattr__` misleads pickle, which asks an object for hooks that it may not have."""

from __future__ import annotations

from typing import Literal

from dllint.interpreter import bounds, calls, provenance
from dllint.interpreter.gaps import gap_of
from dllint.interpreter.machine import Flow
from dllint.interpreter.values import NONE, Args, Atom, Class, Const, Obj, Step, Value, const, external, objects
from dllint.simulation.knowledge import ANCESTORS, NETWORK_BASES, key_of
from dllint.simulation.world import World

Trap = Literal["recursing", "answering"]
_OWN_WAYS = ("__setstate__", "__reduce__", "__reduce_ex__", "__new__", "__getattribute__")
_LOOKUPS = (external("builtins.dict.__getitem__"), external("builtins.dict.get"))
_LOOKUP_ERRORS = {*external("builtins.AttributeError"), *external("builtins.KeyError")}


def trap(world: World, atom: Atom) -> Trap | None:
    cls = atom.cls if isinstance(atom, Obj) and atom.kind == "instance" else None
    if cls is None or not cls.find("__getattr__") or any(map(cls.find, _OWN_WAYS)):
        return None
    if (trap, cls) not in world.state:
        world.state[trap, cls] = _judge(world, cls)
    found: Trap | None = world.state[trap, cls]
    return found


def _judge(world: World, cls: Class) -> Trap | None:
    if cls.outside_bases == ("builtins.dict",):
        return "answering" if not cls.find("__getstate__") and _answers_anything(world, cls) else None
    if not set(map(key_of, cls.outside_bases)) <= ANCESTORS.keys() - NETWORK_BASES:
        return None
    # A worker makes the object without `__init__`, and then asks it for `__setstate__`.
    began = world.m.clock
    blank, _, _ = _ask(world, cls, "__setstate__")
    asked = (it for name, value in (blank.members or {}).items() if str(name)[:2] != "__" for it in objects(value))
    return "recursing" if any(_is_sure(it.path, began) for it in asked) else None


def _answers_anything(world: World, cls: Class) -> bool:
    """Whether it gives None or a KeyError for `__getstate__`, which `object` has only since Python 3.11."""
    if cls.find("__getattr__") in _LOOKUPS:
        return True
    _, answer, may_raise = _ask(world, cls, "__getstate__")
    missing = [it for it in objects(answer, "unknown") if gap_of(it).is_missing_key]
    return not may_raise and all(it in missing or (isinstance(it, Const) and it.value is None) for it in answer)


def _ask(world: World, cls: Class, name: str) -> tuple[Obj, Value, bool]:
    """An instance with no attributes, what its `__getattr__` gives for the name, and whether that may raise."""
    m, answer = world.m, NONE
    blank, has_missed_key = m.obj("instance", cls.site), m.has_missed_key
    blank.cls, blank.is_exact = cls, cls.is_mapping

    def call() -> Flow:
        nonlocal answer
        answer = calls.call_method(m, (blank,), "__getattr__", Args(cls.site, [const(name)]))
        return Flow.NEXT

    with m.copied(bounds.WORKER_STEPS) as trace:
        m.trial(call)
    m.has_missed_key = has_missed_key
    return blank, answer, bool(trace.raised)


def _is_sure(path: Step, since: int) -> bool:
    caught = {it for step in path.outwards() if step.time > since for it in step.catches if not objects((it,), "tuple")}
    return caught <= _LOOKUP_ERRORS and not provenance.guards(path, path.time, since)
