import asyncio

import pytest
from lsp_editor import editing, until
from lsprotocol import types
from support import TWO_FILES, command, write

from dllint.analysis import supply
from dllint.lsp.documents import Document, Outdated, Snapshot
from dllint.lsp.positions import Positions
from dllint.lsp.workspace import Workspace

DATA, TRAIN = TWO_FILES["data.py"], TWO_FILES["train.py"]
FIX_ALL = "source.fixAll.dllint"
FILES = TWO_FILES | {"pyproject.toml": '[tool.dllint]\nignore = ["DLL401"]\n'}


async def test_diagnostics_follow_buffers_files_and_settings(tmp_path):
    async with editing(tmp_path, FILES) as editor:
        editor.open("data.py")
        [diagnostic] = await editor.shows("data.py", "DLL201")
        assert (diagnostic.source, diagnostic.severity) == ("dllint", types.DiagnosticSeverity.Error)
        loader = diagnostic.related_information[-1].location
        assert (loader.uri, loader.range.start.line) == (editor.uri("train.py"), 6)
        hover = await editor.client.text_document_hover_async(
            types.HoverParams(editor.document("data.py"), diagnostic.range.start)
        )
        assert "DLL201 lambda-in-worker" in hover.contents.value

        editor.open("train.py")
        editor.change("train.py", TRAIN.replace("num_workers=2", "num_workers=0"))
        await editor.shows("data.py")
        editor.client.text_document_did_close(types.DidCloseTextDocumentParams(editor.document("train.py")))
        await editor.shows("data.py", "DLL201")

        editor.changed_on_disk("train.py", TRAIN.replace("num_workers=2", "num_workers=0"))
        await editor.shows("data.py")
        editor.changed_on_disk("new.py", TRAIN)
        await editor.shows("data.py", "DLL201")
        editor.changed_on_disk("dllint.toml", 'select = ["DLL1"]')
        await editor.shows("data.py")
        editor.changed_on_disk("dllint.toml", 'selct = ["DLL2"]')
        await until(lambda: editor.client.messages)
        assert "did you mean `select`" in editor.client.messages[0].message
        # An editor that watches no files still gets the change at the next save.
        write(tmp_path, {"dllint.toml": 'select = ["DLL2"]'})
        editor.save("data.py")
        await editor.shows("data.py", "DLL201")


@pytest.mark.parametrize(("client_name", "encoding"), [("visual-studio-code", "utf-16"), (None, "utf-8")])
async def test_positions_and_fixes_after_text_that_is_not_ascii(tmp_path, client_name, encoding):
    text = "\f# \u2028\n" + DATA.replace("self.transform = ", "name = '\U0001f525\u00e9'; self.transform = ")
    text = text.replace("\n", "\r\n")
    async with editing(tmp_path, FILES, client_name, encoding=encoding) as editor:
        editor.open("data.py", text)
        [diagnostic] = await editor.shows("data.py", "DLL201")
        assert editor.marked("data.py", diagnostic) == "lambda value: value * value"
        fix, ignore, fix_all = await editor.actions("data.py", diagnostic.range)
        assert (fix.is_preferred, ignore.title, fix_all.kind) == (True, "DLL201: ignore on this line", FIX_ALL)

        await editor.apply(fix)
        await editor.shows("data.py")
        repaired = editor.texts["data.py"]
        compile(repaired, "data.py", "exec")
        assert "lambda" not in repaired
        assert "\U0001f525\u00e9'; self.transform = " in repaired

        editor.change("data.py", text)
        await editor.apply(*await editor.actions("data.py", diagnostic.range, [FIX_ALL]))
        assert editor.texts["data.py"] == repaired

        editor.change("data.py", text)
        await editor.apply(ignore)
        await editor.shows("data.py")
        assert "value * value  # dllint: ignore[DLL201]\r\n" in editor.texts["data.py"]
        assert (tmp_path / "data.py").read_text() == DATA


async def test_an_unsafe_fix_is_labelled_and_spans_files(tmp_path):
    data = DATA.replace("lambda value: value * value", "abs").replace("return self.", "raise KeyError(index)  # ")
    data = "class KeyError(Exception):\n    pass\n\n\n" + data
    train = TRAIN.replace("import Squares", "import KeyError, Squares").replace("print(batch)", "print(KeyError)")
    async with editing(tmp_path, FILES | {"data.py": data, "train.py": train}) as editor:
        editor.open("data.py")
        [diagnostic] = await editor.shows("data.py", "DLL501")
        assert await editor.actions("data.py", diagnostic.range, [FIX_ALL]) == []
        fix, _ = await editor.actions("data.py", diagnostic.range)
        assert fix.title.endswith("(unsafe)")
        await editor.apply(fix)
        await editor.shows("data.py")
        assert "print(KeyError)" not in editor.texts["train.py"]


