"""Scalar functions, warp operations, vectors and the narrow dtypes."""

import ml_dtypes
import numpy as np
import pytest
from kernels.numerics import sample, wide

FP4 = ml_dtypes.float4_e2m1fn


@pytest.fixture
def each(check):
    def compare(f, x, expected, result="float32", tolerance=0):
        names = {"dtype": x.dtype.name, "result": result, "f": f}
        check("scalars:each", [x], expected, tolerance=tolerance, **{key: repr(name) for key, name in names.items()})

    return compare


def test_casts_to_narrow_floats(each):
    x = np.float32([*np.arange(-28, 29) / 4, 0.2500001, 1e30, -np.inf, 1e-40, 1 + 2**-11, 1 + 3 * 2**-11, -1 - 2**-12])
    each("fp4", x, x.clip(-6, 6).astype(FP4))
    each("e8m0", x, np.exp2(np.ceil(np.log2(np.abs(wide(x)).clip(2.0**-127, 2.0**127)))))
    bits = x.view(np.uint32)
    each("tf32", x, (bits + 0x1000 & 0xFFFFE000).view(np.float32))
    each("tf32_even", x, (bits + 0xFFF + (bits >> 13 & 1) & 0xFFFFE000).view(np.float32))


def test_integer_functions(each, rng):
    x = np.int32([0, -1, 1, *rng.integers(-300, 300, 29)])
    y = np.roll(x, -1)
    each("int4", x, (x + 8) % 16 - 8 + y % 16 * 100, "int32")
    each("tirx", x, np.where((x > 0) & (y > 0), x // 7, np.fmod(x, 5)), "int32")
    each("unsigned", x, -(1000 // (x & 255 | 1)), "int32")
    each("classes", x, np.full(32, 0b0101), "int32")
    each("quantize", x, ((x >> 4 * (y & 7)) + 8) % 16 - 8 + 100 * ((x >> 2 & 3) - 2), "int32")
    ones = [[place for place in range(32) if int(value) >> place & 1] for value in x]
    each("fns", x, [[*(place for place in places if place >= 3), -1, -1][1] for places in ones], "int32")
    x, ones = x.astype(np.int16), [[place for place in places if place < 16] for places in ones]
    each(
        "bits", x, [len(p) + 100 * (15 - max(p, default=-1)) + 10000 * (min(p, default=-1) + 1) for p in ones], "int32"
    )


def test_rounding_modes(each, rng):
    x = sample(rng, 64)
    y = np.roll(x, -1)
    quotient, product = wide(x) / wide(y), wide(x) * wide(y)
    each("gap", x, np.where(quotient == x / y, 0, np.spacing(np.abs(x / y))))
    each("toward_zero", x, np.where(np.abs(x * y) > np.abs(product), np.nextafter(x * y, np.float32(0)), x * y))


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_float_functions(each, rng, dtype):
    x = sample(rng, 64, dtype).clip(-1, 1)
    x[:4] = 0, 0, -np.nan, -0.0
    y = np.roll(x, -1)
    each("next", x, np.nextafter(x, y), dtype)
    each("sign", x, np.copysign(x, y), dtype)
    each("symmetric", x, x.clip(-0.5, 0.5), dtype)
    a, b = wide(x), wide(y)
    each("mixed", x, np.hypot(a, b) + 4 * 10**a + a * b + a + 1 + np.sin(np.exp(a)), dtype, tolerance=None)


def test_votes_and_shuffles(check, rng):
    x = np.int32([*rng.integers(0, 7, 32), 7, *rng.integers(0, 10, 30), 9])
    t = np.arange(64)
    warps = x.reshape(2, 32).repeat(32, axis=0)

    def mask(lanes):
        return (lanes @ (1 << np.arange(32))).astype(np.int32)

    rows = [
        mask(warps > 4),
        (warps == 7).any(axis=1) + 2 * (warps < 9).all(axis=1),
        mask(warps == x[:, None]),
        np.full(64, -1),
        np.full(64, (x > 4).sum() + 100),
        t % 32 + t // 32 * 100 + t // 16 * 1000,
        x[np.where(t < 32, t ^ 1, t + (t % 8 < 7))],
        np.where(t % 32 < 16, warps[:, 3] + 0x5555, -1),
        warps.max(axis=1),
        warps.sum(axis=1),
        np.full(64, x[2:6].any() + 2 * x.all()),
        x[t - 2 * (t % 4 >= 2)],
    ]
    check("scalars:warp", [x], np.stack(rows))


@pytest.mark.parametrize(("shape", "axis"), [((2, 96), 1), ((8, 8), 0), ((3, 5), 1)])
def test_reduction_over_a_thread_axis(check, rng, shape, axis):
    x = rng.integers(-9, 9, shape).astype(np.float32)
    check("scalars:all_reduce", [x], x * 0 + x.sum(axis, keepdims=True), axis=axis)


def philox(key, counter):
    low = 0xFFFFFFFF
    keys, words = [key & low, key >> 32], [counter >> shift & low for shift in (0, 32, 64, 96)]
    for _ in range(10):
        first, second = 0xD2511F53 * words[0], 0xCD9E8D57 * words[2]
        words = [second >> 32 ^ words[1] ^ keys[0], second & low, first >> 32 ^ words[3] ^ keys[1], first & low]
        keys = [keys[0] + 0x9E3779B9 & low, keys[1] + 0xBB67AE85 & low]
    return words


def test_random_numbers(check):
    # The authors' known answer.
    assert philox(0, 0) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    seed = 0x123456789A
    words = np.uint32([philox(seed, lane << 64) + philox(seed, lane << 64 | 1) for lane in range(32)])[:, :6]
    uniform = (words + 0.5) / 2**32
    radius, angle = np.sqrt(-2 * np.log(uniform[:, 2])), 2 * np.pi * uniform[:, 3]
    floats = np.stack([uniform[:, 1], radius * np.sin(angle), radius * np.cos(angle)], axis=1)
    check("scalars:random", [np.int64([seed])], {"out0": words, "out1": floats})


# What cuRAND gives on the host for the same calls.
STREAMS = {
    "curandStateXORWOW_t": [
        [1610044230, 3057476158, 0.723486006, 0.769430321, 0.275643289, -1.06863868, 0.203266716],
        [401039773, 4001144442, 0.0603221767, 0.721585551, -2.0035522, 1.4890281, -1.60233304],
    ],
    "curandStateMRG32k3a_t": [
        [3271715047, 4097314199, 0.1653139, 0.457558868, 0.453019232, 0.793312311, -0.73210813],
        [862374451, 1139156016, 0.705327034, 0.229621729, -0.724944472, 0.123082019, -1.83646269],
    ],
}


@pytest.mark.parametrize("generator", STREAMS)
def test_generators_with_a_state(check, generator):
    seeds, draws = np.int64([0, 0x123456789ABCDEF]), np.float64(STREAMS[generator])
    expected = {"out0": draws[:, :2].astype(np.uint32), "out1": draws[:, 2:]}
    check("scalars:random_with_state", [seeds], expected, tolerance=1e-5, generator=repr(generator))


def test_vectors(check, rng):
    x = rng.integers(-9, 9, (32, 8)).astype(np.float16)
    swapped = x.reshape(32, 4, 2)[..., ::-1]
    rows = [
        -2 * x,
        x * (np.arange(32) % 2 == 0)[:, None],
        np.maximum(np.abs(swapped), [1, 2]).reshape(32, 8),
        x[:, ::-1] + 1,
        (swapped * [1, 0]).reshape(32, 8),
        x[:, [4, 5, 6, 7, 0, 1, 2, 2]],
        x + np.roll(x, -1, 0) + np.roll(x, -2, 0),
    ]
    check("scalars:vectors", [x], np.stack(rows), tolerance=0)


def test_dot_product_of_bytes(check, rng):
    a, b = sample(rng, (32, 8), "int8"), sample(rng, 8, "int8")
    check("scalars:dot", [a, b], a.astype(np.int32) @ b)


def nibbles(rng, dtype, shape):
    """Random elements as float32, and the bytes that hold them."""
    codes = rng.integers(0, 16, shape, np.uint8)
    values = {"float4_e2m1fn": codes.view(FP4), "int4": (codes.view(np.int8) + 8) % 16 - 8, "uint4": codes}[dtype]
    packed = codes[:, ::2] | codes[:, 1::2] << 4
    return values.astype(np.float32), packed.view(np.int8 if dtype == "int4" else np.uint8)


@pytest.mark.parametrize(
    ("dtype", "way"),
    [
        ("float4_e2m1fn", "shared"),
        ("float4_e2m1fn", "copy"),
        ("float4_e2m1fn", "fragment"),
        ("int4", "parallel"),
        ("uint4", "serial"),
        ("int4", "scattered"),
        ("int4", "read back"),
    ],
)
def test_storing_four_bit_elements(check, rng, dtype, way):
    values, packed = nibbles(rng, dtype, (8, 42))
    check("scalars:pack", [values], packed, dtype=repr(dtype), way=repr(way))


@pytest.mark.parametrize(("dtype", "start"), [("float4_e2m1fn", 0), ("int4", 32), ("uint4", 3)])
def test_loading_four_bit_elements(check, rng, dtype, start):
    values, packed = nibbles(rng, dtype, (8, 96))
    expected = np.pad(values, ((0, 0), (8, 80)))[:, 8 + start :][:, :128]
    check("scalars:unpack", [packed], expected, dtype=repr(dtype), start=start)


@pytest.mark.parametrize(
    "group", ["float16 functions", "bfloat16 functions", "bfloat16 arithmetic", "float32 intrinsics", "float32 casts"]
)
def test_device_functions_assemble(analyze, group):
    assert "1 compiled" in analyze("check", "bench/bits/kernels.py", "-D", f"group={group!r}", "--target", "sm_86").out
