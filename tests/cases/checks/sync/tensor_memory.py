"""Gemms into tensor memory, its overlays and its lanes, in one block and in a pair."""

import tilelang
import tilelang.language as T

# <typecheck> target=sm_100a


@T.macro
def operands(X, rows=128):
    a = T.alloc_shared((128, 64), T.float16)
    b = T.alloc_shared((rows, 64), T.float16)
    T.copy(X[0:128, :], a)
    T.copy(X[0:rows, :], b)
    return a, b


@tilelang.jit
def not_awaited(X):
    X: T.Tensor((128, 64), T.float16)
    Y = T.empty((128, 128), T.float32)
    with T.Kernel(1, threads=128):
        a, b = operands(X)
        total = T.alloc_tmem((128, 128), T.float32)
        part = T.alloc_fragment((128, 128), T.float32)
        done = T.alloc_barrier(1)
        T.tcgen05_gemm(a, b, total, transpose_B=True, mbar=done, clear_accum=True)
        T.copy(total, part)  # expect: missing-barrier error
        T.copy(part, Y)
    return Y


@tilelang.jit
def arrives_before_the_last_gemm(X):
    X: T.Tensor((128, 64), T.float16)
    Y = T.empty((128, 128), T.float32)
    with T.Kernel(1, threads=128):
        a, b = operands(X)
        total = T.alloc_tmem((128, 128), T.float32)
        part = T.alloc_fragment((128, 128), T.float32)
        done = T.alloc_barrier(1)
        T.tcgen05_gemm(a, b, total, transpose_B=True, mbar=done, clear_accum=True)
        T.tcgen05_gemm(b, a, total, transpose_B=True, mbar=None)
        T.mbarrier_wait_parity(done, 0)
        T.copy(total, part)  # expect: missing-barrier error
        T.copy(part, Y)
    return Y


@tilelang.jit
def a_later_arrival_covers_earlier_gemms(X):
    X: T.Tensor((128, 64), T.float16)
    Y = T.empty((128, 128), T.float32)
    with T.Kernel(1, threads=128):
        a, b = operands(X)
        total = T.alloc_tmem((128, 128), T.float32)
        part = T.alloc_fragment((128, 128), T.float32)
        done = T.alloc_barrier([1, 4])
        T.tcgen05_gemm(a, b, total, transpose_B=True, mbar=done[0], clear_accum=True)
        T.tcgen05_mma_arrive(done[1])
        T.mbarrier_wait_parity(done[1], 0)
        T.copy(total, part)
        T.copy(part, Y)
    return Y


@tilelang.jit
def a_plain_arrival_does_not_wait_for_the_gemm(X):
    X: T.Tensor((128, 64), T.float16)
    Y = T.empty((128, 128), T.float32)
    with T.Kernel(1, threads=160):
        a, b = operands(X)
        total = T.alloc_tmem((128, 128), T.float32)
        part = T.alloc_fragment((128, 128), T.float32)
        done = T.alloc_barrier(32)
        if T.get_thread_binding() >= 128:
            T.tcgen05_gemm(a, b, total, transpose_B=True, mbar=None, clear_accum=True)
            T.mbarrier_arrive(done)
        else:
            T.mbarrier_wait_parity(done, 0)
            T.copy(total, part)  # expect: missing-barrier error
            T.copy(part, Y)
    return Y


@tilelang.jit
def counts_the_issuing_warp(X):
    X: T.Tensor((128, 64), T.float16)
    Y = T.empty((128, 128), T.float32)
    with T.Kernel(1, threads=128):
        a, b = operands(X)
        total = T.alloc_tmem((128, 128), T.float32)
        part = T.alloc_fragment((128, 128), T.float32)
        done = T.alloc_barrier(32)  # expect: barrier-count error
        if T.get_thread_binding() < 32:
            T.tcgen05_gemm(a, b, total, transpose_B=True, mbar=done, clear_accum=True)
        T.mbarrier_wait_parity(done, 0)
        T.copy(total, part)
        T.copy(part, Y)
    return Y


@tilelang.jit
def not_cleared(X):
    X: T.Tensor((128, 64), T.float16)
    Y = T.empty((128, 128), T.float32)
    with T.Kernel(1, threads=128):
        a, b = operands(X)
        total = T.alloc_tmem((128, 128), T.float32)
        part = T.alloc_fragment((128, 128), T.float32)
        done = T.alloc_barrier(1)
        T.tcgen05_gemm(a, b, total, transpose_B=True, mbar=done)  # expect: uninitialized-read
        T.mbarrier_wait_parity(done, 0)
        T.copy(total, part)
        T.copy(part, Y)
    return Y


