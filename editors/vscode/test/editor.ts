/** Real VS Code: code-server on loopback, seen through headless Chromium. */

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import * as path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Browser, chromium, type Locator, type Page } from "playwright-core";

const TIMEOUT_MS = 60_000;
const QUIET_SETTINGS = {
  "telemetry.telemetryLevel": "off",
  "update.mode": "none",
  "extensions.autoCheckUpdates": false,
  "extensions.autoUpdate": false,
  "extensions.ignoreRecommendations": true,
  "chat.disableAIFeatures": true,
  "json.schemaDownload.enable": false,
  "workbench.enableExperiments": false,
  "workbench.startupEditor": "none",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "security.workspace.trust.startupPrompt": "never",
  "editor.minimap.enabled": false,
  "editor.scrollBeyondLastLine": false,
  "files.autoSave": "off",
};

export function write(folder: string, files: Record<string, string>, mode = 0o644): void {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    writeFileSync(path.join(folder, name), text, { mode });
  }
}

export async function until(condition: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = Date.now() + TIMEOUT_MS;
  while (!(await condition())) {
    if (Date.now() > deadline) {
      throw new Error(`Timed out waiting for ${condition}`);
    }
    await sleep(200);
  }
}

/** A program from its environment variable, or else from PATH. */
export function program(name: string, variable: string): string {
  const onPath = (process.env.PATH ?? "").split(path.delimiter).map((folder) => path.join(folder, name));
  const found = process.env[variable] ?? onPath.find(existsSync);
  if (!found) {
    throw new Error(`${name} is not on PATH. Install it, or set ${variable}.`);
  }
  return path.resolve(found);
}

export interface Launch {
  /** An empty folder for the editor's own files. */
  home: string;
  workspace: string;
  userSettings: object;
  /** The editor's PATH. */
  searchPath: string[];
  asksForTrust: boolean;
}

export class Editor {
  private constructor(
    readonly page: Page,
    private readonly browser: Browser,
    private readonly server: ChildProcess,
  ) {}

  static async launch({ home, workspace, userSettings, searchPath, asksForTrust }: Launch): Promise<Editor> {
    const codeServer = program("code-server", "CODE_SERVER");
    const executablePath = program("chromium", "CHROMIUM");
    const settings = JSON.stringify({ ...QUIET_SETTINGS, ...userSettings });
    // The editor counts as remote, where paths of programs are settings of the machine.
    write(home, { "data/User/settings.json": settings, "data/Machine/settings.json": settings });
    const folders = ["--user-data-dir", `${home}/data`, "--extensions-dir", `${home}/extensions`];
    // An empty gallery keeps the editor from asking a marketplace anything.
    const env = { HOME: home, SHELL: "/bin/sh", PATH: searchPath.join(path.delimiter), EXTENSIONS_GALLERY: "{}" };
    // VS Code takes its PATH from a login shell.
    write(home, { ".profile": `export PATH='${env.PATH}'\n` });
    execFileSync(codeServer, [...folders, "--install-extension", path.resolve("dllint.vsix")], { env });
    const offline = ["--disable-telemetry", "--disable-update-check", "--disable-proxy"];
    const access = ["--bind-addr", "127.0.0.1:0", ...(asksForTrust ? [] : ["--disable-workspace-trust"])];
    // The editor has a terminal, and loopback is open to the machine's other users.
    const password = randomUUID();
    const options = { env: { ...env, PASSWORD: password }, detached: true };
    const server = spawn(codeServer, [...folders, ...offline, ...access], options);
    let browser: Browser | undefined;
    try {
      const address = await addressOf(server);
      // No name resolves, so the page can reach nothing but the editor.
      const args = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
      browser = await chromium.launch({ executablePath, args });
      const page = await browser.newPage({ viewport: { width: 1200, height: 720 } });
      page.setDefaultTimeout(TIMEOUT_MS);
      await page.request.post(`${address}login`, { form: { password }, maxRedirects: 0 });
      await page.goto(`${address}?folder=${encodeURIComponent(workspace)}`);
      await page.locator(".explorer-folders-view .monaco-list-row").first().waitFor();
      return new Editor(page, browser, server);
    } catch (error) {
      await browser?.close();
      await end(server);
      throw error;
    }
  }

  async close(): Promise<void> {
    await this.browser.close();
    await end(this.server);
  }

  async open(name: string): Promise<void> {
    await this.page.locator(".explorer-folders-view").getByText(name, { exact: true }).dblclick();
    await this.page.locator(".tab.active", { hasText: name }).waitFor();
  }

  async command(title: string): Promise<void> {
    await this.page.locator(".command-center-center").click();
    await this.page.locator(".quick-input-box input").fill(`>${title}`);
    await this.page.locator(".quick-input-list .monaco-list-row", { hasText: title }).first().click();
  }

  /** A visible line of code. */
  line(text: string): Locator {
    return this.page.locator(".view-line:visible", { hasText: text }).first();
  }

  /** Waits for a Markdown preview with this heading. */
  async preview(heading: string): Promise<void> {
    await until(async () => {
      const headings = this.page.frames().map((frame) => frame.locator("h1", { hasText: heading }));
      // A frame may go while it is asked.
      const shown = await Promise.all(headings.map((each) => each.isVisible().catch(() => false)));
      return shown.includes(true);
    });
  }

  lens(text: string): Locator {
    return this.page.locator(".codelens-decoration a:visible", { hasText: text });
  }

  problem(text: string): Locator {
    return this.page.locator(".markers-panel .monaco-list-row", { hasText: text }).first();
  }

  /** Opens the menu of fixes for a problem, and returns the entry with this title. */
  async quickFix(problem: string, title: string): Promise<Locator> {
    await this.problem(problem).dblclick();
    await this.page.locator(".lightBulbWidget:visible, .codicon-gutter-lightbulb-auto-fix:visible").first().waitFor();
    await this.page.keyboard.press("Control+.");
    const entry = this.page.locator(".action-widget .monaco-list-row", { hasText: title });
    await entry.waitFor();
    return entry;
  }

  /** The menu ignores the mouse until it has moved. */
  async choose(entry: Locator): Promise<void> {
    await entry.hover({ force: true });
    await entry.click({ position: { x: 40, y: 8 } });
  }
}

function addressOf(server: ChildProcess): Promise<string> {
  return new Promise((resolve, reject) => {
    let printed = "";
    const read = (chunk: Buffer) => {
      printed += chunk;
      const address = printed.match(/listening on (http:\/\/127\.0\.0\.1:\d+\/)/)?.[1];
      if (address) {
        resolve(address);
      }
    };
    server.stdout?.on("data", read);
    server.stderr?.on("data", read);
    server.on("exit", () => reject(new Error(`code-server ended:\n${printed}`)));
  });
}

/** With its process group, which holds the extension host and dllint. */
async function end(server: ChildProcess): Promise<void> {
  if (server.pid && server.exitCode === null) {
    const ended = once(server, "exit");
    process.kill(-server.pid, "SIGKILL");
    await ended;
  }
}
