"""Small kernels for the tests of the package's host side."""

import tilewright as tilelang
import tilewright.language as T


@tilelang.jit(out_idx=-1)
def scaled(size, factor=2.0, block=32, dtype="float32"):
    @T.prim_func
    def scale(x: T.Tensor((size,), dtype), y: T.Tensor((size,), dtype)):
        with T.Kernel(T.ceildiv(size, block), threads=32) as index:
            for i in T.Parallel(block):
                y[index * block + i] = x[index * block + i] * factor

    return scale


@tilelang.jit
def add_rows(x, bias, scale: T.float32, has_bias=True):
    columns = T.const("columns")
    rows, pitch = T.dynamic("rows"), T.dynamic("pitch")
    x: T.StridedTensor((rows, columns), (pitch, 1), T.float32)
    bias: T.Tensor((columns,), T.float32)
    y = T.empty((rows, columns), T.float32)
    with T.Kernel(rows, threads=32) as row:
        for i in T.Parallel(columns):
            y[row, i] = x[row, i] * scale + (bias[i] if has_bias else 0)
    return y


@tilelang.jit(out_idx=[1, 2])
def differences():
    count = T.dynamic("count")

    @T.prim_func
    def lengths(
        starts: T.Tensor((count + 1,), "int32"), each: T.Tensor((count,), "int32"), ends: T.Tensor((count,), "int32")
    ):
        with T.Kernel(count, threads=32) as index:
            if T.get_thread_binding() == 0:
                each[index] = starts[index + 1] - starts[index]
                ends[index] = starts[index + 1]

    return lengths


@tilelang.jit
def add_to(size):
    @T.prim_func
    def add(x: T.Tensor((size,), "int32"), amount: T.int32):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(size):
                x[i] += amount

    return add


@tilelang.jit
def copy_from_pointers():
    @T.prim_func
    def move(source: T.ptr, target: T.ptr, count: T.int32):
        a = T.make_tensor(source, (count,), "int32")
        b = T.make_tensor(target, (count,), "int32")
        with T.Kernel(T.ceildiv(count, 32), threads=32) as index:
            for i in T.Parallel(32):
                b[index * 32 + i] = a[index * 32 + i]

    return move


@tilelang.jit
def matmul(a, b, tile=64, stages=2, dtype=T.float16):
    n, k = T.const("n, k")
    m = T.dynamic("m")
    a: T.Tensor((m, k), dtype)
    b: T.Tensor((k, n), dtype)
    c = T.empty((m, n), dtype)
    with T.Kernel(T.ceildiv(n, tile), T.ceildiv(m, tile), threads=128) as (column, row):
        left = T.alloc_shared((tile, 64), dtype)
        right = T.alloc_shared((64, tile), dtype)
        total = T.alloc_fragment((tile, tile), T.float32)
        T.clear(total)
        for step in T.Pipelined(T.ceildiv(k, 64), num_stages=stages):
            T.copy(a[row * tile, step * 64], left)
            T.copy(b[step * 64, column * tile], right)
            T.gemm(left, right, total)
        T.copy(total, c[row * tile, column * tile])
    return c


@tilelang.jit(out_idx=-1)
def rotate(blocks):
    """Each block reads what its neighbour wrote, after a barrier of the whole grid."""

    @T.prim_func
    def rotated(notes: T.Tensor((blocks,), "int32"), heard: T.Tensor((blocks,), "int32")):
        with T.Kernel(blocks, threads=32) as index:
            if T.get_thread_binding() == 0:
                notes[index] = index
            T.sync_grid()
            if T.get_thread_binding() == 0:
                heard[index] = notes[(index + 1) % blocks]

    return rotated


@tilelang.jit(out_idx=-1)
def cluster_ranks(blocks, size):
    @T.prim_func
    def ranks(found: T.Tensor((blocks,), "int32")):
        with T.ClusterKernel(blocks, threads=32, cluster_dims=size) as index:
            if T.get_thread_binding() == 0:
                found[index] = T.block_rank_in_cluster()

    return ranks
