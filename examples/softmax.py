"""Softmax along each row, in the eager style. A block holds its rows in registers, so X is read once."""

import tilelang
import tilelang.language as T

# <typecheck> M=16384, N=8192


@tilelang.jit
def softmax(X, rows=1, threads=256, dtype=T.float16):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), dtype)
    Y = T.empty((M, N), dtype)

    with T.Kernel(T.ceildiv(M, rows), threads=threads) as block:
        x = T.alloc_fragment((rows, N), T.float32)
        peak = T.alloc_fragment((rows,), T.float32)
        total = T.alloc_fragment((rows,), T.float32)

        T.copy(X[block * rows, 0], x)
        # With the row's maximum taken off, no exponential overflows.
        T.reduce_max(x, peak, dim=1)
        for i, j in T.Parallel(rows, N):
            x[i, j] = T.exp(x[i, j] - peak[i])
        T.reduce_sum(x, total, dim=1)
        for i, j in T.Parallel(rows, N):
            x[i, j] *= 1 / total[i]
        T.copy(x, Y[block * rows, 0])

    return Y
