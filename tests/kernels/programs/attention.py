"""Attention on (batch, length, heads, dim) tensors with grouped queries, written with macros."""

import tilelang
import tilelang.language as T


@T.macro
def update_softmax(scores, peak, old_peak, shrink, tile_sum, total, scale):
    rows, columns = scores.shape
    T.copy(peak, old_peak)
    T.fill(peak, -T.infinity(T.float32))
    T.reduce_max(scores, peak, dim=1, clear=False)
    for i in T.Parallel(rows):
        peak[i] = T.max(peak[i], old_peak[i])
    for i in T.Parallel(rows):
        shrink[i] = T.exp(old_peak[i] * scale - peak[i] * scale)
    for i, j in T.Parallel(rows, columns):
        scores[i, j] = T.exp(scores[i, j] * scale - peak[i] * scale)
    T.reduce_sum(scores, tile_sum, dim=1)
    for i in T.Parallel(rows):
        total[i] = total[i] * shrink[i] + tile_sum[i]


@tilelang.jit(out_idx=[3])
def grouped(
    queries,
    keys,
    dim=64,
    batch=1,
    heads=2,
    groups=1,
    causal=False,
    tile=(64, 64),
    stages=2,
    threads=128,
    dtype=T.float16,
    policy=T.GemmWarpPolicy.FullRow,
    weights_in_shared=False,
    dynamic=False,
):
    if dynamic:
        queries, keys = T.dynamic("queries"), T.dynamic("keys")
    bm, bn = tile
    q_shape = (batch, queries, heads, dim)
    kv_shape = (batch, keys, heads // groups, dim)

    @T.prim_func
    def main(
        Q: T.Tensor(q_shape, dtype),
        K: T.Tensor(kv_shape, dtype),
        V: T.Tensor(kv_shape, dtype),
        Out: T.Tensor(q_shape, dtype),
    ):
        with T.Kernel(T.ceildiv(queries, bm), heads, batch, threads=threads) as (bx, head, item):
            q = T.alloc_shared((bm, dim), dtype)
            k = T.alloc_shared((bn, dim), dtype)
            v = T.alloc_shared((bn, dim), dtype)
            staged = T.alloc_shared((bm, dim), dtype)
            scores = T.alloc_fragment((bm, bn), T.float32)
            weights = (T.alloc_shared if weights_in_shared else T.alloc_fragment)((bm, bn), dtype)
            result = T.alloc_fragment((bm, dim), T.float32)
            peak = T.alloc_fragment((bm,), T.float32)
            old_peak = T.alloc_fragment((bm,), T.float32)
            shrink = T.alloc_fragment((bm,), T.float32)
            tile_sum = T.alloc_fragment((bm,), T.float32)
            total = T.alloc_fragment((bm,), T.float32)

            T.copy(Q[item, bx * bm : (bx + 1) * bm, head, :], q)
            T.fill(result, 0)
            T.fill(total, 0)
            T.fill(peak, -T.infinity(T.float32))
            seen = T.min(keys, (bx + 1) * bm + keys - queries) if causal else keys
            for step in T.Pipelined(T.ceildiv(seen, bn), num_stages=stages):
                T.copy(K[item, step * bn : (step + 1) * bn, head // groups, :], k)
                T.gemm(q, k, scores, transpose_B=True, policy=policy, clear_accum=True)
                for i, j in T.Parallel(bm, bn):
                    if step * bn + j >= keys or (causal and step * bn + j > bx * bm + i + keys - queries):
                        scores[i, j] = -T.infinity(T.float32)
                update_softmax(scores, peak, old_peak, shrink, tile_sum, total, dim**-0.5)
                T.copy(scores, weights)
                for i, j in T.Parallel(bm, dim):
                    result[i, j] *= shrink[i]
                T.copy(V[item, step * bn : (step + 1) * bn, head // groups, :], v)
                T.gemm(weights, v, result, policy=policy)
            for i, j in T.Parallel(bm, dim):
                result[i, j] /= total[i]
            T.copy(result, staged)
            T.copy(staged, Out[item, bx * bm : (bx + 1) * bm, head, :])

    return main
