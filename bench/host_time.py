"""The host's time for a warm call and for the import, under Tilewright and under upstream TileLang.

    python3 bench/host_time.py [--upstream FOLDER] [--json FILE]

Each compiler gets a process of its own on the same kernels. Every result is checked before it is timed. A call's time
is the median over batches that are short enough for the driver's queue, so the host never waits for the GPU.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROUNDS = 9
BATCHES = 5
CALLS = 200
READY = "ready to be timed"


def microseconds(call: Callable[[], object], wait: Callable[[], object]) -> float:
    times = []
    for _ in range(BATCHES):
        wait()
        began = time.perf_counter()
        for _ in range(CALLS):
            call()
        times.append((time.perf_counter() - began) / CALLS * 1e6)
    return statistics.median(times)


def serve() -> None:
    import torch

    began = time.perf_counter()
    importlib.import_module("tilelang.language")
    figures = {"import after PyTorch (ms)": (time.perf_counter() - began) * 1e3}
    kernels = importlib.import_module("host_time_kernels")

    x, y, z = (torch.randn(8, 128, device="cuda") for _ in range(3))
    a, b = (torch.randn(128, 128, device="cuda", dtype=torch.half) for _ in range(2))
    given, returned, product = kernels.add(8), kernels.add_returning(), kernels.matmul(128)
    given(x, y, z)
    for result in (z, returned(x, y), kernels.add_eager(x, y)):
        torch.testing.assert_close(result, x + y)
    torch.testing.assert_close(product(a, b), a @ b, rtol=1e-2, atol=1e-1)
    calls: dict[str, Callable[[], object]] = {
        "three tensors passed": lambda: given(x, y, z),
        "a dynamic size, output allocated": lambda: returned(x, y),
        "the factory called each time": lambda: kernels.add(8)(x, y, z),
        "eager style": lambda: kernels.add_eager(x, y),
        "gemm with tensor maps": lambda: product(a, b),
        "torch.add, for scale": lambda: torch.add(x, y),
    }
    # Cores differ in their distance to the GPU, so both sides take the same one.
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print(READY, flush=True)
    for _ in sys.stdin:
        times = {f"{name} (µs)": microseconds(call, torch.cuda.synchronize) for name, call in calls.items()}
        print(json.dumps(figures | times), flush=True)


def start(prefix: list[str], folder: str | None) -> subprocess.Popen[str]:
    path = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
    command = [sys.executable, *prefix, __file__, "--measure"]
    environment = {**os.environ, "PYTHONPATH": path}
    return subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def in_turn(processes: dict[str, subprocess.Popen[str]]) -> dict[str, dict[str, float]]:
    """They import and compile side by side, and then take turns at being timed."""
    for name, process in processes.items():
        if not any(READY in line for line in process.stdout or ()):
            sys.exit(f"{name} did not get as far as the timing")
    rounds: dict[str, list[dict[str, float]]] = {name: [] for name in processes}
    for name, process in list(processes.items()) * ROUNDS:
        assert process.stdin is not None
        assert process.stdout is not None
        print(file=process.stdin, flush=True)
        rounds[name].append(json.loads(process.stdout.readline()))
    for process in processes.values():
        process.communicate()
    return {
        name: {row: statistics.median(one[row] for one in each) for row in each[0]} for name, each in rounds.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--upstream", metavar="FOLDER", help="where upstream is, unless it is installed")
    parser.add_argument("--only", choices=["tilewright", "upstream"])
    parser.add_argument("--json", type=Path, metavar="FILE")
    parser.add_argument("--measure", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        serve()
        # PyTorch takes a second to shut down.
        os._exit(0)
    sides = {"tilewright": (["-m", "tilewright"], str(HERE.parent / "python")), "upstream": ([], arguments.upstream)}
    results = in_turn({name: start(*side) for name, side in sides.items() if arguments.only in (None, name)})
    print(f"{'':40}", *(f"{name:>11}" for name in results))
    for row in next(iter(results.values())):
        print(f"{row:40}", *(f"{figures[row]:11.1f}" for figures in results.values()))
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
