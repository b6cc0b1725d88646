"""Flash attention on Blackwell: O = softmax(Q @ K.T / sqrt(dim)) @ V, for heads of 128 or 256, causal or not.

Q may have several heads for each of K's and V's. Five roles work side by side on a tile of 128 queries:

    load        brings Q, and then K and V a tile of keys at a time
    issue       starts scores = Q @ K.T one step ahead of result += weights @ V
    softmax     turns scores into weights, and writes them over the scores that it has read
    correction  shrinks the result when a query's largest score has grown, and divides it at the end
    epilogue    stores it

Tensor memory holds two tiles of scores and the result, which at a head of 256 is all of its 512 columns.
"""

import math

import tilelang
import tilelang.language as T
from rings import ROWS, WARP, arrive, arrive_after_products, issuer_barriers, tell_issuer, wait_filled, wait_freed
from tilelang.carver.arch import driver

# <typecheck> batch=4, heads=32, kv_heads=8, length=4096, target=sm_100a

KEYS = 128
# The columns of the result that a thread holds at once.
SLICE = 64
# Finite, so that a query that has seen no key yet never computes infinity minus infinity.
NO_SCORE = -1e30
# Every hand-off has its own barrier.
CONFIGS = {"tl.enable_fast_math": True, "tl.disable_thread_storage_sync": True}


class Work:
    """The tiles of one block, or of one pair. The longest come first, where the mask makes them differ."""

    def __init__(self, Q, K, causal, pair, block, blocks):
        self.batch, self.heads, self.length, self.dim = (int(size) for size in Q.shape)
        self.group = self.heads // int(K.shape[1])
        self.causal, self.pair = causal, pair
        self.ranks = 2 if pair else 1
        self.team, self.rank, self.teams = block // self.ranks, block % self.ranks, blocks // self.ranks
        self.bands = math.ceil(self.length / (self.ranks * ROWS))
        self.laps = T.ceildiv(self.bands * self.batch * self.heads - self.team, self.teams)

    def tile(self, lap):
        """Its batch, its head, this block's first query, and how many tiles of keys the team goes through."""
        tile = self.team + lap * self.teams
        band = self.bands - 1 - tile // (self.batch * self.heads)
        steps = math.ceil(self.length / KEYS)
        if self.causal:
            steps = T.min(steps, (band + 1) * self.ranks)
        return tile // self.heads % self.batch, tile % self.heads, (band * self.ranks + self.rank) * ROWS, steps


class Ring:
    """Slots of memory, with the barriers that say when each is filled and when it is free again."""

    def __init__(self, slots, filled, freed):
        self.slots, self.filled, self.freed = slots, filled, freed

    def at(self, turn):
        return turn % int(self.slots.shape[0])


@T.macro
def fetch(ring, turn, Source, batch, head, row, column, pair):
    _, rows, columns = ring.slots.shape
    wait_freed(ring.freed, turn)
    T.tma_copy(
        Source[batch, head, row : row + rows, column : column + columns],
        ring.slots[ring.at(turn), :, :],
        barrier=ring.filled[ring.at(turn)],
    )
    tell_issuer(ring.filled, turn, pair)


