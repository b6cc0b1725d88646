"""What a few examples need before their references can judge a kernel. A `Scope` is the example's globals."""

import re
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

Scope = dict[str, Any]
FP8_SUM_TOLERANCE = 1e-6
GATE_CHUNK = 64
MOST_RELATIVE_ERROR = 0.02


def assert_near(first: torch.Tensor, second: torch.Tensor) -> None:
    """For an example that prints its error and sets no limit: the norm of the difference, over that of the second."""
    error = (first.double() - second.double()).norm() / second.double().norm()
    assert error <= MOST_RELATIVE_ERROR, f"the relative error is {error:.3g}"


def judge_what_it_prints(scope: Scope) -> None:
    def compare(*arguments: Any) -> float:
        assert_near(*arguments[-2:])
        return 0

    scope.update({name: compare for name in ("compare_tensors", "get_err_ratio") if name in scope})


def judge_locals(
    function: Callable[..., Any], *pairs: tuple[str, str], is_partial: bool = False
) -> Callable[..., None]:
    """For an example that leaves its result and its reference in a function's variables.

    With `is_partial`, the zeros of the reference mark what neither side writes.
    """

    def judged(*arguments: Any, **keywords: Any) -> None:
        variables: Scope = {}

        def keep(frame: types.FrameType, event: str, _: Any) -> None:
            if event == "return" and frame.f_code is function.__code__:
                variables.update(frame.f_locals)

        sys.setprofile(keep)
        try:
            function(*arguments, **keywords)
        finally:
            sys.setprofile(None)
        for first, second in pairs:
            written = variables[second] != 0 if is_partial else ...
            assert_near(variables[first][written], variables[second][written])

    return judged


def do_without_flash_attn(scope: Scope) -> None:
    """The example has a second reference, in PyTorch."""
    scope["ref_program_fa"] = lambda *_: None
    module = sys.modules["flash_attn"] = types.ModuleType("flash_attn")
    # As one of the example's own modules, it is forgotten when the example ends.
    module.__file__ = scope["__file__"]


def judge_only_what_is_written(scope: Scope) -> None:
    """The example compares whole `torch.empty` tensors, of which its kernel and its reference write only blocks."""
    scope["torch"] = types.SimpleNamespace(**vars(torch) | {"empty": torch.zeros})
    scope["compare_tensors"] = lambda *_: None
    pairs = [(f"{name}_tilelang", f"{name}_ref") for name in ("Aqk", "Akk")]
    scope["run_test"] = judge_locals(scope["run_test"], *pairs, is_partial=True)


def shrink(scope: Scope, **sizes: int) -> None:
    """The example's `main` calls `run_test` with sizes that take gigabytes."""
    run_test = scope["run_test"]
    scope["run_test"] = lambda **keywords: run_test(**keywords | sizes)


def build_vertical_slash_indexer_quickly(scope: Scope) -> None:
    """The example prepares its inputs with a PyTorch extension that takes minutes to build. NVRTC takes its kernel."""
    text = (Path(scope["__file__"]).parent / "ops/vertical_slash_index.cu").read_text()
    (source,) = re.findall(r"^__device__.*?^__global__.*?^}", text, re.MULTILINE | re.DOTALL)
    name = "convert_vertical_slash_indexes_kernel"
    kernel = torch.cuda._compile_kernel(source.replace("__global__", 'extern "C" __global__'), name)

    def convert(lengths: Any, vertical: Any, slash: Any, context: int, block_m: int, block_n: int) -> Any:
        batch, heads, _ = slash.shape
        rows = -(-context // block_m)
        tails = [(), slash.shape[2:], (), vertical.shape[2:]]
        results = [lengths.new_zeros(batch, heads, rows, *tail) for tail in tails]
        sizes = heads, rows, block_m, block_n, vertical.shape[2], slash.shape[2]
        kernel((heads, batch, rows), (1, 1, 1), [lengths, vertical, slash, *results, *sizes])
        torch.cuda.synchronize()
        return results

    scope["_load_vertical_slash_index_ops"] = lambda: types.SimpleNamespace(convert_vertical_slash_indexes=convert)


def quantise_the_indexer_s_reference(scope: Scope) -> None:
    """The example gives its reference bfloat16 and its kernel fp8, and only prints how far apart they are."""
    reference, compare = scope["ref_fp8_mqa_logits"], scope["validate_tensor_match"]

    def on_quantised(q: torch.Tensor, kv: torch.Tensor, **rest: Any) -> Any:
        keys, scales = scope["per_custom_dims_cast_to_fp8"](kv, (0,), False)
        return reference(q.to(torch.float8_e4m3fn), keys.float() * scales[:, None], **rest)

    scope["ref_fp8_mqa_logits"] = on_quantised
    scope["validate_tensor_match"] = lambda expected, actual, **_: compare(expected, actual, FP8_SUM_TOLERANCE)


def make_the_gates_decay(scope: Scope, position: int = -1) -> None:
    """The kernel gives zero where a gate rises within a chunk, as real ones never do. Released fla does not."""
    prepare = scope["prepare_input"]

    def decaying(*arguments: Any) -> Any:
        inputs = list(prepare(*arguments))
        inputs[position] = -inputs[position].abs().unflatten(1, (-1, GATE_CHUNK)).cumsum(2).flatten(1, 2)
        return inputs

    scope["prepare_input"] = decaying


def make_the_betas_exact(scope: Scope) -> None:
    """The kernel rounds each key times its beta before the gemm, and released fla scales after it."""
    prepare = scope["prepare_input"]

    def powers_of_two(*arguments: Any) -> Any:
        keys, betas, gates = prepare(*arguments)
        return keys, betas.sign() * betas.abs().log2().round().exp2(), gates

    scope["prepare_input"] = powers_of_two
