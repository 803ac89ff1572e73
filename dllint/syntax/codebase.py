"""A project's modules, each parsed when it is first needed."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from dllint.project.source import Source, UnreadableFile
from dllint.syntax import nodes as n
from dllint.syntax.cells import without_broken_cells
from dllint.syntax.summary import Summary, cache_key

if TYPE_CHECKING:
    from dllint.project.cache import Cache
    from dllint.project.files import Project

_CACHE_KIND = "summary"


class Codebase:
    def __init__(self, project: Project, cache: Cache | None = None) -> None:
        self.project = project
        self._cache = cache
        self._summaries: dict[str, Summary] = {}
        self._refused: dict[str, UnreadableFile] = {}
        # Summaries of a text that may since have changed.
        self._spares: dict[str, Summary] = {}

    @property
    def unreadable(self) -> dict[str, UnreadableFile]:
        """The files asked for that have no summary, and those with a function that LibCST turned out to reject."""
        partial = {file: summary.parts.failure for file, summary in self._summaries.items() if summary.parts.failure}
        return {**self._refused, **partial}

    def source(self, file: str) -> Source:
        """The text that the file's summary is made from, in which a notebook's broken cells are blank."""
        source = self.project.source(file)
        return without_broken_cells(source) if source.cell_spans else source

    def code(self, file: str, start: int, end: int) -> str:
        return self.project.source(file).text[start:end]

    def module(self, file: str) -> n.Module | None:
        """None where the file has no summary, and then `unreadable` has the cause."""
        summary = self._summaries.get(file) or self.summary(file)
        return summary.module if summary else None

    def summary(self, file: str) -> Summary | None:
        if file not in self._summaries:
            if file in self._refused:
                return None
            try:
                source = self.source(file)
                self._summaries[file] = self._known(source) or Summary.parse(source, self._spares.get(file))
            except UnreadableFile as error:
                self._refused[file] = error
                return None
            self._spares.pop(file, None)
        return self._summaries[file]

    def watch(self) -> None:
        """From now on, each summary's `parts.read` has the functions whose bodies are looked at."""
        for summary in self._summaries.values():
            summary.parts.watch()

    def _known(self, source: Source) -> Summary | None:
        spare = self._spares.get(source.file)
        if spare and spare.parts.source.text == source.text:
            spare.parts.watch()
            return spare
        data = self._cache.get(_CACHE_KIND, cache_key(source)) if self._cache else None
        summary = Summary.decode(source, data) if data else None
        if summary:
            summary.saved_at = 0
        return summary

    def forget(self, files: Iterable[str]) -> None:
        """Drops what is held on files whose text has changed."""
        for file in files:
            self._refused.pop(file, None)
            if file in self._summaries:
                self._spares[file] = self._summaries.pop(file)

    def fork(self, project: Project) -> Codebase:
        """A codebase for an edited view of the project, which reuses the summaries of unchanged text."""
        forked = Codebase(project, self._cache)
        forked._spares = {**self._spares, **self._summaries}
        return forked

    def save(self) -> None:
        """Writes to the cache the summaries that it lacks, or of which more has now been parsed."""
        if self._cache is None:
            return
        for summary in self._summaries.values():
            if summary.saved_at != summary.parts.parse_count:
                with suppress(RecursionError):
                    self._cache.put(_CACHE_KIND, cache_key(summary.parts.source), summary.encode())
                summary.saved_at = summary.parts.parse_count
