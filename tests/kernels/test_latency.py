"""Loads start early, travel in vectors and lose their guards only where the results stay the same."""

import re

import numpy as np
import pytest
from kernels.numerics import sample, wide

FILE = "tests/kernels/programs/latency.py"
NO_TILE_LEVEL = ["sim_80", "sim_90a", "gpu_90a"]


@pytest.fixture
def printed(analyze):
    """The output of `show`, or the thread IR of the first variant."""

    def call(command, kernel, *flags, **values):
        given = [word for name, value in values.items() for word in ("-D", f"{name}={value}")]
        own = ["--no-ptxas"] if command == "show" else ["--pass", "clean-up"]
        return " ".join(analyze(command, FILE, "--kernel", kernel, *own, *given, *flags).out.split())

    return call


def order_of_copies(ir):
    """A `c` for each group of asynchronous copies, and for each wait the number of groups that it leaves."""
    return "".join(left or "c" for left in re.findall(r"thread\.(?:commit copies|wait copies (\d+))", ir))


@pytest.mark.parametrize("twist", ["", "reused", "looked_up"])
def test_two_loads_in_a_trip(check, rng, twist):
    a, b = rng.integers(-4, 5, (2, 4, 16, 64)).astype(np.float32)
    picks = np.array([2, -1, 0, 3, 3], np.int32)
    expected = sum(
        (a[pick] - a[pick].max(1, keepdims=True)) * b[picks[0] if twist == "looked_up" else pick]
        for pick in picks[picks >= 0]
    )
    check("latency:two_loads", [a.reshape(64, 64), b.reshape(64, 64), picks], expected.T, twist=repr(twist))


@pytest.mark.parametrize(("twist", "order"), [("", "cc10"), ("reused", "c0c0"), ("looked_up", "c0c0")])
def test_a_load_starts_with_the_one_before_if_it_can(printed, twist, order):
    assert order_of_copies(printed("ir", "two_loads", N=64, S=5, twist=repr(twist))) == order


def test_early_loads_can_be_switched_off(printed):
    assert order_of_copies(printed("ir", "two_loads", "--schedule", "early-loads=0", N=64, S=5)) == "c0c0"


def test_no_load_starts_early_at_the_cost_of_shared_memory(check, printed, rng):
    a, b = sample(rng, (64, 64)), sample(rng, (64, 64))
    check("latency:in_turn", [a, b], a + b.T)
    assert order_of_copies(printed("ir", "in_turn")) == "c0c0"


@pytest.mark.parametrize("check", NO_TILE_LEVEL, indirect=True)
@pytest.mark.parametrize(
    ("rows", "stages", "twist"), [(20, 2, ""), (64, 2, ""), (150, 2, ""), (150, 3, ""), (96, 2, "written")]
)
def test_tiles_that_are_loaded_ahead(check, rng, rows, stages, twist):
    x, scale = sample(rng, (rows, 32), "bfloat16"), sample(rng, (32, 32))
    held = x.astype(np.float32) + np.float32(1 / 1024 if twist else 0)
    expected = (held + held[:, ::-1]) * np.tile(scale.T, (5, 1))[:rows]
    check("latency:scaled_tiles", [x, scale], expected, "--schedule", "early-loads=1", stages=stages, twist=repr(twist))


@pytest.mark.parametrize(("flags", "order"), [([], "cc10c"), (["--schedule", "early-loads=1"], "cc21c")])
def test_a_slot_of_two_is_refilled_early_if_that_is_asked(printed, flags, order):
    assert order_of_copies(printed("ir", "scaled_tiles", *flags, N=128)) == order


def test_a_tile_is_narrowed_unless_it_holds_wider_numbers(printed):
    note = "`x` holds bfloat16"
    assert note in printed("show", "scaled_tiles", N=128)
    assert note not in printed("show", "scaled_tiles", N=128, twist="'written'")
    assert note not in printed("show", "scaled_tiles", "--schedule", "resize=0", N=128)


@pytest.mark.parametrize("check", NO_TILE_LEVEL, indirect=True)
@pytest.mark.parametrize(("start", "width", "size"), [(0, 24, 16), (-16, 24, 16), (0, 20, 8), (2, 24, 4), (0, 25, 2)])
def test_vectors_reach_through_quotients_and_remainders(check, printed, rng, start, width, size):
    x = sample(rng, (40, width), "float16")
    expected = np.pad(x.reshape(-1), (16, 256))[16 + start :][:1024]
    check("latency:flat_rows", [x], expected, start=start, width=width)
    assert f"ld.global, {size} B" in printed("show", "flat_rows", start=start, width=width)


def test_trips_that_wrap_round_to_an_element_stay_in_order(check, rng):
    x, y = (rng.integers(-9, 10, (32, width)).astype(np.float32) for width in (16, 2))
    check("latency:wrapping_sums", [x, y], {"Y": y + x.reshape(32, 8, 2).sum(1)})


