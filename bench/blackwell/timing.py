"""Checks and then times the examples in examples/blackwell. It needs an sm_100 GPU, and says so where there is none."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from bench.blackwell.problems import BFLOAT16, FLOAT8, Array, normal, save, wide, worst_error
from bench.ours import DEFAULT_PROGRAM
from bench.table import print_table

ROOT = Path(__file__).parent.parent.parent
INCOMPLETE = 3
CHECKED_ROWS = 64


@dataclass
class Load:
    inputs: list[Array]
    flops: float
    row: Callable[[int], Array]  # What NumPy gives for one row of the output, with its other axes flattened.


def _gemm(rng: Generator, size: int) -> Load:
    a, b = normal(rng, (size, size)), normal(rng, (size, size))
    weights = wide(b)
    return Load([a, b], 2.0 * size**3, lambda row: weights @ wide(a[row]))


def _grouped(rng: Generator, size: int, a_type: np.dtype[np.generic], b_type: np.dtype[np.generic]) -> Load:
    groups, columns = 8, size // 2
    a, b = normal(rng, (size, columns), a_type), normal(rng, (groups, columns, columns), b_type)
    ends = np.append(np.sort(rng.integers(0, size, groups - 1)), size).astype(np.int32)
    scales = normal(rng, (groups, columns), np.float32) if b_type == FLOAT8 else None

    def row(index: int) -> Array:
        group = np.searchsorted(ends, index, side="right")
        return np.asarray(wide(b[group]) @ wide(a[index]) * (1 if scales is None else scales[group]))

    return Load([a, b, *([] if scales is None else [scales]), ends], 2.0 * size * columns**2, row)


def _attention(rng: Generator, size: int, dim: int, causal: bool) -> Load:
    heads, group = max(size // 256, 2), 2
    q, k, v = (normal(rng, (1, heads // share, size, dim)) for share in (1, group, group))

    def row(index: int) -> Array:
        head, query = divmod(index, size)
        keys = query + 1 if causal else size
        weights = np.exp(wide(k[0, head // group, :keys]) @ wide(q[0, head, query]) / np.sqrt(dim))
        return np.asarray(weights @ wide(v[0, head // group, :keys]) / weights.sum())

    return Load([q, k, v], (2.0 if causal else 4.0) * heads * size**2 * dim, row)


def _list_kernels() -> Iterator[tuple[str, str, dict[str, int], Callable[[Generator, int], Load]]]:
    for pair in (False, True):
        yield "gemm", "persistent", {"pair": pair}, _gemm
    for name, a, b in [("bf16", BFLOAT16, BFLOAT16), ("fp8", FLOAT8, FLOAT8), ("fp8_weights", BFLOAT16, FLOAT8)]:
        yield "grouped", f"grouped_{name}", {}, partial(_grouped, a_type=a, b_type=b)
    for kernel in ("one_block", "two_blocks"):
        for dim, causal in [(128, False), (128, True), (256, False), (256, True)]:
            yield "attention", kernel, {"dim": dim, "causal": causal}, partial(_attention, dim=dim, causal=causal)


def _call(program: Path, *words: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([program, *words, "--target", "sm_100a"], cwd=ROOT, capture_output=True, text=True)


def _measure(arguments: argparse.Namespace, selection: list[str], load: Load) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        flags: list[str | Path] = [*selection, "--on", arguments.on, "--in", *save(load.inputs, Path(folder))]
        done = _call(arguments.tl_analyze, "run", *flags, "--out-dir", folder)
        if done.returncode != 0:
            return ["FAILED: " + done.stderr.strip().partition("\n")[0], "", ""]
        output = np.load(Path(folder, "out0.npy"))
        output = output.reshape(-1, output.shape[-1])
        rows = np.linspace(0, len(output) - 1, CHECKED_ROWS).astype(int)
        if worst_error(output[rows], np.stack([load.row(int(row)) for row in rows])) > 1:
            return ["FAILED: it differs from NumPy", "", ""]
        done = _call(arguments.tl_analyze, "profile", *flags, "--quick", "--format", "json")
    if done.returncode != 0:
        return ["FAILED: " + done.stderr.strip().partition("\n")[0], "", ""]
    time = json.loads(done.stdout)["profile"]["time"]
    if time is None:
        return ["equal", "not timed", ""]
    nanoseconds = time["medianNanoseconds"]
    return ["equal", f"{nanoseconds / 1e3:.1f}", f"{load.flops / nanoseconds / 1e3:.0f}"]


def main(words: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="python3 -m bench blackwell-speed", description=__doc__)
    add = parser.add_argument
    add("--tl-analyze", type=lambda text: Path(text).resolve(), default=DEFAULT_PROGRAM, metavar="PATH")
    add("--only", default="", metavar="TEXT", help="the kernels with this in their file or name")
    add("--on", choices=["gpu", "sim"], default="gpu", help="the simulator checks small sizes, and times nothing")
    arguments = parser.parse_args(words)
    kernels = [each for each in _list_kernels() if arguments.only in each[0] or arguments.only in each[1]]
    if not kernels:
        parser.error(f"no kernel's file or name has {arguments.only}")
    if not arguments.tl_analyze.is_file():
        parser.error(f"there is no {arguments.tl_analyze}; run ./dev build, or pass --tl-analyze")
    if arguments.on == "gpu":
        probe = _call(arguments.tl_analyze, "run", "examples/softmax.py", "--on", "gpu")
        if probe.returncode == INCOMPLETE:
            print(f"Skipped, since it needs an sm_100 GPU: {probe.stderr.strip().partition('error: ')[2]}")
            return INCOMPLETE
    rows = []
    for file, kernel, values, make in kernels:
        settings = [f"{name}={value}" for name, value in values.items()]
        selection = [f"examples/blackwell/{file}.py", "--kernel", kernel, *(f"-D{each}" for each in settings)]
        load = make(np.random.default_rng(0), 8192 if arguments.on == "gpu" else 256)
        rows.append([" ".join([f"{file}:{kernel}", *settings]), *_measure(arguments, selection, load)])
    print_table(["Kernel", f"{CHECKED_ROWS} rows against NumPy", "µs", "TFLOP/s"], rows)
    return int(any(row[1] != "equal" for row in rows))
