"""Speaks the protocol. All analysis happens on one other thread, so that messages are never held up."""

from __future__ import annotations

import asyncio
import os
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, TypeVar

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from dllint.engine.stack import run_deep
from dllint.lsp.actions import FIX_ALL, QUICK_FIX, Actions
from dllint.lsp.interim import Interim
from dllint.lsp.positions import Positions
from dllint.lsp.workspace import Document, Outdated, Snapshot, Workspace
from dllint.project.file_kinds import SETTINGS_FILES
from dllint.project.hazard import CannotFix
from dllint.version import VERSION

T = TypeVar("T")

DEBOUNCE_SECONDS = 0.1
_WATCHED = ("*.py", "*.ipynb", ".gitignore", *SETTINGS_FILES)
_REARRANGEMENTS = (
    types.TEXT_DOCUMENT_DID_OPEN,
    types.TEXT_DOCUMENT_DID_CLOSE,
    types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS,
    types.WORKSPACE_DID_CHANGE_CONFIGURATION,
)


class Server(LanguageServer):
    analysis: Workspace
    actions: Actions

    def __init__(self) -> None:
        # Whole texts are asked for, because pygls applies partial ones wrongly after a form feed.
        super().__init__("dllint", VERSION, text_document_sync_kind=types.TextDocumentSyncKind.Full)
        self._worker = ThreadPoolExecutor(max_workers=1)
        self._turn = asyncio.Lock()
        self._timer: asyncio.TimerHandle | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._pending: Snapshot | None = None
        self._running: Snapshot | None = None
        # From the last analysis that was finished.
        self._texts: dict[str, str] = {}
        self._diagnostics: dict[str, list[types.Diagnostic]] = {}
        self._slow: set[str] = set()
        self._wants_interim = False
        self._published: dict[str, tuple[int | None, list[types.Diagnostic]]] = {}
        self._problems: list[str] = []

    def begin(self) -> None:
        encoding = self.workspace.position_encoding or "utf-16"
        self.analysis = Workspace(Positions(str(getattr(encoding, "value", encoding))))
        resolved = self.capability("text_document.code_action.resolve_support.properties") or ()
        versions = bool(self.capability("workspace.workspace_edit.document_changes"))
        operations = self.capability("workspace.workspace_edit.resource_operations") or ()
        creates = versions and types.ResourceOperationKind.Create in operations
        self.actions = Actions(self.analysis, "edit" in resolved, versions, creates)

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

    def note_change(self, uri: str) -> None:
        if uri in self._slow:
            self._wants_interim = True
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

    def _start_refresh(self) -> None:
        is_slow, self._wants_interim = self._wants_interim, False
        if is_slow:
            documents = self._documents()
            self._publish(documents, self._interim(documents).moved(self._diagnostics))

        async def in_turn() -> None:
            async with self._turn:
                await self._refresh(sketch_first=is_slow)

        task = asyncio.ensure_future(in_turn())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _documents(self) -> dict[str, Document]:
        opened = self.workspace.text_documents.values()
        return {one.uri: Document(one.source, one.version, one.language_id) for one in opened}

    def _interim(self, documents: Mapping[str, Document]) -> Interim:
        return Interim(self._texts, {uri: document.text for uri, document in documents.items()})

    def _marked(self) -> dict[str, list[types.Diagnostic]]:
        return {uri: [mark.diagnostic for mark in marks] for uri, marks in self.analysis.marked.items()}

    async def _publish_sketch(self, snapshot: Snapshot) -> None:
        """Adds what the edited definitions show by themselves to the last diagnostics."""
        interim = self._interim(snapshot.documents)
        await self._in_worker(lambda: self.analysis.refresh(replace(snapshot, edited=interim.edited)))
        shown = interim.moved(self._diagnostics)
        for uri, fresh in self._marked().items():
            shown.setdefault(uri, []).extend(fresh)
        self._publish(snapshot.documents, shown)

    async def _in_worker(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._worker, run_deep, work)

    async def _refresh(self, *, sketch_first: bool = False) -> bool:
        """False where it was abandoned for a later change."""
        snapshot, self._pending = self._pending, None
        if snapshot is None:
            return True
        snapshot.documents = self._documents()
        folders = [folder.uri for folder in self.workspace.folders.values()]
        snapshot.folders = tuple(folders or filter(None, [self.workspace.root_uri]))
        self._running = snapshot
        try:
            if sketch_first:
                await self._publish_sketch(snapshot)
            await self._in_worker(lambda: self.analysis.refresh(snapshot))
        except Outdated:
            later = self._pending or Snapshot()
            self._pending = Snapshot(saved=snapshot.saved | later.saved, rescan=snapshot.rescan or later.rescan)
            return False
        finally:
            self._running = None
        self._texts = {uri: document.text for uri, document in snapshot.documents.items()}
        self._diagnostics = self._marked()
        self._slow = self.analysis.slow
        self._publish(snapshot.documents, self._diagnostics)
        for problem in self.analysis.problems:
            if problem not in self._problems:
                self.tell(types.MessageType.Error, problem)
        self._problems = self.analysis.problems
        return True

    def _publish(self, documents: Mapping[str, Document], found: Mapping[str, list[types.Diagnostic]]) -> None:
        versions = {uri: document.version for uri, document in documents.items()}
        latest = {one.uri: one.version for one in self.workspace.text_documents.values()}
        for uri in sorted({*versions, *found, *self._published}):
            state = (versions.get(uri), found.get(uri, []))
            # A text that has changed again is about to be analysed again.
            if latest.get(uri) == versions.get(uri) and self._published.get(uri) != state:
                self._published[uri] = state
                self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, state[1], state[0]))
        self._published = {uri: state for uri, state in self._published.items() if state != (None, [])}


def make_server() -> Server:
    server = Server()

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
        server.note_change(params.text_document.uri)

    @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
    def saved(params: types.DidSaveTextDocumentParams) -> None:
        server.schedule(rescan=True, saved=params.text_document.uri)

    for method in _REARRANGEMENTS:
        server.feature(method)(lambda params: server.schedule(rescan=True))

    @server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
    def changed_on_disk(params: types.DidChangeWatchedFilesParams) -> None:
        server.schedule(DEBOUNCE_SECONDS, rescan=True)

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    async def hover(params: types.HoverParams) -> types.Hover | None:
        return await server.answer(lambda: server.analysis.hover(params.text_document.uri, params.position))

    @server.feature(
        types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([QUICK_FIX, FIX_ALL], resolve_provider=True)
    )
    async def code_actions(params: types.CodeActionParams) -> list[types.CodeAction]:
        uri, only = params.text_document.uri, params.context.only
        kinds = None if only is None else [str(getattr(kind, "value", kind)) for kind in only]
        # Editors ask at every move of the cursor, so the disk is looked at only where edits may follow.
        rescan = bool(kinds) or bool(server.analysis.at(uri, params.range))
        return await server.answer(lambda: server.actions.offered(uri, params.range, kinds), rescan=rescan)

    @server.feature(types.CODE_ACTION_RESOLVE)
    async def resolve(action: types.CodeAction) -> types.CodeAction:
        try:
            return await server.answer(lambda: server.actions.resolve(action), rescan=True)
        except CannotFix as refusal:
            if action.kind != FIX_ALL:
                server.tell(types.MessageType.Warning, f"nothing was changed: {refusal}")
            return action

    return server


def serve() -> None:
    protocol, sys.stdout = sys.stdout.buffer, sys.stderr  # A stray print must not corrupt the protocol.
    make_server().start_io(sys.stdin.buffer, protocol)
    os._exit(0)  # A normal exit would wait for an analysis that nobody needs any more.
