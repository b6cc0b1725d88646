"""Reductions, scans and norms."""

import tilelang
import tilelang.language as T


@tilelang.jit
def reduce(
    X, how=T.reduce_sum, dim=1, threads=128, dtype=T.float32, source=T.alloc_fragment, dest=T.alloc_fragment, start=None
):
    """Reduces each matrix of X. With `start`, that value is folded in too."""
    Z, M, N = T.const("Z, M, N")
    X: T.Tensor((Z, M, N), dtype)
    kept = N if dim == 0 else M
    Y = T.empty((Z, kept), dtype)

    with T.Kernel(Z, threads=threads) as z:
        x = source((M, N), dtype)
        y = dest((kept,), dtype)
        T.copy(X[z, :, :], x)
        if start is None:
            how(x, y, dim=dim)
        else:
            T.fill(y, start)
            how(x, y, dim=dim, clear=False)
        T.copy(y, Y[z, :])
    return Y


@tilelang.jit
def reduce_cube(X, dim):
    A, B, C = T.const("A, B, C")
    X: T.Tensor((A, B, C), T.float32)
    shape = [size for axis, size in enumerate((A, B, C)) if axis != dim]
    Y = T.empty(shape, T.float32)

    with T.Kernel(1, threads=128):
        x = T.alloc_fragment((A, B, C), T.float32)
        y = T.alloc_fragment(shape, T.float32)
        T.copy(X, x)
        T.reduce_sum(x, y, dim=dim)
        T.copy(y, Y)
    return Y


@tilelang.jit
def center_both_ways(X):
    """Takes off the mean of each row and of each column, and adds back that of the whole."""
    M, N = T.const("M, N")
    X: T.Tensor((M, N), T.float32)
    Y = T.empty((M, N), T.float32)

    with T.Kernel(1, threads=128):
        x = T.alloc_fragment((M, N), T.float32)
        rows = T.alloc_fragment((M,), T.float32)
        columns = T.alloc_fragment((N,), T.float32)
        whole = T.alloc_fragment((1,), T.float32)
        T.copy(X, x)
        T.reduce_sum(x, rows, dim=1)
        T.reduce_sum(x, columns, dim=0)
        T.reduce_sum(rows, whole, dim=0)
        for i, j in T.Parallel(M, N):
            Y[i, j] = x[i, j] - rows[i] / N - columns[j] / M + whole[0] / (M * N)
    return Y


@tilelang.jit
def layer_norm(X, Gamma, Beta, rows=4, threads=128, dtype=T.float16):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), dtype)
    Gamma: T.Tensor((N,), dtype)
    Beta: T.Tensor((N,), dtype)
    Y = T.empty((M, N), dtype)

    with T.Kernel(T.ceildiv(M, rows), threads=threads) as bx:
        staged = T.alloc_shared((rows, N), dtype)
        gamma = T.alloc_fragment((N,), T.float32)
        beta = T.alloc_shared((N,), dtype)
        x = T.alloc_fragment((rows, N), T.float32)
        squares = T.alloc_fragment((rows, N), T.float32)
        mean = T.alloc_fragment((rows,), T.float32)
        variance = T.alloc_fragment((rows,), T.float32)
        T.copy(X[bx * rows, 0], staged)
        T.copy(Gamma, gamma)
        T.copy(Beta, beta)
        T.copy(staged, x)
        T.reduce_sum(x, mean)
        for i, j in T.Parallel(rows, N):
            x[i, j] -= mean[i] / N
            squares[i, j] = x[i, j] * x[i, j]
        T.reduce_sum(squares, variance)
        for i, j in T.Parallel(rows, N):
            staged[i, j] = x[i, j] * T.rsqrt(variance[i] / N + 1e-5) * gamma[j] + beta[j]
        T.copy(staged, Y[bx * rows, 0])
    return Y


