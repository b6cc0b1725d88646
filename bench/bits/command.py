"""Runs casts, arithmetic and functions through both compilers on a GPU, and counts the results whose bits differ."""

import argparse
import importlib.util
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.arguments import require_program
from bench.ours import DEFAULT_PROGRAM, TIME_LIMIT_SECONDS, CompileError

KERNELS = Path(__file__).with_name("kernels.py")
# Zero, the ties of each narrower float, and their neighbours.
LOW_HALVES = [0, 1, 0x0FFF, 0x1000, 0x1001, 0x3000, 0x7FFF, 0x8000, 0x8001, 0xFFFF]

Bits = NDArray[np.int64]


def make_operands(bits: int, count: int) -> Bits:
    """`x` takes every value of its top 16 bits. So does `y` with 8 bits; else it is random or near `x`."""
    random = np.random.default_rng(0)
    steps = np.arange(count, dtype=np.uint64)
    if bits == 8:
        return np.stack([steps, steps >> 8]).view(np.int64)
    noise = random.integers(0, 1 << 64, (3, count), np.uint64)
    x = steps << 48 | noise[0] >> 16
    x = np.where(steps < count // 2, x, steps << 48 | random.choice(LOW_HALVES, count).astype(np.uint64) << 32)
    y = np.where(noise[2] & 1, noise[1], x ^ noise[1] >> 4)
    operands: Bits = (np.stack([x, y]) >> (64 - bits)).view(np.int64)
    return operands


def run_ours(program: Path, group: str, operands: Bits, target: str) -> Bits:
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "operands.npy"), operands)
        command = [str(program), "run", str(KERNELS), "-D", f"group={group!r}", "--on", "gpu", "--target", target]
        command += ["--in", f"{folder}/operands.npy", "--out-dir", folder]
        done = subprocess.run(command, capture_output=True, text=True, timeout=TIME_LIMIT_SECONDS)
        if done.returncode != 0:
            raise CompileError(f"tl-analyze exited with {done.returncode}: {done.stderr.strip()}")
        results: Bits = np.load(Path(folder, "out0.npy"))
        return results


def _count_differences(names: Sequence[str], operands: Bits, ours: Bits, theirs: Bits) -> int:
    """Prints the first difference of each function, and gives how many functions have one."""
    for name, mine, other in zip(names, ours, theirs, strict=True):
        if (places := np.flatnonzero(mine != other)).size:
            x, y = operands[:, places[0]].view(np.uint64)
            pair = [f"{int(row[places[0]].view(np.uint64)):#x}" for row in (mine, other)]
            print(f"  {name}: {places.size} differ; for x={x:#x}, y={y:#x} ours is {pair[0]} and upstream's {pair[1]}")
    return int((ours != theirs).any(axis=1).sum())


def _parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench bits", description=__doc__)
    parser.add_argument("--tl-analyze", type=Path, default=DEFAULT_PROGRAM, metavar="PATH")
    parser.add_argument("--target", action="append", help="ours, which may be repeated (default: sm_90a and sm_80)")
    parser.add_argument("--group", default="", metavar="PREFIX", help="only these kernels, such as float16")
    arguments = parser.parse_args(argv)
    require_program(parser, arguments.tl_analyze)
    if importlib.util.find_spec("tilelang") is None:
        parser.error(f"{sys.executable} cannot import tilelang; run this with a Python that has upstream installed")
    return arguments


def main(argv: Sequence[str]) -> int:
    """Gives 1 if any bits differ, or else 3 if something could not be run."""
    arguments = _parse_arguments(argv)
    tilelang, torch, kernels = map(importlib.import_module, ("tilelang", "torch", "bench.bits.kernels"))
    if not torch.cuda.is_available():
        print("PyTorch finds no GPU", file=sys.stderr)
        return 3
    tilelang.set_log_level("WARNING")
    groups = {name: group for name, group in kernels.GROUPS.items() if name.startswith(arguments.group)}
    operands = {name: make_operands(kernels.BITS[dtype], kernels.COUNT) for name, (dtype, _) in groups.items()}
    compared = differing = failed = 0
    with ThreadPoolExecutor() as pool:
        theirs: dict[str, Future[Any]] = {
            name: pool.submit(tilelang.compile, kernels.apply.get_tir(name), out_idx=[-1]) for name in groups
        }
        ours = {
            (name, target): pool.submit(run_ours, arguments.tl_analyze, name, operands[name], target)
            for name in groups
            for target in arguments.target or ["sm_90a", "sm_80"]
        }
        for (name, target), results in ours.items():
            functions = list(groups[name][1])
            print(f"{name}, {target}: {len(functions)} functions", flush=True)
            if problem := theirs[name].exception() or results.exception():
                print(f"  not compared: {str(problem)[-1500:]}")
                failed += 1
                continue
            expected = theirs[name].result()(torch.from_numpy(operands[name]).cuda()).cpu().numpy()
            differing += _count_differences(functions, operands[name], results.result(), expected)
            compared += len(functions)
    print(f"{compared - differing} of {compared} agree in every bit on {kernels.COUNT} inputs each; {failed} not run")
    return 1 if differing else 3 if failed or not compared else 0
