"""The projects behind an editor's open files, and their diagnostics."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types
from pygls.uris import from_fs_path

from dllint.engine.results import Finding
from dllint.engine.survey import Found
from dllint.lsp.documents import Outdated, Snapshot, local_path
from dllint.lsp.positions import OffsetShift, Positions
from dllint.lsp.session import Session
from dllint.project.discovery import SKIPPED_FOLDERS
from dllint.project.errors import UsageError
from dllint.project.file_kinds import is_config_file
from dllint.project.patterns import posix
from dllint.project.roots import find_root, guess_root
from dllint.project.source import Source
from dllint.project.span import Span
from dllint.report.text import details, fault_line, where_it_fails

SOURCE = "dllint"
_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "note": types.DiagnosticSeverity.Information,
}
_MARKUP = re.compile(r"[\\`*_\[\]<>&!#|~]")


class ShownFinding(NamedTuple):
    """A finding as the editor shows it."""

    session: Session
    found: Found
    finding: Finding
    diagnostic: types.Diagnostic


class Workspace:
    def __init__(self, positions: Positions, show_early: Callable[[str, types.Diagnostic], None] | None = None) -> None:
        """`show_early` is given a URI and a diagnostic, before a long analysis ends."""
        self.positions, self._show_early = positions, show_early
        self.snapshot = Snapshot()
        # By the URI of the file or the cell.
        self.shown: dict[str, list[ShownFinding]] = {}
        # Wrong settings and internal faults.
        self.problems: list[str] = []
        self._sessions: dict[Path, Session] = {}
        self._uris: dict[Path, str] = {}

    def refresh(self, snapshot: Snapshot) -> None:
        """Raises Outdated, and is then of no use until it has been called again."""
        self.snapshot, self.shown, self.problems, self._uris = snapshot, {}, [], {}
        folders = [path for path in map(local_path, snapshot.folders) if path]
        projects: dict[Path, dict[str, str]] = {}
        for uri, path in _checkable(snapshot):
            holders = [folder for folder in folders if path.is_relative_to(folder)]
            root = find_root(path.parent) or max(holders, default=None)
            # Outside any project, a config file configures nothing that dllint could know of.
            if root is None and is_config_file(path.name):
                continue
            root = root or guess_root(path.parent)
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

    def file_of(self, uri: str) -> tuple[Session, str] | None:
        """The open file that has this URI, or a cell with it."""
        for session in self._sessions.values():
            for file in session.buffers:
                if self._uris.get(session.root / file) == uri or uri in self.cells(session, file):
                    return session, file
        return None

    def cells(self, session: Session, file: str) -> tuple[str, ...]:
        """The URIs of an open notebook's cells, and none for any other file."""
        notebook = self.snapshot.notebooks.get(self.uri(session, file))
        return notebook.cells if notebook else ()

    def location(self, session: Session, span: Span) -> types.Location | None:
        """None for text that has been edited since the analysis. In a closed notebook, its start."""
        file, start, end = span
        source, uri = session.visible_source(file), self.uri(session, file)
        if not session.is_current(file):
            if not (shifted := OffsetShift(session.source(file).written, source.written).span(start, end)):
                return None
            start, end = shifted
        if source.cell_spans and (cells := self.cells(session, file)):
            index = source.cell_index(start)
            cell, uri = source.cell_spans[index], cells[source.cell_numbers[index] - 1]
            source = Source(file, self.snapshot.documents[uri].text)
            start, end = (min(offset - cell.start, len(source.text)) for offset in (start, end))
        elif source.is_notebook:
            start = end = 0
        return types.Location(uri, self.positions.range(source, start, end))

    def at(self, uri: str, where: types.Range) -> list[ShownFinding]:
        """A cursor stands for its whole line, so that a fix can be had without moving to the culprit."""
        first, last = where.start.line, where.end.line
        ranges = [(shown, shown.diagnostic.range) for shown in self.shown.get(uri, ())]
        return [shown for shown, extent in ranges if extent.start.line <= last and first <= extent.end.line]

    def hover(self, uri: str, position: types.Position) -> types.Hover | None:
        ranges = [(shown, shown.diagnostic.range) for shown in self.shown.get(uri, ())]
        findings = [shown for shown, extent in ranges if extent.start <= position <= extent.end]
        if not findings:
            return None
        text = "\n\n---\n\n".join(map(_describe, findings))
        return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, text), findings[0].diagnostic.range)

    def _refresh_project(self, root: Path, uris: dict[str, str], snapshot: Snapshot) -> None:
        buffers = {
            file: snapshot.notebooks[uri].json if uri in snapshot.notebooks else snapshot.documents[uri].text
            for file, uri in uris.items()
        }
        if root in self._sessions:
            session = self._sessions[root]
            saved = [file for file, uri in uris.items() if uri in snapshot.saved]
            session.update(buffers, saved, rescan=snapshot.rescan)
        else:
            session = self._sessions[root] = Session(root, buffers, self._stop_if_outdated, self._found_early)
        for found, finding in session.findings():
            self._show(session, found, finding)
        self.problems += map(fault_line, session.survey.faults)

    def _stop_if_outdated(self, file: str) -> None:
        if self.snapshot.is_outdated:
            raise Outdated

    def _found_early(self, session: Session, found: Found, finding: Finding) -> None:
        if self._show_early and (placed := self._diagnostic(session, found, finding)):
            self._show_early(*placed)

    def _show(self, session: Session, found: Found, finding: Finding) -> None:
        if placed := self._diagnostic(session, found, finding):
            uri, diagnostic = placed
            shown = self.shown.setdefault(uri, [])
            if all(each.diagnostic != diagnostic for each in shown):
                shown.append(ShownFinding(session, found, finding, diagnostic))

    def _diagnostic(self, session: Session, found: Found, finding: Finding) -> tuple[str, types.Diagnostic] | None:
        span = found.hazard.span
        is_in_closed_notebook = finding.cell is not None and not self.cells(session, span.file)
        if is_in_closed_notebook or not (where := self.location(session, span)):
            return None
        steps = [(self.location(session, span), label) for label, span in found.hazard.route]
        return where.uri, types.Diagnostic(
            range=where.range,
            message=finding.message + where_it_fails(finding),
            severity=_SEVERITIES[finding.severity],
            code=finding.code,
            source=SOURCE,
            related_information=[types.DiagnosticRelatedInformation(step, label) for step, label in steps if step],
        )


def _checkable(snapshot: Snapshot) -> Iterator[tuple[str, Path]]:
    """The open scripts, notebooks, and config and launch files that are on this machine."""
    for uri, document in snapshot.documents.items():
        if path := local_path(uri):
            is_python = path.suffix in (".py", ".pyw") or (not path.suffix and document.language == "python")
            if is_python or is_config_file(path.name):
                yield uri, path
    for uri in snapshot.notebooks:
        if (path := local_path(uri)) and path.suffix == ".ipynb":
            yield uri, path


def _describe(shown: ShownFinding) -> str:
    rule = shown.found.rule
    paragraphs = [f"**{rule.code} {rule.name}**", rule.summary()]
    for label, text in details(shown.finding):
        first, *code = text.split("\n")
        # Words in backticks stay code, and nothing else from the user's files may become markup.
        pieces = first.split("`") if first.count("`") % 2 == 0 else [first]
        words = "`".join(piece if at % 2 else _MARKUP.sub(r"\\\g<0>", piece) for at, piece in enumerate(pieces))
        paragraphs += [f"*{label.capitalize()}:* {words}", "\n".join(f"    {line}" for line in code)]
    return "\n\n".join(filter(None, paragraphs))
