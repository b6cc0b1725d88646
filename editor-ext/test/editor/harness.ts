// Drives the extension in code-server, as a person would. The tests of a file share one editor, and run in order:
//
//   const editor = useEditor({ files: { "gemm.py": example("gemm.py") } });
//   editor.test("a gemm has its hint", async () => {
//     await editor.open("gemm.py");
//     await editor.line(/T\.gemm.*wgmma/).waitFor();
//   });
//
// Screenshots go to dist/screenshots: one of each failure, beside the log, and with TILEWRIGHT_SCREENSHOTS=1 those that tests ask for.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as os from "node:os";
import * as path from "node:path";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { type Browser, chromium, type Frame, type Locator, type Page } from "playwright-core";
import which from "which";
import { buildFolder, CodeServer, codeServerPath, root } from "./codeServer";

export { buildFolder, root };

const browserPath = which.sync("chromium", { nothrow: true });
const skip =
  codeServerPath === null || browserPath === null ? "needs code-server and chromium; see docs/contributing.md" : false;
const patience = Number(process.env.TILEWRIGHT_TEST_PATIENCE ?? 60) * 1000;

const themes = {
  dark: ["Default Dark Modern", "vs-dark"],
  light: ["Default Light Modern", "vs"],
  contrast: ["Default High Contrast", "hc-black"],
} as const;
export type Theme = keyof typeof themes;

export interface Setup {
  /** The workspace, by path. */
  files: Record<string, string | Buffer>;
  settings?: object;
  /** For the server. NVRTC and nvdisasm are the build's, unless `TILEWRIGHT_CUDA_DIR` is given. */
  env?: NodeJS.ProcessEnv;
  /** Opens the workspace in Restricted Mode. */
  untrusted?: boolean;
  size?: { width: number; height: number };
  /** Device pixels to a CSS pixel. */
  scale?: number;
  /** Runs when the files are written, before the editor starts. It may change the set-up. */
  prepare?: (folder: string, setup: Setup) => unknown;
}

/** The text of a file under `examples`. */
export function example(name: string): string {
  return fs.readFileSync(path.join(root, "examples", name), "utf8");
}

/** Tries until it does not throw, and gives nothing or a truthy value. */
export async function eventually<Value>(attempt: () => Value | Promise<Value>): Promise<NonNullable<Value>> {
  const deadline = Date.now() + patience;
  for (;;) {
    try {
      const value: unknown = await attempt();
      assert.ok(value === undefined || value, `never came true: ${attempt.toString()}`);
      return value as NonNullable<Value>;
    } catch (error) {
      if (Date.now() > deadline) {
        throw error;
      }
    }
    await sleep(100);
  }
}

export class Editor {
  page!: Page;
  /** The workspace. */
  folder = "";
  server!: CodeServer;
  private browser: Browser | undefined;
  private started: Promise<void> | undefined;
  private theme: Theme = "dark";
  private readonly faults: string[] = [];

  constructor(private readonly setup: Setup) {}

  /** It also fails if a view throws, or breaks its content policy. */
  test(name: string, body: () => Promise<void>, whySkipped: string | false = false): void {
    void test(name, { skip: skip || whySkipped, timeout: 400_000 }, async () => {
      await (this.started ??= this.start());
      try {
        await body();
        assert.deepEqual(this.faults.splice(0), []);
      } catch (error) {
        const stem = `dist/screenshots/failed-${name.replace(/\W+/g, "-").slice(0, 60)}`;
        await this.page.screenshot({ path: `${stem}.png` });
        fs.writeFileSync(`${stem}.log`, this.log());
        await this.page.keyboard.press("Escape");
        throw error;
      }
    });
  }

  /** Opens a file of the workspace in the first group. */
  async open(name: string): Promise<void> {
    await this.focusFirstGroup();
    await this.quickOpen(name, path.basename(name));
    await this.tab(path.basename(name)).and(this.page.locator(".active")).first().waitFor();
  }

  /** Runs a command by its title in the palette, such as "Tilewright: Show Layouts". */
  async command(title: string): Promise<void> {
    await this.quickOpen(`>${title}`, title);
  }