async def test_half_typed_code_keeps_the_last_diagnostics_and_nothing_ends_the_server(tmp_path):
    async with editing(tmp_path, FILES) as editor:
        editor.open("data.py")
        await editor.shows("data.py", "DLL201")
        editor.change("data.py", "def half(\n\n" + DATA)
        [diagnostic] = await editor.shows("data.py", "DLL201")
        assert editor.marked("data.py", diagnostic) == "lambda value: value * value"
        assert await editor.actions("data.py", diagnostic.range) == []
        editor.save("data.py")
        await editor.shows("data.py", "DLL001")

        editor.open("deep.py", TRAIN + "x = " + "[" * 5000 + "]" * 5000)
        await editor.shows("deep.py", "DLL001")
        item = types.TextDocumentItem("untitled:new", "python", 1, "x = (")
        editor.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        editor.change("data.py", DATA)
        await editor.shows("data.py", "DLL201")
        assert editor.client.messages == []


async def test_each_workspace_folder_is_a_project_with_its_own_settings(tmp_path):
    files = {f"{folder}/{name}": TWO_FILES[name] for folder in "abc" for name in ("data.py", "train.py")}
    files |= {"b/dllint.toml": 'start-methods = ["fork"]', "c/lib/data.py": files.pop("c/data.py")}
    files["c/train.py"] = TRAIN.replace("from data", "from lib.data")
    async with editing(tmp_path, files, folders=("a", "b")) as editor:
        for name in ("a/data.py", "b/data.py", "c/lib/data.py"):
            editor.open(name)
        await editor.shows("a/data.py", "DLL201")
        await editor.shows("b/data.py")
        await editor.shows("c/lib/data.py", "DLL201")
        event = types.WorkspaceFoldersChangeEvent([types.WorkspaceFolder(editor.uri("c"), "c")], [])
        editor.client.workspace_did_change_workspace_folders(types.DidChangeWorkspaceFoldersParams(event))
        editor.change("c/lib/data.py", DATA)
        [diagnostic] = await editor.shows("c/lib/data.py", "DLL201")
        assert diagnostic.related_information[-1].location.uri == editor.uri("c/train.py")


async def test_a_long_analysis_is_preceded_by_the_last_findings_moved(tmp_path):
    async with editing(tmp_path, FILES, slow_seconds=0) as editor:
        editor.open("data.py")
        (before,) = await editor.shows("data.py", "DLL201")
        # The lambda's line stays, but it is no longer sent to workers.
        repaired = "# A note.\n" + DATA.replace("value * value\n", "value * value\n        self.transform = abs\n")
        history = editor.client.diagnostics = Recording()
        editor.change("data.py", repaired)
        await editor.shows("data.py")
        (moved,), () = (found for uri, found in history.log if uri == editor.uri("data.py"))
        assert moved.range.start.line == before.range.start.line + 1
        for number in range(8):
            editor.change("data.py", f"{DATA}count = {number}\n")
            await asyncio.sleep(0.11)
        await editor.shows("data.py", "DLL201")


async def test_a_long_analysis_shows_the_findings_of_the_cheapest_affected_script_first(tmp_path):
    data = (
        "class Rows:\n"
        "    def __init__(self, is_short):\n"
        "        if is_short:\n"
        "            self.short = abs\n"
        "        else:\n"
        "            self.long = abs\n"
        "    def __getitem__(self, index):\n"
        "        return index\n"
    )
    script = (
        "from torch.utils.data import DataLoader\nfrom data import Rows\n"
        "if __name__ == '__main__':\n    list(DataLoader(Rows({}), num_workers=2))\n"
    )
    files = {"data.py": data, "a.py": script.format(False) + "    print(1)\n" * 50, "b.py": script.format(True)}
    async with editing(tmp_path, files | {"pyproject.toml": ""}, long_steps=0) as editor:
        editor.open("data.py")
        await editor.shows("data.py")
        history = editor.client.diagnostics = Recording()
        editor.change("data.py", data.replace("abs", "lambda: 0"))
        await editor.shows("data.py", "DLL201", "DLL201")
        rows = [[it.range.start.line for it in found] for uri, found in history.log if uri == editor.uri("data.py")]
        assert rows[:2] == [[3], [3, 5]]


