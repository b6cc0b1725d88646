"""The compiler's own tiles and stages give the author's results to the bit, and are taken only where they would."""

import re
from pathlib import Path

import numpy as np
import pytest
from kernels.numerics import attention, sample, wide

PROGRAM = Path(__file__).parent / "programs/resizing.py"


def schedule(**settings):
    return [word for name, value in settings.items() for word in ("--schedule", f"{name.replace('_', '-')}={value}")]


@pytest.fixture
def shown(notes):
    return lambda kernel, *flags, file=PROGRAM, **values: notes(file, "--kernel", kernel, *flags, **values)


def tiles_in(text):
    found = re.search(r"tiles of (\d+)x(\d+)x(\d+) on", text)
    return found and tuple(map(int, found.groups()))


@pytest.fixture
def product(run, shown, rng):
    """Gives the tiles that were used, once the results are seen to be those of the author's."""

    def call(m, n, k, flags, **values):
        inputs = [sample(rng, (m, k), "float16"), sample(rng, (k, n), "float16"), sample(rng, n)]
        own, resized = (run("resizing:product", inputs, "--on", "sim", *each, **values) for each in ([], flags))
        assert "data-race" not in resized.err
        np.testing.assert_array_equal(resized.arrays["out0"], own.arrays["out0"])
        sizes = {} if values.get("dynamic") else {"M": m, "N": n, "K": k}
        return tiles_in(shown("product", *flags, **values, **sizes))

    return call


@pytest.mark.parametrize("sizes", [(128, 256, 128), (130, 136, 72), (70, 72, 200)])
@pytest.mark.parametrize("values", [{}, {"twist": "'triangle'"}, {"dynamic": True}], ids=str)
def test_joined_blocks_and_trips(product, sizes, values):
    assert product(*sizes, schedule(tile_m=128, tile_n=128, tile_k=64), **values) == (128, 128, 64)


@pytest.mark.parametrize("twist", ["", "triangle", "own_column", "block", "loop", "decay"])
def test_halved_blocks(product, twist):
    flags = schedule(tile_m=64, tile_n=64, tile_k=32)
    assert product(130, 200, 64, flags, twist=repr(twist), tile=(128, 128, 32)) == (64, 64, 32)


@pytest.mark.parametrize("twist", ["peak", "own_column", "block"])
def test_columns_that_know_their_block_are_not_joined(product, twist):
    assert product(128, 128, 64, schedule(tile_n=128, tile_k=32), twist=repr(twist)) is None
    assert product(128, 128, 64, schedule(tile_m=128, tile_n=64, tile_k=32), twist=repr(twist)) == (128, 64, 32)


def test_a_reduced_axis_is_not_halved(product):
    assert product(64, 128, 64, schedule(tile_n=64, tile_k=32), twist="'peak'", tile=(64, 128, 32)) is None


def test_a_block_whose_result_may_overlap_its_operand_is_not_halved(shown):
    """One half could overwrite what the other has yet to read."""
    text = shown("product", *schedule(tile_n=64, tile_k=32), twist="'overlap'", tile=(64, 128, 32), M=64, N=128, K=64)
    assert tiles_in(text) is None
    assert "the kernel also writes `A`" in text


@pytest.mark.parametrize(("twist", "k"), [("decay", 128), ("short", 128), ("loop", 96)])
def test_trips_that_differ_when_joined_are_not(product, twist, k):
    assert product(64, 64, k, schedule(tile_m=64, tile_n=64, tile_k=64), twist=repr(twist)) is None


def test_atomic_sums(check, shown, rng):
    a, b, c = sample(rng, (128, 256), "float16"), sample(rng, (256, 128), "float16"), sample(rng, (128, 128))
    flags = schedule(tile_m=128, tile_n=128, tile_k=64)
    check("resizing:split_depth", [a, b, c], {"C": c + wide(a) @ wide(b)}, *flags)
    assert tiles_in(shown("split_depth", *flags, M=128, N=128, K=256)) == (128, 128, 64)


def test_packed_weights(check, shown, rng):
    w, x = sample(rng, (128, 64), "uint8"), sample(rng, (64, 128), "float16")
    flags = schedule(tile_m=128, tile_n=64, tile_k=64)
    check("resizing:nibbles", [w, x], np.stack([w & 15, w >> 4], 2).reshape(128, 128) @ wide(x).T, *flags)
    assert tiles_in(shown("nibbles", *flags, M=128, N=64, K=128)) == (128, 64, 64)