  /** Clicks the item with this text in the list that a command has opened. */
  async pick(text: string | RegExp): Promise<void> {
    await this.page.locator(".quick-input-list .monaco-list-row:visible").filter({ hasText: text }).first().click();
  }

  /** A line that can be seen, with its hints. Its spaces may be no-break ones, so match them with `\s`. */
  line(text: RegExp): Locator {
    return this.page.locator(".view-line").filter({ hasText: text }).first();
  }

  /** Waits until the first group's cursor is on this line, counted from 1. */
  async cursorIsOn(line: number): Promise<void> {
    const numbers = this.page.locator(".editor-group-container").first().locator(".active-line-number");
    await numbers.getByText(String(line), { exact: true }).waitFor();
  }

  lens(text: string | RegExp): Locator {
    return this.page.locator(".codelens-decoration a").filter({ hasText: text }).first();
  }

  tab(text: string | RegExp): Locator {
    return this.page.locator(".tabs-container .tab").filter({ hasText: text });
  }

  notification(text: string | RegExp): Locator {
    return this.page.locator(".notification-toast").filter({ hasText: text }).first();
  }

  /** VS Code shows no more than three toasts in 800 ms, so this also waits until the next is sure to be shown. */
  async clearNotifications(): Promise<void> {
    await this.command("Notifications: Clear All Notifications");
    await sleep(900);
  }

  status(text: string | RegExp): Locator {
    return this.page.locator(".statusbar-item").filter({ hasText: text }).first();
  }

  /** Selects the first place that has this text in the first group's file, and leaves the focus there. */
  async select(text: string): Promise<void> {
    await this.focusFirstGroup();
    const { keyboard } = this.page;
    await keyboard.press("Control+Home");
    await keyboard.press("Control+F");
    const find = this.page.locator(".find-widget.visible");
    await find.getByRole("textbox", { name: "Find" }).fill(text);
    await find.getByText(/^1 of/).waitFor();
    // A hover that is open takes the first Escape, and a view that has just opened may have taken the focus.
    await eventually(async () => {
      if (await find.isVisible()) {
        await find.getByRole("textbox", { name: "Find" }).press("Escape", { timeout: 2000 });
      }
      await find.waitFor({ state: "hidden", timeout: 2000 });
    });
  }

  /** Puts the cursor at the start of this text. */
  async goTo(text: string): Promise<void> {
    await this.select(text);
    await this.page.keyboard.press("ArrowLeft");
  }

  /** An unsaved edit. */
  async replace(text: string, replacement: string): Promise<void> {
    await this.select(text);
    await (replacement === "" ? this.page.keyboard.press("Delete") : this.page.keyboard.insertText(replacement));
    await this.page.keyboard.press("Escape");
  }

  /** Types at the cursor, a key at a time. */
  async type(text: string): Promise<void> {
    await this.page.keyboard.type(text);
    await this.page.keyboard.press("Escape");
  }

  /** The page of an open view, by its folder under `webview`. */
  view(name: string): Promise<Frame> {
    return eventually(async () => {
      for (const frame of this.page.frames().reverse()) {
        if ((await frame.locator(`body[data-view="${name}"] .tw-frame`).count()) > 0) {
          return frame;
        }
      }
      throw new Error(`no view "${name}" is open`);
    });
  }

  /** What Show Log shows. */
  log(): string {
    const folder = path.join(this.server.top, "data/logs");
    const files = fs.readdirSync(folder, { recursive: true, encoding: "utf8" });
    return files
      .flatMap((name) => (name.endsWith("Tilewright.log") ? fs.readFileSync(path.join(folder, name), "utf8") : []))
      .join("");
  }

  async setTheme(theme: Theme): Promise<void> {
    const [name, kind] = themes[theme];
    this.theme = theme;
    await eventually(async () => {
      this.server.configure({ "workbench.colorTheme": name });
      await this.page.locator(`.monaco-workbench.${kind}`).waitFor({ timeout: 5000 });
    });
  }

