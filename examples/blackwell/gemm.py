"""C = A @ B.T on Blackwell, with blocks that stay on their SM and go from tile to tile.

One warp loads, one issues the products, and a warp group stores. Tensor memory holds two accumulators, so one tile is
stored while the next is computed. With `pair`, two blocks compute 256 rows together and each loads half of B's tile.
"""

import tilelang
import tilelang.language as T
from rings import ROWS, WARP, arrive_after_products, issuer_barriers, tell_issuer, wait_filled, wait_freed
from tilelang.carver.arch import driver

# <typecheck> M=8192, N=8192, K=8192, target=sm_100a


@tilelang.jit
def persistent(A, B, pair=True, tile_n=256, tile_k=64, slots=4, slice_n=64, sms=0):
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), T.bfloat16)
    B: T.Tensor((N, K), T.bfloat16)
    C = T.empty((M, N), T.bfloat16)

    ranks = 2 if pair else 1
    share = tile_n // ranks
    steps = T.ceildiv(K, tile_k)
    tile_rows = T.ceildiv(M, ranks * ROWS)
    tiles = tile_rows * T.ceildiv(N, tile_n)
    teams = T.min((sms if sms else driver.get_num_sms()) // ranks, tiles)

    with T.ClusterKernel(teams * ranks, threads=ROWS + 2 * WARP, cluster_dims=ranks) as block:
        a = T.alloc_shared((slots, ROWS, tile_k), T.bfloat16)
        b = T.alloc_shared((slots, share, tile_k), T.bfloat16)
        c = T.alloc_shared((ROWS, slice_n), T.bfloat16)
        total = T.alloc_tmem((2, ROWS, tile_n), T.float32)
        part = T.alloc_fragment((ROWS, slice_n), T.float32)
        loaded = issuer_barriers(WARP, slots, pair)
        used = T.alloc_barrier([1] * slots)
        summed = T.alloc_barrier([1, 1])
        stored = issuer_barriers(ROWS, 2, pair)

        thread = T.get_thread_binding()
        team, rank = block // ranks, block % ranks
        laps = T.ceildiv(tiles - team, teams)

        def corner(lap):
            tile = team + lap * teams
            return (tile % tile_rows * ranks + rank) * ROWS, tile // tile_rows * tile_n

        if thread < ROWS:
            for lap in T.serial(laps):
                top, left = corner(lap)
                wait_filled(summed, lap)
                for piece in T.unroll(tile_n // slice_n):
                    T.copy(total[lap % 2, :, piece * slice_n : (piece + 1) * slice_n], part)
                    T.copy(part, c)
                    T.copy(c, C[top, left + piece * slice_n])
                tell_issuer(stored, lap, pair)

        elif thread < ROWS + WARP:
            for lap in T.serial(laps):
                top, left = corner(lap)
                for step in T.serial(steps):
                    turn = lap * steps + step
                    slot, n, k = turn % slots, left + rank * share, step * tile_k
                    wait_freed(used, turn)
                    T.tma_copy(A[top : top + ROWS, k : k + tile_k], a[slot, :, :], barrier=loaded[slot])
                    T.tma_copy(B[n : n + share, k : k + tile_k], b[slot, :, :], barrier=loaded[slot])
                    tell_issuer(loaded, turn, pair)

        elif rank == 0:
            for lap in T.serial(laps):
                wait_freed(stored, lap)
                for step in T.serial(steps):
                    turn = lap * steps + step
                    wait_filled(loaded, turn)
                    T.tcgen05_gemm(
                        a[turn % slots, :, :],
                        b[turn % slots, :, :],
                        total[lap % 2, :, :],
                        transpose_B=True,
                        clear_accum=step == 0,
                        mbar=None,
                        use_2cta=pair,
                    )
                    arrive_after_products(used, turn, pair)
                arrive_after_products(summed, lap, pair)

    return C
