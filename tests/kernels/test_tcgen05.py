"""Blackwell's instructions equal NumPy at both levels of the simulator and on a card that has them, and assemble."""

import ml_dtypes
import numpy as np
import pytest
from kernels.numerics import ONE_PERSISTENT_BLOCK, assert_close, sample, wide

PROGRAMS = "tests/kernels/programs"


@pytest.fixture(params=["tile", "sim", "gpu"])
def compare(request, run):
    def call(kernel, inputs, expected, *flags, target="sm_100a", tolerance=None, **values):
        if request.param == "gpu" and (problem := request.getfixturevalue("gpu_problems").get(target)):
            pytest.skip(problem)
        result = run(kernel, inputs, "--on", request.param, "--target", target, *flags, **values)
        assert "uninitialized-read" not in result.err, result.err
        assert "data-race" not in result.err, result.err
        assert_close(result.arrays["out0"], expected, tolerance)

    return call


@pytest.fixture
def show(analyze):
    def call(kernel, *flags, target="sm_100a", expect=0, **values):
        file, name = kernel.split(":")
        flags += tuple(f"-D{key}={value}" for key, value in values.items())
        result = analyze("show", f"{PROGRAMS}/{file}.py", "--kernel", name, "--target", target, *flags, expect=expect)
        return result.out + result.err

    return call


@pytest.mark.parametrize(
    ("dtype", "ta", "tb", "values"),
    [
        *[("float16", ta, tb, {}) for ta in (False, True) for tb in (False, True)],
        *[("float8_e4m3fn", ta, not ta, {}) for ta in (False, True)],
        ("float8_e5m2", False, True, {"tile": (128, 64, 128)}),
        ("bfloat16", False, False, {"tile": (128, 24, 16)}),
        ("float16", True, False, {"tile": (64, 48, 32)}),
        ("float16", False, True, {"tile": (64, 64, 64), "threads": 256, "through_shared": True}),
        ("float16", False, True, {"tile": (256, 64, 32), "threads": 256, "clears_first": True}),
        ("float16", False, False, {"tile": (128, 320, 32), "stages": 1}),
        ("float16", False, True, {"stages": 0}),
        ("float32", False, True, {}),
        ("int8", False, False, {"accum": "T.int32", "result": "T.int32"}),
        ("uint8", False, True, {"accum": "T.int32", "result": "T.int32"}),
    ],
    ids=str,
)
def test_a_plain_gemm_loop_uses_tensor_memory(compare, show, rng, dtype, ta, tb, values):
    values = {"tile": (128, 64, 64), "dtype": f"T.{dtype}", "ta": ta, "tb": tb, **values}
    m, n, k = 144, 80, 256
    a, b = sample(rng, (m, k), dtype), sample(rng, (k, n), dtype)
    cut = [(x.view(np.int32) & ~0x1FFF).view(np.float32) if dtype == "float32" else x for x in (a, b)]
    inputs = [np.ascontiguousarray(a.T if ta else a), np.ascontiguousarray(b.T if tb else b)]
    compare("gemms:matmul", inputs, wide(cut[0]) @ wide(cut[1]), **values)
    assert "tcgen05 m" in show("gemms:matmul", "--no-ptxas", M=m, N=n, K=k, **values)


def test_a_persistent_loop_has_three_roles_and_two_accumulators(compare, show, rng):
    a, b = sample(rng, (256, 96), "float16"), sample(rng, (96, 192), "float16")
    compare("gemms:matmul", [a, b], wide(a) @ wide(b), *ONE_PERSISTENT_BLOCK, tile=(128, 64, 32))
    text = show("gemms:matmul", M=8192, N=8192, K=8192, tile=(128, 256, 64), stages=4)
    assert "1 warp added to issue the gemms" in text
    assert "columns 0 to 511, 2 stages" in text
    assert "register-spill" not in text


def test_the_accumulator_can_be_kept_in_registers(show):
    text = show("gemms:matmul", "--no-ptxas", "--schedule", "tmem=0", M=256, N=256, K=256, tile=(128, 64, 64))
    assert "mma m16n8k16" in text
    assert "tcgen05 m" not in text
    assert "not tcgen05" in text


def test_sm_103a_multiplies_integers_by_mma(show):
    values = {"dtype": "T.int8", "accum": "T.int32", "result": "T.int32", "tile": (128, 64, 64)}
    text = show("gemms:matmul", target="sm_103a", M=256, N=256, K=256, **values)
    assert "on sm_103a it takes no integers" in text
    assert "mma m16n8k32" in text


