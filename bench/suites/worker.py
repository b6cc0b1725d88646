"""Runs the tests that the pool deals out, one file at a time, in one long-lived process."""

import ast
import dataclasses
import functools
import hashlib
import importlib.machinery
import os
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Generator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch

from bench.suites import host
from bench.suites.kinds import Kind, kinds_of, searches_text
from bench.suites.pool import Report
from bench.suites.results import File, Outcome, Result, Suite

LONGEST_REASON = 300
LONGEST_DETAIL = 1500
MOST_BYTES_KEPT = 1 << 30
OPTIONS = ["-q", "--assert=plain", "--tb=native", "--capture=sys", "-p", "no:cacheprovider", "-p", "no:warnings"]

text_differences: list[str] = []
is_text_excused = False


@dataclasses.dataclass(frozen=True)
class Choice:
    """Which tests of a file run: `sample` of each of TileKernels' functions, and those that `words` pick out."""

    seed: int
    sample: int
    words: list[str]


def note_text_difference(error: Exception, is_on_text: bool) -> None:
    """An assertion that reads TVM's IR finds none here."""
    is_expected = is_on_text if isinstance(error, AssertionError) else type(error).__name__ == "UnsupportedError"
    if not is_text_excused or not is_expected:
        raise error
    text_differences.append(str(error))


class _GoOnAfterText(ast.NodeTransformer):
    """Lets a test that has failed an assertion on upstream's text go on to check its result."""

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        note = f"__import__('sys').modules['{__name__}'].note_text_difference"
        (guard,) = ast.parse(f"try: pass\nexcept Exception as _error: {note}(_error, {searches_text(node)})").body
        for part in ast.walk(guard):
            ast.copy_location(part, node)
        assert isinstance(guard, ast.Try)
        guard.body = [node]
        return guard

    def visit_With(self, node: ast.With) -> ast.AST:
        return node if "Kernel(" in ast.unparse(node.items[0]) else self.generic_visit(node)


def _reason_of(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:LONGEST_REASON]


class _Session:
    """The plugin that takes the place of pytest's loop."""

    def __init__(self, pipe: Connection, file: File, choice: Choice) -> None:
        self.pipe, self.file, self.choice = pipe, file, choice
        self.kinds = kinds_of(file.path.read_text()) if file.suite == Suite.TESTING else {}
        self.result = Result(file.suite, file.name, "", "", Outcome.FAILED, "pytest did not start")
        self.has_collected = False

    def _name(self, item: pytest.Item) -> str:
        return item.nodeid.partition("::")[2]

    def _blank(self, name: str) -> Result:
        function = name.partition("[")[0].partition("::")[0]
        return Result(self.file.suite, self.file.name, name, self.kinds.get(function, Kind.RESULT))

    def _choose(self, items: list[pytest.Item]) -> dict[str, pytest.Item]:
        chosen = {self._name(item): item for item in items}
        if self.file.suite == Suite.TILE_KERNELS:
            taken: Counter[str] = Counter()
            for name in sorted(chosen, key=lambda name: hashlib.sha256(f"{self.choice.seed} {name}".encode()).digest()):
                function = name.partition("[")[0]
                taken[function] += 1
                if taken[function] > self.choice.sample or chosen[name].get_closest_marker("benchmark"):
                    del chosen[name]
        title = f"{self.file.suite}/{self.file.name}"
        return {name: item for name, item in chosen.items() if any(w in f"{title}::{name}" for w in self.choice.words)}

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            text = report.longreprtext.strip()
            self.result.outcome = Outcome.FAILED if report.failed else Outcome.SKIPPED
            self.result.reason = text.splitlines()[-1][:LONGEST_REASON]
            self.result.detail = text[-LONGEST_DETAIL:]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self.result.outcome == Outcome.PASSED and not report.passed:
            self.result.outcome = Outcome.FAILED if report.failed else Outcome.SKIPPED
            self.result.reason = _reason_of(call.excinfo.value) if call.excinfo else report.longreprtext
            self.result.detail = report.longreprtext[-LONGEST_DETAIL:] if report.failed else ""
        return report

    def _run(self, name: str, item: pytest.Item) -> Report:
        global is_text_excused
        self.result = result = dataclasses.replace(self._blank(name), outcome=Outcome.PASSED)
        is_text_excused = result.kind in (Kind.RESULT_AND_TEXT, Kind.TEXT)
        text_differences.clear()
        host.launched.clear()
        random.seed(self.choice.seed)
        np.random.seed(self.choice.seed)
        torch.manual_seed(self.choice.seed)
        start = time.monotonic()
        item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        if result.outcome == Outcome.PASSED and text_differences:
            result.outcome = Outcome.TEXT_DIFFERS
        fault = _settle_the_card()
        if fault and result.outcome != Outcome.FAILED:
            result.outcome, result.reason = Outcome.FAILED, fault
        result.seconds = round(time.monotonic() - start, 2)
        result.kernels = sorted(host.launched)
        return Report(result=result, is_spent=bool(fault))

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items = self._choose(session.items)
        self.has_collected = True
        self.pipe.send(Report([self.result] if self.result.detail else [self._blank(name) for name in items]))
        while name := self.pipe.recv():
            self.pipe.send(self._run(name, items[name]))
        return True


def _settle_the_card() -> str:
    """Waits for a test's launches, and gives their fault, after which this process cannot use the card."""
    if torch.cuda.is_initialized():
        try:
            torch.cuda.synchronize()
            if torch.cuda.memory_reserved() > MOST_BYTES_KEPT:
                torch.cuda.empty_cache()
        except RuntimeError as error:
            return _reason_of(error)
    return ""


def _rewrite_on_import(patch: pytest.MonkeyPatch, path: Path) -> None:
    get_code = importlib.machinery.SourceFileLoader.get_code

    @functools.wraps(get_code)
    def rewriting(loader: Any, name: str) -> Any:
        if Path(loader.path) != path:
            return get_code(loader, name)
        return compile(_GoOnAfterText().visit(ast.parse(path.read_bytes())), path, "exec", dont_inherit=True)

    patch.setattr(importlib.machinery.SourceFileLoader, "get_code", rewriting)


def _run_file(pipe: Connection, file: File, choice: Choice) -> None:
    session = _Session(pipe, file, choice)
    with pytest.MonkeyPatch.context() as patch, host.restored(file.root):
        if file.suite == Suite.TESTING:
            _rewrite_on_import(patch, file.path)
        top = file.root.parent if file.suite == Suite.TESTING else file.root
        pytest.main([str(file.path), *OPTIONS, "-c", os.devnull, f"--rootdir={top}", f"--confcutdir={top}"], [session])
    if not session.has_collected:
        pipe.send(Report([session.result]))
        pipe.recv()
    pipe.send(Report())


def serve(choice: Choice, scratch: Path, pipe: Connection) -> None:
    os.chdir(tempfile.mkdtemp(dir=scratch))
    with open(os.devnull, "w") as nowhere:
        for stream in (sys.__stdout__, sys.__stderr__):
            assert stream
            os.dup2(nowhere.fileno(), stream.fileno())
    torch.set_num_threads(2)
    while True:
        _run_file(pipe, pipe.recv(), choice)
