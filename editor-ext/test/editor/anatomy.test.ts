// The Memory, Layouts and Pipeline views, through the jobs of changing a tile size and of fixing a layout conflict.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import * as path from "node:path";
import type { Frame } from "playwright-core";
import { eventually, example, root, useEditor } from "./harness";

const chained = fs.readFileSync(path.join(root, "tests/cases/faults/chained_gemm_policies.py"), "utf8");
const editor = useEditor({
  files: {
    "gemm.py": example("gemm.py").replace("tile_n=256, tile_k=64", "tile_n=128, tile_k=32"),
    "chained.py": chained,
    "overlay.py": fs.readFileSync(path.join(root, "tests/cases/faults/tensor_memory_overlay_clobbers_ok.py"), "utf8"),
    "by_hand.py": example("matmul/warp_specialized.py").replace("T.wait_wgmma(0)", "T.wait_wgmma(0)  # <b>x</b>"),
  },
});

function lineOf(text: string, part: string): number {
  return text.slice(0, text.indexOf(part)).split("\n").length;
}

async function show(file: string, title: string): Promise<Frame> {
  await editor.open(file);
  await editor.command(`Tilewright: Show ${title}`);
  const view = await editor.view(title.toLowerCase());
  // Keys would go astray if the view took the focus later.
  await eventually(() => view.evaluate(() => document.hasFocus()));
  return view;
}

editor.test("the memory view follows a tile size, and overflows on sm_120", async () => {
  const view = await show("gemm.py", "Memory");
  const shared = view.getByRole("region", { name: "Shared memory" });
  await shared.getByRole("button", { name: "a, 8 KiB × 3" }).waitFor();
  await view.getByText("from ptxas").waitFor();

  await editor.replace("tile_k=32", "tile_k=128");
  await shared.getByRole("button", { name: "a, 32 KiB × 3" }).hover();
  await view.getByRole("tooltip").getByText("32 KiB in each of 3 stages").waitFor();
  await shared.getByText("1 block/SM (limit: shared)").waitFor();
  await editor.screenshot("memory");

  await view.getByTitle("Choose the target").click();
  await editor.pick(/sm_120/);
  await shared.getByText("192 KiB of 99 KiB").waitFor();
  await shared.getByText("93 KiB too much").waitFor();
  await editor.screenshot("memory-overflow");
  await shared.getByRole("link", { name: "b", exact: true }).click();
  await editor.cursorIsOn(lineOf(example("gemm.py"), "b = T.alloc_shared"));
});

editor.test("broken text keeps the last picture, greyed", async () => {
  const view = await editor.view("memory");
  await editor.replace("b, total", "bb, total");
  await view
    .getByRole("status")
    .getByText(/older text.*bb/)
    .waitFor();
  await view.locator(".tw-stale").getByText("192 KiB of 99 KiB").waitFor();
  await editor.replace("bb, total", "b, total");
  await view.locator(".tw-stale").waitFor({ state: "detached" });
});

editor.test("a layout conflict has two grids, a witness and the lines that fixed the layouts", async () => {
  const view = await show("chained.py", "Layouts");
  await editor.goTo("T.copy(hidden, narrow)");
  const card = view.getByRole("region", { name: "Layout conflict" });
  const message = await card.getByText(/^Element \[/).innerText();
  const [, element = "", ...threads] = /(\[.*?\]) is in thread (\d+) .* thread (\d+) /.exec(message) ?? [];
  const readout = view.getByRole("status");
  await readout.getByText(element).waitFor();
  assert.deepEqual((await readout.innerText()).match(/(?<=thread )\d+/g)?.sort(), threads.sort());
  assert.deepEqual(await view.getByText("Held by").allInnerTexts(), ["Held by narrow", "Held by hidden"]);
  await editor.screenshot("conflict");

  await card.getByRole("link", { name: `line ${lineOf(chained, "FullCol")}` }).click();
  await editor.cursorIsOn(lineOf(chained, "FullCol"));
  await editor.replace("FullCol", "FullRow");
  await card.waitFor({ state: "detached" });
  await view.getByText("Held by").first().waitFor({ state: "detached" });
});

editor.test("the grid follows the cursor, and tells the owner under the pointer or the keys", async () => {
  const view = await editor.view("layouts");
  const readout = view.getByRole("status");
  await editor.goTo("acc, Y[");
  await view.getByRole("application", { name: /^acc by thread/ }).focus();
  for (const key of ["ArrowRight", "ArrowRight", "ArrowRight", "Shift+ArrowDown", "ArrowDown"]) {
    await editor.page.keyboard.press(key);
  }
  // As the PTX manual draws an accumulator.
  await eventually(async () => /acc\[9, 2\]\s+thread 5 \(warp 0\), register 2/.test(await readout.innerText()));

  await editor.goTo("x_s = ");
  const grid = view.getByRole("application", { name: /^x_s by bank/ });
  await grid.hover({ position: { x: 36, y: 20 } });
  await eventually(async () => /x_s\[0, 0\]\s+bank 0/.test(await readout.innerText()));
  const picture = () => grid.evaluate((canvas: HTMLCanvasElement) => canvas.toDataURL());
  const before = await picture();
  await view.getByRole("button", { name: "Zoom in" }).click();
  await eventually(async () => (await picture()) !== before);
});

editor.test("the pipeline shows roles written by hand, and what ends each wait", async () => {
  const view = await show("by_hand.py", "Pipeline");
  await view.getByText("2 roles written by hand, 4 stages").waitFor();
  await view.getByRole("button", { name: "threads 0-255: total += a @ b #4" }).waitFor();
  await view
    .getByRole("button", { name: "wait for gemms" })
    .first()
    .hover();
  await view.getByRole("tooltip").getByText("# <b>x</b>").waitFor();
  await view.getByRole("button", { name: "wait for freed[0]" }).nth(1).hover();
  await view.getByRole("tooltip").getByText("Ended by signal freed[0] in threads 0-255").waitFor();
  await editor.screenshot("pipeline");

  await view.getByRole("button", { name: "wait for filled[0]" }).first().focus();
  await editor.page.keyboard.press("ArrowDown");
  await editor.page.keyboard.press("Enter");
  await editor.cursorIsOn(lineOf(example("matmul/warp_specialized.py"), "T.wgmma_gemm"));
});

editor.test("the memory view draws the columns of tensor memory, and an overlay on those that it touches", async () => {
  const view = await show("overlay.py", "Memory");
  const tensor = view.getByRole("region", { name: "Tensor memory" });
  await tensor.getByText("256 of 512 columns").waitFor();
  await tensor.getByRole("button", { name: "scores, 128 columns" }).waitFor();
  await tensor.getByRole("button", { name: "packed, 64 columns" }).waitFor();
  await tensor.getByText(/over scores/).waitFor();
  await tensor.scrollIntoViewIfNeeded();
  await editor.screenshot("memory-tensor");
});