@pytest.mark.parametrize(
    ("shape", "dtype", "values"),
    [
        ((128, 96), "float32", {"pieces": 3}),
        ((128, 96), "float16", {"pieces": 2}),
        ((128, 64), "int8", {}),
        ((256, 32), "float32", {"threads": 256}),
        ((256, 32), "int32", {}),
        ((128, 64), "float32", {"threads": 256}),
        ((128, 64), "float32", {"threads": 256, "pieces": 2}),
        ((128, 32), "float32", {"threads": 192}),
        ((64, 48), "float32", {"pieces": 3}),
        ((64, 64), "float16", {"threads": 256}),
        ((64, 64), "int8", {"pieces": 2}),
        ((64, 12), "float32", {"pieces": 3}),
        ((32, 16), "float32", {}),
    ],
    ids=str,
)
def test_tiles_come_back_from_tensor_memory(compare, rng, shape, dtype, values):
    a = sample(rng, shape, dtype)
    compare("tcgen05:round_trip", [a], a, tolerance=0, dtype=f"T.{dtype}", **values)


@pytest.mark.parametrize(("rows", "values"), [(128, {}), (128, {"overlays": True, "threads": 256}), (64, {})], ids=str)
def test_a_from_tensor_memory(compare, rng, rows, values):
    q, k, v = (sample(rng, shape, "float16") for shape in [(rows, 64), (128, 64), (128, 64)])
    scores = (wide(q) @ wide(k).T).astype(np.float16)
    compare("tcgen05:chain", [q, k, v], wide(scores) @ wide(v), tolerance=2e-3, **values)


def test_columns_are_reused(compare, show, rng):
    a, b = sample(rng, (128, 64), "float16"), sample(rng, (256, 64), "float16")
    compare("tcgen05:one_after_another", [a, b], wide(a) @ wide(b).T + np.arange(3)[:, None, None])
    assert "columns 256 to" not in show("tcgen05:one_after_another", "--no-ptxas")


@pytest.mark.parametrize(("n", "tb", "by_map"), [(256, True, False), (128, False, False), (32, True, True)])
def test_a_pair_of_blocks(compare, rng, n, tb, by_map):
    a, b = sample(rng, (256, 64), "bfloat16"), sample(rng, (64, n), "bfloat16")
    compare("tcgen05:pair", [a, np.ascontiguousarray(b.T) if tb else b], wide(a) @ wide(b), tb=tb, by_map=by_map)


