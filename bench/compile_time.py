"""Times each side's first compile of a case, in a fresh process with empty caches. It needs no GPU."""

import os
import statistics
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from bench.cases import SOURCE_TO_CUDA_TARGET, Case
from bench.ours import CompileError, Compiler
from bench.table import print_table, verdict


@dataclass
class Side:
    seconds: list[float] = field(default_factory=list)
    problem: str = ""

    def measure(self, compile_once: Callable[[], float]) -> None:
        try:
            if not self.problem:
                self.seconds.append(compile_once())
        except CompileError as error:
            self.problem = str(error)

    def describe(self) -> str:
        if self.problem:
            return "not measured"
        milliseconds = [1e3 * seconds for seconds in self.seconds]
        return f"{statistics.median(milliseconds):,.1f} ({min(milliseconds):,.1f} to {max(milliseconds):,.1f})"


@dataclass
class Row:
    case: str
    stage: str
    target: float
    ours: Side = field(default_factory=Side)
    upstream: Side = field(default_factory=Side)


def _time_upstream_here(case: Case, examples: Path, to_cubin: bool, cache: str) -> float:
    os.environ.update(TILELANG_CACHE_DIR=cache, TILELANG_DISABLE_CACHE="1")
    try:
        from bench import upstream

        return upstream.time_first_compile(case, examples, to_cubin)
    except Exception as error:  # Upstream's own exceptions cannot all cross to the parent process.
        raise CompileError(str(error).strip().partition("\n")[0]) from None


def _time_upstream(case: Case, examples: Path, to_cubin: bool) -> float:
    with tempfile.TemporaryDirectory() as cache, ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_time_upstream_here, case, examples, to_cubin, cache).result()


def _measure_row(case: Case, compiler: Compiler, to_cubin: bool, repeats: int) -> Row:
    if to_cubin:
        row, time_ours = Row(case.name, "cubin", case.cubin_target), compiler.seconds_to_cubin
    else:
        row, time_ours = Row(case.name, "CUDA", SOURCE_TO_CUDA_TARGET), compiler.seconds_to_cuda
    for _ in range(repeats):
        row.upstream.measure(partial(_time_upstream, case, compiler.examples, to_cubin))
        row.ours.measure(partial(time_ours, case))
    return row


def measure(cases: Sequence[Case], compiler: Compiler, repeats: int, jobs: int) -> list[Row]:
    """The sides alternate, so that both meet the same load when `jobs` rows run at once."""
    with ThreadPoolExecutor(jobs) as pool:
        futures = [
            pool.submit(_measure_row, case, compiler, to_cubin, repeats) for to_cubin in (False, True) for case in cases
        ]
        return [future.result() for future in futures]


def report(rows: Sequence[Row]) -> None:
    lines = []
    problems = {}
    for row in rows:
        comparison = ["", ""]
        if not row.ours.problem and not row.upstream.problem:
            ratio = statistics.median(row.upstream.seconds) / statistics.median(row.ours.seconds)
            comparison = [f"{ratio:.1f}x", verdict(ratio, row.target)]
        lines.append([row.case, row.stage, row.ours.describe(), row.upstream.describe(), *comparison])
        for name, side in (("Tilewright", row.ours), ("upstream", row.upstream)):
            if side.problem:
                problems[f"{name}, to {row.stage}: {side.problem}"] = True
    print("\nFirst compile in a fresh process, in ms: median (range)")
    print_table(["case", "source to", "Tilewright", "upstream", "faster by", "target"], lines)
    for problem in problems:
        print(f"Not measured: {problem}")
