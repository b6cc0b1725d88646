"""What is measured. A case of upstream's is a statement, run in its example's module; one of ours lists its calls."""

import ast
import dataclasses
from pathlib import Path

from bench.speed import other_shapes
from bench.speed.calls import Call, normal

TABLE, TARGETS, SUITE, TUNED, HELD_OUT, OWN = "table", "targets", "suite", "tuned", "held-out", "own"
# One needs the `fla` package, and the other builds a PyTorch extension.
FOLDERS_LEFT_OUT = ("linear_attention", "minference")
ELEMENTS_OF_ROWS = 1 << 27


@dataclasses.dataclass(frozen=True)
class Case:
    name: str
    group: str
    title: str = ""
    example: str = ""
    statement: str = ""  # It may use `timed`, `normal` and `zeros` of `capture`.
    calls: tuple[Call, ...] = ()
    library: str = ""  # A function in `libraries`.
    flops: float = 0.0


def _gemm(name: str, title: str, example: str, values: str, size: int, library: str) -> Case:
    statement = f"timed(matmul.compile(M={size}, N={size}, K={size}, {values}))"
    return Case(f"{name}-{size}", TABLE, f"{title}, {size}³", example, statement, (), library, 2.0 * size**3)


def _forward(dim: int, is_causal: bool) -> Case:
    kind = "causal" if is_causal else "full"
    return Case(
        f"attention-{kind}-d{dim}",
        TABLE,
        f"`example_mha_fwd_bhsd`, B4 H32 S4096 D{dim}, {kind}",
        "flash_attention/example_mha_fwd_bhsd.py",
        f"timed(flashattn(4, 32, 4096, 4096, {dim}, {is_causal}, block_M=128, block_N=128, num_stages=2, threads=256))",
        library="causal_attention" if is_causal else "attention",
        flops=(2.0 if is_causal else 4.0) * 4 * 32 * 4096**2 * dim,
    )


def _decode(name: str, example: str, values: str) -> Case:
    statement = f"timed(flashattn(132, 128, 1, 8192, 512, 64, 64, 64, 1{values}))"
    title = f"`{Path(example).stem}`, B132 H128 S8192"
    return Case(name, TABLE, title, example, statement, flops=2.0 * 132 * 128 * 8192 * (512 + 64 + 512))


_TUNED = "block_M=128, block_N=256, block_K=64, num_stages=3, thread_num=256, enable_rasteration=True"
_BACKWARD = """
x, row = normal(4, 32, 4096, 128), normal(4, 32, 4096, dtype="float32", mean=12)
sums = zeros(4, 32, 4096, 128, dtype="float32")
timed(lambda: (
    flashattn_bwd_preprocess(4, 32, 4096, 128)(x, x),
    flashattn_bwd(4, 32, 4096, 128, False, 64, 32)(x, x, x, x, row, normal(4, 32, 4096, dtype="float32"), sums, x, x),
    flashattn_bwd_postprocess(4, 32, 4096, 128)(normal(4, 32, 4096, 128, dtype="float32")),
))
"""
_GROUPED_BACKWARD = """
q, kv, row = normal(4, 4096, 32, 128), normal(4, 4096, 8, 128), normal(4, 32, 4096, dtype="float32", mean=11)
dq, dkv = zeros(4, 4096, 32, 128, dtype="float32"), zeros(4, 4096, 8, 128, dtype="float32")
timed(lambda: (
    flashattn_bwd_preprocess(4, 32, 4096, 128)(q, q),
    flashattn_bwd_atomic_add(4, 32, 4096, 128, 128, True, 128, 64, threads=256, num_stages=2, groups=4)(
        q, kv, kv, q, row, normal(4, 32, 4096, dtype="float32"), dq, dkv, dkv),
    flashattn_bwd_postprocess(4, 32, 4096, 128)(normal(4, 4096, 32, 128, dtype="float32")),
))
"""
_VARIABLE_BACKWARD = """
q, kv, row = normal(16384, 32, 128), normal(16384, 8, 128), normal(4, 32, 4096, dtype="float32", mean=11)
dq, dkv = zeros(16384, 32, 128, dtype="float32"), zeros(16384, 8, 128, dtype="float32")
starts = torch.arange(5, dtype=torch.int32) * 4096
timed(lambda: (
    flashattn_bwd_preprocess(4, 32, 16384, 4096, 4096, 128)(q, q, starts),
    flashattn_bwd_atomic_add(4, 16384, 16384, 4096, 32, 4096, 128, 128, True, 128, 64, 256, 2, 4)(
        q, kv, kv, q, row, normal(4, 32, 4096, dtype="float32"), starts, starts, dq, dkv, dkv),
    flashattn_bwd_postprocess(16384, 16384, 32, 8, 128, 128)(dq, dkv, dkv),
))
"""
_FORWARD_FLOPS = 4.0 * 4 * 32 * 4096**2 * 128

