"""The rarer forms of Blackwell's instructions, and the plain loops that get them, equal NumPy and assemble."""

import ml_dtypes
import numpy as np
import pytest
from kernels.numerics import ONE_PERSISTENT_BLOCK, attention, sample, wide

ON_SM_100A = pytest.mark.parametrize("check", ["tile_100a", "sim_100a", "gpu_100a"], indirect=True)
GENERATED = pytest.mark.parametrize("check", ["sim_100a", "gpu_100a"], indirect=True)
FORMS = "tests/kernels/programs/tcgen05_forms.py"
FP8 = "float8_e4m3fn"
FP4 = "float4_e2m1fn"


@pytest.fixture
def show(analyze):
    def call(path, *flags, **values):
        flags += tuple(f"-D{key}={value}" for key, value in values.items())
        result = analyze("show", path, "--target", "sm_100a", "--no-ptxas", *flags)
        return " ".join((result.out + result.err).replace("\u2502", " ").split())

    return call


def small_floats(rng, shape, dtype):
    """As a kernel takes them, and what they stand for."""
    if dtype != FP4:
        elements = sample(rng, shape, dtype)
        return elements, wide(elements)
    codes = rng.integers(0, 16, shape, np.uint8)
    return codes[:, ::2] | codes[:, 1::2] << 4, wide(codes.view(ml_dtypes.float4_e2m1fn))


