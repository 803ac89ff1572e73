"""Inheritance, and making instances."""

from __future__ import annotations

import builtins
import sys
from collections.abc import Callable
from functools import lru_cache, partial

from dllint.interpreter import calls, effort
from dllint.interpreter.libraries import Libraries
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    NOT_BUILTIN_CONTAINERS,
    NOT_TEXT,
    Args,
    Atom,
    Bound,
    Class,
    Const,
    External,
    Function,
    ModuleValue,
    Obj,
    Site,
    Value,
    constants,
    objects,
)
from dllint.syntax import nodes as n

# The name of an instance that the project's own `__new__` asked for.
_ALLOCATED = "object.__new__"
_BUILTIN_KINDS = ("list", "tuple", "dict", "set", "str", "generator")
_TEXTS = frozenset({"builtins.str", "builtins.bytes", "pathlib.Path", "os.PathLike"})
_CONTAINERS = _TEXTS | {f"builtins.{name}" for name in ("list", "tuple", "dict", "set", "slice")}
_ABSTRACT_TYPES = {
    "Sequence": ("list", "tuple", "str"),
    "Mapping": ("dict",),
    "MutableMapping": ("dict",),
    "Sized": ("list", "tuple", "dict", "set", "str"),
    "GeneratorType": ("generator",),
    "List": ("list",),
    "Dict": ("dict",),
}


def instantiate(m: Machine, cls: Class, args: Args) -> Value:
    if cls.metaclass is not None and (own := cls.metaclass.find("__call__")):
        return _made_by(m, own, cls, args, construct)
    return construct(m, cls, args)


def construct(m: Machine, cls: Class, args: Args) -> Value:
    """What `type.__call__` does."""
    # One that pickles in its own way is a wrapper, even if it hands back what it cannot wrap.
    if not (maker := cls.find("__new__")) or cls.find("__reduce_ex__"):
        return _make_instance(m, cls, args)
    made = _made_by(m, maker, cls, args, _make_instance)
    for instance in objects(made, "instance"):
        if instance.cls is not None and cls in instance.cls.order and instance.name == _ALLOCATED:
            _initialise(m, instance, instance.cls, args)
    return made


def _made_by(m: Machine, hook: Value, cls: Class, args: Args, usual: Callable[[Machine, Class, Args], Value]) -> Value:
    """Where the hook gives something that we know, that is the result. Otherwise it is made in the usual way."""
    made = calls.call(m, hook, args.replacing([(cls,), *args.positional]))
    known = tuple(atom for atom in made if not (isinstance(atom, Obj) and atom.kind in ("unknown", "option")))
    known = tuple(atom for atom in known if constants((atom,)) != [None])
    return known if len(known) == len(made) else known + usual(m, cls, args)


def allocate(m: Machine, args: Args) -> Value:
    """`object.__new__`."""
    made = [_new_instance(m, cls, args) for cls in args.get(0) if isinstance(cls, Class)]
    for instance in made:
        instance.name = _ALLOCATED
    return tuple(made)


def _make_instance(m: Machine, cls: Class, args: Args) -> Value:
    if cls.outside_bases and m.libraries.is_network(cls):
        return effort.build_network(m, cls, args, partial(_initialised, m, cls, args))
    return _initialised(m, cls, args)


def _initialised(m: Machine, cls: Class, args: Args) -> Value:
    instance = _new_instance(m, cls, args)
    _initialise(m, instance, cls, args)
    return (instance,)


def _new_instance(m: Machine, cls: Class, args: Args) -> Obj:
    instance = m.obj("instance", args.site)
    instance.cls, instance.args = cls, args
    if m.named_by:
        instance.named_by = m.named_by.pop(cls, None) or m.named_by.get(cls.frame.module)
    m.libraries.instantiating(instance)
    return instance


def _initialise(m: Machine, instance: Obj, cls: Class, args: Args) -> None:
    instance.args = args = cls.converts(args) if cls.converts else args
    if cls.is_mapping:
        instance.is_exact = not any(objects(value, "unknown", "option") for value in args.positional)
    initialiser = cls.owner_of("__init__")
    record = next((found for found in cls.order if found.record_fields is not None), None)
    if record and (initialiser is None or cls.order.index(record) < cls.order.index(initialiser)):
        _fill_record(m, instance, cls, args)
    else:
        calls.call_method(m, (instance,), "__init__", args)


def instantiate_openly(m: Machine, cls: Class) -> Value:
    """An instance made with arguments that we do not know."""
    initialiser = next((found for found in cls.find("__init__") if isinstance(found, Function)), None)
    args = Args(cls.site) if initialiser is None else calls.open_arguments(m, initialiser, skip=1)
    args.site = cls.site
    if initialiser is None:
        args.more_keywords = m.unknown()
    return instantiate(m, cls, args)


def record_default(m: Machine, cls: Class, name: str, site: Site) -> Value:
    value = cls.find(name)
    for field in objects(value, "field"):
        assert field.args is not None
        factory = field.args.get(None, "default_factory", "factory")
        value = calls.call(m, factory, Args(field.args.site)) if factory else field.args.get(None, "default")
    return value


