"""Kernels for the passes that make finished code cheaper."""

import tilelang
import tilelang.language as T


@tilelang.jit
def shifted(X, shift=0):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), T.float32)
    Y = T.empty((M, N), T.float32)
    with T.Kernel(T.ceildiv(N, 32), T.ceildiv(M, 32), threads=64) as (x, y):
        for i, j in T.Parallel(32, 32):
            Y[y * 32 + i, x * 32 + j] = X[y * 32 + i + shift, N - 1 - (x * 32 + j)]
    return Y


@tilelang.jit
def narrow(X, dtype):
    N = T.const("N")
    X: T.Tensor((N,), T.float32)
    Y = T.empty((N,), dtype)
    with T.Kernel(1, threads=32):
        held = T.alloc_fragment((N,), dtype)
        T.copy(X, held)
        T.copy(held, Y)
    return Y


@tilelang.jit
def powers(X, fast=True):
    N = T.const("N")
    X: T.Tensor((N,), T.float32)
    Y = T.empty((N,), T.float32)
    T.annotate_pass_configs({"tl.enable_fast_math": fast})
    with T.Kernel(1, threads=32):
        held = T.alloc_fragment((N,), T.float32)
        T.copy(X, held)
        for i in T.Parallel(N):
            held[i] = T.exp2(held[i])
        T.copy(held, Y)
    return Y
