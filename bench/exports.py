"""The host time of a call of an export, from C++ and from PyTorch, and whether compute-sanitizer finds fault."""

import argparse
import importlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from bench.ours import DEFAULT_PROGRAM

ROOT = Path(__file__).parent.parent
CALLS = 200


def _microseconds(call: Callable[[], object]) -> float:
    import torch

    bursts = []
    for _ in range(5):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(CALLS):
            call()
        bursts.append((time.perf_counter() - start) / CALLS * 1e6)
    return sorted(bursts)[2]


def _call_from_torch(folder: str) -> None:
    import torch

    sys.path.insert(0, folder)
    op = importlib.import_module("rms_norm_torch").op
    x, weight = (torch.randn(shape, device="cuda", dtype=torch.float16) for shape in [(100, 8192), (8192,)])

    def theirs() -> torch.Tensor:
        return torch.nn.functional.rms_norm(x, weight.shape, weight, 1e-6)

    torch.testing.assert_close(op(x, weight), theirs(), rtol=2e-3, atol=2e-3)
    ours = _microseconds(lambda: op(x, weight))
    print(
        f"The result is right, and a call takes the host {ours:.1f} µs; PyTorch's own, {_microseconds(theirs):.1f} µs"
    )


def main(words: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="python3 -m bench exports", description=__doc__)
    parser.add_argument("--tl-analyze", type=Path, default=DEFAULT_PROGRAM, metavar="PATH")
    program = parser.parse_args(words).tl_analyze.resolve()

    def run(*command: object) -> str:
        return subprocess.check_output(list(map(str, command)), cwd=ROOT, text=True).strip().rpartition("\n")[2]

    with tempfile.TemporaryDirectory() as folder:
        run(program, "build", "examples/rms_norm.py", "-o", folder)
        sources = ["examples/export/normalize.cpp", f"{folder}/rms_norm.c"]
        run("nvcc", "-O2", "-I", folder, *sources, "-lcuda", "-o", f"{folder}/normalize")
        callers = {"C++": [f"{folder}/normalize"], "PyTorch": [sys.executable, "-m", "bench.exports", folder]}
        for name, command in callers.items():
            print(f"{name}: {run(*command)}", flush=True)
        for name, command in callers.items():
            verdict = run("compute-sanitizer", "--error-exitcode", 1, *command)
            print(f"{name} under compute-sanitizer: {verdict.lstrip('= ')}", flush=True)
    return 0


if __name__ == "__main__":
    _call_from_torch(sys.argv[1])
