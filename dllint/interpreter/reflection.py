"""Finds what a dotted string names, and remembers which string in a config chose what."""

from __future__ import annotations

import re
from collections.abc import Callable

from dllint.interpreter import attributes, modules
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import Const, Site, Value, external, join, only_constant, usual

_DOTTED = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*")


def for_each_name(m: Machine, value: Value, find: Callable[[str], Value]) -> Value:
    """What `find` gives for each string that the value is known to take.

    A default counts too. Users may pass another string, so an unknown value stays beside it.
    """
    results: list[Value] = []
    for atom in value:
        if (name := usual((atom,))) and isinstance(name.value, str):
            results.append(note_naming(m, (name,), find(name.value)))
        if not isinstance(atom, Const):
            results.append(m.unknown((atom,)))
    return join(results)


def note_naming(m: Machine, name: Value, found: Value) -> Value:
    """Where a config gives the name, a route through what was found passes through that config."""
    if (known := only_constant(name)) and known.site is not None:
        m.named_by.update(dict.fromkeys(found, known))
    return found


def find_module(m: Machine, name: str, site: Site) -> str | None:
    """A helper that imports by name may lie anywhere, but the search path is the script's."""
    return m.imports.resolve(m.entry, name) or m.imports.resolve(site.file, name)


def locate(m: Machine, dotted: str, site: Site) -> Value:
    """`package.module.Class.method`, wherever the module's name ends."""
    if not _DOTTED.fullmatch(dotted):
        return m.gap(f"`{dotted}` is no dotted name", site)
    parts = dotted.split(".")
    if m.main is not None and parts[0] == "__main__":
        return _attributes(m, (m.main,), parts[1:], site)
    for count in range(len(parts), 0, -1):
        name = ".".join(parts[:count])
        is_script = m.imports.module_name(m.entry) == name
        if place := m.entry if is_script else find_module(m, name, site):
            # A folder of data may share its name with a library.
            if m.imports.is_file(place) or count == len(parts):
                return _attributes(m, (modules.import_place(m, place),), parts[count:], site)
            break
    return external(dotted if len(parts) > 1 else f"builtins.{dotted}")


def _attributes(m: Machine, value: Value, path: list[str], site: Site) -> Value:
    for name in path:
        value = attributes.get_attribute(m, value, name, site.node)
    return value
