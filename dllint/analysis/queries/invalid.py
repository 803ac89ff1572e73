"""A loader's argument that torch rejects, and where it is spelled."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Literal, NamedTuple

from dllint.analysis.program import Program
from dllint.configs.nodes import Table, descendants
from dllint.interpreter.values import (
    Const,
    Site,
    Value,
)
from dllint.simulation.facts import Loader
from dllint.syntax import nodes as n

Problem = Literal["needs-workers", "conflict", "value", "called", "unknown", "twice", "repeated"]
Literalish = str | int | float | bool | None


class Invalid(NamedTuple):
    loader: Loader
    problem: Problem
    option: str
    message: str
    certain: bool = True
    # Where the fault is, if that is not the loader's own argument.
    statement: Site | None = None

    @property
    def argument(self) -> n.Argument | None:
        """The argument, where it is spelled out in the call."""
        call, positions = self.loader.site.node, self.loader.factory.positions
        for at, argument in enumerate(call.args if isinstance(call, n.Call) else ()):
            if argument.star == "*":
                positions = ()
            if (
                argument.keyword or (positions[at] if at < len(positions) and not argument.star else "")
            ) == self.option:
                return argument
        return None

    @property
    def site(self) -> Site:
        return self.statement or Site(self.loader.site.file, self.argument or self.loader.site.node)


def always(value: Value, test: Callable[[Literalish], bool]) -> bool:
    return bool(value) and all(isinstance(atom, Const) and test(atom.value) for atom in value)


def config_tables(program: Program, configs: Iterable[str]) -> Iterator[Table]:
    trees = map(program.catalogue.files.tree, configs)
    return (node for tree in trees for node in descendants(tree) if isinstance(node, Table))
