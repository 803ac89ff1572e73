"""The methods of lists, tuples, sets and dicts."""

from __future__ import annotations

from dllint.interpreter import calls, containers, iteration
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import ABSENT, ANY, NONE, Args, Obj, Site, Value, const, join, objects, only_constant

MUTATORS = frozenset({"append", "extend", "insert", "add", "update", "setdefault", "appendleft"})
DICT_METHODS = frozenset(
    "keys values items update get pop popitem setdefault copy clear __getitem__ __setitem__ __iter__ __init__".split()
)
LIST_METHODS = frozenset("append extend insert __init__ __iter__ __getitem__".split())
_REMOVERS = frozenset({"pop", "popleft", "popitem", "remove", "discard", "clear"})


def call(m: Machine, receiver: Obj, name: str, args: Args) -> Value:
    site, first = args.site, args.get(0)
    if receiver.kind == "dict" and not hasattr(dict, name):
        return ()
    if name == "copy":
        return (containers.copy_of(m, receiver, site),)
    if receiver.kind == "dict" and (result := _dict_method(m, receiver, name, args)):
        return result
    if name == "pop" and (popped := pop_known(m, receiver, first or const(-1), site)):
        return popped
    spelled = iteration.listed(m, (receiver,)) if name == "remove" and len(first) == 1 else None
    if spelled and first in spelled and pop_known(m, receiver, const(spelled.index(first)), site):
        return NONE
    if name in _REMOVERS:
        items = containers.contents(receiver)
        containers.remove(m, receiver, (), site)
        for key in list(receiver.fields) if name == "clear" else ():
            m.store(receiver, key, ())
        return items or m.unknown()
    if name in ("insert", "appendleft", "sort", "reverse") and 0 in receiver.fields and receiver.kind == "list":
        containers.forget_order(m, receiver)
    if name in MUTATORS and args.positional:
        last = args.positional[-1]
        containers.add(m, receiver, iteration.all_items(m, first, site) if name in ("extend", "update") else last, site)
        return NONE
    if name in ("sort", "reverse"):
        m.record("reorder", receiver, ANY, (), site)
    return m.unknown(first, m.picked(receiver, (), m.unknown(), site))


def pop_known(m: Machine, items: Obj, index: Value, site: Site) -> Value:
    """Where the list is known item by item, and the call is made exactly once."""
    spelled, at = iteration.listed(m, (items,)) if items.kind == "list" else None, only_constant(index)
    since = (it.kind for it in m.path.outwards() if it.time > items.born and not it.unrolled)
    if not (spelled and at and type(at.value) is int and -len(spelled) <= at.value < len(spelled)):
        return ()
    if len(spelled) == 1 or not {"loop", "branch", "worker"}.isdisjoint(since):
        return ()
    m.record("remove", items, ANY, (), site)
    popped = spelled.pop(at.value)
    for position, item in enumerate([*spelled, ()]):
        m.store(items, position, item)
    return popped


def inherited_list_method(m: Machine, instance: Obj, name: str, args: Args) -> Value:
    if containers.OWN_ITEMS not in instance.fields:
        items = m.obj("list", instance.site)
        items.born, instance.fields[containers.OWN_ITEMS] = instance.born, (items,)
    held = instance.fields[containers.OWN_ITEMS]
    if name == "__getitem__":
        return containers.get_item(m, held, args.get(0), args.site)
    return held if name == "__iter__" else calls.call_method(m, held, "extend" if name == "__init__" else name, args)


def _dict_method(m: Machine, receiver: Obj, name: str, args: Args) -> Value:
    site, index = args.site, args.get(0)
    if name in ("keys", "values", "items"):
        view = m.obj("dict-view", site, receiver.tags)
        view.parent, view.name = receiver, name
        return (view,)
    if name == "__getitem__":
        return containers.get_item(m, (receiver,), index, site)
    if name == "__setitem__":
        containers.put(m, receiver, index, args.get(1) or m.unknown(), site)
        return NONE
    if name == "__iter__":
        return (receiver,)
    if name in ("update", "__init__"):
        containers.update(m, receiver, index, site)
        for keyword, value in args.keywords.items():
            containers.put(m, receiver, const(keyword), value, site)
        if args.more_keywords:
            containers.update(m, receiver, args.more_keywords, site)
        return NONE
    if name == "popitem" and receiver.is_exact and len(receiver.fields) == 1 and not containers.is_open(receiver):
        entry = containers.sequence(m, "tuple", [containers.keys(receiver), containers.contents(receiver)], site)
        containers.remove(m, receiver, containers.keys(receiver), site)
        return (entry,)
    if name not in ("get", "pop", "setdefault") or not index:
        return ()
    key, found = only_constant(index), containers.look_up(m, receiver, index, site)
    if key is None or ABSENT in receiver.fields.get(key.value, (ABSENT,)):
        unseen = m.unknown() if receiver.escaped and not receiver.is_exact else ()
        if receiver.is_exact and name != "setdefault":
            containers.note_empty_fallback(m, args.get(1, "default"))
        found = join([found, args.get(1, "default") or (NONE if name != "pop" else ()), unseen])
        if name == "setdefault":
            for inner in objects(args.get(1), "list", "dict"):
                inner.born = receiver.born
            containers.put(m, receiver, index, found, site)
    if name == "pop":
        containers.remove(m, receiver, index, site)
    return m.picked(receiver, index, found or m.unknown(), site)
