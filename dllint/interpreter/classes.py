"""Inheritance, and making instances."""

from __future__ import annotations

import builtins
from functools import lru_cache

from dllint.interpreter import calls
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    Args,
    Atom,
    Bound,
    Class,
    Const,
    Deferred,
    External,
    Function,
    Obj,
    Value,
    objects,
    present,
)

_IGNORED_BASES = frozenset({"builtins.object", "abc.ABC", "typing.Generic", "typing.Protocol"})
_BUILTIN_KINDS = ("list", "tuple", "dict", "set", "str", "generator")
_ABSTRACT_TYPES = {
    "Sequence": ("list", "tuple", "str"),
    "Mapping": ("dict",),
    "MutableMapping": ("dict",),
    "Sized": ("list", "tuple", "dict", "set", "str"),
    "GeneratorType": ("generator",),
    "List": ("list",),
    "Dict": ("dict",),
}


def order(m: Machine, cls: Class) -> list[Class]:
    """The project's classes in the order in which attributes are looked up."""
    if cls.order is None:
        cls.order = [cls]
        inherited: list[Class] = []
        outside: list[str] = []
        for base in map(m.force, cls.bases):
            known = next((atom for atom in base if isinstance(atom, Class | External)), None)
            if isinstance(known, Class):
                inherited += order(m, known)
                outside += known.outside_bases
            else:
                outside += [atom.name for atom in base if isinstance(atom, External)] or ["?"]
        # Keeping each class's last place puts a shared base after all that derive from it.
        cls.order = [cls, *reversed(dict.fromkeys(found for found in reversed(inherited) if found is not cls))]
        cls.outside_bases = tuple(dict.fromkeys(name for name in outside if name not in _IGNORED_BASES))
    return cls.order


def outside_bases(m: Machine, cls: Class) -> tuple[str, ...]:
    order(m, cls)
    return cls.outside_bases


def owner_of(m: Machine, cls: Class, name: str, after: Class | None = None) -> Class | None:
    classes = cls.order or order(m, cls)
    if after is not None and after in classes:
        classes = classes[classes.index(after) + 1 :]
    for candidate in classes:
        if name in candidate.fields:
            return candidate
    return None


def find(m: Machine, cls: Class, name: str) -> Value:
    owner = owner_of(m, cls, name)
    return () if owner is None else present(owner.fields[name])


def instantiate(m: Machine, cls: Class, args: Args) -> Value:
    instance = m.obj("instance", args.site)
    instance.cls, instance.args = cls, args
    eager = m.eager
    m.eager = m.libraries.instantiating(instance) or eager
    initialiser = owner_of(m, cls, "__init__")
    record = next((found for found in order(m, cls) if found.record_fields is not None), None)
    if record and (initialiser is None or order(m, cls).index(record) < order(m, cls).index(initialiser)):
        _fill_record(m, instance, cls, args)
    else:
        calls.call_method(m, (instance,), "__init__", args)
    m.eager = eager
    return (instance,)


def instantiate_openly(m: Machine, cls: Class) -> Value:
    """An instance made with arguments that we do not know."""
    initialiser = next((found for found in m.force(find(m, cls, "__init__")) if isinstance(found, Function)), None)
    args = Args(cls.site) if initialiser is None else calls.open_arguments(m, initialiser, skip=1)
    args.site = cls.site
    if initialiser is None:
        args.more_keywords = m.unknown()
    return instantiate(m, cls, args)


def record_fields(m: Machine, cls: Class) -> list[str]:
    return list(dict.fromkeys(name for found in reversed(order(m, cls)) for name in found.record_fields or ()))


def _fill_record(m: Machine, instance: Obj, cls: Class, args: Args) -> None:
    for position, name in enumerate(record_fields(m, cls)):
        value = args.get(position, name)
        if not value:
            value = find(m, cls, name)
            for field in objects(value, "field"):
                assert field.args is not None
                factory = field.args.get(None, "default_factory")
                value = calls.call(m, factory, Args(args.site)) if factory else field.args.get(None, "default")
            if not value or args.more_keywords or args.more_positional:
                value = calls.option(m, name, value)
        m.store(instance, name, value)
        m.record("write", instance, name, value, args.site)
    if find(m, cls, "__post_init__"):
        calls.call_method(m, (instance,), "__post_init__", Args(args.site))


@lru_cache(maxsize=4096)
def builtin_exception(name: str | None) -> type[BaseException] | None:
    found = getattr(builtins, (name or "").removeprefix("builtins."), None)
    return found if isinstance(found, type) and issubclass(found, BaseException) else None


def derives_from(m: Machine, cls: Class, base: Atom) -> bool | None:
    if isinstance(base, Class):
        return base in order(m, cls) or (None if "?" in cls.outside_bases else False)
    if not isinstance(base, External):
        return None
    outside = outside_bases(m, cls)
    if any(name.rpartition(".")[2] == base.name.rpartition(".")[2] for name in outside):
        return True
    known = {m.libraries.is_subclass(name, base.name) for name in outside}
    if True in known or known == {False}:
        return True in known
    wanted, actual = builtin_exception(base.name), [builtin_exception(name) for name in outside]
    if wanted is not None and all(actual):
        return any(found is not None and issubclass(found, wanted) for found in actual)
    plain = base.name.startswith("builtins.") and not any(name.startswith(("builtins.", "?")) for name in outside)
    return False if plain and wanted is None and base.name != "builtins.object" else None


def is_instance(m: Machine, atom: Atom, kinds: Value) -> bool | None:
    if isinstance(atom, Deferred) or (isinstance(atom, Obj) and not (atom.cls or atom.kind in _BUILTIN_KINDS)):
        return None
    answers = []
    for kind in m.force(kinds):
        if isinstance(kind, Obj) and kind.kind == "tuple":
            answers += [is_instance(m, atom, member) for member in kind.fields.values()]
        else:
            answers.append(_is_instance(m, atom, kind))
    return True if any(answers) else None if None in answers else False


def _is_instance(m: Machine, atom: Atom, kind: Atom) -> bool | None:
    if isinstance(atom, Obj) and atom.cls is not None:
        return derives_from(m, atom.cls, kind)
    if isinstance(atom, Const):
        actual = type(atom.value).__name__
    elif isinstance(atom, Function | Bound):
        actual = "function"
    elif isinstance(atom, Obj):
        actual = atom.kind
    else:
        return None
    if not isinstance(kind, External):
        return False if isinstance(kind, Class) else None
    library, _, name = kind.name.rpartition(".")
    if name in _ABSTRACT_TYPES:
        return actual in _ABSTRACT_TYPES[name]
    if library == "builtins":
        return name in (actual, "object") or (name, actual) == ("int", "bool")
    return False if library.partition(".")[0] in ("torch", "numpy") else None