@pytest.mark.parametrize("check", ["sim_90a", "gpu_90a"], indirect=True)
@pytest.mark.parametrize("values", [{}, {"more_blocks": 1}, {"more_trips": 1}, {"shift": 1}, {"shift": -1}], ids=str)
def test_counters_that_end_with_a_dynamic_size_need_no_guard(check, printed, rng, values):
    x = rng.integers(-9, 10, (3, 5, 32)).astype(np.float32)
    kept = {1: x[:, 1:], -1: x[:, :-1]}.get(values.get("shift"), x)
    check("latency:counted", [x], kept.sum(1), **values)
    assert ("cmpi ult" in printed("ir", "counted", **values)) == bool(values)


@pytest.mark.parametrize("check", NO_TILE_LEVEL, indirect=True)
@pytest.mark.parametrize(
    ("channels", "stride", "flags"),
    [
        (64, 1, []),
        (24, 2, []),
        (24, 1, ["--schedule", "gathers=1"]),
        (24, 1, ["--schedule", "persistent=1"]),
        (6, 1, []),
    ],
    ids=str,
)
def test_a_window_that_is_no_box(check, rng, channels, stride, flags):
    image, weights = sample(rng, (2, 7, 5, channels), "float16"), sample(rng, (9 * channels, 16), "float16")
    padded = np.pad(wide(image), [(0, 0), (1, 1), (1, 1), (0, 0)])
    taps = [padded[:, i : i + 7 : stride, j : j + 5 : stride] for i in range(3) for j in range(3)]
    expected = np.concatenate(taps, 3).reshape(-1, 9 * channels) @ wide(weights)
    check("latency:convolution", [image, weights], expected, *flags, stride=stride)


def test_such_a_window_is_gathered_ahead_into_the_authors_tiles(printed):
    shown = printed("show", "convolution", B=32, H=28, W=28, C=256, F=256, rows=128, threads=256, stages=3)
    assert "gathered ahead by 2 producer warps" in shown
    assert "tiles of" not in shown


@pytest.mark.parametrize("check", NO_TILE_LEVEL, indirect=True)
@pytest.mark.parametrize(("trips", "twist"), [(0, ""), (1, ""), (4, ""), (4, "walked")])
def test_a_fragment_may_be_loaded_a_trip_ahead(check, rng, trips, twist):
    q, k = (rng.integers(-2, 3, (rows, 32)).astype(np.float16) for rows in (64, 120))
    mask = rng.integers(0, 2, 120).astype(np.uint8)
    expected = (wide(q) @ wide(k).T * mask)[:, : 32 * trips] @ wide(k)[: 32 * trips]
    check("latency:masked_chain", [q, k, mask, np.array([trips], np.int32)], expected, twist=repr(twist))


def test_but_not_from_a_place_that_the_trip_assigns(printed):
    assert "loaded a trip ahead" in printed("show", "masked_chain", N=120)
    assert "loaded a trip ahead" not in printed("show", "masked_chain", N=120, twist="'walked'")


@pytest.mark.parametrize("step", [32, 16, 0])
def test_a_store_must_land_only_if_the_next_may_overwrite_it(check, printed, rng, step):
    x, y = sample(rng, (128, 64)), sample(rng, (128, 64))
    expected = y.copy()
    for trip in range(4):
        expected[trip * step :][:32] = x[trip * 32 :][:32]
    check("latency:stored_in_a_loop", [x, y], {"Y": expected}, step=step)
    assert ("landed" in printed("ir", "stored_in_a_loop", step=step)) == (step < 32)


def test_a_table_of_any_length_takes_the_one_variant(check, analyze, rng):
    x, picks = rng.integers(-9, 10, (16, 64)).astype(np.float32), rng.integers(0, 16, (2, 7)).astype(np.int32)
    check("latency:picked_rows", [x, picks], x[picks].sum(1))
    assert "_general" not in analyze("ir", FILE, "--kernel", "picked_rows", "--pass", "cuda").out


def test_a_product_of_tfloat32s_is_fused_into_a_sum(run):
    x = np.full(64, 1 + 2.0**-10, np.float32)
    results = run("latency:squares", [x, np.zeros_like(x), np.zeros_like(x)], "--on", "sim").arrays
    np.testing.assert_array_equal(results["Sum"], x * x)
    np.testing.assert_array_equal(results["Alone"], np.float32(1 + 2.0**-9))


def test_no_load_passes_a_store_to_its_tensor(check, rng):
    a, b = rng.integers(-9, 10, (2, 32, 64)).astype(np.float32)
    check("latency:read_back", [a, b], {"B": a[::-1] + 1, "out0": a * (a[::-1, ::-1] + 1)})


@pytest.mark.parametrize("check", ["sim_90a", "gpu_90a"], indirect=True)
def test_serial_loops_that_load_much_are_pipelined(check, printed, rng):
    x = rng.integers(-9, 10, (96, 16, 1024)).astype(np.float32)
    check("latency:scaled_by_sums", [x], x * x.sum(1, keepdims=True)[..., ::-1])
    assert printed("show", "scaled_by_sums", N=96).count("4 stages, loads run 3 trips ahead") == 2
    assert "stages" not in printed("show", "scaled_by_sums", N=8)
