"""Loops that the scheduler changes, on small integers."""

import tilelang
import tilelang.language as T


@tilelang.jit(out_idx=[3])
def two_gemms(trips=5, blocks=2, stages=2, threads=256, order=None, stage=None, uneven=False, depth=None, split=True):
    """Out = sum over trips of squash(Q @ K^T) @ V. With `uneven`, block b makes b % trips + 1 trips."""
    rows = threads // 2

    @T.prim_func
    def main(
        Q: T.Tensor((blocks * rows, 64), T.float16),
        K: T.Tensor((trips * 64, 64), T.float16),
        V: T.Tensor((trips * 64, 64), T.float16),
        Out: T.Tensor((blocks * rows, 64), T.float32),
    ):
        with T.Kernel(blocks, threads=threads) as block:
            q = T.alloc_shared((rows, 64), T.float16)
            k = T.alloc_shared((64, 64), T.float16)
            v = T.alloc_shared((64, 64), T.float16)
            scores = T.alloc_fragment((rows, 64), T.float32)
            weights = T.alloc_fragment((rows, 64), T.float16)
            total = T.alloc_fragment((rows, 64), T.float32)
            if depth:
                T.annotate_ws_schedule(T.WSSchedule(8, [], [T.WSPipeline("keys", [k], depth)], []))
            if not split:
                T.no_set_max_nreg()
            T.copy(Q[block * rows, 0], q)
            T.clear(total)
            count = block % trips + 1 if uneven else trips
            for step in T.Pipelined(count, num_stages=stages, order=order, stage=stage):
                T.copy(K[step * 64, 0], k)
                T.copy(V[step * 64, 0], v)
                T.gemm(q, k, scores, transpose_B=True, clear_accum=True)
                for i, j in T.Parallel(rows, 64):
                    scores[i, j] = T.cast(scores[i, j], T.int32) % 7 + step
                T.copy(scores, weights)
                T.gemm(weights, v, total)
            T.copy(total, Out[block * rows, 0])

    return main