@T.macro
def load(work, Q, K, V, q, k, v):
    """Each block of a pair brings half of the keys of K, and half of the columns of V."""
    turn = T.alloc_var(T.int32, init=0)
    for lap in T.serial(work.laps):
        batch, head, top, steps = work.tile(lap)
        fetch(q, lap, Q, batch, head, top, 0, work.pair)
        for step in T.serial(steps):
            fetch(k, turn, K, batch, head // work.group, step * KEYS + work.rank * k.slots.shape[1], 0, work.pair)
            fetch(v, turn, V, batch, head // work.group, step * KEYS, work.rank * v.slots.shape[2], work.pair)
            turn += 1


@T.macro
def start_scores(turn, q, k, scores, scored, pair):
    """Products run in the order of their issue, so this comes after the one that last read the slot's weights."""
    wait_filled(k.filled, turn)
    T.tcgen05_gemm(
        q.slots[0, :, :],
        k.slots[k.at(turn), :, :],
        scores[turn % 2, :, :],
        transpose_B=True,
        clear_accum=True,
        mbar=None,
        use_2cta=pair,
    )
    arrive_after_products(k.freed, turn, pair)
    arrive_after_products(scored, turn, pair)


@T.macro
def issue(work, q, k, v, scores, weights, result, scored, weighed, added):
    turn = T.alloc_var(T.int32, init=0)
    for lap in T.serial(work.laps):
        _, _, _, steps = work.tile(lap)
        wait_filled(q.filled, lap)
        start_scores(turn, q, k, scores, scored, work.pair)
        for step in T.serial(steps):
            if step + 1 < steps:
                start_scores(turn + 1, q, k, scores, scored, work.pair)
            else:
                arrive_after_products(q.freed, lap, work.pair)
            wait_filled(v.filled, turn)
            wait_filled(weighed, turn)
            T.tcgen05_gemm(
                weights[turn % 2, :, 0:KEYS],
                v.slots[v.at(turn), :, :],
                result,
                clear_accum=step == 0,
                mbar=None,
                use_2cta=work.pair,
            )
            arrive_after_products(v.freed, turn, work.pair)
            arrive_after_products(added, turn, work.pair)
            turn += 1


@T.macro
def hand_over(values, ring, turn):
    wait_freed(ring.freed, turn)
    T.copy(values, ring.slots[ring.at(turn), :])
    arrive(ring.filled, turn)


@T.macro
def take_over(values, ring, turn):
    wait_filled(ring.filled, turn)
    T.copy(ring.slots[ring.at(turn), :], values)
    arrive(ring.freed, turn)


@T.macro
def softmax(work, scores, weights, scored, weighed, factors):
    """Sends a factor to shrink the result by at each step, and the sum of the weights after the last."""
    scale = math.log2(math.e) / math.sqrt(work.dim)
    held = T.alloc_fragment((ROWS, KEYS), T.float32)
    narrow = T.alloc_fragment((ROWS, KEYS), T.bfloat16)
    peak = T.alloc_fragment((ROWS,), T.float32)
    shrink = T.alloc_fragment((ROWS,), T.float32)
    total = T.alloc_fragment((ROWS,), T.float32)
    turn = T.alloc_var(T.int32, init=0)
    for lap in T.serial(work.laps):
        _, _, top, steps = work.tile(lap)
        T.fill(peak, NO_SCORE)
        T.clear(total)
        for step in T.serial(steps):
            wait_filled(scored, turn)
            T.copy(scores[turn % 2, :, :], held)
            if (step + 1) * KEYS > (top if work.causal else work.length):
                for i, j in T.Parallel(ROWS, KEYS):
                    last = top + i if work.causal else work.length - 1
                    held[i, j] = T.if_then_else(step * KEYS + j <= last, held[i, j], -T.infinity(T.float32))
            T.copy(peak, shrink)
            T.reduce_max(held, peak, dim=1, clear=False)
            for i in T.Parallel(ROWS):
                shrink[i] = T.exp2((shrink[i] - peak[i]) * scale)
                total[i] *= shrink[i]
            hand_over(shrink, factors, turn + lap)
            for i, j in T.Parallel(ROWS, KEYS):
                held[i, j] = T.exp2(held[i, j] * scale - peak[i] * scale)
            T.reduce_sum(held, total, dim=1, clear=False)
            T.copy(held, narrow)
            T.copy(narrow, weights[turn % 2, :, 0:KEYS])
            tell_issuer(weighed, turn, work.pair)
            turn += 1
        hand_over(total, factors, turn + lap)


@T.macro
def correct(work, result, weighed, added, factors, out):
    pieces = work.dim // SLICE
    part = T.alloc_fragment((ROWS, SLICE), T.float32)
    factor = T.alloc_fragment((ROWS,), T.float32)
    turn = T.alloc_var(T.int32, init=0)
    for lap in T.serial(work.laps):
        _, _, _, steps = work.tile(lap)
        for step in T.serial(steps):
            take_over(factor, factors, turn + lap)
            if step > 0:
                wait_filled(added, turn - 1)
                for piece in T.serial(pieces):
                    T.copy(result[:, piece * SLICE : (piece + 1) * SLICE], part)
                    for i, j in T.Parallel(ROWS, SLICE):
                        part[i, j] *= factor[i]
                    T.copy(part, result[:, piece * SLICE : (piece + 1) * SLICE])
            tell_issuer(weighed, turn, work.pair)
            turn += 1
        take_over(factor, factors, turn + lap)
        for i in T.Parallel(ROWS):
            factor[i] = 1.0 / factor[i]
        wait_filled(added, turn - 1)
        for piece in T.serial(pieces):
            T.copy(result[:, piece * SLICE : (piece + 1) * SLICE], part)
            for i, j in T.Parallel(ROWS, SLICE):
                part[i, j] *= factor[i]
            wait_freed(out.freed, lap * pieces + piece)
            T.copy(part, out.slots[out.at(lap * pieces + piece), :, :])
            T.fence_proxy_async()
            arrive(out.filled, lap * pieces + piece)


@T.macro
def epilogue(work, out, Output):
    pieces = work.dim // SLICE
    for lap in T.serial(work.laps):
        batch, head, top, _ = work.tile(lap)
        for piece in T.serial(pieces):
            turn = lap * pieces + piece
            wait_filled(out.filled, turn)
            T.tma_copy(
                out.slots[out.at(turn), :, :],
                Output[batch, head, top : top + ROWS, piece * SLICE : (piece + 1) * SLICE],
            )
            T.tma_store_wait(0)
            arrive(out.freed, turn)


@T.macro
def operand_ring(count, rows, columns, pair):
    slots = T.alloc_shared((count, rows, columns), T.bfloat16)
    filled = issuer_barriers(WARP, count, pair)
    freed = T.alloc_barrier([1] * count)
    return Ring(slots, filled, freed)


@T.macro
def message_ring(shape, dtype, readers):
    slots = T.alloc_shared((2, *shape), dtype)
    filled = T.alloc_barrier([ROWS] * 2)
    freed = T.alloc_barrier([readers] * 2)
    return Ring(slots, filled, freed)


@T.macro
def attend(Q, K, V, Output, causal, pair, blocks):
    ranks, dim = 2 if pair else 1, int(Q.shape[3])
    # 128 KiB of keys and values.
    depth = 256 * ranks // dim
    with T.ClusterKernel(blocks, threads=3 * ROWS, cluster_dims=ranks) as block:
        q = operand_ring(1, ROWS, dim, pair)
        k = operand_ring(depth, KEYS // ranks, dim, pair)
        v = operand_ring(depth, KEYS, dim // ranks, pair)
        factors = message_ring((ROWS,), T.float32, ROWS)
        out = message_ring((ROWS, SLICE), T.bfloat16, WARP)
        scores = T.alloc_tmem((2, ROWS, KEYS), T.float32)
        weights = T.alloc_tmem((2, ROWS, 2 * KEYS), T.bfloat16, alias=scores, col_offset=0)
        result = T.alloc_tmem((ROWS, dim), T.float32)
        scored = T.alloc_barrier([1, 1])
        # The weights are written, and the result is ready to take them.
        weighed = issuer_barriers(2 * ROWS, 2, pair)
        added = T.alloc_barrier(1)

        work = Work(Q, K, causal, pair, block, blocks)
        thread = T.get_thread_binding()

        with T.ws(0):
            T.set_max_nreg(240, 1)
            with T.device_func():
                softmax(work, scores, weights, scored, weighed, factors)
        with T.ws(1):
            T.set_max_nreg(160, 0)
            correct(work, result, weighed, added, factors, out)
        with T.ws(2):
            T.set_max_nreg(96, 0)
            if thread < 2 * ROWS + WARP:
                load(work, Q, K, V, q, k, v)
            elif thread < 2 * ROWS + 2 * WARP:
                epilogue(work, out, Output)
            elif thread < 2 * ROWS + 3 * WARP and work.rank == 0:
                issue(work, q, k, v, scores, weights, result, scored, weighed, added)


@tilelang.jit(pass_configs=CONFIGS)
def one_block(Q, K, V, dim=128, causal=False):
    """A block for each tile of queries."""
    batch, heads, kv_heads, length = T.const("batch, heads, kv_heads, length")
    Q: T.Tensor((batch, heads, length, dim), T.bfloat16)
    K: T.Tensor((batch, kv_heads, length, dim), T.bfloat16)
    V: T.Tensor((batch, kv_heads, length, dim), T.bfloat16)
    Output = T.empty((batch, heads, length, dim), T.bfloat16)
    attend(Q, K, V, Output, causal, False, batch * heads * T.ceildiv(length, ROWS))
    return Output


@tilelang.jit(pass_configs=CONFIGS)
def two_blocks(Q, K, V, dim=128, causal=False, sms=0):
    """Pairs of blocks that stay on their SMs, and take 256 queries at a time."""
    batch, heads, kv_heads, length = T.const("batch, heads, kv_heads, length")
    Q: T.Tensor((batch, heads, length, dim), T.bfloat16)
    K: T.Tensor((batch, kv_heads, length, dim), T.bfloat16)
    V: T.Tensor((batch, kv_heads, length, dim), T.bfloat16)
    Output = T.empty((batch, heads, length, dim), T.bfloat16)
    pairs = T.min((sms if sms else driver.get_num_sms()) // 2, batch * heads * T.ceildiv(length, 2 * ROWS))
    attend(Q, K, V, Output, causal, True, 2 * pairs)
    return Output
