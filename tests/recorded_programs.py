"""Kernels whose values are known only when they run, and programs that call them."""

GATHER = """\
import tilelang
import tilelang.language as T

THREADS = 32


@tilelang.jit(out_idx=[-1])
def gather(width, gain=1.0, has_bias=False, rows_per_block=1):
    rows, picks, stride = T.dynamic("rows"), T.dynamic("picks"), T.dynamic("stride")

    @T.prim_func
    def main(
        table: T.StridedTensor((rows, width), (stride, 1), "float32"),
        index: T.Tensor((picks,), "int32"),
        bias: T.Tensor((width,), "float32"),
        shift: T.float32,
        out: T.Tensor((picks, width), "float32"),
    ):
        with T.Kernel(T.ceildiv(picks, rows_per_block), threads=THREADS) as block:
            for i, j in T.Parallel(rows_per_block, width):
                row = block * rows_per_block + i
                if row < picks:
                    if has_bias:
                        out[row, j] = table[index[row], j] * gain + bias[j] + shift
                    else:
                        out[row, j] = table[index[row], j] * gain + shift

    return main
"""

# Nothing in it can be evaluated without running it.
CALLS_GATHER = """\
import json
import sys

import numpy as np

from kernels import gather


def lookup(width, picks, rows_per_block=2):
    table = np.arange(5 * 2 * width, dtype=np.float32).reshape(5, 2 * width)[:, :width]
    kernel = gather(width, gain=2.0, rows_per_block=rows_per_block)
    return kernel(table, np.array(picks, np.int32), None, 0.5)


if __name__ == "__main__":
    for text in sys.argv[1:]:
        print(lookup(*json.loads(text))[:, 0].tolist())
"""

EAGER = """\
import tilelang
import tilelang.language as T


@tilelang.jit
def add(A, B, block=32):
    N = T.const("N")
    A: T.Tensor((N,), "float32")
    B: T.Tensor((N,), "float32")
    C = T.empty((N,), "float32")
    with T.Kernel(T.ceildiv(N, block), threads=32) as bx:
        for i in T.Parallel(block):
            C[bx * block + i] = A[bx * block + i] + B[bx * block + i]
    return C
"""

FILL_BODY = """\
    @T.prim_func
    def main(out: T.Tensor((size,), "int32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(size):
                out[i] = value

    return main
"""

IMPORTS = """\
import os
import sys

import numpy as np
import tilelang
import tilelang.language as T

"""
