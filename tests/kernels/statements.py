"""Short kernels for atomics, views, barriers, schedulers and the other statements, each with a model in NumPy."""

HEADER = """\
import tilelang.language as T

@T.prim_func
def main(X: T.Tensor((16, 32), T.int32), Y: T.Tensor((16, 32), T.int32)):
    with T.Kernel({launch}) as bx:
        tx = T.get_thread_binding()
        s = T.alloc_shared((16, 32), T.int32)
"""
ONE_BLOCK = "1, threads=64"

# The arguments of `T.Kernel`, its body, and NumPy statements that do the same to Y, which starts as zeros.
CASES = {
    "break_around_tile_operations": (
        ONE_BLOCK,
        """
        f = T.alloc_fragment((16, 32), T.int32)
        T.clear(f)
        for k in T.Pipelined(1000, num_stages=2):
            if k == 1:
                continue
            if k > 3:
                T.loop_break()
            T.copy(X[k, 0], s)
            for i, j in T.Parallel(16, 32):
                f[i, j] += s[i, 31 - j]
        T.copy(f, Y)
        """,
        "for k in (0, 2, 3): Y[: 16 - k] += X[k:, ::-1]",
    ),
    "generators_that_add_nothing_or_are_drained_at_once": (
        ONE_BLOCK,
        """
        def rows():
            yield from (3, 5)

        def staged():
            T.copy(X, s)
            yield 7

        for row in [*staged(), *rows()]:
            for source in (row + k for k in range(2)):
                T.copy(s[source, :], Y[source, :])
        """,
        "Y[3:9] = X[3:9]",
    ),
    "continue_in_parallel_and_a_block_that_returns": (
        "3, threads=64",
        """
        if bx == 1:
            T.thread_return()
        T.copy(X, s)
        for j in T.Parallel(32):
            if j % 2 == 0:
                if s[0, j] > 0:
                    continue
            Y[bx, j] = s[1, 31 - j]
        """,
        "Y[[0, 2]] = np.where((np.arange(32) % 2 == 0) & (X[0] > 0), 0, X[1, ::-1])",
    ),
    "while_tests_a_shuffle_each_round": (
        ONE_BLOCK,
        """
        n = T.alloc_var(T.int32)
        while T.shfl_sync(n, 3) < 9:
            n += tx % 32
        Y[tx // 32, tx % 32] = n
        """,
        "Y[:2] = np.arange(32) * 3",
    ),
    "barrier_inside_parallel": (
        ONE_BLOCK,
        """
        for i, j in T.Parallel(16, 32):
            s[i, j] = X[i, j]
            T.sync_threads()
            Y[i, j] = s[i, 31 - j]
        """,
        "Y[:] = X[:, ::-1]",
    ),
    "barrier_inside_a_short_parallel_loop": (
        "2, threads=64",
        """
        f = T.alloc_fragment((32,), T.int32)
        for j in T.Parallel(32):
            Y[bx, j] = X[bx, j]
            T.sync_grid()
            f[j] = Y[1 - bx, 31 - j]
            T.sync_grid()
            Y[bx, j] += f[j]
        """,
        "Y[:2] = X[:2] + X[1::-1, ::-1]",
    ),
    "a_private_array_of_no_elements": (
        ONE_BLOCK,
        """
        kept = T.alloc_local(0, T.int32)
        kept[0] = X[0, 0]
        for j in T.Parallel(32):
            Y[0, j] = kept[0]
        """,
        "Y[0] = X[0, 0]",
    ),
    "atomics_with_orders": (
        ONE_BLOCK,
        """
        T.atomic_or(Y[0, tx % 2], 1 << (tx // 4), memory_order="release")
        T.atomic_max(Y[1, 0], X[2, tx % 32], memory_order="acq_rel")
        T.atomic_min(Y[1, 1], X[2, tx % 32])
        ticket = T.atomic_add(Y[1, 2], 1, memory_order="seq_cst", return_prev=True)
        T.atomic_store(Y[2 + ticket // 32, ticket % 32], ticket + T.atomic_load(X[0, 0], "acquire"), "release")
        """,
        "Y[0, :2] = 0xFFFF; Y[1, :3] = X[2].max(), X[2].min(), 64; Y[2:4] = np.arange(64).reshape(2, 32) + X[0, 0]",
    ),
    "runs_of_atomics": (
        ONE_BLOCK,
        """
        T.copy(X, s)
        for i, j in T.Parallel(8, 8):
            T.atomic_addx4(Y[i, j * 4], s[i, j * 4])
        T.sync_threads()
        if tx == 0:
            Y[8, 0:2] = T.atomic_addx2(Y[0, 0:2], X[1, 0:2], return_prev=True)
        """,
        "Y[:8] = X[:8]; Y[8, :2] = X[0, :2]; Y[0, :2] += X[1, :2]",
    ),
    "a_fragment_is_added_once_by_a_range_of_warps": (
        "1, threads=256",
        """
        f = T.alloc_fragment((1,), T.int32)
        if tx >= 128:
            T.fill(f, 3)
            Y[0, 0] += f[0]
        with T.ws(-1):
            T.atomic_add(Y[0, 1], 1)
        """,
        "Y[0, :2] = 3, 256",
    ),
    "threads_that_return_leave_the_tile_to_the_rest": (
        "1, threads=128",
        """
        if tx >= 64:
            T.thread_return()
        T.copy(X, s)
        for i, j in T.Parallel(16, 32):
            Y[i, j] = s[15 - i, j]
        """,
        "Y[:] = X[::-1]",
    ),
    "jumps_inside_roles": (
        "1, threads=256",
        """
        for k in T.serial(4):
            with T.ws(0):
                if k == 1:
                    break
            with T.ws(1):
                continue
            T.atomic_add(Y[0, k], 1)
        """,
        "Y[0, 0] = 128",
    ),
    "atomic_of_a_value_out_of_bounds_is_skipped": (
        ONE_BLOCK,
        "T.atomic_add(Y[0, 0], X[0, tx] + 100)",
        "Y[0, 0] = (X[0] + 100).sum()",
    ),
    "safe_value": (
        ONE_BLOCK,
        """
        T.annotate_safe_value({X: -99})
        T.copy(X[8, 0], s)
        for i, j in T.Parallel(16, 32):
            Y[i, j] = s[i, j] + X[i, j - 1]
        """,
        "P = np.pad(X, ((0, 8), (1, 0)), constant_values=-99); Y[:] = P[8:, 1:] + P[:16, :32]",
    ),
    "registers_viewed_as_other_dtypes": (
        ONE_BLOCK,
        """
        own = T.alloc_local((2,), T.int32)
        halves = T.view(own, (2, 2), T.int16)
        whole = T.view(own, (1,), T.int64)
        own[0] = X[0, tx % 32]
        own[1] = X[1, tx % 32]
        halves[0, 1] = halves[1, 0]
        whole[0] = whole[0] + (T.int64(5) << 32)
        if tx < 32:
            Y[0, tx] = own[0]
            Y[1, tx] = own[1]
        """,
        "Y[0] = X[0] & 0xFFFF | X[1] << 16; Y[1] = X[1] + 5",
    ),
    "fragment_viewed_as_floats": (
        ONE_BLOCK,
        """
        f = T.alloc_fragment((16, 32), T.int32)
        T.copy(X, s)
        T.copy(s, T.view(f, dtype=T.float32))
        T.copy(f, Y)
        """,
        "Y[:] = X.astype(np.float32).view(np.int32)",
    ),
    "strided_view": (
        ONE_BLOCK,
        """
        columns = T.view(X, (32, 16), strides=(1, 32))
        for i, j in T.Parallel(16, 16):
            Y[i, j] = columns[i, j]
        """,
        "Y[:, :16] = X.T[:16]",
    ),
    "tensor_over_a_computed_address": (
        "2, threads=64",
        """
        rows = T.make_tensor(T.address_of(X[bx * 4 + 1, 0]), (2, 32), T.int32)
        T.copy(rows, s[0:2, :])
        T.copy(s[0:2, :], Y[bx * 2, 0])
        """,
        "Y[:4] = X[[1, 2, 5, 6]]",
    ),
    "batch_of_transposes": (
        ONE_BLOCK,
        """
        T.transpose(T.reshape(X, (4, 4, 32)), T.reshape(s, (4, 32, 4)))
        T.copy(s, Y)
        """,
        "Y[:] = X.reshape(4, 4, 32).swapaxes(1, 2).reshape(16, 32)",
    ),
    "tile_scheduler": (
        "3, threads=32",
        """
        tiles = T.PersistentTileScheduler(2, 5, num_workers=3, swizzle_size=2)
        tiles.init(bx)
        while tiles.valid():
            if tx == 0:
                Y[tiles.m_idx, tiles.n_idx] = tiles.linear_idx + 100 * tiles.current_iter
            tiles.next_tile()
        """,
        "order = np.array([[0, 1, 4, 5, 8], [2, 3, 6, 7, 9]]); Y[:2, :5] = order + order // 3 * 100",
    ),
    "schedule_of_roles": (
        ONE_BLOCK,
        """
        roles = [T.WSRole("load", warps_lo=0, warps_hi=1), T.WSRole("store", warps_lo=1, warps_hi=2)]
        steps = {
            "load": [T.WSSync.producer_acquire("s"), "in", T.WSSync.producer_commit("s")],
            "store": [T.WSSync.consumer_wait("s"), "out", T.WSSync.consumer_release("s")],
        }
        T.annotate_ws_schedule(T.WSSchedule(2, roles, [T.WSPipeline("s", [s], 1)], [T.WSScope(T.WSScope.ROOT, steps)]))
        T.copy(X, s, annotations={T.WSID: "in"})
        with T.ws_op("out"):
            T.copy(s, Y)
        """,
        "Y[:] = X",
    ),
    "async_copies": (
        ONE_BLOCK,
        """
        T.async_copy(X[0:8, :], s[0:8, :])
        row = 8 + tx // 8
        T.ptx_cp_async(T.access_ptr(s[row, tx % 8 * 4], "w"), T.access_ptr(X[row + 1, tx % 8 * 4], "r"), 4, row > 8)
        T.ptx_commit_group()
        T.ptx_wait_group(0)
        for i, j in T.Parallel(16, 32):
            Y[i, j] = s[15 - i, j]
        """,
        "S = np.zeros_like(X); S[:8] = X[:8]; S[9:15] = X[10:]; Y[:] = S[::-1]",
    ),
    "named_barrier_between_warp_groups": (
        "1, threads=256",
        """
        with T.ws(0):
            T.copy(X, s)
            T.named_barrier_arrive(5, 256)
        with T.ws(1):
            T.sync_threads(5, 256)
            for i, j in T.Parallel(16, 32):
                Y[i, j] = s[15 - i, j] + T.get_warp_group_idx()
        """,
        "Y[:] = X[::-1] + 1",
    ),
    "grid_sync": (
        "4, threads=32",
        """
        Y[bx, tx] = X[bx, tx]
        T.sync_grid()
        Y[4 + bx, tx] = Y[3 - bx, 31 - tx]
        """,
        "Y[:4] = X[:4]; Y[4:8] = X[3::-1, ::-1]",
    ),
}

