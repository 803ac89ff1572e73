"""Tells apart a dict's keys that are no constants: classes, functions, libraries' names, and tuples of constants.

Their items are held under ANY with all the rest, so code that does not ask here sees every one of them.
"""

from __future__ import annotations

from collections.abc import Hashable

from dllint.interpreter.values import ANY, Class, External, Function, Obj, Value, join, only_constant, present


def _identity(index: Value) -> Hashable:
    """None where the key may equal others."""
    key = index[0] if len(index) == 1 else None
    if type(key) is Obj and key.kind == "tuple" and ANY not in key.fields:
        parts = [part.value for part in map(only_constant, key.fields.values()) if part]
        return tuple(parts) if len(parts) == len(key.fields) else None
    return key.name if type(key) is External else key if isinstance(key, Class | Function) else None


def note(table: Obj, index: Value, value: Value) -> None:
    """The value has been put under that key."""
    if (key := _identity(index)) is not None or table.by_key is not None:
        table.by_key = table.by_key or {}
        table.by_key[key] = join([table.by_key.get(key, ()), value])


def look_up(table: Obj, index: Value) -> Value | None:
    """None where it may be any item."""
    if table.by_key is None or (key := _identity(index)) is None:
        return None
    if key not in table.by_key and type(index[0]) is External:
        return None  # a library may export one class under several names
    own = {*table.by_key.get(key, ()), *table.by_key.get(None, ())}
    others = {atom for value in table.by_key.values() for atom in value} - own
    return tuple(atom for atom in present(table.fields.get(ANY, ())) if atom not in others)
