import json

from lsp_editor import editing, until
from lsprotocol import types
from support import TWO_FILES, notebook

FIX_ALL = "source.fixAll.dllint"
SETTINGS = {"pyproject.toml": '[tool.dllint]\nignore = ["DLL401"]\n'}
CELLS = [
    "md:# Tones",
    "%pip install torch\nfrom torch.utils.data import DataLoader",
    "title = '\U0001f525'; loader = DataLoader([1, 2], num_workers=0, persistent_workers=True)",
    "for batch in loader:\n    print(batch)",
]
START = types.Range(types.Position(0, 0), types.Position(0, 0))


def in_vscode(folder, files=None):
    return editing(folder, SETTINGS | {"study.ipynb": notebook("saved = 1")} | (files or {}), "visual-studio-code")


async def test_a_finding_in_a_cell_with_its_fixes(tmp_path):
    async with in_vscode(tmp_path) as editor:
        editor.open_notebook("study.ipynb", CELLS)
        [diagnostic] = await editor.shows("study.ipynb#3", "DLL701")
        assert editor.marked("study.ipynb#3", diagnostic) == "persistent_workers=True"

        assert [lens.command.title for lens in await editor.lenses("study.ipynb#3")] == ["0 workers, 1 finding"]
        assert await editor.lenses("study.ipynb#2") == []

        fix, ignore, *_ = await editor.actions("study.ipynb#3", diagnostic.range)
        await editor.apply(fix)
        await editor.shows("study.ipynb#3")
        assert editor.texts["study.ipynb#3"] == CELLS[2].replace(", persistent_workers=True", "")

        editor.change("study.ipynb#3", CELLS[2])
        await editor.shows("study.ipynb#3", "DLL701")
        await editor.apply(ignore)
        await editor.shows("study.ipynb#3")
        assert editor.texts["study.ipynb#3"] == CELLS[2] + "  # dllint: ignore[DLL701]"
        assert json.loads((tmp_path / "study.ipynb").read_text())["cells"][0]["source"] == ["saved = 1"]


async def test_typing_in_cells_and_rearranging_them(tmp_path):
    async with in_vscode(tmp_path) as editor:
        editor.open_notebook("study.ipynb", CELLS)
        await editor.shows("study.ipynb#3", "DLL701")

        def type_count(count, version):
            column = CELLS[2].index("=0") + 2  # The emoji counts twice.
            where = types.Range(types.Position(0, column), types.Position(0, column + 1))
            document = types.VersionedTextDocumentIdentifier(version, editor.uri("study.ipynb#3"))
            change = types.TextDocumentContentChangePartial(where, count)
            editor.change_cells(
                "study.ipynb", text_content=[types.NotebookDocumentCellContentChanges(document, [change])]
            )

        type_count("2", 2)
        await editor.shows("study.ipynb#3")
        type_count("0", 3)
        await editor.shows("study.ipynb#3", "DLL701")

        # A half-typed cell on top leaves the finding in its own cell.
        cell, item = editor.new_cell("study.ipynb#new", "def half(")
        added = types.NotebookDocumentCellChangeStructure(types.NotebookCellArrayChange(0, 0, [cell]), [item])
        editor.change_cells("study.ipynb", structure=added)
        await until(lambda: editor.uri("study.ipynb#new") in editor.client.diagnostics)
        [diagnostic] = await editor.shows("study.ipynb#3", "DLL701")
        assert editor.marked("study.ipynb#3", diagnostic) == "persistent_workers=True"

        closed = [editor.document("study.ipynb#3")]
        removed = types.NotebookDocumentCellChangeStructure(types.NotebookCellArrayChange(3, 1), did_close=closed)
        editor.change_cells("study.ipynb", structure=removed)
        await editor.shows("study.ipynb#3")


async def test_a_route_from_a_module_into_a_cell_ends_when_the_notebook_is_closed(tmp_path):
    cells = [CELLS[1], "from data import Squares\nlist(DataLoader(Squares(), num_workers=2))"]
    async with in_vscode(tmp_path, {"data.py": TWO_FILES["data.py"]}) as editor:
        editor.open_notebook("study.ipynb", cells)
        [diagnostic] = await editor.shows("data.py", "DLL201")
        loader = diagnostic.related_information[-1].location
        assert (loader.uri, loader.range.start.line) == (editor.uri("study.ipynb#2"), 1)

        closing = types.DidCloseNotebookDocumentParams(types.NotebookDocumentIdentifier(editor.uri("study.ipynb")), [])
        editor.client.notebook_document_did_close(closing)
        await editor.shows("data.py")


async def test_a_fix_that_moves_a_cell_to_a_new_module(tmp_path):
    cells = [CELLS[1], "def first(rows):\n    return rows[0]", "list(DataLoader([1], num_workers=2, collate_fn=first))"]
    async with in_vscode(tmp_path) as editor:
        editor.open_notebook("study.ipynb", cells)
        shown = editor.client.diagnostics
        await until(lambda: any(shown.values()))
        [name] = [name for name in editor.texts if shown.get(editor.uri(name))]
        [diagnostic] = await editor.shows(name, "DLL104")
        await editor.apply((await editor.actions(name, diagnostic.range))[0])
        await editor.shows(name)

        [module] = [name for name in editor.texts if name.endswith(".py")]
        assert "def first(rows):" in editor.texts[module]
        assert f"from {module.removesuffix('.py')} import first" in editor.texts["study.ipynb#2"]


async def test_on_saving_only_the_first_cell_fixes_the_notebook(tmp_path):
    async with in_vscode(tmp_path) as editor:
        editor.open_notebook("study.ipynb", CELLS)
        await editor.shows("study.ipynb#3", "DLL701")
        on_save, by_hand = types.CodeActionTriggerKind.Automatic, types.CodeActionTriggerKind.Invoked

        assert await editor.actions("study.ipynb#3", START, [FIX_ALL], on_save) == []
        assert len(await editor.actions("study.ipynb#4", START, [FIX_ALL], by_hand)) == 1
        await editor.apply(*await editor.actions("study.ipynb#2", START, [FIX_ALL], on_save))
        assert "persistent_workers" not in editor.texts["study.ipynb#3"]
