/** Finds the dllint program. It only looks at files, and runs nothing. */

import { accessSync, constants, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import * as path from "node:path";

export interface Search {
  /** The `dllint.path` setting. */
  setting: string;
  /** The selected Python interpreter. */
  interpreter: string | undefined;
  /** The PATH variable. */
  searchPath: string;
  workspaceFolders: readonly string[];
  isTrusted: boolean;
}

export type Outcome = { program: string; foundIn: string } | { problem: string };

const PROGRAM = process.platform === "win32" ? "dllint.exe" : "dllint";

export function locate(search: Search): Outcome {
  if (search.setting.trim()) {
    return fromSetting(search);
  }
  // A workspace can choose the interpreter, so that counts only once it is trusted.
  const environment = search.isTrusted && search.interpreter ? path.dirname(search.interpreter) : undefined;
  const inEnvironment = environment && firstAllowed([environment, path.join(environment, "Scripts")], PROGRAM, search);
  if (inEnvironment) {
    return { program: inEnvironment, foundIn: "the selected Python environment" };
  }
  const onPath = firstAllowed(search.searchPath.split(path.delimiter), PROGRAM, search);
  if (onPath) {
    return { program: onPath, foundIn: "PATH" };
  }
  return {
    problem: search.isTrusted
      ? `dllint was not found ${environment ? "in the selected Python environment or " : ""}on PATH.`
      : "dllint was not found on PATH. The workspace is not trusted, so its own environment was not searched.",
  };
}

function fromSetting(search: Search): Outcome {
  const [firstFolder = homedir()] = search.workspaceFolders;
  const expanded = search.setting
    .trim()
    .replace(/^"(.*)"$/, "$1")
    .replace(/^~(?=[\\/])/, homedir)
    .replace("${workspaceFolder}", () => firstFolder);
  const name = process.platform === "win32" && !path.extname(expanded) ? `${expanded}.exe` : expanded;
  const isBareName = path.basename(name) === name;
  const program = firstAllowed(isBareName ? search.searchPath.split(path.delimiter) : [firstFolder], name, search);
  if (program) {
    return { program, foundIn: "the dllint.path setting" };
  }
  const isRefused = !isBareName && isProgram(path.resolve(firstFolder, name));
  const why = isRefused ? "inside a workspace that is not trusted" : "not a program that can be run";
  return { problem: `The dllint.path setting names ${expanded}, which is ${why}.` };
}

function firstAllowed(folders: readonly string[], name: string, search: Search): string | undefined {
  return folders
    .filter((folder) => path.isAbsolute(folder))
    .map((folder) => path.resolve(folder, name))
    .find((file) => isProgram(file) && (search.isTrusted || !isInWorkspace(file, search.workspaceFolders)));
}

function isProgram(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

/** Also where a link leads into the workspace, or out of it. */
function isInWorkspace(file: string, folders: readonly string[]): boolean {
  const inRealFolder = path.join(realPath(path.dirname(file)), path.basename(file));
  return [file, inRealFolder, realPath(file)].some((spelling) =>
    folders.some((folder) => isWithin(spelling, folder) || isWithin(spelling, realPath(folder))),
  );
}

function isWithin(file: string, folder: string): boolean {
  const relative = path.relative(folder, file);
  return relative.split(path.sep)[0] !== ".." && !path.isAbsolute(relative);
}

function realPath(file: string): string {
  try {
    return realpathSync(file);
  } catch {
    return file;
  }
}