UPSTREAM_CASES = [
    *(
        _gemm("gemm-plain", "`example_gemm`, 128x128x32", "gemm/example_gemm.py", values, size, "gemm")
        for values in ["block_M=128, block_N=128, block_K=32"]
        for size in (4096, 8192)
    ),
    *(
        _gemm(
            "gemm-tuned",
            "`example_gemm_autotune`, 128x256x64",
            "gemm/example_gemm_autotune.py",
            _TUNED,
            size,
            "gemm_nt",
        )
        for size in (4096, 8192)
    ),
    _gemm(
        "gemm-fp8",
        "`example_tilelang_gemm_fp8`, 128x128x64",
        "gemm_fp8/example_tilelang_gemm_fp8.py",
        "block_M=128, block_N=128, block_K=64, dtype=T.float8_e4m3fn",
        8192,
        "gemm_fp8",
    ),
    Case(
        "deepgemm-4096",
        TABLE,
        "`example_deepgemm_fp8_2xAcc`, `block_N` 128, 4096³",
        "deepseek_deepgemm/example_deepgemm_fp8_2xAcc.py",
        "timed(tl_gemm.compile(M=4096, N=4096, K=4096, block_N=128, in_dtype=T.float8_e4m3fn, out_dtype=T.bfloat16, "
        "accum_dtype=T.float32))",
        flops=2.0 * 4096**3,
    ),
    _forward(128, False),
    _forward(128, True),
    _forward(64, False),
    Case(
        "attention-backward",
        TABLE,
        "`example_mha_bwd_bhsd`, B4 H32 S4096 D128, three kernels",
        "flash_attention/example_mha_bwd_bhsd.py",
        _BACKWARD,
        library="attention_backward",
        flops=2.5 * _FORWARD_FLOPS,
    ),
    _decode("mla-plain", "deepseek_mla/example_mla_decode.py", ", 576**-0.5"),
    _decode("mla-by-hand", "deepseek_mla/example_mla_decode_ws.py", ", 576**-0.5"),
    _decode("mla-flashmla", "warp_specialize/example_warp_specialize_flashmla.py", ""),
    Case(
        "rms-norm",
        TABLE,
        "`rms_norm`, 8192x8192 float32",
        "norm/rms_norm.py",
        "timed(rms_norm.compile(M=8192, N=8192, blk_m=1))",
        library="copy",
    ),
    Case(
        "gqa-backward",
        TARGETS,
        "`example_gqa_bwd`, B4 H32/8 S4096 D128, causal, 128x64",
        "flash_attention/example_gqa_bwd.py",
        _GROUPED_BACKWARD,
        library="grouped_backward",
        flops=1.25 * _FORWARD_FLOPS,
    ),
    Case(
        "gqa-backward-varlen",
        TARGETS,
        "`example_gqa_bwd_tma_reduce_varlen`, the same",
        "flash_attention/example_gqa_bwd_tma_reduce_varlen.py",
        _VARIABLE_BACKWARD,
        library="grouped_backward",
        flops=1.25 * _FORWARD_FLOPS,
    ),
]

