"""Many products in one launch on Blackwell: the rows of A come in groups, and group g is multiplied by B[g].T.

Group g ends before row Ends[g], and may have any size. Weights in fp8 have a scale for each column of the result. Where
the activations are bfloat16, the warp group that later stores the tile first widens each slot of weights.
"""

import tilelang
import tilelang.language as T
from rings import ROWS, WARP, arrive, wait_filled, wait_freed

# <typecheck> M=8192, N=4096, K=2048, groups=16, target=sm_100a

# One row of a slot fills the widest swizzle.
ROW_BYTES = 128


@T.macro
def find_tile(Ends, tile):
    """A tile's group and first row. No tile spans two groups, and a spare one starts past the last group's end."""
    group = T.alloc_var(T.int32, init=0)
    top = T.alloc_var(T.int32, init=0)
    tiles_to_skip = T.alloc_var(T.int32, init=tile)
    for candidate in T.serial(Ends.shape[0]):
        start = T.if_then_else(candidate > 0, Ends[candidate - 1], 0)
        if tiles_to_skip >= 0:
            group = candidate
            top = start + tiles_to_skip * ROWS
        tiles_to_skip -= T.ceildiv(Ends[candidate] - start, ROWS)
    return group, top


@T.macro
def multiply_groups(A, B, Scales, Ends, C, tile_n, slots, slice_n=32):
    (M, K), (groups, N, _) = A.shape, B.shape
    widens = A.dtype != B.dtype
    tile_k = ROW_BYTES * 8 // A.dtype.bits
    steps = T.ceildiv(K, tile_k)

    with T.Kernel(T.ceildiv(N, tile_n), M // ROWS + groups, threads=ROWS + 2 * WARP) as (column, tile):
        a = T.alloc_shared((slots, ROWS, tile_k), A.dtype)
        b = T.alloc_shared((slots, tile_n, tile_k), B.dtype)
        weights = T.alloc_shared((slots, tile_n, tile_k), A.dtype) if widens else b
        total = T.alloc_tmem((ROWS, tile_n), T.float32)
        part = T.alloc_fragment((ROWS, slice_n), T.float32)
        loaded = T.alloc_barrier([WARP] * slots)
        ready = T.alloc_barrier([ROWS] * slots) if widens else loaded
        used = T.alloc_barrier([1] * slots)
        summed = T.alloc_barrier(1)

        thread = T.get_thread_binding()
        group, top = find_tile(Ends, tile)
        left = column * tile_n

        if top < Ends[group]:
            if thread < ROWS:
                if widens:
                    for step in T.serial(steps):
                        wait_filled(loaded, step)
                        T.copy(b[step % slots, :, :], weights[step % slots, :, :])
                        T.fence_proxy_async()
                        arrive(ready, step)
                wait_filled(summed, 0)
                for piece in T.unroll(tile_n // slice_n):
                    T.copy(total[:, piece * slice_n : (piece + 1) * slice_n], part)
                    for i, j in T.Parallel(ROWS, slice_n):
                        n = left + piece * slice_n + j
                        if top + i < Ends[group]:
                            C[top + i, n] = part[i, j] if Scales is None else part[i, j] * Scales[group, n]

            elif thread < ROWS + WARP:
                for step in T.serial(steps):
                    slot, k = step % slots, step * tile_k
                    wait_freed(used, step)
                    T.tma_copy(A[top : top + ROWS, k : k + tile_k], a[slot, :, :], barrier=loaded[slot])
                    T.tma_copy(B[group, left : left + tile_n, k : k + tile_k], b[slot, :, :], barrier=loaded[slot])
                    arrive(loaded, step)

            else:
                for step in T.serial(steps):
                    slot = step % slots
                    wait_filled(ready, step)
                    T.tcgen05_gemm(
                        a[slot, :, :],
                        weights[slot, :, :],
                        total,
                        transpose_B=True,
                        clear_accum=step == 0,
                        mbar=used[slot],
                    )
                T.tcgen05_mma_arrive(summed)


@tilelang.jit
def grouped_bf16(A, B, Ends, tile_n=256, slots=4):
    M, N, K, groups = T.const("M, N, K, groups")
    A: T.Tensor((M, K), T.bfloat16)
    B: T.Tensor((groups, N, K), T.bfloat16)
    Ends: T.Tensor((groups,), T.int32)
    C = T.empty((M, N), T.bfloat16)
    multiply_groups(A, B, None, Ends, C, tile_n, slots)
    return C


@tilelang.jit
def grouped_fp8(A, B, Scales, Ends, tile_n=256, slots=4):
    M, N, K, groups = T.const("M, N, K, groups")
    A: T.Tensor((M, K), T.float8_e4m3fn)
    B: T.Tensor((groups, N, K), T.float8_e4m3fn)
    Scales: T.Tensor((groups, N), T.float32)
    Ends: T.Tensor((groups,), T.int32)
    C = T.empty((M, N), T.bfloat16)
    multiply_groups(A, B, Scales, Ends, C, tile_n, slots)
    return C


@tilelang.jit
def grouped_fp8_weights(A, B, Scales, Ends, tile_n=256, slots=3):
    M, N, K, groups = T.const("M, N, K, groups")
    A: T.Tensor((M, K), T.bfloat16)
    B: T.Tensor((groups, N, K), T.float8_e4m3fn)
    Scales: T.Tensor((groups, N), T.float32)
    Ends: T.Tensor((groups,), T.int32)
    C = T.empty((M, N), T.bfloat16)
    multiply_groups(A, B, Scales, Ends, C, tile_n, slots)
    return C
