"""Checks upstream's examples for Blackwell with no GPU: against NumPy on the simulator, and against upstream's CUDA."""

import argparse
import ast
import hashlib
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bench.blackwell.cases import CASES, SMS, Case
from bench.blackwell.figures import compare, figures_of_ours, figures_of_upstream
from bench.blackwell.problems import save, worst_error
from bench.ours import DEFAULT_PROGRAM, positive
from bench.table import print_table

ROOT = Path(__file__).parent.parent.parent
INCOMPLETE = 3


@dataclass
class Trial:
    case: Case
    path: Path
    status: str = ""
    findings: list[str] = field(default_factory=list)
    spills: int | None = None
    results: list[str] = field(default_factory=list)
    upstream: dict[str, Any] = field(default_factory=dict)
    differences: list[str] = field(default_factory=list)
    agreements: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def call(self, program: Path, command: str, *flags: str | Path) -> subprocess.CompletedProcess[str]:
        selection = [str(self.path), "--kernel", self.case.kernel, "--target", self.case.target]
        for name, value in self.case.values.items():
            is_dtype = isinstance(value, str) and "float" in value
            selection += ["-D", f"{name}=T.{value}" if is_dtype else f"{name}={value!r}"]
        return subprocess.run([program, command, *selection, *flags], capture_output=True, text=True)

    def note(self, report: dict[str, Any]) -> None:
        for finding in report["files"][0]["diagnostics"]:
            text = f"{finding['severity']}[{finding['code']}] on line {finding['line']}"
            if finding["severity"] == "error" or finding["code"] == "unsupported":
                self.failures.append(f"{text}: {finding['message']}")
            elif finding["severity"] == "warning" and text not in self.findings:
                self.findings.append(text)


def _copy_example(case: Case, examples: Path, work: Path) -> Path:
    """Both compilers get this copy, whose only change is the number of SMs."""
    path = work / "examples" / f"{case.example}.py"
    path.parent.mkdir(parents=True, exist_ok=True)
    text = (examples / f"{case.example}.py").read_text().replace("driver.get_num_sms()", str(SMS))
    text = re.sub(
        r"(T\.PersistentTileScheduler\(.*)\)",
        lambda call: f"{call[1]}, num_workers={SMS // 2 if 'cluster_size' in call[1] else SMS})",
        text,
    )
    path.write_text(text)
    return path


def _assemble(trial: Trial, program: Path, skips_ptxas: bool) -> None:
    done = trial.call(program, "check", "--format", "json", *(["--no-ptxas"] if skips_ptxas else []))
    if not done.stdout:
        trial.failures.append(done.stderr.strip())
        return
    report = json.loads(done.stdout)
    trial.note(report)
    kernel = report["files"][0]["kernels"][0]
    trial.status = kernel["status"]
    trial.spills = kernel["launches"][0].get("spillBytes") if kernel["launches"] else None


def _simulate(trial: Trial, program: Path, level: str) -> None:
    problem = trial.case.make(np.random.default_rng(0))
    with tempfile.TemporaryDirectory() as folder:
        paths = save(problem.inputs, Path(folder))
        done = trial.call(program, "run", "--on", level, "--format", "json", "--out-dir", folder, "--in", *paths)
        if done.stdout:
            trial.note(json.loads(done.stdout))
        written = {path.stem: np.load(path) for path in Path(folder).glob("*.npy")}
    errors = {
        name: worst_error(written[name], each) if name in written else np.inf for name, each in problem.expected.items()
    }
    wrong = [name for name, error in errors.items() if error > 1]
    trial.results.append("FAULT" if done.returncode != 0 else "DIFFERS" if wrong else "equal")
    if done.returncode != 0 and not trial.failures:
        trial.failures.append(f"on {level}: {done.stderr.strip()}")
    elif done.returncode == 0:
        trial.failures += [f"on {level}, {name} is off by {errors[name]:.3g} times the tolerance" for name in wrong]


def _ask_upstream(trials: Sequence[Trial], arguments: argparse.Namespace) -> None:
    """Its answers are kept in the work folder, by what was asked. It assembles only the kernels of which ours spill."""
    requests = []
    for trial in trials:
        text = trial.path.read_text()
        definition = next(node for node in ast.parse(text).body if getattr(node, "name", "") == trial.case.kernel)
        target = trial.case.target.removesuffix("a") + "a"
        request = {"path": str(trial.path), "line": definition.lineno, "values": trial.case.values, "target": target}
        digest = hashlib.sha256(json.dumps([text, definition.lineno, trial.case.values]).encode()).hexdigest()[:12]
        output = arguments.work / f"{re.sub(r'[/:]', '-', trial.case.name)}-{digest}.json"
        requests.append({**request, "output": str(output), "assembles": bool(trial.spills)})

    def read(request: dict[str, Any]) -> dict[str, Any]:
        output = Path(request["output"])
        return json.loads(output.read_text()) if output.exists() else {}

    def ask(share: list[dict[str, Any]]) -> None:
        command = [arguments.upstream_python, "-m", "bench.blackwell.peer"]
        done = subprocess.run(command, input=json.dumps(share), cwd=ROOT, capture_output=True, text=True)
        if done.returncode != 0:
            print(f"Upstream stopped: {(done.stderr.strip().splitlines() or ['it crashed'])[-1]}", file=sys.stderr)

    missing = [
        each for each in requests if not {"problem", "spillBytes" if each["assembles"] else "source"} & {*read(each)}
    ]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        list(pool.map(ask, filter(None, (missing[first :: arguments.jobs] for first in range(arguments.jobs)))))
    for trial, request in zip(trials, requests, strict=True):
        trial.upstream = read(request)


