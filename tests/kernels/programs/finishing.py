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


@tilelang.jit
def padded(X, Lengths, form="choice"):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), T.float16)
    Lengths: T.Tensor((2,), T.int32)
    Y = T.empty((M, N), T.float16)
    with T.Kernel(1, threads=64):
        held = T.alloc_fragment((M, N), T.float16)
        rows = Lengths[0]
        columns = Lengths[1] if form == "ragged" else N
        for i, j in T.Parallel(M, N):
            if form != "branch":
                held[i, j] = T.if_then_else(i < rows and j < columns, X[i, j], -1) * 2
            elif i < rows:
                held[i, j] = X[i, j] * 2
            else:
                held[i, j] = -2
        T.copy(held, Y)
    return Y


@tilelang.jit
def by_thread(X, step=256):
    """With a shorter step, a later trip of one thread overwrites an earlier one of another."""
    X: T.Tensor((1024,), T.float32)
    Y = T.empty((16, 64), T.float32)
    with T.Kernel(1, threads=64):
        tile = T.alloc_shared((16, 64), T.float32)
        thread = T.get_thread_binding()
        T.clear(tile)
        for trip in T.serial(4):
            for k in T.vectorized(4):
                index = trip * step + thread * 4 + k
                tile[index // 64, index % 64] = X[trip * 256 + thread * 4 + k]
        T.copy(tile, Y)
    return Y


@tilelang.jit
def doubled_by_thread(X, in_place=False):
    X: T.Tensor((1024,), T.float16)
    Y = T.empty((1024,), T.float16)
    with T.Kernel(1, threads=32):
        source = T.alloc_shared((1024,), T.float16)
        doubled = source if in_place else T.alloc_shared((1024,), T.float16)
        own = T.alloc_local((4,), T.float16)
        T.copy(X, source)
        lane = T.get_thread_binding()
        for trip in T.serial(8):
            for k in T.vectorized(4):
                # In place, each trip but the first reads what the one before wrote.
                own[k] = source[T.max(trip - 1, 0) * 128 + lane * 4 + k]
            for k in T.vectorized(4):
                doubled[trip * 128 + lane * 4 + k] = own[k] * 2
        T.copy(doubled, Y)
    return Y


@tilelang.jit
def column_sums(X):
    M = T.const("M")
    X: T.Tensor((M, 32), T.float32)
    Y = T.empty((32,), T.float32)
    with T.Kernel(1, threads=32):
        total = T.alloc_var(T.float32)
        total = 0
        for row in T.serial(M):
            total += X[row, T.get_thread_binding()]
        Y[T.get_thread_binding()] = total
    return Y


@tilelang.jit
def unshuffled(X, shift=0):
    """Each eight columns of X hold the even ones of Y first."""
    M = T.const("M")
    X: T.Tensor((M, 72), T.float32)
    Y = T.empty((M, 64), T.float16)
    with T.Kernel(M // 8, threads=32) as block:
        for i, j in T.Parallel(8, 64):
            Y[block * 8 + i, j] = X[block * 8 + i, j // 8 * 8 + j % 2 * 4 + j % 8 // 2 + block * shift]
    return Y
