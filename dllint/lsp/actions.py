"""Quick fixes, fixing a whole file, and ignoring a finding."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from lsprotocol import types

from dllint.engine.fixing import Fixer
from dllint.engine.rewrites import offer
from dllint.lsp.notebooks import cell_texts
from dllint.lsp.session import Session
from dllint.lsp.workspace import ShownFinding, Workspace
from dllint.project.disk import is_writable
from dllint.project.files import Project
from dllint.project.hazard import CannotFix, Rewrite
from dllint.project.lexing import can_end_in_comment, comments
from dllint.project.source import Source
from dllint.project.span import Span
from dllint.project.suppression_comments import OWN

FIX_ALL = "source.fixAll.dllint"
QUICK_FIX = types.CodeActionKind.QuickFix.value
OPEN_RULE = "dllint.openRule"
_STALE = "the file has changed since the fix was offered"


@dataclass(frozen=True)
class Actions:
    """Checking a fix takes a fresh analysis, so it is put off until the fix is chosen, where the editor allows that."""

    workspace: Workspace
    resolves_edits: bool
    versions_edits: bool
    creates_files: bool
    shows_pages: bool

    def offered(self, uri: str, where: types.Range, context: types.CodeActionContext) -> list[types.CodeAction]:
        only = [str(getattr(kind, "value", kind)) for kind in context.only or ()]

        def wanted(kind: str) -> bool:
            return not only or any(f"{kind}.".startswith(f"{prefix}.") for prefix in only)

        here = [shown for shown in self.workspace.at(uri, where) if shown.session.is_current(_file(shown))]
        fixes = [action for shown in here for action in self._quick_fix(uri, shown)] if wanted(QUICK_FIX) else []
        actions = list(fixes)
        if wanted(QUICK_FIX):
            actions += (action for shown in here for action in self._ignore(shown))
            actions += map(_open_rule, dict.fromkeys(shown.finding.code for shown in here) if self.shows_pages else ())
        if only and wanted(FIX_ALL):
            offers_all = bool(self._in_file(uri)) and not self._is_repeat_on_save(uri, context)
        else:
            offers_all = wanted(FIX_ALL) and any(action.is_preferred for action in fixes)
        if offers_all:
            actions.append(types.CodeAction("dllint: apply all safe fixes", FIX_ALL, data={"uri": uri}))
        return actions if self.resolves_edits and only != [FIX_ALL] else list(self._resolved(actions))

    def resolve(self, action: types.CodeAction) -> types.CodeAction:
        """Raises CannotFix."""
        if action.edit is not None or not isinstance(action.data, dict):
            return action
        findings = self._in_file(action.data.get("uri", ""))
        if action.kind != FIX_ALL:
            findings = [shown for shown in findings if action.data == _identity(action.data["uri"], shown)]
        if not findings:
            raise CannotFix(_STALE)
        session, found = findings[0].session, findings[0].found
        veto = partial(self._veto, session)
        fixer = session.fix_all(_file(findings[0]), veto) if action.kind == FIX_ALL else session.fix_one(found, veto)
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

    def _quick_fix(self, uri: str, shown: ShownFinding) -> Iterator[types.CodeAction]:
        rewrite = offer(shown.session.survey, shown.found, partial(self._veto, shown.session))
        if isinstance(rewrite, Rewrite):
            yield types.CodeAction(
                f"{shown.found.rule.code}: {rewrite.message}{'' if rewrite.safe else ' (unsafe)'}",
                QUICK_FIX,
                diagnostics=[shown.diagnostic],
                is_preferred=rewrite.safe,
                data=_identity(uri, shown),
            )

    def _ignore(self, shown: ShownFinding) -> Iterator[types.CodeAction]:
        (file, start, end), code = shown.found.hazard.span, shown.found.rule.code
        if not shown.session.project.is_python(file) or shown.found.rule.audits_suppressions:
            return
        source = shown.session.source(file)
        rows = (source.row(start), source.row(max(start, end - 1)))
        if insertion := next(filter(None, (_ignore_comment(source, row, code) for row in rows)), None):
            offset, text = insertion
            if where := self.workspace.location(shown.session, Span(file, offset, offset)):
                edit = self._edit({where.uri: [types.TextEdit(where.range, text)]}, [])
                yield types.CodeAction(f"{code}: ignore on this line", QUICK_FIX, [shown.diagnostic], edit=edit)

    def _cells_around(self, uri: str) -> tuple[str, ...]:
        """All the cells of this cell's notebook, or just the URI where it is a file's."""
        return next((each.cells for each in self.workspace.snapshot.notebooks.values() if uri in each.cells), (uri,))

    def _in_file(self, uri: str) -> list[ShownFinding]:
        findings = (shown for cell in self._cells_around(uri) for shown in self.workspace.shown.get(cell, ()))
        return [shown for shown in findings if shown.session.is_current(_file(shown))]

    def _is_repeat_on_save(self, uri: str, context: types.CodeActionContext) -> bool:
        """On saving a notebook, VS Code asks for every cell at once. The first cell's answer covers them all."""
        cells, documents = self._cells_around(uri), self.workspace.snapshot.documents
        first = next((cell for cell in cells if cell in documents and documents[cell].language == "python"), uri)
        return context.trigger_kind == types.CodeActionTriggerKind.Automatic and uri != first

    def _veto(self, session: Session, file: str) -> str | None:
        if not session.is_current(file):
            return "has a syntax error"
        if not session.project.exists(file) and not self.creates_files:
            return "would have to be created, which this editor cannot do"
        return None if file in session.buffers or is_writable(str(session.root / file)) else "is read-only"

    def _edit_of(self, session: Session, fixer: Fixer) -> types.WorkspaceEdit:
        edits, created, fixed, positions = {}, [], fixer.survey.project, self.workspace.positions
        for file in sorted(fixer.touched):
            # The buffer may have been opened through a symbolic link.
            name = next((name for name in session.project.names_of(file) if name in session.buffers), file)
            uri = self.workspace.uri(session, name)
            if cells := self.workspace.cells(session, name):
                before, after = (cell_texts(str(each.content(file))) for each in (session.project, fixed))
                for cell, old, new in zip(cells, before, after, strict=True):
                    if old != new:
                        edits[cell] = positions.edits(Source(file, old), Source(file, new))
            else:
                edits[uri] = positions.edits(_as_text(session.project, file), _as_text(fixed, file))
            if not session.project.exists(file):
                created.append(uri)
        return self._edit(edits, created)

    def _edit(self, edits: dict[str, list[types.TextEdit]], created: list[str]) -> types.WorkspaceEdit:
        if not self.versions_edits:
            return types.WorkspaceEdit(changes=dict(edits))
        versions = {uri: document.version for uri, document in self.workspace.snapshot.documents.items()}
        changes = [
            types.TextDocumentEdit(types.OptionalVersionedTextDocumentIdentifier(uri, versions.get(uri)), listed)
            for uri, listed in edits.items()
        ]
        return types.WorkspaceEdit(document_changes=[*(types.CreateFile(uri) for uri in created), *changes])


