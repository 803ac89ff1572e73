"""Speaks the protocol. All analysis happens on one other thread, so that messages are never held up."""

from __future__ import annotations

import asyncio
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from dllint.engine.selection import named_rule, unknown_rule
from dllint.engine.stack import run_deep
from dllint.lsp.actions import FIX_ALL, OPEN_RULE, QUICK_FIX, Actions
from dllint.lsp.documents import Document, Outdated, Snapshot
from dllint.lsp.lenses import SHOW_LOADER, lenses, loader_page
from dllint.lsp.line_moves import LineMoves
from dllint.lsp.notebooks import SYNC_OPTIONS, OpenNotebooks
from dllint.lsp.pages import Pages
from dllint.lsp.positions import Positions
from dllint.lsp.workspace import Workspace
from dllint.project.file_kinds import CONFIG_SUFFIXES, PYTHON_SUFFIXES
from dllint.project.hazard import CannotFix
from dllint.registry import all_rules
from dllint.report.rule_page import markdown
from dllint.version import VERSION

T = TypeVar("T")

DEBOUNCE_SECONDS = 0.1
# Once an analysis has taken this long, the last diagnostics are shown on the lines that they have moved to.
SLOW_SECONDS = 0.1
LIST_RULES = "dllint.listRules"
_WATCHED = (
    *(f"*{suffix}" for suffix in (*PYTHON_SUFFIXES, *CONFIG_SUFFIXES)),
    *("*akefile*", "Dockerfile*", "Containerfile*", "*requirements*", "setup.cfg", ".gitignore"),
)
_RESCANNING_EVENTS = (
    types.TEXT_DOCUMENT_DID_OPEN,
    types.TEXT_DOCUMENT_DID_CLOSE,
    types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS,
    types.WORKSPACE_DID_CHANGE_CONFIGURATION,
)


