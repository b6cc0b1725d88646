"""The rarer forms of Blackwell's gemms and copies, and plain loops that the compiler gives to tcgen05."""

import tilelang
import tilelang.language as T


@tilelang.jit
def few_rows(A, B, pair=False, threads=128, tb=True, how="whole"):
    """Instructions of 32 rows, or of 64 in each block of a pair. Both blocks reach the gemm."""
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.float16)
    B: T.Tensor((N, K) if tb else (K, N), T.float16)
    C = T.empty((M, N), T.float32)
    ranks = 2 if pair else 1
    rows, share = M // ranks, N // ranks
    with T.ClusterKernel(ranks, threads=threads, cluster_dims=ranks) as rank:
        a = T.alloc_shared((rows, K), T.float16)
        b = T.alloc_shared((share, K) if tb else (K, share), T.float16)
        total = T.alloc_tmem((2, rows, N), T.float32)
        held = T.alloc_fragment((rows, N), T.float32)
        part = T.alloc_shared((rows, 16), T.float32)
        done = T.alloc_barrier(1)
        T.copy(A[rank * rows, 0], a)
        T.copy(B[rank * share, 0] if tb else B[0, rank * share], b)
        T.fill(total[1, :, :], 0)
        T.fill(total[1, :, 16:32], 3)
        if pair:
            T.cluster_sync()
        T.tcgen05_mma(a, b, total[1, :, :], transpose_B=tb, mbar=done, use_2cta=pair)
        T.mbarrier_wait_parity(done, 0)
        if how == "slices":
            for piece in T.unroll(N // 16):
                T.copy(total[1, :, piece * 16 : (piece + 1) * 16], part)
                T.copy(part, C[rank * rows, piece * 16])
        else:
            T.copy(total[1, :, :], held)
            T.copy(held, C[rank * rows, 0])
    return C


@tilelang.jit
def small_floats(A, B, a_type=T.float4_e2m1fn, b_type=T.float8_e4m3fn, k=256, tile_k=128, how="plain"):
    """fp4 with no scales, beside fp8 or alone."""
    A: T.Tensor((128, k), a_type)
    B: T.Tensor((64, k), b_type)
    C = T.empty((128, 64), T.float32)
    with T.Kernel(1, threads=128):
        a = T.alloc_shared((128, tile_k), T.float4_e2m1_unpacked if T.is_float4(a_type) else a_type)
        b = T.alloc_shared((64, tile_k), b_type)
        total = (T.alloc_fragment if how == "registers" else T.alloc_tmem)((128, 64), T.float32)
        loaded = T.alloc_barrier(128)
        for step in T.Pipelined(T.ceildiv(k, tile_k), num_stages=0 if how == "by hand" else 2):
            if how == "by hand":
                T.tma_copy(A[0, step * tile_k], a, barrier=loaded)
                T.mbarrier_arrive(loaded)
                T.mbarrier_wait_parity(loaded, step % 2)
            elif how == "elements":
                for j, i in T.Parallel(tile_k, 128):
                    a[i, j] = A[i, step * tile_k + j]
            else:
                T.copy(A[0, step * tile_k], a)
            T.copy(B[0, step * tile_k], b)
            T.gemm(a, b, total, transpose_B=True, clear_accum=step == 0)
        T.copy(total, C)
    return C


@tilelang.jit
def scaled_pair(A, B, SA, SB, a_type=T.float4_e2m1fn, b_type=T.float8_e4m3fn):
    """A gemm that waits, in both blocks of a pair. One scale stands for 128 elements."""
    A: T.Tensor((256, 256), a_type)
    B: T.Tensor((128, 256), b_type)
    SA: T.Tensor((256,), T.uint32)
    SB: T.Tensor((128,), T.uint32)
    C = T.empty((256, 128), T.float32)
    with T.ClusterKernel(2, threads=128, cluster_dims=2) as rank:
        a = T.alloc_shared((128, 256), a_type)
        b = T.alloc_shared((64, 256), b_type)
        words = [T.alloc_shared((128,), T.uint32) for _ in "ab"]
        scales = [T.alloc_tmem((128, columns), T.uint32) for columns in (4, 1)]
        total = T.alloc_tmem((128, 128), T.float32)
        T.copy(A[rank * 128, 0], a)
        T.copy(B[rank * 64, 0], b)
        T.copy(SA[rank * 128], words[0])
        T.copy(SB, words[1])
        for each in words:
            T.tcgen05_sf_warp_transpose(each)
        T.cluster_sync()
        if rank == 0:
            for source, dest in zip(words, scales, strict=True):
                T.tcgen05_cp_warpx4(source, dest, use_2cta=True)
        for half in T.serial(2):
            T.gemm_blockscaled(
                a[:, half * 128 : (half + 1) * 128],
                b[:, half * 128 : (half + 1) * 128],
                total,
                *scales,
                transpose_B=True,
                clear_accum=half == 0,
                k_start=half * 128,
                sf_a_granularity_k=128,
                sf_b_granularity_k=128,
                use_2cta=True,
            )
            T.cluster_sync()
        T.copy(total, C[rank * 128, 0])
    return C


@tilelang.jit
def scaled_from_anywhere(A, B, SA, SB, b_type=T.float4_e2m1fn, block=16, ta=True):
    """On sm_120, with A and its scales in fragments."""
    words = 32 // block
    A: T.Tensor((128, 64) if ta else (64, 128), T.float4_e2m1fn)
    B: T.Tensor((32, 128), b_type)
    SA: T.Tensor((64, words), T.uint32)
    SB: T.Tensor((32, words), T.uint32)
    C = T.empty((64, 32), T.float32)
    with T.Kernel(1, threads=128):
        a = T.alloc_fragment(A.shape, T.float4_e2m1fn)
        b = T.alloc_shared((32, 128), b_type)
        left = T.alloc_fragment((64, words), T.uint32)
        right = T.alloc_shared((32, words), T.uint32)
        total = T.alloc_fragment((64, 32), T.float32)
        for source, dest in ((A, a), (B, b), (SA, left), (SB, right)):
            T.copy(source, dest)
        T.gemm_blockscaled(
            a,
            b,
            total,
            left,
            right,
            ta,
            True,
            clear_accum=True,
            k_start=0,
            sf_a_granularity_k=block,
            sf_b_granularity_k=block,
        )
        T.copy(total, C)
    return C


@tilelang.jit
def sparse(A: T.Tensor((128, 32), T.float16), E: T.Tensor((128, 4), T.int16), B: T.Tensor((64, 64), T.float16)):
    """Twice the product."""
    C = T.empty((128, 64), T.float32)
    with T.Kernel(1, threads=128):
        a = T.alloc_shared((128, 32), T.float16)
        e = T.alloc_shared((128, 4), T.int16)
        b = T.alloc_shared((64, 64), T.float16)
        total = T.alloc_tmem((128, 64), T.float32)
        done = T.alloc_barrier(4)
        for source, dest in ((A, a), (E, e), (B, b)):
            T.copy(source, dest)
        for step in T.serial(2):
            T.tcgen05_gemm_sp(a, e, b, total, clear_accum=step == 0)
        T.tcgen05_mma_arrive(done)
        T.mbarrier_wait_parity(done, 0)
        T.copy(total, C)
    return C


@tilelang.jit
def gathered_operand(A, Rows: T.Tensor((64,), T.int32), width=64):
    """Chosen rows go straight into a swizzled tile, which is multiplied by itself."""
    A: T.Tensor((80, width), T.float16)
    C = T.empty((64, 64), T.float32)
    with T.Kernel(1, threads=128):
        rows = T.alloc_shared((64, width), T.float16)
        total = T.alloc_tmem((64, 64), T.float32)
        loaded = T.alloc_barrier(1)
        if T.shuffle_elect(128):
            T.mbarrier_expect_tx(loaded, 16 * T.tma_gather4_bytes(width, T.float16))
            for four in T.serial(16):
                T.tma_gather4(
                    A, rows[4 * four : 4 * four + 4, :], 0, [Rows[4 * four + i] for i in range(4)], barrier=loaded
                )
            T.mbarrier_arrive(loaded)
        T.mbarrier_wait_parity(loaded, 0)
        T.gemm(rows, rows, total, transpose_B=True, clear_accum=True)
        T.copy(total, C)
    return C


@tilelang.jit
def wide_result(A: T.Tensor((128, 32), T.float16), B: T.Tensor((256, 32), T.float16)):
    """The whole accumulator is fetched before any of it is stored, which takes 256 registers as float32."""
    C = T.empty((128, 256), T.bfloat16)
    with T.Kernel(1, threads=128):
        a = T.alloc_shared((128, 32), T.float16)
        b = T.alloc_shared((256, 32), T.float16)
        part = T.alloc_shared((128, 64), T.bfloat16)
        total = T.alloc_tmem((128, 256), T.float32)
        held = T.alloc_fragment((128, 256), T.float32)
        T.copy(A, a)
        T.copy(B, b)
        T.gemm(a, b, total, transpose_B=True, clear_accum=True)
        T.copy(total, held)
        for piece in T.unroll(4):
            T.copy(held[:, piece * 64 : (piece + 1) * 64], part)
            T.copy(part, C[0, piece * 64])
    return C


@tilelang.jit
def plain_loops(A, B, Keep, case="skips", threads=128):
    """Sums over the four tiles of K that `Keep` has a flag for; see the test for what each case computes."""
    A: T.Tensor((256, 128), T.float16)
    B: T.Tensor((64, 128), T.float16)
    Keep: T.Tensor((2, 4), T.int32)
    C = T.empty((256, 64), T.float32)
    with T.Kernel(2, threads=threads) as block:
        a = T.alloc_shared((128, 32), T.float16)
        b = T.alloc_shared((64, 32), T.float16)
        held = T.alloc_fragment((128, 32), T.float16)
        wide = T.alloc_fragment((128, 32), T.float32)
        sums = T.alloc_fragment((128,), T.float32)
        part = T.alloc_fragment((128, 64), T.float32)
        total = T.alloc_fragment((128, 64), T.float32)
        T.clear(total)
        T.clear(sums)
        if case == "keeps A":
            T.copy(A[block * 128, 0], a)
        for outer in T.serial(2):
            for inner in T.Pipelined(2, num_stages=2):
                step = 2 * outer + inner
                if case != "skips" or Keep[block, step] != 0:
                    if case != "keeps A":
                        T.copy(A[block * 128, step * 32], a)
                    T.copy(B[0, step * 32], b)
                    if case == "A in registers":
                        T.copy(a, held)
                        T.gemm(held, b, total, transpose_B=True)
                    elif case == "weighs":
                        if Keep[block, step] != 0:
                            T.fill(part, 1)
                        else:
                            T.clear(part)
                        T.gemm(a, b, part, transpose_B=True)
                        for i, j in T.Parallel(128, 64):
                            total[i, j] += part[i, j] * (step + 1)
                    else:
                        if case == "decays":
                            for i, j in T.Parallel(128, 64):
                                total[i, j] *= 0.5
                        T.gemm(a, b, total, transpose_B=True)
                    if case == "sums A":
                        T.copy(a, wide)
                        T.reduce_sum(wide, sums, dim=1, clear=False)
        for i, j in T.Parallel(128, 64):
            C[block * 128 + i, j] = total[i, j] + sums[i]
    return C


@tilelang.jit
def stores_after_few_trips(A, B, sums_in_loop=True):
    """Block `b` takes `2 * b` steps, so the first loads a tile of A that no gemm reads. Its stores reuse the bytes."""
    A: T.Tensor((256, 64), T.float16)
    B: T.Tensor((128, 64), T.float16)
    C = T.empty((256, 128), T.float32)
    with T.Kernel(2, threads=128) as block:
        a = T.alloc_shared((128, 64), T.float16)
        b = T.alloc_shared((64, 64), T.float16)
        part = T.alloc_fragment((128, 64), T.float32)
        total = T.alloc_fragment((128, 64), T.float32)
        ones = T.alloc_fragment((128, 64), T.float32)
        T.copy(A[block * 128, 0], a)
        T.clear(total)
        for step in T.Pipelined(2 * block, num_stages=2):
            T.copy(B[step * 64, 0], b)
            if sums_in_loop:
                T.gemm(a, b, part, transpose_B=True, clear_accum=True)
                for i, j in T.Parallel(128, 64):
                    total[i, j] += part[i, j]
            else:
                T.gemm(a, b, total, transpose_B=True)
        T.fill(ones, 1)
        T.copy(ones, C[block * 128, 64])
        T.copy(total, C[block * 128, 0])
    return C


@tilelang.jit
def two_launches(A: T.Tensor((128, 32), T.float32)):
    C = T.empty((2, 128, 32), T.float32)
    with T.Kernel(1, threads=128):
        cells = T.alloc_tmem((128, 512), T.float32)
        T.copy(A, cells[:, 0:32])
        T.copy(cells[:, 0:32], C[0, :, :])
    with T.Kernel(1, threads=128):
        T.copy(A, C[1, :, :])
    return C
