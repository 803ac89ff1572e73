/** Starts and stops `dllint lsp`. */

import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import { LanguageClient, type LanguageClientOptions } from "vscode-languageclient/node";
import { locate } from "./locate";
import { pythonEnvironments, selectedInterpreter } from "./python";

const DOCUMENTS = [
  { scheme: "file", language: "python" },
  { scheme: "vscode-notebook-cell", language: "python" },
  // Configs and launch files decide worker counts and shared memory.
  { scheme: "file", pattern: "**/*.{yaml,yml,json,toml,ini,cfg,gin,sh,bash,slurm,sbatch,slrm,job,mk}" },
  { scheme: "file", language: "makefile" },
  { scheme: "file", language: "dockerfile" },
];
const HOW_TO_INSTALL = "How to Install";
const OPEN_SETTINGS = "Open Settings";

export class Server {
  private client: LanguageClient | undefined;
  private lastTask: Promise<void> = Promise.resolve();
  private interpreterWatch: vscode.Disposable | undefined;

  constructor(
    private readonly log: vscode.LogOutputChannel,
    private readonly readme: vscode.Uri,
  ) {}

  get isRunning(): boolean {
    return this.client?.isRunning() ?? false;
  }

  restart(): Promise<void> {
    return this.inTurn(async () => {
      await this.stopClient();
      await this.startClient();
    });
  }

  stop(): Promise<void> {
    this.interpreterWatch?.dispose();
    return this.inTurn(() => this.stopClient());
  }

  /** Two restarts at once would leave two servers running. */
  private inTurn(task: () => Promise<void>): Promise<void> {
    this.lastTask = this.lastTask.then(task).catch((error) => this.log.error(String(error)));
    return this.lastTask;
  }

  private async stopClient(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    await client?.dispose().catch((error) => this.log.warn(`The server did not stop cleanly: ${error}`));
  }

  private async startClient(): Promise<void> {
    const settings = vscode.workspace.getConfiguration("dllint");
    if (!settings.get("enable")) {
      this.log.info("dllint.enable is off.");
      return;
    }
    const { isTrusted } = vscode.workspace;
    const workspaceFolders = (vscode.workspace.workspaceFolders ?? []).map((folder) => folder.uri.fsPath);
    const setting = settings.get<string>("path") ?? "";
    const interpreter = setting ? undefined : await this.interpreter();
    const outcome = locate({ setting, interpreter, searchPath: process.env.PATH ?? "", workspaceFolders, isTrusted });
    if ("problem" in outcome) {
      void this.offerHelp(outcome.problem);
      return;
    }
    this.log.info(`Starting ${outcome.program}, from ${outcome.foundIn}.`);
    // Launchers such as pyenv's choose a program by files in the working folder.
    const cwd = (isTrusted && workspaceFolders[0]) || homedir();
    const command = { command: outcome.program, args: ["lsp"], options: { cwd } };
    this.client = new LanguageClient("dllint", "dllint", command, this.clientOptions());
    await this.client.start();
  }

  private async interpreter(): Promise<string | undefined> {
    try {
      const environments = await pythonEnvironments();
      this.interpreterWatch ??= environments?.onDidChangeActiveEnvironmentPath(() => this.restart());
      return environments && (await selectedInterpreter(environments));
    } catch (error) {
      this.log.warn(`The Python extension gave no interpreter: ${error}`);
      return undefined;
    }
  }

  private clientOptions(): LanguageClientOptions {
    return {
      documentSelector: DOCUMENTS,
      outputChannel: this.log,
      middleware: {
        window: {
          showDocument: async (params, token, next) => {
            if (path.extname(params.uri) !== ".md") {
              return (await next(params, token)) as { success: boolean };
            }
            await vscode.commands.executeCommand("markdown.showPreviewToSide", vscode.Uri.parse(params.uri));
            return { success: true };
          },
        },
      },
    };
  }

  private async offerHelp(problem: string): Promise<void> {
    this.log.error(problem);
    const advice = "Install it from a clone or a git URL, as in: pipx install /path/to/dllint";
    const choice = await vscode.window.showWarningMessage(`${problem} ${advice}`, HOW_TO_INSTALL, OPEN_SETTINGS);
    if (choice === HOW_TO_INSTALL) {
      await vscode.commands.executeCommand("markdown.showPreview", this.readme);
    } else if (choice === OPEN_SETTINGS) {
      await vscode.commands.executeCommand("workbench.action.openSettings", "dllint");
    }
  }
}
