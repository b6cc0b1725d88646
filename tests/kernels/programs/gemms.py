"""Matrix products."""

import tilelang
import tilelang.language as T


@tilelang.jit
def matmul(
    A,
    B,
    tile=(64, 64, 32),
    stages=2,
    threads=128,
    ta=False,
    tb=False,
    policy=T.GemmWarpPolicy.Square,
    dtype=T.float16,
    accum=T.float32,
    result=T.float32,
    a_in_registers=False,
    b_in_registers=False,
    through_shared=False,
    clears_first=False,
    panel=0,
):
    M, N, K = T.const("M, N, K")
    A: T.Tensor((K, M) if ta else (M, K), dtype)
    B: T.Tensor((N, K) if tb else (K, N), dtype)
    C = T.empty((M, N), result)
    bm, bn, bk = tile

    with T.Kernel(T.ceildiv(N, bn), T.ceildiv(M, bm), threads=threads) as (bx, by):
        a = T.alloc_shared((bk, bm) if ta else (bm, bk), dtype)
        b = T.alloc_shared((bn, bk) if tb else (bk, bn), dtype)
        left = T.alloc_fragment(a.shape, dtype) if a_in_registers else a
        right = T.alloc_fragment(b.shape, dtype) if b_in_registers else b
        c = T.alloc_fragment((bm, bn), accum)
        if panel:
            T.use_swizzle(panel)
        if not clears_first:
            T.clear(c)
        for k in T.Pipelined(T.ceildiv(K, bk), num_stages=stages):
            T.copy(A[k * bk, by * bm] if ta else A[by * bm, k * bk], a)
            T.copy(B[bx * bn, k * bk] if tb else B[k * bk, bx * bn], b)
            if a_in_registers:
                T.copy(a, left)
            if b_in_registers:
                T.copy(b, right)
            T.gemm(left, right, c, ta, tb, policy, clear_accum=k == 0 if clears_first else False)
        if through_shared:
            staged = T.alloc_shared((bm, bn), result)
            T.copy(c, staged)
            T.copy(staged, C[by * bm, bx * bn])
        else:
            T.copy(c, C[by * bm, bx * bn])
    return C


@tilelang.jit(out_idx=[-1])
def dynamic(stages=3):
    M, N, K = T.dynamic("m"), T.dynamic("n"), T.dynamic("k")

    @T.prim_func
    def main(A: T.Tensor((M, K), T.float16), B: T.Tensor((K, N), T.float16), C: T.Tensor((M, N), T.float16)):
        with T.Kernel(T.ceildiv(N, 64), T.ceildiv(M, 64), threads=128) as (bx, by):
            a = T.alloc_shared((64, 32), T.float16)
            b = T.alloc_shared((32, 64), T.float16)
            c = T.alloc_fragment((64, 64), T.float32)
            T.clear(c)
            for k in T.Pipelined(T.ceildiv(K, 32), num_stages=stages):
                T.copy(A[by * 64, k * 32], a)
                T.copy(B[k * 32, bx * 64], b)
                T.gemm(a, b, c)
            T.copy(c, C[by * 64, bx * 64])

    return main


@tilelang.jit
def windowed(A, B, Steps, stages=3):
    """Row tile r sums only the steps of K from Steps[r, 0] up to Steps[r, 1], which may be none."""
    M, N, K, R = T.const("M, N, K, R")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((K, N), T.float16)
    Steps: T.Tensor((R, 2), T.int32)
    C = T.empty((M, N), T.float32)

    with T.Kernel(T.ceildiv(N, 64), R, threads=128) as (bx, by):
        a = T.alloc_shared((64, 32), T.float16)
        b = T.alloc_shared((32, 64), T.float16)
        c = T.alloc_fragment((64, 64), T.float32)
        T.clear(c)
        for k in T.Pipelined(Steps[by, 0], Steps[by, 1], num_stages=stages):
            T.copy(A[by * 64, k * 32], a)
            T.copy(B[k * 32, bx * 64], b)
            T.gemm(a, b, c)
        T.copy(c, C[by * 64, bx * 64])
    return C


