"""`do_bench`: the time of a function, in milliseconds."""

import contextlib
import statistics
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from .. import arrays
from ..device import current_device
from ..errors import notify
from ..modelled import module_getattr

Function = Callable[[], object]
# Gives a time for each of so many calls.
Timer = Callable[[Function, int], list[float]]

_SUMMARIES: dict[str, Callable[[list[float]], float]] = {
    "min": min,
    "max": max,
    "mean": statistics.fmean,
    "median": statistics.median,
}
_ESTIMATING_CALLS = 5
_GRAPH_REPLAYS = 10
# PyTorch takes far longer to read a trace than the GPU takes to make it.
_MOST_TRACED_CALLS = 200


def _by_clock(function: Function, calls: int, wait: Function = lambda: None) -> list[float]:
    times = []
    for _ in range(calls):
        start = time.perf_counter()
        function()
        wait()
        times.append((time.perf_counter() - start) * 1e3)
    return times


class _Gpu:
    """Timers for the current GPU. Each pushes the function's data out of the L2 cache before it measures."""

    def __init__(self, megabytes: int) -> None:
        import torch

        self.torch = torch
        # Nothing else fills so rare a dtype, so in a trace the flush shows where each call begins.
        self.filler = torch.empty(max(megabytes << 16, 2), dtype=torch.complex128, device="cuda")

    def flush(self) -> None:
        self.filler.fill_(1)

    def wall(self, function: Function, calls: int) -> list[float]:
        self.torch.cuda.synchronize()
        return _by_clock(function, calls, self.torch.cuda.synchronize)

    def event(self, function: Function, calls: int) -> list[float]:
        pairs = [[self.torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(calls)]
        for start, end in pairs:
            self.flush()
            start.record()
            function()
            end.record()
        self.torch.cuda.synchronize()
        return [start.elapsed_time(end) for start, end in pairs]

    def cudagraph(self, function: Function, calls: int) -> list[float]:
        """All the calls are one graph, so only the first of each replay meets a cold cache."""
        graph = self.torch.cuda.CUDAGraph()
        with self.torch.cuda.graph(graph):
            for _ in range(calls):
                function()
        return [whole / calls for whole in self.event(graph.replay, _GRAPH_REPLAYS)]

    def cupti(self, function: Function, calls: int) -> list[float]:
        """The sum over the kernels and copies of each call, with no gaps between them."""
        profiler, calls = self.torch.profiler, min(calls, _MOST_TRACED_CALLS)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with profiler.profile(activities=[profiler.ProfilerActivity.CUDA]) as trace:
                for _ in range(calls):
                    self.flush()
                    function()
                self.torch.cuda.synchronize()
            events = [
                each for each in trace.events() if each.device_type.name == "CUDA" and not each.is_user_annotation
            ]
        events.sort(key=lambda each: each.time_range.start)
        flush = next((each.name for each in events if "complex<double>" in each.name), None)
        if flush is None and events and sum(each.name == events[0].name for each in events) == calls:
            flush = events[0].name
        marks = [index for index, each in enumerate(events) if each.name == flush]
        if not marks:
            raise RuntimeError('CUPTI recorded no kernel: another profiler may have it. Try backend="event"')
        spans = zip(marks, [*marks[1:], len(events)], strict=True)
        return [sum(each.time_range.elapsed_us() for each in events[a + 1 : b]) / 1e3 for a, b in spans]


def quantile(times: Sequence[float], share: float) -> float:
    ordered = sorted(times)
    below, part = divmod(share * (len(ordered) - 1), 1)
    return ordered[int(below)] * (1 - part) + ordered[min(int(below) + 1, len(ordered) - 1)] * part


def do_bench(
    fn: Function,
    warmup: float = 25,
    rep: float = 100,
    _n_warmup: int = 0,
    _n_repeat: int = 0,
    quantiles: Sequence[float] | None = None,
    backend: str = "event",
    return_mode: str = "mean",
    device: Any = None,
    cache_size: int = 256,
    early_stop_baseline: float | None = None,
    fast_flush: bool = True,
) -> Any:
    """`warmup` and `rep` are budgets in milliseconds, which the two counts override. `cache_size` is in MiB.

    Gives one number, or a list for several `quantiles`. With no GPU it gives the time of one call on the host.
    """
    if backend not in ("event", "cupti", "cudagraph", "wall"):
        raise ValueError(f"backend must be event, cupti, cudagraph or wall, but is {backend!r}")
    if return_mode not in _SUMMARIES:
        raise ValueError(f"return_mode must be one of {', '.join(_SUMMARIES)}, but is {return_mode!r}")
    if not all(0 <= share <= 1 for share in quantiles or ()):
        raise ValueError(f"quantiles must lie between 0 and 1, but are {quantiles}")

    def measure(timer: Timer, rough: Timer) -> list[float]:
        fn()
        # The flush is part of what a pass costs, so the estimate is of the whole loop.
        start = time.perf_counter()
        glance = rough(fn, _ESTIMATING_CALLS)
        each = max((time.perf_counter() - start) * 1e3 / _ESTIMATING_CALLS, 1e-3)
        if early_stop_baseline is not None and statistics.fmean(glance) > early_stop_baseline:
            return glance
        for _ in range(_n_warmup or max(1, int(warmup / each))):
            fn()
        return timer(fn, _n_repeat or max(1, int(rep / each)))

    if current_device() != arrays.HOST and str(device) != "cpu":
        import torch

        with contextlib.nullcontext() if device is None else torch.cuda.device(device):
            gpu = _Gpu(0 if backend == "wall" else cache_size)
            gpu.flush()
            fn()
            torch.cuda.synchronize()
            times = measure(getattr(gpu, backend), gpu.wall if backend == "wall" else gpu.event)
    elif backend == "wall":
        times = measure(_by_clock, _by_clock)
    else:
        notice = "there is no GPU, so do_bench gives the host's time for one call, which says nothing of a kernel's"
        notify(notice)
        times = _by_clock(fn, 1)
    if quantiles is None:
        return _SUMMARIES[return_mode](times)
    values = [quantile(times, share) for share in quantiles]
    return values[0] if len(values) == 1 else values


__getattr__ = module_getattr(__name__)
