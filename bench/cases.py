"""The examples whose compiles are timed, their values, and what each figure should reach."""

from dataclasses import dataclass

TARGET = "sm_90a"
SOURCE_TO_CUDA_TARGET = 30.0
SOURCE_TO_CUBIN_TARGET = 8.0
# The compiler's overlapped schedule makes the code of attention longer.
ATTENTION_TO_CUBIN_TARGET = 4.0


@dataclass(frozen=True)
class Case:
    name: str
    file: str  # Under upstream's examples folder.
    kernel: str
    values: dict[str, int | bool]
    cubin_target: float = SOURCE_TO_CUBIN_TARGET


def _gemm(name: str, file: str, **tile: int | bool) -> Case:
    return Case(name, file, "matmul", {"M": 4096, "N": 4096, "K": 4096, "block_M": 128, **tile})


def _attention(name: str, is_causal: bool) -> Case:
    sizes = {"batch": 4, "heads": 32, "seq_q": 4096, "seq_kv": 4096, "dim": 128, "is_causal": is_causal}
    tile = {"block_M": 128, "block_N": 128, "num_stages": 2, "threads": 256}
    return Case(name, "flash_attention/example_mha_fwd_bhsd.py", "flashattn", sizes | tile, ATTENTION_TO_CUBIN_TARGET)


CASES = [
    _gemm(
        "gemm-tuned-4096",
        "gemm/example_gemm_autotune.py",
        block_N=256,
        block_K=64,
        num_stages=3,
        thread_num=256,
        enable_rasteration=True,
    ),
    _gemm("gemm-plain-4096", "gemm/example_gemm.py", block_N=128, block_K=32),
    _attention("attention-full-d128", is_causal=False),
    _attention("attention-causal-d128", is_causal=True),
]
