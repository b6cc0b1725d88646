"""Builds our variants of each case, has a worker race them against upstream and the vendor's library, and reports.

A contender that faults or hangs costs the worker. It is struck out, and a new worker starts its case again.
"""

import json
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path

from bench.cases import UPSTREAM, Case
from bench.ours import CompileError, Compiler
from bench.table import print_table, verdict

OURS = "Tilewright"
KERNEL_LIMIT_SECONDS = 5.0
# Imports, upstream's compiles, references, and a library's first call.
SET_UP_LIMIT_SECONDS = 180.0


class SetUpError(Exception):
    """The worker failed at something that is no contender's doing."""


@dataclass(frozen=True)
class Method:
    rounds: int
    rest_ms: int


@dataclass
class Entry:
    name: str
    manifest: Path | None = None  # Only ours have one.
    resources: str = ""
    same_as: str = ""  # An earlier entry with the same cubin and plan.
    problem: str = ""
    error: float = 0.0
    milliseconds: list[float] = field(default_factory=list)


@dataclass
class Heat:
    case: Case
    entries: list[Entry]
    gpu: str = ""

    def find(self, name: str) -> Entry:
        return next(entry for entry in self.entries if entry.name == name)


@dataclass(frozen=True)
class Progress:
    """The worker's end of the pipe."""

    pipe: Connection

    def begin(self, entry: Entry) -> None:
        self.pipe.send(entry)

    def finish(self, heat: Heat) -> None:
        self.pipe.send(heat)


def _work(heats: Sequence[Heat], examples: Path, method: Method, pipe: Connection) -> None:
    try:
        from bench import race

        race.run_heats(heats, examples, method, Progress(pipe))
    except Exception as error:  # Whatever went wrong, the parent decides whose fault it was.
        pipe.send(str(error).strip().partition("\n")[0] or type(error).__name__)


def _receive(pipe: Connection, limit_seconds: float) -> Entry | Heat | str:
    try:
        if not pipe.poll(limit_seconds):
            return f"HUNG: no answer in {limit_seconds:g} s"
        message: Entry | Heat | str = pipe.recv()
    except EOFError:
        return "the worker crashed"
    return message


def _strike_out(heats: Sequence[Heat], name: str, problem: str) -> None:
    """A variant that took a worker down is not given another on the same example."""
    heats[0].find(name).problem = problem
    for heat in heats[1:]:
        if heat.case.example == heats[0].case.example:
            heat.find(name).problem = f"skipped after failing {heats[0].case.name}"


def _watch_worker(heats: list[Heat], examples: Path, method: Method) -> Iterator[Heat]:
    """Takes heats off the front of `heats` as they finish, until all have or a contender is struck out."""
    context = get_context("spawn")
    pipe, workers_end = context.Pipe(duplex=False)
    worker = context.Process(target=_work, args=(heats, examples, method, workers_end))
    worker.start()
    workers_end.close()
    running: Entry | None = None
    try:
        while heats:
            is_ours = running is not None and running.manifest is not None
            message = _receive(pipe, KERNEL_LIMIT_SECONDS + method.rest_ms / 1e3 if is_ours else SET_UP_LIMIT_SECONDS)
            if isinstance(message, Entry):
                running = message
            elif isinstance(message, Heat):
                running = None
                del heats[0]
                yield message
            elif running is None:
                raise SetUpError(message)
            else:
                _strike_out(heats, running.name, message)
                return
        worker.join(KERNEL_LIMIT_SECONDS)
    finally:
        worker.kill()
        worker.join()


def _build(compiler: Compiler, case: Case, variant: str, folder: Path) -> Entry:
    entry = Entry(variant or OURS)
    try:
        entry.manifest = compiler.build(case, variant.split(",") if variant else [], folder)
    except CompileError as error:
        entry.problem = str(error)
    return entry


def _read_manifests(entries: Sequence[Entry]) -> None:
    first_with: dict[str, str] = {}
    for entry in entries:
        if entry.manifest is None:
            continue
        manifest = json.loads(entry.manifest.read_text())
        first = first_with.setdefault(json.dumps([manifest["cubin"]["sha256"], manifest["plan"]]), entry.name)
        entry.same_as = "" if first == entry.name else first
        launch = manifest["launches"][0]
        entry.resources = f"{launch['registers']} regs, {launch['sharedBytes'] // 1024} KiB"
        if launch["spillBytes"]:
            entry.resources += f", spills {launch['spillBytes']} B"
        if any(function["warnings"] for function in manifest["functions"].values()):
            entry.resources += ", ptxas warns"


def measure(cases: Sequence[Case], compiler: Compiler, variants: Sequence[str], method: Method) -> Iterator[Heat]:
    """Each variant is a comma-separated list of `--schedule` settings. The default build is always among them."""
    with tempfile.TemporaryDirectory() as folder:
        with ThreadPoolExecutor() as pool:
            builds = [
                [
                    pool.submit(_build, compiler, case, variant, Path(folder, case.name, str(index)))
                    for index, variant in enumerate(dict.fromkeys(["", *variants]))
                ]
                for case in cases
            ]
        heats = []
        for case, futures in zip(cases, builds, strict=True):
            entries = [Entry(case.problem.vendor), Entry(UPSTREAM), *(future.result() for future in futures)]
            _read_manifests(entries)
            heats.append(Heat(case, entries))
        while heats:
            yield from _watch_worker(heats, compiler.examples, method)


def _describe(heat: Heat, entry: Entry, rivals: Sequence[Entry]) -> list[str]:
    if entry.problem or entry.same_as:
        return [entry.name, "", "", "", "", entry.problem or f"same code as {entry.same_as}"]
    median = statistics.median(entry.milliseconds)
    rates = [heat.case.problem.flops / milliseconds / 1e9 for milliseconds in (median, *entry.milliseconds)]
    comparisons = []
    for rival in rivals:
        comparison = ""
        if rival.milliseconds:
            ratio = statistics.median(rival.milliseconds) / median
            target = heat.case.targets.get(rival.name) if entry.name == OURS else None
            comparison = f"{ratio:.3f}" + (f" ({verdict(ratio, target)})" if target else "")
        comparisons.append(comparison)
    notes = ", ".join(filter(None, [f"error {entry.error:.1e}", entry.resources]))
    return [
        entry.name,
        f"{1e3 * median:.1f}",
        f"{rates[0]:.0f} ({min(rates):.0f} to {max(rates):.0f})",
        *comparisons,
        notes,
    ]


def report(heat: Heat) -> None:
    rivals = [heat.find(heat.case.problem.vendor), heat.find(UPSTREAM)]
    print(f"\n{heat.case.name}: {heat.case.example} on {heat.gpu}")
    print_table(
        ["kernel", "µs", "TFLOP/s: median (range)", *(f"x {rival.name}" for rival in rivals), "notes"],
        [_describe(heat, entry, rivals) for entry in heat.entries],
    )
