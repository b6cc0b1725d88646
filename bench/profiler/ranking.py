"""Whether the verdict's first advice is on the line that was made slow."""

import re
import sys

from bench.profiler.tools import KERNELS, Json, Setting, in_parallel, marked_line
from bench.table import print_table

SOURCE = KERNELS / "planted.py"
NAMES = re.findall(r"^def (\w+)_reference", SOURCE.read_text(), re.MULTILINE)
LEAST_FIRST = 9


def check_output(setting: Setting, name: str, place: str, *flags: str) -> list[Json]:
    tolerance = ["--rtol", "1e-3", "--atol", "1e-2"]
    reference = ["--reference", f"{name}_reference", "--python", sys.executable]
    report = setting.analyze("run", SOURCE, "--kernel", name, "--on", place, *reference, *tolerance, *flags)
    comparisons: list[Json] = report["comparisons"]
    return comparisons


def measure(setting: Setting) -> None:
    rows = []
    in_parallel(lambda name: check_output(setting, name, "gpu"), NAMES)
    for name in NAMES:
        verdict = setting.profile(name, SOURCE, "--kernel", name)["view"]["verdict"]
        advised = [advice["line"]["line"] for advice in verdict["advice"]]
        slow = marked_line(SOURCE, name, "# slow")
        rows.append([name, verdict["bound"], str(advised.index(slow) + 1) if slow in advised else "none"])
    print_table(["Kernel", "Bound", "Rank of the slow line"], rows)
    first = sum(row[-1] == "1" for row in rows)
    print(f"First in {first} of {len(rows)}: {LEAST_FIRST} {'met' if first >= LEAST_FIRST else 'MISSED'}")