# These need sm_90a.
HOPPER_CASES = {
    "producer_and_consumer": (
        "1, threads=256",
        """
        full = T.alloc_barrier([128, 128])
        with T.ws(1):
            T.dec_max_nreg(40)
            for k in T.serial(2):
                T.tma_copy(X[k * 8 : k * 8 + 8, :], s[k * 8 : k * 8 + 8, :], barrier=full[k])
                T.barrier_arrive(full[k])
        with T.ws(0):
            for k in T.serial(2):
                T.barrier_wait(full[k], 0)
            for i, j in T.Parallel(16, 32):
                s[i, j] += i
            T.tma_copy(s, Y)
            T.tma_store_wait()
        """,
        "Y[:] = X + np.arange(16)[:, None]",
    ),
    "numbered_barriers_and_a_copy_for_each_warp": (
        ONE_BLOCK,
        """
        T.create_list_of_mbarrier(1, 64)
        first = T.get_warp_idx() * 8
        T.tma_copy(X[first : first + 8, :], s[first : first + 8, :], barrier=T.get_mbarrier(1), leader_scope_threads=32)
        T.mbarrier_arrive(1)
        T.mbarrier_wait_parity(1, 0)
        for i, j in T.Parallel(16, 32):
            Y[i, j] = s[15 - i, j]
        """,
        "Y[:] = X[::-1]",
    ),
    "atomic_add_by_tma": (
        "3, threads=64",
        """
        T.copy(X, s)
        T.atomic_add(Y, s, use_tma=True)
        """,
        "Y[:] = 3 * X",
    ),
    "multicast": (
        "4, threads=64, cluster_dims=2",
        """
        for k in T.serial(2):
            T.copy_cluster(X[T.get_cluster_id() * 2 + k, :], s[0, :], cluster_mask=0b11)
            for j in T.Parallel(32):
                Y[bx * 2 + k, j] = s[0, j] + T.block_rank_in_cluster()
        """,
        "Y[:8] = X[[0, 1, 0, 1, 2, 3, 2, 3]] + np.array([0, 0, 1, 1] * 2)[:, None]",
    ),
    "copy_to_a_peer": (
        "2, threads=64, cluster_dims=2",
        """
        inbox = T.alloc_shared((8, 32), T.int32)
        landed = T.alloc_cluster_barrier(1)
        T.copy(X[bx * 8 : bx * 8 + 8, :], s[0:8, :])
        T.copy_cluster(s[0:8, :], inbox, dst_block=1 - bx, remote_barrier=landed)
        T.barrier_wait(landed, 0)
        T.copy(inbox, Y[bx * 8, 0])
        T.cluster_sync()
        """,
        "Y[:] = np.roll(X, 8, axis=0)",
    ),
}
