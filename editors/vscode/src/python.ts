/** The interpreter that is selected in the Python extension, where that is installed. */

import type { PythonExtension } from "@vscode/python-extension";
import * as vscode from "vscode";

type Environments = PythonExtension["environments"];

export async function pythonEnvironments(): Promise<Environments | undefined> {
  const extension = vscode.extensions.getExtension<PythonExtension>("ms-python.python");
  return vscode.workspace.isTrusted ? (await extension?.activate())?.environments : undefined;
}

export async function selectedInterpreter(environments: Environments): Promise<string | undefined> {
  const active = environments.getActiveEnvironmentPath(vscode.workspace.workspaceFolders?.[0]?.uri);
  return (await environments.resolveEnvironment(active))?.executable.uri?.fsPath;
}