def _open_rule(code: str) -> types.CodeAction:
    title = f"{code}: open the rule's page"
    return types.CodeAction(title, QUICK_FIX, command=types.Command(title, OPEN_RULE, arguments=[code]))


def _file(shown: ShownFinding) -> str:
    return shown.found.hazard.span.file


def _identity(uri: str, shown: ShownFinding) -> dict[str, object]:
    _, start, end = shown.found.hazard.span
    return {"uri": uri, "code": shown.found.rule.code, "start": start, "end": end}


def _as_text(project: Project, file: str) -> Source:
    """The file as a text editor has it, which for a closed notebook is its JSON."""
    content = project.content(file)
    if isinstance(content, OSError):
        return Source(file, "")
    if file.endswith(".ipynb") and isinstance(content, bytes):
        return Source(file, content.decode("utf-8-sig"))
    return project.source(file)


def _ignore_comment(source: Source, row: int, code: str) -> tuple[int, str] | None:
    """What to insert where. None for a magic, and for a line that ends in a backslash or inside a string."""
    start = source.line_starts[row - 1]
    end = start + len(source.line(row))
    if source.text[start:end] != source.written[start:end] or not can_end_in_comment(source.text, end):
        return None
    for comment in comments(source.text):
        own = OWN.search(source.text, comment.start(), end) if comment.end() == end else None
        if own and own["rules"] and not own["file"]:
            return own.end("rules"), f", {code}"
    return end, f"  # dllint: ignore[{code}]"
