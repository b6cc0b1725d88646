"""softmax(Q @ K^T / sqrt(dim)) @ V without ever storing the scores, in the factory style.

A block keeps a tile of queries and walks over the keys. For each query it carries the largest score so far, and the
sum of weights and the weighted values relative to that score; both shrink whenever a larger score turns up.
"""

import math

import tilelang
import tilelang.language as T


@tilelang.jit(out_idx=[3], pass_configs={tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True})
def flash_attention(
    batch=4, heads=32, length=4096, dim=128, causal=False, tile_q=128, tile_k=128, stages=2, threads=256
):
    shape = (batch, heads, length, dim)
    # exp(x / sqrt(dim)) is exp2(x * scale), and exp2 is one instruction.
    scale = math.log2(math.e) / math.sqrt(dim)
    needs_mask = causal or length % tile_k != 0

    @T.macro
    def mask(scores, first_query, first_key):
        """Starts each score at zero, or at minus infinity where the query may not see the key."""
        for i, j in T.Parallel(tile_q, tile_k):
            last_key = first_query + i if causal else length - 1
            scores[i, j] = T.if_then_else(first_key + j <= last_key, 0, -T.infinity(T.float32))

    @T.prim_func
    def main(
        Q: T.Tensor(shape, T.float16),
        K: T.Tensor(shape, T.float16),
        V: T.Tensor(shape, T.float16),
        Out: T.Tensor(shape, T.float16),
    ):
        with T.Kernel(T.ceildiv(length, tile_q), heads, batch, threads=threads) as (tile, head, item):
            q = T.alloc_shared((tile_q, dim), T.float16)
            k = T.alloc_shared((tile_k, dim), T.float16)
            v = T.alloc_shared((tile_k, dim), T.float16)
            scores = T.alloc_fragment((tile_q, tile_k), T.float32)
            weights = T.alloc_fragment((tile_q, tile_k), T.float16)
            result = T.alloc_fragment((tile_q, dim), T.float32)
            peak = T.alloc_fragment((tile_q,), T.float32)
            old_peak = T.alloc_fragment((tile_q,), T.float32)
            shrink = T.alloc_fragment((tile_q,), T.float32)
            tile_weight = T.alloc_fragment((tile_q,), T.float32)
            total_weight = T.alloc_fragment((tile_q,), T.float32)

            first_query = tile * tile_q
            T.copy(Q[item, head, first_query, 0], q)
            T.clear(result)
            T.clear(total_weight)
            T.fill(peak, -T.infinity(T.float32))

            keys = T.min(first_query + tile_q, length) if causal else length
            for step in T.Pipelined(T.ceildiv(keys, tile_k), num_stages=stages):
                T.copy(K[item, head, step * tile_k, 0], k)
                if needs_mask:
                    mask(scores, first_query, step * tile_k)
                else:
                    T.clear(scores)
                T.gemm(q, k, scores, transpose_B=True, policy=T.GemmWarpPolicy.FullRow)

                T.copy(peak, old_peak)
                T.reduce_max(scores, peak, dim=1, clear=False)
                for i in T.Parallel(tile_q):
                    shrink[i] = T.exp2((old_peak[i] - peak[i]) * scale)
                for i, j in T.Parallel(tile_q, tile_k):
                    scores[i, j] = T.exp2(scores[i, j] * scale - peak[i] * scale)
                T.reduce_sum(scores, tile_weight, dim=1)
                for i in T.Parallel(tile_q):
                    total_weight[i] = total_weight[i] * shrink[i] + tile_weight[i]
                for i, j in T.Parallel(tile_q, dim):
                    result[i, j] *= shrink[i]

                T.copy(scores, weights)
                T.copy(V[item, head, step * tile_k, 0], v)
                T.gemm(weights, v, result, policy=T.GemmWarpPolicy.FullRow)

            for i, j in T.Parallel(tile_q, dim):
                result[i, j] /= total_weight[i]
            T.copy(result, Out[item, head, first_query, 0])

    return main
