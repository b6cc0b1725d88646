"""How long an author waits for a profile and for a tuned kernel, beside upstream with Nsight Compute and its tuner."""

import itertools
import json
import statistics
import sys

from bench.ours import definitions
from bench.profiler.tools import NCU, Setting, run_cold
from bench.table import print_table, verdict

FIXED: dict[str, object] = {"M": 4096, "N": 4096, "K": 4096, "thread_num": 256, "enable_rasteration": True}
TILE: dict[str, object] = {"block_M": 128, "block_N": 256, "block_K": 64, "num_stages": 3}
RANGES = {"block_M": [64, 128], "block_N": [32, 64, 128, 192, 256], "block_K": [32, 64], "num_stages": [1, 2, 3, 4, 5]}
PEER = [sys.executable, "-m", "bench.profiler.peer"]
REPEATS = 3
MOST_SECONDS = 2


def measure_profile(setting: Setting) -> None:
    source = setting.upstream_gemm()
    selection = [source, "--kernel", "matmul", *definitions(FIXED | TILE)]
    setting.analyze("compare", *selection, "--against", "upstream", "--python", sys.executable)  # Checks our output.
    sections = ["--section", "SpeedOfLight", "--section", "SourceCounters", "--section", "MemoryWorkloadAnalysis"]
    command = [setting.program, "profile", *selection]
    turns = [[run_cold([*command, *flags])[0] for flags in ([], ["--quick"])] for _ in range(REPEATS)]
    full, quick = (statistics.median(seconds) for seconds in zip(*turns, strict=True))
    theirs, _ = run_cold([*NCU, *sections, *PEER, "launch", source, json.dumps(FIXED | TILE)])
    rows = [
        [
            name,
            f"{ours:.2f}",
            "met" if ours <= MOST_SECONDS else "MISSED",
            f"{theirs / ours:.1f}x",
            verdict(theirs / ours, 5),
        ]
        for name, ours in [("profile", full), ("profile --quick", quick)]
    ]
    print(f"Upstream's compile and Nsight Compute take {theirs:.1f} s")
    print_table(["Command", "Seconds", f"{MOST_SECONDS} s", "Faster by", ""], rows)


def measure_tuning(setting: Setting) -> None:
    source = setting.upstream_gemm()
    configs = [dict(zip(RANGES, values, strict=True)) for values in itertools.product(*RANGES.values())]
    selection = [source, "--kernel", "matmul", *definitions(FIXED)]
    tries = [word for name, values in RANGES.items() for word in ("--try", f"{name}={','.join(map(str, values))}")]
    ours, output = run_cold([setting.program, "tune", *selection, *tries, "--no-store", "--format", "json"])
    tuning = json.loads(output)["tuning"]
    winner = next(row["values"] for row in tuning["rows"] if row["number"] == tuning["winner"])
    theirs = json.loads(run_cold([*PEER, "tune", source, json.dumps(FIXED), json.dumps(configs)])[1].splitlines()[-1])
    rows = [["Tilewright", f"{ours:.1f}", str(winner)], ["upstream", f"{theirs['seconds']:.1f}", str(theirs["winner"])]]
    print_table([f"{len(configs)} configs", "Seconds", "Winner"], rows)
    ratio = theirs["seconds"] / ours
    print(f"{ratio:.1f}x faster: {verdict(ratio, 10)}. Upstream's imports are left out")

    rival = [word for name in RANGES for word in ("--with", f"{name}={theirs['winner'][name]}")]
    flags = [*definitions(winner), "--against", "upstream", *rival, "--python", sys.executable]
    comparison = setting.analyze("compare", *selection, *flags)["compare"]
    print(f"Our winner beside upstream's: {comparison['summary']}")
