"""Casts to fp8 with a scale for every 128 channels of each token, as `../matmul/fp8_block_scaled.py` expects of A."""

import tilelang
import tilelang.language as T

# <typecheck> M=8192, N=7168

GROUP = 128
LARGEST_FP8 = 448.0


@tilelang.jit
def fp8_cast(X, count=32, threads=128):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), T.bfloat16)
    Y = T.empty((M, N), T.float8_e4m3fn)
    groups = T.ceildiv(N, GROUP)
    Scales = T.empty((M, groups), T.float32)

    # A block takes `count` groups that follow one another in memory. It then writes whole sectors of Y and of Scales,
    # whatever the width; sectors that two blocks each write a part of are slow.
    with T.Kernel(T.ceildiv(M * groups, count), threads=threads) as block:
        x = T.alloc_fragment((count, GROUP), T.float32)
        scale = T.alloc_fragment((count,), T.float32)

        for i, j in T.Parallel(count, GROUP):
            n = block * count + i
            x[i, j] = X[n // groups, n % groups * GROUP + j]
        T.reduce_absmax(x, scale, dim=1)
        for i in T.Parallel(count):
            n = block * count + i
            # The floor keeps a group of zeros from dividing by zero.
            scale[i] = T.max(scale[i], 1e-4) / LARGEST_FP8
            Scales[n // groups, n % groups] = scale[i]
        for i, j in T.Parallel(count, GROUP):
            n = block * count + i
            Y[n // groups, n % groups * GROUP + j] = x[i, j] * (1 / scale[i])

    return Y, Scales
