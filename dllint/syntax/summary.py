"""One version of one file: its summary, and the form in which that is stored."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cached_property

from dllint.project.source import Source
from dllint.syntax import codec
from dllint.syntax import nodes as n
from dllint.syntax.deferred import Parts, digest
from dllint.syntax.sections import Sections
from dllint.version import VERSION


def cache_key(source: Source) -> str:
    return digest(f"{VERSION} {source.text}")


@dataclass(eq=False, repr=False)
class Summary:
    module: n.Module
    parts: Parts
    # The parts' `parse_count` when the cache last had all of this, or None if it has never had it.
    saved_at: int | None = None

    @cached_property
    def sections(self) -> Sections:
        return Sections(self.module, self.parts)

    @classmethod
    def parse(cls, source: Source, earlier: Summary | None = None) -> Summary:
        """Functions that are unchanged since the earlier version are not parsed again. Raises UnreadableFile."""
        from dllint.syntax.lower import summarise

        parts = Parts(source, earlier.parts.encoded() if earlier else None)
        return cls(summarise(source, parts), parts)

    @classmethod
    def decode(cls, source: Source, data: bytes) -> Summary | None:
        """None where the data is damaged."""
        try:
            outline, encoded = data.decode(errors="surrogatepass").split("\n")
            parts = Parts(source, dict(json.loads(encoded)))
            scope = codec.decode(outline, n.Scope, 0, parts.function)
        except codec.DAMAGE:
            return None
        return cls(n.Module(0, len(source.text), source.file, scope), parts)

    def encode(self) -> bytes:
        parts = json.dumps(self.parts.encoded(), ensure_ascii=False, separators=(",", ":"))
        return f"{codec.encode(self.module.scope, 0)}\n{parts}".encode(errors="surrogatepass")
