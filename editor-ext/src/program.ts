// Chooses the server's program and its environment, and says in the user's terms why there is none that runs.
import * as os from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";
import type { Offer } from "../webview/shared/messages";
import { fetchedCuda } from "./cuda";
import { isSource } from "./cursor";
import { plain } from "./reveal";
import type { Program } from "./server";
import { type Cure, findServer, tryServer } from "./serverPath";
import type { Services } from "./services";

export const pathSetting = "tilewright.serverPath";

const openRemote = { title: "Open a Remote Window", command: "tilewright.openRemote" };
const openSetting = { title: "Open Setting", command: "tilewright.openSettings", arguments: [pathSetting] };
const cures: Record<Cure, Offer[]> = { remote: [openRemote, openSetting], setting: [openSetting] };

function environments(): string[] {
  const active = [process.env.VIRTUAL_ENV, process.env.CONDA_PREFIX].flatMap((top) => (top ? [`${top}/bin`] : []));
  if (!vscode.workspace.isTrusted) {
    return active;
  }
  const python = vscode.workspace.getConfiguration().get("tilewright.launch.python", "").trim();
  const folders = vscode.workspace.workspaceFolders ?? [];
  const own = folders.flatMap(({ uri }) => [".venv/bin", "venv/bin"].map((name) => path.join(uri.fsPath, name)));
  return [path.dirname(python), ...own, ...active];
}

export async function findProgram(context: vscode.ExtensionContext): Promise<Program> {
  const found = await findServer({
    setting: vscode.workspace.getConfiguration().get(pathSetting, ""),
    extensionFolder: context.extensionPath,
    version: (context.extension.packageJSON as { version: string }).version,
    environments: environments(),
    homeFolder: os.homedir(),
    searchPath: process.env.PATH ?? "",
    platform: `${process.platform}-${process.arch}`,
  });
  const tried = "path" in found ? await tryServer(found.path) : found;
  if ("problem" in tried) {
    return { problem: tried.problem, offers: cures[tried.cure] };
  }
  const cuda = fetchedCuda(context);
  return { command: tried.path, env: cuda === undefined ? process.env : { ...process.env, TILEWRIGHT_CUDA_DIR: cuda } };
}

/** With no server to ask, this is how other Python files are left in peace. */
export function showsTileLang(): boolean {
  return vscode.window.visibleTextEditors.some(
    ({ document }) => isSource(document) && /\btilelang\b/.test(document.getText()),
  );
}

/** Tells of each failure once, when a TileLang file is in sight. */
export function reportFailures({ context, server }: Services): void {
  let told: unknown;
  const tell = async () => {
    const { status } = server;
    if (status.kind === "failed" && status !== told && showsTileLang()) {
      told = status;
      const offer = await vscode.window.showErrorMessage(`Tilewright: ${plain(status.problem)}`, ...status.offers);
      if (offer) {
        await vscode.commands.executeCommand(offer.command, ...(offer.arguments ?? []));
      }
    }
  };
  context.subscriptions.push(server.onDidChangeStatus(tell), vscode.window.onDidChangeVisibleTextEditors(tell));
}
