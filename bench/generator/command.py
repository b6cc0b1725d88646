"""Checks the compiler on generated programs, and reports how often each of its fast paths fired."""

import argparse
import os
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from bench.arguments import require_numpy, require_program
from bench.ours import DEFAULT_PROGRAM, positive

# Seeds take these in turn. Hopper has the most paths, and an H100 runs all but the last.
TARGETS = ["sm_90a", "sm_80", "sm_90a", "sm_89", "sm_90a", "sm_86", "sm_90a", "sm_120"]
GPU_TARGETS = ["sm_90a", "sm_80", "sm_90a", "sm_89"]


def _parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench generated", description=__doc__)
    add = parser.add_argument
    add("count", type=positive, help="how many programs")
    add("--first", type=int, default=0, metavar="SEED", help="the first seed (default: %(default)s)")
    add("--on", nargs="+", choices=["tile", "sim", "gpu"], default=["tile", "sim"], help="(default: tile sim)")
    add("--target", nargs="+", choices=sorted({*TARGETS, "sm_100a"}), help="targets that the seeds take in turn")
    add("--jobs", type=positive, default=os.cpu_count(), help="programs at once (default: %(default)s)")
    add("--keep", type=Path, metavar="DIR", help="keep each failing program here, with its inputs and its command")
    add("--tl-analyze", type=Path, default=DEFAULT_PROGRAM, metavar="PATH")
    arguments = parser.parse_args(words)
    if arguments.first < 0:
        parser.error("--first cannot be negative")
    require_program(parser, arguments.tl_analyze)
    require_numpy(parser)
    return arguments


def _print_counts(heading: str, counts: Counter[str], total: int) -> None:
    print(f"\n{heading}")
    for name in sorted(counts, key=str.lower):
        print(f"  {name:34} {counts[name]:6} {counts[name] / total:6.1%}")


def main(words: Sequence[str]) -> int:
    arguments = _parse_arguments(words)
    # NumPy reads this when it is imported, which the other commands can do without.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    from bench.generator.trial import FAST_PATHS, Trials

    targets = arguments.target or (GPU_TARGETS if "gpu" in arguments.on else TARGETS)
    features: Counter[str] = Counter()
    fast_paths = Counter(dict.fromkeys([*FAST_PATHS.values(), "automatic producer"], 0))
    failures = 0
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(arguments.jobs) as pool:
        os.environ["XDG_CACHE_HOME"] = scratch
        trials = Trials(arguments.tl_analyze.resolve(), arguments.on, targets, arguments.keep or Path(scratch))
        for outcome in pool.map(trials.run, range(arguments.first, arguments.first + arguments.count)):
            features.update([*outcome.features, f"target {outcome.target}"])
            fast_paths.update(outcome.fast_paths)
            if outcome.problem:
                failures += 1
                print(f"Seed {outcome.seed} for {outcome.target} fails {outcome.problem}", flush=True)

    _print_counts("Programs that have", features, arguments.count)
    if arguments.on != ["tile"]:
        _print_counts("Right programs whose generated code has", fast_paths, arguments.count)
    places, seconds = " and ".join(arguments.on), time.perf_counter() - start
    print(f"\n{arguments.count - failures} of {arguments.count} programs are right on {places}, in {seconds:.0f} s")
    return 1 if failures else 0
