"""Makes instances: through a metaclass, `__new__` and `__init__`, or from the fields of a record."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from dllint.interpreter import calls, effort
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    Args,
    Class,
    Function,
    Obj,
    Site,
    Value,
    constants,
    objects,
)

# The name of an instance that the project's own `__new__` asked for.
_ALLOCATED = "object.__new__"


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
    began, made = m.clock, calls.call(m, hook, args.replacing([(cls,), *args.positional]))
    # A table of singletons may be keyed by class and arguments, and we do not tell such keys apart.
    others = [it for it in objects(made, "instance") if it.born < began and it.cls and cls not in it.cls.order]
    made = tuple(atom for atom in made if atom not in others) or made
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
