import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import { after, test } from "node:test";
import { findServer, type Places, tryServer } from "../src/serverPath";

const top = fs.mkdtempSync(path.join(os.tmpdir(), "tilewright-"));
after(() => {
  fs.rmSync(top, { recursive: true });
});

function install(folder: string, mode = 0o755): string {
  const file = path.join(top, folder, "tl-lsp");
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, "", { mode });
  return file;
}

const chosen = install("my tools");
const bundled = install("extension/bin");
const onPath = install("usr");
const everywhere: Places = {
  setting: chosen,
  extensionFolder: path.join(top, "extension"),
  version: "1.2.3",
  environments: [],
  homeFolder: top,
  platform: "linux-x64",
  searchPath: [path.join(top, "empty"), path.dirname(onPath)].join(path.delimiter),
};

async function problemOf(places: Partial<Places>): Promise<string> {
  const found = await findServer({ ...everywhere, ...places });
  assert.ok("problem" in found);
  return found.problem;
}

void test("the setting wins, then the bundled copy, then PATH", async () => {
  assert.deepEqual(await findServer(everywhere), { path: chosen });
  assert.deepEqual(await findServer({ ...everywhere, setting: "~/my tools/tl-lsp" }), { path: chosen });
  assert.deepEqual(await findServer({ ...everywhere, setting: "" }), { path: bundled });
  assert.deepEqual(await findServer({ ...everywhere, setting: "", extensionFolder: top }), { path: onPath });
});

void test("an environment's server of this release comes before the bundled copy", async () => {
  const [older, same] = ["1.0.0", "1.2.3"].map((version) => {
    const file = install(`${version}/bin`);
    fs.writeFileSync(file, `#!/bin/sh\necho tl-lsp ${version}`);
    return path.dirname(file);
  }) as [string, string];
  const find = (...environments: string[]) => findServer({ ...everywhere, setting: "", environments });
  assert.deepEqual(await find(top, older, same), { path: `${same}/tl-lsp` });
  assert.deepEqual(await find(older, path.relative(process.cwd(), same)), { path: bundled });
  assert.deepEqual(await findServer({ ...everywhere, environments: [same] }), { path: chosen });
});

void test("what pip or pipx installed for the user is found off PATH", async () => {
  const places = { ...everywhere, setting: "", extensionFolder: top, searchPath: "", homeFolder: `${top}/home` };
  const installed = install("home/.local/bin");
  assert.deepEqual(await findServer(places), { path: installed });
});

void test("a wrong setting is reported, and no other server is used", async () => {
  assert.match(await problemOf({ setting: path.join(top, "missing") }), /not a program/);
  assert.match(await problemOf({ setting: install("plain", 0o644) }), /not a program/);
  assert.match(await problemOf({ setting: top }), /not a program/);
  assert.match(await problemOf({ setting: "build/bin/tl-lsp" }), /absolute/);
});

void test("with no server, the message says what to do", async () => {
  const searchPath = path.relative(process.cwd(), path.dirname(onPath));
  assert.match(await problemOf({ setting: "", extensionFolder: top, searchPath }), /PATH.*tilewright\.serverPath/);
});

void test("on another platform the bundled copy is passed over, and a remote window is offered", async () => {
  const mac = { setting: "", platform: "darwin-arm64" };
  assert.deepEqual(await findServer({ ...everywhere, ...mac }), { path: onPath });
  assert.match(await problemOf({ ...mac, searchPath: "" }), /Linux x86-64.*darwin-arm64.*Remote-SSH.*WSL.*container/);
});

void test("a system that is too old is told apart from a program that fails", async () => {
  const attempt = async (script: string) => {
    const file = install("attempt");
    fs.writeFileSync(file, script);
    return JSON.stringify(await tryServer(file));
  };
  assert.match(await attempt("#!/bin/sh\necho version GLIBC_2.35 not found >&2; exit 1"), /glibc 2\.34.*"remote"/);
  assert.match(await attempt("#!/no/such/loader"), /glibc 2\.34.*"remote"/);
  assert.match(await attempt("#!/bin/sh\nexit 3"), /does not run: it ended with 3.*"setting"/);
  assert.match(await attempt("#!/bin/sh\n"), /^\{"path"/);
});
