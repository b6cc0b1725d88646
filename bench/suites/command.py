"""Runs upstream's examples and tests, and TileKernels' tests, unedited on our compiler. Needs an H100 and PyTorch."""

import argparse
import functools
import importlib.util
import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from bench.ours import positive
from bench.suites.pool import Pool
from bench.suites.report import report
from bench.suites.results import File, Results, Suite

TESTING_FOLDERS = ("language", "kernel", "issue")
# Other back ends, and the tests of `tools.Analyzer`.
LEFT_OUT = {"amd", "ascend", "analyze"}


def _files(suite: Suite, root: Path, *patterns: str) -> list[File]:
    paths = [path for pattern in patterns for path in root.glob(pattern)]
    names = [path.relative_to(root) for path in sorted(paths, key=lambda path: (-path.stat().st_size, path))]
    return [File(suite, root, name.as_posix()) for name in names if name.parts[0] not in LEFT_OUT]


def _list_files(arguments: argparse.Namespace) -> list[File]:
    files = []
    if arguments.tilelang:
        files += _files(Suite.REFERENCES, Path(__file__).parent, "references.py")
        files += _files(Suite.EXAMPLES, arguments.tilelang / "examples", "**/test_*.py")
    if arguments.tile_kernels:
        files += _files(Suite.TILE_KERNELS, arguments.tile_kernels, "tests/**/test_*.py")
    if arguments.tilelang:
        patterns = [f"{folder}/test_*.py" for folder in TESTING_FOLDERS]
        files += _files(Suite.TESTING, arguments.tilelang / "testing/python", *patterns)
    titles = [word.partition("::")[0] for word in arguments.only]
    return [file for file in files if any(title in f"{file.suite}/{file.name}" for title in titles)]


def _folder(text: str) -> Path:
    return Path(text).resolve()


def _parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench suites", description=__doc__)
    add = parser.add_argument
    add("--tilelang", type=_folder, metavar="DIR", help="upstream's source, with its examples and testing folders")
    add("--tile-kernels", type=_folder, metavar="DIR", help="TileKernels' source")
    add("--only", nargs="+", default=[""], metavar="TEXT", help="the tests with one of these in SUITE/FILE::TEST")
    add("--sample", type=positive, default=4, help="cases of each of TileKernels' tests (default: %(default)s)")
    add("--seed", type=int, default=0, help="of that sample, and of each test's inputs (default: %(default)s)")
    add("--jobs", type=positive, default=os.cpu_count(), help="tests run at once (default: %(default)s)")
    add("--timeout", type=positive, default=120, help="seconds for one test (default: %(default)s)")
    add("--total", type=positive, default=1800, help="seconds for all of them (default: %(default)s)")
    add("--results", type=_folder, metavar="FILE", help="gets each result as it comes, as a line of JSON")
    add("--resume", action="store_true", help="run only what has failed, or is missing, in that file")
    add("--report", action="store_true", help="run nothing, and print that file's counts")
    add("--upstream", action="store_true", help="use the installed upstream, to see whether it passes")
    arguments = parser.parse_args(words)
    if not arguments.tilelang and not arguments.tile_kernels:
        parser.error("give --tilelang, --tile-kernels or both")
    for root, part in ((arguments.tilelang, "testing/python"), (arguments.tile_kernels, "tile_kernels")):
        if root and not (root / part).is_dir():
            parser.error(f"{root} has no folder {part}")
    arguments.files = _list_files(arguments)
    if not arguments.files:
        parser.error(f"no file's name has {' or '.join(arguments.only)}")
    if (arguments.resume or arguments.report) and not (arguments.results and arguments.results.is_file()):
        parser.error("--resume and --report need the --results of an earlier run")
    if not arguments.report and importlib.util.find_spec("torch") is None:
        parser.error("run this with a Python that has PyTorch")
    try:
        arguments.results = Results(arguments.results, keep=arguments.resume or arguments.report)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    return arguments


def _run(arguments: argparse.Namespace) -> None:
    start = time.monotonic()
    from bench.suites import host, worker

    results: Results = arguments.results
    earlier = [(key[:2], result.is_settled) for key, result in results.by_key.items()]
    done = {file for file, _ in earlier} - {file for file, is_settled in earlier if not is_settled}
    if arguments.tilelang:
        os.environ["BENCH_EXAMPLES"] = str(arguments.tilelang / "examples")
    host.prepare(arguments.upstream)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        choice = worker.Choice(arguments.seed, arguments.sample, arguments.only)
        pool = Pool(functools.partial(worker.serve, choice, Path(scratch)), results, arguments.timeout)
        files = [file for file in arguments.files if (file.suite, file.name) not in done]
        pool.run(files, arguments.jobs, arguments.total - (time.monotonic() - start))
    print(f"Ran for {time.monotonic() - start:.0f} s\n")


def main(words: Sequence[str]) -> int:
    arguments = _parse_arguments(words)
    if not arguments.report:
        _run(arguments)
    return int(not report(list(arguments.results.by_key.values()), arguments.tile_kernels))
