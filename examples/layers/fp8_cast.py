"""Casts to fp8 with a scale for every 128 channels of each token, as `../matmul/fp8_block_scaled.py` expects of A."""

import tilelang
import tilelang.language as T

# <typecheck> M=8192, N=7168

GROUP = 128
LARGEST_FP8 = 448.0


@tilelang.jit
def fp8_cast(X, rows=32, threads=128):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), T.bfloat16)
    Y = T.empty((M, N), T.float8_e4m3fn)
    Scales = T.empty((M, T.ceildiv(N, GROUP)), T.float32)

    # Blocks that run together take neighbouring groups, so whole rows pass through the cache at once.
    with T.Kernel(T.ceildiv(N, GROUP), T.ceildiv(M, rows), threads=threads) as (group, block):
        x = T.alloc_fragment((rows, GROUP), T.float32)
        scale = T.alloc_fragment((rows,), T.float32)

        T.copy(X[block * rows, group * GROUP], x)
        T.reduce_absmax(x, scale, dim=1)
        for i in T.Parallel(rows):
            # The floor keeps a group of zeros from dividing by zero.
            scale[i] = T.max(scale[i], 1e-4) / LARGEST_FP8
            Scales[block * rows + i, group] = scale[i]
        for i, j in T.Parallel(rows, GROUP):
            Y[block * rows + i, group * GROUP + j] = x[i, j] * (1 / scale[i])

    return Y, Scales
