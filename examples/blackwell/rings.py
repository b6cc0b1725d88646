"""Rings of mbarriers, by which the roles of every kernel in this folder hand slots to one another.

A role counts its turns round a ring: turn t uses slot t % slots, and is that barrier's phase t // slots. Where `pair`
is true, the two blocks of a cluster share each product, and the first of them issues it for both.
"""

import tilelang.language as T

WARP = 32
# The lanes of tensor memory, and so the rows of a block's accumulator.
ROWS = 128


def slot_of(barriers, turn):
    return turn % int(barriers.shape[0])


@T.macro
def wait_filled(barriers, turn):
    T.mbarrier_wait_parity(barriers[slot_of(barriers, turn)], turn // int(barriers.shape[0]) % 2)


@T.macro
def wait_freed(barriers, turn):
    """Passes at once on the first lap, when every slot is free."""
    T.mbarrier_wait_parity(barriers[slot_of(barriers, turn)], (turn // int(barriers.shape[0]) + 1) % 2)


@T.macro
def arrive(barriers, turn):
    T.mbarrier_arrive(barriers[slot_of(barriers, turn)])


@T.macro
def issuer_barriers(threads, slots, pair):
    """Barriers at which the issuing warp waits for so many threads of each block."""
    allocate = T.alloc_cluster_barrier if pair else T.alloc_barrier
    barriers = allocate([threads * (2 if pair else 1)] * slots)
    return barriers


@T.macro
def tell_issuer(barriers, turn, pair):
    if pair:
        T.mbarrier_arrive(barriers[slot_of(barriers, turn)], 0)
    else:
        arrive(barriers, turn)


@T.macro
def arrive_after_products(barriers, turn, pair):
    """Arrives once in each block, when all the products that this warp has issued are complete."""
    T.tcgen05_mma_arrive(barriers[slot_of(barriers, turn)], arrive_2cta=pair)
