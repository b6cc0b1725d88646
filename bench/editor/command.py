"""Replays typing into tl-lsp, and measures its answers and its memory against their targets."""

import argparse
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from bench.arguments import require_program
from bench.cases import TARGET
from bench.editor import subjects
from bench.editor.client import Editor, started
from bench.editor.subjects import FACTOR, Subject
from bench.ours import DEFAULT_PROGRAM, positive
from bench.table import print_table

Row = tuple[str, float, float, str]
"""What was measured, the figure, the most that it may be, and their unit."""

OPEN_FILES = 50


def _tail(times: Sequence[float]) -> float:
    return sorted(times)[-(-len(times) * 99 // 100) - 1]


def _digits(editor: Editor, uri: str) -> int:
    """Where the five digits of the first factor are."""
    return editor.texts[uri].index("*= 1.") + len("*= 1.")


def _recompile(editor: Editor, uri: str, count: int, first: int = 1) -> list[float]:
    """Each edit gives the kernel a factor that it never had."""
    before = editor.compiles()
    times = [editor.time_edit(uri, _digits(editor, uri), 5, f"{first + index:05}") for index in range(count)]
    if editor.errors(uri) or editor.compiles() - before != count:
        raise RuntimeError(f"{count} edits made {editor.compiles() - before} compiles, and {editor.errors(uri)}")
    return times


def _retype(editor: Editor, uri: str) -> list[float]:
    """Deletes the loop with the factor, and types it again a key at a time. Most of those texts are broken."""
    text = editor.texts[uri]
    end = text.index(FACTOR) + len(FACTOR)
    start = text.rindex("for i, j", 0, end)
    editor.time_edit(uri, start, end - start, "")
    return [editor.time_edit(uri, offset, 0, text[offset]) for offset in range(start, end)]


def _upstream_milliseconds(subject: Subject) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path, output = Path(folder, "kernel.py"), Path(folder, "result.json")
        path.write_text(subject.text)
        values = dict.fromkeys("MNK", 4096) if "T.const" in subject.text else {}
        line = subject.text[: subject.text.index("\ndef ")].count("\n") + 2
        request = {"path": str(path), "output": str(output), "line": line, "target": TARGET, "values": values}
        subprocess.run(
            [sys.executable, "-m", "bench.corpus.lowering"],
            input=json.dumps(request).encode(),
            cwd=Path(__file__).parents[2],
            env={**os.environ, "TILELANG_DISABLE_CACHE": "1"},
            capture_output=True,
            check=True,
        )
        return float(json.loads(output.read_text())["seconds"]) * 1e3


def _typing(program: Path, edits: int, has_upstream: bool) -> bool:
    rows, is_met = [], True
    for subject in subjects.subjects():
        with started(program) as editor:
            uri = editor.open("kernel.py", subject.text)
            editor.hints(uri)
            kinds = {"every key of a statement": _retype(editor, uri), "a new kernel": _recompile(editor, uri, edits)}
        upstream = f"{_upstream_milliseconds(subject):,.0f}" if has_upstream else "not installed"
        for kind, times in kinds.items():
            median, tail = statistics.median(times), _tail(times)
            meets = median <= subject.median_ms and tail <= subject.tail_ms
            is_met &= meets
            target = f"{subject.median_ms:g}, {subject.tail_ms:g} {'met' if meets else 'MISSED'}"
            rows.append([subject.name, kind, str(len(times)), f"{median:.1f}", f"{tail:.1f}", target, upstream])
    print_table(["In ms", "Edit", "Count", "Median", "99th percentile", "Target", "Upstream's lowering"], rows)
    return is_met


def _start_and_ptxas(program: Path) -> list[Row]:
    firsts, figures = [], []
    for _ in range(5):
        start = time.perf_counter()
        with started(program) as editor:
            uri = editor.open("kernel.py", subjects.gemm())
            editor.hints(uri)
            firsts.append(time.perf_counter() - start)
            start = time.perf_counter()
            editor.edit(uri, _digits(editor, uri), 1, "7")
            while any("~" in label for label in editor.hints(uri)):
                if editor.receive().get("method") == "window/logMessage":
                    raise RuntimeError("there is no NVRTC")
            figures.append(time.perf_counter() - start)
    return [
        ("start to first result", statistics.median(firsts) * 1e3, 200, "ms"),
        ("edit to ptxas's figures, GEMM", statistics.median(figures) * 1e3, 1000, "ms"),
    ]


def _during_a_compile(program: Path) -> list[Row]:
    rows: list[Row] = []
    with started(program) as editor:
        uri = editor.open("kernel.py", subjects.long_kernel())
        editor.hints(uri)
        for method, words in (("hover", ["scores", "tile_k", "gemm("]), ("completion", ["gemm(", "policy="])):
            times = []
            for index in range(100):
                editor.edit(uri, _digits(editor, uri), 5, f"{len(rows)}{index:04}")
                position = editor.position(uri, editor.texts[uri].rindex(words[index % len(words)]))
                start = time.perf_counter()
                if not editor.request(f"textDocument/{method}", {"textDocument": {"uri": uri}, "position": position}):
                    raise RuntimeError(f"no {method} at {position}")
                times.append((time.perf_counter() - start) * 1e3)
                time.sleep(0.02)
            rows.append(
                (f"{method} right after an edit of the long kernel, median", statistics.median(times), 10, "ms")
            )
            rows.append(("the same, 99th percentile", _tail(times), 10, "ms"))
    return rows


def _scaling(program: Path) -> list[Row]:
    def measure(count: int) -> tuple[float, float, int]:
        with started(program, has_nvrtc=False) as editor:
            editor.hints(editor.open("first.py", subjects.gemm()))
            start = time.perf_counter()
            uri = editor.open("kernel.py", subjects.many_kernels(count))
            editor.hints(uri)
            opening = time.perf_counter() - start
            editing = statistics.median(_recompile(editor, uri, 11))
            before = editor.compiles()
            editor.time_edit(uri, 0, 0, "# A comment moves every line.\n")
            return opening, editing, editor.compiles() - before

    few, many = ([statistics.median(each) for each in zip(*map(measure, [n] * 5), strict=True)] for n in (10, 100))
    return [
        ("opening 100 kernels, against 10", many[0] / few[0], 10, "x"),
        ("editing one of 100 kernels, against one of 10", many[1] / few[1], 10, "x"),
        ("compiles for a comment above 100 kernels", many[2], 0, ""),
    ]


def _memory(program: Path, edits: int) -> list[Row]:
    with started(program, has_nvrtc=False) as editor:
        for index in range(OPEN_FILES):
            uri = editor.open(f"kernel{index}.py", subjects.gemm() if index % 2 else subjects.attention())
            editor.hints(uri)
        opened = editor.resident_mebibytes()
        _recompile(editor, uri, edits // 10)
        early = editor.resident_mebibytes()
        _recompile(editor, uri, edits - edits // 10, 1 + edits // 10)
        late = editor.resident_mebibytes()
    return [
        (f"memory with {OPEN_FILES} files open", opened, 150, "MiB"),
        (f"the same after {edits:,} edits", late, 150, "MiB"),
        (f"growth since edit {edits // 10:,}", late - early, 2, "MiB"),
    ]


def main(words: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(prog="python3 -m bench editor", description=__doc__)
    add = parser.add_argument
    add("--tl-lsp", type=Path, default=DEFAULT_PROGRAM.with_name("tl-lsp"), metavar="PATH")
    add("--only", choices=["typing", "start", "queries", "scaling", "memory"], action="append")
    add("--edits", type=positive, default=200, help="recompiles of each kernel (default: %(default)s)")
    add("--memory-edits", type=positive, default=10_000, help="(default: %(default)s)")
    arguments = parser.parse_args(words)
    program = arguments.tl_lsp
    require_program(parser, program, "--tl-lsp")

    is_met = True
    if "typing" in (arguments.only or ["typing"]):
        is_met = _typing(program, arguments.edits, importlib.util.find_spec("tilelang") is not None)
    parts: dict[str, Callable[[Path], list[Row]]] = {
        "start": _start_and_ptxas,
        "queries": _during_a_compile,
        "scaling": _scaling,
        "memory": lambda program: _memory(program, arguments.memory_edits),
    }
    rows = [row for name, part in parts.items() if name in (arguments.only or parts) for row in part(program)]
    if rows:
        print()
        print_table(
            ["Measure", "Result", "Target"],
            [
                [what, f"{figure:.1f} {unit}", f"{most:g} {'met' if figure <= most else 'MISSED'}"]
                for what, figure, most, unit in rows
            ],
        )
    return 0 if is_met and all(figure <= most for _, figure, most, _ in rows) else 1
