"""Has upstream TileLang generate and assemble kernels, with no GPU. Stdin has a list of requests, as JSON."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from tilelang import env
from tilelang.contrib import nvcc

from bench.corpus.lowering import lower


def _count_spills(source: str, request: dict[str, Any]) -> int:
    """The bytes of spill stores that ptxas reports."""
    flags = ["-std=c++20", f"-I{env.TILELANG_TEMPLATE_PATH}", f"-I{env.CUTLASS_INCLUDE_DIR}", "-Xptxas=-v"]
    flags += ["--use_fast_math"] if "TL_ENABLE_FAST_MATH: True" in Path(request["path"]).read_text() else []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.cu").write_text(source)
        command = [nvcc.get_nvcc_compiler(), "-cubin", "-O3", f"-arch={request['target']}", *flags, "kernel.cu"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode != 0:
        raise RuntimeError(next((line for line in done.stderr.splitlines() if "error" in line), done.stderr))
    return sum(map(int, re.findall(r"(\d+) bytes spill stores", done.stderr)))


def _answer(request: dict[str, Any]) -> None:
    output = Path(request["output"])
    answer = json.loads(output.read_text()) if output.exists() else {}
    try:
        answer["source"] = answer.get("source") or lower(request)["source"]
        if request["assembles"]:
            answer["spillBytes"] = _count_spills(answer["source"], request)
    except Exception as error:  # Upstream raises errors of many types, and any of them is this kernel's result.
        answer["problem"] = str(error).strip().splitlines()[-1] if str(error).strip() else type(error).__name__
    output.write_text(json.dumps(answer))


if __name__ == "__main__":
    for each in json.load(sys.stdin):
        _answer(each)
