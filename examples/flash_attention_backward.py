"""The gradients of `flash_attention.py`, given each query's log2 of its sum of exp(score), and its dOut . Out.

With weights P = softmax(S) and scores S = Q @ K^T / sqrt(dim):

    dV = P^T @ dOut
    dS = P * (dOut @ V^T - delta) / sqrt(dim)
    dK = dS^T @ Q
    dQ = dS @ K

A block keeps a tile of keys and walks over the queries. It works on the transposes of P and dS, which can then stay in
registers for dV and dK. Every block adds to dQ, which must start as zeros.
"""

import math

import tilelang
import tilelang.language as T


@tilelang.jit(pass_configs={tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True})
def flash_attention_backward(
    batch=4, heads=32, length=4096, dim=128, causal=False, tile_q=64, tile_k=128, stages=3, threads=256
):
    shape = (batch, heads, length, dim)
    scale = 1 / math.sqrt(dim)
    by_rows = T.GemmWarpPolicy.FullRow

    @T.prim_func
    def main(
        Q: T.Tensor(shape, T.float16),
        K: T.Tensor(shape, T.float16),
        V: T.Tensor(shape, T.float16),
        dOut: T.Tensor(shape, T.float16),
        LogSum: T.Tensor(shape[:3], T.float32),
        Delta: T.Tensor(shape[:3], T.float32),
        dQ: T.Tensor(shape, T.float32),
        dK: T.Tensor(shape, T.float16),
        dV: T.Tensor(shape, T.float16),
    ):
        with T.Kernel(T.ceildiv(length, tile_k), heads, batch, threads=threads) as (tile, head, item):
            k = T.alloc_shared((tile_k, dim), T.float16)
            v = T.alloc_shared((tile_k, dim), T.float16)
            q = T.alloc_shared((tile_q, dim), T.float16)
            d_out = T.alloc_shared((tile_q, dim), T.float16)
            log_sum = T.alloc_shared((tile_q,), T.float32)
            delta = T.alloc_shared((tile_q,), T.float32)
            ds_shared = T.alloc_shared((tile_k, tile_q), T.float16)
            p = T.alloc_fragment((tile_k, tile_q), T.float32)
            dp = T.alloc_fragment((tile_k, tile_q), T.float32)
            weights = T.alloc_fragment((tile_k, tile_q), T.float16)
            ds = T.alloc_fragment((tile_k, tile_q), T.float16)
            dq = T.alloc_fragment((tile_q, dim), T.float32)
            dk = T.alloc_fragment((tile_k, dim), T.float32)
            dv = T.alloc_fragment((tile_k, dim), T.float32)

            first_key = tile * tile_k
            T.copy(K[item, head, first_key, 0], k)
            T.copy(V[item, head, first_key, 0], v)
            T.clear(dk)
            T.clear(dv)
            for step in T.Pipelined(first_key // tile_q if causal else 0, T.ceildiv(length, tile_q), num_stages=stages):
                first_query = step * tile_q
                T.copy(Q[item, head, first_query, 0], q)
                T.copy(LogSum[item, head, first_query], log_sum)
                T.copy(dOut[item, head, first_query, 0], d_out)
                T.copy(Delta[item, head, first_query], delta)

                T.gemm(k, q, p, transpose_B=True, policy=by_rows, clear_accum=True)
                for i, j in T.Parallel(tile_k, tile_q):
                    p[i, j] = T.exp2(p[i, j] * (scale * math.log2(math.e)) - log_sum[j])
                if causal or length % tile_k != 0:
                    for i, j in T.Parallel(tile_k, tile_q):
                        last_key = first_query + j if causal else length - 1
                        p[i, j] = T.if_then_else(first_key + i <= last_key, p[i, j], 0)
                T.gemm(v, d_out, dp, transpose_B=True, policy=by_rows, clear_accum=True)
                for i, j in T.Parallel(tile_k, tile_q):
                    ds[i, j] = p[i, j] * (dp[i, j] - delta[j]) * scale
                T.copy(p, weights)
                T.copy(ds, ds_shared)

                T.gemm(weights, d_out, dv, policy=by_rows)
                T.gemm(ds, q, dk, policy=by_rows)
                T.gemm(ds_shared, k, dq, transpose_A=True, clear_accum=True)
                T.atomic_add(dQ[item, head, first_query, 0], dq)

            T.copy(dk, dK[item, head, first_key, 0])
            T.copy(dv, dV[item, head, first_key, 0])

    return main
