"""The bank conflicts and sectors that `check` computes, beside those that CUPTI's SASS metrics count."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.ours import definitions
from bench.profiler.tools import KERNELS, Setting, UnmeasuredError, in_parallel, marked_line
from bench.table import print_table

SOURCE = KERNELS / "strides.py"
BLOCKS = 64


@dataclass(frozen=True)
class Case:
    kernel: str
    dtype: str
    stride: int

    @property
    def selection(self) -> list[object]:
        return [SOURCE, "--kernel", self.kernel, *definitions({"stride": self.stride, "dtype": repr(self.dtype)})]


CASES = [
    *(Case("shared_load", "float32", stride) for stride in (8, 16, 24, 32)),
    *(Case("shared_load", "float16", stride) for stride in (32, 64)),
    *(Case("shared_load", "float64", stride) for stride in (8, 16)),
    *(Case("shared_store", "float32", stride) for stride in (8, 32)),
    *(Case("shared_store", "float16", stride) for stride in (16, 64)),
    Case("shared_store", "float64", 16),
    *(Case("global_load", *each) for each in [("float16", 65), ("float32", 33), ("float32", 127), ("float64", 17)]),
    *(Case("global_store", *each) for each in [("float16", 65), ("float32", 33), ("float64", 17)]),
]


def computed_factor(setting: Setting, case: Case) -> float:
    """How many times the least cost `check` says that the strided line has."""
    line = marked_line(SOURCE, case.kernel, "# strided")
    for finding in setting.analyze("check", *case.selection, "--no-ptxas")["files"][0]["diagnostics"]:
        ways = re.search(r"(\d+)-way|touches (\d+) sectors where (\d+)", finding["message"])
        if finding["line"] == line and ways:
            return int(ways[1]) if ways[1] else int(ways[2]) / int(ways[3])
    return 1


def check_output(setting: Setting, case: Case, place: str) -> None:
    """Each kernel permutes its input."""
    shape = {"global_load": (32 * BLOCKS, case.stride), "global_store": (case.stride, 32 * BLOCKS)}
    given = np.random.default_rng(0).standard_normal(shape.get(case.kernel, (BLOCKS, 32 * case.stride)))
    given = given.astype(case.dtype)
    wanted = given.T
    if case.kernel.startswith("shared"):
        block, step, lane = np.indices((BLOCKS, case.stride, 32)).reshape(3, -1)
        strided, dense = lane * case.stride + (step + block) % case.stride, step * 32 + lane
        source, dest = (strided, dense) if case.kernel == "shared_load" else (dense, strided)
        wanted = np.empty_like(given)
        wanted[block, dest] = given[block, source]
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "in.npy"), given)
        setting.analyze("run", *case.selection, "--on", place, "--in", f"{folder}/in.npy", "--out-dir", folder)
        if not np.array_equal(np.load(Path(folder, "out0.npy")), wanted):
            raise UnmeasuredError(f"{case} gives a wrong result")


def _measured_factor(setting: Setting, case: Case) -> float:
    line = marked_line(SOURCE, case.kernel, "# strided")
    profile = setting.profile(f"{case.kernel}-{case.dtype}-{case.stride}", *case.selection)
    counts = [each["traffic"] for each in profile["traffic"] if each["place"]["line"]["line"] == line]
    fields = ("wavefronts", "idealWavefronts") if case.kernel.startswith("shared") else ("sectors", "idealSectors")
    real, ideal = (sum(each[field] for each in counts) for field in fields)
    return float(real / ideal) if ideal else 0


def measure(setting: Setting) -> None:
    rows = []
    in_parallel(lambda case: check_output(setting, case, "gpu"), CASES)
    for case in CASES:
        computed, measured = computed_factor(setting, case), _measured_factor(setting, case)
        verdict = "equal" if computed == measured else "DIFFERENT"
        rows.append([case.kernel, case.dtype, str(case.stride), f"{computed:g}x", f"{measured:g}x", verdict])
    print_table(["Kernel", "Type", "Stride", "check", "CUPTI", ""], rows)
    print(f"{sum(row[-1] == 'equal' for row in rows)} of {len(rows)} are equal")
