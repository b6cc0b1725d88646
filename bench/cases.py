"""The examples that are measured, their values, and what each figure should reach."""

from dataclasses import dataclass, field

Values = dict[str, int | bool]


@dataclass(frozen=True)
class Gemm:
    size: int
    transposes_b: bool
    vendor = "cuBLAS"

    @property
    def flops(self) -> float:
        return 2.0 * self.size**3


@dataclass(frozen=True)
class Attention:
    shape: tuple[int, int, int, int]  # Batch, heads, sequence, head size.
    is_causal: bool
    vendor = "cuDNN"

    @property
    def flops(self) -> float:
        batch, heads, sequence, dim = self.shape
        return (2.0 if self.is_causal else 4.0) * batch * heads * sequence**2 * dim


@dataclass(frozen=True)
class Case:
    name: str
    example: str  # Under upstream's examples folder.
    kernel: str
    values: Values
    problem: Gemm | Attention
    targets: dict[str, float] = field(default_factory=dict)  # Our least speed, as a multiple of a rival's.
    times_compile: bool = True


UPSTREAM = "upstream"
TARGET = "sm_90a"
SOURCE_TO_CUDA_TARGET = 30.0
SOURCE_TO_CUBIN_TARGET = 8.0


def _tuned_gemm(size: int, times_compile: bool) -> Case:
    tile: Values = {"block_M": 128, "block_N": 256, "block_K": 64, "num_stages": 3, "thread_num": 256}
    return Case(
        f"gemm-tuned-{size}",
        "gemm/example_gemm_autotune.py",
        "matmul",
        {"M": size, "N": size, "K": size, **tile, "enable_rasteration": True},
        Gemm(size, transposes_b=True),
        {Gemm.vendor: 0.98, UPSTREAM: 1.0},
        times_compile,
    )


def _plain_gemm(size: int) -> Case:
    return Case(
        f"gemm-plain-{size}",
        "gemm/example_gemm.py",
        "matmul",
        {"M": size, "N": size, "K": size, "block_M": 128, "block_N": 128, "block_K": 32},
        Gemm(size, transposes_b=False),
        {UPSTREAM: 1.3},
    )


def _attention(is_causal: bool) -> Case:
    batch, heads, sequence, dim = shape = (4, 32, 4096, 128)
    sizes: Values = {"batch": batch, "heads": heads, "seq_q": sequence, "seq_kv": sequence, "dim": dim}
    return Case(
        "attention-causal" if is_causal else "attention-full",
        "flash_attention/example_mha_fwd_bhsd.py",
        "flashattn",
        {**sizes, "is_causal": is_causal, "block_M": 128, "block_N": 128, "num_stages": 2, "threads": 256},
        Attention(shape, is_causal),
        {UPSTREAM: 0.95},
    )


CASES = [
    _tuned_gemm(4096, times_compile=True),
    _tuned_gemm(8192, times_compile=False),
    _plain_gemm(4096),
    _attention(is_causal=False),
    _attention(is_causal=True),
]
