"""Tensor memory, block scales and launch control, a feature at a time."""

import tilelang
import tilelang.language as T


@tilelang.jit
def round_trip(A, dtype=T.float32, threads=128, pieces=1):
    """In by slices of a fragment, and out whole, so that a slice in the wrong place shows."""
    M, N = T.const("M, N")
    A: T.Tensor((M, N), dtype)
    C = T.empty((M, N), dtype)
    width = N // pieces
    with T.Kernel(1, threads=threads):
        cells = T.alloc_tmem((2, M, N), dtype)
        held = T.alloc_fragment((M, N), dtype)
        T.copy(A, held)
        T.fill(cells[0, :, :], 1)
        for piece in T.unroll(pieces):
            T.copy(held[:, piece * width : (piece + 1) * width], cells[1, :, piece * width : (piece + 1) * width])
        T.copy(cells[1, :, :], C)
    return C


@tilelang.jit
def chain(Q, K, V, overlays=False, threads=128):
    """(Q @ K.T) @ V, with the first product as the A of the second."""
    M, N, D = T.const("M, N, D")
    Q: T.Tensor((M, D), T.float16)
    K: T.Tensor((N, D), T.float16)
    V: T.Tensor((N, D), T.float16)
    C = T.empty((M, D), T.float32)
    with T.Kernel(1, threads=threads):
        q = T.alloc_shared((M, D), T.float16)
        k = T.alloc_shared((N, D), T.float16)
        v = T.alloc_shared((N, D), T.float16)
        wide = T.alloc_tmem((M, N), T.float32)
        narrow = T.alloc_tmem((M, N), T.float16, **({"alias": wide, "col_offset": 32} if overlays else {}))
        result = T.alloc_tmem((M, D), T.float32)
        held = T.alloc_fragment((M, N), T.float32)
        done = T.alloc_barrier(1)
        T.copy(Q, q)
        T.copy(K, k)
        T.copy(V, v)
        T.gemm(q, k, wide, transpose_B=True, clear_accum=True)
        T.copy(wide, held)
        T.copy(held, narrow)
        for half in T.serial(2):
            start = half * (N // 2)
            T.tcgen05_gemm(
                narrow[:, start : start + N // 2],
                v[start : start + N // 2, :],
                result,
                clear_accum=half == 0,
                mbar=None,
            )
        if T.get_thread_binding() < 32:
            T.tcgen05_mma_arrive(done)
        T.mbarrier_wait_parity(done, 0)
        T.copy(result, C)
    return C


@tilelang.jit
def one_after_another(A: T.Tensor((128, 64), T.float16), B: T.Tensor((256, 64), T.float16)):
    """Three accumulators of 256 columns, of which no two are live together."""
    C = T.empty((3, 128, 256), T.float32)
    with T.Kernel(1, threads=128):
        a = T.alloc_shared((128, 64), T.float16)
        b = T.alloc_shared((256, 64), T.float16)
        T.copy(A, a)
        T.copy(B, b)
        for index, total in enumerate([T.alloc_tmem((128, 256), T.float32) for _ in range(3)]):
            T.fill(total, index)
            T.gemm(a, b, total, transpose_B=True)
            T.copy(total, C[index, :, :])
    return C


@tilelang.jit
def pair(A, B, tb=True, by_map=False):
    """Two blocks, each with 128 rows of A and half of B."""
    N, K = T.const("N, K")
    A: T.Tensor((256, K), T.bfloat16)
    B: T.Tensor((N, K) if tb else (K, N), T.bfloat16)
    C = T.empty((256, N), T.float32)
    half = N // 2
    with T.ClusterKernel(2, threads=128, cluster_dims=2) as rank:
        a = T.alloc_shared((128, K), T.bfloat16)
        b = T.alloc_shared((half, K) if tb else (K, half), T.bfloat16)
        total = T.alloc_tmem((128, N), T.float32, alloc_warp=2)
        loaded = T.alloc_cluster_barrier(2)
        done = T.alloc_barrier(1)
        if T.get_thread_binding() < 32:
            if by_map:
                rows = T.create_tma_descriptor(9, 2, A, K, 256, 2, 2 * K, K, 128, 1, 1, 0, 3, 2, 0)
                if rank == 0:
                    T.mbarrier_expect_tx(loaded, 256 * K * 2, lane0=True)
                T.tma_load_2sm(rows, loaded[0], T.access_ptr(a[0, 0], "w"), 0, rank * 128, 0)
            else:
                T.tma_copy(A[rank * 128, 0], a, barrier=loaded)
            T.tma_copy(B[rank * half, 0] if tb else B[0, rank * half], b, barrier=loaded)
            T.mbarrier_arrive(loaded, 0, lane0=True)
            if rank == 0:
                T.tcgen05_wait_barrier(loaded, 0)
                T.tcgen05_gemm(a, b, total, transpose_B=tb, clear_accum=True, mbar=done, use_2cta=True)
        T.mbarrier_wait_parity(done, 0)
        T.copy(total, C[rank * 128, 0])
    return C


@tilelang.jit
def scaled(A, B, SA, SB, dtype=T.float8_e4m3fn, block=32, n=128, k=256):
    """A word of scales for each row is contiguous in SA and SB. K goes in two halves."""
    words = T.ceildiv(k, 4 * block)
    A: T.Tensor((128, k), dtype)
    B: T.Tensor((n, k), dtype)
    SA: T.Tensor((words * 128,), T.uint32)
    SB: T.Tensor((words * n,), T.uint32)
    C = T.empty((128, n), T.float32)
    with T.Kernel(1, threads=128):
        a = T.alloc_shared((128, k // 2), dtype)
        b = T.alloc_shared((n, k // 2), dtype)
        total = T.alloc_tmem((128, n), T.float32)
        scales = []
        for source, rows in ((SA, 128), (SB, n)):
            staged = T.alloc_shared((words * rows,), T.uint32)
            scales.append(T.alloc_tmem((128, words * rows // 32), T.uint32))
            T.copy(source, staged)
            T.tcgen05_sf_warp_transpose(staged)
            T.tcgen05_cp_warpx4(staged, scales[-1])
        for half in T.serial(2):
            T.copy(A[0, half * (k // 2)], a)
            T.copy(B[0, half * (k // 2)], b)
            T.gemm_blockscaled(
                a,
                b,
                total,
                *scales,
                transpose_B=True,
                clear_accum=half == 0,
                k_start=half * (k // 2),
                sf_a_granularity_k=block,
                sf_b_granularity_k=block,
            )
        T.copy(total, C)
    return C


@tilelang.jit
def scaled_in_registers(A, B, SA, SB, dtype=T.float4_e2m1fn, block=16, n=128, k=256, order="rowmajor", threads=128):
    words = T.ceildiv(k, 4 * block)
    A: T.Tensor((128, k), dtype)
    B: T.Tensor((n, k), dtype)
    SA: T.Tensor((128, words), T.uint32)
    SB: T.Tensor((n, words), T.uint32)
    C = T.empty((128, n), T.float32)
    with T.Kernel(1, threads=threads):
        a = T.alloc_shared((128, k // 2), dtype)
        b = T.alloc_shared((n, k // 2), dtype)
        left = T.alloc_shared((128, words), T.uint32)
        right = T.alloc_shared((n, words), T.uint32)
        total = T.alloc_fragment((128, n), T.float32)
        T.copy(SA, left)
        T.copy(SB, right)
        for half in T.Pipelined(2, num_stages=2):
            T.copy(A[0, half * (k // 2)], a)
            T.copy(B[0, half * (k // 2)], b)
            T.mma_gemm_blockscaled(
                a,
                b,
                total,
                left,
                right,
                transpose_B=True,
                clear_accum=half == 0,
                k_start=half * (k // 2),
                sf_a_granularity_k=block,
                sf_b_granularity_k=block,
                sf_layout=order,
            )
        T.copy(total, C)
    return C


@tilelang.jit
def stealing(A):
    """Each block doubles its row, and then those of the blocks that it can cancel."""
    M = T.const("M")
    A: T.Tensor((M, 32), T.float32)
    C = T.empty((M, 32), T.float32)
    with T.Kernel(M, threads=32) as block:
        answer = T.alloc_shared((4,), T.uint32)
        answered = T.alloc_barrier(1)
        lane = T.get_thread_binding()
        row = T.alloc_var(T.int32, init=block)
        turn = T.alloc_var(T.int32, init=0)
        while row >= 0:
            C[row, lane] = 2 * A[row, lane]
            if lane == 0:
                T.mbarrier_arrive_expect_tx(answered, 16)
                T.clc_try_cancel(answer, answered)
            T.mbarrier_wait_parity(answered, turn % 2)
            row = T.if_then_else(T.clc_is_canceled(answer) != 0, T.int32(T.clc_get_first_ctaid_x(answer)), -1)
            turn += 1
    return C


@tilelang.jit
def chosen_rows(A: T.Tensor((16, 64), T.float16), Rows: T.Tensor((4,), T.int32)):
    """Row `Rows[i]` goes to row `3 - i`."""
    C = T.empty((4, 64), T.float16)
    with T.Kernel(1, threads=128):
        tile = T.alloc_shared((4, 64), T.float16)
        loaded = T.alloc_barrier(1)
        if T.shuffle_elect(128):
            T.mbarrier_arrive_expect_tx(loaded, T.tma_gather4_bytes(64, T.float16))
            T.tma_gather4(A, tile, 0, [Rows[0], Rows[1], Rows[2], Rows[3]], barrier=loaded)
            T.mbarrier_wait_parity(loaded, 0)
            T.tma_scatter4(tile, C, 0, [3, 2, 1, 0])
            T.tma_store_wait(0)
    return C


@tilelang.jit
def softmax_steps(A: T.Tensor((256,), T.float32)):
    """The fork's scalar functions, in a role that is a function of its own and changes a variable from outside it."""
    C = T.empty((5, 256), T.float32)
    with T.Kernel(1, threads=256):
        thread = T.get_thread_binding()
        count = T.alloc_var(T.float32, init=1)
        with T.ws(0), T.device_func():
            for i in T.Parallel(256):
                C[0, i] = T.exp2_approx(A[i])
                C[1, i] = T.exp2_poly(A[i])
                C[2, i] = T.max3(A[i], -A[i], 1.0)
                C[3, i] = T.fmax2_ftz(A[i], 0.5)
            count += 1
        C[4, thread] = count
    return C


@tilelang.jit
def around_a_loop(A, B, Start, case="accumulates", tile=(128, 64, 32)):
    """What may stand before, in and after a gemm loop whose accumulator moves to tensor memory."""
    M, N, K = T.dynamic("M"), 128, T.dynamic("K")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((N, K), T.float16)
    Start: T.Tensor((M, N), T.float32)
    C = T.empty((M, N), T.float32)
    rows, columns, depth = tile
    with T.Kernel(N // columns, T.ceildiv(M, rows), threads=128) as (bx, by):
        a = T.alloc_shared((rows, depth), T.float16)
        b = T.alloc_shared((columns, depth), T.float16)
        total = T.alloc_fragment((rows, columns), T.float32)
        other = T.alloc_fragment((rows, columns), T.float32)
        peak = T.alloc_fragment((rows,), T.float32)
        if case == "accumulates":
            T.copy(Start[by * rows, bx * columns], total)
        else:
            T.clear(total)
        if case == "two accumulators":
            T.clear(other)
        for _ in T.serial(2 if case == "twice" else 1):
            for k in T.Pipelined(T.ceildiv(K, depth) * (by if case == "no trips" else 1), num_stages=2):
                T.copy(A[by * rows, k * depth], a)
                T.copy(B[bx * columns, k * depth], b)
                T.gemm(a, b, total, transpose_B=True)
                if case in ("two accumulators", "two gemms"):
                    T.gemm(a, b, other if case == "two accumulators" else total, transpose_B=True)
        if case == "two accumulators":
            for i, j in T.Parallel(rows, columns):
                total[i, j] += other[i, j]
        if case == "reduces":
            T.reduce_max(total, peak, dim=1)
            for i, j in T.Parallel(rows, columns):
                total[i, j] -= peak[i]
        T.copy(total, C[by * rows, bx * columns])
    return C


@tilelang.jit
def shuffled(A: T.Tensor((2, 128, 32), T.float32), B: T.Tensor((32, 32), T.float16), outlines=False):
    """Whole stacks of tiles, copies within tensor memory, one warp's rows, and a fragment that `mma` lays out."""
    C = T.empty((2, 128, 32), T.float32)
    with T.Kernel(1, threads=256):
        T.annotate_pass_configs({"tl.outline_warp_spec_branches": outlines})
        first = T.alloc_tmem((2, 128, 32), T.float32)
        second = T.alloc_tmem((2, 128, 32), T.float32)
        b = T.alloc_shared((32, 32), T.float16)
        ready = T.alloc_barrier(128)
        group = T.alloc_var(T.int32, T.get_thread_binding() // 128)
        if group == 0:
            T.copy(A, first)
            T.copy(first, second)
            T.fill(second[0, 64:96, :], 7)
            T.mbarrier_arrive(ready)
        else:
            T.copy(B, b)
            T.mbarrier_wait_parity(ready, 0)
            for index in T.serial(2):
                with T.device_func():
                    narrow = T.alloc_fragment((128, 32), T.float16)
                    total = T.alloc_fragment((128, 32), T.float32)
                    T.copy(second[index, :, :], narrow)
                    T.gemm(narrow, b, total, clear_accum=True)
                    T.copy(total, C[index, :, :])
    return C
