"""Kernels whose time goes into waiting for memory."""

import tilelang
import tilelang.language as T

NO_PRODUCER = {"tl.disable_warp_specialized": True}


@tilelang.jit(pass_configs=NO_PRODUCER)
def two_loads(A, B, picks, twist=""):
    """Sums (A - rowmax(A)) * B over the tiles that `picks` names."""
    N, S = T.const("N, S")
    A: T.Tensor((N, 64), T.float32)
    B: T.Tensor((N, 64), T.float32)
    picks: T.Tensor((S,), T.int32)
    Y = T.empty((64, 16), T.float32)
    with T.Kernel(1, threads=64):
        a = T.alloc_shared((16, 64), T.float32)
        b = a if twist == "reused" else T.alloc_shared((16, 64), T.float32)
        part = T.alloc_fragment((64, 16), T.float32)
        peak = T.alloc_fragment((16,), T.float32)
        total = T.alloc_fragment((64, 16), T.float32)
        T.clear(total)
        for step in T.Pipelined(S, num_stages=2):
            pick = picks[step]
            if pick >= 0:
                T.copy(A[pick * 16, 0], a)
                for j, i in T.Parallel(64, 16):
                    part[j, i] = a[i, j]
                T.reduce_max(part, peak, dim=0)
                T.copy(B[(picks[0] if twist == "looked_up" else pick) * 16, 0], b)
                for j, i in T.Parallel(64, 16):
                    total[j, i] += (part[j, i] - peak[i]) * b[i, j]
        T.copy(total, Y)
    return Y


@tilelang.jit
def in_turn(A: T.Tensor((64, 64), T.float32), B: T.Tensor((64, 64), T.float32)):
    """Its two tiles can share their bytes."""
    Y = T.empty((64, 64), T.float32)
    with T.Kernel(1):
        a = T.alloc_shared((64, 64), T.float32)
        b = T.alloc_shared((64, 64), T.float32)
        total = T.alloc_fragment((64, 64), T.float32)
        T.copy(A, a)
        T.copy(a, total)
        T.copy(B, b)
        for i, j in T.Parallel(64, 64):
            total[i, j] += b[j, i]
        T.copy(total, Y)
    return Y


@tilelang.jit(pass_configs=NO_PRODUCER)
def scaled_tiles(X, Scale, stages=2, twist=""):
    """Multiplies each tile of 16-bit floats by the transpose of a first one, in float32."""
    N = T.const("N")
    X: T.Tensor((N, 32), T.bfloat16)
    Scale: T.Tensor((32, 32), T.float32)
    Y = T.empty((N, 32), T.float32)
    with T.Kernel(1, threads=64):
        scale = T.alloc_shared((32, 32), T.float32)
        x = T.alloc_shared((32, 32), T.float32)
        y = T.alloc_shared((32, 32), T.float32)
        part = T.alloc_fragment((32, 32), T.float32)
        T.copy(Scale, scale)
        for step in T.Pipelined(T.ceildiv(N, 32), num_stages=stages):
            T.copy(X[step * 32, 0], x)
            if twist == "written":
                for i, j in T.Parallel(32, 32):
                    x[i, j] += 1 / 1024
            T.copy(x, part)
            for i, j in T.Parallel(32, 32):
                part[i, j] += x[i, 31 - j]
            for i, j in T.Parallel(32, 32):
                y[i, j] = part[i, j] * scale[j, i]
            T.copy(y, Y[step * 32, 0])
    return Y


