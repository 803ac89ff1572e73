/** Drives the packed extension in real VS Code, and leaves screenshots in dist/screenshots. */

import assert from "node:assert/strict";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import * as path from "node:path";
import { test } from "node:test";
import { Editor, type Launch, program, until, write } from "./editor";

const SCRIPT = `from torch.utils.data import DataLoader, Dataset


class Tones(Dataset):
    def __init__(self, gain):
        self.amplify = lambda level: level * gain

    def __len__(self):
        return 64

    def __getitem__(self, index):
        return self.amplify(index)


def main():
    loader = DataLoader(Tones(gain=2), batch_size=8, num_workers=4)
    for batch in loader:
        print(batch)


if __name__ == "__main__":
    main()
`;
const NOTEBOOK = JSON.stringify({
  cells: [
    { cell_type: "markdown", metadata: {}, source: "# Levels" },
    ...[
      "%matplotlib inline\nfrom torch.utils.data import DataLoader",
      "levels = DataLoader(range(8), num_workers=0, persistent_workers=True)\nlist(levels)",
    ].map((source) => ({ cell_type: "code", metadata: {}, execution_count: null, outputs: [], source })),
  ],
  metadata: { language_info: { name: "python" } },
  nbformat: 4,
  nbformat_minor: 4,
});
const FILES = { "train.py": SCRIPT, "study.ipynb": NOTEBOOK, "dllint.toml": 'ignore = ["DLL401"]\n' };

interface Scene {
  editor: Editor;
  workspace: string;
  /** The one folder of the editor's PATH that may hold dllint. */
  bin: string;
}

function scenario(
  name: string,
  prepare: (workspace: string, bin: string) => Partial<Launch>,
  run: (scene: Scene) => Promise<void>,
): void {
  test(name, async () => {
    const root = mkdtempSync(path.join(tmpdir(), "dllint-drive-"));
    const [home, workspace, bin] = [`${root}/home`, `${root}/tones`, `${root}/bin`];
    write(workspace, FILES);
    mkdirSync(bin);
    const searchPath = [bin, path.dirname(program("code-server", "CODE_SERVER")), "/usr/bin", "/bin"];
    const usual = { home, workspace, searchPath, userSettings: {}, asksForTrust: false };
    const editor = await Editor.launch({ ...usual, ...prepare(workspace, bin) });
    try {
      await run({ editor, workspace, bin });
    } catch (error) {
      await screenshot(editor, `failure of ${name.slice(0, 20)}`);
      throw error;
    } finally {
      await editor.close();
      rmSync(root, { recursive: true, force: true });
    }
  });
}

function install(bin: string): void {
  symlinkSync(program("dllint", "DLLINT"), `${bin}/dllint`);
}

async function screenshot(editor: Editor, name: string): Promise<void> {
  await editor.page.screenshot({ path: `dist/screenshots/${name}.png`, animations: "disabled" });
}

/** Saves the active editor, and returns the file's new text. */
async function save(editor: Editor, file: string): Promise<string> {
  const before = readFileSync(file, "utf8");
  await editor.page.keyboard.press("Control+s");
  await until(() => ![before, ""].includes(readFileSync(file, "utf8")));
  return readFileSync(file, "utf8");
}

function lastCell(notebook: string): string {
  return [JSON.parse(notebook).cells.at(-1).source].flat().join("");
}

scenario(
  "diagnostics and quick fixes, in a script and in a notebook",
  (_, bin) => {
    install(bin);
    return {};
  },
  async ({ editor, workspace }) => {
    await editor.open("train.py");
    await editor.command("View: Focus Problems");
    await editor.problem("DLL201").waitFor();
    await editor.lens("4 workers, 1 finding").waitFor();
    const hoist = await editor.quickFix("DLL201", "DLL201: move");
    await screenshot(editor, "script");
    await editor.choose(hoist);
    await editor.problem("DLL201").waitFor({ state: "detached" });
    const script = await save(editor, `${workspace}/train.py`);
    assert.match(script, /self\.amplify = (functools\.)?partial\(/);
    await editor.page.keyboard.press("Control+End");
    await editor.lens("4 workers, 0 findings").click();
    await editor.line("started by").waitFor();
    await screenshot(editor, "loader");

    await editor.open("study.ipynb");
    await editor.problem("DLL701").waitFor();
    await editor.lens("0 workers, 1 finding").waitFor();
    const remove = await editor.quickFix("DLL701", "persistent_workers");
    await screenshot(editor, "notebook");
    await editor.choose(remove);
    await editor.problem("DLL701").waitFor({ state: "detached" });
    const notebook = await save(editor, `${workspace}/study.ipynb`);
    assert.equal(lastCell(notebook), "levels = DataLoader(range(8), num_workers=0)\nlist(levels)");

    await editor.command("dllint: Open a Rule's Page");
    await editor.page.locator(".quick-input-list .monaco-list-row", { hasText: "DLL101" }).click();
    await editor.preview("DLL101");
    await screenshot(editor, "rule");
  },
);

scenario(
  "fixes on save, with dllint named by the setting",
  () => {
    const onSave = { "source.fixAll.dllint": "explicit" };
    const userSettings = {
      "dllint.path": program("dllint", "DLLINT"),
      "[python]": { "editor.codeActionsOnSave": onSave },
      "notebook.codeActionsOnSave": onSave,
    };
    return { userSettings };
  },
  async ({ editor, workspace }) => {
    await editor.command("View: Focus Problems");
    await editor.open("train.py");
    await editor.problem("DLL201").dblclick();
    assert.match(await save(editor, `${workspace}/train.py`), /self\.amplify = (functools\.)?partial\(/);

    await editor.open("study.ipynb");
    await editor.problem("DLL701").waitFor();
    await editor.line("list(levels)").click();
    await editor.page.keyboard.press("End");
    await editor.page.keyboard.type("[0]");
    const notebook = await save(editor, `${workspace}/study.ipynb`);
    assert.equal(lastCell(notebook), "levels = DataLoader(range(8), num_workers=0)\nlist(levels)[0]");
  },
);

scenario(
  "an untrusted workspace's program is not run, and a missing dllint is explained",
  (workspace) => {
    const ownProgram = `#!/bin/sh\ntouch "${workspace}/../was-run"\nexec "${program("dllint", "DLLINT")}" "$@"\n`;
    write(workspace, { "tools/dllint": ownProgram }, 0o755);
    write(workspace, { ".vscode/settings.json": JSON.stringify({ "dllint.path": `${workspace}/tools/dllint` }) });
    return { asksForTrust: true };
  },
  async ({ editor, workspace, bin }) => {
    const wasRun = () => existsSync(`${workspace}/../was-run`);
    await editor.open("train.py");
    await editor.page.locator(".notification-toast", { hasText: "pipx install /path/to/dllint" }).waitFor();
    await screenshot(editor, "missing");
    await editor.page.getByRole("button", { name: "How to Install" }).click();
    await editor.preview("dllint for VS Code");

    install(bin);
    await editor.command("dllint: Restart the Server");
    await editor.open("train.py");
    await editor.command("View: Focus Problems");
    await editor.problem("DLL201").waitFor();
    await editor.command("dllint: Show the Log");
    await editor.line("from PATH").waitFor();
    assert.equal(wasRun(), false);

    await editor.command("Workspaces: Manage Workspace Trust");
    await editor.page.getByRole("button", { name: "Trust", exact: true }).click();
    await until(wasRun);
  },
);
