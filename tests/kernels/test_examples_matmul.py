"""examples/matmul and examples/dequantize, on sizes that the tiles do not divide."""

import numpy as np
import pytest
from kernels.numerics import dtype_of, sample, wide

TILES = {"tile_m": 64, "tile_n": 64, "threads": 128}
M, N = 70, 88
FP4_VALUES = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


def operands(rng, m=M, n=N, k=200):
    return sample(rng, (m, k), "float16"), sample(rng, (k, n), "float16")


def pack(codes, bits, dtype=np.uint8):
    """Neighbours along the last axis share an element, the first in its lowest bits."""
    count = 8 * np.dtype(dtype).itemsize // bits
    fields = codes.astype(np.int64).reshape(*codes.shape[:-1], -1, count) % 2**bits
    return (fields << bits * np.arange(count)).sum(axis=-1).astype(dtype)


def spread(scales, shape, *group):
    """A scale for each element, from one for each group."""
    return np.kron(wide(scales), np.ones(group))[: shape[0], : shape[1]]


# Seven steps in shares of two leave the fourth split one step, and the fifth a negative number of them.
@pytest.mark.parametrize(("kernel", "values"), [("split_k", {"splits": 5}), ("stream_k", {"blocks": 3})])
def test_shared_tiles(check, rng, kernel, values):
    (a, b), c = operands(rng), sample(rng, (M, N))
    check(f"examples/matmul/{kernel}.py", [a, b, c], {"C": c + wide(a) @ wide(b)}, tile_k=32, **values, **TILES)


def test_persistent(check, rng):
    a, b = operands(rng, n=136, k=72)
    check("examples/matmul/persistent.py", [a, b], wide(a) @ wide(b), blocks=4, **TILES)


def test_grouped(check, rng):
    sizes = [5, 0, 64, 70]
    a, b = sample(rng, (sum(sizes), 72), "float16"), sample(rng, (len(sizes), 72, 40), "float16")
    expected = np.einsum("mk,mkn->mn", wide(a), wide(b).repeat(sizes, axis=0))
    check("examples/matmul/grouped.py", [a, b, np.cumsum(sizes, dtype=np.int32)], expected, **TILES)


def test_block_sparse(check, rng):
    a, b = operands(rng, m=140, n=40, k=296)
    present = np.array([[1, 0, 0, 1, 1], [0, 0, 0, 0, 0], [0, 1, 1, 1, 0]], bool)
    expected = (a * spread(present, a.shape, 64, 64)) @ wide(b)
    check("examples/matmul/block_sparse.py", [a, b, present], expected, **TILES)


def test_sparse_2_4(check, rng):
    a, b = operands(rng, k=384)
    places = np.sort(rng.random((M, 96, 4)).argsort()[..., :2])
    values = np.take_along_axis(a.reshape(M, -1, 4), places, axis=2)
    kept = np.zeros((M, 96, 4))
    np.put_along_axis(kept, places, values, axis=2)
    inputs = [values.reshape(M, -1), pack(places.reshape(M, -1), 2, np.int16), b]
    check("examples/matmul/sparse_2_4.py", inputs, kept.reshape(M, -1) @ wide(b), **TILES)


def test_gemv(check, rng):
    a, x = sample(rng, (10, 1400), "float16"), sample(rng, 1400, "float16")
    check("examples/matmul/gemv.py", [a, x], wide(a) @ wide(x))


def test_fp8(check, rng):
    a, b = sample(rng, (M, 272), "float8_e4m3fn"), sample(rng, (136, 272), "float8_e4m3fn")
    check("examples/matmul/fp8.py", [a, b], wide(a) @ wide(b).T, fp8=True, tile_n=64, stages=2)


def test_fp8_block_scaled(check, rng):
    a, b = sample(rng, (M, 272), "float8_e4m3fn"), sample(rng, (136, 272), "float8_e4m3fn")
    scales_a, scales_b = sample(rng, (M, 3)), sample(rng, (2, 3))
    expected = (wide(a) * spread(scales_a, a.shape, 1, 128)) @ (wide(b) * spread(scales_b, b.shape, 128, 128)).T
    inputs = [a, b, scales_a, scales_b]
    check("examples/matmul/fp8_block_scaled.py", inputs, expected, fp8=True, tile_m=64, stages=2, threads=128)


def test_int8(check, rng):
    a, b = sample(rng, (M, 272), "int8"), sample(rng, (N, 272), "int8")
    check("examples/matmul/integer.py:int8", [a, b], wide(a) @ wide(b).T, **TILES)


def test_int4(check, rng):
    a, b = rng.integers(-8, 8, (M, 288)), rng.integers(-8, 8, (N, 288))
    check("examples/matmul/integer.py:int4", [pack(a, 4), pack(b, 4)], a @ b.T, **TILES)


@pytest.mark.parametrize("check", ["tile", "sim_90a", "gpu_90a"], indirect=True)
def test_warp_specialized(check, rng):
    # Each slot is used three times, and the second cluster has a block with no columns at all.
    a, b = operands(rng, m=100, n=136, k=328)
    check("examples/matmul/warp_specialized.py", [a, b], wide(a) @ wide(b), tile_n=64, slots=2)


def test_int4_weights(check, rng):
    x, codes = sample(rng, (M, 160), "float16"), rng.integers(0, 16, (N, 160))
    scales, zeros = sample(rng, (N, 4), "float16"), rng.integers(0, 16, (N, 4)).astype(np.float16)
    w = ((codes - spread(zeros, codes.shape, 1, 48)) * spread(scales, codes.shape, 1, 48)).astype(np.float16)
    check("examples/dequantize/int4.py", [x, pack(codes, 4), scales, zeros], wide(x) @ wide(w).T, group=48, **TILES)


def test_fp4_weights(check, rng):
    x, codes, scales = sample(rng, (M, 160), "float16"), rng.integers(0, 16, (N, 160)), sample(rng, N)
    check("examples/dequantize/fp4.py", [x, pack(codes, 4), scales], wide(x) @ FP4_VALUES[codes].T * scales, **TILES)


def test_mxfp4_weights(check, rng):
    x, codes = sample(rng, (M, 160), "bfloat16"), rng.integers(0, 16, (N, 160))
    exponents = rng.integers(125, 129, (N, 5), np.uint8)
    w = FP4_VALUES[codes] * spread(2 ** (wide(exponents) - 127), codes.shape, 1, 32)
    expected = (wide(x) @ w.T).astype(dtype_of("bfloat16"))
    check("examples/dequantize/mxfp4.py", [x, pack(codes, 4), exponents], expected, tolerance=8e-3, **TILES)


def test_w4a8(check, rng):
    x, w = sample(rng, (M, 160), "int8"), rng.integers(-8, 8, (N, 160))
    scales_x, scales_w = sample(rng, M) / 64, sample(rng, N)
    expected = x @ w.T * np.outer(scales_x, scales_w)
    check("examples/dequantize/w4a8.py", [x, pack(w, 4), scales_x, scales_w], expected, **TILES)


def test_ternary_weights(check, rng):
    x, w = sample(rng, (M, 320), "int8"), rng.integers(-1, 2, (N, 320))
    check("examples/dequantize/ternary.py", [x, pack(w + 1, 2)], x @ w.T, **TILES)
