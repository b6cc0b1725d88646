// Job 3's last step: from a line to the passes that changed it, and on to its CUDA, PTX and SASS.
import assert from "node:assert/strict";
import { eventually, example, useEditor } from "./harness";

const editor = useEditor({ files: { "gemm.py": example("gemm.py"), "attention.py": example("flash_attention.py") } });
const group = (index: number) => editor.page.locator(".editor-group-container").nth(index);
const generated = (text: RegExp) => group(1).locator(".view-line").filter({ hasText: text }).first();
const step = (name: string) => editor.page.getByRole("tree", { name: "Lowering" }).getByText(name, { exact: true });

/** The pointer then leaves the step, whose tooltip would cover the next one. */
async function choose(name: string): Promise<void> {
  await step(name).click();
  await editor.page.mouse.move(0, 0);
}

/** The texts of the lines that are marked as linked. */
function linkedLines(index: number): Promise<string> {
  return group(index).evaluate((element) => {
    const marks = [...element.querySelectorAll(".view-overlays [class*=TextEditorDecorationType]")];
    const tops = marks.map((mark) => mark.getBoundingClientRect().top);
    const lines = [...element.querySelectorAll(".view-line")].filter((line) =>
      tops.includes(line.getBoundingClientRect().top),
    );
    return lines.map((line) => line.textContent.replace(/\s/g, " ")).join("\n");
  });
}

async function isHighlighted(text: RegExp): Promise<void> {
  const classes = () =>
    generated(text)
      .locator("span > span")
      .evaluateAll((spans) => spans.map((span) => span.getAttribute("class")));
  await eventually(async () => new Set(await classes()).size >= 3);
}

editor.test("the list has the passes that changed the cursor's line", async () => {
  await editor.open("gemm.py");
  await editor.lens("sm_90a").waitFor();
  await editor.command("Tilewright: Show Lowering");
  await editor.goTo("T.copy(A");
  await step("plan-gemms").waitFor({ state: "detached" });
  await step("plan-copies").waitFor();
  await editor.goTo("T.gemm");
  await editor.page
    .getByRole("treeitem")
    .filter({ hasText: /plan-gemms.*\d\.\d\d ms/ })
    .waitFor();
});

editor.test("a pass opens in the diff editor", async () => {
  await choose("plan-gemms");
  await editor.tab("plan-gemms (gemm)").waitFor();
  await group(1).locator(".monaco-diff-editor .char-insert").first().waitFor({ state: "attached" });
  await isHighlighted(/tile\.gemm/);
  await editor.screenshot("lowering-diff");
});

editor.test("the selection is linked to CUDA, and back", async () => {
  await choose("CUDA");
  await eventually(async () => /wgmma/i.test(await linkedLines(1)));
  await editor.screenshot("lowering-cuda");
  await editor.goTo("T.copy(B");
  await generated(/load.*B_?map/i)
    .first()
    .click();
  await eventually(async () => assert.match(await linkedLines(0), /^\s*T\.copy\(B[^\n]*$/));
  await editor.goTo("import");
  await generated(/load.*B_?map/i)
    .first()
    .click();
  await editor.command("Tilewright: Show Source of This Line");
  await editor.cursorIsOn(25);
});

editor.test("PTX and SASS are highlighted, and follow an unsaved edit", async () => {
  await editor.goTo("T.gemm");
  await choose("PTX");
  await isHighlighted(/wgmma\.mma_async.*m64n256k16/);
  await editor.screenshot("lowering-ptx");
  await choose("SASS");
  await isHighlighted(/HGMMA\.64x256x16/);
  await editor.replace("tile_n=256", "tile_n=64");
  await editor.goTo("T.gemm");
  await eventually(async () => /HGMMA\.64x64x16/.test(await linkedLines(1)));
  await editor.screenshot("lowering-sass");
});

editor.test("a broken kernel keeps its last code, and says so", async () => {
  await editor.replace("b, total)", "b, totl)");
  const note = group(1).getByText(/older\stext.*totl/);
  await note.waitFor();
  await editor.screenshot("lowering-stale", ["dark"]);
  await editor.replace("totl", "total");
  await note.waitFor({ state: "detached" });
});

editor.test("the code follows the cursor into another kernel", async () => {
  await editor.open("attention.py");
  await editor.tab("flash_attention.cusass").waitFor();
  await editor.tab(/^gemm.cusass/).waitFor({ state: "detached" });
  await editor.goTo("scores[i, j] = T.exp2");
  await eventually(async () => /MUFU\.EX2/.test(await linkedLines(1)));
  await editor.screenshot("lowering-attention");
});
