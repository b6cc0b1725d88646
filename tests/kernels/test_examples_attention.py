"""examples/attention. Every variant is compared with one reference, which takes its mask as a matrix."""

import numpy as np
import pytest
from kernels.numerics import halves, sample, softmax, wide

DIM = 32
TILES = {"tile_q": 64, "tile_k": 32, "threads": 128}
# Weights and their gradients are rounded to float16 on their way into a product.
TOLERANCE = 6e-3


def weights_of(scores, mask, sinks=-np.inf):
    """The softmax, and the log of its denominator. A query that sees nothing gets weights of zero."""
    terms = np.exp(scores) * mask
    total = terms.sum(axis=-1, keepdims=True) + np.exp(sinks)
    with np.errstate(divide="ignore"):
        return terms / np.where(total > 0, total, 1), np.log2(total[..., 0])


def attend(q, k, v, mask, scale=DIM**-0.5):
    return weights_of(wide(q) @ wide(k).swapaxes(-1, -2) * scale, mask)[0] @ wide(v)


class Problem:
    """Random inputs for a mask whose last axes are queries and keys, and what both passes should make of them."""

    def __init__(self, rng, mask, heads=1, kv_heads=1, sinks=None):
        queries, keys = mask.shape[-2:]
        self.inputs = halves(rng, (heads, queries, DIM), (kv_heads, keys, DIM), (kv_heads, keys, DIM))
        d_out = sample(rng, (heads, queries, DIM), "float16")
        q, k, v = (wide(x).repeat(heads // len(x), axis=0) for x in self.inputs)

        sinks = -np.inf if sinks is None else sinks[:, None, None]
        p, log_sum = weights_of(q @ k.swapaxes(1, 2) * DIM**-0.5, mask, sinks)
        # The kernels mark a query that sees nothing with a finite number.
        log_sum = np.maximum(log_sum, -1e30)
        self.forward = {"out0": p @ v, "out1": log_sum}
        self.saved = [(p @ v).astype(np.float16), log_sum.astype(np.float32), d_out]

        dp = wide(d_out) @ v.swapaxes(1, 2)
        mean = (p * dp).sum(axis=2, keepdims=True)
        ds = p * (dp - mean) * DIM**-0.5
        self.dq = ds @ k
        self.dk, self.dv = (
            x.reshape(kv_heads, -1, keys, DIM).sum(axis=1) for x in (ds.swapaxes(1, 2) @ q, p.swapaxes(1, 2) @ d_out)
        )
        self.d_sinks = ((p.sum(axis=2, keepdims=True) - 1) * mean).sum(axis=(1, 2))

    def check_forward(self, check, file, extras=(), **values):
        kernel = f"examples/attention/{file}.py:forward"
        check(kernel, [*self.inputs, *extras], self.forward, tolerance=TOLERANCE, **values)

    def check_backward(self, check, file, extras=(), **values):
        inputs = [*self.inputs, *extras, *self.saved, np.zeros(self.dq.shape, np.float32)]
        expected = {"dQ": self.dq, "out0": self.dk, "out1": self.dv}
        check(f"examples/attention/{file}.py:backward", inputs, expected, tolerance=TOLERANCE, **values)


both_passes = pytest.mark.parametrize("check_pass", [Problem.check_forward, Problem.check_backward])


def band(queries, keys, causal=True, window=None):
    age = np.arange(keys - queries, keys)[:, None] - np.arange(keys)
    return ((age >= 0) | (not causal)) & (age < (window or keys))


@both_passes
@pytest.mark.parametrize(
    ("heads", "kv_heads", "queries", "keys", "options"),
    [(1, 1, 70, 50, {"causal": False}), (4, 2, 40, 75, {}), (1, 1, 140, 150, {"window": 20})],
    ids=["multi_head", "grouped_query", "sliding_window"],
)
def test_dense(check, rng, check_pass, heads, kv_heads, queries, keys, options):
    check_pass(Problem(rng, band(queries, keys, **options), heads, kv_heads), check, "dense", **options, **TILES)


@pytest.fixture
def with_sinks(rng):
    sinks = np.array([3, -0.5], np.float32)
    return Problem(rng, band(70, 70, window=24), heads=2, sinks=sinks), sinks


def test_sinks_forward(check, with_sinks):
    problem, sinks = with_sinks
    problem.check_forward(check, "sinks", [sinks], window=24, **TILES)


def test_sinks_backward(check, with_sinks):
    problem, sinks = with_sinks
    problem.check_backward(check, "dense", window=24, **TILES)
    kernel = "examples/attention/sinks.py:backward"
    check(kernel, [sinks, *problem.saved], problem.d_sinks, tolerance=TOLERANCE, tile_q=32, threads=32)


@both_passes
def test_variable_length(check, rng, check_pass):
    lengths = [9, 0, 70, 32]
    sequence = np.arange(len(lengths)).repeat(lengths)
    problem = Problem(rng, np.tril(sequence[:, None] == sequence))
    check_pass(problem, check, "variable_length", [np.cumsum([0, *lengths], dtype=np.int32)], longest=70, **TILES)


@both_passes
def test_block_sparse(check, rng, check_pass):
    present = np.array([[[1, 1, 0], [1, 0, 1], [1, 0, 1]]], bool)
    mask = np.tril(np.kron(present, np.ones((64, 64), bool))[:, :150, :150])
    check_pass(Problem(rng, mask), check, "block_sparse", [present], threads=128)


@pytest.fixture
def vertical_slash(rng):
    slashes = [[0], [3, 90], [110]]
    verticals = [[], [0, 2, 70, 89], rng.permutation(110)[:70]]
    mask = np.zeros((150, 150), bool)
    # Entries that are not in use name real keys, so reading one would show.
    lists = [np.ones((1, 3, 2), np.int32), np.ones((1, 3, 72), np.int32), np.zeros((1, 3, 2), np.int32)]
    for tile, (runs, singles) in enumerate(zip(slashes, verticals, strict=True)):
        keys = np.concatenate([singles, *(np.arange(run, min(run + 64, 150)) for run in runs)]).astype(int)
        mask[tile * 64 : tile * 64 + 64, keys] = True
        lists[0][0, tile, : len(runs)] = runs
        lists[1][0, tile, : len(singles)] = singles
        lists[2][0, tile] = len(runs), len(singles)
    return Problem(rng, np.tril(mask)), lists


def test_vertical_slash_forward(check, vertical_slash):
    problem, lists = vertical_slash
    problem.check_forward(check, "vertical_slash", lists)


def test_vertical_slash_backward(check, vertical_slash):
    problem, lists = vertical_slash
    zeros = np.zeros(problem.dk.shape, np.float32)
    inputs = [*problem.inputs, *lists, *problem.saved, zeros, zeros]
    expected = {"dK": problem.dk, "dV": problem.dv, "out0": problem.dq}
    check("examples/attention/vertical_slash.py:backward", inputs, expected, tolerance=TOLERANCE, threads=128)


LENGTHS = np.array([150, 7], np.int32)


def cached(capacity):
    """Which places of each sequence's cache are in use, for tensors of (sequence, head, query, key)."""
    return np.arange(capacity) < LENGTHS[:, None, None, None]


def test_decode_split(check, rng):
    q, k, v = halves(rng, (2, 2, 3, DIM), (2, 2, 200, DIM), (2, 2, 200, DIM))
    expected = attend(q, k, v, cached(200))
    check("examples/attention/decode_split.py", [q, k, v, LENGTHS], expected, tolerance=TOLERANCE, splits=2)


def test_decode_paged(check, rng):
    q, k, v = halves(rng, (2, 2, 3, DIM), (7, 64, 2, DIM), (7, 64, 2, DIM))
    table = np.array([[5, 0, 3], [6, 1, 1]], np.int32)
    expected = attend(q, *(x[table].reshape(2, -1, 2, DIM).swapaxes(1, 2) for x in (k, v)), cached(192))
    check("examples/attention/decode_paged.py", [q, k, v, table, LENGTHS], expected, tolerance=TOLERANCE, tile_k=32)


def latent_attention(q, q_rope, latent, k_rope, mask):
    return attend(np.concatenate([q, q_rope], -1), np.concatenate([latent, k_rope], -1), latent, mask, 192**-0.5)


def test_mla(check, rng):
    inputs = halves(rng, (2, 20, 64), (2, 20, 16), (2, 160, 64), (2, 160, 16))
    expected = latent_attention(*inputs, cached(160)[:, 0])
    check("examples/attention/mla.py", [*inputs, LENGTHS], expected, tolerance=TOLERANCE)


def test_sparse_mla_indexer(check, rng):
    q, k = sample(rng, (2, 16, 64), "float8_e4m3fn"), sample(rng, (140, 64), "float8_e4m3fn")
    weights = sample(rng, (2, 16))
    expected = np.einsum("qh,qhk->qk", weights, np.maximum(wide(q) @ wide(k).T, 0))
    # Hopper sums fp8 products with fewer bits than a float32 has.
    check("examples/attention/sparse_mla.py:rate_keys", [q, k, weights], expected, tolerance=2e-3, fp8=True)


def test_sparse_mla(check, rng):
    inputs = halves(rng, (2, 20, 64), (2, 20, 16), (120, 64), (120, 16))
    chosen = np.array([rng.permutation(120)[:96] for _ in range(2)], np.int32)
    chosen[0, :40] = chosen[1, 70:] = -1
    expected = latent_attention(*inputs, (chosen[:, None, :, None] == np.arange(120)).any(axis=2))
    check("examples/attention/sparse_mla.py:sparse_mla", [*inputs, chosen], expected, tolerance=TOLERANCE)


def test_nsa_indexer(check, rng):
    q, summaries = halves(rng, (2, 2, 16, DIM), (2, 2, 32, DIM))
    expected = np.full((2, 2, 5), -1)
    for item, older in enumerate((LENGTHS - 1) // 6):
        scores = wide(q[item]) @ wide(summaries[item, :, : older + 1]).swapaxes(1, 2) * DIM**-0.5
        best = np.argsort(-softmax(scores).sum(axis=1)[:, :older])[:, :4]
        expected[item, :, : 1 + best.shape[1]] = np.insert(best, 0, older, axis=1)
    check("examples/attention/nsa.py:choose_blocks", [q, summaries, LENGTHS], expected, block=6, count=5)


def test_nsa(check, rng):
    q, k, v = halves(rng, (2, 2, 16, DIM), (2, 2, 192, DIM), (2, 2, 192, DIM))
    chosen = np.array([[[4, 0, 2], [4, 3, 1]], [[0, -1, -1], [0, -1, -1]]], np.int32)
    mask = (chosen[..., None] == np.arange(192) // 32).any(axis=2, keepdims=True) & cached(192)
    kernel = "examples/attention/nsa.py:attend_to_blocks"
    check(kernel, [q, k, v, chosen, LENGTHS], attend(q, k, v, mask), tolerance=TOLERANCE, block=32)
