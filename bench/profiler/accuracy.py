"""Our kernel times beside Nsight Compute's, and the share of samples that reach a line."""

import statistics
import sys
import tempfile
from pathlib import Path

from bench.profiler.tools import NCU, ROOT, Setting, in_parallel, ncu_rows, run
from bench.table import print_table

EXAMPLES = {"gemm": [], "flash_attention": [], "softmax": [], "rms_norm": ["-D", "tokens=16384"]}
CACHE_CONTROLS = {"flushed": "all", "warm": "none"}
PASSES = 9
MOST_DIFFERENCE = 0.02
LEAST_ATTRIBUTED = 0.99


def _ncu_nanoseconds(folder: str, cache: str) -> dict[str, float]:
    manifests = [Path(folder, f"{name}.manifest.json") for name in EXAMPLES]
    flags = ["--cache-control", CACHE_CONTROLS[cache], "--metrics", "gpu__time_duration.sum", "--print-units", "base"]
    rows = ncu_rows(run([*NCU, *flags, "--csv", sys.executable, "-m", "bench.profiler.launcher", PASSES, *manifests]))
    return {
        name: statistics.median(
            float(row["Metric Value"].replace(",", "")) for row in rows if row["Kernel Name"].startswith(name)
        )
        for name in EXAMPLES
    }


def measure(setting: Setting) -> None:
    selections = {name: [ROOT / f"examples/{name}.py", *values] for name, values in EXAMPLES.items()}
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        in_parallel(lambda selection: setting.analyze("build", *selection, "-o", folder), selections.values())
        for cache in CACHE_CONTROLS:
            for name, theirs in _ncu_nanoseconds(folder, cache).items():
                depth = "--timeline" if cache == "flushed" else "--quick"
                profile = setting.profile(f"{name}-{cache}", *selections[name], "--cache", cache, depth)
                ours = profile["time"]["medianNanoseconds"]
                attributed = 1 - profile["samples"]["unattributed"]["share"]
                is_met = abs(ours / theirs - 1) <= MOST_DIFFERENCE and attributed >= LEAST_ATTRIBUTED
                figures = [f"{ours / 1e3:.1f}", f"{theirs / 1e3:.1f}", f"{ours / theirs - 1:+.1%}", f"{attributed:.1%}"]
                rows.append([name, cache, *figures, "met" if is_met else "MISSED"])
    print_table(["Kernel", "Cache", "Ours, µs", "ncu, µs", "Difference", "Samples on a line", "2% and 99%"], rows)
