"""Times `tl-analyze run` in the simulator, once its results have matched NumPy's."""

import argparse
import resource
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench.arguments import require_program
from bench.ours import DEFAULT_PROGRAM, positive
from bench.table import print_table

EXAMPLES = Path(__file__).parent.parent / "examples"
BACKENDS = (("tile", "sm_90a"), ("sim", "sm_80"), ("sim", "sm_90a"))


@dataclass(frozen=True)
class Case:
    name: str
    command: Sequence[str]
    inputs: Sequence[NDArray[np.float16]]
    wanted: NDArray[np.float32]
    part: tuple[slice, ...]
    limits: dict[str, float]


class WrongResultError(Exception):
    pass


def _make_cases() -> list[Case]:
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal((2, 256, 256)).astype(np.float16)
    q, k, v = rng.standard_normal((3, 1, 1, 4096, 128)).astype(np.float16)
    rows = (slice(None), slice(None), slice(384, 512))
    weights = np.exp(q[rows].astype(np.float32) @ k.astype(np.float32).swapaxes(2, 3) / np.float32(128**0.5))
    attention = weights / weights.sum(axis=3, keepdims=True) @ v.astype(np.float32)
    product = a.astype(np.float32) @ b.astype(np.float32)
    one_block = ["flash_attention.py", "-D", "batch=1", "-D", "heads=1", "--block", "3"]
    return [
        Case("GEMM, 256 x 256 x 256", ["gemm.py"], [a, b], product, (), {"tile": 0.1, "sim": 1}),
        Case("attention, one block, 4,096 keys", one_block, [q, k, v], attention, rows, {"tile": 5, "sim": 5}),
    ]


def _time(program: Path, case: Case, on: str, target: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        paths = [f"{folder}/in{index}.npy" for index in range(len(case.inputs))]
        for path, array in zip(paths, case.inputs, strict=True):
            np.save(path, array)
        flags = ["--on", on, "--target", target, "--strict", "--out-dir", folder, "--in", *paths]
        before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        done = subprocess.run([program, "run", *case.command, *flags], cwd=EXAMPLES, capture_output=True, text=True)
        seconds = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
        if done.returncode != 0:
            raise WrongResultError(f"{case.name} failed on {on}, {target}:\n{done.stderr}")
        got = np.load(f"{folder}/out0.npy")[case.part]
    if not np.allclose(got, case.wanted, rtol=1e-2, atol=1e-2 * np.abs(case.wanted).mean()):
        raise WrongResultError(f"{case.name} differs from NumPy on {on}, {target}")
    return seconds


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="python3 -m bench sim", description=__doc__)
    parser.add_argument("--tl-analyze", type=Path, default=DEFAULT_PROGRAM, metavar="PATH")
    parser.add_argument("--repeats", type=positive, default=3, help="runs for each median (default: %(default)s)")
    arguments = parser.parse_args(argv)
    require_program(parser, arguments.tl_analyze)
    rows = []
    is_met = True
    for case in _make_cases():
        rows.append([case.name])
        for on, target in BACKENDS:
            try:
                times = [_time(arguments.tl_analyze.resolve(), case, on, target) for _ in range(arguments.repeats)]
            except WrongResultError as error:
                print(error)
                return 1
            seconds, limit = float(np.median(times)), case.limits[on]
            is_met &= seconds < limit
            rows[-1].append(f"{seconds:.2f} ({limit:g} {'met' if seconds < limit else 'MISSED'})")
    print_table(["User CPU seconds", *(f"{on}, {target}" for on, target in BACKENDS)], rows)
    return 0 if is_met else 1