@tilelang.jit
def arrives_in_one_block(X):
    X: T.Tensor((128, 64), T.float16)
    Y = T.empty((2, 128, 128), T.float32)
    with T.ClusterKernel(2, threads=128, cluster_dims=2) as block:
        a, b = operands(X, 64)
        total = T.alloc_tmem((128, 128), T.float32)
        part = T.alloc_fragment((128, 128), T.float32)
        done = T.alloc_barrier(4)  # expect: barrier-count error
        T.cluster_sync()
        if block == 0:
            T.tcgen05_gemm(a, b, total, transpose_B=True, mbar=None, clear_accum=True, use_2cta=True)
            T.tcgen05_mma_arrive(done)
        T.mbarrier_wait_parity(done, 0)
        T.copy(total, part)
        T.copy(part, Y[block, :, :])
    return Y


@tilelang.jit
def counts_one_block(X):
    X: T.Tensor((128, 64), T.float16)
    Y = T.empty((2, 128, 128), T.float32)
    with T.ClusterKernel(2, threads=128, cluster_dims=2) as block:
        a, b = operands(X, 64)
        total = T.alloc_tmem((128, 128), T.float32)
        part = T.alloc_fragment((128, 128), T.float32)
        loaded = T.alloc_cluster_barrier(128)  # expect: barrier-count error
        done = T.alloc_barrier(1)
        T.mbarrier_arrive(loaded, 0)
        if block == 0:
            T.mbarrier_wait_parity(loaded, 0)
            T.tcgen05_gemm(a, b, total, transpose_B=True, mbar=done, clear_accum=True, use_2cta=True)
        T.mbarrier_wait_parity(done, 0)
        T.copy(total, part)
        T.copy(part, Y[block, :, :])
    return Y


@tilelang.jit
def ignores_the_other_block(X):
    X: T.Tensor((128, 64), T.float16)
    Y = T.empty((2, 128, 128), T.float32)
    with T.ClusterKernel(2, threads=128, cluster_dims=2) as block:
        a, b = operands(X, 64)
        total = T.alloc_tmem((128, 128), T.float32)
        part = T.alloc_fragment((128, 128), T.float32)
        done = T.alloc_barrier(1)
        if block == 0:
            T.tcgen05_gemm(a, b, total, False, True, mbar=done, clear_accum=True, use_2cta=True)  # expect: missing-barrier
        T.mbarrier_wait_parity(done, 0)
        T.copy(total, part)
        T.copy(part, Y[block, :, :])
    return Y


@tilelang.jit
def overlay_on_the_result(X):
    X: T.Tensor((128, 64), T.float32)
    Y = T.empty((2, 128, 64), T.float32)
    with T.Kernel(1, threads=128):
        both = T.alloc_tmem((128, 128), T.float32)
        narrow = T.alloc_tmem((128, 64), T.float16, alias=both, col_offset=48)
        wide = T.alloc_fragment((128, 64), T.float32)
        half = T.alloc_fragment((128, 64), T.float16)
        T.copy(X, wide)
        T.copy(wide, both[:, 0:64])
        T.copy(wide, half)
        T.copy(half, narrow)  # expect: tmem-overlap error
        T.copy(narrow, half)
        T.copy(half, Y[0, :, :])
        T.copy(both[:, 0:64], wide)
        T.copy(wide, Y[1, :, :])
    return Y


@tilelang.jit
def overlay_in_turns(X):
    X: T.Tensor((40, 128, 64), T.float32)
    Y = T.empty((40, 128, 64), T.float16)
    with T.Kernel(1, threads=128):
        slots = T.alloc_tmem((2, 128, 64), T.float32)
        narrow = T.view(slots, (2, 128, 128), T.float16)
        wide = T.alloc_fragment((128, 64), T.float32)
        half = T.alloc_fragment((128, 64), T.float16)
        for step in T.serial(41):
            if step < 40:
                T.copy(X[step, :, :], wide)
                T.copy(wide, slots[step % 2, :, :])
            if step > 0:
                T.copy(slots[(step - 1) % 2, :, :], wide)
                T.copy(wide, half)
                T.copy(half, narrow[(step - 1) % 2, :, 0:64])
                T.copy(narrow[(step - 1) % 2, :, 0:64], half)
                T.copy(half, Y[step - 1, :, :])
    return Y


@tilelang.jit
def two_readings_of_the_same_bits(X):
    X: T.Tensor((128, 64), T.float32)
    Y = T.empty((128, 64), T.float32)
    with T.Kernel(1, threads=128):
        numbers = T.alloc_tmem((128, 64), T.float32)
        bits = T.view(numbers, (128, 64), T.int32)
        wide = T.alloc_fragment((128, 64), T.float32)
        words = T.alloc_fragment((128, 64), T.int32)
        T.copy(X, wide)
        T.copy(wide, numbers)
        T.copy(bits, words)
        for i, j in T.Parallel(128, 64):
            words[i, j] &= 0x7FFFFFFF
        T.copy(words, bits)
        T.copy(numbers, wide)
        T.copy(wide, Y)
    return Y


