"""Measures compile time and kernel speed beside upstream TileLang, which this Python must be able to import."""

import argparse
import dataclasses
import importlib.metadata
import importlib.util
import json
import sys
from pathlib import Path

from bench import compile_time, exports, gate, simulator
from bench.arguments import require_program
from bench.bits import command as bits
from bench.blackwell import command as blackwell
from bench.blackwell import timing as blackwell_speed
from bench.cases import CASES
from bench.corpus import command as corpus
from bench.editor import command as editor
from bench.generator import command as generated
from bench.mutation import command as mutants
from bench.ours import DEFAULT_PROGRAM, Compiler, positive
from bench.profiler import command as profiler
from bench.speed import command as speed
from bench.suites import command as suites

INCOMPLETE = 3
COMMANDS = {
    "bits": bits.main,
    "blackwell": blackwell.main,
    "blackwell-speed": blackwell_speed.main,
    "corpus": corpus.main,
    "editor": editor.main,
    "exports": exports.main,
    "gate": gate.main,
    "generated": generated.main,
    "mutants": mutants.main,
    "profiler": profiler.main,
    "sim": simulator.main,
    "suites": suites.main,
    "speed": speed.main,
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
    add("--repeats", type=positive, default=3, help="compiles for each figure (default: %(default)s)")
    add("--jobs", type=positive, default=1, help="compiles timed at once (default: %(default)s)")
    add("--json", type=Path, metavar="FILE", help="also write every compile time here")
    arguments = parser.parse_args()

    for prefix in arguments.case:
        if not any(case.name.startswith(prefix) for case in CASES):
            parser.error(f"no case's name starts with {prefix!r}")
    arguments.cases = [case for case in CASES if case.name.startswith(tuple(arguments.case or [""]))]
    for case in arguments.cases:
        if not (arguments.examples / case.file).is_file():
            parser.error(f"{arguments.examples} is not upstream's examples folder: it has no {case.file}")
    require_program(parser, arguments.tl_analyze)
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

    rows = []
    if arguments.only != "speed":
        rows = compile_time.measure(arguments.cases, compiler, arguments.repeats, arguments.jobs)
        compile_time.report(rows)
    if arguments.json:
        results = {"versions": versions, "compile": [dataclasses.asdict(row) for row in rows]}
        arguments.json.write_text(json.dumps(results, indent=1, default=str) + "\n")
    status = 0
    if arguments.only != "compile":
        cases = [f"--case={prefix}*" for prefix in arguments.case]
        status = speed.main([str(arguments.examples), f"--tl-analyze={arguments.tl_analyze}", *cases])
    if any(row.ours.problem for row in rows):
        return 1
    return status or (INCOMPLETE if any(row.upstream.problem for row in rows) else 0)


if __name__ == "__main__":
    sys.exit(main())
