"""An editor for the tests to talk to the server with."""

import asyncio
import re
import sys
from contextlib import asynccontextmanager

from lsprotocol import types
from pytest_lsp import client_capabilities, make_test_lsp_client
from support import write

from dllint.lsp.documents import local_path


class Editor:
    """Keeps buffers and applies edits as an editor does."""

    def __init__(self, client, root, encoding):
        self.client, self.root, self.texts, self.versions = client, root, {}, {}
        self.codec, self.unit = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2)}[encoding]

    def uri(self, name):
        """A cell's name is its notebook's, `#` and a label."""
        file, _, cell = name.partition("#")
        uri = (self.root / file).as_uri()
        return f"vscode-notebook-cell{uri.removeprefix('file')}#{cell}" if cell else uri

    def document(self, name):
        return types.TextDocumentIdentifier(self.uri(name))

    def open(self, name, text=None):
        self.texts[name] = (self.root / name).read_bytes().decode() if text is None else text
        self.versions[name] = 1
        self.client.diagnostics.pop(self.uri(name), None)
        item = types.TextDocumentItem(self.uri(name), "python", 1, self.texts[name])
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def change(self, name, text):
        self.texts[name] = text
        self.versions[name] += 1
        self.client.diagnostics.pop(self.uri(name), None)
        document = types.VersionedTextDocumentIdentifier(self.versions[name], self.uri(name))
        changes = [types.TextDocumentContentChangeWholeDocument(text)]
        if "#" in name:
            self.change_cells(name, text_content=[types.NotebookDocumentCellContentChanges(document, changes)])
        else:
            self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, changes))

    def new_cell(self, name, text):
        """It is code, unless it begins with `md:`."""
        self.texts[name], self.versions[name] = text, 1
        is_code = not text.startswith("md:")
        kind = types.NotebookCellKind.Code if is_code else types.NotebookCellKind.Markup
        item = types.TextDocumentItem(self.uri(name), "python" if is_code else "markdown", 1, text)
        return types.NotebookCell(kind, self.uri(name)), item

    def open_notebook(self, name, texts, metadata=None):
        """Its cells are labelled from 1."""
        cells, items = zip(*(self.new_cell(f"{name}#{at}", text) for at, text in enumerate(texts, 1)), strict=True)
        document = types.NotebookDocument(self.uri(name), "jupyter-notebook", 1, list(cells), metadata)
        self.client.notebook_document_did_open(types.DidOpenNotebookDocumentParams(document, list(items)))

    def change_cells(self, name, **changes):
        document = types.VersionedNotebookDocumentIdentifier(2, self.uri(name.partition("#")[0]))
        event = types.NotebookDocumentChangeEvent(cells=types.NotebookDocumentCellChanges(**changes))
        self.client.notebook_document_did_change(types.DidChangeNotebookDocumentParams(document, event))

    def save(self, name):
        (self.root / name).write_bytes(self.texts[name].encode())
        self.client.text_document_did_save(types.DidSaveTextDocumentParams(self.document(name)))

    def changed_on_disk(self, name, text):
        write(self.root, {name: text})
        event = types.FileEvent(self.uri(name), types.FileChangeType.Changed)
        self.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))

    async def shows(self, name, *codes):
        told = len(self.client.messages)

        def shown():
            diagnostics = self.client.diagnostics.get(self.uri(name))
            return None if diagnostics is None else tuple(diagnostic.code for diagnostic in diagnostics)

        await until(lambda: shown() == codes or len(self.client.messages) > told)
        assert shown() == codes, self.client.messages
        return self.client.diagnostics[self.uri(name)]

    async def actions(self, name, where, only=None, trigger=None):
        params = types.CodeActionParams(self.document(name), where, types.CodeActionContext([], only, trigger))
        return [each for each in await self.client.text_document_code_action_async(params) if not each.command]

    async def apply(self, action):
        edit = action.edit or (await self.client.code_action_resolve_async(action)).edit
        changes = dict(edit.changes or {})
        for change in edit.document_changes or ():
            if isinstance(change, types.CreateFile):
                self.open(change.uri.partition(f"{self.root.as_posix()}/")[2], "")
            else:
                changes[change.text_document.uri] = change.edits
        for uri, edits in changes.items():
            name = uri.partition(f"{self.root.as_posix()}/")[2]
            if name not in self.texts:
                self.open(name)
            text = self.texts[name]
            for one in reversed(edits):
                start, end = (self.offset(name, position) for position in (one.range.start, one.range.end))
                text = text[:start] + one.new_text + text[end:]
            self.change(name, text)

    async def lenses(self, name):
        return list(await self.client.text_document_code_lens_async(types.CodeLensParams(self.document(name))))

    async def page(self, command):
        """The file that a command makes the editor show."""
        await self.client.workspace_execute_command_async(
            types.ExecuteCommandParams(command.command, command.arguments)
        )
        await until(lambda: self.client.shown_documents)
        return local_path(self.client.shown_documents.pop().uri)

    def offset(self, name, position):
        text = self.texts[name]
        start = [0, *(end.end() for end in re.finditer(r"\r\n|\r|\n", text))][position.line]
        return start + len(text[start:].encode(self.codec)[: position.character * self.unit].decode(self.codec))

    def marked(self, name, diagnostic):
        return self.texts[name][self.offset(name, diagnostic.range.start) : self.offset(name, diagnostic.range.end)]


async def until(condition):
    for _ in range(3000):
        if condition():
            return
        await asyncio.sleep(0.01)


@asynccontextmanager
async def editing(
    root, files, client_name="neovim", folders=("",), encoding="utf-16", slow_seconds=600, long_steps=10**9
):
    write(root, files)
    client = make_test_lsp_client()
    client.feature(types.CLIENT_REGISTER_CAPABILITY)(lambda params: None)
    client.feature(types.WORKSPACE_CODE_LENS_REFRESH)(lambda params: None)
    # With the time fixed, what is published does not depend on the machine's speed.
    start = (
        "import dllint.cli, dllint.lsp.server as server, dllint.analysis.supply as supply;"
        f"server.SLOW_SECONDS, supply.LONG_ANALYSIS = {slow_seconds}, {long_steps}; dllint.cli.main(['lsp'])"
    )
    await client.start_io(sys.executable, "-c", start)
    capabilities = client_capabilities(client_name) if client_name else types.ClientCapabilities()
    capabilities.general = types.GeneralClientCapabilities(position_encodings=[encoding])
    listed = [types.WorkspaceFolder((root / name).as_uri(), name) for name in folders]
    await client.initialize_session(types.InitializeParams(capabilities, workspace_folders=listed))
    try:
        yield Editor(client, root, encoding)
    finally:
        await client.shutdown_session()
        await client.stop()