@tilelang.jit
def flat_rows(X, start=0, width=24):
    """Copies a run of elements out of a matrix, by their places in its rows."""
    X: T.Tensor((40, width), T.float16)
    Y = T.empty((1024,), T.float16)
    with T.Kernel(2, threads=32) as block:
        for i in T.Parallel(512):
            at = block * 512 + i + start
            Y[block * 512 + i] = X[at // width, at % width]
    return Y


@tilelang.jit
def wrapping_sums(X: T.Tensor((32, 16), T.float32), Y: T.Tensor((32, 2), T.float32)):
    with T.Kernel(1, threads=32):
        thread = T.get_thread_binding()
        for i in T.serial(16):
            Y[thread, i % 2] += X[thread, i]


@tilelang.jit
def counted(X, more_blocks=0, more_trips=0, shift=0):
    rows, columns = T.dynamic("rows"), T.dynamic("columns")
    X: T.Tensor((rows, columns, 32), T.float32)
    Y = T.empty((rows, 32), T.float32)
    with T.Kernel(rows + more_blocks, threads=32) as row:
        total = T.alloc_fragment((32,), T.float32)
        T.clear(total)
        for column in T.serial(columns + more_trips):
            for i in T.Parallel(32):
                total[i] += X[row, column + shift, i]
        T.copy(total, Y[row, 0])
    return Y


@tilelang.jit
def convolution(Image, Filter, stride=1, rows=64, threads=128, stages=2):
    B, H, W, C, F = T.const("B, H, W, C, F")
    pixels = B * ((H - 1) // stride + 1) * ((W - 1) // stride + 1)
    Image: T.Tensor((B, H, W, C), T.float16)
    Filter: T.Tensor((9 * C, F), T.float16)
    Out = T.empty((pixels, F), T.float32)
    with T.Kernel(T.ceildiv(pixels, rows), threads=threads) as block:
        window = T.alloc_shared((rows, 64), T.float16)
        weights = T.alloc_shared((64, F), T.float16)
        total = T.alloc_fragment((rows, F), T.float32)
        T.clear(total)
        for step in T.Pipelined(T.ceildiv(9 * C, 64), num_stages=stages):
            T.im2col(Image, window, block, step, 3, stride, 1, 1)
            T.copy(Filter[step * 64, 0], weights)
            T.gemm(window, weights, total)
        T.copy(total, Out[block * rows, 0])
    return Out


@tilelang.jit(pass_configs=NO_PRODUCER)
def masked_chain(Q, K, Mask, trips, twist=""):
    """Sums (Q @ K^T where the mask is set) @ K over the first tiles of K."""
    N = T.const("N")
    Q: T.Tensor((64, 32), T.float16)
    K: T.Tensor((N, 32), T.float16)
    Mask: T.Tensor((N,), T.uint8)
    trips: T.Tensor((1,), T.int32)
    Y = T.empty((64, 32), T.float32)
    with T.Kernel(1):
        q = T.alloc_shared((64, 32), T.float16)
        k = T.alloc_shared((32, 32), T.float16)
        mask = T.alloc_fragment((32,), T.uint8)
        scores = T.alloc_fragment((64, 32), T.float32)
        kept = T.alloc_fragment((64, 32), T.float16)
        total = T.alloc_fragment((64, 32), T.float32)
        start = T.alloc_var(T.int32)
        T.copy(Q, q)
        T.clear(total)
        for step in T.Pipelined(trips[0], num_stages=2):
            T.copy(K[step * 32, 0], k)
            T.copy(Mask[start if twist == "walked" else step * 32], mask)
            T.gemm(q, k, scores, transpose_B=True, clear_accum=True, policy=T.GemmWarpPolicy.FullRow)
            for i, j in T.Parallel(64, 32):
                kept[i, j] = T.if_then_else(mask[j] != 0, scores[i, j], 0)
            T.gemm(kept, k, total, policy=T.GemmWarpPolicy.FullRow)
            start += 32
        T.copy(total, Y)
    return Y


@tilelang.jit(pass_configs=NO_PRODUCER)
def stored_in_a_loop(X: T.Tensor((128, 64), T.float32), Y: T.Tensor((128, 64), T.float32), step=32):
    with T.Kernel(1):
        tile = T.alloc_shared((32, 64), T.float32)
        for trip in T.serial(4):
            T.copy(X[trip * 32, 0], tile)
            T.copy(tile, Y[trip * step, 0])


@tilelang.jit
def read_back(A: T.Tensor((32, 64), T.float32), B: T.Tensor((32, 64), T.float32)):
    """The second load reads what the block has just stored."""
    Y = T.empty((32, 64), T.float32)
    with T.Kernel(1):
        a = T.alloc_shared((32, 64), T.float32)
        b = T.alloc_shared((32, 64), T.float32)
        T.copy(A, a)
        for i, j in T.Parallel(32, 64):
            B[i, j] = a[31 - i, j] + 1
        T.copy(B, b)
        for i, j in T.Parallel(32, 64):
            Y[i, j] = a[i, j] * b[i, 63 - j]
    return Y


@tilelang.jit
def scaled_by_sums(X):
    """Two serial loops over a block's rows, which share a tile."""
    N = T.const("N")
    X: T.Tensor((N, 16, 1024), T.float32)
    Y = T.empty((N, 16, 1024), T.float32)
    with T.Kernel(N) as block:
        row = T.alloc_shared((1024,), T.float32)
        total = T.alloc_fragment((1024,), T.float32)
        T.clear(total)
        for step in T.serial(16):
            T.copy(X[block, step, 0], row)
            for i in T.Parallel(1024):
                total[i] += row[1023 - i]
        for step in T.serial(16):
            T.copy(X[block, step, 0], row)
            for i in T.Parallel(1024):
                Y[block, step, i] = row[i] * total[i]
    return Y


@tilelang.jit
def picked_rows(X, picks):
    """Only single elements of `picks` are read, so its rows need not be aligned."""
    count = T.dynamic("count")
    X: T.Tensor((16, 64), T.float32)
    picks: T.Tensor((2, count), T.int32)
    Y = T.empty((2, 64), T.float32)
    with T.Kernel(2, threads=64) as block:
        total = T.alloc_fragment((64,), T.float32)
        T.clear(total)
        for step in T.serial(count):
            pick = picks[block, step]
            for i in T.Parallel(64):
                total[i] += X[pick, i]
        T.copy(total, Y[block, 0])
    return Y


@tilelang.jit
def squares(X: T.Tensor((64,), T.tfloat32), Sum: T.Tensor((64,), T.float32), Alone: T.Tensor((64,), T.float32)):
    with T.Kernel(1, threads=64):
        for i in T.Parallel(64):
            Sum[i] += X[i] * X[i]
        for i in T.Parallel(64):
            Alone[i] = X[i] * X[i]
