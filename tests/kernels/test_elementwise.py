import math

import numpy as np
import pytest
from kernels.numerics import dtype_of, is_float, sample, wide

FLOAT_FUNCTIONS = {
    "x * y - x / (y * y + 1)": lambda x, y: x * y - x / (y * y + 1),
    "T.exp(x) + T.exp2(y)": lambda x, y: np.exp(x) + np.exp2(y),
    "T.log(x * x + 1) - T.log2(y * y + 2)": lambda x, y: np.log(x * x + 1) - np.log2(y * y + 2),
    "T.sqrt(T.abs(x)) * T.rsqrt(y * y + 1)": lambda x, y: np.sqrt(np.abs(x) / (y * y + 1)),
    "T.tanh(x) + T.sigmoid(y)": lambda x, y: np.tanh(x) + 1 / (1 + np.exp(-y)),
    "T.sin(x) * T.cos(y) + T.erf(x)": lambda x, y: np.sin(x) * np.cos(y) + np.vectorize(math.erf)(x),
    "T.floor(x * 4) + T.ceil(y * 4) + T.round(x * 2)": lambda x, y: np.floor(x * 4) + np.ceil(y * 4) + np.round(x * 2),
    "T.if_then_else(x < y, T.clamp(x, -0.5, 1), -y)": lambda x, y: np.where(x < y, x.clip(-0.5, 1), -y),
}
INTEGER_FUNCTIONS = {
    "x * y + 7": lambda x, y: x * y + 7,
    "x // 7 + x % 7 + y // -8 + y % 16": lambda x, y: x // 7 + x % 7 + y // -8 + y % 16,
    "T.truncdiv(x, 7) + T.ceildiv(y, 4)": lambda x, y: np.trunc(x / 7) + np.ceil(y / 4),
    "((x >> 3) ^ (y << 2)) | (~x & 5)": lambda x, y: ((x >> 3) ^ (y << 2)) | (~x & 5),
    "T.max(x, y) - T.min(x, 0)": lambda x, y: np.maximum(x, y) - np.minimum(x, 0),
}


@pytest.mark.parametrize("text", FLOAT_FUNCTIONS)
def test_float_functions(check, rng, text):
    x, y = sample(rng, 700), sample(rng, 700)
    check("elementwise:apply", [x, y], FLOAT_FUNCTIONS[text](wide(x), wide(y)), f=f"lambda x, y: {text}")


@pytest.mark.parametrize("text", INTEGER_FUNCTIONS)
def test_integer_functions(check, rng, text):
    x, y = sample(rng, 701, "int32"), sample(rng, 701, "int32")
    values = {"f": f"lambda x, y: {text}", "dtype": "T.int32", "result": "T.int32"}
    check("elementwise:apply", [x, y], INTEGER_FUNCTIONS[text](x, y), **values)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64", "int8", "uint8", "int16", "uint32", "int64"])
def test_arithmetic_in_each_type(check, rng, dtype):
    x, y = sample(rng, 1000, dtype), sample(rng, 1000, dtype)
    expected = np.maximum(wide(x), y) * wide(y) - x if is_float(x.dtype) else np.maximum(x, y) * y - x
    values = {"f": "lambda x, y: T.max(x, y) * y - x", "dtype": f"T.{dtype}", "result": f"T.{dtype}"}
    check("elementwise:apply", [x, y], expected, threads=96, **values)


def test_comparison_into_bool(check, rng):
    x, y = sample(rng, 600, "uint8"), sample(rng, 600, "uint8")
    check("elementwise:apply", [x, y], x < y, f="lambda x, y: x < y", dtype="T.uint8", result="T.bool")


