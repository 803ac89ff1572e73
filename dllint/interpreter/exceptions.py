"""Which handler gets each exception of the project's own classes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile

from dllint.interpreter import classes
from dllint.interpreter.machine import Raised
from dllint.interpreter.values import Atom, Class, Obj, Step, Value, objects
from dllint.syntax import nodes as n


def uncaught(raised: Raised, around: Iterable[Step]) -> Iterator[tuple[Atom, Class]]:
    """What it may raise that is sure to pass these steps, each with its class."""
    kinds = tuple(kind for step in around for kind in step.catches)
    for atom in raised.exception:
        cls = atom.cls if isinstance(atom, Obj) else atom
        if isinstance(cls, Class) and not _may_catch(kinds, cls):
            yield atom, cls


def handed_to(kinds: Mapping[n.Handler, Value], raised: Iterable[Raised], block: Step) -> dict[n.Handler, Value]:
    """`kinds` is what each handler of the `try` block catches."""
    found: dict[n.Handler, Value] = {}
    for one in raised:
        for atom, cls in uncaught(one, takewhile(lambda step: step is not block, one.path.outwards())):
            handler = next((it for it, caught in kinds.items() if _may_catch(caught, cls)), None)
            if handler is not None and atom not in found.get(handler, ()):
                found[handler] = (*found.get(handler, ()), atom)
    return found


def _may_catch(kinds: Value, cls: Class) -> bool:
    """A tuple's members are listed beside it."""
    return any(classes.derives_from(cls, it) is not False for it in kinds if not objects((it,), "tuple"))
