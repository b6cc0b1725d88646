"""Test data and comparisons."""

import ml_dtypes
import numpy as np

DTYPES = {
    "bfloat16": np.dtype(ml_dtypes.bfloat16),
    "float8_e4m3fn": np.dtype(ml_dtypes.float8_e4m3fn),
    "float8_e5m2": np.dtype(ml_dtypes.float8_e5m2),
}
# A few roundings of the type.
TOLERANCES = {"float64": 1e-12, "float32": 2e-5, "float16": 2e-3, "bfloat16": 1.6e-2}
# Flags under which one simulated block takes every tile, wherever the kernel can be made persistent.
ONE_PERSISTENT_BLOCK = ["--schedule", "persistent=1", "--schedule", "blocks-per-sm=1", "--sms", "1"]


def dtype_of(name):
    return DTYPES.get(name) or np.dtype(name)


def is_float(dtype):
    return "float" in dtype.name


def to_carrier(array):
    """The array as a .npy file holds it."""
    return array.view(f"uint{8 * array.itemsize}") if array.dtype.name in DTYPES else array


def sample(rng, shape, dtype="float32"):
    """Normal floats, or integers from the whole range of a narrow type."""
    dtype = dtype_of(dtype)
    if is_float(dtype):
        return rng.standard_normal(shape).astype(np.float32).astype(dtype)
    if dtype == np.bool_:
        return rng.random(shape) < 0.5
    limits = np.iinfo(dtype)
    return rng.integers(max(limits.min, -30000), min(limits.max, 30000), shape, endpoint=True).astype(dtype)


def halves(rng, *shapes):
    return [sample(rng, shape, "float16") for shape in shapes]


def wide(array):
    return np.asarray(array).astype(np.float64)


def softmax(x):
    weights = np.exp(x - x.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def attention(q, k, v, causal):
    """Tensors are (batch, heads, length, dim). The last query sees the last key."""
    scores = wide(q) @ wide(k).swapaxes(-1, -2) / np.sqrt(q.shape[-1])
    if causal:
        queries, keys = scores.shape[-2:]
        scores = np.where(np.tri(queries, keys, keys - queries, dtype=bool), scores, -np.inf)
    return softmax(scores) @ wide(v)


def assert_close(actual, expected, tolerance=None):
    """Holds every element to `tolerance` of its own size plus the typical size. Integers and fp8 must be equal."""
    assert actual.shape == np.shape(expected)
    if tolerance is None:
        tolerance = TOLERANCES.get(actual.dtype.name, 0)
    if not is_float(actual.dtype):
        np.testing.assert_array_equal(actual, expected)
        return
    expected = wide(expected)
    finite = expected[np.isfinite(expected)]
    typical = np.sqrt(np.mean(finite**2)) if finite.size else 0
    np.testing.assert_allclose(wide(actual), expected, rtol=tolerance, atol=tolerance * typical)
