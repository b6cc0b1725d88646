"""Checks and times the contenders of a heat, in one process and on the same data."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile

from bench.manifest import BuiltKernel
from bench.speed import libraries, tensors
from bench.speed.calls import Tensor
from bench.speed.entries import LIBRARY, UPSTREAM, Entry, Heat

MAX_ERROR = 0.02
# These add up thousands of products in a narrow type, each compiler in its own order.
LOOSER = {"example_gemv": 0.1, "example_dequant_gemv_fp16xint4": 0.1, "own-fp8-4096": 0.05, "own-fp8-8192": 0.05}
# Its results are indices into the rows of its first input, in any order, and of any among equal elements.
SELECTOR = "topk_selector"
FLUSH_BYTES = 256 << 20
POISON = 0xFF
# A long kernel is followed by a rest, or the card throttles. It needs fewer rounds.
LONG_SECONDS = 250e-6
REST_FOR_EACH_SECOND = 2
ATTEMPTS = 3

Run = Callable[[], Any]


def _results_of(kernel: BuiltKernel, originals: dict[int, torch.Tensor], case: str) -> list[torch.Tensor]:
    """Runs it on the original inputs and poisoned outputs, and gives copies of all that it may write."""
    for tensor in kernel.written:
        if tensor.data_ptr() in originals:
            tensor.copy_(originals[tensor.data_ptr()])
        else:
            tensor.untyped_storage().fill_(POISON)
    kernel()
    if case == SELECTOR:
        rows = next(iter(originals.values()))
        return [rows.gather(1, kernel.written[0].long().clamp(0, rows.shape[1] - 1)).sort().values.view(torch.int32)]
    return [tensor.clone() for tensor in kernel.written]


def _copies_of(arguments: Sequence[Any]) -> dict[int, torch.Tensor]:
    return {each.data_ptr(): each.clone() for each in arguments if isinstance(each, torch.Tensor)}


def _check(heat: Heat, begin: Callable[[Entry], None]) -> list[tuple[Entry, Run]]:
    """Gives the contenders that are right."""
    torch.manual_seed(0)
    given = [tensors.create(each, "cuda") if isinstance(each, Tensor) else each for each in heat.call.arguments]
    originals = _copies_of(given)
    expected = None
    runners: list[tuple[Entry, Run]] = []
    for entry in heat.entries:
        if entry.problem or entry.same_as:
            continue
        begin(entry)
        if entry.name == LIBRARY:
            rival = getattr(libraries, heat.case.library)(*given)
            rival.run()
            expected = rival.expected
            originals = _copies_of(given)
            runners.append((entry, rival.run))
            torch.cuda.synchronize()
            continue
        kernel = BuiltKernel(Path(entry.manifest), given)
        results = _results_of(kernel, originals, heat.case.name)
        torch.cuda.synchronize()
        if expected is None and entry.name == UPSTREAM:
            expected = results
        if expected is None:
            entry.problem = "there is nothing to check it against"
        elif not any(each.float().isfinite().any() for each in expected):
            entry.problem = "the reference has no finite element"
        elif expected is not results:
            entry.error = max(tensors.distance(*pair) for pair in zip(results, expected, strict=True))
        if entry.error > LOOSER.get(heat.case.name, MAX_ERROR):
            entry.problem = f"WRONG: an element is off by {entry.error:.2g}"
        if not entry.problem:
            runners.append((entry, kernel))
    return runners


def _seconds_of(run: Run) -> float:
    start = time.perf_counter()
    run()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def _time(turns: Sequence[Run], rest_seconds: float) -> list[float]:
    """The microseconds for which the GPU worked in each turn, by CUPTI. The flush before each marks where it starts."""
    flushed = torch.empty(FLUSH_BYTES // 2, dtype=torch.int16, device="cuda")
    for _ in range(ATTEMPTS):
        with profile(activities=[ProfilerActivity.CUDA]) as session:
            for run in turns:
                flushed.fill_(1)
                run()
                if rest_seconds:
                    torch.cuda.synchronize()
                    time.sleep(rest_seconds)
            torch.cuda.synchronize()
        events = [each for each in session.profiler.kineto_results.events() if each.device_type() == DeviceType.CUDA]
        durations: list[float] = []
        for event in sorted(events, key=lambda each: each.start_ns()):
            if "FillFunctor<short>" in event.name():
                durations.append(0.0)
            elif durations:
                durations[-1] += event.duration_ns() / 1e3
        if len(durations) == len(turns) and all(durations):
            return durations
    raise RuntimeError(f"CUPTI reported {sum(map(bool, durations))} of {len(turns)} turns")


def run(heat: Heat, rounds: int, begin: Callable[[Entry | None], None]) -> None:
    """Before any GPU work, `begin` is told whose it is."""
    runners = _check(heat, begin)
    begin(None)
    if not runners:
        return
    longest = max(_seconds_of(run) for _, run in runners)
    is_long = longest > LONG_SECONDS
    order = [
        runners[(first + turn) % len(runners)]
        for first in range(rounds if is_long else 3 * rounds)
        for turn in range(len(runners))
    ]
    durations = _time([run for _, run in order], REST_FOR_EACH_SECOND * longest if is_long else 0)
    for (entry, _), microseconds in zip(order, durations, strict=True):
        entry.microseconds.append(microseconds)
