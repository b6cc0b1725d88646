"""Races our kernels against upstream's and NVIDIA's libraries, and prints the tables of docs/benchmarks.md."""

import argparse
import dataclasses
import fnmatch
import importlib.util
import json
import os
import pickle
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bench.ours import DEFAULT_PROGRAM, Compiler, positive
from bench.speed import entries, report
from bench.speed.cases import OWN, Case, all_cases
from bench.speed.entries import OURS, Heat

INCOMPLETE = 3
STEPS = ("prepare", "build", "race")


def _parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench speed", description=__doc__)
    add = parser.add_argument
    add("examples", type=Path, help="upstream's examples folder")
    add("--tl-analyze", type=Path, default=DEFAULT_PROGRAM, metavar="PATH")
    add("--work", type=Path, metavar="DIR", help="keeps upstream's binaries, so that a later run needs no upstream")
    add("--step", action="append", choices=STEPS, help="only this step; the first two need no GPU")
    add("--case", action="append", default=[], metavar="GLOB", help="only cases with this name or group")
    add("--variant", action="append", default=[], metavar="[GLOB:]SETTING,...", help="also race these settings")
    add("--rounds", type=positive, default=9, help="launches of each long kernel (default: %(default)s)")
    add("--jobs", type=positive, default=os.cpu_count(), help="upstream's compiles at once (default: %(default)s)")
    add("--json", type=Path, metavar="FILE", help="also write every measurement here, a line for each call")
    add("--tables", type=Path, metavar="FILE", help="also put the tables into this Markdown file")
    add("--chart", type=Path, metavar="FILE", help="write the chart here, as SVG")
    arguments = parser.parse_args(words)

    if not (arguments.examples / "gemm/example_gemm.py").is_file():
        parser.error(f"{arguments.examples} is not upstream's examples folder: it has no gemm/example_gemm.py")
    if not arguments.tl_analyze.is_file():
        parser.error(f"there is no {arguments.tl_analyze}; run ./dev build, or pass --tl-analyze")
    if arguments.step and not arguments.work:
        parser.error("--step needs --work, to keep what it makes")
    if arguments.step == ["race"] and not (arguments.work / "ours/heats.pickle").exists():
        parser.error(f"nothing is built in {arguments.work}; run --step build first")
    known = all_cases(arguments.examples)
    chosen = {}
    for glob in arguments.case or ["*"]:
        found = {case.name: case for case in known if fnmatch.fnmatch(case.name, glob) or case.group == glob}
        if not found:
            parser.error(f"no case or group is named {glob!r}")
        chosen.update(found)
    arguments.cases = list(chosen.values())
    return arguments


def _prepare(cases: Sequence[Case], compiler: Compiler, kept: Path, jobs: int) -> None:
    missing = [case for case in cases if case.group != OWN and not entries.is_prepared(kept / case.name)]
    if missing and importlib.util.find_spec("tilelang") is None:
        print(f"{sys.executable} cannot import tilelang, so {len(missing)} cases lack upstream's binaries")
    elif missing and (child := os.fork()):
        os.waitpid(child, 0)
    elif missing:
        # Upstream would start CUDA, after which a process cannot fork.
        os.environ.update(CUDA_VISIBLE_DEVICES="", TILELANG_DISABLE_CACHE="1")
        try:
            from bench.speed.prepare import prepare

            prepare(missing, compiler, kept, jobs)
        except Exception:  # This process must not go on to its parent's steps.
            sys.excepthook(*sys.exc_info())
        os._exit(0)


def _race(heats: Sequence[Heat], arguments: argparse.Namespace) -> int:
    from bench.speed.watch import SetUpError, Watcher

    watcher = Watcher(heats, arguments.rounds)
    try:
        with open(arguments.json or os.devnull, "w") as lines:
            for heat in watcher:
                print(report.describe(heat), flush=True)
                found = list(map(dataclasses.asdict, heat.entries))
                print(json.dumps({"case": heat.case.name, "runs": heat.runs, "entries": found}), file=lines, flush=True)
    except SetUpError as error:
        print(f"Kernel speed was not measured: {error}")
        return INCOMPLETE
    rows = report.rows_of(arguments.cases, heats)
    tables = f"Measured on one {watcher.gpu}.\n\n{report.tables(rows)}"
    print(f"\n{tables}", flush=True)
    if arguments.tables:
        page = arguments.tables.read_text() if arguments.tables.exists() else ""
        arguments.tables.write_text(report.put_into(page, tables))
    if arguments.chart:
        arguments.chart.write_text(report.chart(rows))
    problems = {entry.name for heat in heats for entry in heat.entries if entry.problem}
    return 1 if OURS in problems else INCOMPLETE if problems or not all(row.ours for row in rows) else 0


def main(words: Sequence[str]) -> int:
    arguments = _parse_arguments(words)
    compiler = Compiler(arguments.tl_analyze.resolve(), arguments.examples.resolve())
    steps = arguments.step or STEPS
    with tempfile.TemporaryDirectory() as folder:
        work = (arguments.work or Path(folder)).resolve()
        built = work / "ours/heats.pickle"
        if "prepare" in steps:
            _prepare(arguments.cases, compiler, work / "upstream", arguments.jobs)
        if "build" in steps:
            heats = entries.enter(arguments.cases, compiler, arguments.variant, work / "upstream", built.parent)
            built.parent.mkdir(parents=True, exist_ok=True)
            built.write_bytes(pickle.dumps(heats))
        if "race" not in steps:
            return 0
        heats = pickle.loads(built.read_bytes())
        return _race([heat for case in arguments.cases for heat in heats if heat.case.name == case.name], arguments)
