"""Drives tl-analyze on a case."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from bench.cases import TARGET

TIME_LIMIT_SECONDS = 60
DEFAULT_PROGRAM = Path(__file__).parent.parent / "build/bin/tl-analyze"


class CompileError(Exception):
    """One side could not compile a case."""


class Case(Protocol):
    @property
    def file(self) -> str: ...
    @property
    def kernel(self) -> str: ...
    @property
    def values(self) -> Mapping[str, object]: ...


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, not {text!r}")
    return int(text)


def definitions(values: Mapping[str, object]) -> list[str]:
    return [word for name, value in values.items() for word in ("-D", f"{name}={value}")]


def seconds_to_cuda(report: str) -> float:
    """Parsing, tracing, the passes and printing, from the JSON of `check --timings` on one kernel."""
    file = json.loads(report)["files"][0]
    kernel = file["kernels"][-1]
    return float(file["timings"]["frontEndMs"] + kernel["timings"]["passesMs"] + kernel["timings"]["printMs"]) / 1e3


@dataclass(frozen=True)
class Compiler:
    program: Path
    examples: Path

    def build(self, case: Case, schedule: Sequence[str], folder: Path) -> Path:
        """Builds with an empty cache, and returns the manifest."""
        flags = [part for setting in schedule for part in ("--schedule", setting)]
        self._run("build", case, "-o", str(folder), *flags)
        return next(folder.glob("*.manifest.json"))

    def seconds_to_cuda(self, case: Case) -> float:
        return seconds_to_cuda(self._run("check", case, "--no-ptxas", "--timings", "--format", "json"))

    def seconds_to_cubin(self, case: Case) -> float:
        """The whole `build` command, with its start-up and the loading of NVRTC."""
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            self.build(case, [], Path(folder))
            return time.perf_counter() - start

    def _run(self, command: str, case: Case, *flags: str) -> str:
        selection = [
            str(self.examples / case.file),
            "--kernel",
            case.kernel,
            "--target",
            TARGET,
            *definitions(case.values),
        ]
        with tempfile.TemporaryDirectory() as cache:
            try:
                done = subprocess.run(
                    [str(self.program), command, *selection, *flags],
                    env={**os.environ, "XDG_CACHE_HOME": cache},
                    capture_output=True,
                    text=True,
                    timeout=TIME_LIMIT_SECONDS,
                )
            except subprocess.TimeoutExpired as expiry:
                raise CompileError(f"still compiling after {TIME_LIMIT_SECONDS} s") from expiry
        if done.returncode != 0:
            first_line = done.stderr.strip().partition("\n")[0]
            raise CompileError(f"tl-analyze {command} exited with {done.returncode}: {first_line}")
        return done.stdout