class Server(LanguageServer):
    analysis: Workspace
    actions: Actions
    notebooks: OpenNotebooks

    def __init__(self) -> None:
        # Whole texts are asked for, because pygls applies partial ones wrongly after a form feed.
        whole_texts = types.TextDocumentSyncKind.Full
        super().__init__("dllint", VERSION, text_document_sync_kind=whole_texts, notebook_document_sync=SYNC_OPTIONS)
        self.pages = Pages()
        self._worker = ThreadPoolExecutor(max_workers=1)
        self._turn = asyncio.Lock()
        self._timer: asyncio.TimerHandle | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._pending: Snapshot | None = None
        self._running: Snapshot | None = None
        # From the last analysis that was finished, and from later ones as far as they came.
        self._texts: dict[str, str] = {}
        self._diagnostics: dict[str, list[types.Diagnostic]] = {}
        self._published: dict[str, tuple[int | None, list[types.Diagnostic]]] = {}
        self._problems: list[str] = []

    def begin(self) -> None:
        encoding = self.workspace.position_encoding or "utf-16"
        positions = Positions(str(getattr(encoding, "value", encoding)))
        loop = asyncio.get_running_loop()

        def show_early(uri: str, diagnostic: types.Diagnostic) -> None:
            loop.call_soon_threadsafe(self._publish_early, self.analysis.snapshot, uri, diagnostic)

        self.analysis, self.notebooks = Workspace(positions, show_early), OpenNotebooks(positions)
        resolved = self.capability("text_document.code_action.resolve_support.properties") or ()
        versions = bool(self.capability("workspace.workspace_edit.document_changes"))
        operations = self.capability("workspace.workspace_edit.resource_operations") or ()
        self.actions = Actions(
            self.analysis,
            resolves_edits="edit" in resolved,
            versions_edits=versions,
            creates_files=versions and types.ResourceOperationKind.Create in operations,
            shows_pages=bool(self.capability("window.show_document.support")),
        )

    def capability(self, path: str) -> Any:
        """What the editor has declared under a dotted name, or None."""
        declared: object = self.client_capabilities
        for name in path.split("."):
            declared = getattr(declared, name, None)
        return declared

    def schedule(self, delay: float = 0.0, *, rescan: bool = False, saved: str | None = None) -> None:
        self._pending = self._pending or Snapshot()
        self._pending.rescan |= rescan
        if saved is not None:
            self._pending.saved.add(saved)
            self._published.pop(saved, None)
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(delay, self._start_refresh)

    def note_change(self) -> None:
        if self._running:
            self._running.is_outdated = True
        self.schedule(DEBOUNCE_SECONDS)

    async def answer(self, question: Callable[[], T], *, rescan: bool = False) -> T:
        """Brings the analysis up to date first. A request that is cancelled must not cut that short."""
        if rescan:
            self.schedule(rescan=True)

        async def in_turn() -> T:
            async with self._turn:
                while not await self._refresh():
                    pass
                return await self._in_worker(question)

        return await asyncio.shield(in_turn())

    def tell(self, kind: types.MessageType, message: str) -> None:
        self.window_show_message(types.ShowMessageParams(kind, f"dllint: {message}"))

    def show_page(self, name: str, text: str) -> None:
        if self.actions.shows_pages:
            self.window_show_document(types.ShowDocumentParams(self.pages.uri(name, text), take_focus=True))
        else:
            self.tell(types.MessageType.Info, text)

    def _start_refresh(self) -> None:
        async def in_turn() -> None:
            if_slow = asyncio.get_running_loop().call_later(SLOW_SECONDS, self._publish_moved)
            async with self._turn:
                await self._refresh()
            if_slow.cancel()

        task = asyncio.ensure_future(in_turn())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _documents(self) -> dict[str, Document]:
        opened = self.workspace.text_documents.values()
        return {one.uri: Document(one.source, one.version, one.language_id) for one in opened} | self.notebooks.cells

    def _publish_moved(self) -> None:
        documents = self._documents()
        texts = {uri: document.text for uri, document in documents.items()}
        edited = {uri for uri, text in texts.items() if self._texts.get(uri, text) != text}
        moved = LineMoves(self._texts, texts).moved(self._diagnostics)
        self._publish(documents, moved, edited)

    def _publish_early(self, snapshot: Snapshot, uri: str, diagnostic: types.Diagnostic) -> None:
        """It joins the last diagnostics, so that it stays if a further change abandons its analysis."""
        texts = {uri: document.text for uri, document in snapshot.documents.items()}
        self._texts, self._diagnostics = texts, LineMoves(self._texts, texts).moved(self._diagnostics)
        shown = self._diagnostics.setdefault(uri, [])
        if all((each.code, each.range) != (diagnostic.code, diagnostic.range) for each in shown):
            shown.append(diagnostic)
            self._publish(snapshot.documents, self._diagnostics, [uri])

    async def _in_worker(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._worker, run_deep, work)

    async def _refresh(self) -> bool:
        """False where it was abandoned for a later change."""
        snapshot, self._pending = self._pending, None
        if snapshot is None:
            return True
        snapshot.documents, snapshot.notebooks = self._documents(), self.notebooks.snapshot()
        folders = [folder.uri for folder in self.workspace.folders.values()]
        snapshot.folders = tuple(folders or filter(None, [self.workspace.root_uri]))
        self._running = snapshot
        try:
            await self._in_worker(lambda: self.analysis.refresh(snapshot))
        except Outdated:
            later = self._pending or Snapshot()
            self._pending = Snapshot(saved=snapshot.saved | later.saved, rescan=snapshot.rescan or later.rescan)
            return False
        finally:
            # Requests may analyse more of this snapshot, and are always answered.
            self._running, snapshot.is_outdated = None, False
        self._texts = {uri: document.text for uri, document in snapshot.documents.items()}
        self._diagnostics = {uri: [each.diagnostic for each in shown] for uri, shown in self.analysis.shown.items()}
        self._publish(
            snapshot.documents, self._diagnostics, {*snapshot.documents, *self._diagnostics, *self._published}
        )
        if self.capability("workspace.code_lens.refresh_support"):
            self.workspace_code_lens_refresh(None)
        for problem in self.analysis.problems:
            if problem not in self._problems:
                self.tell(types.MessageType.Error, problem)
        self._problems = self.analysis.problems
        return True

    def _publish(
        self, documents: Mapping[str, Document], found: Mapping[str, list[types.Diagnostic]], uris: Iterable[str]
    ) -> None:
        versions = {uri: document.version for uri, document in documents.items()}
        latest = {uri: document.version for uri, document in self._documents().items()}
        for uri in sorted(uris):
            state = (versions.get(uri), found.get(uri, []))
            # A text that has changed again is about to be analysed again.
            if latest.get(uri) == versions.get(uri) and self._published.get(uri) != state:
                self._published[uri] = state
                self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, state[1], state[0]))
        self._published = {uri: state for uri, state in self._published.items() if state != (None, [])}


def make_server() -> Server:
    server = Server()
    _follow_files(server)
    _follow_notebooks(server)
    _answer_requests(server)
    return server


