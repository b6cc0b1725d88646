"""Kernels with each kind of parameter that an export passes."""

import tilelang
import tilelang.language as T


@tilelang.jit(out_idx=[2])
def accumulate():
    rows, pitch = T.dynamic("rows"), T.dynamic("pitch")

    @T.prim_func
    def main(
        X: T.StridedTensor((rows, 64), (pitch, 1), T.float32),
        Total: T.Tensor((rows, 64), T.float32),
        Pairs: T.Tensor((rows * 2, 64), T.float32),
        scale: T.float32,
        shift: T.int32,
    ):
        with T.Kernel(rows, threads=64) as row:
            for j in T.Parallel(64):
                Total[row, j] += X[row, j] * scale + shift
                Pairs[row * 2, j] = X[row, j]
                Pairs[row * 2 + 1, j] = -X[row, j]

    return main


@tilelang.jit(out_idx=[1])
def größe():
    @T.prim_func
    def main(int: T.Tensor((32,), T.int32), 输出: T.Tensor((32,), T.int32), stream: T.int32, stream_: T.int32):
        with T.Kernel(1, threads=32):
            for j in T.Parallel(32):
                输出[j] = int[j] + stream - stream_  # */ ends no comment, and this joins no lines: \

    return main
