"""Kernels that index by thread, and leave the barriers to the compiler."""

import tilelang
import tilelang.language as T


@tilelang.jit
def tree_sum(X, threads=128):
    M = T.const("M")
    X: T.Tensor((M, threads), T.float32)
    Y = T.empty((M,), T.float32)

    with T.Kernel(M, threads=threads) as bx:
        tx = T.get_thread_binding()
        partial = T.alloc_shared((threads,), T.float32)
        partial[tx] = X[bx, tx]
        for level in T.serial(threads.bit_length() - 1):
            half = (threads // 2) >> level
            if tx < half:
                partial[tx] += partial[tx + half]
        if tx == 0:
            Y[bx] = partial[0]
    return Y


@tilelang.jit
def rotate(X, turns=5):
    """Every thread reads its neighbour's word and then overwrites its own."""
    X: T.Tensor((96,), T.int32)
    Y = T.empty((96,), T.int32)

    with T.Kernel(1, threads=96):
        tx = T.get_thread_binding()
        ring = T.alloc_shared((96,), T.int32)
        ring[tx] = X[tx]
        for _ in T.serial(turns):
            ring[tx] = ring[(tx + 7) % 96] + 1
        Y[tx] = ring[95 - tx]
    return Y


@tilelang.jit
def naive_matmul(A, B):
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float32)
    B: T.Tensor((K, N), T.float32)
    C = T.empty((M, N), T.float32)

    with T.Kernel(T.ceildiv(N, 16), T.ceildiv(M, 16), threads=(16, 16)) as (bx, by):
        tx, ty = T.get_thread_binding(0), T.get_thread_binding(1)
        a = T.alloc_shared((16, 17), T.float32)
        b = T.alloc_shared((16, 17), T.float32)
        total = T.alloc_local((1,), T.float32)
        total[0] = 0
        for step in range(T.ceildiv(K, 16)):
            a[ty, tx] = A[by * 16 + ty, step * 16 + tx]
            b[ty, tx] = B[step * 16 + ty, bx * 16 + tx]
            for k in range(16):
                total[0] += a[ty, k] * b[k, tx]
        C[by * 16 + ty, bx * 16 + tx] = total[0]
    return C


@tilelang.jit
def histogram(X, Counts):
    N, BINS = T.const("N, BINS")
    X: T.Tensor((N,), T.uint8)
    Counts: T.Tensor((BINS,), T.int32)

    with T.Kernel(T.ceildiv(N, 500), threads=128) as bx:
        counts = T.alloc_shared((BINS,), T.int32)
        T.clear(counts)
        for i in T.Parallel(500):
            if bx * 500 + i < N:
                T.atomic_add(counts[X[bx * 500 + i] % BINS], 1)
        for b in T.Parallel(BINS):
            T.atomic_add(Counts[b], counts[b])


