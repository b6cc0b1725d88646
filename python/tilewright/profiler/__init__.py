"""Checks and times a compiled kernel, on inputs that it makes up."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .. import arrays
from ..engine.param import DynamicSize, KernelParam
from ..modelled import module_getattr
from ..utils.tensor import TensorSupplyType, get_tensor_supply, is_float8_dtype, torch_assert_close
from .bench import do_bench

__all__ = ["Profiler", "TensorSupplyType", "do_bench"]


def assert_results_close(got: object, wanted: object, rtol: float, atol: float, max_mismatched_ratio: float) -> None:
    """Holds what a kernel returned against what a reference did. A reference may give None for what it leaves open."""
    __tracebackhide__ = True
    results, expected = arrays.as_list(got), arrays.as_list(wanted)
    if len(results) != len(expected):
        raise AssertionError(f"the kernel returned {len(results)} tensors, but the reference {len(expected)}")
    for index, (ours, theirs) in enumerate(zip(results, expected, strict=True)):
        if ours is not None and theirs is not None:
            torch_assert_close(
                ours,
                theirs,
                rtol,
                atol,
                max_mismatched_ratio,
                check_dtype=not (is_float8_dtype(ours.dtype) or is_float8_dtype(theirs.dtype)),
                base_name=f"output {index}" if len(results) > 1 else "the output",
                ref_name="the reference",
            )


class Profiler:
    def __init__(
        self,
        params: Sequence[KernelParam],
        result_idx: int | Sequence[int] | None,
        supply_type: TensorSupplyType = TensorSupplyType.Auto,
        adapter: Callable[..., Any] | None = None,
    ) -> None:
        self.params = list(params)
        indices = [result_idx] if isinstance(result_idx, int) else result_idx or []
        self.result_idx = [range(len(params))[index] for index in indices]
        self.supply_type = supply_type
        self.supply = get_tensor_supply(supply_type)
        self.adapter = adapter

    def with_default_adapter(self, adapter: Callable[..., Any]) -> "Profiler":
        self.adapter = adapter
        return self

    @property
    def func(self) -> Callable[..., Any]:
        if self.adapter is None:
            raise ValueError("this profiler has no kernel: get one from `kernel.get_profiler()`")
        return self.adapter

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.func(*args, **kwargs)

    def _get_params(self, with_output: bool = False) -> list[KernelParam]:
        return [param for index, param in enumerate(self.params) if with_output or index not in self.result_idx]

    def _get_inputs(
        self, with_output: bool = False, dynamic_symbolic_constraints: Mapping[str, int] | None = None
    ) -> list[Any]:
        params = self._get_params(with_output)
        if sizes := dynamic_symbolic_constraints:
            try:
                params = [
                    param._replace(
                        shape=[size.evaluate(sizes) if isinstance(size, DynamicSize) else size for size in param.shape]
                    )
                    for param in params
                ]
            except KeyError as error:
                raise ValueError(f"`dynamic_symbolic_constraints` has {list(sizes)}, but not {error}") from None
        return [self.supply(param) for param in params]

    def assert_allclose(
        self,
        reference_program: Callable[..., Any],
        input_tensors: Sequence[Any] | None = None,
        atol: float = 1e-2,
        rtol: float = 1e-2,
        max_mismatched_ratio: float = 0.01,
    ) -> None:
        __tracebackhide__ = True
        inputs = self._get_inputs() if input_tensors is None else input_tensors
        wanted = reference_program(*inputs)
        assert_results_close(self.func(*inputs), wanted, rtol, atol, max_mismatched_ratio)

    def manual_assert_close(
        self,
        reference_program: Callable[..., Any],
        input_tensors: Sequence[Any] | None = None,
        manual_check_prog: Callable[[list[Any], list[Any]], object] | None = None,
    ) -> None:
        """The check gets the kernel's results and then the reference's, as lists."""
        if manual_check_prog is None:
            raise ValueError("`manual_assert_close` needs a `manual_check_prog`")
        inputs = self._get_inputs() if input_tensors is None else input_tensors
        wanted = arrays.as_list(reference_program(*inputs))
        manual_check_prog(arrays.as_list(self.func(*inputs)), wanted)

    def assert_consistent(self, repeat: int = 10) -> None:
        """Every run on the same inputs must give the same results, as a kernel with a race may not."""
        inputs = self._get_inputs()
        first = self.func(*inputs)
        for _ in range(repeat):
            assert_results_close(self.func(*inputs), first, rtol=1e-5, atol=1e-8, max_mismatched_ratio=0)

    def run_once(self, func: Callable[..., Any] | None = None) -> Any:
        return (func or self.func)(*self._get_inputs())

    def do_bench(
        self,
        func: Callable[..., Any] | None = None,
        warmup: float = 25,
        rep: float = 100,
        n_warmup: int = 0,
        n_repeat: int = 0,
        input_tensors: Sequence[Any] | None = None,
        backend: str = "event",
        quantiles: Sequence[float] | None = None,
        return_mode: str = "mean",
        dynamic_symbolic_constraints: Mapping[str, int] | None = None,
        device: Any = None,
        early_stop_baseline: float | None = None,
    ) -> Any:
        """Times the kernel, or else `func` on the kernel's inputs, as `do_bench` does."""
        if input_tensors is None and device is not None and str(device) != "cpu":
            import torch

            with torch.cuda.device(device):
                input_tensors = self._get_inputs(False, dynamic_symbolic_constraints)
        elif input_tensors is None:
            input_tensors = self._get_inputs(False, dynamic_symbolic_constraints)
        call = functools.partial(func or self.func, *input_tensors)
        return do_bench(
            call,
            warmup,
            rep,
            n_warmup,
            n_repeat,
            quantiles,
            backend,
            return_mode,
            device,
            early_stop_baseline=early_stop_baseline,
        )


__getattr__ = module_getattr(__name__)
