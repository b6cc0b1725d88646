"""Prints the counts as the tables of docs/suites.md, and what fell short, grouped by cause."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from bench.suites.kinds import Kind
from bench.suites.results import Outcome, Result, Suite
from bench.table import print_table

TARGET_SHARE = 0.95
NAMES_SHOWN = 4
HEADER = ["Tests", "Passed", "Failed", "Not run", "Skipped"]


def _counts(results: Iterable[Result]) -> list[str]:
    """A test that skips itself is not one of the tests."""
    tally = Counter(result.outcome for result in results)
    columns = [tally[each] for each in (Outcome.PASSED, Outcome.FAILED, Outcome.NOT_RUN, Outcome.SKIPPED)]
    return [str(each) for each in (tally.total() - tally[Outcome.SKIPPED], *columns)]


def _print_by(title: str, results: Sequence[Result], folder_of: Callable[[Result], str]) -> None:
    folders = sorted({folder_of(result) for result in results})
    rows = [[folder, *_counts(each for each in results if folder_of(each) == folder)] for folder in folders]
    print_table([title, *HEADER], [*rows, ["all", *_counts(results)]])
    print()


def _print_causes(results: Iterable[Result]) -> None:
    causes = defaultdict(list)
    for result in results:
        causes[re.sub(r"\d+(\.\d+)?", "N", result.reason or result.outcome)[:120]].append(result)
    for group in sorted(causes.values(), key=len, reverse=True):
        print(f"{len(group)}: {group[0].reason or group[0].outcome}")
        for result in group[:NAMES_SHOWN]:
            print(f"    {result.suite}/{result.file}::{result.test}")
    print()


def kernels_of(library: Path) -> set[str]:
    """The functions of TileKernels that `tilelang.jit` decorates."""
    return {
        node.name
        for path in (library / "tile_kernels").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.FunctionDef) and any("tilelang.jit" in ast.unparse(d) for d in node.decorator_list)
    }


def _is_short(result: Result) -> bool:
    return not result.is_settled and result.kind not in (Kind.RESULT_AND_TEXT, Kind.TEXT, Kind.OTHER)


def _print_testing(results: Sequence[Result]) -> bool:
    counted = [result for result in results if result.kind == Kind.RESULT]
    _print_by("Tests of results", counted, lambda result: result.file.partition("/")[0])
    rows = []
    for kind, title in (
        (Kind.RESULT_AND_TEXT, "Inspect IR or text, and check a result"),
        (Kind.TEXT, "Inspect IR or text alone"),
        (Kind.OTHER, "Neither"),
    ):
        members = [result for result in results if result.kind == kind]
        counts = _counts(members)
        rows.append(
            [title, *counts[:2], str(sum(each.outcome == Outcome.TEXT_DIFFERS for each in members)), *counts[2:]]
        )
    print_table(["Counted apart", *HEADER[:2], "Only the text differs", *HEADER[2:]], rows)
    tests, passed, *_ = map(int, _counts(counted))
    unopened = sum(not result.test and not result.is_settled for result in results)
    print(
        f"\n{passed} of {tests} tests of results pass: {passed / max(tests, 1):.1%}. {unopened} files did not load.\n"
    )
    return passed >= TARGET_SHARE * tests


def report(results: Sequence[Result], library: Path | None) -> bool:
    """Gives whether the targets are met."""
    of = {suite: [result for result in results if result.suite == suite] for suite in Suite}
    _print_causes(filter(_is_short, results))
    is_met = not any(_is_short(result) for result in results if result.suite != Suite.TESTING)
    if of[Suite.EXAMPLES]:
        _print_by("Examples' tests", of[Suite.EXAMPLES], lambda result: result.file.partition("/")[0])
    if of[Suite.REFERENCES]:
        _print_by("References", of[Suite.REFERENCES], lambda result: re.split(r"[\[/\]]", f"{result.test}[")[1])
    if of[Suite.TILE_KERNELS] and library:
        _print_by("TileKernels", of[Suite.TILE_KERNELS], lambda result: result.file.split("/")[1])
        kernels = kernels_of(library)
        missed = kernels.difference(
            *(each.kernels for each in of[Suite.TILE_KERNELS] if each.outcome == Outcome.PASSED)
        )
        print(f"Passing tests launch {len(kernels) - len(missed)} of {len(kernels)} kernels.", *sorted(missed), "\n")
    if of[Suite.TESTING]:
        is_met &= _print_testing(of[Suite.TESTING])
    return is_met
