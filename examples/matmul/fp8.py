"""C = A @ B^T on fp8, summed in the tensor cores. `fp8_block_scaled.py` keeps more bits of a long sum."""

import tilelang
import tilelang.language as T

# <typecheck> M=4096, N=4096, K=4096


@tilelang.jit
def gemm(A, B, tile_m=128, tile_n=256, tile_k=128, stages=3, threads=256):
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float8_e4m3fn)
    B: T.Tensor((N, K), T.float8_e4m3fn)
    C = T.empty((M, N), T.bfloat16)

    with T.Kernel(T.ceildiv(N, tile_n), T.ceildiv(M, tile_m), threads=threads) as (column, row):
        # On fp8, wgmma needs K along the rows of both tiles.
        a = T.alloc_shared((tile_m, tile_k), T.float8_e4m3fn)
        b = T.alloc_shared((tile_n, tile_k), T.float8_e4m3fn)
        total = T.alloc_fragment((tile_m, tile_n), T.float32)

        T.clear(total)
        for step in T.Pipelined(T.ceildiv(K, tile_k), num_stages=stages):
            T.copy(A[row * tile_m, step * tile_k], a)
            T.copy(B[column * tile_n, step * tile_k], b)
            T.gemm(a, b, total, transpose_B=True)
        T.copy(total, C[row * tile_m, column * tile_n])

    return C
