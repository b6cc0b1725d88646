import itertools

import numpy as np
import pytest
from kernels.numerics import sample, wide


@pytest.mark.parametrize("threads", [32, 256])
def test_tree_sum(check, rng, threads):
    x = sample(rng, (3, threads))
    check("by_hand:tree_sum", [x], wide(x).sum(axis=1), threads=threads)


def test_read_and_write_in_one_statement(check, rng):
    x = sample(rng, 96, "int32")
    check("by_hand:rotate", [x], np.roll(x, -35)[::-1] + 5)


def test_block_of_two_axes(check, rng):
    a, b = sample(rng, (20, 40)), sample(rng, (40, 30))
    check("by_hand:naive_matmul", [a, b], wide(a) @ wide(b))


def test_atomics_in_shared_and_global_memory(check, rng):
    x = sample(rng, 1300, "uint8")
    check("by_hand:histogram", [x, np.ones(37, np.int32)], {"Counts": np.bincount(x % 37) + 1})


def test_an_atomic_spreads_one_element_over_a_slice(check):
    y = np.tile(np.arange(20, dtype=np.int32), (3, 1))
    expected = y.copy()
    expected[0, 2:18] += 3
    expected[1, 2:18] = np.maximum(y[1, 2:18], 9)
    expected[2] = np.minimum(y[2], 6)
    check("by_hand:raise_floor", [np.int32([99, 3, 9, 5]), y], {"Y": expected})


def test_a_fragment_takes_the_shape_of_the_loops_that_outgrow_it(check, rng):
    x = sample(rng, 64)
    check("by_hand:outgrown", [x], x * 2 + 1)


def test_an_outgrown_fragment_is_a_warning(analyze):
    said = analyze("check", "--no-ptxas", "tests/kernels/programs/by_hand.py", "--kernel", "outgrown").out
    assert "warning[out-of-bounds] `held` is (8,), but every loop that uses it covers (64,)" in said


def test_a_local_source_updates_each_element_once(check):
    check("by_hand:add_locals", [np.int32([3, 5]), np.zeros((33, 2), np.int32)], {"Y": np.tile([3, 5], (33, 1))})


def test_copysign_keeps_the_payload_of_a_nan(check):
    inputs = [np.uint16([0x7F81, 0xFFC1, 0x0001, 0x3F80]), np.float64([-1, 0, -0.0, -1e-300])]
    check("by_hand:take_signs", inputs, np.uint16([0xFF81, 0x7FC1, 0x8001, 0xBF80]))


def test_the_negative_lanes_of_an_index_count_from_the_end(check, rng):
    x = sample(rng, 16)
    check("by_hand:windows_around_the_start", [x], x[np.arange(4)[:, None] + np.arange(-2, 2)])


def test_divergent_while(check):
    def steps(value):
        return 0 if value <= 1 else 1 + steps(3 * value + 1 if value % 2 else value // 2)

    check("by_hand:collatz", [np.arange(100, dtype=np.int32)], [steps(value) for value in range(100)])


def test_divergent_trip_counts(check, rng):
    x, starts = sample(rng, 200), np.sort(rng.integers(0, 200, 75)).astype(np.int32)
    check("by_hand:segment_sums", [x, starts], [wide(x[low:high]).sum() for low, high in itertools.pairwise(starts)])


def test_private_arrays_and_macros(check, rng):
    x = sample(rng, (70, 8), "float16")
    check("by_hand:sort_rows", [x], np.sort(x, axis=1), tolerance=0)


def test_shared_memory_that_is_reused(check, rng):
    expected = x = sample(rng, (32, 32))
    for _ in range(9):
        expected = np.rot90(expected) + np.arange(32)[:, None]
    check("by_hand:three_phases", [x], expected)


@pytest.mark.parametrize(("width", "dtype"), [(32, "int64"), (8, "float16")])
@pytest.mark.parametrize(
    ("how", "operand", "source"),
    [
        ("shfl_sync", 11, lambda lane, width: np.full_like(lane, 11 % width)),
        ("shfl_xor", 5, lambda lane, width: lane ^ 5),
        ("shfl_up", 3, lambda lane, width: np.where(lane >= 3, lane - 3, lane)),
        ("shfl_down", 3, lambda lane, width: np.where(lane + 3 < width, lane + 3, lane)),
    ],
)
def test_shuffles(check, rng, how, operand, source, width, dtype):
    x = sample(rng, 64, dtype)
    expected = x.reshape(-1, width)[:, source(np.arange(width), width)].ravel()
    check("by_hand:exchange", [x], expected, tolerance=0, how=f"T.{how}", operand=operand, width=width, dtype=dtype)


@pytest.mark.parametrize("columns", [256, 250, 201])
def test_each_thread_moves_its_own_run(check, rng, columns):
    x = sample(rng, (6, columns), "float16")
    check("by_hand:normalize_by_warps", [x], wide(x) / np.sqrt((wide(x) ** 2).mean(axis=1, keepdims=True) + 1e-6))


def test_a_threads_own_run_is_one_access(analyze):
    arguments = ["--kernel", "normalize_by_warps", "-D", "M=8", "-D", "N=256", "--no-ptxas"]
    shown = analyze("show", "tests/kernels/programs/by_hand.py", *arguments).out
    assert "ld.global, 16 B" in shown
    assert "st.global, 16 B" in shown


def test_trips_that_depend_on_each_other(check, rng):
    x = sample(rng, (32, 12), "int32")
    check("by_hand:running_sum_in_place", [x], {"X": x.reshape(32, 3, 4).cumsum(axis=1).reshape(32, 12)})


@pytest.mark.parametrize("in_place", [False, True])
def test_loop_with_one_slot_read_as_a_matrix(check, rng, in_place):
    x = sample(rng, (8, 4), "int32")
    check("by_hand:one_matrix", [x], x + np.outer(range(8), range(4)), in_place=in_place)