def test_one_script_of_a_long_analysis_does_not_show_notes_on_the_whole_project(tmp_path, monkeypatch):
    monkeypatch.setattr(supply, "LONG_ANALYSIS", 0)
    text = TRAIN + "unused = 1  # dllint: ignore[DLL602]\n"
    uri, early = (write(tmp_path, TWO_FILES | {"pyproject.toml": ""}) / "train.py").as_uri(), []
    workspace = Workspace(Positions("utf-16"), lambda uri, diagnostic: early.append(diagnostic.code))
    workspace.refresh(Snapshot({uri: Document(text, 1, "python")}))
    assert early == ["DLL201"]
    assert sorted(shown.finding.code for shown in workspace.shown[uri]) == ["DLL003", "DLL401"]


class Recording(dict):
    def __init__(self):
        self.log = []

    def __setitem__(self, key, value):
        self.log.append((key, value))
        super().__setitem__(key, value)


def test_an_abandoned_analysis_is_taken_up_again(tmp_path):
    uri = (write(tmp_path, FILES) / "data.py").as_uri()
    workspace, documents = Workspace(Positions("utf-16")), {uri: Document(DATA, 1, "python")}
    with pytest.raises(Outdated):
        workspace.refresh(Snapshot(documents, is_outdated=True))
    workspace.refresh(Snapshot(documents))
    assert [shown.finding.code for shown in workspace.shown[uri]] == ["DLL201"]
    assert not workspace.problems


async def test_the_baseline_hides_what_it_holds(tmp_path):
    command(write(tmp_path, FILES), "--write-baseline", "accepted.json")
    settings = FILES["pyproject.toml"] + 'baseline = "accepted.json"\n'
    async with editing(tmp_path, FILES | {"pyproject.toml": settings}) as editor:
        editor.open("data.py")
        await editor.shows("data.py")
        editor.change("data.py", DATA.replace("value * value\n", "value * value\n        self.other = lambda: 0\n"))
        [diagnostic] = await editor.shows("data.py", "DLL201")
        assert editor.marked("data.py", diagnostic) == "lambda: 0"
        editor.changed_on_disk("accepted.json", '{"version": 1, "findings": []}')
        await editor.shows("data.py", "DLL201", "DLL201")


async def test_a_finding_leads_to_its_rules_page(tmp_path):
    async with editing(tmp_path, FILES, "visual-studio-code") as editor:
        editor.open("data.py")
        [diagnostic] = await editor.shows("data.py", "DLL201")
        assert diagnostic.message.endswith("(fails on Windows, macOS, and Linux from Python 3.14)")
        params = types.CodeActionParams(editor.document("data.py"), diagnostic.range, types.CodeActionContext([]))
        titles = [each.title for each in await editor.client.text_document_code_action_async(params)]
        assert "DLL201: open the rule's page" in titles
        page = await editor.page(types.Command("", "dllint.openRule", arguments=["DLL201"]))
        assert page.read_text().startswith("# DLL201")
    await until(lambda: not page.exists())
    assert not page.exists()


async def test_a_lens_on_each_loader_counts_its_workers_findings_and_gaps(tmp_path):
    train = TRAIN.replace("        print(batch)", "        list(DataLoader(eval(input()), num_workers=1))")
    async with editing(tmp_path, FILES | {"train.py": train}, "visual-studio-code") as editor:
        editor.open("train.py")
        first, second = await editor.lenses("train.py")
        assert (first.range.start.line, first.command.title) == (6, "2 workers, 1 finding")
        assert (second.range.start.line, second.command.title) == (8, "1 worker, 0 findings, 1 gap")
        assert "error[DLL201]" in (await editor.page(first.command)).read_text(encoding="utf-8")

        editor.change("train.py", "\n" + train.replace("num_workers=2", "num_workers=0"))
        first, _ = await editor.lenses("train.py")
        assert (first.range.start.line, first.command.title) == (7, "0 workers, 0 findings, 1 more with workers")


async def test_a_container_file_is_checked_on_disk_and_in_its_buffer(tmp_path):
    compose = "services:\n  train:\n    image: trainer\n    command: python train.py\n"
    async with editing(tmp_path, FILES | {"compose.yaml": compose + "    shm_size: 2g\n"}) as editor:
        editor.open("train.py")
        await editor.shows("data.py", "DLL201")
        editor.changed_on_disk("compose.yaml", compose)
        await editor.shows("compose.yaml", "DLL403")

        editor.open("compose.yaml")
        [diagnostic] = await editor.shows("compose.yaml", "DLL403")
        await editor.apply(*await editor.actions("compose.yaml", diagnostic.range))
        await editor.shows("compose.yaml")
        assert "    shm_size: " in editor.texts["compose.yaml"]