@pytest.mark.parametrize("causal", [False, True])
def test_attention_with_half_the_rows(check, shown, rng, causal):
    q, k, v = (sample(rng, (1, 1, 200, 64), "float16") for _ in range(3))
    values = {"batch": 1, "heads": 1, "length": 200, "dim": 64, "causal": causal}
    check("examples/flash_attention.py", [q, k, v], attention(q, k, v, causal), *schedule(tile_m=64), **values)
    few_blocks = values | {"heads": 16}
    assert "tiles of 64 rows" in shown("flash_attention", file="examples/flash_attention.py", **few_blocks)


@pytest.mark.parametrize(("height", "width", "is_box"), [(2, 64, True), (8, 16, True), (6, 16, False), (5, 12, False)])
def test_a_window_of_whole_image_rows_is_a_box(check, shown, rng, height, width, is_box):
    image, weights = sample(rng, (2, height, width, 32), "float16"), sample(rng, (288, 16), "float16")
    padded = np.pad(wide(image), [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = np.concatenate([padded[:, i : i + height, j : j + width] for i in range(3) for j in range(3)], 3)
    check("resizing:window", [image, weights], windows.reshape(-1, 288) @ wide(weights))
    assert ("TMA load, 1 box of 64x32" in shown("window", H=height, W=width, C=32, F=16)) == is_box


def test_a_loop_that_loads_a_box_runs_ahead(shown):
    assert "TMA load, 1 box of 32x64" in shown("product", M=64, N=64, K=64, twist="'loop'")


@pytest.mark.parametrize(
    ("size", "tile", "chosen"),
    [(4096, (128, 128, 32), (128, 256, 64)), (1024, (128, 128, 32), (128, 64, 64)), (4096, (128, 256, 64), None)],
)
def test_choices(shown, size, tile, chosen):
    values = {"M": size, "N": size, "K": size, "tile": tile, "threads": tile[1], "stages": 3}
    found = tiles_in(shown("product", **values))
    assert (found and sorted(found)) == (chosen and sorted(chosen))
    assert tiles_in(shown("product", *schedule(resize=0), **values)) is None


def test_small_problems_keep_their_tiles(shown):
    assert "the source has" not in (text := shown("product", M=256, N=256, K=256))
    assert tiles_in(text) is None


def test_few_blocks_get_more_stages(shown):
    values = {"M": 512, "N": 256, "K": 1024, "twist": "'decay'"}
    assert "8 stages, filled by a producer warp" in shown("product", **values)
    assert "2 stages, filled by a producer warp" in shown("product", *schedule(stages=2), **values)


@pytest.mark.parametrize("m", [70, 1100])
def test_dynamic_sizes_take_joined_blocks_only_if_there_are_many(run, rng, m):
    n = 2100 // 8 * 8 if m > 100 else 72
    a, b, bias = sample(rng, (m, 16), "float16"), sample(rng, (16, n), "float16"), sample(rng, n)
    result = run("resizing:product", [a, b, bias], "--on", "sim", dynamic=True)
    np.testing.assert_allclose(result.arrays["out0"], wide(a) @ wide(b) + bias, atol=1e-4)


def test_what_overflows_as_written_is_still_an_error(analyze):
    values = ["-DM=1024", "-DN=1024", "-DK=4096", "-Dtile=(128,128,128)", "-Dstages=4"]
    assert (
        "shared-memory-limit"
        in (result := analyze("check", PROGRAM, "--kernel", "product", *values, expect=1)).out + result.err
    )


def test_a_tile_that_overhangs_by_half_is_trimmed(product, shown):
    flags, values = schedule(tile_m=64, tile_n=64, tile_k=32), {"tile": (64, 128, 32)}
    assert product(128, 56, 64, flags, **values) == (64, 64, 32)
    assert "grid (1, 2)" in shown("product", *flags, M=128, N=56, K=64, **values)
    assert "grid (2, 2)" in shown("product", *flags, M=128, N=72, K=64, **values)


@pytest.mark.parametrize("k", [32, 224])
@pytest.mark.parametrize("twist", ["", "again"])
def test_a_pipeline_by_hand_gets_its_stages(run, shown, rng, k, twist):
    a, b = sample(rng, (64, k), "float16"), sample(rng, (k, 128), "float16")
    expected = wide(a) @ wide(b) + (wide(a[:, -32:]) @ wide(b[-32:]) if twist else 0)
    result = run("resizing:one_slot", [a, b], "--on", "sim", twist=repr(twist))
    np.testing.assert_allclose(result.arrays["out0"], expected, atol=1e-3)
    text = shown("one_slot", M=64, N=128, K=k, twist=repr(twist))
    assert k == 32 or ("3 stages, filled by your loading role" in text) == (not twist)


def test_fp8_tiles_that_use_mma_stay_so(shown):
    values = {"file": "examples/matmul/fp8.py", "tile_n": 64, "threads": 128}
    assert tiles_in(shown("gemm", tile_m=64, **values))
    assert tiles_in(shown("gemm", tile_m=32, **values)) is None
