"""Which of the libraries' objects cannot be sent to a worker. It is judged at the moment of sending."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from dllint.interpreter.values import Atom, External, Obj
from dllint.simulation.facts import Loader
from dllint.simulation.knowledge import HANDLE_CLASSES, HANDLES, Handle
from dllint.simulation.world import World

Judge = Callable[[World, Loader, Obj | External], Handle | None]
# By an object's kind, or a variable's dotted name: for what cannot be sent only in some states.
JUDGES: defaultdict[str, list[Judge]] = defaultdict(list)
_PICKLE_HOOKS = ("__getstate__", "__reduce__", "__reduce_ex__")


def obstacle(world: World, loader: Loader, atom: Atom) -> Handle | None:
    if not isinstance(atom, Obj | External):
        return None
    key = atom.kind if isinstance(atom, Obj) else atom.name
    if key in world.reduced_kinds:
        return None
    if key in JUDGES:
        found = next(filter(None, (judge(world, loader, atom) for judge in JUDGES[key])), None)
    elif isinstance(atom, Obj) and atom.cls is not None:
        kinds = [HANDLE_CLASSES[base] for base in atom.cls.outside_bases if base in HANDLE_CLASSES]
        is_inherited = kinds and not any(map(atom.cls.find, _PICKLE_HOOKS))
        found = HANDLES[kinds[0]]._replace(renewal="") if is_inherited else None
    else:
        found = HANDLES.get(key) if isinstance(atom, Obj) else None
    return None if found is None or found.pickles else found
