"""Whether NVIDIA's tools name the `.py` file of a cubin that was built with `--source-lines`."""

import re
import sys
import tempfile
from pathlib import Path

from bench.profiler.tools import NCU, ROOT, Setting, in_parallel, run
from bench.table import print_table

SOURCE = ROOT / "examples/softmax.py"


def measure(setting: Setting) -> None:
    with tempfile.TemporaryDirectory() as folder:
        setting.analyze("build", SOURCE, "--source-lines", "-D", "M=64", "-o", folder)
        launch, overrun = (
            [sys.executable, "-m", "bench.profiler.launcher", passes, Path(folder, "softmax.manifest.json")]
            for passes in (1, 0)
        )
        line = next(number for number, text in enumerate(SOURCE.read_text().splitlines(), 1) if "T.exp(" in text)
        steps = ["set breakpoint pending on", f"break {SOURCE.name}:{line}", "run", "backtrace", "kill"]
        debugger = ["cuda-gdb", "--batch", *(word for step in steps for word in ("-ex", step)), "--args"]
        page = ["--section", "SourceCounters", "--page", "source", "--print-source", "cuda,sass"]
        place = re.escape(SOURCE.name) + r":\d+"
        trials = [
            ("Nsight Compute", [*NCU, *page, *launch], r"\d+ +x\[i, j] = T\.exp\("),
            (
                "compute-sanitizer",
                ["compute-sanitizer", "--print-limit", 1, "--kernel-name", "kns=softmax", *overrun],
                place,
            ),
            ("cuda-gdb", [*debugger, *launch], r"#\d.* at \S*" + place),
        ]
        rows = []
        outputs = in_parallel(lambda trial: run(trial[1], codes=range(256)), trials)
        for (tool, _, pattern), output in zip(trials, outputs, strict=True):
            (setting.kept / f"{tool}.txt".replace(" ", "-")).write_text(output)
            found = re.search(pattern, output)
            rows.append([tool, found[0][-70:].strip() if found else "NOTHING"])
    print_table(["Tool", "Shows"], rows)
