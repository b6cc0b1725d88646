"""Counts the kernels of upstream's examples and of TileKernels that Tilewright finds, gives values and compiles."""

import argparse
import dataclasses
import importlib.util
import json
import re
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench.arguments import require_program
from bench.cases import TARGET
from bench.corpus import checks, comparison
from bench.corpus.survey import CRASHED, Checker, Corpus, Kernel
from bench.ours import DEFAULT_PROGRAM, CompileError, positive
from bench.table import print_table

TARGETS = ["sm_80", "sm_86", "sm_89", "sm_90a", "sm_100a", "sm_120"]
FAULTS = ["needs values", "unsupported", "false error", "crash"]
OUTCOMES = ["compiled", "true error", "needs another card", *FAULTS]


def _parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench corpus", description=__doc__)
    add = parser.add_argument
    add("--examples", type=Path, metavar="DIR", help="upstream's examples folder")
    add("--tile-kernels", type=Path, metavar="DIR", help="a checkout of deepseek-ai/TileKernels")
    add("--tl-analyze", type=Path, default=DEFAULT_PROGRAM, metavar="PATH")
    add("--target", action="append", choices=TARGETS, help=f"may be repeated (default: {TARGET})")
    add("--file", action="append", default=[], metavar="GLOB", help="only these files, as in 'gemm/*'")
    add("--no-ptxas", action="store_true", help="stop at CUDA, and make no cubins")
    add("--upstream", action="store_true", help="also compare the examples with the installed upstream")
    add("--work", type=Path, metavar="DIR", help="keep the copies with their cases, and upstream's results, here")
    add("--jobs", type=positive, default=1, help="processes at once (default: %(default)s)")
    add("--json", type=Path, metavar="FILE", help="also write every kernel's result here")
    arguments = parser.parse_args(words)

    sources = {"examples": arguments.examples, "tile_kernels": arguments.tile_kernels}
    arguments.sources = {name: folder for name, folder in sources.items() if folder}
    if not arguments.sources:
        parser.error("pass --examples, --tile-kernels or both")
    for folder in arguments.sources.values():
        if not folder.is_dir():
            parser.error(f"{folder} is not a folder")
        if arguments.work and arguments.work.resolve().is_relative_to(folder.resolve()):
            parser.error(f"--work must lie outside {folder}")
    require_program(parser, arguments.tl_analyze)
    if arguments.upstream and importlib.util.find_spec("tilelang") is None:
        parser.error(f"{sys.executable} cannot import tilelang; run this with a Python that has upstream installed")
    return arguments


def _outcome(corpus: Corpus, kernel: Kernel, target: str) -> str:
    if kernel.status == "failed" and corpus.lists("true-errors", kernel, target):
        return "true error"
    if kernel.status in ("failed", "unsupported") and target != TARGET and kernel.needs_another_card:
        return "needs another card"
    return {"failed": "false error", CRASHED: "crash"}.get(kernel.status, kernel.status.replace("-", " "))


def _is_news(corpus: Corpus, kernel: Kernel, target: str) -> bool:
    outcome = _outcome(corpus, kernel, target)
    return outcome in FAULTS and not (outcome == "unsupported" and corpus.lists("unsupported", kernel, target))


def _print_faults(corpus: Corpus, kernels: Sequence[Kernel], target: str) -> None:
    """Grouped by message, less its numbers, with the commonest first."""
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for kernel in kernels:
        for finding in kernel.findings if _outcome(corpus, kernel, target) in FAULTS else []:
            message = re.sub(r"\b\d+\b", "N", finding["message"].partition("\n")[0].partition(": write `#")[0])
            place = "" if finding["path"] == kernel.file else Path(finding["path"]).name
            groups[f"[{finding['code']}] {message}"].append(f"{kernel.label} at {place}:{finding['line']}")
    for message, places in sorted(groups.items(), key=lambda group: -len(group[1])):
        print(f"{corpus.name}, {target}, {len(places)}x {message}", *places, sep="\n    ")


def _row(corpus: Corpus, title: str, kernels: Sequence[Kernel], target: str) -> list[str]:
    counts = Counter(_outcome(corpus, kernel, target) for kernel in kernels)
    unaided = sum(kernel.has_values_unaided for kernel in kernels)
    share = f"{unaided} ({100 * unaided // len(kernels)}%)"
    return [title, target, str(len(kernels)), share, *(str(counts[outcome]) for outcome in OUTCOMES)]


def _run(arguments: argparse.Namespace, work: Path) -> int:
    rows = []
    results: list[dict[str, Any]] = []
    has_faults = False
    for name, source in arguments.sources.items():
        corpus = Corpus.copy(name, source, work)
        for target in arguments.target or [TARGET]:
            checker = Checker(arguments.tl_analyze.resolve(), target, not arguments.no_ptxas)
            found = checker.survey(corpus, arguments.file, arguments.jobs)
            kernels = [kernel for kernel in found if not kernel.is_blackwell]
            blackwell = [kernel for kernel in found if kernel.is_blackwell]
            groups = {name: kernels, f"{name}, Blackwell": blackwell}
            rows += [_row(corpus, title, group, target) for title, group in groups.items() if group]
            # A Blackwell kernel may be unsupported, and nothing worse.
            counted = kernels + [kernel for kernel in blackwell if kernel.status in ("failed", CRASHED)]
            _print_faults(corpus, counted, target)
            has_faults |= any(_is_news(corpus, kernel, target) for kernel in counted)
            comparisons = []
            if arguments.upstream and name == "examples":
                comparisons = comparison.measure(corpus, kernels, checker, work / "upstream", arguments.jobs)
                comparison.report(comparisons, target)
            measurement = checks.measure(corpus, checker, arguments.file, arguments.jobs)
            has_faults |= bool(measurement.unconfirmed)
            checks.report(f"{name} on {target}", measurement)
            results.append(
                {"corpus": name, "target": target, "kernels": found, "comparisons": comparisons, "checks": measurement}
            )
    if not rows:
        raise CompileError("no kernel was found")
    print(f"\nKernels, compiled to {'CUDA' if arguments.no_ptxas else 'cubins'} with our cases")
    print_table(["corpus", "target", "found", "values unaided", *OUTCOMES], rows)
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1, default=dataclasses.asdict) + "\n")
    return 1 if has_faults else 0


def main(words: Sequence[str]) -> int:
    arguments = _parse_arguments(words)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            return _run(arguments, (arguments.work or Path(scratch)).resolve())
    except (CompileError, OSError) as error:
        print(f"Nothing was counted: {error}", file=sys.stderr)
        return 2
