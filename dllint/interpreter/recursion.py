"""Decides when a function that calls itself is followed no further."""

from __future__ import annotations

from collections.abc import Hashable

from dllint.interpreter import bounds, containers, strings
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import Const, Frame, Holder, Obj, objects


def is_in_vain(m: Machine, frame: Frame) -> bool:
    """Whether the function is inside itself, and not because it descends into objects that were there before."""
    earlier = [other for other in m.calls if other.scope is frame.scope]
    if not earlier:
        return False
    assert frame.args is not None
    # Given so many possible values, each level would try them all again for each of them.
    if max(map(len, frame.args.values())) > bounds.WIDEST_RECURSION or len(earlier) >= bounds.DESCENDING_RECURSION:
        return True
    began = earlier[0].born
    subjects = _subjects(frame, began)
    if len(earlier) >= bounds.PLAIN_RECURSION and subjects <= set().union(*(_subjects(it, began) for it in earlier)):
        return True
    if not any(objects(value, *containers.KINDS) for value in frame.args.values()):
        return False
    # A walk meets each container once. Where several branches at each level descend, the calls multiply.
    visits, visit = m.recursions[earlier[0]], frozenset(subjects)
    visits[visit] += 1
    return visits[visit] > 1 and visits.total() - len(visits) > bounds.MOST_REVISITS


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