def _try(trial: Trial, arguments: argparse.Namespace) -> None:
    program = arguments.tl_analyze.resolve()
    if trial.status != "compiled":
        return
    for level in arguments.on:
        _simulate(trial, program, level)
    if "source" in trial.upstream:
        ours = figures_of_ours(trial.call(program, "ir", "--pass", "cuda").stdout)
        trial.agreements, trial.differences = compare(ours, figures_of_upstream(trial.upstream["source"]))
    if trial.spills is not None and trial.spills > trial.upstream.get("spillBytes", trial.spills):
        trial.failures.append("it spills more than upstream's")


def _report(trials: Sequence[Trial], levels: Sequence[str]) -> None:
    rows = []
    for trial in trials:
        spills = [trial.spills, trial.upstream.get("spillBytes")]
        rows.append(
            [
                trial.case.name.partition("/")[2],
                trial.status,
                *(trial.results or [""] * len(levels)),
                " / ".join("-" if each is None else str(each) for each in spills),
                "upstream fails" if "problem" in trial.upstream else ", ".join(trial.agreements),
            ]
        )
    print_table(["Kernel", "Status", *levels, "Spills, B: ours / upstream's", "The same as upstream's"], rows)
    for trial in trials:
        notes = [f"FAILED: {failure}" for failure in dict.fromkeys(trial.failures)] + trial.findings + trial.differences
        notes += [f"upstream: {trial.upstream['problem'][:200]}"] if "problem" in trial.upstream else []
        if notes:
            print("\n  ".join([f"\n{trial.case.name}", *(note.replace("\n", "\n    ") for note in notes)]))
    print(
        f"\n{sum(not trial.failures and trial.status == 'compiled' for trial in trials)} of {len(trials)} kernels pass"
    )


def _parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench blackwell", description=__doc__)
    add = parser.add_argument
    add("examples", type=Path, help="upstream's examples folder")
    add("--work", type=Path, required=True, metavar="DIR", help="keeps upstream's CUDA from one run to the next")
    add("--tl-analyze", type=Path, default=DEFAULT_PROGRAM, metavar="PATH")
    add("--upstream-python", metavar="PATH", help="a Python that has TileLang; without it, only NumPy judges")
    add("--only", nargs="+", default=[""], metavar="TEXT", help="the kernels with one of these in path or name")
    add("--on", nargs="*", default=["tile", "sim"], choices=["tile", "sim", "gpu"], help="(default: tile sim)")
    add("--no-ptxas", action="store_true", help="leave out assembling, and so the spills")
    add("--jobs", type=positive, default=1, help="kernels tried at once (default: %(default)s)")
    arguments = parser.parse_args(words)
    arguments.cases = [case for case in CASES if any(text in case.name for text in arguments.only)]
    if not arguments.cases:
        parser.error(f"no kernel's path or name has {' or '.join(arguments.only)}")
    for case in arguments.cases:
        if not (arguments.examples / f"{case.example}.py").is_file():
            parser.error(f"{arguments.examples} is not upstream's examples folder: it has no {case.example}.py")
    if not arguments.tl_analyze.is_file():
        parser.error(f"there is no {arguments.tl_analyze}; run ./dev build, or pass --tl-analyze")
    arguments.work = arguments.work.resolve()
    return arguments


def main(words: Sequence[str]) -> int:
    arguments = _parse_arguments(words)
    trials = [Trial(case, _copy_example(case, arguments.examples, arguments.work)) for case in arguments.cases]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        list(pool.map(lambda trial: _assemble(trial, arguments.tl_analyze.resolve(), arguments.no_ptxas), trials))
        if arguments.upstream_python:
            _ask_upstream(trials, arguments)
        list(pool.map(lambda trial: _try(trial, arguments), trials))
    _report(trials, arguments.on)
    if any(trial.failures or trial.status != "compiled" for trial in trials):
        return 1
    return INCOMPLETE if arguments.upstream_python and not all(trial.upstream for trial in trials) else 0
