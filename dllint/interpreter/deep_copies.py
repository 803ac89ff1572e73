"""`copy.deepcopy`."""

from __future__ import annotations

from dataclasses import replace

from dllint.interpreter import containers
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import Access, Atom, Obj, Site, Value, objects

_METHODS_OF_PARTS = ("__getitem__", "__iter__", "__call__")


def of(m: Machine, value: Value, site: Site) -> Value:
    """Containers are copied at any depth. Of what an instance holds, only its datasets and transforms are."""
    copies: dict[Atom, Obj] = {}

    def of_copies(write: Access) -> Access:
        if copies.keys().isdisjoint(write.value):
            return write
        return replace(write, value=tuple(copies.get(old, old) for old in write.value))

    def copy(atom: Atom) -> Atom:
        if type(atom) is not Obj or atom.kind not in (*containers.KINDS, "instance", "namespace", "wrapper"):
            return containers.copy_of_data(atom)
        if atom in copies:
            return copies[atom]
        made = copies[atom] = containers.copy_of(m, atom, atom.site if copies and atom.site else site)
        is_container = atom.kind != "wrapper" and (atom.cls is None or atom.cls.is_mapping)
        for key, held in atom.fields.items():
            made.fields[key] = tuple(copy(it) if is_container or _has_parts(it) else it for it in held)
        made.writes = {key: [*map(of_copies, writes)] for key, writes in atom.writes.items()}
        return made

    return tuple(map(copy, value))


def _has_parts(atom: Atom) -> bool:
    items = [it for group in objects((atom,), "list", "tuple") for it in containers.contents(group)]
    return any(map(_is_part, objects((atom, *items))))


def _is_part(obj: Obj) -> bool:
    return obj.kind == "wrapper" or (obj.cls is not None and any(map(obj.cls.find, _METHODS_OF_PARTS)))
