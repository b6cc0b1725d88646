"""Each schedule gives the program's result, is the one that `show` names, and leaves wgmma asynchronous for ptxas."""

import json

import numpy as np
import pytest
from kernels.numerics import sample, softmax, wide

PROGRAMS = "tests/kernels/programs/scheduled.py"
LATE_PRODUCT = {"order": [0, 1, 2, 4, 5, 3], "stage": [0, 0, 1, 1, 1, 2]}


def flags(*choices):
    return [part for choice in choices for part in ("--schedule", choice)]


def integers(rng, shape, dtype="float16"):
    return rng.integers(-3, 4, shape).astype(dtype)


@pytest.fixture
def shown(notes):
    def show(kernel, *choices, **values):
        file, _, name = kernel.partition(":")
        return notes(file or PROGRAMS, *(["--kernel", name] if name else []), *flags(*choices), **values)

    return show


def check_two_gemms(check, rng, *options, trips=5, blocks=2, threads=256, uneven=False, **values):
    q, k, v = (integers(rng, (rows, 64)) for rows in (blocks * threads // 2, trips * 64, trips * 64))
    steps = np.arange(trips * 64) // 64
    weights = wide(q) @ wide(k).T % 7 + steps
    if uneven:
        weights *= steps <= np.arange(len(q))[:, None] // (threads // 2) % trips
    sizes = {"trips": trips, "blocks": blocks, "threads": threads, "uneven": uneven}
    check("scheduled:two_gemms", [q, k, v], weights @ wide(v), *options, tolerance=0, **sizes, **values)


@pytest.mark.parametrize("stages", [1, 2, 3])
@pytest.mark.parametrize(
    "choices", ["overlap=0", "overlap=1 turns=1", "overlap=2 turns=1", "overlap=2 order=2 turns=0"]
)
def test_every_order_gives_the_same_result(check, rng, choices, stages):
    check_two_gemms(check, rng, *flags(*choices.split()), stages=stages, uneven=stages == 2, blocks=3)


def test_three_groups_take_turns_through_the_tiles_of_persistent_blocks(check, rng):
    options = [*flags("overlap=2", "turns=1", "persistent=1"), "--sms", "2"]
    check_two_gemms(check, rng, *options, threads=384, blocks=3, trips=3, uneven=True)


@pytest.mark.parametrize("sms", [1, 5, 7])
def test_rounds_that_alternate_take_each_tile_once(check, rng, shown, sms):
    values = {"blocks": 264, "trips": 2, "threads": 128, "uneven": True}
    assert "dealt in reverse" in shown(":two_gemms", "persistent=1", "blocks-per-sm=1", **values)
    check_two_gemms(check, rng, *flags("persistent=1", "blocks-per-sm=1"), "--sms", sms, **values)


def test_order_and_stage_are_followed(check, rng, shown):
    text = shown(":two_gemms", **LATE_PRODUCT)
    assert "3 stages" in text
    assert "36 (gemm), 40 (gemm, late), 37-39" in text
    assert "as `order` and `stage` ask" in text
    check_two_gemms(check, rng, **LATE_PRODUCT)


@pytest.mark.parametrize(
    ("lists", "reason"),
    [
        ({"order": [0, 1, 2, 3, 4, 5], "stage": [0, 0, 1, 1, 1, 2]}, "overwrite what another still needs"),
        ({"order": [0, 1, 2, 3, 4, 5], "stage": [0, 0, 2, 1, 1, 1]}, "earlier stage than one that it depends on"),
        ({"order": [0, 1, 2], "stage": [0, 0, 1]}, "it names 3 statements, and the loop has 6"),
    ],
)
def test_lists_that_cannot_be_followed_change_nothing(check, rng, shown, lists, reason):
    assert reason in shown(":two_gemms", **lists)
    check_two_gemms(check, rng, **lists)


def test_a_schedule_by_hand_sets_the_depth_of_its_pipelines(check, rng, shown):
    assert "x 4 stages" in shown(":two_gemms", depth=4)
    check_two_gemms(check, rng, depth=4)


def test_the_register_split_can_be_forbidden(shown):
    values = {"threads": 128, "blocks": 1000}
    assert "registers split" not in shown(":two_gemms", split=False, **values)


def test_softmax_overlaps_the_next_gemm(shown):
    text = shown("examples/flash_attention.py", causal=True)
    for choice in ["gemms overlap the next trip's work", "skipped on tiles", "each warp stores its part", "persistent"]:
        assert choice in text
    assert "overlap is switched off" in shown("examples/flash_attention.py", "overlap=0")


@pytest.mark.parametrize("values", [{}, {"shift": 8, "rows": 176}, {"shift": -24}, {"permuted": True}], ids=str)
def test_tma_adds_whole_tiles(check, rng, shown, values):
    assert "it adds the whole tile" in shown(":added_tiles", **values)
    a, b = integers(rng, (192, 32)), integers(rng, (32, 64))
    start = integers(rng, (values.get("rows", 192), 64), "float32")
    rows = np.arange(192) + values.get("shift", 0)
    inside = (rows >= 0) & (rows < len(start))
    added = np.zeros(start.shape)
    added[rows[inside]] = 2 * (wide(a) @ wide(b))[inside]
    if values.get("permuted"):
        added = added.reshape(24, 8, 8, 4, 2).transpose(0, 2, 4, 1, 3).reshape(start.shape)
    check("scheduled:added_tiles", [a, b, start], {"Sum": start + added}, tolerance=0, **values)


@pytest.mark.parametrize(
    ("values", "choice"),
    [
        ({}, "gathered ahead by 2 producer warps"),
        ({"stages": 1, "threads": 256, "width": 96}, "gathered ahead by 2 producer warps"),
        ({"skips": True}, "gathered ahead by 2 producer warps"),
        ({"specialized": False, "stages": 3}, "loads run 2 trips ahead"),
    ],
    ids=str,
)
def test_rows_are_gathered_ahead(check, rng, shown, values, choice):
    assert choice in shown(":gathered", **values)
    q, rows = (integers(rng, (count, values.get("width", 64))) for count in (64, 50))
    chosen = rng.integers(-1, 52, (2, 128)).astype(np.int32)
    padded = np.concatenate([wide(rows), np.zeros((3, rows.shape[1]))])
    tiles = padded[chosen].reshape(2, 4, 32, -1)
    for block in range(2 if values.get("skips") else 0):
        tiles[block, block + 1] = 0
    check("scheduled:gathered", [q, rows, chosen], wide(q) @ tiles.sum(1).swapaxes(1, 2), tolerance=0, **values)


@pytest.mark.parametrize("form", ["select", "branch", "fragment", "copies"])
def test_a_gather_may_be_masked_read_a_table_or_copy_each_row(check, rng, shown, form):
    assert "gathered ahead by 2 producer warps" in shown(":gathered_otherwise", form=repr(form))
    q, rows, chosen = integers(rng, (64, 64)), integers(rng, (50, 192)), rng.integers(0, 50, 32).astype(np.int32)
    tiles = wide(rows)[chosen] * ((chosen < 40) | (form == "copies"))[:, None]
    inputs = [q, rows, chosen, np.zeros((64, 32), np.float32)]
    expected = {"Out": wide(q) @ tiles.reshape(32, 3, 64).sum(1).T}
    check("scheduled:gathered_otherwise", inputs, expected, tolerance=0, form=repr(form))


@pytest.mark.parametrize("through", ["index", "variable"])
def test_a_table_that_follows_the_thread_is_not_worked_out_again(check, rng, through):
    rows, chosen = integers(rng, (200, 64), "float32"), rng.integers(0, 99, 64).astype(np.int32)
    expected = {"Out": sum(rows[chosen + np.arange(64) + step] for step in range(3))}
    inputs = [rows, chosen, np.zeros((64, 64), np.float32)]
    check("scheduled:gathered_by_threads", inputs, expected, tolerance=0, through=repr(through))


def test_a_short_loop_of_copies_reads_its_indices_first(check, rng, shown):
    assert "its lookups all start before the first trip" in shown(":copied_by_index")
    rows, chosen = integers(rng, (50, 32), "float32"), rng.integers(0, 50, 64).astype(np.int32)
    check(
        "scheduled:copied_by_index", [rows, chosen, np.zeros((64, 32), np.float32)], {"Out": rows[chosen]}, tolerance=0
    )


@pytest.mark.parametrize("limit", [None, 90])
def test_a_test_of_the_tensors_own_bounds_does_not_keep_tma_from_adding(check, rng, shown, limit):
    assert ("it adds the whole tile" in shown(":added_within", limit=limit)) == (limit is None)
    a, b = integers(rng, (128, 32)), integers(rng, (32, 64))
    added = (wide(a) @ wide(b))[:100] * (np.arange(100) < (limit or 100))[:, None]
    check(
        "scheduled:added_within", [a, b, np.ones((100, 64), np.float32)], {"Sum": 1 + added}, tolerance=0, limit=limit
    )


@pytest.mark.parametrize(
    ("keys", "queries", "joined"), [(256, 128, "blocks trips"), (250, 90, "blocks"), (192, 128, "")]
)
def test_blocks_that_add_to_one_tensor_are_joined(check, rng, shown, keys, queries, joined):
    text = shown(":summed", "join-blocks=1", keys=keys, queries=queries)
    assert [what for what in ("blocks", "trips") if f"two {what} joined" in text] == joined.split()
    k, q = integers(rng, (keys, 64)), integers(rng, (queries, 64))
    weights = (wide(k) @ wide(q).T + np.arange(keys)[:, None] + 2 * np.arange(queries)) % 7
    inputs = [k, q, np.ones(q.shape, np.float32), np.zeros(k.shape, np.float32)]
    expected = {"Sum": 1 + weights.T @ wide(k), "Out": weights @ wide(q)}
    check("scheduled:summed", inputs, expected, *flags("join-blocks=1"), tolerance=0, keys=keys, queries=queries)


def test_one_group_takes_a_narrow_gemm(shown):
    assert "by the first warp group alone" in shown("examples/attention/mla.py")
    assert "by the first warp group alone" not in shown("examples/attention/mla.py", "one-group=0")


def test_that_group_meets_the_others_at_no_barrier_in_the_loop(analyze, shown):
    def barriers(*choices):
        cuda = analyze("ir", "examples/attention/mla.py", "--pass", "cuda", *flags(*choices)).out
        return cuda[cuda.index("tw::wgmma_") : cuda.rindex("tw::wgmma_")].count("tw::barrier<")

    assert "the first warp group runs ahead of the others" in shown("examples/attention/mla.py")
    assert (barriers(), barriers("hand-over=0")) == (0, 2)


@pytest.mark.parametrize("causal", [False, True])
def test_the_backward_example(check, rng, causal):
    length, dim = 200, 64
    q, k, v, d_out = (sample(rng, (1, 1, length, dim), "float16") for _ in range(4))
    scores = wide(q) @ wide(k).swapaxes(-1, -2) / np.sqrt(dim)
    scores = np.where(np.tri(length, dtype=bool) | (not causal), scores, -np.inf)
    weights = softmax(scores)
    delta = (weights @ wide(v) * wide(d_out)).sum(-1)
    ds = weights * (wide(d_out) @ wide(v).swapaxes(-1, -2) - delta[..., None]) / np.sqrt(dim)
    sums = [np.log2(np.exp(scores).sum(-1)).astype(np.float32), delta.astype(np.float32)]
    inputs = [q, k, v, d_out, *sums, np.zeros(q.shape, np.float32), np.zeros_like(k), np.zeros_like(v)]
    expected = {"dQ": ds @ wide(k), "dK": ds.swapaxes(-1, -2) @ wide(q), "dV": weights.swapaxes(-1, -2) @ wide(d_out)}
    sizes = {"batch": 1, "heads": 1, "length": length, "dim": dim, "causal": causal}
    check("examples/flash_attention_backward.py", inputs, expected, tolerance=6e-3, **sizes)


@pytest.mark.parametrize(
    "words",
    [
        "flash_attention.py -D causal=True",
        "flash_attention_backward.py -D causal=True",
        "attention/mla.py",
        "attention/sparse_mla.py --kernel sparse_mla",
        "matmul/fp8_block_scaled.py",
    ],
)
def test_ptxas_serialises_no_wgmma(analyze, tmp_path, words):
    file, *options = words.split()
    built = analyze("build", f"examples/{file}", *options, "--target", "sm_90a", "-o", tmp_path, expect=None)
    if built.code == 3:
        pytest.skip(built.err)
    (manifest,) = tmp_path.glob("*.manifest.json")
    functions = json.loads(manifest.read_text())["functions"]
    assert functions
    assert [function["warnings"] for function in functions.values()] == [[]] * len(functions)