@tilelang.jit
def collatz(X):
    """Every thread loops a different number of times."""
    N = T.const("N")
    X: T.Tensor((N,), T.int32)
    Steps = T.empty((N,), T.int32)

    with T.Kernel(T.ceildiv(N, 48), threads=48) as bx:
        at = bx * 48 + T.get_thread_binding()
        value = T.alloc_var(T.int32, X[at])
        steps = T.alloc_var(T.int32, 0)
        while value > 1:
            value = T.if_then_else(value % 2 == 0, value // 2, 3 * value + 1)
            steps += 1
        Steps[at] = steps
    return Steps


@tilelang.jit
def segment_sums(X, Starts):
    """A parallel loop whose iterations have their own trip counts and a running variable."""
    N, S = T.const("N, S")
    X: T.Tensor((N,), T.float32)
    Starts: T.Tensor((S,), T.int32)
    Y = T.empty((S - 1,), T.float32)

    with T.Kernel(1, threads=32):
        total = T.alloc_var(T.float32)
        for s in T.Parallel(S - 1):
            total = 0.0
            for k in T.serial(Starts[s], Starts[s + 1]):
                total += X[k]
            Y[s] = total
    return Y


@T.macro
def order(values, low, high):
    smaller = T.min(values[low], values[high])
    values[high] = T.max(values[low], values[high])
    values[low] = smaller


@tilelang.jit
def sort_rows(X):
    """Each thread sorts a row in a private array."""
    M = T.const("M")
    X: T.Tensor((M, 8), T.float16)
    Y = T.empty((M, 8), T.float16)

    with T.Kernel(T.ceildiv(M, 64), threads=64) as bx:
        row = bx * 64 + T.get_thread_binding()
        values = T.alloc_local((8,), T.float16)
        for j in T.vectorized(8):
            values[j] = X[row, j]
        for last in T.serial(7, 0, -1):
            for j in T.serial(last):
                order(values, j, j + 1)
        T.copy(values, Y[row, :])
    return Y


@tilelang.jit
def three_phases(X):
    """Shared buffers whose lifetimes do not overlap, so that they may share memory."""
    X: T.Tensor((32, 32), T.float32)
    Y = T.empty((32, 32), T.float32)

    with T.Kernel(1, threads=128):
        first = T.alloc_shared((32, 32), T.float32)
        second = T.alloc_shared((32, 32), T.float32)
        third = T.alloc_shared((32, 32), T.float32)
        x = T.alloc_fragment((32, 32), T.float32)
        T.copy(X, x)
        for _ in T.serial(3):
            for stage in (first, second, third):
                T.copy(x, stage)
                for i, j in T.Parallel(32, 32):
                    x[i, j] = stage[j, 31 - i] + i
        T.copy(x, Y)
    return Y


@tilelang.jit
def lookup(Table, Where):
    """Does not check its indices."""
    Table: T.Tensor((16,), T.float32)
    Where: T.Tensor((32,), T.int32)
    Y = T.empty((32,), T.float32)

    with T.Kernel(1, threads=32):
        table = T.alloc_shared((16,), T.float32)
        T.copy(Table, table)
        for i in T.Parallel(32):
            Y[i] = table[Where[i]]
    return Y


@tilelang.jit
def never_cleared(X):
    X: T.Tensor((4, 32), T.float32)
    Y = T.empty((4,), T.float32)

    with T.Kernel(1, threads=32):
        x = T.alloc_fragment((4, 32), T.float32)
        peak = T.alloc_fragment((4,), T.float32)
        T.copy(X, x)
        T.reduce_max(x, peak, dim=1, clear=False)
        T.copy(peak, Y)
    return Y


@tilelang.jit
def exchange(X, how=T.shfl_xor, operand=1, width=32, dtype=T.int32):
    X: T.Tensor((64,), dtype)
    Y = T.empty((64,), dtype)

    with T.Kernel(1, threads=64):
        tx = T.get_thread_binding()
        Y[tx] = how(X[tx], operand, width)
    return Y


@tilelang.jit
def normalize_by_warps(X, each=8):
    """A warp for each row, with every thread moving its own run of columns."""
    M, N = T.const("M, N")
    X: T.Tensor((M, N), T.float16)
    Y = T.empty((M, N), T.float16)

    with T.Kernel(T.ceildiv(M, 4), threads=(32, 4)) as block:
        lane, warp = T.get_thread_binding(0), T.get_thread_binding(1)
        row = block * 4 + warp
        mine = T.alloc_local((each,), T.float32)
        squares = T.alloc_var(T.float32, 0)
        T.copy(X[row, lane * each : (lane + 1) * each], mine)
        for i in T.unroll(each):
            squares += mine[i] * mine[i]
        scale = T.rsqrt(T.warp_reduce_sum(squares) / N + 1e-6)
        T.sync_warp()
        for i in T.vectorized(each):
            Y[row, lane * each + i] = mine[i] * scale
    return Y


@tilelang.jit
def running_sum_in_place(X):
    """Each trip reads what the one before wrote, so the loop's accesses must not move."""
    X: T.Tensor((32, 12), T.int32)

    with T.Kernel(1, threads=32):
        tx = T.get_thread_binding()
        for i in T.unroll(8):
            X[tx, i + 4] += X[tx, i]


@tilelang.jit
def one_matrix(X, in_place=False):
    """Rows of 16 bytes, four lanes to a row: by chance the pattern of one ldmatrix."""
    X: T.Tensor((8, 4), T.int32)
    Y = T.empty((8, 4), T.int32)

    with T.Kernel(1, threads=32):
        x = T.alloc_shared((8, 4), T.int32)
        y = x if in_place else T.alloc_shared((8, 4), T.int32)
        T.copy(X, x)
        for i, j in T.Parallel(8, 4):
            y[i, j] = x[i, j] + i * j
        T.copy(y, Y)
    return Y


@tilelang.jit
def raise_floor(Levels, Y):
    Levels: T.Tensor((4,), T.int32)
    Y: T.Tensor((3, 20), T.int32)

    with T.Kernel(1, threads=32):
        T.atomic_add(Y[0, 2:18], Levels[1])
        T.atomic_max(Y[1, 2:18], Levels[2:3])
        T.atomic_min(Y[2, :], Levels[3] + 1)


@tilelang.jit
def outgrown(X):
    X: T.Tensor((64,), T.float32)
    Y = T.empty((64,), T.float32)

    with T.Kernel(1, threads=32):
        held = T.alloc_fragment((8,), T.float32)
        for i in T.Parallel(64):
            held[i] = X[i] * 2
        for i in T.Parallel(64):
            Y[i] = held[i] + 1
    return Y


@tilelang.jit
def add_locals(X, Y):
    X: T.Tensor((2,), T.int32)
    Y: T.Tensor((33, 2), T.int32)

    with T.Kernel(1, threads=32):
        own = T.alloc_local((2,), T.int32)
        T.copy(X, own)
        row = T.get_thread_binding()
        T.atomic_add(Y[row, :], own)
        T.atomic_add(Y[32, :], own)


@tilelang.jit
def take_signs(X, Signs):
    X: T.Tensor((4,), T.uint16)
    Signs: T.Tensor((4,), T.float64)
    Y = T.empty((4,), T.uint16)

    with T.Kernel(1, threads=32):
        for i in T.Parallel(4):
            Y[i] = T.reinterpret(T.copysign(T.reinterpret(X[i], T.bfloat16), Signs[i]), T.uint16)
    return Y


@tilelang.jit
def windows_around_the_start(X):
    X: T.Tensor((16,), T.float32)
    Y = T.empty((4, 4), T.float32)

    with T.Kernel(1, threads=1):
        for t in T.serial(4):
            Y[t, T.Ramp(0, 1, 4)] = X[T.Ramp(t - 2, 1, 4)]
    return Y
