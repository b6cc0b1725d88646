"""Times `tl-analyze check` on a folder of kernels with no ptxas: cold, with nothing changed, and on ten copies."""

import argparse
import os
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.ours import DEFAULT_PROGRAM, positive
from bench.table import print_table

COPIES = 10
COLD_SECONDS = 10
WARM_SECONDS = 1


@dataclass
class Run:
    seconds: float
    usage: resource.struct_rusage
    output: str


def _check(program: Path, folder: Path, cache: Path, cores: Sequence[int]) -> Run:
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            [program, "check", ".", "--no-ptxas"],
            cwd=folder,
            env={**os.environ, "XDG_CACHE_HOME": str(cache)},
            stdout=output,
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        if process.returncode not in (0, 1, 3):
            raise SystemExit(f"{output.read()[-2000:]}\ncheck exited with {process.returncode}")
        return Run(seconds, usage, output.read())


def _row(name: str, runs: Sequence[Run], target: float) -> list[str]:
    seconds = statistics.median(run.seconds for run in runs)
    processor = statistics.median(run.usage.ru_utime + run.usage.ru_stime for run in runs)
    memory = max(run.usage.ru_maxrss for run in runs) / 1024
    kernels = runs[0].output.splitlines()[-1].split()[0]
    verdict = f"{target:.1f} {'met' if seconds <= target else 'MISSED'}"
    return [name, kernels, f"{seconds:.2f}", f"{processor:.2f}", f"{memory:.0f}", verdict]


def main(words: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="python3 -m bench gate", description=__doc__)
    parser.add_argument("folder", type=Path, help="such as upstream's examples")
    parser.add_argument("--tl-analyze", type=Path, default=DEFAULT_PROGRAM, metavar="PATH")
    parser.add_argument("--cores", type=positive, default=2, help="(default: %(default)s)")
    parser.add_argument("--repeats", type=positive, default=3, help="of the one copy (default: %(default)s)")
    arguments = parser.parse_args(words)
    if not arguments.folder.is_dir() or not arguments.tl_analyze.is_file():
        parser.error(f"{arguments.folder} must be a folder, and {arguments.tl_analyze} must have been built")
    program, cores = arguments.tl_analyze.resolve(), sorted(os.sched_getaffinity(0))[-arguments.cores :]

    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        for number in range(COPIES):
            shutil.copytree(arguments.folder, work / f"many/copy{number}/kernels")
        one = work / "many/copy0"
        cold = [_check(program, one, work / f"cache{number}", cores) for number in range(arguments.repeats)]
        warm = [_check(program, one, work / "cache0", cores) for _ in range(arguments.repeats)]
        many = [_check(program, work / "many", work / "cache", cores) for _ in range(2)]
    if len({run.output for run in cold + warm}) > 1 or many[0].output != many[1].output:
        raise SystemExit("the runs disagree on their findings")
    print(f"On {len(cores)} cores. Memory is that of the largest process.")
    print_table(
        ["check --no-ptxas", "kernels", "seconds", "CPU seconds", "MiB", "target"],
        [
            _row("empty cache", cold, COLD_SECONDS),
            _row("nothing changed", warm, WARM_SECONDS),
            _row("ten copies, empty cache", many[:1], COPIES * statistics.median(run.seconds for run in cold)),
            _row("ten copies, nothing changed", many[1:], COPIES * statistics.median(run.seconds for run in warm)),
        ],
    )
    return 0
