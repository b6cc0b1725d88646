"""Kernels whose accesses may change places only if no two tensors overlap."""

import tilelang.language as T

Halves = T.Tensor((128, 128), T.float16)
Floats = T.Tensor((128, 128), T.float32)


def added_then_read(overlap=False):
    @T.prim_func
    def main(A: Halves, Sum: Floats, Seen: Floats, Out: Floats):
        with T.Kernel(1, threads=128):
            if overlap:
                T.annotate_restrict_buffers(Sum, Seen)  # tl: ignore[restrict-removed] they may overlap
            a = T.alloc_shared((128, 128), T.float16)
            c = T.alloc_fragment((128, 128), T.float32)
            T.copy(A, a)
            T.gemm(a, a, c, clear_accum=True)
            for i, j in T.Parallel(128, 128):
                T.atomic_add(Sum[i, j], c[i, j])
            T.sync_threads()
            T.copy(Seen, Out)

    return main


def read_then_cleared(overlap=False):
    @T.prim_func
    def main(A: Halves, Bias: Floats, Cleared: Floats, Out: Floats):
        with T.Kernel(1, threads=128):
            if overlap:
                T.annotate_restrict_buffers(Bias, Cleared)  # tl: ignore[restrict-removed] they may overlap
            a = T.alloc_shared((128, 128), T.float16)
            c = T.alloc_fragment((128, 128), T.float32)
            T.copy(A, a)
            for _ in T.serial(2):
                for i, j in T.Parallel(128, 128):
                    c[i, j] = Bias[i, j]
                for i, j in T.Parallel(128, 128):
                    Cleared[i, j] = 0
                T.gemm(a, a, c)
                T.copy(c, Out)

    return main
