"""Runs the programs that the profiler's benchmarks compare."""

import csv
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).parent.parent.parent
KERNELS = Path(__file__).with_name("kernels")
TIME_LIMIT_SECONDS = 900
# Nsight Compute would otherwise lock the card's clocks.
NCU = ["ncu", "--clock-control", "none", "--profile-from-start", "off"]

Json = dict[str, Any]
Item = TypeVar("Item")
Result = TypeVar("Result")


class UnmeasuredError(Exception):
    """A program is missing or has failed."""


def run(command: Sequence[object], codes: Sequence[int] = (0,), **environment: str) -> str:
    words = list(map(str, command))
    try:
        done = subprocess.run(
            words,
            cwd=ROOT,
            env={**os.environ, **environment},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIME_LIMIT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UnmeasuredError(str(error)) from error
    if done.returncode not in codes:
        said = (done.stdout[-600:] + done.stderr[-600:]).strip()
        raise UnmeasuredError(f"{' '.join(words)} exited with {done.returncode}: {said}")
    return done.stdout


def run_cold(command: Sequence[object]) -> tuple[float, str]:
    """Seconds and output, with both compilers' caches empty."""
    with tempfile.TemporaryDirectory() as cache:
        start = time.perf_counter()
        output = run(command, XDG_CACHE_HOME=cache, TILELANG_CACHE_DIR=cache)
        return time.perf_counter() - start, output


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """For what is not timed."""
    with ThreadPoolExecutor() as pool:
        return list(pool.map(work, items))


def ncu_rows(output: str) -> list[dict[str, str]]:
    """The table of `ncu --csv`, less the lines that the program and ncu's log put around it."""
    return list(csv.DictReader(line for line in output.splitlines() if line.startswith('"')))


def marked_line(path: Path, kernel: str, mark: str) -> int:
    lines = path.read_text().splitlines()
    first = next(index for index, line in enumerate(lines) if line.startswith(f"def {kernel}("))
    return next(index for index in range(first, len(lines)) if mark in lines[index]) + 1


@dataclass(frozen=True)
class Setting:
    program: Path
    examples: Path | None  # Upstream's.
    kept: Path  # Gets each profile.

    def analyze(self, *words: object, codes: Sequence[int] = (0,)) -> Json:
        document: Json = json.loads(run([self.program, *words, "--format", "json"], codes))
        return document

    def profile(self, name: str, *words: object) -> Json:
        profile: Json = self.analyze("profile", *words, "-o", self.kept / f"{name}.tlprofile")["profile"]
        return profile

    def upstream_gemm(self) -> Path:
        if self.examples is None:
            raise UnmeasuredError("this needs --examples, and a Python that has upstream TileLang")
        return self.examples / "gemm/example_gemm_autotune.py"
