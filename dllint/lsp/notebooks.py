"""The notebooks that are open in the editor, kept up to date cell by cell."""

from __future__ import annotations

import json
from typing import Any

from lsprotocol import types

from dllint.lsp.documents import Document, Notebook
from dllint.lsp.positions import Positions

# Cells of every kind are asked for, so that they have the numbers that the command gives them.
SYNC_OPTIONS = types.NotebookDocumentSyncOptions(
    [types.NotebookDocumentFilterWithNotebook(types.NotebookDocumentFilterPattern("**/*.ipynb"))], save=True
)


class OpenNotebooks:
    """Editors send partial changes of cells even to a server that asks for whole texts, and pygls drops those."""

    def __init__(self, positions: Positions) -> None:
        self.cells: dict[str, Document] = {}
        self._positions = positions
        self._notebooks: dict[str, types.NotebookDocument] = {}

    def open(self, params: types.DidOpenNotebookDocumentParams) -> None:
        self._notebooks[params.notebook_document.uri] = params.notebook_document
        for item in params.cell_text_documents:
            self.cells[item.uri] = Document(item.text, item.version, item.language_id)

    def close(self, params: types.DidCloseNotebookDocumentParams) -> None:
        notebook = self._notebooks.pop(params.notebook_document.uri, None)
        for cell in notebook.cells if notebook else ():
            self.cells.pop(cell.document, None)

    def change(self, params: types.DidChangeNotebookDocumentParams) -> None:
        if (notebook := self._notebooks.get(params.notebook_document.uri)) is None:
            return
        if params.change.metadata is not None:
            notebook.metadata = params.change.metadata
        if (changes := params.change.cells) is None:
            return
        if changes.structure:
            self._rearrange(notebook, changes.structure)
        updated = {cell.document: cell for cell in changes.data or ()}
        notebook.cells = [updated.get(cell.document, cell) for cell in notebook.cells]
        for edited in changes.text_content or ():
            if cell := self.cells.get(edited.document.uri):
                text = self._positions.changed(cell.text, edited.changes)
                self.cells[edited.document.uri] = Document(text, edited.document.version, cell.language)

    def snapshot(self) -> dict[str, Notebook]:
        return {
            uri: Notebook(self._as_json(notebook), tuple(cell.document for cell in notebook.cells))
            for uri, notebook in self._notebooks.items()
        }

    def _rearrange(self, notebook: types.NotebookDocument, change: types.NotebookDocumentCellChangeStructure) -> None:
        start, end = change.array.start, change.array.start + change.array.delete_count
        notebook.cells = [*notebook.cells[:start], *(change.array.cells or ()), *notebook.cells[end:]]
        # A cell whose language changes is closed and opened in one message.
        for closed in change.did_close or ():
            self.cells.pop(closed.uri, None)
        for item in change.did_open or ():
            self.cells[item.uri] = Document(item.text, item.version, item.language_id)

    def _as_json(self, notebook: types.NotebookDocument) -> str:
        cells = []
        for cell in notebook.cells:
            text, _, language = self.cells.get(cell.document, Document("", None, None))
            is_python = cell.kind == types.NotebookCellKind.Code and language == "python"
            kind, source = ("code", text) if is_python else ("raw", "")
            cells.append({"cell_type": kind, "metadata": _as_saved(cell.metadata), "source": source})
        return json.dumps({"cells": cells, "metadata": _as_saved(notebook.metadata), "nbformat": 4})


def cell_texts(notebook_json: str) -> list[str]:
    """Of a notebook that was made here, also after fixes."""
    return [cell["source"] for cell in json.loads(notebook_json)["cells"]]


def _as_saved(metadata: Any) -> dict[str, Any]:
    """VS Code keeps the file's own metadata under a key of that name."""
    inner = metadata.get("metadata", metadata) if isinstance(metadata, dict) else None
    return inner if isinstance(inner, dict) else {}
