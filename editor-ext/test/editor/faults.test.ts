// A workspace that is not trusted, and a server that dies.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as path from "node:path";
import { buildFolder, eventually, example, useEditor } from "./harness";

const editor = useEditor({
  files: { "gemm.py": example("gemm.py") },
  untrusted: true,
  settings: { "tilewright.trace.server": "verbose", "tilewright.launch.on": "sim" },
  prepare: (folder) => {
    const program = path.join(folder, "planted");
    fs.writeFileSync(program, '#!/bin/sh\ntouch "$0.ran"\n', { mode: 0o755 });
    const installed = `#!/bin/sh\ntouch "$0.ran"\nexec "${buildFolder}/bin/tl-lsp" "$@"\n`;
    fs.mkdirSync(path.join(folder, ".venv/bin"), { recursive: true });
    fs.writeFileSync(path.join(folder, ".venv/bin/tl-lsp"), installed, { mode: 0o755 });
    const settings = {
      "tilewright.serverPath": program,
      "tilewright.launch.python": program,
      "tilewright.launch.inputs": "planted",
      "tilewright.launch.runners": ["planted"],
      "tilewright.target": "A100",
    };
    fs.mkdirSync(path.join(folder, ".vscode"));
    fs.writeFileSync(path.join(folder, ".vscode/settings.json"), JSON.stringify(settings));
  },
});

async function killServer(): Promise<void> {
  const id = await eventually(() => editor.server.languageServers()[0] ?? 0);
  process.kill(id, "SIGKILL");
  await eventually(() => !editor.server.languageServers().includes(id));
}

editor.test("without trust, analysis works and nothing launches", async () => {
  await editor.open("gemm.py");
  await editor.status("Restricted Mode").waitFor();
  await editor.line(/T\.gemm.*mma/).waitFor();
  await editor.status("sm_80").waitFor();
  for (const command of ["Profile Kernel", "Compare Kernel With...", "Tune Kernel", "Run on the Simulator"]) {
    await editor.command(`Tilewright: ${command}`);
    await editor.notification("which you have not trusted").waitFor();
    await editor.clearNotifications();
  }
  // The log is in order, so once it has this edit, it has all that came before.
  await editor.replace("tile_k=64", "tile_k=32");
  await eventually(() => editor.log().includes("textDocument/didChange'"));
  assert.match(editor.log(), /"trusted": false/);
  assert.doesNotMatch(editor.log(), /planted|Sending request '(workspace.executeCommand|tilewright.(profile|compare|tune|run) )/);
  assert.ok(!fs.existsSync(path.join(editor.folder, "planted.ran")));
  assert.ok(!fs.existsSync(path.join(editor.folder, ".venv/bin/tl-lsp.ran")));
});

editor.test("a dead server restarts, with the unsaved text and the open views", async () => {
  await editor.command("Tilewright: Show Memory");
  const memory = await editor.view("memory");
  await killServer();
  await editor.replace("tile_k=32", "tile_k=16");
  await editor.status(/shared 36/).waitFor();
  await memory
    .getByText(/36(\.\d+)? .*KiB/)
    .first()
    .waitFor();
  assert.equal(await editor.page.locator(".notification-toast").count(), 0);
});

editor.test("a server that keeps dying is said to, and can be started again", async () => {
  for (let deaths = 1; deaths < 5; deaths++) {
    await killServer();
  }
  await editor.status("Tilewright is not running").waitFor();
  await editor.notification("stopped 5 times").waitFor();
  await editor.screenshot("dead-server", ["dark"]);
  assert.deepEqual(editor.server.languageServers(), []);
  await (await editor.view("memory")).getByRole("button", { name: "Restart Server" }).click();
  await editor.status(/shared 36/).waitFor();
});

editor.test("with trust, the workspace's settings count, but for the server's path", async () => {
  await editor.command("Workspaces: Manage Workspace Trust");
  await editor.page
    .getByRole("button", { name: /^Trust/ })
    .first()
    .click();
  await eventually(() => /"trusted": true/.test(editor.log()) && /"inputs": "planted"/.test(editor.log()));
  assert.ok(!fs.existsSync(path.join(editor.folder, "planted.ran")));
  assert.match(editor.log(), /Starting .*\/\.venv\/bin\/tl-lsp/);
});