@ON_SM_100A
@pytest.mark.parametrize(
    ("m", "n", "values"),
    [
        (32, 64, {}),
        (32, 256, {"tb": False, "threads": 256}),
        (96, 192, {}),
        (192, 128, {"how": "'slices'"}),
        (128, 96, {"pair": True}),
        (128, 128, {"pair": True, "tb": False, "threads": 256, "how": "'slices'"}),
        (384, 32, {"pair": True}),
        (256, 64, {"pair": True}),
    ],
    ids=str,
)
def test_instructions_of_few_rows(check, rng, m, n, values):
    a, b = sample(rng, (m, 32), "float16"), sample(rng, (n, 32), "float16")
    expected = wide(a) @ wide(b).T + 3 * (np.arange(n) // 16 == 1)
    check("tcgen05_forms:few_rows", [a, b if values.get("tb", True) else b.T.copy()], expected, **values)


@ON_SM_100A
@pytest.mark.parametrize(
    ("a_type", "b_type", "k", "tile_k", "how"),
    [
        (FP4, FP8, 384, 128, "plain"),
        (FP4, FP4, 384, 256, "plain"),
        ("float8_e5m2", FP4, 256, 128, "by hand"),
        (FP4, FP8, 256, 128, "by hand"),
        (FP4, FP8, 160, 64, "plain"),
        (FP4, FP8, 96, 32, "by hand"),
        (FP4, FP4, 64, 32, "elements"),
        (FP4, FP8, 128, 64, "registers"),
    ],
)
def test_fp4_with_no_scales(check, rng, a_type, b_type, k, tile_k, how):
    (a, left), (b, right) = small_floats(rng, (128, k), a_type), small_floats(rng, (64, k), b_type)
    values = {"a_type": f"T.{a_type}", "b_type": f"T.{b_type}", "k": k, "tile_k": tile_k, "how": repr(how)}
    check("tcgen05_forms:small_floats", [a, b], left @ right.T, **values)


def test_tma_spreads_fp4_where_it_can(show):
    assert "1 warp added to issue the gemms" in show(FORMS, "--kernel", "small_floats")
    assert "only by whole runs of 128 columns" in show(FORMS, "--kernel", "small_floats", tile_k=64)


@ON_SM_100A
@pytest.mark.parametrize(("a_type", "b_type"), [(FP4, FP8), (FP8, FP4), (FP4, FP4)])
def test_fp4_under_the_scales_of_fp8(check, rng, a_type, b_type):
    (a, left), (b, right) = small_floats(rng, (256, 256), a_type), small_floats(rng, (128, 256), b_type)
    scales = [rng.integers(124, 130, (len(each), 4), np.uint8) for each in (a, b)]
    left, right = (
        x * 2.0 ** (wide(s[:, :2]) - 127).repeat(128, axis=1) for x, s in zip((left, right), scales, strict=True)
    )
    inputs = [a, b, *(each.view(np.uint32).ravel() for each in scales)]
    check("tcgen05_forms:scaled_pair", inputs, left @ right.T, a_type=f"T.{a_type}", b_type=f"T.{b_type}")


@pytest.mark.parametrize("on", ["tile", "sim"])
@pytest.mark.parametrize(("b_type", "block", "ta"), [(FP4, 16, True), (FP4, 16, False), (FP8, 32, False)])
def test_sm_120_takes_operands_from_anywhere(run, rng, on, b_type, block, ta):
    (a, left), (b, right) = small_floats(rng, (128, 64) if ta else (64, 128), FP4), small_floats(rng, (32, 128), b_type)
    scale_type = ml_dtypes.float8_e4m3fn if block == 16 else ml_dtypes.float8_e8m0fnu
    scales = [rng.uniform(0.2, 8, (rows, 128 // block)).astype(np.float32).astype(scale_type) for rows in (64, 32)]
    left, right = (
        x * wide(s).repeat(block, axis=1) for x, s in zip((left.T if ta else left, right), scales, strict=True)
    )
    inputs = [a, b, *(each.view(np.uint32) for each in scales)]
    flags = ["--on", on, "--target", "sm_120"]
    result = run("tcgen05_forms:scaled_from_anywhere", inputs, *flags, b_type=f"T.{b_type}", block=block, ta=ta)
    np.testing.assert_allclose(result.arrays["out0"], left @ right.T, rtol=1e-4, atol=1e-2)


@ON_SM_100A
def test_a_sparse_gemm_into_tensor_memory(check, rng):
    a, b = sample(rng, (128, 32), "float16"), sample(rng, (64, 64), "float16")
    keeps_first_and_last = np.full((128, 4), 0xCCCC, np.uint16).view(np.int16)
    kept = np.isin(np.arange(64) % 4, (0, 3))
    check("tcgen05_forms:sparse", [a, keeps_first_and_last, b], 2 * wide(a) @ wide(b)[kept])


@ON_SM_100A
@pytest.mark.parametrize("width", [16, 32, 128])
def test_gathered_rows_feed_a_gemm(check, rng, width):
    a, rows = sample(rng, (80, width), "float16"), rng.integers(-1, 81, 64, np.int32)
    chosen = np.pad(wide(a), ((0, 2), (0, 0)))[rows]
    check("tcgen05_forms:gathered_operand", [a, rows], chosen @ chosen.T, width=width)


@GENERATED
def test_a_large_fragment_is_rounded_as_it_arrives(check, rng):
    a, b = sample(rng, (128, 32), "float16"), sample(rng, (256, 32), "float16")
    check("tcgen05_forms:wide_result", [a, b], wide(a) @ wide(b).T)


@pytest.mark.parametrize(
    ("kernel", "values", "instruction"),
    [
        ("few_rows", {"M": 32, "N": 64, "K": 32}, "tcgen05.mma.ws.cta_group::1.kind::f16"),
        ("small_floats", {}, "kind::f8f6f4"),
        ("gathered_operand", {}, "tile::gather4"),
        ("wide_result", {}, "tcgen05.ld"),
    ],
)
def test_it_assembles_with_no_finding(analyze, kernel, values, instruction):
    flags = [FORMS, "--kernel", kernel, "--target", "sm_100a", *(f"-D{name}={value}" for name, value in values.items())]
    (file,) = analyze("check", "--format", "json", *flags).json()["files"]
    assert not [each for each in file["diagnostics"] if each["severity"] == "error" or each["code"] == "register-spill"]
    assert file["kernels"][0]["launches"][0]["spillBytes"] == 0
    assert instruction in analyze("ir", "--pass", "cuda", *flags).out


@GENERATED
@pytest.mark.parametrize("flags", [[], ONE_PERSISTENT_BLOCK], ids=["plain", "persistent"])
@pytest.mark.parametrize("case", ["skips", "keeps A", "sums A", "weighs", "decays", "A in registers"])
def test_plain_loops(check, show, rng, case, flags):
    a, b = sample(rng, (256, 128), "float16"), sample(rng, (64, 128), "float16")
    keep = np.array([[0, 0, 0, 0], [0, 1, 1, 0]], np.int32)
    tiles = np.tile(a[:, :32], 4) if case == "keeps A" else a
    products = np.einsum("msk,nsk->mns", wide(tiles).reshape(256, 4, 32), wide(b).reshape(64, 4, 32))
    kept = keep.repeat(128, axis=0)[:, None]
    terms = {"skips": products * kept, "weighs": (products + kept) * [1, 2, 3, 4], "decays": products / [8, 4, 2, 1]}
    expected = terms.get(case, products).sum(axis=2) + (case == "sums A") * wide(a).sum(axis=1, keepdims=True)
    check("tcgen05_forms:plain_loops", [a, b, keep], expected, *flags, case=repr(case), threads=256 if flags else 128)
    text = show(FORMS, "--kernel", "plain_loops", case=repr(case))
    assert "tcgen05 m128n64k16" in text
    why = {"decays": "they use its accumulator between its gemms", "A in registers": "they write `held` themselves"}
    assert why.get(case, "1 warp added to issue the gemms") in text


@GENERATED
@pytest.mark.parametrize("flags", [[], ONE_PERSISTENT_BLOCK], ids=["plain", "persistent"])
@pytest.mark.parametrize("sums_in_loop", [False, True])
def test_stores_wait_for_what_only_the_issuer_reads(check, rng, sums_in_loop, flags):
    a, b = sample(rng, (256, 64), "float16"), sample(rng, (128, 64), "float16")
    expected = np.ones((256, 128))
    expected[:128, :64] = 0
    expected[128:, :64] = wide(a[128:]) @ (wide(b[:64]) + wide(b[64:])).T
    check("tcgen05_forms:stores_after_few_trips", [a, b], expected, *flags, sums_in_loop=sums_in_loop)


@GENERATED
@pytest.mark.parametrize(
    ("causal", "values", "flags"),
    [
        (False, {}, []),
        (True, {"tile_q": 64, "tile_k": 64, "threads": 128}, []),
        (False, {"tile_q": 64}, []),
        (True, {"threads": 128, "tile_k": 64, "stages": 1}, []),
        (True, {"tile_k": 64}, ONE_PERSISTENT_BLOCK),
    ],
    ids=str,
)
def test_a_plain_attention(check, rng, causal, values, flags):
    q, k, v = (sample(rng, (1, 1, 300, 64), "float16") for _ in "qkv")
    sizes = {"batch": 1, "heads": 1, "length": 300, "dim": 64, "causal": causal}
    check(
        "examples/flash_attention.py", [q, k, v], attention(q, k, v, causal), *flags, tolerance=1e-2, **sizes, **values
    )


def test_show_says_what_an_attention_gets_and_why(show):
    text = show("examples/flash_attention.py", causal=True)
    assert "1 warp added to issue the gemms" in text
    assert "A from tensor memory" in text
    assert "not tcgen05 \u00b7 M is 32" in show("examples/flash_attention.py", tile_q=32, threads=64)
    assert "tcgen05 m" not in show("examples/flash_attention.py", "--schedule", "tmem=1")


def test_tensor_memory_limits_the_blocks_on_an_sm(analyze):
    flags = ["--kernel", "few_rows", "--target", "sm_100a", "--no-ptxas", "--format", "json"]
    (launch,) = analyze("check", FORMS, *flags, "-DM=128", "-DN=160", "-DK=16").json()["files"][0]["kernels"][0][
        "launches"
    ]
    assert (launch["blocksPerSm"], launch["limitedBy"]) == (1, "tmem")


def test_each_launch_has_its_own_columns(analyze):
    flags = ["--kernel", "two_launches", "--target", "sm_100a", "--no-ptxas", "--format", "json"]
    launches = analyze("check", FORMS, *flags).json()["files"][0]["kernels"][0]["launches"]
    assert [launch["limitedBy"] == "tmem" for launch in launches] == [True, False]
