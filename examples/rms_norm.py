"""Y = X / sqrt(mean(X^2) + epsilon) * Weight along each row, in the factory style, for any number of rows."""

import tilelang
import tilelang.language as T


@tilelang.jit(out_idx=[2])
def rms_norm(width=8192, rows=1, threads=256, epsilon=1e-6, dtype=T.float16):
    tokens = T.dynamic("tokens")

    @T.prim_func
    def main(
        X: T.Tensor((tokens, width), dtype),
        Weight: T.Tensor((width,), dtype),
        Y: T.Tensor((tokens, width), dtype),
    ):
        with T.Kernel(T.ceildiv(tokens, rows), threads=threads) as block:
            x = T.alloc_fragment((rows, width), T.float32)
            squares = T.alloc_fragment((rows, width), T.float32)
            scale = T.alloc_fragment((rows,), T.float32)

            T.copy(X[block * rows, 0], x)
            for i, j in T.Parallel(rows, width):
                squares[i, j] = x[i, j] * x[i, j]
            T.reduce_sum(squares, scale, dim=1)
            for i in T.Parallel(rows):
                scale[i] = T.rsqrt(scale[i] / width + epsilon)
            for i, j in T.Parallel(rows, width):
                Y[block * rows + i, j] = x[i, j] * scale[i] * Weight[j]

    return main