@tilelang.jit(out_idx=[1])
def online_softmax(rows=8, columns=128, stages=2):
    """Two passes over rows of any length."""
    M, N = T.dynamic("m"), T.dynamic("n")

    @T.prim_func
    def main(X: T.Tensor((M, N), T.float32), Y: T.Tensor((M, N), T.float32)):
        with T.Kernel(T.ceildiv(M, rows), threads=128) as bx:
            staged = T.alloc_shared((rows, columns), T.float32)
            x = T.alloc_fragment((rows, columns), T.float32)
            peak = T.alloc_fragment((rows,), T.float32)
            tile_sum = T.alloc_fragment((rows,), T.float32)
            log_sum = T.alloc_fragment((rows,), T.float32)
            T.fill(log_sum, -T.infinity(T.float32))
            for k in T.Pipelined(T.ceildiv(N, columns), num_stages=stages):
                T.copy(X[bx * rows, k * columns], staged)
                for i, j in T.Parallel(rows, columns):
                    x[i, j] = T.if_then_else(k * columns + j < N, staged[i, j], -T.infinity(T.float32))
                T.reduce_max(x, peak, dim=1)
                for i, j in T.Parallel(rows, columns):
                    x[i, j] = T.exp(x[i, j] - peak[i])
                T.reduce_sum(x, tile_sum, dim=1)
                for i in T.Parallel(rows):
                    log_sum[i] = peak[i] + T.log(T.exp(log_sum[i] - peak[i]) + tile_sum[i])
            for k in T.Pipelined(T.ceildiv(N, columns), num_stages=stages):
                T.copy(X[bx * rows, k * columns], staged)
                for i, j in T.Parallel(rows, columns):
                    Y[bx * rows + i, k * columns + j] = T.exp(staged[i, j] - log_sum[i])

    return main


@tilelang.jit
def running_sum(X, dim, reverse=False, where=T.alloc_shared):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), T.float32)
    Y = T.empty((M, N), T.float32)

    with T.Kernel(1, threads=128):
        x = where((M, N), T.float32)
        T.copy(X, x)
        T.cumsum(x, dim=dim, reverse=reverse)
        T.copy(x, Y)
    return Y


@tilelang.jit
def top_two(X):
    """The positions of the two largest values of each row."""
    M, N = T.const("M, N")
    X: T.Tensor((M, N), T.float32)
    Where = T.empty((M, 2), T.int32)

    with T.Kernel(T.ceildiv(M, 16), threads=128) as bx:
        x = T.alloc_fragment((16, N), T.float32)
        candidates = T.alloc_fragment((16, N), T.int32)
        peak = T.alloc_fragment((16,), T.float32)
        best = T.alloc_fragment((16,), T.int32)
        T.copy(X[bx * 16, 0], x)
        for rank in T.serial(2):
            T.reduce_max(x, peak, dim=1)
            for i, j in T.Parallel(16, N):
                candidates[i, j] = T.if_then_else(x[i, j] == peak[i], j, -1)
            T.reduce_max(candidates, best, dim=1)
            for i, j in T.Parallel(16, N):
                if j == best[i]:
                    x[i, j] = -T.infinity(T.float32)
            for i in T.Parallel(16):
                Where[bx * 16 + i, rank] = best[i]
    return Where


@tilelang.jit
def total(X):
    """The sum of a vector in two launches, with the partial sums in scratch memory."""
    N = T.const("N")
    X: T.Tensor((N,), T.float32)
    blocks = T.ceildiv(N, 256)
    Y = T.empty((1,), T.float32)
    Partial = T.alloc_global((blocks,), T.float32)

    with T.Kernel(blocks, threads=64) as bx:
        x = T.alloc_fragment((256,), T.float32)
        part = T.alloc_fragment((1,), T.float32)
        T.copy(X[bx * 256], x)
        T.reduce_sum(x, part, dim=0)
        Partial[bx] = part[0]
    with T.Kernel(1, threads=32):
        parts = T.alloc_fragment((blocks,), T.float32)
        whole = T.alloc_fragment((1,), T.float32)
        T.copy(Partial, parts)
        T.reduce_sum(parts, whole, dim=0)
        T.copy(whole, Y)
    return Y


@tilelang.jit
def scale_groups(X, group=32, threads=128):
    """Divides each group of columns by its largest magnitude, through reshaped fragments."""
    M, N = T.const("M, N")
    X: T.Tensor((M, N), T.float32)
    Y = T.empty((M, N), T.float32)
    Peaks = T.empty((M * N // group,), T.float32)

    with T.Kernel(1, threads=threads):
        x = T.alloc_fragment((M, N), T.float32)
        peaks = T.alloc_fragment((M * N // group,), T.float32)
        groups = T.reshape(x, (M, N // group, group))
        peak_of = T.reshape(peaks, (M, N // group))
        T.copy(X, x)
        T.reduce_absmax(groups, peak_of, dim=2)
        for i, g, j in T.Parallel(M, N // group, group):
            groups[i, g, j] /= peak_of[i, g]
        T.copy(T.reshape(T.reshape(x, (M * N,)), (M, N)), Y)
        T.copy(peaks, Peaks)
    return Y, Peaks
