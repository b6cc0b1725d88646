"""examples/blackwell, and the instructions that they leave out. The GPU tests skip on any other card."""

import ml_dtypes
import numpy as np
import pytest
from kernels.numerics import attention, dtype_of, sample, wide

ON_SM_100A = pytest.mark.parametrize("check", ["tile_100a", "sim_100a", "gpu_100a"], indirect=True)
FP8 = "float8_e4m3fn"
FP4 = "float4_e2m1fn"


@ON_SM_100A
@pytest.mark.parametrize("pair", [False, True])
def test_persistent_gemm(check, rng, pair):
    a, b = sample(rng, (300, 200), "bfloat16"), sample(rng, (264, 200), "bfloat16")
    check("examples/blackwell/gemm.py", [a, b], wide(a) @ wide(b).T, pair=pair, tile_n=128, slots=3, sms=2)


@ON_SM_100A
@pytest.mark.parametrize(
    ("kernel", "a_type", "b_type"),
    [("grouped_bf16", "bfloat16", "bfloat16"), ("grouped_fp8", FP8, FP8), ("grouped_fp8_weights", "bfloat16", FP8)],
)
def test_grouped_gemm(check, rng, kernel, a_type, b_type):
    sizes = [130, 0, 50]
    a, b = sample(rng, (sum(sizes), 336), a_type), sample(rng, (len(sizes), 72, 336), b_type)
    scales = [sample(rng, b.shape[:2])] if b_type == FP8 else []
    weights = wide(b) * (scales[0][:, :, None] if scales else 1)
    expected = np.einsum("mk,mnk->mn", wide(a), weights.repeat(sizes, axis=0))
    inputs = [a, b, *scales, np.cumsum(sizes, dtype=np.int32)]
    check(f"examples/blackwell/grouped.py:{kernel}", inputs, expected, tile_n=64, slots=2)


@ON_SM_100A
@pytest.mark.parametrize("kernel", ["one_block", "two_blocks"])
@pytest.mark.parametrize(
    ("dim", "causal", "heads", "length"),
    [(128, False, 1, 300), (128, True, 2, 384), (256, False, 2, 200), (256, True, 1, 330)],
)
def test_attention(check, rng, kernel, dim, causal, heads, length):
    q, k, v = (sample(rng, (1, count, length, dim), "bfloat16") for count in (heads, 1, 1))
    values = {"dim": dim, "causal": causal, **({"sms": 2} if kernel == "two_blocks" else {})}
    check(f"examples/blackwell/attention.py:{kernel}", [q, k, v], attention(q, k, v, causal), tolerance=2e-2, **values)


def test_the_examples_assemble_without_spills(analyze):
    report = analyze("check", "examples/blackwell", "--format", "json").json()
    launches = [launch for file in report["files"] for kernel in file["kernels"] for launch in kernel["launches"]]
    if any(launch["spillBytes"] is None for launch in launches):
        pytest.skip("there is no NVRTC")
    assert [launch["spillBytes"] for launch in launches] == [0] * 6


@ON_SM_100A
@pytest.mark.parametrize(
    ("dtype", "shape", "values"),
    [
        ("float16", (128, 40, 16), {}),
        ("float16", (128, 64, 32), {"trans_b": False}),
        ("bfloat16", (128, 128, 64), {"trans_a": True, "trans_b": False}),
        ("bfloat16", (64, 64, 64), {}),
        ("bfloat16", (256, 32, 64), {}),
        ("bfloat16", (128, 64, 64), {"held": True}),
        ("float16", (64, 64, 32), {"held": True}),
        ("float32", (128, 32, 32), {}),
        ("float8_e5m2", (128, 64, 128), {"trans_b": False}),
        (FP8, (128, 32, 64), {"held": True}),
        ("int8", (128, 32, 64), {"total": "T.int32"}),
    ],
)
def test_operands(check, rng, dtype, shape, values):
    m, n, k = shape
    a, b = (rng.integers(-4, 5, (lines, k)).astype(np.float32).astype(dtype_of(dtype)) for lines in (m, n))
    inputs = [a.T.copy() if values.get("trans_a") else a, b if values.get("trans_b", True) else b.T.copy()]
    check("tensor_cores_100:product", inputs, wide(a) @ wide(b).T, dtype=f"T.{dtype}", **values)


def with_scales(rng, dtype, lines, depth, span):
    """The elements as a kernel takes them, their words of scales for each line, and what they stand for."""
    if dtype == FP4:
        codes = rng.integers(0, 16, (lines, depth), dtype=np.uint8)
        elements, values = codes[:, 0::2] | codes[:, 1::2] << 4, wide(codes.view(ml_dtypes.float4_e2m1fn))
    else:
        elements = sample(rng, (lines, depth), dtype)
        values = wide(elements)
    scale_type = dtype_of(FP8) if span == 16 else ml_dtypes.float8_e8m0fnu
    scales = rng.uniform(0.2, 8, (lines, depth // span)).astype(np.float32).astype(scale_type)
    return elements, scales.view(np.uint32), values * wide(scales).repeat(span, axis=1)


@ON_SM_100A
@pytest.mark.parametrize(
    ("dtype", "span", "tile_k", "pair"),
    [(FP8, 32, 128, False), (FP8, 128, 128, True), (FP4, 32, 128, False), (FP4, 16, 64, False), (FP4, 16, 64, True)],
)
def test_block_scales(check, rng, dtype, span, tile_k, pair):
    lines = 256 if pair else 128
    (a, a_scales, left), (b, b_scales, right) = (with_scales(rng, dtype, lines, 8 * span, span) for _ in "ab")
    inputs = [a, b, a_scales.T.copy(), b_scales.T.copy()]
    check("tensor_cores_100:scaled", inputs, left @ right.T, dtype=f"T.{dtype}", span=span, tile_k=tile_k, pair=pair)


@ON_SM_100A
@pytest.mark.parametrize("ranks", [1, 2])
def test_cluster_launch_control(check, rng, ranks):
    x = sample(rng, (10, 32), "int32")
    check("tensor_cores_100:stealing", [x], x + np.arange(10)[:, None], ranks=ranks)


@pytest.mark.parametrize("level", ["tile", "sim"])
def test_a_request_after_one_that_failed_is_a_fault(run, rng, level):
    inputs = [sample(rng, (4, 32), "int32")]
    result = run("tensor_cores_100:stealing", inputs, "--on", level, "--target", "sm_100a", expect=1, asks_again=True)
    assert "comes after the block has seen one fail" in result.err


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        ("not_awaited", "of tensor memory races with"),
        ("arrives_before_the_last_gemm", "races with a write by a tcgen05.mma that may be in flight"),
        ("a_plain_arrival_does_not_wait_for_the_gemm", "races with a write by a tcgen05.mma that may be in flight"),
        ("counts_the_issuing_warp", "lacks 31 of 32 arrivals"),
        ("arrives_in_one_block", "error[deadlock]"),
        ("ignores_the_other_block", "error[data-race]"),
    ],
)
def test_the_simulator_shows_what_the_checks_report(run, rng, kernel, words):
    path = f"tests/cases/checks/sync/tensor_memory.py:{kernel}"
    assert words in run(path, [sample(rng, (128, 64), "float16")], "--on", "sim", expect=1).err