def _follow_files(server: Server) -> None:
    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        server.begin()

    @server.feature(types.INITIALIZED)
    def initialized(params: types.InitializedParams) -> None:
        if server.capability("workspace.did_change_watched_files.dynamic_registration"):
            watchers = [types.FileSystemWatcher(f"**/{name}") for name in _WATCHED]
            options = types.DidChangeWatchedFilesRegistrationOptions(watchers)
            registration = types.Registration("dllint-files", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
            server.client_register_capability(types.RegistrationParams([registration]))

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def changed(params: types.DidChangeTextDocumentParams) -> None:
        server.note_change()

    @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
    def saved(params: types.DidSaveTextDocumentParams) -> None:
        server.schedule(rescan=True, saved=params.text_document.uri)

    for method in _RESCANNING_EVENTS:
        server.feature(method)(lambda params: server.schedule(rescan=True))

    @server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
    def changed_on_disk(params: types.DidChangeWatchedFilesParams) -> None:
        server.schedule(DEBOUNCE_SECONDS, rescan=True)


def _follow_notebooks(server: Server) -> None:
    # OpenNotebooks takes the place of pygls's own record of them.
    for method in (
        types.NOTEBOOK_DOCUMENT_DID_OPEN,
        types.NOTEBOOK_DOCUMENT_DID_CHANGE,
        types.NOTEBOOK_DOCUMENT_DID_CLOSE,
    ):
        del server.protocol.fm.builtin_features[method]

    @server.feature(types.NOTEBOOK_DOCUMENT_DID_OPEN)
    def opened(params: types.DidOpenNotebookDocumentParams) -> None:
        server.notebooks.open(params)
        server.schedule(rescan=True)

    @server.feature(types.NOTEBOOK_DOCUMENT_DID_CHANGE)
    def changed(params: types.DidChangeNotebookDocumentParams) -> None:
        server.notebooks.change(params)
        server.note_change()

    @server.feature(types.NOTEBOOK_DOCUMENT_DID_SAVE)
    def saved(params: types.DidSaveNotebookDocumentParams) -> None:
        server.schedule(rescan=True, saved=params.notebook_document.uri)

    @server.feature(types.NOTEBOOK_DOCUMENT_DID_CLOSE)
    def closed(params: types.DidCloseNotebookDocumentParams) -> None:
        server.notebooks.close(params)
        server.schedule(rescan=True)


def _answer_requests(server: Server) -> None:
    @server.feature(types.TEXT_DOCUMENT_HOVER)
    async def hover(params: types.HoverParams) -> types.Hover | None:
        return await server.answer(lambda: server.analysis.hover(params.text_document.uri, params.position))

    @server.feature(
        types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([QUICK_FIX, FIX_ALL], resolve_provider=True)
    )
    async def code_actions(params: types.CodeActionParams) -> list[types.CodeAction]:
        uri, context = params.text_document.uri, params.context
        # Editors ask at every move of the cursor, so the disk is looked at only where edits may follow.
        rescan = bool(context.only) or bool(server.analysis.at(uri, params.range))
        return await server.answer(lambda: server.actions.offered(uri, params.range, context), rescan=rescan)

    @server.feature(types.CODE_ACTION_RESOLVE)
    async def resolve(action: types.CodeAction) -> types.CodeAction:
        try:
            return await server.answer(lambda: server.actions.resolve(action), rescan=True)
        except CannotFix as refusal:
            if action.kind != FIX_ALL:
                server.tell(types.MessageType.Warning, f"nothing was changed: {refusal}")
            return action

    @server.feature(types.TEXT_DOCUMENT_CODE_LENS)
    async def code_lenses(params: types.CodeLensParams) -> list[types.CodeLens]:
        return await server.answer(lambda: lenses(server.analysis, params.text_document.uri))

    @server.command(SHOW_LOADER)
    async def show_loader(uri: str, line: int) -> None:
        if page := await server.answer(lambda: loader_page(server.analysis, uri, line)):
            server.show_page("loader.txt", page)

    @server.command(OPEN_RULE)
    def open_rule(code: str) -> None:
        if rule := named_rule(code):
            server.show_page(f"{rule.code}.md", markdown(rule))
        else:
            server.tell(types.MessageType.Error, unknown_rule(code))

    @server.command(LIST_RULES)
    def list_rules() -> list[dict[str, str]]:
        return [{"code": rule.code, "name": rule.name, "summary": rule.summary()} for rule in all_rules()]


def serve() -> None:
    protocol, sys.stdout = sys.stdout.buffer, sys.stderr  # A stray print must not corrupt the protocol.
    server = make_server()
    server.start_io(sys.stdin.buffer, protocol)
    server.pages.remove()
    os._exit(0)  # A normal exit would wait for an analysis that nobody needs any more.