@tilelang.jit
def added_tiles(shift=0, permuted=False, rows=192):
    """Both blocks add A @ B to Sum, a tile of rows at a time, `shift` rows down."""

    @T.prim_func
    def main(A: T.Tensor((192, 32), T.float16), B: T.Tensor((32, 64), T.float16), Sum: T.Tensor((rows, 64), T.float32)):
        with T.Kernel(2, threads=128):
            a = T.alloc_shared((64, 32), T.float16)
            b = T.alloc_shared((32, 64), T.float16)
            part = T.alloc_fragment((64, 64), T.float32)
            if permuted:
                T.annotate_layout(
                    {Sum: T.Layout(Sum.shape, lambda i, j: [0, 0, i // 8, j // 8, j % 2, i % 8 * 4 + j % 8 // 2])}
                )
            T.copy(B, b)
            for step in T.Pipelined(3, num_stages=2):
                T.copy(A[step * 64, 0], a)
                T.gemm(a, b, part, clear_accum=True)
                for i, j in T.Parallel(64, 64):
                    T.atomic_add(Sum[step * 64 + shift + i, j], part[i, j])  # tl: ignore[out-of-bounds] it is dropped

    return main


@tilelang.jit(out_idx=[3])
def gathered(stages=2, threads=128, width=64, specialized=True, skips=False):
    """Out = sum over trips of Q @ Rows[Chosen]^T, for each block's own choice."""

    @T.prim_func
    def main(
        Q: T.Tensor((64, width), T.float16),
        Rows: T.Tensor((50, width), T.float16),
        Chosen: T.Tensor((2, 4 * 32), T.int32),
        Out: T.Tensor((2, 64, 32), T.float32),
    ):
        T.annotate_pass_configs({"tl.disable_warp_specialized": not specialized})
        with T.Kernel(2, threads=threads) as block:
            q = T.alloc_shared((64, width), T.float16)
            rows = T.alloc_shared((32, width), T.float16)
            total = T.alloc_fragment((64, 32), T.float32)
            T.copy(Q, q)
            T.clear(total)
            for step in T.Pipelined(4, num_stages=stages):
                if not skips or step != block + 1:
                    for i, j in T.Parallel(32, width):
                        rows[i, j] = Rows[Chosen[block, step * 32 + i], j]
                    T.gemm(q, rows, total, transpose_B=True)
            T.copy(total, Out[block, :, :])

    return main


@tilelang.jit
def summed(keys=256, queries=128):
    """With W = squash(K @ Q^T): every block adds its part of W^T @ K to Sum, and writes its rows of W @ Q."""

    @T.prim_func
    def main(
        K: T.Tensor((keys, 64), T.float16),
        Q: T.Tensor((queries, 64), T.float16),
        Sum: T.Tensor((queries, 64), T.float32),
        Out: T.Tensor((keys, 64), T.float32),
    ):
        with T.Kernel(T.ceildiv(keys, 64), threads=128) as block:
            k = T.alloc_shared((64, 64), T.float16)
            q = T.alloc_shared((32, 64), T.float16)
            weights = T.alloc_shared((64, 32), T.float16)
            scores = T.alloc_fragment((64, 32), T.float32)
            part = T.alloc_fragment((32, 64), T.float32)
            total = T.alloc_fragment((64, 64), T.float32)
            T.copy(K[block * 64, 0], k)
            T.clear(total)
            for step in T.Pipelined(T.ceildiv(queries, 32), num_stages=2):
                T.copy(Q[step * 32, 0], q)
                T.clear(scores)
                T.gemm(k, q, scores, transpose_B=True)
                for i, j in T.Parallel(64, 32):
                    weights[i, j] = (T.cast(scores[i, j], T.int32) + block * 64 + i + 2 * (step * 32 + j)) % 7
                T.gemm(weights, q, total)
                T.clear(part)
                T.gemm(weights, k, part, transpose_A=True)
                T.atomic_add(Sum[step * 32, 0], part)
            T.copy(total, Out[block * 64, 0])

    return main


def gathered_otherwise(form="select"):
    """As `gathered`, with rows from 40 on taken as zero, unless each is copied."""

    @T.prim_func
    def main(
        Q: T.Tensor((64, 64), T.float16),
        Rows: T.Tensor((50, 192), T.float16),
        Chosen: T.Tensor((32,), T.int32),
        Out: T.Tensor((64, 32), T.float32),
    ):
        with T.Kernel(1, threads=128):
            q = T.alloc_shared((64, 64), T.float16)
            rows = T.alloc_shared((32, 64), T.float16)
            total = T.alloc_fragment((64, 32), T.float32)
            table = T.alloc_shared((32,), T.int32)
            held = T.alloc_fragment((32,), T.int32)
            T.copy(Q, q)
            T.copy(Chosen, table)
            for i in T.Parallel(32):
                held[i] = T.if_then_else(Chosen[i] < 40, Chosen[i], 99)
            T.clear(total)
            for step in T.Pipelined(3, num_stages=2):
                if form == "copies":
                    for i in T.serial(32):
                        T.copy(Rows[table[i], step * 64 : step * 64 + 64], rows[i, :])
                else:
                    for i, j in T.Parallel(32, 64):
                        if form == "select":
                            rows[i, j] = T.if_then_else(Chosen[i] < 40, Rows[Chosen[i], step * 64 + j], 0)
                        elif form == "fragment":
                            rows[i, j] = Rows[held[i], step * 64 + j]
                        elif table[i] >= 40:
                            rows[i, j] = 0
                        else:
                            rows[i, j] = Rows[table[i], step * 64 + j]
                T.gemm(q, rows, total, transpose_B=True)
            T.copy(total, Out)

    return main


def added_within(limit=None):
    @T.prim_func
    def main(
        A: T.Tensor((128, 32), T.float16),
        B: T.Tensor((32, 64), T.float16),
        Sum: T.Tensor((T.dynamic("n"), 64), T.float32),
    ):
        with T.Kernel(2, threads=128) as block:
            a = T.alloc_shared((64, 32), T.float16)
            b = T.alloc_shared((32, 64), T.float16)
            c = T.alloc_fragment((64, 64), T.float32)
            T.copy(A[block * 64, 0], a)
            T.copy(B, b)
            T.gemm(a, b, c, clear_accum=True)
            for i, j in T.Parallel(64, 64):
                if block * 64 + i < (Sum.shape[0] if limit is None else limit):
                    T.atomic_add(Sum[block * 64 + i, j], c[i, j])

    return main


@T.prim_func
def copied_by_index(
    Rows: T.Tensor((50, 32), T.float32), Chosen: T.Tensor((64,), T.int32), Out: T.Tensor((64, 32), T.float32)
):
    with T.Kernel(1, threads=128):
        tile = T.alloc_shared((64, 32), T.float32)
        thread = T.get_thread_binding()
        for part in T.serial(4):
            row = part * 16 + thread // 8
            source = T.access_ptr(Rows[Chosen[row], thread % 8 * 4], "r")
            T.ptx_cp_async(T.access_ptr(tile[row, thread % 8 * 4], "w"), source, 4)
        T.ptx_commit_group()
        T.ptx_wait_group(0)
        T.copy(tile, Out)


def gathered_by_threads(through="index"):
    """Each thread puts a number of its own into the table of rows."""

    @T.prim_func
    def main(
        Rows: T.Tensor((200, 64), T.float32), Chosen: T.Tensor((64,), T.int32), Out: T.Tensor((64, 64), T.float32)
    ):
        with T.Kernel(1, threads=64):
            rows = T.alloc_shared((64, 64), T.float32)
            table = T.alloc_shared((64,), T.int32)
            variable = T.alloc_var(T.int32)
            variable = T.get_thread_binding()
            own = T.get_thread_binding() if through == "index" else variable + 0
            for i in T.Parallel(64):
                table[i] = Chosen[i] + own
            for step in T.Pipelined(3, num_stages=2):
                for i, j in T.Parallel(64, 64):
                    rows[i, j] = Rows[table[i] + step, j]
                for i, j in T.Parallel(64, 64):
                    Out[i, j] += rows[i, j]

    return main
