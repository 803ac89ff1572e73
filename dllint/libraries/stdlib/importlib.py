"""Imports by name."""

from __future__ import annotations

from dllint.interpreter import (
    modules,
)
from dllint.interpreter.machine import Machine
from dllint.interpreter.values import (
    Args,
    Value,
    only_constant,
)
from dllint.libraries import describe
from dllint.simulation import knowledge

knowledge.IMPORTERS.update(("importlib.import_module", "importlib.util.module_from_spec", "imp.load_source"))
knowledge.DYNAMIC_CALLERS.update(("importlib.import_module", "importlib.spec_from_file_location", "pydoc.locate"))


@describe.plain("importlib.import_module")
def _import_module(m: Machine, args: Args) -> Value:
    name = only_constant(args.get(0, "name"))
    place = m.imports.resolve(args.site.file, name.value) if name and isinstance(name.value, str) else None
    return () if place is None else (modules.import_place(m, place),)
