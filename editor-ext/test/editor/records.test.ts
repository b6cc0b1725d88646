// The lens and the status bar choose among recorded calls.
import { example, useEditor } from "./harness";

function record(id: string, rows: number, origin: string): string {
  const calls = [{ function: "gemm", arguments: { M: rows, N: 512, K: 512 } }];
  return JSON.stringify({ id, file: "gemm.py", kernel: "gemm", calls, origin });
}

const records = [
  JSON.stringify({ format: "tilewright-records", version: 1, root: "." }),
  record("a1", 256, "test_small"),
  record("b2", 2048, "test_large"),
];

const editor = useEditor({
  files: {
    "gemm.py": example("gemm.py").replace(/# <typecheck>.*/, ""),
    "calls.jsonl": `${records.join("\n")}\n`,
    "pyproject.toml": '[tool.tilewright]\nrecords = "calls.jsonl"\n',
  },
});

editor.test("the first record gives the values, and the status bar picks another", async () => {
  await editor.open("gemm.py");
  await editor.lens(/M=256.*from\sa\srecorded\scall/).waitFor();
  await editor.status(/M=256/).click();
  await editor.pick("test_large");
  await editor.lens(/M=2048.*from\sa\srecorded\scall\s\(chosen\)/).waitFor();
  await editor.status(/M=2048/).waitFor();
});
