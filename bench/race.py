"""Checks and times the contenders of a case, in one process and on the same data.

This runs in a worker that the parent watches. Before any GPU work it names whose that work is, so that the parent knows
whom to blame for a fault or a hang.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from bench import upstream
from bench.cases import UPSTREAM, Attention, Gemm
from bench.manifest import BuiltKernel
from bench.speed import Entry, Heat, Method, Progress

# Rounding the output to float16 alone gives 3e-4. One wrong element in a row of 8192 gives about 1e-2.
MAX_ROW_ERROR = 3e-3
BURST_MS = 10.0
# Keeps the GPU waiting while the host queues a burst, so that no launch is timed waiting for the host.
HEAD_START_CYCLES = 1_000_000

Run = Callable[[], torch.Tensor]


@dataclass
class Data:
    inputs: list[torch.Tensor]
    expected: torch.Tensor  # Computed in float32.
    run_vendor: Run


def _random(count: int, shape: Sequence[int]) -> list[torch.Tensor]:
    return [torch.randn(*shape, dtype=torch.float16, device="cuda") for _ in range(count)]


def _gemm_data(problem: Gemm) -> Data:
    a, b = _random(2, (problem.size, problem.size))
    right = b.T if problem.transposes_b else b
    return Data([a, b], a.float() @ right.float(), lambda: a @ right)


def _attention_data(problem: Attention) -> Data:
    inputs = _random(3, problem.shape)
    attend = partial(torch.nn.functional.scaled_dot_product_attention, is_causal=problem.is_causal)
    with sdpa_kernel(SDPBackend.MATH):
        expected = torch.stack([attend(*(t[batch].float() for t in inputs)) for batch in range(problem.shape[0])])

    def run_vendor() -> torch.Tensor:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return attend(*inputs)

    return Data(inputs, expected, run_vendor)


def _check(run: Run, data: Data, entry: Entry) -> None:
    """Poisons the output and runs again. Those that allocate their output get the poisoned block back from PyTorch."""
    originals = [tensor.clone() for tensor in data.inputs]
    poisoned = run().fill_(math.nan).data_ptr()
    output = run()
    is_same_block = output.data_ptr() == poisoned
    errors = (output.float() - data.expected).norm(dim=-1) / data.expected.norm(dim=-1)
    wrong_rows = int((~(errors <= MAX_ROW_ERROR)).sum())
    if not all(map(torch.equal, originals, data.inputs)):
        raise RuntimeError("it changed its inputs")
    if not is_same_block:
        entry.problem = "its output could not be poisoned"
    elif wrong_rows:
        entry.problem = f"WRONG in {wrong_rows} of {errors.numel()} rows; worst error {float(errors.max()):.2g}"
    else:
        entry.error = float(errors.max())


def _time_burst(run: Run, launches: int) -> float:
    """Milliseconds for each launch."""
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    torch.cuda._sleep(HEAD_START_CYCLES)
    start.record()
    for _ in range(launches):
        run()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / launches


def _race(heat: Heat, run_upstream: Callable[..., torch.Tensor], method: Method, progress: Progress) -> None:
    problem = heat.case.problem
    torch.manual_seed(0)
    data = _gemm_data(problem) if isinstance(problem, Gemm) else _attention_data(problem)
    rivals: dict[str, Run] = {problem.vendor: data.run_vendor, UPSTREAM: partial(run_upstream, *data.inputs)}
    runners = []
    for entry in heat.entries:
        if entry.problem or entry.same_as:
            continue
        progress.begin(entry)
        run: Run = BuiltKernel(entry.manifest, data.inputs) if entry.manifest else rivals[entry.name]
        _check(run, data, entry)
        if not entry.problem:
            runners.append((entry, run, _time_burst(run, 1)))

    launches = math.ceil(BURST_MS / min((milliseconds for _, _, milliseconds in runners), default=BURST_MS))
    for first in range(method.rounds):
        for turn in range(len(runners)):
            entry, run, _ = runners[(first + turn) % len(runners)]
            progress.begin(entry)
            time.sleep(method.rest_ms / 1e3)
            entry.milliseconds.append(_time_burst(run, launches))


def run_heats(heats: Sequence[Heat], examples: Path, method: Method, progress: Progress) -> None:
    if not torch.cuda.is_available():
        raise RuntimeError("PyTorch finds no GPU")
    kernels = upstream.build([heat.case for heat in heats], examples)
    for heat in heats:
        _race(heat, kernels[heat.case.name], method, progress)
        heat.gpu = torch.cuda.get_device_name()
        progress.finish(heat)