@tilelang.jit
def two_warps_read_a_tile(X):
    X: T.Tensor((128, 64), T.float16)
    Y = T.empty((128, 32), T.float32)
    with T.Kernel(1, threads=128):
        a, b = operands(X, 32)
        total = T.alloc_tmem((128, 32), T.float32)
        part = T.alloc_fragment((128, 32), T.float32)
        done = T.alloc_barrier(1)
        if T.get_thread_binding() < 64:
            T.tcgen05_gemm(a, b, total, transpose_B=True, mbar=done, clear_accum=True)
        else:
            T.mbarrier_wait_parity(done, 0)
            T.copy(total, part)  # expect: tmem-lanes error
            T.copy(part, Y)
    return Y


@tilelang.jit
def both_blocks_reach_the_gemm(X: T.Tensor((128, 64), T.float16)):
    Y = T.empty((2, 128, 128), T.float32)
    with T.ClusterKernel(2, threads=128, cluster_dims=2) as block:
        a, b = operands(X, 64)
        total = T.alloc_tmem((128, 128), T.float32)
        done = T.alloc_barrier(1)
        T.clear(total)
        T.cluster_sync()
        T.tcgen05_gemm(a, b, total, transpose_B=True, mbar=done, use_2cta=True)
        T.mbarrier_wait_parity(done, 0)
        T.copy(total, Y[block, :, :])
    return Y


@tilelang.jit
def not_cleared_in_a_pair(X: T.Tensor((128, 64), T.float16)):
    Y = T.empty((2, 128, 128), T.float32)
    with T.ClusterKernel(2, threads=128, cluster_dims=2) as block:
        a, b = operands(X, 64)
        total = T.alloc_tmem((128, 128), T.float32)
        done = T.alloc_barrier(1)
        if block == 0:
            T.clear(total)
        T.cluster_sync()
        T.tcgen05_gemm(a, b, total, transpose_B=True, mbar=done, use_2cta=True)  # expect: uninitialized-read
        T.mbarrier_wait_parity(done, 0)
        T.copy(total, Y[block, :, :])
    return Y


@tilelang.jit
def not_cleared_in_a_role(X: T.Tensor((128, 64), T.float16)):
    Y = T.empty((128, 128), T.float32)
    with T.Kernel(1, threads=160):
        a, b = operands(X)
        total = T.alloc_tmem((128, 128), T.float32)
        done = T.alloc_barrier(1)
        if T.get_thread_binding() >= 128:
            for step in T.serial(2):
                T.tcgen05_gemm(a, b, total, False, True, clear_accum=step == 2)  # expect: uninitialized-read
            T.tcgen05_mma_arrive(done)
        else:
            T.mbarrier_wait_parity(done, 0)
            T.copy(total, Y)
    return Y


@tilelang.jit
def overlay_beside_what_was_written(X: T.Tensor((128, 64), T.float32)):
    Y = T.empty((2, 128, 64), T.float32)
    with T.Kernel(1, threads=128):
        both = T.alloc_tmem((128, 128), T.float32)
        left = T.alloc_tmem((128, 64), T.float32, alias=both, col_offset=0)
        right = T.alloc_tmem((128, 64), T.float32, alias=both, col_offset=64)
        T.copy(X, both[:, 0:64])
        T.copy(left, Y[0, :, :])
        T.copy(right, Y[1, :, :])  # expect: uninitialized-read
    return Y


@tilelang.jit
def gathers_bytes_that_are_expected(X: T.Tensor((128, 64), T.float16)):
    Y = T.empty((4, 64), T.float16)
    with T.Kernel(1, threads=128):
        rows = T.alloc_shared((4, 64), T.float16)
        loaded = T.alloc_barrier(1)
        if T.shuffle_elect(128):
            T.mbarrier_expect_tx(loaded, 512)
            T.tma_gather4(X, rows, 0, [3, 1, 4, 1], barrier=loaded)
            T.mbarrier_arrive(loaded)
        T.mbarrier_wait_parity(loaded, 0)
        T.copy(rows, Y)
    return Y


@tilelang.jit
def gathers_bytes_that_are_not_expected(X: T.Tensor((128, 64), T.float16)):
    Y = T.empty((4, 64), T.float16)
    with T.Kernel(1, threads=128):
        rows = T.alloc_shared((4, 64), T.float16)
        loaded = T.alloc_barrier(1)
        if T.shuffle_elect(128):
            T.tma_gather4(X, rows, 0, [3, 1, 4, 1], barrier=loaded)  # expect: barrier-count error
            T.mbarrier_arrive(loaded)
        T.mbarrier_wait_parity(loaded, 0)
        T.copy(rows, Y)
    return Y
