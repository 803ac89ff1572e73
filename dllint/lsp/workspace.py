"""The projects behind an editor's open files, and their diagnostics."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types
from pygls.uris import from_fs_path, to_fs_path

from dllint.engine.results import Finding
from dllint.engine.survey import Found
from dllint.lsp.positions import Positions, Shift
from dllint.lsp.session import Session
from dllint.project.discovery import SKIPPED_FOLDERS
from dllint.project.errors import UsageError
from dllint.project.patterns import posix
from dllint.project.roots import find_root
from dllint.project.source import Source
from dllint.project.span import Span
from dllint.report.text import details, fault_line

SOURCE = "dllint"
_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "note": types.DiagnosticSeverity.Information,
}
_MARKUP = re.compile(r"[\\`*_\[\]<>&!#|~]")


class Document(NamedTuple):
    text: str
    version: int | None
    language: str | None


@dataclass
class Snapshot:
    """What the editor has, and has told of since the last snapshot. Keys are URIs."""

    documents: Mapping[str, Document] = field(default_factory=dict)
    folders: tuple[str, ...] = ()
    saved: set[str] = field(default_factory=set)
    rescan: bool = False
    # Where given, only a sketch is wanted: the errors on these rows of these documents.
    edited: Mapping[str, Collection[int]] | None = None
    # Set from another thread, once a later change has made its analysis pointless.
    is_outdated: bool = False

    def check_wanted(self, file: str) -> None:
        if self.is_outdated:
            raise Outdated


class Outdated(BaseException):
    """Ends an analysis. It is no Exception, which would be taken for a fault."""


class Marked(NamedTuple):
    """A finding as the editor shows it."""

    session: Session
    found: Found
    finding: Finding
    diagnostic: types.Diagnostic


class Workspace:
    def __init__(self, positions: Positions) -> None:
        self.positions = positions
        self.documents: Mapping[str, Document] = {}
        self.marked: dict[str, list[Marked]] = {}
        # Wrong settings and internal faults.
        self.problems: list[str] = []
        # The open documents after whose edit the analysis takes long.
        self.slow: set[str] = set()
        self._sessions: dict[Path, Session] = {}
        self._uris: dict[Path, str] = {}

    def refresh(self, snapshot: Snapshot) -> None:
        """Raises Outdated, and is then of no use until it has been called again."""
        self.documents, self.marked, self.problems, self._uris = snapshot.documents, {}, [], {}
        self.slow = set()
        folders = [path for path in map(_path, snapshot.folders) if path]
        projects: dict[Path, dict[str, str]] = {}
        for uri, document in snapshot.documents.items():
            if (path := _path(uri)) and _is_python(path, document):
                holders = [folder for folder in folders if path.is_relative_to(folder)]
                root = find_root(path.parent) or max(holders, default=path.parent)
                if "site-packages" not in path.parts and SKIPPED_FOLDERS.isdisjoint(path.relative_to(root).parts):
                    projects.setdefault(root, {})[posix(path.relative_to(root))] = uri
                    self._uris[path] = uri
        # A folder of the workspace keeps its analysis while none of its files is open.
        self._sessions = {root: kept for root, kept in self._sessions.items() if root in projects or root in folders}
        for root, uris in sorted(projects.items()):
            try:
                self._refresh_project(root, uris, snapshot)
            except UsageError as error:
                self._sessions.pop(root, None)
                self.problems.append(str(error))
            except Exception as error:
                self._sessions.pop(root, None)
                self.problems.append(f"internal fault in {root}: {type(error).__name__}: {error}")

    def uri(self, session: Session, file: str) -> str:
        """The editor's own spelling, where it has the file open."""
        path = session.root / file
        return self._uris.get(path) or from_fs_path(str(path)) or path.as_uri()

    def at(self, uri: str, where: types.Range) -> list[Marked]:
        """A cursor stands for its whole line, so that a fix can be had without moving to the culprit."""
        first, last = where.start.line, where.end.line
        ranges = [(mark, mark.diagnostic.range) for mark in self.marked.get(uri, ())]
        return [mark for mark, marked in ranges if marked.start.line <= last and first <= marked.end.line]

    def hover(self, uri: str, position: types.Position) -> types.Hover | None:
        ranges = [(mark, mark.diagnostic.range) for mark in self.marked.get(uri, ())]
        marks = [mark for mark, marked in ranges if marked.start <= position <= marked.end]
        if not marks:
            return None
        text = "\n\n---\n\n".join(map(_describe, marks))
        return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, text), marks[0].diagnostic.range)

    def _refresh_project(self, root: Path, uris: dict[str, str], snapshot: Snapshot) -> None:
        buffers = {file: snapshot.documents[uri].text for file, uri in uris.items()}
        if root in self._sessions:
            session = self._sessions[root]
            saved = [file for file, uri in uris.items() if uri in snapshot.saved]
            session.update(buffers, saved, rescan=snapshot.rescan)
        else:
            session = self._sessions[root] = Session(root, buffers)
        if snapshot.edited is not None:
            rows = {file: snapshot.edited[uri] for file, uri in uris.items() if uri in snapshot.edited}
            self._mark(session, session.sketch(rows) if rows else [])
            return
        session.analyse(snapshot.check_wanted)
        self.slow.update(uri for file, uri in uris.items() if session.is_slow_to_edit(file))
        self._mark(session, session.findings())
        self.problems += map(fault_line, session.survey.faults)

    def _mark(self, session: Session, findings: list[tuple[Found, Finding]]) -> None:
        for found, finding in findings:
            if finding.cell is None and (where := self._location(session, found.hazard.span)):
                diagnostic = self._diagnostic(session, found, where.range)
                marks = self.marked.setdefault(where.uri, [])
                if all(mark.diagnostic != diagnostic for mark in marks):
                    marks.append(Marked(session, found, finding, diagnostic))

    def _diagnostic(self, session: Session, found: Found, where: types.Range) -> types.Diagnostic:
        steps = [(self._location(session, span), label) for label, span in found.hazard.route]
        return types.Diagnostic(
            range=where,
            message=found.hazard.message,
            severity=_SEVERITIES[found.hazard.severity],
            code=found.rule.code,
            source=SOURCE,
            related_information=[types.DiagnosticRelatedInformation(step, label) for step, label in steps if step],
        )

    def _location(self, session: Session, span: Span) -> types.Location | None:
        file, start, end = span
        source = session.source(file)
        if source.is_notebook:
            start = end = 0
        elif not session.is_current(file):
            if not (shifted := Shift(source.text, session.buffers[file]).span(start, end)):
                return None
            source, (start, end) = Source(file, session.buffers[file]), shifted
        return types.Location(self.uri(session, file), self.positions.range(source, start, end))


def _path(uri: str) -> Path | None:
    path = to_fs_path(uri)
    return Path(os.path.abspath(path)) if path else None


def _is_python(path: Path, document: Document) -> bool:
    return path.suffix in (".py", ".pyw") or (not path.suffix and document.language == "python")


def _describe(mark: Marked) -> str:
    rule = mark.found.rule
    paragraphs = [f"**{rule.code} {rule.name}**", rule.summary()]
    for label, text in details(mark.finding):
        first, *code = text.split("\n")
        # Words in backticks stay code, and nothing else from the user's files may become markup.
        pieces = first.split("`") if first.count("`") % 2 == 0 else [first]
        words = "`".join(piece if at % 2 else _MARKUP.sub(r"\\\g<0>", piece) for at, piece in enumerate(pieces))
        paragraphs += [f"*{label.capitalize()}:* {words}", "\n".join(f"    {line}" for line in code)]
    return "\n\n".join(filter(None, paragraphs))
