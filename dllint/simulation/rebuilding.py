"""Whether pickle can make an instance again. It calls a constructor, and asks for hooks that may not be there."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from dllint.interpreter import bounds, calls, iteration, provenance
from dllint.interpreter.attributes import fields_as_dict
from dllint.interpreter.gaps import gap_of
from dllint.interpreter.machine import Flow, Machine
from dllint.interpreter.values import (
    NONE,
    Access,
    Args,
    Atom,
    Class,
    Const,
    External,
    Function,
    ModuleValue,
    Obj,
    Step,
    Value,
    const,
    objects,
)
from dllint.simulation.facts import Trap
from dllint.simulation.knowledge import ANCESTORS, NETWORK_BASES, key_of
from dllint.simulation.world import World
from dllint.syntax import nodes as n

_OWN_WAYS = ("__setstate__", "__reduce__", "__reduce_ex__", "__new__", "__getattribute__")
_OWN_ARGUMENTS = ("__reduce__", "__reduce_ex__", "__getnewargs__", "__getnewargs_ex__")
# By base: how many arguments pickle gives the class.
_REMADE_WITH = {"collections.OrderedDict": 0, "collections.defaultdict": 1}
_LOOKUPS = ("builtins.dict.__getitem__", "builtins.dict.get")
_LOOKUP_ERRORS = ("builtins.AttributeError", "builtins.KeyError")


def has_hook(sent: Obj) -> bool:
    return sent.cls is not None and any(map(sent.cls.find, ("__setstate__", "__reduce__", "__reduce_ex__")))


def run_hooks(world: World, instances: Iterable[Obj], by_parent: Iterable[Access]) -> Flow:
    """Make each again, as pickle does in a process that has not run what is under the guard."""
    m = world.m
    calls_to_make = [call for instance in instances for call in _calls_to_make(m, instance)]
    # So far it was the parent that ran.
    m.reads.clear()
    m.visited.clear()
    for write in by_parent:
        if write.kind == "write" and write.path.guarded and isinstance(write.holder, ModuleValue | Class):
            early = [it.value for it in write.holder.writes[write.key] if not it.path.guarded]
            m.store(write.holder, write.key, early[-1] if early else ())
    for callee, args in calls_to_make:
        calls.call(m, callee, args)
    return Flow.NEXT


def _calls_to_make(m: Machine, instance: Obj) -> Iterator[tuple[Value, Args]]:
    cls, own = instance.cls, (instance,)
    assert cls is not None
    site = instance.site or cls.site
    if reducer := next(filter(cls.find, ("__reduce_ex__", "__reduce__")), None):
        protocol = [m.unknown(kind="number")] if reducer == "__reduce_ex__" else []
        recipe = iteration.listed(m, calls.call_method(m, own, reducer, Args(site, protocol))) or []
        if len(recipe) > 1:
            yield recipe[0], Args(site, iteration.listed(m, recipe[1]) or ())
    if setter := cls.find("__setstate__"):
        has_getter = bool(cls.find("__getstate__"))
        state = calls.call_method(m, own, "__getstate__", Args(site)) if has_getter else fields_as_dict(m, instance)
        blank = m.obj("instance", site)
        blank.cls = cls
        yield setter, Args(site, [(blank,), state])


def trap(world: World, atom: Atom) -> Trap | None:
    cls = atom.cls if isinstance(atom, Obj) and atom.kind == "instance" else None
    if cls is not None and (constructor := _refusing_constructor(cls)):
        return constructor
    if cls is None or not cls.find("__getattr__") or any(map(cls.find, _OWN_WAYS)):
        return None
    if (trap, cls) not in world.state:
        world.state[trap, cls] = _judge(world, cls)
    found: Trap | None = world.state[trap, cls]
    # An object with no state is not asked for `__setstate__`.
    return found if found == "answering" or (isinstance(atom, Obj) and atom.fields) else None


def _refusing_constructor(cls: Class) -> Trap | None:
    """Pickle calls `__new__` with no arguments, or for some containers the class itself with its own."""
    if cls.metaclass or cls.is_tuple or not (cls.find("__new__") or cls.outside_bases):
        return None
    if any(map(cls.find, _OWN_ARGUMENTS)):
        return None
    if len(cls.outside_bases) == 1 and (count := _REMADE_WITH.get(cls.outside_bases[0])) is not None:
        return "__init__" if _refuses(cls.find("__init__"), count) else None
    is_plain = set(map(key_of, cls.outside_bases)) <= {*ANCESTORS, "builtins.dict", "builtins.list"}
    return "__new__" if is_plain and _refuses(cls.find("__new__"), 0) else None


def _refuses(method: Value, count: int) -> bool:
    """Whether it cannot be called with so many positional arguments, after its first."""
    function = method[0] if len(method) == 1 else None
    if not isinstance(function, Function) or not isinstance(function.node, n.FunctionDef):
        return False
    if function.node.decorators or not function.node.params:
        return False
    params = function.node.params[1:] if function.node.params[0].kind != "*" else function.node.params
    required = [it for it in params if it.default is None and it.kind not in ("*", "**")]
    is_open = any(it.kind == "*" for it in params)
    return len(required) > count or (not is_open and sum(it.kind.startswith("positional") for it in params) < count)


def _judge(world: World, cls: Class) -> Trap | None:
    if all(isinstance(it, Function) and it.node.scope.yields for it in cls.find("__getattr__")):
        return "yielding" if set(map(key_of, cls.outside_bases)) <= ANCESTORS.keys() - NETWORK_BASES else None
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
    if _are_among(cls.find("__getattr__"), _LOOKUPS):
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
    caught = (it for step in path.outwards() if step.time > since for it in step.catches if not objects((it,), "tuple"))
    return _are_among(caught, _LOOKUP_ERRORS) and not provenance.guards(path, path.time, since)


def _are_among(atoms: Iterable[Atom], names: tuple[str, ...]) -> bool:
    return all(isinstance(it, External) and it.name in names for it in atoms)
