// Finds tl-lsp. Until the open folder is trusted, nothing in it can choose which program runs.
import { execFile } from "node:child_process";
import * as path from "node:path";
import { promisify } from "node:util";
import which from "which";

const serverName = "tl-lsp";
const bundledPlatform = "linux-x64";
const elsewhere = "Open the folder on such a machine with Remote-SSH, in WSL or in a dev container.";

export interface Places {
  /** The value of `tilewright.serverPath`. */
  setting: string;
  extensionFolder: string;
  /** The extension's release. */
  version: string;
  /** The `bin` folders of the Python environments in use. */
  environments: string[];
  homeFolder: string;
  /** The value of PATH. */
  searchPath: string;
  /** Such as `darwin-arm64`. */
  platform: string;
}

export type Cure = "setting" | "remote";
export type Lookup = { path: string } | { problem: string; cure: Cure };

async function isProgram(file: string): Promise<boolean> {
  return (await which(file, { nothrow: true })) !== null;
}

async function isOfRelease(file: string, version: string): Promise<boolean> {
  const answer = await promisify(execFile)(file, ["--version"], { timeout: 30_000 }).catch(() => undefined);
  return answer?.stdout.trim() === `${serverName} ${version}`;
}

/**
 * Tries the setting, else a Python environment's copy of this release, the bundled copy, PATH and pip's folder for the
 * user. A setting that is wrong is never passed over.
 */
export async function findServer(places: Places): Promise<Lookup> {
  const setting = places.setting.trim();
  if (setting !== "") {
    const file = setting.startsWith("~/") ? path.join(places.homeFolder, setting.slice(2)) : setting;
    if (!path.isAbsolute(file)) {
      return { problem: `tilewright.serverPath must be an absolute path, but it is "${setting}".`, cure: "setting" };
    }
    return (await isProgram(file))
      ? { path: file }
      : { problem: `tilewright.serverPath is "${setting}", which is not a program that can be run.`, cure: "setting" };
  }
  for (const folder of places.environments.filter((each) => path.isAbsolute(each))) {
    if (await isOfRelease(path.join(folder, serverName), places.version)) {
      return { path: path.join(folder, serverName) };
    }
  }
  const onPath = places.searchPath.split(path.delimiter).filter((folder) => path.isAbsolute(folder));
  const bundled = places.platform === bundledPlatform ? [path.join(places.extensionFolder, "bin")] : [];
  for (const folder of [...bundled, ...onPath, path.join(places.homeFolder, ".local/bin")]) {
    const file = path.join(folder, serverName);
    if (await isProgram(file)) {
      return { path: file };
    }
  }
  return bundled.length === 0
    ? { problem: `The compiler runs on Linux x86-64, and this is ${places.platform}. ${elsewhere}`, cure: "remote" }
    : { problem: `${serverName} was not found. Put it on PATH, or set tilewright.serverPath to it.`, cure: "setting" };
}

/** Whether it runs on this system at all. A missing loader, as on Alpine, shows as a missing file. */
export async function tryServer(file: string): Promise<Lookup> {
  try {
    await promisify(execFile)(file, ["--version"], { timeout: 30_000 });
    return { path: file };
  } catch (error) {
    const { code, stderr = "" } = error as { code?: unknown; stderr?: string };
    const reason = stderr.trim().split("\n")[0] ?? "";
    if (code === "ENOENT" || /GLIBC|CXXABI|loading shared librar/.test(reason)) {
      const needs = "The compiler needs Linux with glibc 2.34 or later, such as Ubuntu 22.04, Debian 12 or RHEL 9.";
      return { problem: `${needs} ${elsewhere}${reason && ` (${reason})`}`, cure: "remote" };
    }
    return { problem: `${file} does not run: ${reason || `it ended with ${String(code)}`}.`, cure: "setting" };
  }
}