def scaled_operand(rng, rows, dtype, block, k=256):
    """Its stored elements, its words of scales by row, and the numbers that they stand for."""
    if dtype == "float4_e2m1fn":
        codes = rng.integers(0, 16, (rows, k), np.uint8)
        stored, numbers = codes[:, ::2] | codes[:, 1::2] << 4, wide(codes.view(ml_dtypes.float4_e2m1fn))
    else:
        stored = sample(rng, (rows, k), dtype)
        numbers = wide(stored)
    count = max(k // block, 4)
    scales = rng.integers(*((40, 72) if block == 16 else (124, 130)), (rows, count), np.uint8)
    factors = wide(scales.view(ml_dtypes.float8_e4m3fn)) if block == 16 else 2.0 ** (wide(scales) - 127)
    return stored, scales.view(np.uint32), numbers * factors.repeat(block, axis=1)[:, :k]


SCALED = [("float8_e4m3fn", 32, 128), ("float8_e5m2", 128, 256), ("float4_e2m1fn", 16, 256), ("float4_e2m1fn", 32, 128)]


@pytest.mark.parametrize(("dtype", "block", "n"), SCALED)
def test_block_scales_in_tensor_memory(compare, rng, dtype, block, n):
    (a, left, x), (b, right, y) = scaled_operand(rng, 128, dtype, block), scaled_operand(rng, n, dtype, block)
    inputs = [a, b, left.T.flatten(), right.T.flatten()]
    compare("tcgen05:scaled", inputs, x @ y.T, dtype=f"T.{dtype}", block=block, n=n)


@pytest.mark.parametrize("is_chunked", [False, True])
@pytest.mark.parametrize(("dtype", "block", "n"), SCALED)
def test_block_scales_on_sm_120(compare, rng, dtype, block, n, is_chunked):
    (a, left, x), (b, right, y) = scaled_operand(rng, 128, dtype, block), scaled_operand(rng, n, dtype, block)
    values = {"dtype": f"T.{dtype}", "block": block, "n": n, "threads": n}
    if is_chunked:
        left, right = (w.reshape(-1, 32, w.shape[1]).T.reshape(w.shape) for w in (left, right))
        values["order"] = "'blockscaled_chunk_kmajor'"
    inputs = [a, b, np.ascontiguousarray(left), np.ascontiguousarray(right)]
    compare("tcgen05:scaled_in_registers", inputs, x @ y.T, target="sm_120", **values)


def test_blocks_take_the_work_of_those_that_they_cancel(compare, rng):
    a = sample(rng, (9, 32))
    compare("tcgen05:stealing", [a], 2 * a, "--sms", "1")


def test_four_chosen_rows(compare, rng):
    a, rows = sample(rng, (16, 64), "float16"), np.array([5, 0, 15, 9], np.int32)
    compare("tcgen05:chosen_rows", [a, rows], a[rows[::-1]], tolerance=0)


def test_the_forks_functions(compare):
    a = np.linspace(-3, 3, 256, dtype=np.float32)
    counts = np.repeat([2, 1], 128)
    expected = np.stack([2.0**a, 2.0**a, np.maximum(abs(a), 1), np.maximum(a, 0.5), counts])
    compare("tcgen05:softmax_steps", [a], expected, tolerance=1e-4)


@pytest.mark.parametrize(
    ("kernel", "target", "values"),
    [
        ("round_trip", "sm_100a", {"M": 64, "N": 64, "dtype": "T.float16"}),
        ("chain", "sm_103a", {"M": 64, "N": 128, "D": 64}),
        ("pair", "sm_100a", {"N": 256, "K": 64}),
        ("scaled", "sm_100a", {}),
        ("scaled", "sm_100a", {"dtype": "T.float4_e2m1fn", "block": 32}),
        ("scaled", "sm_103a", {"dtype": "T.float4_e2m1fn", "block": 16}),
        ("scaled_in_registers", "sm_120", {}),
        ("scaled_in_registers", "sm_120", {"block": 32}),
        ("scaled_in_registers", "sm_121a", {"dtype": "T.float8_e5m2", "block": 32}),
        ("stealing", "sm_120", {"M": 9}),
        ("softmax_steps", "sm_100a", {}),
    ],
    ids=str,
)
def test_it_assembles(analyze, kernel, target, values):
    flags = ["--kernel", kernel, "--target", target, *(f"-D{name}={value}" for name, value in values.items())]
    report = analyze("check", f"{PROGRAMS}/tcgen05.py", "--format", "json", *flags).json()
    (launch,) = report["files"][0]["kernels"][0]["launches"]
    assert launch["registers"] > 0
    assert launch["spillBytes"] == 0 or kernel == "softmax_steps"


@pytest.mark.parametrize(
    ("kernel", "target", "values", "words"),
    [
        ("round_trip", "sm_90a", {"M": 128, "N": 32}, "needs sm_100a or sm_103a, and the target is sm_90a"),
        ("round_trip", "sm_100a", {"M": 128, "N": 512}, "`cells` needs 1024 columns of tensor memory"),
        ("pair", "sm_100a", {"N": 512, "K": 64}, "N is 512, not a multiple of 16 up to 256"),
        ("scaled", "sm_100a", {"dtype": "T.float4_e2m1fn", "block": 8}, "a scale is for a multiple of 32 elements"),
        ("scaled_in_registers", "sm_100a", {}, "need sm_120 or sm_121a"),
    ],
    ids=lambda value: value if isinstance(value, str) and " " not in value else "",
)
def test_what_cannot_be_done_is_named(show, kernel, target, values, words):
    assert words in show(f"tcgen05:{kernel}", "--no-ptxas", target=target, expect=None, **values)


@pytest.mark.parametrize("flags", [[], ONE_PERSISTENT_BLOCK], ids=["plain", "persistent"])
@pytest.mark.parametrize("case", ["accumulates", "twice", "two gemms", "two accumulators", "no trips", "reduces"])
def test_the_code_around_a_gemm_loop(compare, rng, case, flags):
    a, b, start = sample(rng, (200, 72), "float16"), sample(rng, (128, 72), "float16"), sample(rng, (200, 128))
    product = wide(a) @ wide(b).T
    expected = {
        "accumulates": product + start,
        "no trips": product * (np.arange(200) >= 128)[:, None],
        "reduces": product - product.reshape(200, 2, 64).max(axis=2).repeat(64, axis=1),
    }.get(case, 2 * product)
    compare("tcgen05:around_a_loop", [a, b, start], expected, *flags, case=repr(case))


def test_other_copies_in_roles_that_a_variable_chooses(compare, rng):
    a, b = sample(rng, (2, 128, 32)), sample(rng, (32, 32), "float16")
    held = a.astype(np.float16)
    held[0, 64:96] = 7
    compare("tcgen05:shuffled", [a, b], wide(held) @ wide(b))


@pytest.mark.parametrize(("outlines", "functions"), [(False, 1), (True, 2)])
def test_functions_keep_their_own_buffers_in_registers(analyze, outlines, functions):
    flags = [f"{PROGRAMS}/tcgen05.py", "--kernel", "shuffled", "--target", "sm_100a", f"-Doutlines={outlines}"]
    source = analyze("ir", "--pass", "cuda", *flags).out
    assert source.count("__attribute__((noinline))") == functions
    assert "*total" not in source
    assert ".func" in analyze("ir", "--pass", "ptx", *flags).out
