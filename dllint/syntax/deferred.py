"""The signatures and bodies of functions, which are parsed or decoded when they are first read."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b
from typing import TypeVar

from dllint.project.source import Source, UnreadableFile
from dllint.syntax import codec
from dllint.syntax import nodes as n
from dllint.syntax.codec import Signature

Part = TypeVar("Part", Signature, n.Scope)

_NOTHING = n.Scope((), frozenset(), frozenset(), frozenset(), False)


def digest(text: str) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).hexdigest()


class Parts:
    """The deferred parts of one file. They are stored by their text, with offsets from their own start, so those that
    an edit did not touch serve for the next version of the file.
    """

    def __init__(self, source: Source, encoded: dict[str, str] | None = None) -> None:
        self.source = source
        self.failure: UnreadableFile | None = None
        self.parse_count = 0
        self._encoded = encoded or {}
        self._parsed: dict[str, tuple[Signature | n.Scope, int]] = {}
        self.functions: list[n.FunctionDef] = []
        # Those whose bodies have been looked at since `watch` was last called.
        self.read: set[n.FunctionDef] = set()

    def function(
        self,
        start: int,
        end: int,
        name: n.Name,
        decorators: tuple[n.Expr, ...],
        is_async: bool,
        signature: int,
        body: int,
    ) -> n.FunctionDef:
        """A function with nothing but its heading. `signature` and `body` are the offsets of the other parts."""
        node = n.FunctionDef.__new__(n.FunctionDef)
        node.start, node.end, node.name, node.decorators, node.is_async = start, end, name, decorators, is_async
        node.deferred = Deferred(self, signature, body, end)
        self.functions.append(node)
        return node

    def watch(self) -> None:
        """Starts `read` afresh. A body is taken off its node, so that the next look at it comes through `fill`."""
        while self.read:
            with suppress(AttributeError):
                del self.read.pop().scope

    def load(self, kind: type[Part], start: int, end: int) -> Part:
        key = digest(self.source.text[start:end])
        if key in self._encoded and (part := codec.decode_part(self._encoded[key], kind, start)):
            return part
        from dllint.syntax.lower import lower_part

        try:
            part = lower_part(self.source, kind, start, end)
        except UnreadableFile as error:
            if self.failure is None or error.offset < self.failure.offset:
                self.failure = error
            return Signature((), None) if issubclass(kind, Signature) else _NOTHING
        self._parsed[key] = part, start
        self.parse_count += 1
        return part

    def encoded(self) -> dict[str, str]:
        """Every part of this text that has been parsed so far, in this run or an earlier one."""
        while self._parsed:
            key, (part, start) = self._parsed.popitem()
            with suppress(RecursionError):
                self._encoded[key] = codec.encode(part, start)
        text = self.source.text
        cuts = (node.deferred for node in self.functions)
        spans = [span for each in cuts for span in ((each.signature, each.body), (each.body, each.end))]
        keys = (digest(text[start:end]) for start, end in spans)
        return {key: self._encoded[key] for key in keys if key in self._encoded}


@dataclass(slots=True, eq=False, repr=False)
class Deferred:
    parts: Parts
    signature: int
    body: int
    end: int
    scope: n.Scope | None = None

    def fill(self, node: n.FunctionDef, field: str) -> None:
        if field != "scope":
            signature = self.parts.load(Signature, self.signature, self.body)
            node.params, node.returns = signature.params, signature.returns
            return
        if self.scope is None:
            scope = self.parts.load(n.Scope, self.body, self.end)
            bound = scope.bound | ({param.name for param in node.params} - scope.globals - scope.nonlocals)
            statements = scope.statements or (n.Keyword(self.body, self.end, "pass"),)
            self.scope = n.Scope(statements, bound, scope.globals, scope.nonlocals, scope.yields)
        node.scope = self.scope
        self.parts.read.add(node)


def note_read(function: n.FunctionDef | n.Lambda) -> None:
    """For code that looks at the text of a function's body, and not at its nodes."""
    if isinstance(function, n.FunctionDef) and hasattr(function, "deferred"):
        function.deferred.parts.read.add(function)
