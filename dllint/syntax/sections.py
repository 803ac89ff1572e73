"""A file as a row of sections, so that a place can be found again after an edit inside other functions."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from dllint.syntax import nodes as n
from dllint.syntax.deferred import Parts, digest
from dllint.syntax.mask import mask
from dllint.syntax.walk import children, walk

_SECTIONS_PER_FUNCTION = 3
_COUNTING = re.compile(r"\.(\w+)\s*(?:[+-]=|=\s*\w+\.\1\s*[+-])")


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
        """Of all but the bodies of functions, of which only the counters count."""
        begins, ends = self.starts[::_SECTIONS_PER_FUNCTION], [*self.starts[2::_SECTIONS_PER_FUNCTION], None]
        outline = [self._text[begin:end] for begin, end in zip(begins, ends, strict=True)]
        return digest(ascii([outline, sorted(self.counters)]))

    @cached_property
    def counters(self) -> frozenset[str]:
        """The attributes that any of its code counts up or down. They are found without parsing that."""
        code = mask(self._text) if _COUNTING.search(self._text) else ""
        return frozenset(_COUNTING.findall(code))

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
            return _outside_functions(self._module)
        number, part = divmod(section, _SECTIONS_PER_FUNCTION)
        function = self._functions[number]
        return walk(filter(None, (*function.params, function.returns)) if part == 1 else function.scope.statements)


def _outside_functions(module: n.Module) -> Iterator[n.Node]:
    pending: list[n.Node] = [module]
    while pending:
        yield (node := pending.pop())
        is_deferred = isinstance(node, n.FunctionDef) and hasattr(node, "deferred")
        pending += (node.name, *node.decorators) if is_deferred and isinstance(node, n.FunctionDef) else children(node)
