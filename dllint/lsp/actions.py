"""Quick fixes, fixing a whole file, and ignoring a finding."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from lsprotocol import types

from dllint.engine.fixing import Fixer
from dllint.engine.rewrites import offer
from dllint.lsp.session import Session
from dllint.lsp.workspace import Marked, Workspace
from dllint.project.disk import is_writable
from dllint.project.files import Project
from dllint.project.hazard import CannotFix, Rewrite
from dllint.project.lexing import can_end_in_comment, comments
from dllint.project.source import Source
from dllint.project.suppression_comments import OWN

FIX_ALL = "source.fixAll.dllint"
QUICK_FIX = types.CodeActionKind.QuickFix.value
_STALE = "the file has changed since the fix was offered"


@dataclass(frozen=True)
class Actions:
    """Checking a fix takes a fresh analysis, so it is put off until the fix is chosen, where the editor allows that."""

    workspace: Workspace
    resolves_edits: bool
    versions_edits: bool
    creates_files: bool

    def offered(self, uri: str, where: types.Range, only: Sequence[str] | None) -> list[types.CodeAction]:
        def wanted(kind: str) -> bool:
            return not only or any(f"{kind}.".startswith(f"{prefix}.") for prefix in only)

        marks = [mark for mark in self.workspace.marked.get(uri, ()) if mark.session.is_current(_file(mark))]
        here = [mark for mark in self.workspace.at(uri, where) if mark in marks]
        fixes = [action for mark in here for action in self._quick_fix(uri, mark)] if wanted(QUICK_FIX) else []
        actions = list(fixes)
        if wanted(QUICK_FIX):
            actions += (action for mark in here for action in self._ignore(uri, mark))
        if wanted(FIX_ALL) and (marks if only else any(action.is_preferred for action in fixes)):
            actions.append(types.CodeAction("dllint: apply all safe fixes", FIX_ALL, data={"uri": uri}))
        return actions if self.resolves_edits and only != [FIX_ALL] else list(self._resolved(actions))

    def resolve(self, action: types.CodeAction) -> types.CodeAction:
        """Raises CannotFix."""
        if action.edit is not None or not isinstance(action.data, dict):
            return action
        marks = self.workspace.marked.get(action.data.get("uri", ""), [])
        if action.kind != FIX_ALL:
            marks = [mark for mark in marks if action.data == _handle(action.data["uri"], mark)]
        if not marks:
            raise CannotFix(_STALE)
        session, found = marks[0].session, marks[0].found
        veto = partial(self._veto, session)
        fixer = session.fix_all(_file(marks[0]), veto) if action.kind == FIX_ALL else session.fix_one(found, veto)
        if fixer is None or not fixer.fixed:
            cause = fixer and action.kind != FIX_ALL and fixer.offer(found)
            raise CannotFix(cause if isinstance(cause, str) else "there is no safe fix in this file")
        action.edit = self._edit_of(session, fixer)
        return action

    def _resolved(self, actions: list[types.CodeAction]) -> Iterator[types.CodeAction]:
        for action in actions:
            try:
                yield self.resolve(action)
            except CannotFix:
                continue

    def _quick_fix(self, uri: str, mark: Marked) -> Iterator[types.CodeAction]:
        rewrite = offer(mark.session.survey, mark.found, partial(self._veto, mark.session))
        if isinstance(rewrite, Rewrite):
            yield types.CodeAction(
                f"{mark.found.rule.code}: {rewrite.message}{'' if rewrite.safe else ' (unsafe)'}",
                QUICK_FIX,
                diagnostics=[mark.diagnostic],
                is_preferred=rewrite.safe,
                data=_handle(uri, mark),
            )

    def _ignore(self, uri: str, mark: Marked) -> Iterator[types.CodeAction]:
        (file, start, end), code = mark.found.hazard.span, mark.found.rule.code
        source = mark.session.survey.source(file)
        rows = (source.row(start), source.row(max(start, end - 1)))
        if insertion := next(filter(None, (_ignore_comment(source, row, code) for row in rows)), None):
            offset, text = insertion
            edit = types.TextEdit(self.workspace.positions.range(source, offset, offset), text)
            title = f"{code}: ignore on this line"
            yield types.CodeAction(title, QUICK_FIX, diagnostics=[mark.diagnostic], edit=self._edit({uri: [edit]}, []))

    def _veto(self, session: Session, file: str) -> str | None:
        if not session.is_current(file):
            return "has a syntax error"
        if not session.project.exists(file) and not self.creates_files:
            return "would have to be created, which this editor cannot do"
        return None if file in session.buffers or is_writable(str(session.root / file)) else "is read-only"

    def _edit_of(self, session: Session, fixer: Fixer) -> types.WorkspaceEdit:
        edits, created = {}, []
        for file in sorted(fixer.touched):
            # The buffer may have been opened through a symbolic link.
            name = next((name for name in session.project.names_of(file) if name in session.buffers), file)
            uri = self.workspace.uri(session, name)
            edits[uri] = self.workspace.positions.edits(
                _shown(session.project, file), _shown(fixer.survey.project, file)
            )
            if not session.project.exists(file):
                created.append(uri)
        return self._edit(edits, created)

    def _edit(self, edits: dict[str, list[types.TextEdit]], created: list[str]) -> types.WorkspaceEdit:
        if not self.versions_edits:
            return types.WorkspaceEdit(changes=dict(edits))
        versions = {uri: document.version for uri, document in self.workspace.documents.items()}
        changes = [
            types.TextDocumentEdit(types.OptionalVersionedTextDocumentIdentifier(uri, versions.get(uri)), listed)
            for uri, listed in edits.items()
        ]
        return types.WorkspaceEdit(document_changes=[*(types.CreateFile(uri) for uri in created), *changes])


def _file(mark: Marked) -> str:
    return mark.found.hazard.span.file


def _handle(uri: str, mark: Marked) -> dict[str, object]:
    _, start, end = mark.found.hazard.span
    return {"uri": uri, "code": mark.found.rule.code, "start": start, "end": end}


def _shown(project: Project, file: str) -> Source:
    """The file as a text editor has it, which for a notebook is its JSON."""
    content = project.content(file)
    if isinstance(content, OSError):
        return Source(file, "")
    if file.endswith(".ipynb") and isinstance(content, bytes):
        return Source(file, content.decode("utf-8-sig"))
    return project.source(file)


def _ignore_comment(source: Source, row: int, code: str) -> tuple[int, str] | None:
    """What to insert where. None for a line that ends in a backslash or inside a string."""
    start = source.line_starts[row - 1]
    end = start + len(source.line(row))
    if not can_end_in_comment(source.text, end):
        return None
    for comment in comments(source.text):
        own = OWN.search(source.text, comment.start(), end) if comment.end() == end else None
        if own and own["rules"] and not own["file"]:
            return own.end("rules"), f", {code}"
    return end, f"  # dllint: ignore[{code}]"
