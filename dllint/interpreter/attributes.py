"""Reads and writes attributes."""

from __future__ import annotations

from functools import lru_cache

from dllint.interpreter import alike, bounds, calls, container_methods, containers, counters, definitions, modules
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    ABSENT,
    ANY,
    STATEFUL_KINDS,
    Args,
    Atom,
    Bound,
    Class,
    Const,
    External,
    Function,
    Holder,
    ModuleValue,
    Obj,
    Value,
    const,
    constants,
    external,
    join,
    objects,
    present,
)
from dllint.syntax import nodes as n


def get_attribute(m: Machine, value: Value, name: str, node: n.Node) -> Value:
    if len(value) == 1:
        atom = value[0]
        found = _of_object(m, atom, name, node) if type(atom) is Obj else _get(m, atom, name, node)
    else:
        m.steps_left -= len(value) // bounds.MOST_ALIKE
        groups, rest = alike.instances(value, name) if len(value) > bounds.MOST_ALIKE else ({}, value)
        shared = [_of_many(m, cls, group, name, node) for cls, group in groups.items()]
        found = join([*shared, *(_get(m, atom, name, node) for atom in rest)])
    return found or m.unknown(value)


def _of_many(m: Machine, cls: Class, instances: Value, name: str, node: n.Node) -> Value:
    """A property or `__getattr__` is run once for them all."""
    found = cls.find(name)
    if found and all(type(atom) is Function and atom.binding == "property" for atom in found):
        return calls.call(m, found, Args(m.site(node), [instances]))
    if not found and _asks_getattr(m, cls, name, node):
        return _from_getattr(m, instances, name, node)
    return join([_get(m, atom, name, node) for atom in instances])


def _asks_getattr(m: Machine, cls: Class, name: str, node: n.Node) -> bool:
    is_inherited = name.startswith("__") or (cls.is_mapping and hasattr(dict, name))
    return not is_inherited and bool(cls.find("__getattr__")) and node not in m.active


def _from_getattr(m: Machine, instances: Value, name: str, node: n.Node) -> Value:
    m.active.append(node)
    found = calls.call_method(m, instances, "__getattr__", Args(m.site(node), [const(name)]))
    m.active.pop()
    return found


def _get(m: Machine, atom: Atom, name: str, node: n.Node) -> Value:
    if type(atom) is Obj:
        return _of_object(m, atom, name, node)
    if type(atom) is External:
        return m.libraries.variable(f"{atom.name}.{name}") or outside_attribute(atom.name, name)
    if type(atom) is ModuleValue:
        return modules.attribute(m, atom, name, node)
    if type(atom) is Class:
        return _of_class(m, atom, atom, name, node) or _about_class(m, atom, name)
    if type(atom) is Function:
        return present(atom.fields.get(name, ())) or (const(atom.name) if name == "__name__" else m.unknown())
    if type(atom) is Const and isinstance(atom.value, str):
        path = m.obj("str")  # a Path, which we keep as its text
        path.name = atom.value
        return m.libraries.attribute(path, name)
    return () if type(atom) is Const and atom.value is None else m.unknown()


@lru_cache(maxsize=1 << 14)
def outside_attribute(owner: str, name: str) -> Value:
    if name in ("__name__", "__qualname__", "__module__"):
        return const(owner.rpartition(".")[0 if name == "__module__" else 2])
    return external(f"{owner}.{name}") if len(owner) < bounds.LONGEST_DOTTED_NAME else ()


def _about_class(m: Machine, cls: Class, name: str) -> Value:
    if cls.metaclass is not None and (found := cls.metaclass.find(name)):
        return tuple(Bound(atom, cls) if isinstance(atom, Function) else atom for atom in found)
    if name == "__base__" and cls.bases:
        return cls.bases[0]
    if name == "__module__":
        return cls.frame.module.fields.get("__name__", ())
    if name == "__subclasses__":
        return _applied(m, external("builtins.type.__subclasses__")[0], cls)
    if name in ("__name__", "__qualname__"):
        return const(cls.name)
    is_of_dict = cls.outside_bases == ("builtins.dict",) and name in ("__getitem__", "get")
    if is_of_dict or (name == "__init__" and len(cls.outside_bases) == 1 and cls.outside_bases != ("?",)):
        return external(f"{cls.outside_bases[0]}.{name}")
    inherited = (f"{base}.{name}" for base in cls.outside_bases if name[0] != "_")
    return next((external(dotted) for dotted in inherited if m.libraries.knows(dotted)), ())


