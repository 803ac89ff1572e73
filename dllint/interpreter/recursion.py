"""Decides when a function that calls itself is followed no further."""

from __future__ import annotations

from collections.abc import Hashable

from dllint.interpreter import bounds, containers, strings
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import Const, Frame, Holder, Obj, Site, Value, objects


def cut_off(m: Machine, frame: Frame, site: Site) -> Value:
    """What stands for the call, where its function is inside itself and does not descend into new objects."""
    earlier = [other for other in m.calls if other.scope is frame.scope]
    if not earlier:
        return ()
    assert frame.function is not None and frame.args is not None
    given = frame.args.values()
    if _is_in_vain(frame, earlier):
        return m.gap(f"`{frame.function.name}` calls itself", site, *given)
    if not any(objects(value, *containers.KINDS) for value in given):
        return ()
    # A walk meets each container once. Where several branches at each level descend, the calls multiply.
    recursion, visit = m.recursions[earlier[0]], frozenset(_subjects(frame, earlier[0].born))
    if visit not in recursion.met:
        recursion.met.add(visit)
        return ()
    recursion.revisits += 1
    return m.left_out(bounds.REVISITS, site, *given) if recursion.revisits > bounds.REVISITS.most else ()


def _is_in_vain(frame: Frame, earlier: list[Frame]) -> bool:
    assert frame.args is not None
    # Given so many possible values, each level would try them all again for each of them.
    if max(map(len, frame.args.values())) > bounds.WIDEST_RECURSION or len(earlier) >= bounds.DESCENDING_RECURSION:
        return True
    if len(earlier) < bounds.PLAIN_RECURSION:
        return False
    began = earlier[0].born
    return _subjects(frame, began) <= set().union(*(_subjects(it, began) for it in earlier))


def _subjects(call: Frame, began: int) -> set[Hashable]:
    assert call.function is not None and call.args is not None
    given = [atom for value in (*call.args.values(), (call.function,)) for atom in value]
    held = (atom for atom in given if isinstance(atom, Holder) and atom.born <= began)
    own = (it for it in held if not isinstance(it, Obj) or not (it.is_anonymous or it.kind == "option"))
    known = set(map(_identity, own))
    known.update(end for text in objects(tuple(given), "str") if (end := strings.configured_end(text)))
    return known | {atom for atom in given if isinstance(atom, Const) and isinstance(atom.value, str)}


def _identity(holder: Holder) -> Hashable:
    """The same for an object and its aliases, and for the parts that one expression takes from a batch."""
    if isinstance(holder, Obj) and not holder.fields:
        return holder.kind, holder.born, holder.site
    return id(holder.fields)
