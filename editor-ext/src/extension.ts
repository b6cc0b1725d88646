// Starts tl-lsp for Python files. It shows what the server sends and computes nothing about kernels.
import * as os from "node:os";
import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";
import { findServer } from "./serverPath";

const pathSetting = "tilewright.serverPath";

class Server {
  private client: LanguageClient | undefined;
  /** Starts and stops happen one after another. */
  private queue = Promise.resolve();

  constructor(
    private readonly extensionFolder: string,
    private readonly log: vscode.OutputChannel,
  ) {}

  restart(): Promise<void> {
    void this.stop();
    return this.enqueue(() => this.start());
  }

  stop(): Promise<void> {
    return this.enqueue(async () => {
      const client = this.client;
      this.client = undefined;
      if (client?.needsStop()) {
        await client.dispose();
      }
    });
  }

  private enqueue(step: () => Promise<void>): Promise<void> {
    this.queue = this.queue.then(step).catch((error: unknown) => {
      this.log.appendLine(String(error));
    });
    return this.queue;
  }

  private async start(): Promise<void> {
    const found = await findServer({
      setting: vscode.workspace.getConfiguration().get(pathSetting, ""),
      extensionFolder: this.extensionFolder,
      homeFolder: os.homedir(),
      searchPath: process.env.PATH ?? "",
    });
    if ("problem" in found) {
      this.log.appendLine(found.problem);
      void offerSetting(found.problem);
      return;
    }
    this.log.appendLine(`Starting ${found.path}`);
    this.client = new LanguageClient(
      "tilewright",
      "Tilewright",
      { command: found.path },
      {
        documentSelector: ["file", "untitled"].map((scheme) => ({ scheme, language: "python" })),
        outputChannel: this.log,
      },
    );
    await this.client.start();
  }
}

async function offerSetting(problem: string): Promise<void> {
  if (await vscode.window.showErrorMessage(`Tilewright: ${problem}`, "Open Setting")) {
    await vscode.commands.executeCommand("workbench.action.openSettings", pathSetting);
  }
}

let server: Server | undefined;

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const log = vscode.window.createOutputChannel("Tilewright");
  server = new Server(context.extensionPath, log);
  context.subscriptions.push(
    log,
    vscode.commands.registerCommand("tilewright.restartServer", () => server?.restart()),
    vscode.commands.registerCommand("tilewright.showLog", () => {
      log.show();
    }),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration(pathSetting)) {
        await server?.restart();
      }
    }),
  );
  await server.restart();
}

export async function deactivate(): Promise<void> {
  await server?.stop();
}