@pytest.mark.parametrize(
    ("source", "result", "via"),
    [
        ("float32", "float16", "fragment"),
        ("float32", "bfloat16", "shared"),
        ("float32", "float8_e4m3fn", "fragment"),
        ("float16", "float8_e5m2", "shared"),
        ("float8_e4m3fn", "bfloat16", "fragment"),
        ("float8_e5m2", "float32", "shared"),
        ("bfloat16", "float16", "fragment"),
        ("float64", "float32", "fragment"),
        ("float32", "int32", "fragment"),
        ("float16", "int16", "shared"),
        ("int8", "float16", "fragment"),
        ("uint8", "int32", "shared"),
        ("int32", "bfloat16", "fragment"),
        ("int64", "int8", "fragment"),
        ("bool", "float32", "fragment"),
        ("int16", "bool", "shared"),
    ],
)
def test_casts_round_exactly(check, rng, source, result, via):
    x = sample(rng, (20, 72), source)
    if is_float(x.dtype) and x.itemsize > 1:
        x = (wide(x) * 300).astype(x.dtype)
    limit = {"float8_e4m3fn": 448, "float8_e5m2": 57344}.get(result, np.inf)
    expected = (wide(x).clip(-limit, limit) if is_float(x.dtype) else x).astype(dtype_of(result))
    values = {"dtype": f"T.{source}", "result": f"T.{result}", "via": f"T.alloc_{via}"}
    check("elementwise:convert", [x], expected, tolerance=0, **values)


def test_float_to_integer_saturates(check):
    x = np.array([[3e9, -3e9, np.inf, np.nan, -2.9, 2.9]], np.float32)
    check("elementwise:convert", [x], [[2**31 - 1, -(2**31), 2**31 - 1, 0, -2, 2]], dtype="T.float32", result="T.int32")


def test_scalars_and_an_input_changed_in_place(check, rng):
    x, y = sample(rng, 1001), sample(rng, 1001)
    check("elementwise:axpy", [x, y], {"Y": y - 0.3 * x * (np.arange(1001) < 777)}, alpha=-0.3, count=777)


@pytest.mark.parametrize(
    ("dtype", "source", "dest", "pad"),
    [
        ("float16", "shared", "shared", 0),
        ("float32", "shared", "fragment", 1),
        ("int8", "shared", "shared", 4),
        ("float16", "fragment", "shared", 0),
        ("float32", "fragment", "fragment", 0),
    ],
)
def test_transpose(check, rng, dtype, source, dest, pad):
    x = sample(rng, (48, 80), dtype)
    values = {"dtype": f"T.{dtype}", "source": f"T.alloc_{source}", "dest": f"T.alloc_{dest}", "pad": pad}
    check("elementwise:transpose", [x], x.T, tolerance=0, **values)


def test_rotary(check, rng):
    x, cos, sin = sample(rng, (10, 3, 48), "float16"), sample(rng, (10, 24)), sample(rng, (10, 24))
    turned = (x[..., :24] + 1j * wide(x[..., 24:])) * (cos + 1j * sin)[:, None]
    check("elementwise:rotary", [x, cos, sin], np.concatenate([turned.real, turned.imag], axis=2))


@pytest.mark.parametrize("through_shared", [False, True])
def test_reads_past_every_edge(check, rng, through_shared):
    x = sample(rng, (19, 44))
    expected = np.lib.stride_tricks.sliding_window_view(np.pad(wide(x), 1), (3, 3)).sum(axis=(2, 3))
    check("elementwise:blur", [x], expected, through_shared=through_shared)


def test_gather(check, rng):
    table, rows = sample(rng, (30, 72), "bfloat16"), rng.integers(-3, 34, 21).astype(np.int32)
    expected = wide(table)[rows % 30] * ((rows >= 0) & (rows < 30))[:, None]
    check("elementwise:gather", [table, rows], expected)


@pytest.mark.parametrize("strides", [(100, 2), (50, 1), (1, 20)], ids=str)
def test_strided_input(check, rng, strides):
    x = sample(rng, (20, 48))
    check("elementwise:strided", [x], x, strides=strides)


def test_reshaped_shared_tile(check, rng):
    x = sample(rng, (16, 64))
    check("elementwise:pair_sums", [x], x.reshape(512, 2).sum(axis=1))


@pytest.mark.parametrize("index", ["(j, i)", "(i, (j + 1) % 32)", "(i, i)", "(0, j)", "(31 - i, j // 4)"])
def test_layout_conflicts(check, rng, index):
    x = sample(rng, (32, 32))
    i, j = np.indices(x.shape)
    check("elementwise:mix_neighbours", [x], x - 2 * x[eval(index, {"i": i, "j": j})], index=f"lambda i, j: {index}")


def test_tile_carried_round_a_pipeline(check, rng):
    x = sample(rng, (7, 128))
    check("elementwise:recurrence", [x], x + np.pad(x, ((1, 0), (0, 0)))[:-1, ::-1])
