"""examples/sequence and examples/layers. Chunked kernels are compared with their recurrence, a token at a time."""

import numpy as np
import pytest
from kernels.numerics import dtype_of, sample, wide

LENGTH = 150
# States and weights are rounded to float16 on their way into a product.
TOLERANCE = 4e-3


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def states_of(k, v, log_decay, beta=None):
    """One head's state after each token. With `beta`, a token writes only what the state gets wrong about it."""
    states = [np.zeros((k.shape[1], v.shape[1]))]
    for t, (key, value) in enumerate(zip(wide(k), wide(v), strict=True)):
        faded = states[-1] * np.exp(log_decay[t])
        states.append(faded + np.outer(key, value if beta is None else beta[t] * (value - key @ faded)))
    return np.array(states[1:])


def read_out(q, states):
    return {"out0": np.einsum("tk,tkv->tv", wide(q), states)[None], "out1": states[None, -1]}


def test_linear_attention(check, rng):
    q, k, v = (sample(rng, (1, LENGTH, dim), "float16") for dim in (32, 32, 40))
    expected = read_out(q[0], states_of(k[0], v[0], np.zeros(LENGTH)))
    check("examples/sequence/linear_attention.py", [q, k, v], expected, tolerance=TOLERANCE, tile_v=32)


def test_gated_delta_net(check, rng):
    q, k, v = (sample(rng, (1, 75, dim), "float16") for dim in (32, 32, 40))
    k /= np.linalg.norm(k, axis=2, keepdims=True)
    g, beta = -rng.random((1, 75), np.float32) / 16, rng.random((1, 75), np.float32)
    expected = read_out(q[0], states_of(k[0], v[0], g[0], beta[0]))
    check(
        "examples/sequence/gated_delta_net.py", [q, k, v, g, beta], expected, tolerance=TOLERANCE, chunk=32, tile_v=32
    )


@pytest.fixture
def mamba(rng):
    """The inputs, the state at the start of each chunk, and the output."""
    x, b, c = (sample(rng, shape, "float16") for shape in [(2, LENGTH, 32), (LENGTH, 32), (LENGTH, 32)])
    dt, a = rng.random((2, LENGTH), np.float32), np.array([-0.02, -0.3], np.float32)
    states = np.array([states_of(b, x[head] * dt[head, :, None], a[head] * dt[head]) for head in range(2)])
    starts = np.insert(states[:, 63::64], 0, 0, axis=1)
    return [x, dt, a, b, c], starts, np.einsum("tk,htkv->htv", wide(c), states)


def test_mamba_chunk_state(check, mamba):
    inputs, starts, _ = mamba
    check("examples/sequence/mamba.py:chunk_state", inputs[:4], starts, tolerance=TOLERANCE)


def test_mamba_chunk_scan(check, mamba):
    inputs, starts, y = mamba
    check("examples/sequence/mamba.py:chunk_scan", [*inputs, starts.astype(np.float16)], y, tolerance=TOLERANCE)


def test_cumsum(check, rng):
    x = sample(rng, (6, 300))
    check("examples/sequence/cumsum.py", [x], wide(x).cumsum(axis=1), tile_n=128)


def test_fused_moe(check, rng):
    x, y = sample(rng, (80, 72), "float16") / np.float16(8), sample(rng, (80, 72))
    gate, up, down = (sample(rng, shape, "float16") for shape in [(3, 40, 72), (3, 40, 72), (3, 72, 40)])
    experts, tokens, shares = np.array([2, 0], np.int32), np.full((2, 64), -1, np.int32), sample(rng, (2, 64))
    expected = wide(y)
    for tile, (expert, count) in enumerate(zip(experts, [64, 30], strict=True)):
        routed = tokens[tile, :count] = rng.permutation(80)[:count]
        gated, linear = (wide(x[routed]) @ wide(w[expert]).T for w in (gate, up))
        expected[routed] += (gated * sigmoid(gated) * linear) @ wide(down[expert]).T * shares[tile, :count, None]
    inputs = [x, gate, up, down, experts, tokens, shares, y]
    check("examples/layers/fused_moe.py", inputs, {"Y": expected}, tolerance=TOLERANCE, tile_h=32)


def test_mhc_weights(check, rng):
    x, projection = sample(rng, (70, 4, 40), "bfloat16"), sample(rng, (160, 24), "bfloat16")
    gains, bias = np.array([0.05, 0.1, 0.08], np.float32), sample(rng, 24)
    flat = wide(x).reshape(70, -1)
    normed = flat / np.sqrt((flat**2).mean(axis=1, keepdims=True) + 1e-6)
    logits = normed @ wide(projection) * gains.repeat([4, 4, 16]) + bias
    mix = np.exp(logits[:, 8:]).reshape(70, 4, 4)
    for axis in [2, 1] * 3:
        mix /= mix.sum(axis=axis, keepdims=True)
    expected = {"out0": sigmoid(logits[:, :4]), "out1": 2 * sigmoid(logits[:, 4:8]), "out2": mix}
    check("examples/layers/mhc.py:mixing_weights", [x, projection, gains, bias], expected, tolerance=1e-4, rounds=3)