  /** Saves dist/screenshots/NAME-THEME.png for each theme, if TILEWRIGHT_SCREENSHOTS is set. */
  async screenshot(name: string, wanted: readonly Theme[] = ["dark", "light", "contrast"]): Promise<void> {
    if (!process.env.TILEWRIGHT_SCREENSHOTS) {
      return;
    }
    const before = this.theme;
    for (const theme of wanted) {
      await this.setTheme(theme);
      await sleep(700);
      await this.page.screenshot({ path: `dist/screenshots/${name}-${theme}.png` });
    }
    await this.setTheme(before);
  }

  async stop(): Promise<void> {
    if (this.started) {
      await this.browser?.close();
      await this.server.stop();
      fs.rmSync(this.server.top, { recursive: true, force: true, maxRetries: 5 });
    }
  }

  private async focusFirstGroup(): Promise<void> {
    const groups = this.page.locator(".editor-group-container");
    const text = groups.first().locator(".editor-instance .overflow-guard > :is(textarea, .native-edit-context):focus");
    if ((await text.count()) === 0) {
      await this.command("View: Focus First Editor Group");
    }
  }

  /** F1 reaches the workbench from inside a view too. The list may close while an editor opens, or predate the extension. */
  private async quickOpen(typed: string, label: string): Promise<void> {
    const input = this.page.locator(".quick-input-box input");
    const exactly = new RegExp(`^\\s*${label.replace(/[^\w\s]/g, "\\$&")}$`);
    const row = this.page.locator(".quick-input-list .label-name").filter({ hasText: exactly }).first();
    await eventually(async () => {
      try {
        await this.page.keyboard.press("F1");
        await input.fill(typed, { timeout: 3000 });
        await row.waitFor({ timeout: 5000 });
      } catch (error) {
        await this.page.keyboard.press("Escape");
        throw error;
      }
      await row.click({ timeout: 10_000 });
    });
  }

  private async start(): Promise<void> {
    assert.ok(browserPath !== null);
    const { setup } = this;
    this.server = new CodeServer(fs.mkdtempSync(path.join(os.tmpdir(), "tilewright-")));
    this.folder = path.join(this.server.top, "my kernels");
    fs.mkdirSync(this.folder);
    for (const [name, content] of Object.entries(setup.files)) {
      fs.mkdirSync(path.dirname(path.join(this.folder, name)), { recursive: true });
      fs.writeFileSync(path.join(this.folder, name), content);
    }
    await setup.prepare?.(this.folder, setup);
    this.server.configure(setup.settings ?? {});
    const env = { TILEWRIGHT_CUDA_DIR: path.join(buildFolder, "cuda"), ...setup.env };
    const starting = this.server.start(env, setup.untrusted === true);
    // No name resolves, so nothing but the editor's own address can be reached.
    const args = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-gpu"];
    this.browser = await chromium.launch({ executablePath: browserPath, args });
    const viewport = setup.size ?? { width: 1500, height: 860 };
    this.page = await this.browser.newPage({ viewport, deviceScaleFactor: setup.scale ?? 1 });
    this.page.setDefaultTimeout(patience);
    this.page.on("pageerror", ({ stack = "" }) => {
      if (stack.includes("/dist/webview/")) {
        this.faults.push(stack);
      }
    });
    this.page.on("console", (message) => {
      if (message.type() === "error" && message.location().url.includes("/dist/webview/")) {
        this.faults.push(message.text());
      }
    });
    await this.page.goto(`${await starting}/?folder=${encodeURIComponent(this.folder)}`, { waitUntil: "commit" });
    await this.page.locator(".explorer-folders-view").waitFor({ timeout: 120_000 });
    await this.page.keyboard.press("Control+B");
  }
}

/** The editor starts with the file's first test, and ends after its last. */
export function useEditor(setup: Setup): Editor {
  const editor = new Editor(setup);
  after(() => editor.stop());
  for (const signal of ["SIGINT", "SIGTERM"]) {
    process.once(signal, () => process.exit(1));
  }
  return editor;
}
