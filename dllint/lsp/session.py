"""One project's analysis, kept up to date with an editor's buffers and with the disk."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path

from dllint.analysis.program import Analyser
from dllint.engine.configuration import Overrides
from dllint.engine.fixing import Fixer
from dllint.engine.results import Finding
from dllint.engine.review import review
from dllint.engine.rewrites import Veto
from dllint.engine.survey import Found, Progress, Survey
from dllint.engine.targets import Target, open_project
from dllint.engine.verifying import compiles
from dllint.project.files import Project
from dllint.project.source import Source, UnreadableFile
from dllint.syntax.codebase import Codebase

_QUICK_CHECK_CHARACTERS = 200_000
# About a tenth of a second's work. It is counted in steps, so that the server behaves alike on any machine.
QUICK_STEPS = 1500


class Session:
    """While a buffer is half typed, its last text that parsed is analysed in its place. Raises UsageError."""

    def __init__(self, root: Path, buffers: Mapping[str, str]) -> None:
        self.root = root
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
            if file not in before or file in saved or self._parses(file, text) or self._codebase.module(file) is None:
                self._replace(file, text)
        if buffers.keys() != before.keys():
            self._findings = None

    def analyse(self, progress: Progress | None = None) -> Survey:
        """`progress` may raise to abandon it. The runs that were finished serve for the next attempt."""
        if self._survey is None:
            self._survey = Survey(self._codebase, self._analyser, progress)
        return self._survey

    @property
    def survey(self) -> Survey:
        return self.analyse()

    def sketch(self, edited: Mapping[str, Collection[int]]) -> list[tuple[Found, Finding]]:
        """The errors on these rows that show without the rest of the project's runs. A whole analysis may differ."""
        edited = {file: rows for file, rows in edited.items() if self.is_current(file)}
        survey = Survey(self._codebase, self._analyser.sketch(edited))
        return [
            (found, finding)
            for found, finding in review(survey, Target(self.project, tuple(edited))).findings
            if finding.severity == "error" and finding.location.row in edited.get(found.hazard.span.file, ())
        ]

    def source(self, file: str) -> Source:
        try:
            return self.project.source(file)
        except UnreadableFile:
            return Source(file, "")

    def is_slow_to_edit(self, file: str) -> bool:
        return self._analyser.steps_after_edit(file) > QUICK_STEPS

    def findings(self) -> list[tuple[Found, Finding]]:
        """Those whose culprit or route is in an open file."""
        if self._findings is None:
            self._findings = review(self.survey, Target(self.project, tuple(self.buffers))).findings
        return self._findings

    def is_current(self, file: str) -> bool:
        """Whether the text that was analysed is the one that the user sees."""
        return file not in self.buffers or self.project.content(file) == self.buffers[file]

    def fix_one(self, found: Found, veto: Veto) -> Fixer:
        first, chosen = self.survey, [pair for pair in self.findings() if pair[0] is found]
        fixer = Fixer(first, lambda survey: chosen if survey is first else [], True, veto, requested=True)
        fixer.run()
        return fixer

    def fix_all(self, file: str, veto: Veto) -> Fixer | None:
        """Every safe fix for a culprit in the file. None where they never came to an end."""

        def wanted(survey: Survey) -> list[tuple[Found, Finding]]:
            findings = review(survey, Target(survey.project, (file,))).findings
            return [pair for pair in findings if pair[0].hazard.span.file == file]

        fixer = Fixer(self.survey, wanted, False, veto)
        return fixer if fixer.run() else None

    def _adopt(self, project: Project) -> None:
        self.project = project
        self._codebase = Codebase(project)
        self._analyser = Analyser(self._codebase)
        self._survey = self._findings = None

    def _rescan(self, buffers: Mapping[str, str]) -> None:
        """Compares with the disk, since not every editor tells of changes there."""
        old, new = self.project, open_project(self.root, Overrides(), list(buffers))[0]
        old.paths_seen.clear()
        if (
            (old.folder_settings, old.files, old.listing.excluded, old.listing.links)
            != (new.folder_settings, new.files, new.listing.excluded, new.listing.links)
        ) or any(new.data_size(path) != size for path, size in old.sizes_seen.items()):
            for file, content in old.overlays.items():
                new.set_overlay(file, content)
            self._adopt(new)
            return
        for file in old.files:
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

    def _parses(self, file: str, text: str) -> bool:
        """CPython answers quickly, but it does not know syntax that is newer than itself."""
        if len(text) < _QUICK_CHECK_CHARACTERS and compiles(Source(file, text), syntax_only=True):
            return True
        return self._codebase.fork(self.project.with_overlays({file: text})).module(file) is not None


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