def test_mhc_streams(check, rng):
    x, output = sample(rng, (3, 4, 200), "bfloat16"), sample(rng, (3, 200), "bfloat16")
    weights, mix = sample(rng, (3, 4)), sample(rng, (3, 4, 4))
    check("examples/layers/mhc.py:read_streams", [x, weights], np.einsum("ts,tsd->td", weights, wide(x)), tile_d=128)
    expected = mix @ wide(x) + weights[:, :, None] * wide(output)[:, None]
    check("examples/layers/mhc.py:write_streams", [x, output, weights, mix], expected, tile_d=128)


@pytest.mark.parametrize(("stride", "dilation", "pad"), [(1, 1, 1), (2, 2, 3)])
def test_convolution(check, rng, stride, dilation, pad):
    image, filters = sample(rng, (2, 7, 9, 32), "float16"), sample(rng, (3, 3, 32, 24), "float16")
    padded = np.pad(wide(image), [(0, 0), (pad, pad), (pad, pad), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (2 * dilation + 1,) * 2, axis=(1, 2))
    expected = np.einsum("bhwcij,ijcf->bhwf", windows[:, ::stride, ::stride, :, ::dilation, ::dilation], wide(filters))
    values = {"stride": stride, "dilation": dilation, "pad": pad, "tile_m": 64, "tile_n": 32, "tile_k": 32}
    check("examples/layers/convolution.py", [image, filters], expected, threads=128, **values)


def test_top_k(check, rng):
    x = rng.integers(-40, 0, (20, 72)).astype(np.float32)
    columns = np.argsort(-x, kind="stable")[:, :5]
    check("examples/layers/top_k.py", [x], {"out0": np.take_along_axis(x, columns, axis=1), "out1": columns}, k=5)


@pytest.mark.parametrize("width", [200, 132])
def test_fp8_cast(check, rng, width):
    x = sample(rng, (20, width), "bfloat16")
    x[3, :128] = 0
    sizes = np.maximum.reduceat(np.abs(x.astype(np.float32)), [0, 128], axis=1)
    scales = np.maximum(sizes, np.float32(1e-4)) / np.float32(448)
    y = (x.astype(np.float32) * (1 / scales).repeat([128, width - 128], axis=1)).astype(dtype_of("float8_e4m3fn"))
    check("examples/layers/fp8_cast.py", [x], {"out0": y, "out1": scales})


def test_narrow_vectors_do_not_spread_a_reduced_row_over_more_lanes(analyze):
    text = analyze("show", "examples/layers/fp8_cast.py", "-DM=64", "-DN=4100", "--no-ptxas").out
    assert "shuffles over 8 lanes" in text


ROW_SUMS = """
import tilelang
import tilelang.language as T

@tilelang.jit(out_idx=-1)
def row_sums(total="float32"):
    @T.prim_func
    def main(A: T.Tensor((32, 128), "bfloat16"), B: T.Tensor((32,), total)):
        with T.Kernel(1, threads=32):
            rows = T.alloc_fragment((32, 128), "bfloat16")
            sums = T.alloc_fragment((32,), total)
            T.copy(A, rows)
            T.reduce_sum(rows, sums, dim=1)
            T.copy(sums, B)
    return main
"""


@pytest.mark.parametrize(("total", "lanes"), [("float32", 8), ("bfloat16", 16)])
def test_a_narrow_sum_gets_no_longer_chain_of_roundings(analyze, tmp_path, total, lanes):
    (tmp_path / "sums.py").write_text(ROW_SUMS)
    assert f"shuffles over {lanes} lanes" in analyze("show", tmp_path / "sums.py", f"-Dtotal={total}", "--no-ptxas").out


def test_layer_norm(check, rng):
    x, dy = sample(rng, (5, 200), "float16") + np.float16(3), sample(rng, (5, 200), "float16")
    weight, bias = sample(rng, 200, "float16"), sample(rng, 200, "float16")

    def normalize(x):
        return (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-5)

    check("examples/layers/layer_norm.py:forward", [x, weight, bias], normalize(wide(x)) * weight + bias)

    # Central differences, so that the kernel's formula is checked too.
    above, below = (normalize(wide(x)[:, None] + step * np.eye(200)) for step in (1e-5, -1e-5))
    dx = np.einsum("mij,mj->mi", (above - below) / 2e-5, wide(dy) * weight)
    expected = {"out0": dx, "dWeight": (normalize(wide(x)) * dy).sum(axis=0), "dBias": wide(dy).sum(axis=0)}
    zeros = np.zeros(200, np.float32)
    check("examples/layers/layer_norm.py:backward", [x, weight, dy, zeros, zeros], expected)
