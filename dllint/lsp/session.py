"""One project's analysis, kept up to date with an editor's buffers and with the disk."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from dllint.analysis.analyser import Analyser
from dllint.analysis.gathering import Progress
from dllint.engine.configuration import Overrides
from dllint.engine.fixing import Fixer
from dllint.engine.loaders import summarise
from dllint.engine.presenting import locate
from dllint.engine.results import Finding, LoaderReport
from dllint.engine.review import review
from dllint.engine.rewrites import Veto
from dllint.engine.survey import Found, Survey
from dllint.engine.targets import Target, open_project
from dllint.engine.verifying import compiles
from dllint.project.files import Project
from dllint.project.notebook import read_notebook
from dllint.project.source import Source, UnreadableFile
from dllint.project.span import Span
from dllint.syntax.codebase import Codebase

_QUICK_CHECK_CHARACTERS = 200_000


class Session:
    """A buffer is the text of an open file, or the JSON of an open notebook. Raises UsageError.

    While a buffer has a syntax error, its last text that parsed is analysed in its place.
    """

    def __init__(
        self,
        root: Path,
        buffers: Mapping[str, str],
        progress: Progress,
        found_early: Callable[[Session, Found, Finding], None] | None = None,
    ) -> None:
        """`progress` may raise to abandon an analysis. The studies that were finished serve for the next attempt.

        `found_early` is given the errors and warnings of a long analysis as they arise.
        """
        self.root = root
        self._progress, self._found_early = progress, found_early
        self._loaders: list[tuple[Span, LoaderReport]] | None = None
        self.buffers: dict[str, str] = {}
        self._survey: Survey | None = None
        self._findings: list[tuple[Found, Finding]] | None = None
        self._adopt(open_project(root, Overrides(), list(buffers))[0])
        self.update(buffers)

    def update(self, buffers: Mapping[str, str], saved: Collection[str] = (), *, rescan: bool = False) -> None:
        """`buffers` are the texts of all the open files. A file that has been saved is taken as it is."""
        if rescan or buffers.keys() != self.buffers.keys():
            self._rescan(buffers)
        before, self.buffers = self.buffers, dict(buffers)
        for file in before.keys() - buffers.keys():
            self._replace(file, None)
        for file, text in buffers.items():
            if self.project.content(file) == text or (text == before.get(file) and file not in saved):
                continue
            if file not in before or file in saved or not self._is_half_typed(file, text):
                self._replace(file, text)
        if buffers.keys() != before.keys():
            self._findings = None

    @property
    def survey(self) -> Survey:
        if self._survey is None:
            self._survey = Survey(self._codebase, self._analyser, self._progress, preview=self._preview)
        return self._survey

    def source(self, file: str) -> Source:
        try:
            return self.project.source(file)
        except UnreadableFile:
            return Source(file, "")

    def visible_source(self, file: str) -> Source:
        """What the user sees, which may be newer than what was analysed."""
        return self.source(file) if self.is_current(file) else self._buffer_source(file, self.buffers[file])

    def findings(self) -> list[tuple[Found, Finding]]:
        """Those whose culprit or route is in an open file."""
        if self._findings is None:
            self._loaders = None
            self._findings = review(self.survey, Target(self.project, tuple(self.buffers))).findings
        return self._findings

    def loaders(self) -> list[tuple[Span, LoaderReport]]:
        findings, survey = self.findings(), self.survey
        if self._loaders is None:
            spans = {
                (survey.name(span.file), *locate(self.source(span.file), span)): span for span, *_ in survey.loaders
            }
            reports = summarise(survey, Target(self.project, tuple(self.buffers)), findings)
            self._loaders = [(spans[report.place[:4]], report) for report in reports]
        return self._loaders

    def is_current(self, file: str) -> bool:
        """Whether the text that was analysed is the one that the user sees."""
        return file not in self.buffers or self.project.content(file) == self.buffers[file]

    def fix_one(self, found: Found, veto: Veto) -> Fixer:
        first, chosen = self.survey, [pair for pair in self.findings() if pair[0] is found]
        fixer = Fixer(first, lambda survey: chosen if survey is first else [], True, veto, requested=True)
        fixer.run()
        return fixer

    def fix_all(self, file: str, veto: Veto) -> Fixer | None:
        """Every safe fix for a culprit in the file. None where fixes kept causing more fixes."""

        def wanted(survey: Survey) -> list[tuple[Found, Finding]]:
            findings = review(survey, Target(survey.project, (file,))).findings
            return [pair for pair in findings if pair[0].hazard.span.file == file]

        fixer = Fixer(self.survey, wanted, False, veto)
        return fixer if fixer.run() else None

    def _preview(self, part: Survey) -> None:
        # A note is about the project as a whole, so one script cannot tell whether it is due.
        for found, finding in review(part, Target(self.project, tuple(self.buffers))).findings:
            if self._found_early and finding.severity != "note":
                self._found_early(self, found, finding)

    def _adopt(self, project: Project) -> None:
        self.project = project
        self._codebase = Codebase(project)
        self._analyser = Analyser(self._codebase)
        self._survey = self._findings = None

    def _rescan(self, buffers: Mapping[str, str]) -> None:
        """Compares with the disk, since not every editor reports changes there."""
        old, new = self.project, open_project(self.root, Overrides(), list(buffers))[0]
        old.paths_seen.clear()
        if _layout(old) != _layout(new) or any(new.data_size(path) != size for path, size in old.sizes_seen.items()):
            for file, content in old.overlays.items():
                new.set_overlay(file, content)
            self._adopt(new)
            return
        for file in (*old.files, *old.other_files_read()):
            if old.real_name(file) not in old.overlays and not _same(old.on_disk(file), new.on_disk(file)):
                self._replace(file, None)

    def _replace(self, file: str, text: str | None) -> None:
        before = self.project.content(file)
        self.project.set_overlay(file, text)
        # Opening and closing a file usually leave its text as it was.
        if not _same(before, self.project.content(file)):
            names = self.project.names_of(file)
            self._codebase.forget(names)
            self._analyser.forget(names)
            self._survey = self._findings = None

    def _is_half_typed(self, file: str, text: str) -> bool:
        """Whether Python code that parsed no longer does. CPython answers quickly, but may not know newer syntax."""
        if not self.project.is_python(file):
            return False
        source = self._buffer_source(file, text)
        if len(source.skipped_cells) > len(self.source(file).skipped_cells):
            return True
        if len(text) < _QUICK_CHECK_CHARACTERS and compiles(source, syntax_only=True):
            return False
        parses = self._codebase.fork(self.project.with_overlays({file: text})).module(file) is not None
        return not parses and self._codebase.module(file) is not None

    def _buffer_source(self, file: str, text: str) -> Source:
        return read_notebook(file, text) if file.endswith(".ipynb") else Source(file, text)


def _layout(project: Project) -> tuple[object, ...]:
    """What an analysis takes as fixed."""
    listing = project.listing
    return project.folder_settings, project.files, project.config_files, listing.excluded, listing.links


def _same(one: bytes | str | OSError, other: bytes | str | OSError) -> bool:
    if isinstance(one, OSError) or isinstance(other, OSError):
        return type(one) is type(other)
    if type(one) is type(other):
        return one == other
    data, text = (one, other) if isinstance(one, bytes) else (other, one)
    # Bytes that are not ASCII may declare another encoding.
    return (
        isinstance(data, bytes) and (data.isascii() or b"coding" not in data) and data.decode(errors="replace") == text
    )
