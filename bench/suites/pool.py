"""Deals tests out to forked workers. One that faults or hangs is replaced, and costs only the test that it had."""

import contextlib
import dataclasses
import multiprocessing
import multiprocessing.connection
import os
import signal
import time
from collections import deque
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from bench.suites.results import File, Outcome, Result, Results, Suite

OUT_OF_MEMORY = "out of memory"
USUAL_SECONDS = {Suite.REFERENCES: 5, Suite.EXAMPLES: 2, Suite.TILE_KERNELS: 1, Suite.TESTING: 0.3}
# A file that would keep each of its workers for longer gets another, ahead of the files that have none.
LONG_SECONDS = 40


@dataclasses.dataclass
class Report:
    """What a worker says before it asks for more: a file's tests, a result, or neither once it has left a file."""

    collected: list[Result] | None = None
    result: Result | None = None
    is_spent: bool = False


@dataclasses.dataclass
class _Worker:
    process: BaseProcess
    since: float
    file: File | None = None
    test: Result | None = None


class Pool:
    """A worker is sent a `File`, and then names of its tests until None. Several share a long file."""

    def __init__(self, serve: Callable[[Connection], None], results: Results, seconds_for_each: float) -> None:
        self.serve = serve
        self.results = results
        self.seconds_for_each = seconds_for_each
        self.workers: dict[Connection, _Worker] = {}
        self.unopened: deque[File] = deque()
        self.waiting: dict[File, deque[Result]] = {}
        self.crowded_out: list[tuple[File, Result]] = []

    def run(self, files: Sequence[File], jobs: int, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self.unopened.extend(files)
        self._drain(jobs, deadline)
        # Workers share the card's memory, so a test that found too little gets a turn alone.
        for file, test in self.crowded_out:
            self.waiting[file].append(test)
        self._drain(1, deadline)
        for file in self.unopened:
            if not any(key[:2] == (file.suite, file.name) for key in self.results.by_key):
                self.results.add(Result(file.suite, file.name, "", ""))

    def _drain(self, jobs: int, deadline: float) -> None:
        try:
            while time.monotonic() < deadline:
                while len(self.workers) < jobs and self._has_work():
                    self._start()
                if not self.workers:
                    break
                for pipe in multiprocessing.connection.wait(list(self.workers), timeout=0.2):
                    assert isinstance(pipe, Connection)
                    self._hear(pipe)
                for pipe, worker in list(self.workers.items()):
                    if time.monotonic() - worker.since > self.seconds_for_each:
                        self._lose(pipe, f"stopped after {self.seconds_for_each:g} s")
        finally:
            for pipe in list(self.workers):
                self._stop(pipe)

    def _surplus(self, file: File) -> float:
        return len(self.waiting[file]) / (1 + sum(worker.file == file for worker in self.workers.values()))

    def _seconds_left(self, file: File) -> float:
        return self._surplus(file) * USUAL_SECONDS[file.suite]

    def _has_work(self) -> bool:
        return bool(self.unopened) or any(self._surplus(file) >= 1 for file in self.waiting)

    def _start(self) -> None:
        ours, theirs = multiprocessing.Pipe()
        process = multiprocessing.get_context("fork").Process(target=self._serve_in_a_group, args=(theirs, ours))
        process.start()
        theirs.close()
        self.workers[ours] = _Worker(process, time.monotonic())
        self._open(ours)

    def _serve_in_a_group(self, theirs: Connection, ours: Connection) -> None:
        os.setpgid(0, 0)
        for pipe in (ours, *self.workers):
            pipe.close()
        self.serve(theirs)

    def _stop(self, pipe: Connection) -> None:
        process = self.workers.pop(pipe).process
        assert process.pid
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        pipe.close()

    def _lose(self, pipe: Connection, reason: str) -> None:
        worker = self.workers[pipe]
        self._stop(pipe)
        if worker.test:
            seconds = time.monotonic() - worker.since
            self.results.add(dataclasses.replace(worker.test, outcome=Outcome.FAILED, reason=reason, seconds=seconds))
        elif worker.file and worker.file not in self.waiting:
            self.results.add(Result(worker.file.suite, worker.file.name, "", "", Outcome.FAILED, reason))

    def _open(self, pipe: Connection) -> None:
        worker = self.workers[pipe]
        worker.file = None
        longest = max(self.waiting, key=self._seconds_left, default=None)
        if longest and self._seconds_left(longest) > (LONG_SECONDS if self.unopened else 0):
            worker.file = longest
        elif self.unopened:
            worker.file = self.unopened.popleft()
        if worker.file:
            pipe.send(worker.file)
        else:
            self._stop(pipe)

    def _enter(self, file: File, tests: list[Result]) -> None:
        earlier = self.results.by_key
        self.results.add(*(test for test in tests if test.key not in earlier or not test.test))
        left = [test for test in tests if test.test and not earlier[test.key].is_settled]
        self.waiting[file] = deque(sorted(left, key=lambda test: -earlier[test.key].seconds))

    def _hear(self, pipe: Connection) -> None:
        worker = self.workers[pipe]
        try:
            report: Report = pipe.recv()
        except (EOFError, ConnectionError):
            worker.process.join(1)
            self._lose(pipe, f"the process ended with status {worker.process.exitcode}")
            return
        assert worker.file
        if report.result:
            self.results.add(report.result)
            if OUT_OF_MEMORY in report.result.reason and worker.test:
                self.crowded_out.append((worker.file, worker.test))
        elif report.collected is not None and worker.file not in self.waiting:
            self._enter(worker.file, report.collected)
        elif report.collected is not None:
            # A test that this worker cannot find would otherwise be dealt out for ever.
            names = {test.test for test in report.collected}
            self.waiting[worker.file] = deque(test for test in self.waiting[worker.file] if test.test in names)
        worker.since, worker.test = time.monotonic(), None
        if report.is_spent:
            self._stop(pipe)
        elif report.result is None and report.collected is None:
            self._open(pipe)
        else:
            worker.test = self.waiting[worker.file].popleft() if self.waiting[worker.file] else None
            pipe.send(worker.test and worker.test.test)
