"""Kernels whose authors split a block into roles, and order them with mbarriers and named barriers."""

import tilelang
import tilelang.language as T


@tilelang.jit
def ring_matmul(A, B, producers=128, stages=2, asynchronous=False, moves_registers=False):
    """One warp group multiplies what the threads after it load."""
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((K, N), T.float16)
    C = T.empty((M, N), T.float32)

    with T.Kernel(T.ceildiv(N, 64), T.ceildiv(M, 64), threads=128 + producers) as (bx, by):
        a = T.alloc_shared((stages, 64, 32), T.float16)
        b = T.alloc_shared((stages, 32, 64), T.float16)
        total = T.alloc_fragment((64, 64), T.float32)
        full = T.alloc_barrier([producers] * stages)
        empty = T.alloc_barrier([128] * stages)
        if T.get_thread_binding() >= 128:
            if moves_registers:
                T.set_max_nreg(40, 0)
            for k in T.serial(T.ceildiv(K, 32)):
                T.barrier_wait(empty[k % stages], (k // stages + 1) % 2)
                T.tma_copy(
                    A[by * 64 : by * 64 + 64, k * 32 : k * 32 + 32], a[k % stages, :, :], barrier=full[k % stages]
                )
                T.tma_copy(
                    B[k * 32 : k * 32 + 32, bx * 64 : bx * 64 + 64], b[k % stages, :, :], barrier=full[k % stages]
                )
                T.barrier_arrive(full[k % stages])
        else:
            if moves_registers:
                T.set_max_nreg(232, 1)
            T.clear(total)
            for k in T.serial(T.ceildiv(K, 32)):
                T.barrier_wait(full[k % stages], k // stages % 2)
                if asynchronous:
                    T.wgmma_gemm(a[k % stages, :, :], b[k % stages, :, :], total)
                    T.wait_wgmma(0)
                else:
                    T.gemm(a[k % stages, :, :], b[k % stages, :, :], total)
                T.barrier_arrive(empty[k % stages])
            T.copy(total, C[by * 64, bx * 64])
    return C


@tilelang.jit
def roles_in_a_loop(X, arrivals=128):
    """The consumer comes first in the text, and both roles stand inside the loop."""
    R = T.const("R")
    X: T.Tensor((R, 256), T.float32)
    Y = T.empty((256,), T.float32)

    with T.Kernel(1, threads=256):
        row = T.alloc_shared((256,), T.float32)
        total = T.alloc_fragment((256,), T.float32)
        full = T.alloc_barrier(arrivals)
        empty = T.alloc_barrier(128)
        with T.ws(0):
            T.clear(total)
        for r in T.serial(R):
            with T.ws(0):
                T.barrier_wait(full, r % 2)
                for i in T.Parallel(256):
                    total[i] += row[255 - i]
                T.barrier_arrive(empty)
            with T.ws(1):
                T.barrier_wait(empty, (r + 1) % 2)
                T.copy(X[r, :], row)
                T.barrier_arrive(full)
        with T.ws(0):
            T.copy(total, Y)
    return Y


@tilelang.jit
def fragment_outside_roles(X):
    """The accumulator is cleared and stored outside the role that owns it, while the producer still waits."""
    R = T.const("R")
    X: T.Tensor((R, 256), T.float32)
    Y = T.empty((256,), T.float32)

    with T.Kernel(1, threads=256):
        row = T.alloc_shared((256,), T.float32)
        total = T.alloc_fragment((256,), T.float32)
        full = T.alloc_barrier(128)
        empty = T.alloc_barrier(128)
        with T.ws(1):
            for r in T.serial(R):
                T.barrier_wait(empty, (r + 1) % 2)
                T.tma_copy(X[r, :], row, barrier=full)
                T.barrier_arrive(full)
        T.clear(total)
        with T.ws(0):
            for r in T.serial(R):
                T.barrier_wait(full, r % 2)
                for i in T.Parallel(256):
                    total[i] += row[i]
                T.barrier_arrive(empty)
        T.copy(total, Y)
    return Y


@tilelang.jit
def two_reductions(X, split=128, threads=256):
    """Each role reduces across its own warps at the same time, so each needs its own barrier and scratch."""
    R = T.const("R")
    X: T.Tensor((R, 2, 512), T.float32)
    Y = T.empty((2, R, 2), T.float32)

    with T.Kernel(1, threads=threads):
        left = T.alloc_fragment((2, 512), T.float32)
        right = T.alloc_fragment((2, 512), T.float32)
        sums = T.alloc_fragment((2,), T.float32)
        peaks = T.alloc_fragment((2,), T.float32)
        if T.get_thread_binding() < split:
            for r in T.serial(R):
                T.copy(X[r, :, :], left)
                T.reduce_sum(left, sums)
                T.copy(sums, Y[0, r, :])
        else:
            for r in T.serial(R):
                T.copy(X[r, :, :], right)
                T.reduce_max(right, peaks)
                T.copy(peaks, Y[1, r, :])
    return Y


@tilelang.jit
def one_fragment_in_two_roles(X):
    """Each role has its own registers for `own`, and keeps them while the other uses its."""
    X: T.Tensor((2, 128), T.float32)
    Y = T.empty((2, 128), T.float32)

    with T.Kernel(1, threads=256):
        own = T.alloc_fragment((128,), T.float32)
        for group in (0, 1):
            with T.ws(group):
                T.copy(X[group, :], own)
                T.sync_threads(5, 256)
                T.copy(own, Y[1 - group, :])
    return Y


@tilelang.jit
def ping_pong(X, turns=3):
    """Two warps hand one word each to and fro, with named barriers alone."""
    X: T.Tensor((32,), T.int32)
    Y = T.empty((32,), T.int32)

    with T.Kernel(1, threads=64):
        tx = T.get_thread_binding()
        ball = T.alloc_shared((32,), T.int32)
        if tx < 32:
            ball[tx] = X[tx]
            for _ in T.serial(turns):
                T.named_barrier_arrive(3, 64)
                T.sync_threads(4, 64)
                ball[tx] += 1
            Y[tx] = ball[tx]
        else:
            for _ in T.serial(turns):
                T.sync_threads(3, 64)
                ball[63 - tx] *= 2
                T.named_barrier_arrive(4, 64)
    return Y


@tilelang.jit
def gather_rows(X, Rows):
    """A producer gathers with cp.async, and the barrier counts each thread once its copies have landed."""
    R, S = T.const("R, S")
    X: T.Tensor((R, 64), T.float16)
    Rows: T.Tensor((S, 16), T.int32)
    Y = T.empty((S, 16, 64), T.float16)

    with T.Kernel(1, threads=256):
        tx = T.get_thread_binding()
        tile = T.alloc_shared((16, 64), T.float16)
        full = T.alloc_barrier(128)
        empty = T.alloc_barrier(128)
        for s in T.serial(S):
            if tx < 128:
                T.barrier_wait(empty, (s + 1) % 2)
                source = T.access_ptr(X[Rows[s, tx // 8], tx % 8 * 8], "r", 8)
                T.ptx_cp_async(T.access_ptr(tile[tx // 8, tx % 8 * 8], "w", 8), source, 8)
                T.cp_async_barrier_noinc(full[0])
            else:
                T.barrier_wait(full, s % 2)
                for i, j in T.Parallel(16, 64):
                    Y[s, i, j] = tile[15 - i, j]
                T.barrier_arrive(empty)
    return Y


@tilelang.jit
def store_beside_a_reduction(X):
    """One role's tile is still on its way out when the other starts to use scratch and a buffer of its own."""
    X: T.Tensor((32, 128), T.float32)
    Y = T.empty((32, 128), T.float32)
    Z = T.empty((1,), T.float32)

    with T.Kernel(1, threads=256):
        out = T.alloc_shared((32, 128), T.float32)
        staged = T.alloc_shared((32, 128), T.float32)
        flat = T.alloc_fragment((1, 4096), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        started = T.alloc_barrier(128)
        with T.ws(0):
            for i, j in T.Parallel(32, 128):
                out[i, j] = X[i, j] * 2
            T.tma_copy(out, Y)
            T.barrier_arrive(started)
            T.tma_store_wait()
        with T.ws(1):
            T.barrier_wait(started, 0)
            T.copy(X, staged)
            for _, j in T.Parallel(1, 4096):
                flat[0, j] = staged[j % 32, j // 32]
            T.reduce_sum(flat, total)
            T.copy(total, Z)
    return Y, Z


@tilelang.jit
def add_by_tma(X, Total):
    R = T.const("R")
    X: T.Tensor((R, 20, 64), T.float32)
    Total: T.Tensor((20, 64), T.float32)

    with T.Kernel(R, 2, threads=64) as (r, half):
        tile = T.alloc_shared((16, 64), T.float32)
        T.copy(X[r, half * 16 : half * 16 + 16, :], tile)
        T.atomic_add(Total[half * 16 : half * 16 + 16, :], tile, use_tma=True)


@tilelang.jit
def long_runs(X):
    """Each copy is one contiguous run, far longer than a TMA box."""
    R = T.const("R")
    X: T.Tensor((R, 3000), T.float32)
    Y = T.empty((R, 3000), T.float32)

    with T.Kernel(R, threads=128) as r:
        row = T.alloc_shared((3000,), T.float32)
        full = T.alloc_barrier(128)
        T.tma_copy(X[r, :], row, barrier=full)
        T.barrier_arrive(full)
        T.barrier_wait(full, 0)
        for i in T.Parallel(3000):
            row[i] += 1
        T.tma_copy(row, Y[r, :])
        T.tma_store_wait()
    return Y


@tilelang.jit
def ragged_pipelines(A, B, Bounds, stages=2):
    """Each block has its own range of K, which may be empty or run backwards."""
    S, K = T.const("S, K")
    A: T.Tensor((64, K), T.float16)
    B: T.Tensor((K, 64), T.float16)
    Bounds: T.Tensor((S, 2), T.int32)
    C = T.empty((S, 64, 64), T.float32)

    with T.Kernel(S, threads=128) as s:
        a = T.alloc_shared((64, 32), T.float16)
        b = T.alloc_shared((32, 64), T.float16)
        total = T.alloc_fragment((64, 64), T.float32)
        T.clear(total)
        for _ in T.serial(2):
            for k in T.Pipelined(Bounds[s, 0], Bounds[s, 1], num_stages=stages):
                T.copy(A[0, k * 32], a)
                T.copy(B[k * 32, 0], b)
                T.gemm(a, b, total)
        T.copy(total, C[s, :, :])
    return C


@tilelang.jit
def late_store(X):
    """The store comes after the arrival that should have published it."""
    X: T.Tensor((128,), T.float32)
    Y = T.empty((128,), T.float32)

    with T.Kernel(1, threads=256):
        row = T.alloc_shared((128,), T.float32)
        full = T.alloc_barrier(128)
        with T.ws(0):
            T.barrier_arrive(full)
            for i in T.Parallel(128):
                row[i] = X[i]
        with T.ws(1):
            T.barrier_wait(full, 0)
            for i in T.Parallel(128):
                Y[i] = row[i] + 1
    return Y


@tilelang.jit
def arriving_loads(X):
    """The thread that starts each load is the one that arrives for it."""
    X: T.Tensor((4, 256), T.float32)
    Y = T.empty((4, 256), T.float32)

    with T.Kernel(1, threads=128):
        row = T.alloc_shared((256,), T.float32)
        full = T.alloc_barrier(1)
        for r in T.serial(4):
            T.tma_copy(X[r, :], row, barrier=full, annotations={"emit_arrive": 1})
            T.barrier_wait(full, r % 2)
            for i in T.Parallel(256):
                Y[r, i] = row[255 - i]
            T.sync_threads()
    return Y
