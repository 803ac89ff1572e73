/** The extension only finds and runs the language server. Features belong there, where every editor gets them. */

import * as vscode from "vscode";
import { Server } from "./server";

interface Rule {
  code: string;
  name: string;
  summary: string;
}

let running: Server | undefined;

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const log = vscode.window.createOutputChannel("dllint", { log: true });
  // Packing puts the name in lower case.
  const server = new Server(log, vscode.Uri.joinPath(context.extensionUri, "readme.md"));
  running = server;
  context.subscriptions.push(
    log,
    vscode.commands.registerCommand("dllint.restart", () => server.restart()),
    vscode.commands.registerCommand("dllint.showLog", () => log.show()),
    vscode.commands.registerCommand("dllint.pickRule", () => pickRule(server)),
    vscode.workspace.onDidGrantWorkspaceTrust(() => server.restart()),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("dllint") && server.restart()),
  );
  await server.restart();
}

export async function deactivate(): Promise<void> {
  await running?.stop();
}

async function pickRule(server: Server): Promise<void> {
  if (!server.isRunning) {
    void vscode.window.showWarningMessage('dllint is not running. "dllint: Show the Log" says why.');
    return;
  }
  const rules = await vscode.commands.executeCommand<Rule[]>("dllint.listRules");
  const items = rules.map((rule) => ({ label: rule.code, description: rule.name, detail: rule.summary }));
  const picked = await vscode.window.showQuickPick(items, { matchOnDescription: true, matchOnDetail: true });
  if (picked) {
    await vscode.commands.executeCommand("dllint.openRule", picked.label);
  }
}
