import numpy as np
import pytest
from kernels.numerics import sample, wide

hopper = pytest.mark.parametrize("check", ["tile", "sim_90a", "gpu_90a"], indirect=True)
simulators = pytest.mark.parametrize("on", ["tile", "sim"])


@hopper
@pytest.mark.parametrize(
    "values",
    [{}, {"producers": 32, "stages": 3}, {"asynchronous": True, "moves_registers": True}],
    ids=["group", "warp", "asynchronous"],
)
def test_producer_and_consumer(check, rng, values):
    a, b = sample(rng, (70, 168), "float16"), sample(rng, (168, 64), "float16")
    check("roles:ring_matmul", [a, b], wide(a) @ wide(b), **values)


@hopper
def test_roles_in_a_loop(check, rng):
    x = sample(rng, (5, 256))
    check("roles:roles_in_a_loop", [x], wide(x).sum(axis=0)[::-1])


@hopper
def test_fragment_outside_the_role_that_owns_it(check, rng):
    x = sample(rng, (4, 256))
    check("roles:fragment_outside_roles", [x], wide(x).sum(axis=0))


@pytest.mark.parametrize(("split", "threads"), [(128, 256), (32, 160)])
def test_reductions_in_two_roles_at_once(check, rng, split, threads):
    x = sample(rng, (3, 2, 512))
    check("roles:two_reductions", [x], np.stack([wide(x).sum(axis=2), x.max(axis=2)]), split=split, threads=threads)


def test_one_fragment_in_two_roles(check, rng):
    x = sample(rng, (2, 128))
    check("roles:one_fragment_in_two_roles", [x], x[::-1])


def test_named_barriers(check):
    x = np.arange(32, dtype=np.int32)
    check("roles:ping_pong", [x], 8 * x + 7)


@hopper
def test_arrival_after_cp_async(check, rng):
    x, rows = sample(rng, (50, 64), "float16"), rng.integers(0, 50, (3, 16)).astype(np.int32)
    check("roles:gather_rows", [x, rows], x[rows][:, ::-1])


@hopper
def test_buffers_of_one_role_avoid_a_store_of_another(check, rng):
    x = rng.integers(-9, 9, (32, 128)).astype(np.float32)
    check("roles:store_beside_a_reduction", [x], {"out0": 2 * x, "out1": x.sum().reshape(1)})


@hopper
def test_atomic_add_by_tma(check, rng):
    x = sample(rng, (3, 20, 64))
    check("roles:add_by_tma", [x, np.ones((20, 64), np.float32)], {"Total": wide(x).sum(axis=0) + 1})


@hopper
def test_a_load_may_arrive_at_its_barrier(check, rng):
    x = sample(rng, (4, 256))
    check("roles:arriving_loads", [x], x[:, ::-1])


@hopper
def test_bulk_copies(check, rng):
    x = sample(rng, (2, 3000))
    check("roles:long_runs", [x], x + 1)


@pytest.mark.parametrize("stages", [1, 3])
def test_pipelines_with_no_trips(check, rng, stages):
    a, b = sample(rng, (64, 160), "float16"), sample(rng, (160, 64), "float16")
    bounds = np.array([[0, 0], [4, 1], [2, 3], [0, -2], [0, 5]], np.int32)
    spans = [slice(32 * start, 32 * max(start, stop)) for start, stop in bounds]
    expected = np.stack([2 * wide(a[:, span]) @ wide(b[span]) for span in spans])
    check("roles:ragged_pipelines", [a, b, bounds], expected, stages=stages)


def test_a_race_between_roles_by_hand_warns(run, rng):
    x = sample(rng, 128)
    result = run("roles:late_store", [x], "--target", "sm_90a")
    assert result.err.count("warning[data-race]") == 1
    np.testing.assert_array_equal(result.arrays["out0"], x + 1)


@simulators
def test_a_deadlock_says_who_waits_where(run, rng, on):
    flags = ["--on", on, "--target", "sm_90a"]
    result = run("roles:roles_in_a_loop", [sample(rng, (2, 256))], *flags, expect=1, arrivals=129)
    assert "deadlock" in result.err
    assert "warps 0 to 3 at" in result.err
    assert "lacks 1 of 129 arrivals" in result.err


@hopper
@pytest.mark.parametrize("size", [2, 4])
def test_multicast(check, rng, size):
    a, b = sample(rng, (256, 96), "float16"), sample(rng, (96, 64), "float16")
    check("between_blocks:multicast_matmul", [a, b], wide(a) @ wide(b), size=size)


@hopper
def test_multicast_to_part_of_a_cluster(check, rng):
    x = sample(rng, (4, 16, 64), "float16")
    check("between_blocks:broadcast_tile", [x], x[[0, 1, 2, 1]], mask=0b1010)


@hopper
@pytest.mark.parametrize("with_barrier", [True, False])
def test_copy_to_a_peer(check, rng, with_barrier):
    x = sample(rng, (2, 4, 200))
    by_rank = x.reshape(2, 2, 2, 200).transpose(1, 0, 2, 3).reshape(2, 4, 200)
    expected = np.roll(by_rank, 1, axis=1).reshape(2, 2, 2, 200).transpose(1, 0, 2, 3).reshape(2, 4, 200)
    check("between_blocks:pass_to_next", [x], expected, with_barrier=with_barrier)


def test_grid_barrier(check, rng):
    x = sample(rng, (5, 64), "int32")
    check("between_blocks:rotate_across_grid", [x], {"X": np.roll(x, -3, axis=0)[:, ::-1]})


def test_block_waits_for_a_later_one(check, rng):
    x, ready = sample(rng, (6, 64), "int32"), np.zeros(6, np.int32)
    check("between_blocks:suffix_sums", [x, ready], {"X": np.cumsum(x[::-1], axis=0)[::-1], "Ready": ready + 1})


@simulators
def test_spinning_for_ever_is_a_deadlock(run, on):
    inputs = [np.zeros((2, 64), np.int32), np.zeros(2, np.int32)]
    result = run("between_blocks:suffix_sums", inputs, "--on", on, expect=1, signals=False)
    assert "thread 0 in a loop on memory that nothing changes" in result.err


def test_lanes_wait_for_each_other(check):
    check("between_blocks:take_turns", [np.zeros(1, np.int32)], {"out0": np.arange(40)[::-1], "Turn": [40]})


def test_offsets_past_32_bits(check, rng):
    x = sample(rng, (5, 64), "int8")
    check("between_blocks:far_apart", [x], x[::-1])
