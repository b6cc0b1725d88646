"""Measures kernel speed and compile time beside upstream TileLang, which this Python must be able to import."""

import argparse
import dataclasses
import importlib.metadata
import importlib.util
import json
import sys
from pathlib import Path

from bench import compile_time, simulator, speed
from bench.bits import command as bits
from bench.cases import CASES
from bench.corpus import command as corpus
from bench.editor import command as editor
from bench.generator import command as generated
from bench.mutation import command as mutants
from bench.ours import DEFAULT_PROGRAM, Compiler, positive
from bench.profiler import command as profiler
from bench.suites import command as suites

INCOMPLETE = 3
COMMANDS = {
    "bits": bits.main,
    "corpus": corpus.main,
    "editor": editor.main,
    "generated": generated.main,
    "mutants": mutants.main,
    "profiler": profiler.main,
    "sim": simulator.main,
    "suites": suites.main,
}


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 -m bench", description=__doc__, epilog=f"Other commands: {', '.join(COMMANDS)}."
    )
    add = parser.add_argument
    add("examples", type=Path, help="upstream's examples folder")
    add("--tl-analyze", type=Path, default=DEFAULT_PROGRAM, metavar="PATH")
    add("--only", choices=["speed", "compile"], help="measure one of the two; compile needs no GPU")
    add("--case", action="append", default=[], metavar="PREFIX", help=f"of {', '.join(case.name for case in CASES)}")
    add("--variant", action="append", default=[], metavar="NAME=VALUE,...", help="also race these --schedule settings")
    add("--rounds", type=positive, default=7, help="bursts for each kernel (default: %(default)s)")
    add("--rest-ms", type=positive, default=100, help="idle time before each burst (default: %(default)s)")
    add("--repeats", type=positive, default=3, help="compiles for each figure (default: %(default)s)")
    add("--jobs", type=positive, default=1, help="compiles timed at once (default: %(default)s)")
    add("--json", type=Path, metavar="FILE", help="also write every measurement here")
    arguments = parser.parse_args()

    for prefix in arguments.case:
        if not any(case.name.startswith(prefix) for case in CASES):
            parser.error(f"no case's name starts with {prefix!r}")
    arguments.cases = [case for case in CASES if case.name.startswith(tuple(arguments.case or [""]))]
    for case in arguments.cases:
        if not (arguments.examples / case.example).is_file():
            parser.error(f"{arguments.examples} is not upstream's examples folder: it has no {case.example}")
    if not arguments.tl_analyze.is_file():
        parser.error(f"there is no {arguments.tl_analyze}; run ./dev build, or pass --tl-analyze")
    if importlib.util.find_spec("tilelang") is None:
        parser.error(f"{sys.executable} cannot import tilelang; run this with a Python that has upstream installed")
    return arguments


def main() -> int:
    if len(sys.argv) > 1 and sys.argv[1] in COMMANDS:
        return COMMANDS[sys.argv[1]](sys.argv[2:])
    arguments = _parse_arguments()
    compiler = Compiler(arguments.tl_analyze.resolve(), arguments.examples.resolve())
    versions = {name: importlib.metadata.version(name) for name in ("tilelang", "torch")}
    print(f"Upstream is TileLang {versions['tilelang']}, with PyTorch {versions['torch']}", flush=True)

    heats = []
    is_incomplete = False
    if arguments.only != "compile":
        method = speed.Method(arguments.rounds, arguments.rest_ms)
        try:
            for heat in speed.measure(arguments.cases, compiler, arguments.variant, method):
                speed.report(heat)
                heats.append(heat)
        except speed.SetUpError as error:
            print(f"Kernel speed was not measured: {error}", flush=True)
            is_incomplete = True
    rows = []
    if arguments.only != "speed":
        rows = compile_time.measure(arguments.cases, compiler, arguments.repeats, arguments.jobs)
        compile_time.report(rows)

    if arguments.json:
        results = {
            "versions": versions,
            "speed": [dataclasses.asdict(heat) for heat in heats],
            "compile": [dataclasses.asdict(row) for row in rows],
        }
        arguments.json.write_text(json.dumps(results, indent=1, default=str) + "\n")
    if any(heat.find(speed.OURS).problem for heat in heats) or any(row.ours.problem for row in rows):
        return 1
    is_incomplete |= any(row.upstream.problem for row in rows)
    is_incomplete |= any(entry.problem for heat in heats for entry in heat.entries)
    return INCOMPLETE if is_incomplete else 0


if __name__ == "__main__":
    sys.exit(main())
