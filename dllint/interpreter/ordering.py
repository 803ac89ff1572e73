"""The items of what is made one item at a time, in their order, where that is certain."""

from __future__ import annotations

from dllint.interpreter import bounds, iteration, provenance
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import ANY, Access, Obj, Site, Value
from dllint.syntax import nodes as n


def in_order(m: Machine, value: Value, site: Site) -> tuple[list[Value] | None, Value]:
    """Those items or None, and what to take any item from. A generator expression is run for this."""
    source = value[0] if len(value) == 1 else None
    if type(source) is Obj and source.kind == "generator" and source.site and type(source.site.node) is n.Comprehension:
        drawn = iteration.items_of(m, value, site)
        return source.in_order, (iteration.iterator(m, lambda: drawn, site),)
    spelled = iteration.listed(m, value)
    return appended(source) if spelled is None and type(source) is Obj else spelled, value


def appended(items: Obj) -> list[Value] | None:
    """Of a list that was written out, and has since only had a few appends that are each made exactly once."""
    adds = items.writes.get(ANY, [])
    is_written = items.kind == "list" and items.site is not None and type(items.site.node) is n.Sequence
    if not (is_written and 0 < len(adds) <= bounds.MOST_ALIKE) or items.escaped or len(items.writes) > 1:
        return None
    if set(items.fields.get(ANY, ())) != {atom for add in adds for atom in add.value}:
        return None
    if not all(_is_one_append(add, items) for add in adds):
        return None
    return [*(item for place, item in items.fields.items() if place is not ANY), *(add.value for add in adds)]


def _is_one_append(add: Access, items: Obj) -> bool:
    call = add.site.node
    if not (isinstance(call, n.Call) and isinstance(call.func, n.Attribute) and call.func.attr == "append"):
        return False
    since = [step for step in add.path.outwards() if step.time > items.path.time]
    is_straight = all(step.kind in ("call", "statement") or step.unrolled for step in since)
    return is_straight and not provenance.guards(add.path, add.time, items.born)
