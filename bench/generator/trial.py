"""Runs one generated program through tl-analyze, and compares the results with its reference."""

import json
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bench.generator.generate import generate
from bench.generator.program import Array, dtype_of

TIME_LIMIT_SECONDS = 120
# A small grid is never worth making persistent, so some seeds insist, and give one simulated block every tile.
PERSISTENT = ["--schedule", "persistent=1", "--schedule", "blocks-per-sm=1"]
# The op of thread IR that shows each fast path.
FAST_PATHS = {
    "tma_load": "TMA load",
    "tma_store": "TMA store",
    "bulk_load": "bulk load",
    "bulk_store": "bulk store",
    "cp_async": "cp.async",
    "wgmma": "wgmma",
    "mma": "mma",
    "ldmatrix": "ldmatrix",
    "stmatrix": "stmatrix",
}
# What shows each of the scheduler's choices there.
SCHEDULES = {
    "gemms in flight": r"thread\.wait gemms [1-9]",
    "automatic multicast": r"thread\.at_peer",
    "tcgen05": r"blackwell\.mma ",
    "TMA reduce": r"thread\.tma_store.*combiner",
    "warp groups in turns": r"thread\.named_barrier.*arrivesOnly",
}
# The role that shows each.
ROLES = {"producer": "automatic producer", "load": "roles as asked"}
VECTOR = re.compile(r"thread\.(load|store)_vector .*? x (\d+) .*array<\d+, [a-z]+(\d+)")


class TrialError(Exception):
    """The compiler refused a program, or got it wrong."""


@dataclass
class Outcome:
    seed: int
    target: str
    features: set[str]
    fast_paths: set[str] = field(default_factory=set)
    problem: str = ""


def fast_paths_in(thread_ir: str) -> set[str]:
    ops = set(re.findall(r"thread\.(\w+)", thread_ir))
    vectors = {f"vector {kind}, {int(count) * int(bits) // 8} B" for kind, count, bits in VECTOR.findall(thread_ir)}
    scheduled = {name for name, pattern in SCHEDULES.items() if re.search(pattern, thread_ir)}
    return {name for op, name in FAST_PATHS.items() if op in ops} | vectors | scheduled


def _compare(outputs: Sequence[dict[str, str]], expected: dict[str, Array]) -> None:
    actual = {output["name"]: np.load(output["path"]).view(dtype_of(output["dtype"])) for output in outputs}
    for name in expected:
        if name not in actual:
            raise TrialError(f"{name} was not written")
    for name, values in actual.items():
        if name not in expected:
            raise TrialError(f"{name} changed")
        if len(wrong := np.argwhere(values.astype(np.float64) != expected[name])):
            at = tuple(wrong[0])
            first = f"{name}{wrong[0].tolist()} is {values[at]}, not {expected[name][at]}"
            raise TrialError(f"{first}; {len(wrong)} of {values.size} elements are wrong")


@dataclass(frozen=True)
class Trials:
    program: Path
    places: Sequence[str]
    targets: Sequence[str]
    # Each seed works in a folder of its own in here, which stays if the seed fails.
    folder: Path

    def run(self, seed: int) -> Outcome:
        program = generate(seed, self.targets[seed % len(self.targets)])
        folder = self.folder / str(seed)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "kernel.py").write_text(program.source())
        inputs = program.inputs()
        paths = [str(folder / f"{tensor.name}.npy") for tensor in program.tensors]
        for path, array in zip(paths, inputs, strict=True):
            is_native = array.dtype.type.__module__ == "numpy"
            np.save(path, array if is_native else array.view(f"uint{8 * array.itemsize}"))

        expected = program.reference(inputs)
        outcome = Outcome(seed, program.target, program.features)
        is_persistent = seed % 3 == 0
        kernel = [str(folder / "kernel.py"), "--target", program.target, *PERSISTENT * is_persistent, *program.flags()]
        for place in self.places:
            command = ["run", *kernel, "--on", place, "--in", *paths, "--out-dir", str(folder / place)]
            command += ["--sms", "1"] * (is_persistent and place == "sim")
            try:
                report = json.loads(self._analyze(*command, "--format", "json"))
                _compare(report["outputs"], expected)
                if place != "tile":
                    outcome.fast_paths = self._fast_paths(kernel, report)
            except TrialError as error:
                outcome.problem = f"on {place}: {error}"
                (folder / "command").write_text(" ".join([str(self.program), *command]) + "\n")
                return outcome
        shutil.rmtree(folder)
        return outcome

    def _fast_paths(self, kernel: Sequence[str], report: dict[str, Any]) -> set[str]:
        launches = report["files"][0]["kernels"][0]["launches"]
        roles = {role["name"] for launch in launches for role in launch["roles"]}
        paths = fast_paths_in(self._analyze("ir", *kernel, "--pass", "clean-up"))
        return paths | {path for role, path in ROLES.items() if role in roles}

    def _analyze(self, *arguments: str) -> str:
        try:
            done = subprocess.run(
                [self.program, *arguments], capture_output=True, text=True, timeout=TIME_LIMIT_SECONDS
            )
        except subprocess.TimeoutExpired as expiry:
            raise TrialError(f"still running after {TIME_LIMIT_SECONDS} s") from expiry
        if done.returncode == 0 and "uninitialized-read" not in done.stdout:
            return done.stdout
        files = json.loads(done.stdout)["files"] if done.stdout.startswith("{") else []
        findings = [finding for file in files for finding in file["diagnostics"]]
        if findings:
            raise TrialError("line {line}: {code}: {message}".format(**findings[-1]))
        raise TrialError(f"exit code {done.returncode}: " + done.stderr.strip().partition("\n")[0])
