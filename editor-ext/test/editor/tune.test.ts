// A tuning run on the simulator, from the form to the edit.
import assert from "node:assert/strict";
import { eventually, example, useEditor } from "./harness";

const scale = `import tilelang
import tilelang.language as T

# <typecheck> M=4, N=192


@tilelang.autotune(configs=[dict(block=block) for block in (64, 32, 192, 96, 1 << 20)])
@tilelang.jit
def double(A, block=64):
    M, N = T.const("M, N")
    A: T.Tensor((M, N), T.float32)
    B = T.empty((M, N), T.float32)
    with T.Kernel(M, threads=32) as row:
        tile = T.alloc_shared((block,), T.float32)
        for step in T.serial(T.ceildiv(N, block)):
            T.copy(A[row, step * block], tile)
            for i in T.Parallel(block):
                tile[i] = tile[i] * (3 if block == 192 else 2)
            T.copy(tile, B[row, step * block])
        if block == 48:
            left = T.alloc_var(T.float32, A[row, 0] * A[row, 0])
            while left >= 0:
                left = left * 1.0
            B[row, 0] = left
    return B
`;

const editor = useEditor({
  files: { "double.py": scale, "gemm.py": example("gemm.py").replace(/=4096/g, "=256") },
  settings: { "tilewright.launch.on": "sim" },
});

async function tuneView() {
  const view = await editor.view("tune");
  const rows = view.locator("tbody tr");
  return {
    view,
    rows,
    column: async (index: number) =>
      (await rows.locator(`td:nth-child(${index})`).allInnerTexts()).map((text) => text.trim()),
    click: (name: string) => view.getByRole("button", { name, exact: true }).click(),
    details: view.getByRole("region", { name: "Selected row" }),
  };
}

editor.test("the autotune list is shown first, and a wrong row does not win", async () => {
  await editor.open("double.py");
  await editor.lens("sm_90a").waitFor();
  await editor.command("Tilewright: Tune Kernel");
  const { view, column, click } = await tuneView();
  await view.getByText("5 candidates, 1 cannot fit.").waitFor();
  await editor.screenshot("tune-list", ["dark"]);
  await click("Tune");
  await view.getByText(/Row 2 wins/).waitFor();
  assert.deepEqual(await column(2), ["winner", "agrees", "agrees in file", "wrong", "cannot fit"]);
});

editor.test("the table sorts, and the keyboard moves through it", async () => {
  const { view, rows, column, details } = await tuneView();
  await view.getByRole("button", { name: "block", exact: true }).press("Enter");
  await eventually(async () => assert.deepEqual(await column(4), ["32", "64", "96", "192", "1048576"]));
  await rows.first().focus();
  await editor.page.keyboard.press("End");
  await details.getByText(/shared-memory-limit/).waitFor();
  await editor.page.keyboard.press("ArrowUp");
  await details.getByText(/against row 1, B differs/).waitFor();
  assert.equal(await details.getByRole("button", { name: "Apply" }).count(), 0);
  await editor.screenshot("tune-wrong", ["light"]);
});

editor.test("rows come live, and Cancel keeps them", async () => {
  const { view, rows, click } = await tuneView();
  await view.getByRole("tab", { name: "Typed values" }).click();
  // Only the file's own values are sure to run before the row that hangs.
  await view.getByLabel("Values to try").fill("block=64, 48");
  await click("Tune");
  await view.getByRole("gridcell", { name: "48", exact: true }).waitFor();
  await rows.filter({ hasText: "agrees" }).waitFor();
  await editor.screenshot("tune-running", ["dark"]);
  await click("Cancel");
  await view.getByText("Cancelled with 1 to go").waitFor();
  await view.getByRole("button", { name: "Resume" }).waitFor();
  assert.equal(await rows.filter({ hasText: "agrees" }).count(), 1);
});

editor.test("a gemm is tuned over typed values, and Apply edits its defaults", async () => {
  await editor.open("gemm.py");
  await editor.line(/T\.gemm.*wgmma/).waitFor();
  await editor.command("Tilewright: Tune Kernel");
  const { view, rows, click, details } = await tuneView();
  await view.getByText("Choose the values to try").waitFor();
  await editor.screenshot("tune-empty", ["light"]);
  assert.match(await view.getByLabel("Values to try").inputValue(), /^tile_m=64,128,256\n/);
  await view.getByLabel("Values to try").fill("tile_n=128,256\ntile_k=32,64,256");
  await view.getByLabel("Values to try").press("Control+Enter");
  await view.getByText(/wins with/).waitFor();
  await click("Steps");
  await rows.filter({ hasText: /agrees.*128\s*32/ }).click();
  await details.getByText(/tile_n=128, tile_k=32/).waitFor();
  await editor.screenshot("tune");
  await click("Apply");
  await editor.line(/tile_n=128,\stile_k=32/).waitFor();
  await details.getByText("Applied").waitFor();
});
