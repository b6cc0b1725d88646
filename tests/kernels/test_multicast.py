"""Blocks are paired only where both load a tile on the same trips, and pairs give the program's result."""

import re

import numpy as np
import pytest
from kernels.numerics import attention, sample, wide

PROGRAM = "tests/kernels/programs/multicast.py"
MULTICAST = ["--schedule", "multicast=1"]
ON_HOPPER = pytest.mark.parametrize("check", ["sim_90a", "gpu_90a"], indirect=True)


@pytest.fixture
def shown(notes):
    return lambda kernel, *flags, **values: notes(PROGRAM, "--kernel", kernel, *flags, **values)


@ON_HOPPER
@pytest.mark.parametrize(
    ("sizes", "columns", "stages", "note"),
    [
        ((128, 128, 160), 128, 3, "clusters of 2 blocks along y"),
        ((100, 200, 72), 128, 1, "clusters of 2 blocks along y"),
        ((192, 64, 96), 32, 2, "clusters of 2 blocks along x"),
        ((192, 192, 64), 64, 2, "may be odd"),
    ],
)
def test_products(check, shown, rng, sizes, columns, stages, note):
    m, n, k = sizes
    a, b = (rng.integers(-3, 4, shape).astype(np.float16) for shape in ((m, k), (k, n)))
    check("multicast:product", [a, b], wide(a) @ wide(b), *MULTICAST, tolerance=0, columns=columns, stages=stages)
    assert note in shown("product", *MULTICAST, M=m, N=n, K=k, columns=columns)


@ON_HOPPER
@pytest.mark.parametrize("sms", [1, 5])
def test_persistent_pairs_take_each_tile_once(check, rng, sms):
    a, b = (rng.integers(-3, 4, shape).astype(np.float16) for shape in ((384, 96), (96, 384)))
    choices = [part for choice in ("persistent=1", "blocks-per-sm=1") for part in ("--schedule", choice)]
    check("multicast:product", [a, b], wide(a) @ wide(b), *MULTICAST, *choices, "--sms", sms, tolerance=0, columns=128)


@ON_HOPPER
@pytest.mark.parametrize(
    ("case", "tiles_of", "is_paired"),
    [
        ("alike", lambda x: range(5), True),
        ("groups", lambda x: range(x // 2, x // 2 + 5), True),
        ("trips of pairs", lambda x: range(x // 2 * 3), True),
        ("odd groups", lambda x: range(x // 3, x // 3 + 5), False),
        ("trips", lambda x: range(x + 1), False),
        ("variable", lambda x: range(x == 1, 5 + (x == 1)), False),
        ("written", lambda x: range(5), False),
    ],
)
def test_only_blocks_that_load_alike_are_paired(check, shown, rng, case, tiles_of, is_paired):
    x = rng.integers(-9, 10, (128, 64)).astype(np.float32)
    tiles = x[:, :32].reshape(8, 16, 32)
    expected = [tiles[list(tiles_of(block))].sum(0) + 5 * block * (case == "written") for block in range(4)]
    check("multicast:sums", [x], np.stack(expected), *MULTICAST, tolerance=0, case=repr(case))
    text = shown("sums", *MULTICAST, case=repr(case))
    assert ("clusters of 2 blocks" if is_paired else "no two neighbouring blocks load the same tiles") in text


@ON_HOPPER
@pytest.mark.parametrize("flags", [[], MULTICAST])
def test_no_producer_is_added_that_would_miss_a_cluster_barrier(check, rng, flags):
    x = rng.integers(-9, 10, (128, 64)).astype(np.float32)
    expected = np.stack([x[:80, :32].reshape(5, 16, 32).sum(0)] * 4)
    check("multicast:sums", [x], expected, *flags, tolerance=0, case=repr("cluster barrier"))


@ON_HOPPER
def test_overlapped_attention_shares_keys_and_values(check, analyze, rng):
    q, k, v = (sample(rng, (1, 1, 256, 64), "float16") for _ in range(3))
    sizes = {"batch": 1, "heads": 1, "length": 256, "dim": 64}
    check("examples/flash_attention.py", [q, k, v], attention(q, k, v, False), *MULTICAST, **sizes)
    words = [f"-D{name}={size}" for name, size in sizes.items()]
    assert "clusters of 2" in analyze("show", "examples/flash_attention.py", "--no-ptxas", *words, *MULTICAST).out


def test_it_is_only_for_hopper(shown):
    assert "only on sm_90a" in shown("product", *MULTICAST, "--target", "sm_100a", M=128, N=128, K=128)


@pytest.mark.parametrize(
    ("example", "flags", "is_paired"),
    [
        ("flash_attention", [], True),
        ("flash_attention", ["--schedule", "multicast=0"], False),
        ("flash_attention", ["-Dcausal=True"], False),
        ("flash_attention", ["-Dbatch=1", "-Dheads=4"], False),
        ("gemm", ["-DM=8192", "-DN=8192", "-DK=8192"], False),
    ],
)
def test_by_default_only_long_loops_with_other_work_are_paired(analyze, example, flags, is_paired):
    text = analyze("show", f"examples/{example}.py", "--no-ptxas", *flags).out
    assert ("clusters of 2" in text, "no multicast" in text) == (is_paired, False)


def test_a_release_reaches_the_peer_without_a_fence(analyze):
    cuda = analyze("ir", PROGRAM, "--kernel", "sums", *MULTICAST, "--pass", "cuda").out.partition('extern "C"')[2]
    assert "tw::releaseToPeer(" in cuda
    assert not re.search("peerArrive|mbarrierWaitForPeers", cuda)
