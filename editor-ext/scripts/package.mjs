// Makes dist/tilewright.vsix, with the stripped programs of the build folder ($TILEWRIGHT_BUILD, or ../build) inside.
// It names no platform: VS Code must be able to install it anywhere, to say there that it needs a Linux remote.
import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import * as path from "node:path";
import process from "node:process";
import { createVSIX } from "@vscode/vsce";

const built = path.resolve("..", process.env.TILEWRIGHT_BUILD ?? "build", "bin");
const programs = ["tl-lsp", "tl-analyze", "tl-runner", "tl-clang", "libtl-timer.so"];

const missing = programs.filter((program) => !fs.existsSync(path.join(built, program)));
if (missing.length > 0) {
  process.stderr.write(`${built} lacks ${missing.join(", ")}. Run ./dev build first.\n`);
  process.exit(1);
}
await import("./build.mjs");
fs.rmSync("bin", { recursive: true, force: true });
fs.mkdirSync("bin");
for (const program of programs) {
  execFileSync("strip", ["-o", path.join("bin", program), path.join(built, program)]);
}
await createVSIX({
  packagePath: "dist/tilewright.vsix",
  dependencies: false,
  allowMissingRepository: true,
  skipLicense: true,
  rewriteRelativeLinks: false,
});
