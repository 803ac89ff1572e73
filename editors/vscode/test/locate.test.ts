import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import * as path from "node:path";
import { after, test } from "node:test";
import { locate, type Search } from "../src/locate";

const root = mkdtempSync(path.join(tmpdir(), "dllint-locate-"));
after(() => rmSync(root, { recursive: true }));

function program(folder: string): string {
  const file = path.join(root, folder, process.platform === "win32" ? "dllint.exe" : "dllint");
  mkdirSync(path.dirname(file), { recursive: true });
  writeFileSync(file, "", { mode: 0o755 });
  return file;
}

const workspace = path.join(root, "project");
const [onPath, inWorkspace, elsewhere] = [program("bin"), program("project/.venv/bin"), program("other tools")];
const interpreter = path.join(path.dirname(inWorkspace), "python");

function found(changes: Partial<Search>): string {
  const usual = { setting: "", interpreter, searchPath: path.dirname(onPath), isTrusted: true };
  const outcome = locate({ ...usual, workspaceFolders: [workspace], ...changes });
  return "program" in outcome ? outcome.program : outcome.problem;
}

test("the setting comes first, then the environment, then PATH", () => {
  assert.equal(found({ setting: elsewhere }), elsewhere);
  assert.equal(found({}), inWorkspace);
  assert.equal(found({ interpreter: path.join(root, "bare", "python") }), onPath);
  assert.match(found({ interpreter: undefined, searchPath: "" }), /not found on PATH/);
});

test("the setting as people type it", () => {
  assert.equal(found({ setting: "${workspaceFolder}/.venv/bin/dllint" }), inWorkspace);
  assert.equal(found({ setting: ".venv/bin/dllint" }), inWorkspace);
  assert.equal(found({ setting: ` "${elsewhere}" ` }), elsewhere);
  assert.equal(found({ setting: "dllint" }), onPath);
});

test("a wrong setting is reported, and no other program is taken", () => {
  assert.match(found({ setting: path.dirname(elsewhere) }), /other tools, which is not a program/);
});

test("an untrusted workspace supplies no program", () => {
  const linked = path.join(root, "linked");
  symlinkSync(path.dirname(inWorkspace), linked, "junction");
  const searchPath = [".venv/bin", path.dirname(inWorkspace), linked, path.dirname(onPath)].join(path.delimiter);

  assert.equal(found({ isTrusted: false, searchPath }), onPath);
  assert.equal(found({ isTrusted: false, interpreter: path.join(path.dirname(elsewhere), "python") }), onPath);
  assert.match(found({ isTrusted: false, setting: "${workspaceFolder}/.venv/bin/dllint" }), /not trusted/);
  assert.equal(found({ isTrusted: false, setting: elsewhere }), elsewhere);
});