@tilelang.jit
def block_sparse(A, B, Mask, stages=2):
    M, N, K, R, S = T.const("M, N, K, R, S")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((K, N), T.float16)
    Mask: T.Tensor((R, S), T.bool)
    C = T.empty((M, N), T.float32)

    with T.Kernel(T.ceildiv(N, 64), R, threads=128) as (bx, by):
        a = T.alloc_shared((64, 32), T.float16)
        b = T.alloc_shared((32, 64), T.float16)
        c = T.alloc_fragment((64, 64), T.float32)
        T.clear(c)
        for k in T.Pipelined(S, num_stages=stages):
            if Mask[by, k]:
                T.copy(A[by * 64, k * 32], a)
                T.copy(B[k * 32, bx * 64], b)
                T.gemm(a, b, c)
        T.copy(c, C[by * 64, bx * 64])
    return C


@tilelang.jit
def sliced(A, B, part=32):
    """Loads 128 of K at a time, and multiplies slices of it. Each half of the columns has its own accumulator."""
    K = T.const("K")
    A: T.Tensor((64, K), T.float16)
    B: T.Tensor((K, 128), T.float16)
    C = T.empty((64, 128), T.float32)

    with T.Kernel(1, threads=128):
        a = T.alloc_shared((64, 128), T.float16)
        b = T.alloc_shared((128, 128), T.float16)
        low = T.alloc_fragment((64, 64), T.float32)
        high = T.alloc_fragment((64, 64), T.float32)
        T.clear(low)
        T.clear(high)
        for k in T.Pipelined(K // 128, num_stages=2):
            T.copy(A[0, k * 128], a)
            T.copy(B[k * 128, 0], b)
            for s in T.serial(128 // part):
                T.gemm(a[:, s * part : (s + 1) * part], b[s * part : (s + 1) * part, 0:64], low)
                T.gemm(a[:, s * part : (s + 1) * part], b[s * part : (s + 1) * part, 64:128], high)
        T.copy(low, C[:, 0:64])
        T.copy(high, C[:, 64:128])
    return C


@tilelang.jit
def double_buffered(A, B):
    """Keeps its own two slots on a leading axis."""
    K = T.const("K")
    A: T.Tensor((64, K), T.float16)
    B: T.Tensor((K, 64), T.float16)
    C = T.empty((64, 64), T.float32)

    with T.Kernel(1, threads=128):
        a = T.alloc_shared((2, 64, 32), T.float16)
        b = T.alloc_shared((2, 32, 64), T.float16)
        c = T.alloc_fragment((64, 64), T.float32)
        T.clear(c)
        T.copy(A[:, 0:32], a[0, :, :])
        T.copy(B[0:32, :], b[0, :, :])
        for k in T.serial(K // 32):
            T.copy(A[:, k * 32 + 32 : k * 32 + 64], a[(k + 1) % 2, :, :])
            T.copy(B[k * 32 + 32 : k * 32 + 64, :], b[(k + 1) % 2, :, :])
            T.gemm(a[k % 2, :, :], b[k % 2, :, :], c)
        T.copy(c, C)
    return C


@tilelang.jit
def fused(A, B, Bias, Residual, threads=128):
    """relu(A @ B + Bias) + Residual, and the largest value of each row of each tile."""
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((N, K), T.float16)
    Bias: T.Tensor((N,), T.float32)
    Residual: T.Tensor((M, N), T.float16)
    C = T.empty((M, N), T.float16)
    Peak = T.empty((M, N // 64), T.float16)

    with T.Kernel(N // 64, T.ceildiv(M, 64), threads=threads) as (bx, by):
        a = T.alloc_shared((64, 64), T.float16)
        b = T.alloc_shared((64, 64), T.float16)
        residual = T.alloc_shared((64, 64), T.float16)
        c = T.alloc_fragment((64, 64), T.float32)
        peak = T.alloc_fragment((64,), T.float32)
        for i, j in T.Parallel(64, 64):
            c[i, j] = Bias[bx * 64 + j]
        for k in T.Pipelined(T.ceildiv(K, 64), num_stages=2):
            T.copy(A[by * 64, k * 64], a)
            T.copy(B[bx * 64, k * 64], b)
            T.gemm(a, b, c, transpose_B=True)
        T.copy(Residual[by * 64, bx * 64], residual)
        for i, j in T.Parallel(64, 64):
            c[i, j] = T.max(c[i, j], 0) + residual[i, j]
        T.copy(c, C[by * 64, bx * 64])
        T.reduce_max(c, peak, dim=1)
        for i in T.Parallel(64):
            Peak[by * 64 + i, bx] = peak[i]
    return C, Peak


@tilelang.jit
def gated(X, Gate, Up):
    """silu(X @ Gate) * (X @ Up): two products share one operand."""
    M, N, K = T.const("M, N, K")
    X: T.Tensor((M, K), T.float16)
    Gate: T.Tensor((K, N), T.float16)
    Up: T.Tensor((K, N), T.float16)
    Y = T.empty((M, N), T.float16)

    with T.Kernel(T.ceildiv(N, 64), T.ceildiv(M, 64), threads=128) as (bx, by):
        x = T.alloc_shared((64, 32), T.float16)
        gate_tile = T.alloc_shared((32, 64), T.float16)
        up_tile = T.alloc_shared((32, 64), T.float16)
        gate = T.alloc_fragment((64, 64), T.float32)
        up = T.alloc_fragment((64, 64), T.float32)
        T.clear(gate)
        T.clear(up)
        for k in T.Pipelined(T.ceildiv(K, 32), num_stages=3):
            T.copy(X[by * 64, k * 32], x)
            T.copy(Gate[k * 32, bx * 64], gate_tile)
            T.gemm(x, gate_tile, gate)
            T.copy(Up[k * 32, bx * 64], up_tile)
            T.gemm(x, up_tile, up)
        for i, j in T.Parallel(64, 64):
            Y[by * 64 + i, bx * 64 + j] = gate[i, j] / (1 + T.exp(-gate[i, j])) * up[i, j]
    return Y


@tilelang.jit
def dequantized(A, Packed, Scale, stages=2):
    """B is two 4-bit numbers to a byte, and is unpacked into shared memory inside the pipeline."""
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float16)
    Packed: T.Tensor((N, K // 2), T.uint8)
    Scale: T.Tensor((N,), T.float16)
    C = T.empty((M, N), T.float32)

    with T.Kernel(T.ceildiv(N, 64), T.ceildiv(M, 64), threads=128) as (bx, by):
        a = T.alloc_shared((64, 64), T.float16)
        packed = T.alloc_shared((64, 32), T.uint8)
        b = T.alloc_shared((64, 64), T.float16)
        c = T.alloc_fragment((64, 64), T.float32)
        T.clear(c)
        for k in T.Pipelined(K // 64, num_stages=stages):
            T.copy(A[by * 64, k * 64], a)
            T.copy(Packed[bx * 64, k * 32], packed)
            for n, j in T.Parallel(64, 64):
                nibble = (T.cast(packed[n, j // 2], T.int32) >> (j % 2 * 4)) & 15
                b[n, j] = T.cast(nibble - 8, T.float16) * Scale[bx * 64 + n]
            T.gemm(a, b, c, transpose_B=True)
        T.copy(c, C[by * 64, bx * 64])
    return C


@tilelang.jit
def rescaled_in_place(A, B):
    """Changes a prefetched tile before the gemm reads it, and the accumulator between gemms."""
    K = T.const("K")
    A: T.Tensor((64, K), T.float16)
    B: T.Tensor((K, 64), T.float16)
    C = T.empty((64, 64), T.float32)

    with T.Kernel(1, threads=128):
        a = T.alloc_shared((64, 32), T.float16)
        b = T.alloc_shared((32, 64), T.float16)
        c = T.alloc_fragment((64, 64), T.float32)
        T.clear(c)
        for k in T.Pipelined(K // 32, num_stages=3):
            T.copy(A[0, k * 32], a)
            T.copy(B[k * 32, 0], b)
            for i, j in T.Parallel(64, 32):
                a[i, j] = T.max(a[i, j], 0)
            T.gemm(a, b, c)
            for i, j in T.Parallel(64, 64):
                c[i, j] *= 0.5
        T.copy(c, C)
    return C


@tilelang.jit
def batched(A, B):
    Z, M, N, K = T.const("Z, M, N, K")
    A: T.Tensor((Z, M, K), T.float16)
    B: T.Tensor((Z, K, N), T.float16)
    C = T.empty((Z, M, N), T.float16)

    with T.Kernel(T.ceildiv(N, 64), T.ceildiv(M, 64), Z, threads=128) as (bx, by, bz):
        a = T.alloc_shared((64, 32), T.float16)
        b = T.alloc_shared((32, 64), T.float16)
        c = T.alloc_fragment((64, 64), T.float32)
        T.clear(c)
        for k in T.Pipelined(T.ceildiv(K, 32), num_stages=2):
            T.copy(A[bz, by * 64, k * 32], a)
            T.copy(B[bz, k * 32, bx * 64], b)
            T.gemm(a, b, c)
        T.copy(c, C[bz, by * 64, bx * 64])
    return C


@tilelang.jit
def split_k(A, B, C, splits=3, whole_tile=False):
    """Adds A @ B to C."""
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((K, N), T.float16)
    C: T.Tensor((M, N), T.float32)
    steps = T.ceildiv(K, 32 * splits)

    with T.Kernel(T.ceildiv(N, 64), T.ceildiv(M, 64), splits, threads=128) as (bx, by, bz):
        a = T.alloc_shared((64, 32), T.float16)
        b = T.alloc_shared((32, 64), T.float16)
        c = T.alloc_fragment((64, 64), T.float32)
        T.clear(c)
        for k in T.Pipelined(steps, num_stages=2):
            T.copy(A[by * 64, (bz * steps + k) * 32], a)
            T.copy(B[(bz * steps + k) * 32, bx * 64], b)
            T.gemm(a, b, c)
        if whole_tile:
            T.atomic_add(C[by * 64, bx * 64], c)
        else:
            for i, j in T.Parallel(64, 64):
                T.atomic_add(C[by * 64 + i, bx * 64 + j], c[i, j])


@tilelang.jit
def tiles_in_a_loop(A, B, workers=2):
    """Each block computes several tiles, so the pipeline starts again with its slots in any state."""
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((K, N), T.float16)
    C = T.empty((M, N), T.float16)
    columns = T.ceildiv(N, 64)
    tiles = T.ceildiv(M, 64) * columns

    with T.Kernel(workers, threads=128) as worker:
        a = T.alloc_shared((64, 32), T.float16)
        b = T.alloc_shared((32, 64), T.float16)
        staged = T.alloc_shared((64, 64), T.float16)
        c = T.alloc_fragment((64, 64), T.float32)
        for wave in T.serial(T.ceildiv(tiles, workers)):
            tile = wave * workers + worker
            if tile < tiles:
                T.clear(c)
                for k in T.Pipelined(T.ceildiv(K, 32), num_stages=3):
                    T.copy(A[tile // columns * 64, k * 32], a)
                    T.copy(B[k * 32, tile % columns * 64], b)
                    T.gemm(a, b, c)
                T.copy(c, staged)
                T.copy(staged, C[tile // columns * 64, tile % columns * 64])
    return C


@tilelang.jit
def shifted(A, B, offset=3):
    """Leaves out the first `offset` columns of A, so that its tiles are not aligned."""
    M, N, K, W = T.const("M, N, K, W")
    A: T.Tensor((M, W), T.float16)
    B: T.Tensor((K, N), T.float16)
    C = T.empty((M, N), T.float32)

    with T.Kernel(T.ceildiv(N, 64), T.ceildiv(M, 64), threads=128) as (bx, by):
        a = T.alloc_shared((64, 32), T.float16)
        b = T.alloc_shared((32, 64), T.float16)
        c = T.alloc_fragment((64, 64), T.float32)
        T.clear(c)
        for k in T.Pipelined(T.ceildiv(K, 32), num_stages=2):
            T.copy(A[by * 64, k * 32 + offset], a)
            T.copy(B[k * 32, bx * 64], b)
            T.gemm(a, b, c)
        T.copy(c, C[by * 64, bx * 64])
    return C


@tilelang.jit
def chained(A, B, D, first, second, threads=128, use="left"):
    """Multiplies P = A @ B by D. P is the `left` or `right` operand, or the left one `transposed` or in `shared`."""
    A: T.Tensor((64, 32), T.float16)
    B: T.Tensor((32, 64), T.float16)
    D: T.Tensor((64, 64), T.float16)
    C = T.empty((64, 64), T.float32)

    with T.Kernel(1, threads=threads):
        a = T.alloc_shared((64, 32), T.float16)
        b = T.alloc_shared((32, 64), T.float16)
        d = T.alloc_shared((64, 64), T.float16)
        product = T.alloc_fragment((64, 64), T.float32)
        p = (T.alloc_shared if use == "shared" else T.alloc_fragment)((64, 64), T.float16)
        c = T.alloc_fragment((64, 64), T.float32)
        T.copy(A, a)
        T.copy(B, b)
        T.copy(D, d)
        T.gemm(a, b, product, policy=first, clear_accum=True)
        T.copy(product, p)
        if use == "right":
            T.gemm(d, p, c, policy=second, clear_accum=True)
        else:
            T.gemm(p, d, c, transpose_A=use == "transposed", policy=second, clear_accum=True)
        T.copy(c, C)
    return C


@tilelang.jit
def gram(A):
    """One tile is both operands, and the result is stored transposed and summed down its columns."""
    K = T.const("K")
    A: T.Tensor((K, 64), T.float16)
    C = T.empty((64, 64), T.float32)
    Sums = T.empty((64,), T.float32)

    with T.Kernel(1, threads=128):
        a = T.alloc_shared((32, 64), T.float16)
        c = T.alloc_fragment((64, 64), T.float32)
        sums = T.alloc_fragment((64,), T.float32)
        T.clear(c)
        for k in T.Pipelined(T.ceildiv(K, 32), num_stages=2):
            T.copy(A[k * 32, 0], a)
            T.gemm(a, a, c, transpose_A=True)
        for i, j in T.Parallel(64, 64):
            C[j, i] = c[i, j] + i
        T.reduce_sum(c, sums, dim=0)
        T.copy(sums, Sums)
    return C, Sums


@tilelang.jit
def recurrent(Keys, Values):
    """For each chunk, the keys times the state so far. The state goes round the loop through shared memory."""
    L = T.const("L")
    Keys: T.Tensor((L, 64), T.float16)
    Values: T.Tensor((L, 64), T.float16)
    Y = T.empty((L, 64), T.float16)

    with T.Kernel(1, threads=128):
        keys = T.alloc_shared((64, 64), T.float16)
        values = T.alloc_shared((64, 64), T.float16)
        old_state = T.alloc_shared((64, 64), T.float16)
        state = T.alloc_fragment((64, 64), T.float32)
        y = T.alloc_fragment((64, 64), T.float32)
        T.clear(state)
        for chunk in T.Pipelined(L // 64, num_stages=2):
            T.copy(Keys[chunk * 64, 0], keys)
            T.copy(Values[chunk * 64, 0], values)
            T.copy(state, old_state)
            T.gemm(keys, old_state, y, clear_accum=True)
            T.gemm(keys, values, state, transpose_A=True)
            T.copy(y, Y[chunk * 64, 0])
    return Y


@tilelang.jit
def one_buffer_for_two(A, B, D, stages=3):
    """A @ B + A @ D, with B's and D's tiles taking turns in one buffer."""
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((K, N), T.float16)
    D: T.Tensor((K, N), T.float16)
    C = T.empty((M, N), T.float32)

    with T.Kernel(T.ceildiv(N, 64), T.ceildiv(M, 64), threads=128) as (bx, by):
        a = T.alloc_shared((64, 32), T.float16)
        b = T.alloc_shared((32, 64), T.float16)
        c = T.alloc_fragment((64, 64), T.float32)
        T.clear(c)
        for k in T.Pipelined(K // 32, num_stages=stages):
            T.copy(A[by * 64, k * 32], a)
            T.copy(B[k * 32, bx * 64], b)
            T.gemm(a, b, c)
            T.copy(D[k * 32, bx * 64], b)
            T.gemm(a, b, c)
        T.copy(c, C[by * 64, bx * 64])
    return C


@tilelang.jit
def first_rows(A, B, rows=4):
    """Stores only the first rows of the running product, after every step: the last store must win."""
    K = T.const("K")
    A: T.Tensor((64, K), T.float16)
    B: T.Tensor((K, 64), T.float16)
    C = T.empty((rows, 64), T.float32)

    with T.Kernel(1, threads=128):
        a = T.alloc_shared((64, 32), T.float16)
        b = T.alloc_shared((32, 64), T.float16)
        out = T.alloc_shared((rows, 64), T.float32)
        c = T.alloc_fragment((64, 64), T.float32)
        T.clear(c)
        for k in T.Pipelined(K // 32, num_stages=2):
            T.copy(A[0, k * 32], a)
            T.copy(B[k * 32, 0], b)
            T.gemm(a, b, c)
            T.copy(c[:rows, :], out)
            T.copy(out, C)
    return C