def _applied(m: Machine, function: Atom, receiver: Atom) -> Value:
    """A builtin's method, bound."""
    bound = m.obj("partial")
    bound.args = Args(m.site(m.statement), [(function,), (receiver,)])
    return (bound,)


def _of_object(m: Machine, obj: Obj, name: str, node: n.Node) -> Value:
    # A working program reads a dict's item as an attribute only where some attribute-dict has wrapped it.
    own = obj.fields.get(name, ()) if obj.kind != "dict" or name not in container_methods.DICT_METHODS else ()
    if own:
        if m.copied_at or m.watched:
            m.note_read(obj, name, own, node)
        if ABSENT not in own:
            is_number = type(own[0]) is Const and type(own[0].value) is int and obj.cls is not None
            return own + counters.later_values(m, obj, name) if is_number else own
        own = present(own)
    if obj.kind == "super":
        return _of_super(m, obj, name, node)
    if obj.cls is not None:
        if name == "__class__":
            return (obj.cls,)
        if name == "__dict__":
            return fields_as_dict(m, obj)
        if inherited := _of_class(m, obj.cls, obj, name, node):
            m.note_read(obj, name, inherited, node)
            if ANY in obj.fields and len(constants(inherited)) == len(inherited):
                inherited = calls.option(m, name, inherited)  # something has set attributes by computed names
            return join([own, inherited])
        if own:
            return own
        if _asks_getattr(m, obj.cls, name, node):
            return _from_getattr(m, (obj,), name, node)
    if name == "__dict__" and obj.kind == "namespace":
        return fields_as_dict(m, obj)
    if obj.is_exact and obj.kind in ("dict", "instance") and not hasattr(dict, name):
        if name == "__dict__":
            return (obj,)
        return own or m.libraries.attribute(obj, name) or containers.lacking(m, obj, name, m.site(node))
    return own + (m.libraries.attribute(obj, name) or m.member(obj, name))


def fields_as_dict(m: Machine, obj: Obj) -> Value:
    """A dict that shares the object's fields, and the record of what changes them."""
    view = m.member(obj, "__dict__") if obj.kind != "dict" else (obj,)
    assert isinstance(view[0], Obj)
    view[0].kind, view[0].fields, view[0].is_exact = "dict", obj.fields, obj.is_exact
    view[0].writes = obj.writes = obj.writes if type(obj.writes) is dict else {}
    return view


def _of_super(m: Machine, proxy: Obj, name: str, node: n.Node) -> Value:
    after, results = proxy.cls, []
    for receiver in proxy.default:
        cls = receiver.cls if isinstance(receiver, Obj) else receiver
        if after is not None and isinstance(receiver, Class) and after.is_metaclass:
            results.append(_of_class(m, after, after, name, node, after) or _of_type(m, receiver, name))
            continue
        found = _of_class(m, cls, receiver, name, node, after) if isinstance(cls, Class) else ()
        if not found and name == "__new__" and isinstance(cls, Class) and not cls.outside_bases:
            found = external("builtins.object.__new__")
        results.append(found or (m.member(receiver, name) if isinstance(receiver, Obj) else ()))
    return join(results)


def _of_type(m: Machine, cls: Class, name: str) -> Value:
    found = outside_attribute("builtins.type", name)
    return _applied(m, found[0], cls) if name == "__call__" else found