UPSTREAM_CASES += [
    Case(f"{group}-{number:02}", group, f"`{Path(example).stem}`, {values}", example, statement)
    for number, (example, values, statement) in enumerate(other_shapes.CASES, 1)
    for group in [TUNED if number in other_shapes.TUNED_ON else HELD_OUT]
]


def _own(name: str, title: str, call: Call, library: str, flops: float = 0.0) -> Case:
    return Case(f"own-{name}", OWN, f"`{call.file}`, {title}", calls=(call,), library=library, flops=flops)


def _own_gemms(size: int) -> list[Case]:
    values = dict.fromkeys("MNK", str(size))
    halves, eighths = normal(size, size), normal(size, size, dtype="float8_e4m3fn")
    title, flops = f"{size}³", 2.0 * size**3
    return [
        _own(f"gemm-{size}", title, Call("gemm.py", "gemm", values, [halves, halves]), "gemm", flops),
        _own(
            f"fp8-{size}", title, Call("matmul/fp8.py", "gemm", values, [eighths, eighths]), "gemm_fp8_to_bf16", flops
        ),
    ]


def _own_rows(width: int) -> list[Case]:
    rows = ELEMENTS_OF_ROWS // width
    x, weight, sizes = normal(rows, width), normal(width), {"M": str(rows), "N": str(width)}
    # A thread should hold 16 to 32 elements.
    tile = {"rows": str(max(1, 2048 // width)), "threads": "128" if width < 8192 else "256"}
    calls = {
        "rms_norm": Call("rms_norm.py", "rms_norm", {"width": str(width)} | tile, [x, weight]),
        "layer_norm": Call("layers/layer_norm.py", "forward", sizes | tile, [x, weight, weight]),
        "softmax": Call("softmax.py", "softmax", sizes | tile, [x]),
        "fp8_cast": Call("layers/fp8_cast.py", "fp8_cast", sizes, [normal(rows, width, dtype="bfloat16")]),
    }
    return [_own(f"{name.replace('_', '-')}-{width}", f"width {width:,}", call, name) for name, call in calls.items()]


def _own_attention(is_causal: bool) -> Case:
    kind = "causal" if is_causal else "full"
    call = Call("flash_attention.py", "flash_attention", {"causal": str(is_causal)}, [normal(4, 32, 4096, 128)] * 3)
    library = "causal_attention" if is_causal else "attention"
    return _own(f"attention-{kind}", f"B4 H32 S4096 D128, {kind}", call, library, _FORWARD_FLOPS / (1 + is_causal))


def _own_backward() -> Case:
    x, row = normal(4, 32, 4096, 128), normal(4, 32, 4096, dtype="float32")
    # `libraries.own_backward` fills in the two rows and clears the sums.
    arguments = [x, x, x, x, row, row, normal(4, 32, 4096, 128, dtype="float32"), x, x]
    call = Call("flash_attention_backward.py", "flash_attention_backward", {}, list(arguments))
    return _own("attention-backward", "B4 H32 S4096 D128, one kernel", call, "own_backward", 2.5 * _FORWARD_FLOPS)


OWN_CASES = [
    *_own_gemms(4096),
    *_own_gemms(8192),
    _own_attention(False),
    _own_attention(True),
    _own_backward(),
    *(case for width in (128, 4100, 8192) for case in _own_rows(width)),
]


def suite(examples: Path) -> list[Case]:
    """The functions of upstream's own speed suite."""
    return [
        Case(name, SUITE, f"`{name}`", str(path.relative_to(examples)), f"{function.name}()")
        for path in sorted(examples.glob("*/regression_*.py"))
        if path.parent.name not in FOLDERS_LEFT_OUT
        for function in ast.parse(path.read_bytes()).body
        if isinstance(function, ast.FunctionDef) and function.name.startswith("regression_")
        for name in [function.name.removeprefix("regression_")]
    ]


def all_cases(examples: Path) -> list[Case]:
    return [*UPSTREAM_CASES, *suite(examples), *OWN_CASES]
