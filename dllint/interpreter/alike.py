"""Lets one thing stand for many that the same code made, so that each later use need not be followed for each.

What stands for them has all that any of them has. It only forgets which values belong together.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

from dllint.interpreter import definitions
from dllint.interpreter.bounds import MOST_ALIKE
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import ABSENT, Access, Atom, Bound, Class, Frame, Function, Obj, Value, join
from dllint.syntax import nodes as n

Key = TypeVar("Key")


def instances(value: Value, name: str) -> tuple[dict[Class, Value], Value]:
    """By class, the many instances that leave this attribute to their class. Then the other alternatives."""
    by_class: dict[Class, list[Atom]] = {}
    for atom in value:
        if type(atom) is Obj and atom.kind == "instance" and atom.cls is not None and name not in atom.fields:
            by_class.setdefault(atom.cls, []).append(atom)
    groups = {cls: tuple(group) for cls, group in by_class.items() if len(group) > MOST_ALIKE}
    return groups, _without(value, groups.values())


def sharing_method(value: Value, name: str) -> tuple[list[Value], Value]:
    """The groups of many instances that have this method from one class. Then the other alternatives."""
    by_owner: dict[Class, list[Atom]] = {}
    for atom in value:
        is_plain = type(atom) is Obj and atom.kind == "instance" and name not in atom.fields
        if is_plain and type(atom) is Obj and atom.cls is not None and (owner := atom.cls.owner_of(name)):
            by_owner.setdefault(owner, []).append(atom)
    groups = [tuple(group) for group in by_owner.values() if len(group) > MOST_ALIKE]
    return groups, _without(value, groups)


def callees(m: Machine, value: Value) -> tuple[dict[Function, Value], Value]:
    """By method, its receivers where they are many. Then the other alternatives, with many closures made one."""
    methods: dict[Function, list[Bound]] = {}
    closures: dict[n.Node, list[Function]] = {}
    for atom in value:
        if type(atom) is Bound:
            methods.setdefault(atom.function, []).append(atom)
        elif type(atom) is Function and _is_plain_closure(atom):
            closures.setdefault(atom.node, []).append(atom)
    bound = {method: group for method, group in methods.items() if len(group) > MOST_ALIKE}
    merged = [group for group in closures.values() if len(group) > MOST_ALIKE]
    rest = _without(value, [*bound.values(), *merged]) + tuple(_one_closure(m, group) for group in merged)
    return {method: tuple(it.receiver for it in group) for method, group in bound.items()}, rest


def _without(value: Value, groups: Iterable[Iterable[Atom]]) -> Value:
    taken = {atom for group in groups for atom in group}
    return tuple([atom for atom in value if atom not in taken]) if taken else value


def _is_plain_closure(function: Function) -> bool:
    """Whether a call changes nothing that belongs to this one closure."""
    is_growing = function.cache and function.cache.is_unbounded
    return not (function.owner or function.supplies or is_growing or function.node.scope.nonlocals)


def _one_closure(m: Machine, group: list[Function]) -> Function:
    made = m.new(Function(group[0].node, _one_frame(m, [it.frame for it in group])))
    made.defaults = _joined([definitions.defaults_of(m, it) for it in group])
    return made


def _one_frame(m: Machine, frames: list[Frame]) -> Frame:
    first = frames[0]
    if first.parent is None or frames.count(first) == len(frames):
        return first
    made = m.new(Frame(first.module, _one_frame(m, [it.parent or it for it in frames]), first.scope))
    made.function, made.first_argument = first.function, join(it.first_argument for it in frames)
    made.fields = _joined([it.fields for it in frames])
    return made


def _joined(tables: list[Mapping[Key, Value]]) -> dict[Key, Value]:
    keys = dict.fromkeys(key for table in tables for key in table)
    return {key: join([table.get(key, ()) for table in tables]) for key in keys}


def absorbed(m: Machine, held: Value, item: Atom) -> bool:
    """Where a container has many instances like this new one, make it one with the last of them."""
    if type(item) is not Obj or item.kind != "instance" or item in held:
        return False
    same = [it for it in held if type(it) is Obj and it.cls is item.cls and it.site == item.site]
    if len(same) <= MOST_ALIKE or item.born < same[-1].born or item.tags != same[-1].tags:
        return False
    last = same[-1]
    last.stands_for_many = item.stands_for_many = True
    for key in {**last.fields, **item.fields}:
        m.store(last, key, join([last.fields.get(key, (ABSENT,)), item.fields.get(key, (ABSENT,))]))
    writes: dict[Hashable, list[Access]] = last.writes if type(last.writes) is dict else {}
    for key, more in item.writes.items() if item.writes is not writes else ():
        writes.setdefault(key, []).extend(more)
    last.writes = item.writes = writes
    item.fields, item.born = last.fields, last.born
    return True