def _of_class(m: Machine, cls: Class, receiver: Atom, name: str, node: n.Node, after: Class | None = None) -> Value:
    owner = cls.owner_of(name, after)
    if owner is None:
        return ()
    found = present(owner.fields[name])
    m.note_read(owner, name, found, node)
    results: list[Value] = []
    for atom in found:
        if type(atom) is External and atom.name.startswith("builtins.dict.") and isinstance(receiver, Obj):
            results.append(_applied(m, atom, receiver))
        elif type(atom) is Obj and atom.cls is not None and isinstance(receiver, Obj) and atom.cls.find("__get__"):
            results.append(calls.call_method(m, (atom,), "__get__", Args(m.site(node), [(receiver,), (cls,)])))
        elif not isinstance(atom, Function) or atom.binding == "static":
            results.append((atom,))
        elif atom.binding == "class":
            results.append((Bound(atom, cls),))
        elif not isinstance(receiver, Obj):
            results.append((atom,))
        elif atom.binding == "method":
            results.append((Bound(atom, receiver),))
        else:
            results.append(calls.call_function(m, atom, Args(m.site(node), [(receiver,)])))
            if atom.binding == "cached":
                m.store(receiver, name, results[-1])
                m.record("write", receiver, name, results[-1], atom.site)
    return results[0] if len(results) == 1 else join(results)


def set_attribute(m: Machine, target: Value, name: str, value: Value) -> None:
    """An empty value deletes the attribute. A class's own `__setattr__` is taken to store what it is given."""
    only = target[0] if len(target) == 1 else None
    if type(only) is External:
        m.libraries.assigning(f"{only.name}.{name}", Args(m.site(m.statement), [value]))
    holders: list[Holder] = [only] if type(only) is Obj else [atom for atom in target if isinstance(atom, Holder)]
    for holder in holders:
        stored = value
        if type(holder) is Obj:
            if holder.cls and (setter := holder.cls.find(definitions.setter_name(name))):
                calls.call(m, setter, Args(m.site(m.statement), [(holder,), value or m.unknown()]))
                continue
            if value and holder.cls and _is_set_elsewhere(m, holder, holder.cls.find(name), value):
                continue
            if name == "__dict__":
                containers.update(m, objects(fields_as_dict(m, holder))[0], value, None)
            if holder.kind == "list" or name == "__dict__":
                continue
            if holder.kind == "unknown" and _is_setting_defaults(m, value):
                stored = calls.option(m, name, value)
            elif holder.is_exact and _is_setting_defaults(m, value) and type(constants(value)[0]) is int:
                stored = calls.option(m, name, value)
                objects(stored)[0].is_exact = True
        elif type(holder) is ModuleValue:
            modules.before_assigning(m, holder)
        if len(holders) > 1 and not _always_together(holders):
            stored = join([holder.fields.get(name, (ABSENT,) if isinstance(holder, Obj) else ()), value])
        m.store(holder, name, stored)
        m.record("write", holder, name, value)


def _is_set_elsewhere(m: Machine, instance: Obj, declared: Value, value: Value) -> bool:
    """Runs a descriptor's `__set__`. Unless that puts the value in a library's object, it counts as the instance's."""
    if not (descriptors := declared and tuple(it for it in objects(declared) if it.cls and it.cls.find("__set__"))):
        return False
    earlier = len(m.changes)
    calls.call_method(m, descriptors, "__set__", Args(m.site(m.statement), [(instance,), value]))
    holders = tuple(it.holder for it in m.changes[earlier:])
    return bool(holders) and len(objects(holders, *STATEFUL_KINDS)) == len(holders)


def _always_together(holders: list[Holder]) -> bool:
    """Whether the alternatives were made on paths that exclude each other, so that whichever exists is the target."""
    return all(hasattr(holder, "path") and holder.path.within("branch") for holder in holders)


def _is_setting_defaults(m: Machine, value: Value) -> bool:
    """`cfg.WORKERS = 0` at the top of an imported module fills a config object, which a file or flag can override."""
    at_import = m.frame is m.modules.get(m.frame.module.file)
    return at_import and len(value) == 1 and isinstance(value[0], Const)
