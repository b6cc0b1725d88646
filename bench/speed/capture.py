"""Runs a case's statement on the CPU, with kernels that only note how they are called. Importing this takes seconds.

So the values, indices and lengths are those that the example itself makes, and no GPU is needed to find them.
"""

import dataclasses
import importlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tilelang
import tilelang.profiler
import tilelang.utils.device
import tilelang.utils.tensor
import torch
from tilelang.autotuner.tuner import AutoTuneImpl
from tilelang.engine.lower import extrac_params
from tilelang.jit import JITImpl
from upstream_driver import tracing

from bench.speed import calls, tensors
from bench.speed.calls import Call
from bench.speed.cases import Case
from bench.speed.values import Definitions

H100 = {"name": "NVIDIA H100 80GB HBM3", "capability": 90, "smCount": 132, "sharedBytesPerBlock": 232448}


@dataclasses.dataclass
class Captured:
    calls: list[tuple[Call, tracing.Program]] = dataclasses.field(default_factory=list)
    runs: int = 0
    is_timing: bool = False

    def timed(self, run: Callable[..., Any], *_: Any, **__: Any) -> float:
        """Stands for `do_bench`. A bare kernel is given standard normal inputs."""
        self.is_timing = True
        run(*(run.normal_inputs() if isinstance(run, Kernel) else []))
        self.is_timing = False
        self.runs += 1
        return 1.0


def _shaped_like(description: calls.Tensor) -> torch.Tensor:
    """A tensor that holds no memory."""
    tensor = torch.empty(description.shape, dtype=getattr(torch, description.dtype), device="meta")
    vars(tensor)["description"] = description
    return tensor


def normal(*shape: int, **options: Any) -> torch.Tensor:
    return _shaped_like(calls.normal(*shape, **options))


def zeros(*shape: int, dtype: str = "float16") -> torch.Tensor:
    return _shaped_like(calls.Tensor(list(shape), dtype, [0.0, 0.0]))


def _describe(argument: Any) -> Any:
    if isinstance(argument, torch.Tensor):
        return vars(argument).get("description") or tensors.describe(argument)
    return argument


@dataclasses.dataclass
class Kernel:
    """What examples use of a `JITKernel`."""

    captured: Captured
    call: Call
    out_idx: Any
    program: tracing.Program

    def get_profiler(self, tensor_supply_type: Any = tilelang.TensorSupplyType.Auto) -> Any:
        function = self.program.function
        results = [int(index) for index in function.attrs.get("tilelang_out_idx", [])] or self.out_idx
        return tilelang.profiler.Profiler(extrac_params(function), results, tensor_supply_type, self)

    def _parameters(self, are_results: bool) -> list[Any]:
        profiler = self.get_profiler()
        return [each for index, each in enumerate(profiler.params) if (index in profiler.result_idx) == are_results]

    def normal_inputs(self) -> list[torch.Tensor]:
        return [
            normal(*map(int, each.shape), dtype=str(each.torch_dtype()).removeprefix("torch."))
            for each in self._parameters(are_results=False)
        ]

    def __call__(self, *arguments: Any) -> Any:
        if self.captured.is_timing:
            call = dataclasses.replace(self.call, arguments=list(map(_describe, arguments)))
            self.captured.calls.append((call, self.program))
        sizes = {
            str(size): actual
            for parameter, argument in zip(self._parameters(are_results=False), arguments, strict=True)
            for size, actual in zip(parameter.shape, getattr(argument, "shape", []), strict=False)
        }
        results = [
            self._result([sizes.get(str(size)) or int(size) for size in each.shape], each.torch_dtype())
            for each in self._parameters(are_results=True)
        ]
        return results[0] if len(results) == 1 else results or None

    def _result(self, shape: list[int], dtype: torch.dtype) -> torch.Tensor:
        if self.captured.is_timing or not dtype.is_floating_point:
            return torch.zeros(shape, dtype=dtype)
        return torch.randn(shape).to(dtype)


def _record_kernels(examples: Path, captured: Captured) -> None:
    """Every case gives all the values of a tuned kernel, so nothing is tuned."""
    definitions, compile_jit = Definitions(), JITImpl.compile

    def record(jit: Any, *arguments: Any, **keywords: Any) -> Kernel:
        function = jit.func.orig_func
        file = Path(inspect.unwrap(function).__code__.co_filename).resolve().relative_to(examples)
        call = Call(str(file), function.__name__, definitions.values_of(jit, arguments, keywords), [])
        try:
            compile_jit(jit, *arguments, **keywords)
        except tracing.Reached as reached:
            return Kernel(captured, call, jit.out_idx, reached.args[0])
        raise RuntimeError(f"upstream compiled {call.kernel} by a way that is not known")

    vars(sys.modules["tilelang.jit"])["cached"] = tracing.stop_compiling
    JITImpl.compile = record
    AutoTuneImpl.__call__ = lambda tuner, *arguments, **keywords: (
        tuner.jit_impl.compile if keywords.pop("__return_kernel", False) else tuner.jit_impl
    )(*arguments, **keywords)


class OnCpu(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Keeps on the CPU what is meant for the GPU, and gives what is left uninitialised zeros."""

    def __init__(self) -> None:
        super().__init__()
        # Draws on the GPU do not advance the CPU's generator.
        self._generator = torch.Generator().manual_seed(0)

    def __torch_function__(self, function: Any, _: Any, arguments: Any = (), keywords: Any = None) -> Any:
        def moved(value: Any) -> Any:
            return "cpu" if isinstance(value, str | torch.device) and str(value).startswith("cuda") else value

        if function is torch.Tensor.cuda:
            return arguments[0]
        if function in (torch.rand, torch.randn) and str((keywords or {}).get("device")).startswith("cuda"):
            keywords = {"generator": self._generator} | keywords
        function = {torch.empty: torch.zeros, torch.empty_like: torch.zeros_like}.get(function, function)
        return function(*map(moved, arguments), **{key: moved(value) for key, value in (keywords or {}).items()})


class CpuGenerator(torch.Generator):  # type: ignore[misc]
    def __new__(cls, device: Any = None) -> Any:
        return super().__new__(cls)

    def __init__(self, device: Any = None) -> None:
        pass


def _pretend(captured: Captured) -> None:
    """That there is a GPU, and that every comparison passes."""

    def skip(*_: Any, **__: Any) -> None:
        pass

    tilelang.profiler.do_bench = tilelang.profiler.bench.do_bench = captured.timed
    tilelang.profiler.Profiler.assert_allclose = tilelang.utils.tensor.torch_assert_close = skip
    tilelang.utils.device.get_current_device = lambda: "cpu"
    torch.testing.assert_close = skip
    vars(torch).update(Generator=CpuGenerator)
    vars(torch.cuda).update(synchronize=skip, is_available=lambda: True)


def capture(case: Case, examples: Path, target: Any) -> Captured:
    """Leaves upstream patched, so the process is good for one case."""
    captured = Captured()
    _record_kernels(examples, captured)
    tracing.answer_device_queries(H100)
    _pretend(captured)
    path = examples / case.example
    sys.path.insert(0, str(path.parent))
    sys.argv = [str(path)]
    torch.manual_seed(0)
    with OnCpu(), target:
        scope = vars(importlib.import_module(path.stem))
        exec(case.statement, scope | {"timed": captured.timed, "normal": normal, "zeros": zeros, "torch": torch})
    if not captured.calls:
        raise RuntimeError("it timed no kernel")
    return captured
