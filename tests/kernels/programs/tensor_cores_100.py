import tilelang
import tilelang.language as T


@tilelang.jit
def product(A, B, dtype, total=T.float32, trans_a=False, trans_b=True, held=False):
    """One block's tile. With `held`, A goes through registers into tensor memory."""
    M, N, K = T.const("M, N, K")
    A: T.Tensor((K, M) if trans_a else (M, K), dtype)
    B: T.Tensor((N, K) if trans_b else (K, N), dtype)
    C = T.empty((M, N), total)
    with T.Kernel(1, threads=128):
        a = T.alloc_tmem(A.shape, dtype) if held else T.alloc_shared(A.shape, dtype)
        b = T.alloc_shared(B.shape, dtype)
        c = T.alloc_tmem((M, N), total)
        part = T.alloc_fragment((M, N), total)
        done = T.alloc_barrier(1)
        if held:
            staged = T.alloc_fragment(A.shape, dtype)
            T.copy(A, staged)
            T.copy(staged, a)
        else:
            T.copy(A, a)
        T.copy(B, b)
        T.tcgen05_gemm(a, b, c, trans_a, trans_b, mbar=done, clear_accum=True)
        T.mbarrier_wait_parity(done, 0)
        T.copy(c, part)
        T.copy(part, C)
    return C


@tilelang.jit
def scaled(A, B, ScalesA, ScalesB, dtype, span, tile_k, pair=False):
    """A word has the scales of four spans of one line, and the scales' first axis runs along K."""
    M, N, K, words = T.const("M, N, K, words")
    A: T.Tensor((M, K), dtype)
    B: T.Tensor((N, K), dtype)
    ScalesA: T.Tensor((words, M), T.uint32)
    ScalesB: T.Tensor((words, N), T.uint32)
    C = T.empty((M, N), T.float32)
    ranks = 2 if pair else 1
    with T.ClusterKernel(ranks, threads=128, cluster_dims=ranks) as rank:
        a = T.alloc_shared((128, tile_k), dtype)
        b = T.alloc_shared((N // ranks, tile_k), dtype)
        staged_a = T.alloc_shared((128,), T.uint32)
        staged_b = T.alloc_shared((N,), T.uint32)
        scales_a = T.alloc_tmem((128, 4), T.uint32)
        scales_b = T.alloc_tmem((128, N // 32), T.uint32)
        c = T.alloc_tmem((128, N), T.float32)
        part = T.alloc_fragment((128, 64), T.float32)
        done = T.alloc_barrier(1)
        for step in T.serial(K // tile_k):
            T.copy(A[rank * 128, step * tile_k], a)
            T.copy(B[rank * (N // ranks), step * tile_k], b)
            T.copy(ScalesA[step * tile_k // (4 * span), rank * 128 : (rank + 1) * 128], staged_a)
            T.copy(ScalesB[step * tile_k // (4 * span), :], staged_b)
            T.tcgen05_sf_warp_transpose(staged_a)
            T.tcgen05_sf_warp_transpose(staged_b)
            T.fence_proxy_async()
            if pair:
                T.cluster_sync()
            if rank == 0:
                T.tcgen05_cp_warpx4(staged_a, scales_a, use_2cta=pair)
                T.tcgen05_cp_warpx4(staged_b, scales_b, use_2cta=pair)
                T.tcgen05_gemm_blockscaled(
                    a,
                    b,
                    c,
                    scales_a,
                    scales_b,
                    transpose_B=True,
                    mbar=done,
                    clear_accum=step == 0,
                    k_start=step * tile_k,
                    sf_a_granularity_k=span,
                    sf_b_granularity_k=span,
                    use_2cta=pair,
                )
            T.mbarrier_wait_parity(done, step % 2)
        for piece in T.serial(N // 64):
            T.copy(c[:, piece * 64 : (piece + 1) * 64], part)
            T.copy(part, C[rank * 128, piece * 64])
    return C


@tilelang.jit
def stealing(X, ranks=1, asks_again=False):
    """Adds to each row the index of its block, whichever block comes to do it."""
    rows = T.const("rows")
    X: T.Tensor((rows, 32), T.int32)
    Y = T.empty((rows, 32), T.int32)
    with T.ClusterKernel(rows, threads=32, cluster_dims=ranks) as block:
        answer = T.alloc_shared((4,), T.uint32)
        answered = T.alloc_barrier(1)
        lane = T.get_thread_binding()
        row = T.alloc_var(T.int32, init=block)
        lap = T.alloc_var(T.int32, init=0)
        while row >= 0:
            Y[row, lane] = X[row, lane] + row
            T.fence_proxy_async()
            T.cluster_sync()
            if lane == 0:
                T.mbarrier_arrive_expect_tx(answered, 16)
                if ranks == 1:
                    T.clc_try_cancel(answer, answered)
                elif block % ranks == 0:
                    T.clc_try_cancel_multicast(answer, answered)
            T.mbarrier_wait_parity(answered, lap % 2)
            lap += 1
            if T.clc_is_canceled(answer) != 0:
                row = T.cast(T.clc_get_first_ctaid_x(answer), T.int32) + block % ranks
            elif not asks_again:
                row = -1
        T.cluster_sync()
    return Y
