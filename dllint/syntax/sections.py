"""A file as a row of sections, so that a place can be found again after an edit inside other functions."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from dllint.project.settings import is_reference_mode
from dllint.syntax import nodes as n
from dllint.syntax.deferred import Parts, digest
from dllint.syntax.walk import children, walk

_SECTIONS_PER_FUNCTION, _BODY = 3, 2
# It matches wherever `forms.counted_attributes` finds one. The bounds keep it linear on a very long line.
_MAY_COUNT = re.compile(
    r"\.[\s\\]*(\w+)[\s\\)]*"
    r"(?:[+-]=|(?::[^=\n]{1,500})?=(?=(?:[\s\\(\w.=]|#.*\n){0,500}?\.[\s\\]*\1[\s\\)]*[-+*/%<>&|^@#]))"
)


class Sections:
    """They take turns: other code, a function's signature, and its body. Functions are numbered in order of place."""

    def __init__(self, module: n.Module, parts: Parts) -> None:
        self._module, self._text = module, parts.source.text
        self._functions = sorted(parts.functions, key=lambda function: function.start)
        cuts = (function.deferred for function in self._functions)
        self.starts = [0, *(offset for cut in cuts for offset in (cut.signature, cut.body, cut.end))]
        self._nodes: dict[int, dict[tuple[str, int, int], n.Node]] = {}

    @cached_property
    def outline_digest(self) -> str:
        """Of all but the bodies of functions, of which it has only the places that may count an attribute up."""
        begins, ends = self.starts[::_SECTIONS_PER_FUNCTION], [*self.starts[2::_SECTIONS_PER_FUNCTION], None]
        outline = [self._text[begin:end] for begin, end in zip(begins, ends, strict=True)]
        return digest(ascii([outline, sorted(self._may_count.items())]))

    @cached_property
    def _may_count(self) -> dict[str, list[int]]:
        """By attribute, the numbers of the sections."""
        found: dict[str, list[int]] = {}
        for match in _MAY_COUNT.finditer(self._text):
            found.setdefault(match[1], []).append(bisect_right(self.starts, match.start()) - 1)
        return found

    def code_that_may_count(self, attribute: str) -> Iterator[n.Node]:
        """Statements among which are all that count the attribute up or down. This spares parsing the others."""
        everywhere = range(len(self.starts)) if is_reference_mode() else self._may_count.get(attribute, ())
        for number, part in {divmod(section, _SECTIONS_PER_FUNCTION) for section in everywhere}:
            if part == _BODY:
                yield from self._functions[number].scope.statements
        if everywhere:
            yield from (it for it in self._outside if isinstance(it, n.Assign | n.AugAssign))

    @cached_property
    def _outside(self) -> list[n.Node]:
        return list(_outside_functions(self._module))

    def body_digest(self, number: int) -> str:
        cut = self._functions[number].deferred
        return digest(self._text[cut.body : cut.end])

    def number_of(self, function: n.FunctionDef) -> int:
        return (bisect_right(self.starts, function.deferred.signature) - 1) // _SECTIONS_PER_FUNCTION

    def moved(self, offset: int, earlier_starts: Sequence[int]) -> int:
        """Where an offset is now, from a version with the same outline in which its section was the same."""
        section = bisect_right(earlier_starts, offset) - 1
        return offset - earlier_starts[section] + self.starts[section]

    def node_at(self, kind: str, start: int, end: int) -> n.Node | None:
        """`kind` is the name of its class."""
        section = bisect_right(self.starts, start) - 1
        section = section if section % _SECTIONS_PER_FUNCTION else 0
        if section not in self._nodes:
            self._nodes[section] = {(type(it).__name__, it.start, it.end): it for it in self._nodes_in(section)}
        return self._nodes[section].get((kind, start, end))

    def _nodes_in(self, section: int) -> Iterable[n.Node]:
        """The first stands for all the code outside functions."""
        if not section:
            return self._outside
        number, part = divmod(section, _SECTIONS_PER_FUNCTION)
        function = self._functions[number]
        return walk(filter(None, (*function.params, function.returns)) if part == 1 else function.scope.statements)


def _outside_functions(module: n.Module) -> Iterator[n.Node]:
    pending: list[n.Node] = [module]
    while pending:
        yield (node := pending.pop())
        is_deferred = isinstance(node, n.FunctionDef) and hasattr(node, "deferred")
        pending += (node.name, *node.decorators) if is_deferred and isinstance(node, n.FunctionDef) else children(node)
