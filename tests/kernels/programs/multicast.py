"""Pipelined loops whose neighbouring blocks load the same tiles, or only seem to."""

import tilelang
import tilelang.language as T


@tilelang.jit
def product(A, B, columns=64, stages=2):
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((K, N), T.float16)
    C = T.empty((M, N), T.float32)
    with T.Kernel(T.ceildiv(N, columns), T.ceildiv(M, 64), threads=128) as (x, y):
        a = T.alloc_shared((64, 32), T.float16)
        b = T.alloc_shared((32, columns), T.float16)
        c = T.alloc_fragment((64, columns), T.float32)
        T.clear(c)
        for k in T.Pipelined(T.ceildiv(K, 32), num_stages=stages):
            T.copy(A[y * 64, k * 32], a)
            T.copy(B[k * 32, x * columns], b)
            T.gemm(a, b, c)
        T.copy(c, C[y * 64, x * columns])
    return C


@tilelang.jit
def sums(X, case="alike"):
    """Block `x` adds up some 16x32 tiles of X."""
    X: T.Tensor((128, 64), T.float32)
    Y = T.empty((4, 16, 32), T.float32)
    with T.Kernel(4, threads=64) as x:
        tile = T.alloc_shared((16, 32), T.float32)
        total = T.alloc_fragment((16, 32), T.float32)
        first = T.alloc_var(T.int32)
        first = 0
        if case == "variable" and x == 1:
            first = 1
        if case == "cluster barrier":
            T.cluster_sync()
        T.clear(total)
        for k in T.Pipelined({"trips": x + 1, "trips of pairs": x // 2 * 3}.get(case, 5), num_stages=2):
            T.copy(X[(first + k + {"groups": x // 2, "odd groups": x // 3}.get(case, 0)) * 16, 0], tile)
            if case == "written":
                for i, j in T.Parallel(16, 32):
                    tile[i, j] += x
            for i, j in T.Parallel(16, 32):
                total[i, j] += tile[i, j]
        T.copy(total, Y[x, :, :])
    return Y
