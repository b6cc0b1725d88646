// Finds tl-lsp. Nothing in the open folder can choose which program runs.
import * as path from "node:path";
import which from "which";

const serverName = "tl-lsp";

export interface Places {
  /** The value of `tilewright.serverPath`. */
  setting: string;
  extensionFolder: string;
  homeFolder: string;
  /** The value of PATH. */
  searchPath: string;
}

export type Lookup = { path: string } | { problem: string };

async function isProgram(file: string): Promise<boolean> {
  return (await which(file, { nothrow: true })) !== null;
}

/** Tries the setting, else the bundled copy and then PATH. A setting that is wrong is never passed over. */
export async function findServer(places: Places): Promise<Lookup> {
  const setting = places.setting.trim();
  if (setting !== "") {
    const file = setting.startsWith("~/") ? path.join(places.homeFolder, setting.slice(2)) : setting;
    if (!path.isAbsolute(file)) {
      return { problem: `tilewright.serverPath must be an absolute path, but it is "${setting}".` };
    }
    return (await isProgram(file))
      ? { path: file }
      : { problem: `tilewright.serverPath is "${setting}", which is not a program that can be run.` };
  }
  const onPath = places.searchPath.split(path.delimiter).filter((folder) => path.isAbsolute(folder));
  for (const folder of [path.join(places.extensionFolder, "bin"), ...onPath]) {
    const file = path.join(folder, serverName);
    if (await isProgram(file)) {
      return { path: file };
    }
  }
  return { problem: `${serverName} was not found. Put it on PATH, or set tilewright.serverPath to it.` };
}