def _fill_record(m: Machine, instance: Obj, cls: Class, args: Args) -> None:
    names = cls.all_record_fields()
    # Any other keyword is a field of a base that we cannot see.
    inherited = [name for name in args.keywords if name not in names] if cls.outside_bases else []
    for position, name in (*enumerate(names), *((None, name) for name in inherited)):
        value = args.get(position, name)
        if not value:
            default = value = record_default(m, cls, name, args.site)
            if not default or args.more_keywords or args.more_positional:
                value = (not default and calls.splatted_field(m, args, name)) or calls.option(m, name, default)
        m.store(instance, name, value)
        m.record("write", instance, name, value, args.site)
    if cls.find("__post_init__"):
        calls.call_method(m, (instance,), "__post_init__", Args(args.site))


@lru_cache(maxsize=4096)
def builtin_exception(name: str | None) -> type[BaseException] | None:
    found = getattr(builtins, (name or "").removeprefix("builtins."), None)
    return found if isinstance(found, type) and issubclass(found, BaseException) else None


def derives_from(cls: Class, base: Atom, libraries: Libraries | None = None) -> bool | None:
    if isinstance(base, Class):
        return base in cls.order or (None if "?" in cls.outside_bases else False)
    if not isinstance(base, External):
        return None
    outside = cls.outside_bases
    if any(name.rpartition(".")[2] == base.name.rpartition(".")[2] for name in outside):
        return True
    known = {libraries.is_subclass(name, base.name) if libraries else None for name in outside or ("builtins.object",)}
    if True in known or known == {False}:
        return True in known
    wanted, actual = builtin_exception(base.name), [builtin_exception(name) for name in outside]
    if wanted is not None and all(actual):
        return any(found is not None and issubclass(found, wanted) for found in actual)
    plain = base.name.startswith("builtins.") and not any(name.startswith(("builtins.", "?")) for name in outside)
    return False if plain and wanted is None and base.name != "builtins.object" else None


def is_subclass(m: Machine, atom: Atom, bases: Value) -> bool | None:
    if not isinstance(atom, Class):
        return False if isinstance(atom, Function | Const | ModuleValue) else None
    spelled = [it for base in bases for value in _members(base) for it in value]
    answers = [derives_from(atom, base, m.libraries) for base in spelled]
    return True if any(answers) else None if None in answers else False


def _members(group: Atom) -> list[Value]:
    return list(group.fields.values()) if isinstance(group, Obj) and group.kind == "tuple" else [(group,)]


def is_instance(m: Machine, atom: Atom, kinds: Value) -> bool | None:
    if isinstance(atom, Obj) and atom.kind == "option" and atom.is_exact:
        atom = atom.default[0]
    if isinstance(atom, Obj) and not (atom.assumed or atom.cls) and (others := _never_of(atom)):
        asked = (it for kind in kinds for member in _members(kind) for it in member)
        if all(isinstance(it, External) and it.name in others for it in asked):
            return False
    if isinstance(atom, Obj) and not (atom.cls or atom.kind in _BUILTIN_KINDS):
        # A library's object is named after what made it.
        base = kinds[0] if len(kinds) == 1 and atom.kind != "unknown" else None
        return m.libraries.is_subclass(atom.name, base.name) if isinstance(base, External) else None
    answers = []
    for kind in kinds:
        if isinstance(kind, Obj) and kind.kind == "tuple":
            answers += [is_instance(m, atom, member) for member in kind.fields.values()]
        else:
            answers.append(_is_instance(m, atom, kind))
    return True if any(answers) else None if None in answers else False


def _never_of(obj: Obj) -> frozenset[str]:
    """An item of an array has its kind and may be a string, so only what a call has made counts."""
    if obj.kind in NOT_BUILTIN_CONTAINERS:
        return _CONTAINERS
    return _TEXTS if obj.kind in NOT_TEXT and obj.site and isinstance(obj.site.node, n.Call) else frozenset()


def _is_instance(m: Machine, atom: Atom, kind: Atom) -> bool | None:
    if isinstance(atom, Obj) and atom.cls is not None:
        if atom.cls.is_mapping and isinstance(kind, External) and _is_instance(m, Obj("dict"), kind):
            return True
        return derives_from(atom.cls, kind, m.libraries)
    if isinstance(atom, Const):
        actual = type(atom.value).__name__
    elif isinstance(atom, Function | Bound):
        actual = "function"
    elif isinstance(atom, Class | ModuleValue):
        actual = "type" if isinstance(atom, Class) else "module"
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
    if library.partition(".")[0] in sys.stdlib_module_names or not name[:1].isalpha() or name.endswith("_types"):
        return None
    # A library's kind of dict or list is named after its class.
    own = atom.name if isinstance(atom, Obj) and actual != "str" and "." in atom.name else f"builtins.{actual}"
    return bool(m.libraries.is_subclass(own, kind.name))
