"""A project's modules, each parsed when it is first needed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

from dllint.project.source import Source, UnreadableFile
from dllint.syntax import nodes as n
from dllint.syntax.skeleton import bare
from dllint.syntax.summary import Summary, cache_key

if TYPE_CHECKING:
    from dllint.project.cache import Cache
    from dllint.project.files import Project
    from dllint.syntax.batch import Batch

_CACHE_KIND = "summary"
# With less to do than this, a process costs about as much to start, and to hear from, as it saves.
CHARACTERS_PER_PROCESS = 400_000


class Parsed(NamedTuple):
    """How much of a parsed file has been looked at."""

    text: str
    # Where each function's body starts that has been looked into.
    read: list[int]
    # The names that other modules have looked for in it.
    asked: list[str]


class Codebase:
    def __init__(self, project: Project, cache: Cache | None = None) -> None:
        self.project = project
        self._cache = cache
        self._summaries: dict[str, Summary] = {}
        self._refused: dict[str, UnreadableFile] = {}
        # Summaries made ahead of need, or of a text that may since have changed.
        self._spares: dict[str, Summary] = {}
        self._batch: Batch | None = None
        self._code: defaultdict[str, dict[tuple[int, int], str]] = defaultdict(dict)
        self.asked: defaultdict[str, set[str]] = defaultdict(set)

    @property
    def unreadable(self) -> dict[str, UnreadableFile]:
        """The files asked for that have no summary, and those with a function that LibCST turned out to reject."""
        partial = {file: summary.parts.failure for file, summary in self._summaries.items() if summary.parts.failure}
        return {**self._refused, **partial}

    def source(self, file: str) -> Source:
        return self.project.source(file)

    def code(self, file: str, start: int, end: int) -> str:
        """The text between two offsets of a summary, without comments, docstrings and blank lines.

        Prefer this to `source`.
        """
        known = self._code[file]
        if (start, end) not in known:
            known[start, end] = bare(self.project.source(file, noted=False).text[start:end])
        return known[start, end]

    def parsed(self) -> Iterator[tuple[str, Parsed]]:
        for file, summary in self._summaries.items():
            stretches = self._code[file]
            read = [
                each.body
                for each in summary.parts.bodies()
                if each.is_open or any(start < each.end and each.body < end for start, end in stretches)
            ]
            yield file, Parsed(summary.parts.source.text, read, sorted(self.asked[file]))

    def module(self, file: str) -> n.Module | None:
        """The file's summary. None where it has none, and then `unreadable` has the cause."""
        if file not in self._summaries:
            if file in self._refused:
                return None
            try:
                source = self.project.source(file, noted=False)
                self._summaries[file] = self._known(source) or Summary.parse(source, self._spares.get(file))
            except UnreadableFile as error:
                self._refused[file] = error
                return None
            self._spares.pop(file, None)
        return self._summaries[file].module

    def _known(self, source: Source) -> Summary | None:
        spare = self._spares.get(source.file)
        if spare and spare.parts.source.text == source.text:
            return spare
        if self._batch and (delivered := self._batch.take(source.file)):
            return delivered
        data = self._cache.get(_CACHE_KIND, cache_key(source)) if self._cache else None
        summary = Summary.decode(source, data) if data else None
        if summary:
            summary.saved_at = 0
        return summary

    def forget(self, files: Iterable[str]) -> None:
        """Drops what is held on files whose text has changed."""
        for file in files:
            self._refused.pop(file, None)
            self._code.pop(file, None)
            if file in self._summaries:
                self._spares[file] = self._summaries.pop(file)

    def fork(self, project: Project) -> Codebase:
        """A codebase for an edited view of the project, which reuses the summaries of unchanged text."""
        forked = Codebase(project, self._cache)
        forked._spares = {**self._spares, **self._summaries}
        return forked

    @contextmanager
    def prefetching(self, files: Iterable[str], jobs: int) -> Iterator[Batch | None]:
        """Has other processes parse files that are needed in this order, where that is quicker. Changes no result."""
        sources = []
        for file in files if jobs > 1 else ():
            if file not in self._summaries and file not in self._refused:
                with suppress(UnreadableFile):
                    sources.append(self.project.source(file, noted=False))
        if _children(sources, jobs):
            self._spares.update({source.file: known for source in sources if (known := self._known(source))})
            sources = [source for source in sources if source.file not in self._spares]
        if children := _children(sources, jobs):
            from dllint.syntax.batch import Batch

            self._batch = Batch(sources, children)
        try:
            yield self._batch
        finally:
            if self._batch:
                self._batch.close()
            self._batch = None

    def save(self) -> None:
        """Writes to the cache the summaries that it lacks, or of which more has now been parsed."""
        if self._cache is None:
            return
        for summary in self._summaries.values():
            if summary.saved_at != summary.parts.parse_count:
                with suppress(RecursionError):
                    self._cache.put(_CACHE_KIND, cache_key(summary.parts.source), summary.encode())
                summary.saved_at = summary.parts.parse_count


def _children(sources: list[Source], jobs: int) -> int:
    return min(jobs - 1, len(sources), sum(len(source.text) for source in sources) // CHARACTERS_PER_PROCESS)
