"""The builtins that inspect objects and make types."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Literal

from dllint.interpreter import attributes, classes, conditions, containers, expressions, iteration
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    ABSENT,
    ANY,
    FALSE,
    NONE,
    TRUE,
    Args,
    Bound,
    Class,
    Const,
    Function,
    Obj,
    Value,
    const,
    constants,
    join,
    objects,
    only_constant,
)


def _isinstance(m: Machine, args: Args) -> Value:
    answer = conditions.agreed(classes.is_instance(m, atom, args.get(1)) for atom in args.get(0))
    return m.unknown(kind="test") if answer is None else const(answer)


def _callable(m: Machine, args: Args) -> Value:
    value = args.get(0)
    if all(isinstance(atom, Function | Bound | Class) for atom in value):
        return TRUE
    return FALSE if len(constants(value)) == len(value) else m.unknown(kind="test")


def _has(m: Machine, value: Value, name: str) -> bool | None:
    def has(atom: object) -> bool | None:
        if not isinstance(atom, Obj) or atom.cls is None:
            return False if isinstance(atom, Const) and atom.value is None else None
        if name in atom.fields or atom.cls.find(name):
            return None if ABSENT in atom.fields.get(name, ()) else True
        dynamic = ANY in atom.fields or atom.cls.find("__getattr__")
        return None if dynamic or m.libraries.may_inherit_attributes(atom) else False

    return conditions.agreed(map(has, value))


def _hasattr(m: Machine, args: Args) -> Value:
    name = only_constant(args.get(1))
    answer = None if name is None else _has(m, args.get(0), str(name.value))
    return m.unknown(kind="test") if answer is None else const(answer)


def _getattr(m: Machine, args: Args) -> Value:
    owner, wanted, fallback = args.get(0), args.get(1), args.get(2)
    results = []
    for name in constants(wanted):
        has = _has(m, owner, str(name))
        if has is not False or not fallback:
            results.append(attributes.get_attribute(m, owner, str(name), args.site.node))
        if has is False or (has is None and len(constants(fallback)) < len(fallback)):
            results.append(fallback)
    return join(results) if len(constants(wanted)) == len(wanted) else m.unknown(wanted)


def _setattr(m: Machine, args: Args) -> Value:
    if name := only_constant(args.get(1)):
        attributes.set_attribute(m, args.get(0), str(name.value), args.get(2))
    else:
        for owner in objects(args.get(0), "instance", "unknown", "namespace"):
            containers.open_constants(m, owner)
            m.store(owner, ANY, m.unknown())
    return NONE


def _vars(m: Machine, args: Args) -> Value:
    return join([attributes.fields_as_dict(m, owner) for owner in objects(args.get(0), "instance", "namespace")])


def _super(m: Machine, args: Args) -> Value:
    frame = m.frame
    while frame.parent is not None and (frame.function is None or frame.function.owner is None):
        frame = frame.parent
    named = [atom for atom in args.get(0) if isinstance(atom, Class)]
    proxy = m.obj("super", args.site)
    proxy.cls = named[0] if named else frame.function.owner if frame.function else None
    proxy.default = args.get(1) or frame.first_argument
    return (proxy,) if proxy.cls else ()


def _type(m: Machine, args: Args) -> Value:
    if len(args.positional) != 3:
        return tuple(instance.cls for instance in objects(args.get(0)) if instance.cls)
    bases = iteration.listed(m, args.positional[1]) or [m.unknown()]
    made = m.new(Class(expressions.text_pattern(args.positional[0]), args.site, m.frame, bases))
    for body in objects(args.positional[2], "dict"):
        made.fields.update((key, value) for key, value in body.fields.items() if isinstance(key, str))
    return (made,)


def bind_as(binding: Literal["static", "class", "property", "cached"], m: Machine, args: Args) -> Value:
    functions = tuple(atom for atom in args.get(0, "fget") if isinstance(atom, Function))
    for function in functions:
        function.binding = binding
    return functions


MODELS: dict[str, Callable[[Machine, Args], Value]] = {
    "isinstance": _isinstance,
    "callable": _callable,
    "hasattr": _hasattr,
    "getattr": _getattr,
    "setattr": _setattr,
    "object.__setattr__": _setattr,
    "vars": _vars,
    "super": _super,
    "type": _type,
    "property": partial(bind_as, "property"),
    "staticmethod": partial(bind_as, "static"),
    "classmethod": partial(bind_as, "class"),
}
