"""C = A @ B on the tensor cores, in the eager style: the sizes come from the tensors that are passed."""

import tilelang
import tilelang.language as T

# <typecheck> M=4096, N=4096, K=4096


@tilelang.jit
def gemm(A, B, tile_m=128, tile_n=256, tile_k=64, stages=3, threads=256, dtype=T.float16):
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), dtype)
    B: T.Tensor((K, N), dtype)
    C = T.empty((M, N), dtype)

    # One block computes one tile of C. Reads past an edge give zero and writes past it are dropped.
    with T.Kernel(T.ceildiv(N, tile_n), T.ceildiv(M, tile_m), threads=threads) as (column, row):
        a = T.alloc_shared((tile_m, tile_k), dtype)
        b = T.alloc_shared((tile_k, tile_n), dtype)
        total = T.alloc_fragment((tile_m, tile_n), T.float32)

        T.clear(total)
        for step in T.Pipelined(T.ceildiv(K, tile_k), num_stages=stages):
            T.copy(A[row * tile_m, step * tile_k], a)
            T.copy(B[step * tile_k, column * tile_n], b)
            T.gemm(a, b, total)
        T.copy(total, C[row * tile_m, column * tile_n])

    return C
