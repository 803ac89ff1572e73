"""Describes a library in a few lines of Python, which the interpreter runs as it would the project's own."""

from __future__ import annotations

from functools import cached_property
from textwrap import dedent

from dllint.interpreter import calls, statements
from dllint.interpreter.values import Args, ModuleValue, Site, Step, Value, const
from dllint.project.source import Source
from dllint.simulation.world import World
from dllint.syntax.summary import Summary

BY_PLACE: dict[str, PythonModel] = {}


class PythonModel:
    """Its imports name libraries, never the project. All that it does is put down to the user's call that led to it."""

    def __init__(self, name: str, source: str) -> None:
        self._place, self._source = f"<{name}>", dedent(source)
        BY_PLACE[self._place] = self

    @cached_property
    def summary(self) -> Summary:
        return Summary.parse(Source(self._place, self._source))

    def get(self, world: World, name: str) -> Value:
        """One of its top-level names."""
        m = world.m
        if self._place not in m.modules:
            module = m.modules[self._place] = ModuleValue(self._place, self.summary.module.scope)
            module.is_model, module.fields["__name__"] = True, const(self._place)
            with m.importing(module, Step(None, "import", Site(m.entry, m.path.site.node), 0)):
                statements.run_block(m, self.summary.module.scope.statements)
        return m.modules[self._place].fields[name]

    def call(self, world: World, name: str, args: Args) -> Value:
        return calls.call(world.m, self.get(world, name), args)
