import numpy as np
import pytest
from kernels.numerics import sample, softmax, wide

REFERENCES = {
    "sum": np.sum,
    "max": np.max,
    "min": np.min,
    "absmax": lambda x, axis: np.abs(x).max(axis),
    "abssum": lambda x, axis: np.abs(x).sum(axis),
}


@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize(
    ("shape", "threads"),
    [((64, 64), 128), ((1, 1024), 256), ((3, 100), 96), ((200, 5), 64), ((4, 4), 128), ((24, 192), 384)],
    ids=lambda value: str(value).replace(", ", "x").strip("()"),
)
def test_sum_counts_each_element_and_the_old_value_once(check, rng, shape, threads, dim):
    x = sample(rng, (2, *shape))
    check("reductions:reduce", [x], wide(x).sum(axis=dim + 1) + 10, dim=dim, threads=threads, start=10)


@pytest.mark.parametrize(
    ("how", "dtype", "dim"),
    [
        ("max", "float32", 1),
        ("max", "bfloat16", 0),
        ("max", "int32", 1),
        ("max", "uint8", 1),
        ("min", "float16", 1),
        ("min", "int8", 0),
        ("absmax", "float16", 1),
        ("abssum", "float32", 0),
        ("sum", "int64", 1),
        ("sum", "float64", 1),
    ],
)
def test_combiners(check, rng, how, dtype, dim):
    x = sample(rng, (2, 10, 75), dtype)
    # Padding that took part would be a zero, and would win.
    if how in ("max", "min") and dtype not in ("uint8", "int8"):
        x = (np.abs(wide(x)) * (-1 if how == "max" else 1)).astype(x.dtype)
    expected = REFERENCES[how](wide(x), axis=dim + 1)
    check("reductions:reduce", [x], expected, how=f"T.reduce_{how}", dtype=f"T.{dtype}", dim=dim)


def test_maximum_skips_nan(check, rng):
    x = sample(rng, (1, 8, 64))
    x[0, :, ::5] = np.nan
    check("reductions:reduce", [x], np.nanmax(x, axis=2), how="T.reduce_max")


@pytest.mark.parametrize(("source", "dest"), [("shared", "fragment"), ("fragment", "shared"), ("shared", "shared")])
def test_shared_operands(check, rng, source, dest):
    x = sample(rng, (2, 12, 80))
    check(
        "reductions:reduce", [x], wide(x).sum(axis=2) + 1, source=f"T.alloc_{source}", dest=f"T.alloc_{dest}", start=1
    )


@pytest.mark.parametrize("dim", [0, 1, 2])
def test_three_axes(check, rng, dim):
    x = sample(rng, (6, 8, 20))
    check("reductions:reduce_cube", [x], wide(x).sum(axis=dim), dim=dim)


@pytest.mark.parametrize("shape", [(32, 64), (7, 45)], ids=str)
def test_both_axes_of_one_fragment(check, rng, shape):
    x = sample(rng, shape)
    check("reductions:center_both_ways", [x], x - x.mean(1, keepdims=True) - x.mean(0) + x.mean())


@pytest.mark.parametrize(
    ("shape", "rows", "dtype"), [((10, 1024), 4, "float16"), ((5, 200), 2, "bfloat16"), ((40, 33), 32, "float32")]
)
def test_layer_norm(check, rng, shape, rows, dtype):
    inputs = [sample(rng, size, dtype) for size in (shape, shape[1], shape[1])]
    x, gamma, beta = map(wide, inputs)
    expected = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * gamma + beta
    check("reductions:layer_norm", inputs, expected, rows=rows, dtype=f"T.{dtype}")


@pytest.mark.parametrize(("shape", "stages"), [((16, 640), 2), ((11, 333), 3), ((3, 50), 0)])
def test_online_softmax(check, rng, shape, stages):
    x = sample(rng, shape) * 3
    check("reductions:online_softmax", [x], softmax(wide(x)), stages=stages)


@pytest.mark.parametrize(
    ("dim", "reverse", "where"), [(0, False, "shared"), (1, True, "shared"), (1, False, "fragment")]
)
def test_running_sum(check, rng, dim, reverse, where):
    x = sample(rng, (37, 70))
    expected = np.flip(np.flip(wide(x), dim).cumsum(dim), dim) if reverse else wide(x).cumsum(dim)
    check("reductions:running_sum", [x], expected, dim=dim, reverse=reverse, where=f"T.alloc_{where}")


def test_top_two(check, rng):
    x = sample(rng, (20, 96))
    check("reductions:top_two", [x], np.argsort(-x, axis=1)[:, :2])


def test_two_launches(check, rng):
    x = sample(rng, 3000) + 1
    check("reductions:total", [x], [wide(x).sum()])


@pytest.mark.parametrize(("shape", "group", "threads"), [((16, 256), 32, 128), ((6, 60), 12, 96), ((1, 128), 128, 32)])
def test_reshaped_fragments(check, rng, shape, group, threads):
    x = sample(rng, shape)
    groups = wide(x).reshape(-1, group)
    peaks = np.abs(groups).max(axis=1)
    expected = {"out0": (groups / peaks[:, None]).reshape(shape), "out1": peaks}
    check("reductions:scale_groups", [x], expected, group=group, threads=threads)
