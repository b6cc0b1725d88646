"""Maps, casts and data movement."""

import tilelang
import tilelang.language as T


@tilelang.jit
def apply(X, Y, f, dtype=T.float32, result=T.float32, threads=128):
    N = T.const("N")
    X: T.Tensor((N,), dtype)
    Y: T.Tensor((N,), dtype)
    Z = T.empty((N,), result)

    with T.Kernel(T.ceildiv(N, 512), threads=threads) as bx:
        for i in T.Parallel(512):
            Z[bx * 512 + i] = f(X[bx * 512 + i], Y[bx * 512 + i])
    return Z


@tilelang.jit
def convert(X, dtype, result, via=T.alloc_fragment):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), dtype)
    Y = T.empty((M, N), result)

    with T.Kernel(T.ceildiv(N, 64), T.ceildiv(M, 16), threads=64) as (bx, by):
        tile = via((16, 64), result)
        T.copy(X[by * 16, bx * 64], tile)
        T.copy(tile, Y[by * 16, bx * 64])
    return Y


@tilelang.jit
def axpy(X, Y, alpha: T.float32, count: T.int32):
    """Updates the first `count` elements of Y in place."""
    N = T.dynamic("N")
    X: T.Tensor((N,), T.float32)
    Y: T.Tensor((N,), T.float32)

    with T.Kernel(T.ceildiv(count, 256), threads=64) as bx:
        for i in T.Parallel(256):
            if bx * 256 + i < count:
                Y[bx * 256 + i] += alpha * X[bx * 256 + i]


@tilelang.jit
def transpose(X, dtype=T.float16, source=T.alloc_shared, dest=T.alloc_shared, pad=0):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), dtype)
    Y = T.empty((N, M), dtype)

    with T.Kernel(T.ceildiv(N, 64), T.ceildiv(M, 32), threads=128) as (bx, by):
        x = source((32, 64 + pad), dtype)
        y = dest((64, 32), dtype)
        T.copy(X[by * 32 : by * 32 + 32, bx * 64 : bx * 64 + 64], x[:, 0:64])
        for i, j in T.Parallel(64, 32):
            y[i, j] = x[j, i]
        T.copy(y, Y[bx * 64, by * 32])
    return Y


@tilelang.jit
def rotary(X, Cos, Sin):
    """Each iteration reads and writes both halves of a row."""
    L, H, D = T.const("L, H, D")
    X: T.Tensor((L, H, D), T.float16)
    Cos: T.Tensor((L, D // 2), T.float32)
    Sin: T.Tensor((L, D // 2), T.float32)
    Y = T.empty((L, H, D), T.float16)

    with T.Kernel(T.ceildiv(L, 4), threads=128) as bx:
        for t, h, d in T.Parallel(4, H, D // 2):
            row = bx * 4 + t
            low, high = X[row, h, d], X[row, h, d + D // 2]
            Y[row, h, d] = low * Cos[row, d] - high * Sin[row, d]
            Y[row, h, d + D // 2] = high * Cos[row, d] + low * Sin[row, d]
    return Y


@tilelang.jit
def blur(X, through_shared):
    """Sums each 3x3 window. Reads past any edge give zero, and do not wrap into another row."""
    M, N = T.const("M, N")
    X: T.Tensor((M, N), T.float32)
    Y = T.empty((M, N), T.float32)

    with T.Kernel(T.ceildiv(N, 32), T.ceildiv(M, 8), threads=96) as (bx, by):
        y = T.alloc_fragment((8, 32), T.float32)
        if through_shared:
            halo = T.alloc_shared((10, 34), T.float32)
            T.copy(X[by * 8 - 1, bx * 32 - 1], halo)
        T.clear(y)
        for i, j in T.Parallel(8, 32):
            for dy in T.serial(3):
                for dx in T.unroll(3):
                    y[i, j] += halo[i + dy, j + dx] if through_shared else X[by * 8 + i + dy - 1, bx * 32 + j + dx - 1]
        T.copy(y, Y[by * 8, bx * 32])
    return Y


@tilelang.jit
def gather(Table, Rows):
    """A row that the table lacks gives zeros."""
    V, D, M = T.const("V, D, M")
    Table: T.Tensor((V, D), T.bfloat16)
    Rows: T.Tensor((M,), T.int32)
    Y = T.empty((M, D), T.bfloat16)

    with T.Kernel(T.ceildiv(M, 8), threads=64) as bx:
        rows = T.alloc_shared((8,), T.int32)
        tile = T.alloc_shared((8, D), T.bfloat16)
        T.copy(Rows[bx * 8], rows)
        for i in T.serial(8):
            T.copy(Table[rows[i], :], tile[i, :])
        T.copy(tile, Y[bx * 8, 0])
    return Y


@tilelang.jit(out_idx=[1])
def strided(M=20, N=48, strides=(100, 2)):
    @T.prim_func
    def main(X: T.StridedTensor((M, N), strides, T.float32), Y: T.Tensor((M, N), T.float32)):
        with T.Kernel(T.ceildiv(M, 8), threads=64) as bx:
            tile = T.alloc_shared((8, N), T.float32)
            T.copy(X[bx * 8, 0], tile)
            T.copy(tile, Y[bx * 8, 0])

    return main


@tilelang.jit
def pair_sums(X):
    """Sees one shared tile under two shapes."""
    X: T.Tensor((16, 64), T.float32)
    Y = T.empty((512,), T.float32)

    with T.Kernel(1, threads=128):
        tile = T.alloc_shared((16, 64), T.float32)
        pairs = T.reshape(tile, (512, 2))
        T.copy(X, tile)
        for i in T.Parallel(512):
            Y[i] = pairs[i, 0] + pairs[i, 1]
    return Y


@tilelang.jit
def mix_neighbours(X, index):
    """Each element needs one that another thread holds."""
    X: T.Tensor((32, 32), T.float32)
    Y = T.empty((32, 32), T.float32)

    with T.Kernel(1, threads=128):
        x = T.alloc_fragment((32, 32), T.float32)
        y = T.alloc_fragment((32, 32), T.float32)
        T.copy(X, x)
        for i, j in T.Parallel(32, 32):
            row, column = index(i, j)
            y[i, j] = x[i, j] - 2 * x[row, column]
        T.copy(y, Y)
    return Y


@tilelang.jit
def recurrence(X):
    """Each step of a pipelined loop also reads the tile of the step before, which it keeps in shared memory."""
    M = T.const("M")
    X: T.Tensor((M, 128), T.float32)
    Y = T.empty((M, 128), T.float32)

    with T.Kernel(1, threads=128):
        row = T.alloc_shared((128,), T.float32)
        carry = T.alloc_shared((128,), T.float32)
        T.clear(carry)
        for k in T.Pipelined(M, num_stages=3):
            T.copy(X[k, :], row)
            for j in T.Parallel(128):
                Y[k, j] = row[j] + carry[127 - j]
            T.copy(row, carry)
    return Y
