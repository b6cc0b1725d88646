"""Kernels whose tiles the compiler may resize, and near misses whose tiles it may not."""

import tilelang
import tilelang.language as T


@tilelang.jit
def product(A, B, Bias, twist="", tile=(64, 64, 32), stages=2, threads=128, dynamic=False):
    M, N, K = T.dynamic("M, N, K") if dynamic else T.const("M, N, K")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((K, N), T.float16)
    Bias: T.Tensor((N,), T.float32)
    C = T.empty((M, N), T.float32)
    rows, columns, depth = tile

    with T.Kernel(T.ceildiv(N, columns), T.ceildiv(M, rows), threads=threads) as (x, y):
        if twist == "overlap":
            T.annotate_restrict_buffers(A, C)
        a = T.alloc_shared((rows, depth), T.float16)
        b = T.alloc_shared((depth, columns), T.float16)
        total = T.alloc_fragment((rows, columns), T.float32)
        peak = T.alloc_fragment((rows,), T.float32)
        T.clear(total)
        for step in T.Pipelined(T.ceildiv(K, depth) - (twist == "short"), num_stages=stages):
            T.copy(A[y * rows, step * depth], a)
            if twist == "loop":
                for i, j in T.Parallel(depth, columns):
                    b[i, j] = B[step * depth + i, x * columns + j]
            else:
                T.copy(B[step * depth, x * columns], b)
            T.gemm(a, b, total)
            if twist == "decay":
                for i, j in T.Parallel(rows, columns):
                    total[i, j] *= 0.5
        if twist == "peak":
            T.reduce_max(total, peak, dim=1)
        for i, j in T.Parallel(rows, columns):
            total[i, j] += Bias[x * columns + j]
            if twist == "peak":
                total[i, j] -= peak[i]
            if twist == "triangle":
                total[i, j] = T.if_then_else(y * rows + i >= x * columns + j, total[i, j], 0)
            if twist == "own_column":
                total[i, j] += j
            if twist == "block":
                total[i, j] += x
        T.copy(total, C[y * rows, x * columns])
    return C


@tilelang.jit
def split_depth(A, B, C, parts=2):
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((K, N), T.float16)
    C: T.Tensor((M, N), T.float32)

    with T.Kernel(N // 64, M // 64, parts, threads=128) as (x, y, z):
        a = T.alloc_shared((64, 32), T.float16)
        b = T.alloc_shared((32, 64), T.float16)
        total = T.alloc_fragment((64, 64), T.float32)
        T.clear(total)
        for step in T.Pipelined(K // parts // 32, num_stages=2):
            T.copy(A[y * 64, z * (K // parts) + step * 32], a)
            T.copy(B[z * (K // parts) + step * 32, x * 64], b)
            T.gemm(a, b, total)
        for i, j in T.Parallel(64, 64):
            T.atomic_add(C[y * 64 + i, x * 64 + j], total[i, j])


@tilelang.jit
def nibbles(W, X):
    M, N, K = T.const("M, N, K")
    W: T.Tensor((M, K // 2), T.uint8)
    X: T.Tensor((N, K), T.float16)
    C = T.empty((M, N), T.float32)

    with T.Kernel(M // 32, N // 32, threads=128) as (x, y):
        packed = T.alloc_shared((32, 16), T.uint8)
        held = T.alloc_fragment((32, 16), T.uint8)
        w = T.alloc_fragment((32, 32), T.float16)
        b = T.alloc_shared((32, 32), T.float16)
        total = T.alloc_fragment((32, 32), T.float32)
        T.clear(total)
        for step in T.Pipelined(K // 32, num_stages=2):
            T.copy(W[x * 32, step * 32 // 2], packed)
            T.copy(X[y * 32, step * 32], b)
            T.copy(packed, held)
            for i, j in T.Parallel(32, 32):
                w[i, j] = (held[i, j // 2] >> (j % 2 * 4)) & 15
            T.gemm(w, b, total, transpose_B=True)
        T.copy(total, C[x * 32, y * 32])
    return C


@tilelang.jit
def window(Image, Filter, rows=64):
    H, W, C, F = T.const("H, W, C, F")
    Image: T.Tensor((2, H, W, C), T.float16)
    Filter: T.Tensor((9 * C, F), T.float16)
    Out = T.empty((2 * H * W, F), T.float32)

    with T.Kernel(T.ceildiv(2 * H * W, rows), threads=128) as block:
        pixels = T.alloc_shared((rows, 32), T.float16)
        weights = T.alloc_shared((32, F), T.float16)
        total = T.alloc_fragment((rows, F), T.float32)
        T.clear(total)
        for step in T.Pipelined(9 * C // 32, num_stages=2):
            T.im2col(Image, pixels, block, step, 3, 1, 1, 1)
            T.copy(Filter[step * 32, 0], weights)
            T.gemm(pixels, weights, total)
        T.copy(total, Out[block * rows, 0])
    return Out


@tilelang.jit
def one_slot(A, B, stages=3, twist=""):
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((K, N), T.float16)
    C = T.empty((M, N), T.float32)

    with T.Kernel(N // 64, M // 64, threads=256) as (x, y):
        a = T.alloc_shared((64, 32), T.float16)
        b = T.alloc_shared((32, 64), T.float16)
        total = T.alloc_fragment((64, 64), T.float32)
        loaded = T.alloc_barrier(128)
        used = T.alloc_barrier(128)
        with T.ws(0):
            T.clear(total)
        for step in T.Pipelined(K // 32, num_stages=stages):
            with T.ws(1):
                T.barrier_wait(used, (step + 1) % 2)
                T.tma_copy(A[y * 64, step * 32], a, barrier=loaded)
                T.tma_copy(B[step * 32, x * 64], b, barrier=loaded)
                T.barrier_arrive(loaded)
            with T.ws(0):
                T.barrier_wait(loaded, step % 2)
                T.gemm(a, b, total)
                T.barrier_arrive(used)
        with T.ws(0):
            if twist == "again":
                T.gemm(a, b, total)
            T.copy(total, C[y * 64, x * 64])
    return C
