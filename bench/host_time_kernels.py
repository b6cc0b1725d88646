"""Kernels so small that a call's time is the host's."""

import tilelang
import tilelang.language as T


def make_add(rows):
    @T.prim_func
    def add(
        x: T.Tensor((rows, 128), T.float32), y: T.Tensor((rows, 128), T.float32), z: T.Tensor((rows, 128), T.float32)
    ):
        with T.Kernel(rows, threads=128) as row:
            for i in T.Parallel(128):
                z[row, i] = x[row, i] + y[row, i]

    return add


@tilelang.jit
def add(rows):
    return make_add(rows)


@tilelang.jit(out_idx=-1)
def add_returning():
    return make_add(T.dynamic("rows"))


@tilelang.jit
def add_eager(x, y):
    rows = T.const("rows")
    x: T.Tensor((rows, 128), T.float32)
    y: T.Tensor((rows, 128), T.float32)
    z = T.empty((rows, 128), T.float32)
    with T.Kernel(rows, threads=128) as row:
        for i in T.Parallel(128):
            z[row, i] = x[row, i] + y[row, i]
    return z


@tilelang.jit(out_idx=-1)
def matmul(size):
    shape = (size, size)

    @T.prim_func
    def product(a: T.Tensor(shape, T.float16), b: T.Tensor(shape, T.float16), c: T.Tensor(shape, T.float16)):
        with T.Kernel(size // 64, size // 64, threads=128) as (column, row):
            left = T.alloc_shared((64, 64), T.float16)
            right = T.alloc_shared((64, 64), T.float16)
            total = T.alloc_fragment((64, 64), T.float32)
            T.clear(total)
            for step in T.Pipelined(size // 64, num_stages=2):
                T.copy(a[row * 64, step * 64], left)
                T.copy(b[step * 64, column * 64], right)
                T.gemm(left, right, total)
            T.copy(total, c[row * 64, column * 64])

    return product
