import numpy as np
import pytest
from kernels.numerics import ONE_PERSISTENT_BLOCK, halves, sample, wide

ROW, COLUMN, SQUARE = (f"T.GemmWarpPolicy.{name}" for name in ("FullRow", "FullCol", "Square"))
TRANSPOSES = [(False, False), (False, True), (True, False), (True, True)]


@pytest.fixture
def matmul(check, rng):
    def compare(m, n, k, *flags, dtype="float16", result="float32", ta=False, tb=False, **values):
        a, b = sample(rng, (m, k), dtype), sample(rng, (k, n), dtype)
        # The tensor cores ignore the low 13 bits of a float32.
        cut = [(x.view(np.int32) & ~0x1FFF).view(np.float32) if dtype == "float32" else x for x in (a, b)]
        inputs = [np.ascontiguousarray(a.T if ta else a), np.ascontiguousarray(b.T if tb else b)]
        types = {"dtype": f"T.{dtype}", "result": f"T.{result}", "fp8": "float8" in dtype}
        check("gemms:matmul", inputs, wide(cut[0]) @ wide(cut[1]), *flags, ta=ta, tb=tb, **types, **values)

    return compare


@pytest.mark.parametrize(("ta", "tb"), TRANSPOSES)
@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("float16", {}),
        ("bfloat16", {"tile": (64, 64, 64), "result": "bfloat16"}),
        ("float32", {}),
        ("int8", {"tile": (64, 64, 64), "accum": "T.int32", "result": "int32"}),
        # Hopper's fp8 tensor cores add up in fewer bits than a float32 has.
        ("float8_e4m3fn", {"tile": (64, 64, 128), "tolerance": 2e-3}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_transposes_and_dtypes(matmul, dtype, values, ta, tb):
    matmul(128, 64, 256, dtype=dtype, ta=ta, tb=tb, **values)


@pytest.mark.parametrize(
    "values",
    [
        {"dtype": "uint8", "accum": "T.int32", "result": "int32", "tb": True},
        {"dtype": "float8_e5m2", "tb": True, "tolerance": 2e-3},
        {"accum": "T.float16", "result": "float16", "tolerance": 6e-3},
        {"accum": "T.float16", "result": "float16", "tolerance": 6e-3, "tb": True, "through_shared": True},
    ],
    ids=["uint8", "e5m2", "half_accumulator", "half_accumulator_staged"],
)
def test_other_types(matmul, values):
    matmul(64, 128, 96, **values)


@pytest.mark.parametrize(
    ("tile", "threads", "policy"),
    [
        ((16, 8, 16), 32, SQUARE),
        ((16, 64, 16), 128, COLUMN),
        ((32, 32, 32), 64, ROW),
        ((48, 24, 48), 96, ROW),
        ((64, 8, 64), 128, SQUARE),
        ((64, 24, 16), 128, ROW),
        ((64, 96, 96), 128, COLUMN),
        ((64, 256, 32), 256, COLUMN),
        ((64, 64, 256), 128, SQUARE),
        ((96, 192, 32), 192, SQUARE),
        ((128, 128, 32), 128, SQUARE),
        ((128, 128, 64), 256, ROW),
        ((128, 128, 32), 512, SQUARE),
        ((192, 64, 32), 384, ROW),
        ((256, 64, 64), 256, SQUARE),
        ((128, 128, 16), 1024, SQUARE),
    ],
    ids=lambda value: str(value).split(".")[-1].replace(", ", "x").strip("()"),
)
def test_tiles(matmul, tile, threads, policy):
    m, n, k = tile
    matmul(
        m + 8,
        n + 8,
        3 * k,
        *ONE_PERSISTENT_BLOCK,
        tile=tile,
        threads=threads,
        policy=policy,
        result="float16",
        tb=threads % 256 == 0,
    )


@pytest.mark.parametrize(("stages", "steps"), [(0, 3), (1, 1), (1, 4), (2, 5), (3, 2), (3, 7), (4, 1), (4, 9)])
def test_stages(matmul, stages, steps):
    matmul(64, 128, 32 * steps, stages=stages, clears_first=stages == 3)


@pytest.mark.parametrize(
    ("m", "n", "k"), [(1, 1, 1), (65, 72, 40), (77, 51, 93), (100, 68, 36), (3, 130, 34)], ids=lambda size: str(size)
)
@pytest.mark.parametrize("flipped", [False, True])
def test_ragged(matmul, m, n, k, flipped):
    matmul(m, n, k, ta=flipped, tb=flipped, through_shared=flipped, result="float16")


@pytest.mark.parametrize(("ta", "tb"), [(False, False), (True, True)])
@pytest.mark.parametrize(("a", "b"), [(True, False), (False, True), (True, True)])
def test_fragment_operands(matmul, a, b, ta, tb):
    matmul(64, 64, 96, a_in_registers=a, b_in_registers=b, ta=ta, tb=tb)


@pytest.mark.parametrize(
    "values",
    [
        {"dtype": "float32"},
        {"dtype": "int8", "accum": "T.int32", "result": "int32"},
        {"tile": (64, 128, 32), "threads": 256, "policy": COLUMN},
    ],
    ids=["tf32", "int8", "replicated"],
)
def test_left_fragment(matmul, values):
    matmul(64, 128, 96, a_in_registers=True, tb=True, **values)


@pytest.mark.parametrize(
    "values",
    [{"result": "float16"}, {"result": "float16", "through_shared": True, "panel": 3}, {"stages": 3}],
    ids=["half", "staged", "float"],
)
def test_more_tiles_than_sms(matmul, values):
    matmul(17 * 64 - 5, 17 * 64 - 8, 48, "--schedule", "blocks-per-sm=1", tile=(64, 64, 16), **values)


@pytest.mark.parametrize(("m", "n", "k"), [(128, 64, 160), (70, 72, 40), (33, 65, 35), (5, 16, 0), (0, 8, 8)])
def test_dynamic_shapes(check, rng, m, n, k):
    a, b = halves(rng, (m, k), (k, n))
    check("gemms:dynamic", [a, b], wide(a) @ wide(b), *ONE_PERSISTENT_BLOCK)


@pytest.mark.parametrize("flags", [[], ONE_PERSISTENT_BLOCK], ids=["plain", "persistent"])
def test_trip_counts_from_data(check, rng, flags):
    steps = np.array([[0, 0], [0, 6], [2, 3], [4, 1], [1, 5]], np.int32)
    a, b = halves(rng, (320, 192), (192, 64))
    step = np.arange(192) // 32
    used = np.repeat((step >= steps[:, :1]) & (step < steps[:, 1:]), 64, axis=0)
    check("gemms:windowed", [a, b, steps], (wide(a) * used) @ wide(b), *flags)


def test_skipped_steps(check, rng):
    mask = np.array([[1, 0, 0, 1, 1, 0], [0, 0, 0, 0, 0, 0], [0, 1, 1, 1, 0, 1]], bool)
    a, b = halves(rng, (192, 192), (192, 64))
    check("gemms:block_sparse", [a, b, mask], (wide(a) * np.kron(mask, np.ones((64, 32)))) @ wide(b))


@pytest.mark.parametrize("part", [16, 64, 128])
def test_sliced_operands(check, rng, part):
    a, b = halves(rng, (64, 256), (256, 128))
    check("gemms:sliced", [a, b], wide(a) @ wide(b), part=part)


def test_own_double_buffering(check, rng):
    a, b = halves(rng, (64, 160), (160, 64))
    check("gemms:double_buffered", [a, b], wide(a) @ wide(b))


@pytest.mark.parametrize("threads", [128, 256])
def test_fused_epilogue(check, rng, threads):
    a, b, residual = halves(rng, (100, 136), (128, 136), (100, 128))
    bias = sample(rng, 128)
    c = np.maximum(wide(a) @ wide(b).T + bias, 0) + residual
    expected = {"out0": c, "out1": c.reshape(100, 2, 64).max(axis=2)}
    check("gemms:fused", [a, b, bias, residual], expected, threads=threads)


def test_two_products_of_one_operand(check, rng):
    x, gate, up = halves(rng, (70, 160), (160, 72), (160, 72))
    g = wide(x) @ wide(gate)
    check("gemms:gated", [x, gate, up], g / (1 + np.exp(-g)) * (wide(x) @ wide(up)))


@pytest.mark.parametrize("stages", [0, 2])
def test_operand_computed_in_the_pipeline(check, rng, stages):
    a, scale = halves(rng, (64, 256), 64)
    packed = sample(rng, (64, 128), "uint8")
    b = (np.stack([packed & 15, packed >> 4], axis=2).reshape(64, 256).astype(np.float16) - 8) * scale[:, None]
    check("gemms:dequantized", [a, packed, scale], wide(a) @ wide(b).T, stages=stages)


def test_operand_and_accumulator_changed_in_the_pipeline(check, rng):
    a, b = halves(rng, (64, 160), (160, 64))
    check("gemms:rescaled_in_place", [a, b], (np.maximum(wide(a), 0) * 0.5 ** (5 - np.arange(160) // 32)) @ wide(b))


def test_batched(check, rng):
    a, b = halves(rng, (3, 70, 80), (3, 80, 72))
    check("gemms:batched", [a, b], wide(a) @ wide(b))


@pytest.mark.parametrize("whole_tile", [False, True])
def test_split_k(check, rng, whole_tile):
    a, b = halves(rng, (70, 200), (200, 72))
    c = sample(rng, (70, 72))
    check("gemms:split_k", [a, b, c], {"C": c + wide(a) @ wide(b)}, whole_tile=whole_tile)


def test_pipeline_inside_a_loop(check, rng):
    a, b = halves(rng, (190, 128), (128, 192))
    check("gemms:tiles_in_a_loop", [a, b], wide(a) @ wide(b))


@pytest.mark.parametrize("offset", [3, 4, 8])
def test_unaligned_tiles(check, rng, offset):
    a, b = halves(rng, (64, 104), (96, 64))
    check("gemms:shifted", [a, b], wide(a[:, offset : offset + 96]) @ wide(b), offset=offset)


@pytest.mark.parametrize(
    ("use", "first", "second", "threads"),
    [
        ("left", ROW, ROW, 128),
        ("left", COLUMN, ROW, 128),
        ("left", SQUARE, SQUARE, 256),
        ("right", ROW, COLUMN, 128),
        ("transposed", ROW, ROW, 128),
        ("shared", COLUMN, SQUARE, 256),
    ],
    ids=lambda value: str(value).split(".")[-1],
)
def test_chained_products(check, rng, use, first, second, threads):
    a, b, d = halves(rng, (64, 32), (32, 64), (64, 64))
    p = wide(a) @ wide(b)
    expected = {"right": wide(d) @ p, "transposed": p.T @ wide(d)}.get(use, p @ wide(d))
    values = {"use": repr(use), "first": first, "second": second, "threads": threads}
    check("gemms:chained", [a, b, d], expected, tolerance=2e-3, **values)


def test_one_tile_as_both_operands(check, rng):
    (a,) = halves(rng, (100, 64))
    c = wide(a).T @ wide(a)
    check("gemms:gram", [a], {"out0": c.T + np.arange(64), "out1": c.sum(axis=0)})


def test_state_carried_through_shared_memory(check, rng):
    keys, values = halves(rng, (256, 64), (256, 64))
    chunk = np.arange(256) // 64
    expected = (wide(keys) @ wide(keys).T * (chunk[:, None] > chunk)) @ wide(values)
    check("gemms:recurrent", [keys, values], expected, tolerance=3e-3)


@pytest.mark.parametrize("stages", [1, 2, 3])
def test_one_buffer_filled_twice_a_trip(check, rng, stages):
    a, b, d = halves(rng, (64, 160), (160, 64), (160, 64))
    check("gemms:one_buffer_for_two", [a, b, d], wide(a) @ (wide(b) + wide(d)), stages=stages)


@pytest.mark.parametrize("rows", [4, 16, 40])
def test_first_rows_stored_on_every_trip(check, rng, rows):
    a, b = halves(rng, (64, 160), (160, 64))
    check("gemms:first_rows", [a, b], (wide(a) @ wide(b))[:rows], rows=rows)


@pytest.mark.parametrize(("tile", "threads", "stages"), [((16, 128, 32), 128, 2), ((32, 256, 16), 256, 4)])
def test_a_busy_gpu_does_not_refill_a_slot_that_is_being_read(run, gpu_problems, rng, tile, threads, stages):
    """Many small mma blocks on each SM delay their ldmatrix long enough for TMA to overtake one that is not fenced."""
    if problem := gpu_problems.get("sm_90a"):
        pytest.skip(problem)
    a, b = (rng.integers(-2, 3, shape).astype(np.float16) for shape in ((2500, 512), (512, 2304)))
    values = dict(zip(("tile_m", "tile_n", "tile_k"), tile, strict=True), threads=threads, stages=stages)
    product = run("examples/gemm.py", [a, b], "--on", "gpu", **values).arrays["out0"]
    assert np.array_equal(product, a.astype(np.float32) @ b.astype(np.float32))
