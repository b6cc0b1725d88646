"""Casts from packed elements, by each road that they take into registers."""

import tilelang
import tilelang.language as T


@tilelang.jit(out_idx=[1])
def convert(source, result, road="direct", M=8, N=256):
    @T.prim_func
    def main(X: T.Tensor((M, N), source), Y: T.Tensor((M, N), result)):
        with T.Kernel(T.ceildiv(N, 128), threads=32) as x:
            if road == "direct":
                T.copy(X[0, x * 128], Y[:, x * 128 : x * 128 + 128])
            elif road == "local":
                own = T.alloc_local((8,), source)
                for row in T.serial(M // 2):
                    i, j = row * 2 + T.get_thread_binding() // 16, x * 128 + T.get_thread_binding() % 16 * 8
                    T.copy(X[i, j : j + 8], own)
                    for k in T.serial(8):
                        Y[i, j + k] = own[k]
            else:
                held = (T.alloc_shared if road == "shared" else T.alloc_fragment)((M, 128), source)
                if road == "one by one":
                    for i, j in T.Parallel(M, 128):
                        held[i, j] = X[i, x * 128 + j]
                else:
                    T.copy(X[0, x * 128], held)
                for i, j in T.Parallel(M, 128):
                    Y[i, x * 128 + j] = held[i, j]

    return main


def float4_by_hand(code):
    """e2m1 without its subnormal, as float16."""
    code = T.cast(code, T.uint16)
    bits = (code & 8) << 12 | ((code & 7) << 9) + (14 << 10)
    return T.reinterpret(T.cast(T.if_then_else(code == 0, 0, bits), T.uint16), T.float16)


DECODERS = {
    "unsigned": lambda code: code,
    "zero point": lambda code: T.cast(code, T.int32) - 8,
    "squares": lambda code: T.cast(code, T.int32) * T.cast(code, T.int32) - 100,
    "float4": float4_by_hand,
}


@tilelang.jit(out_idx=[1])
def decode(storage, decoder, result, M=8, N=256):
    count = T.dtype(storage).bits // 4

    @T.prim_func
    def main(X: T.Tensor((M, N // count), storage), Y: T.Tensor((M, N), result)):
        with T.Kernel(1, threads=32):
            for i, j in T.Parallel(M, N):
                Y[i, j] = DECODERS[decoder](X[i, j // count] >> T.cast(j % count * 4, storage) & 15)

    return main


@tilelang.jit(out_idx=[2])
def weights_in_registers(source, K=128):
    @T.prim_func
    def main(W: T.Tensor((64, K), source), X: T.Tensor((32, K), T.float16), Y: T.Tensor((64, 32), T.float32)):
        with T.Kernel(1, threads=128):
            packed = T.alloc_shared((64, 64), source)
            x = T.alloc_shared((32, 64), T.float16)
            w = T.alloc_fragment((64, 64), T.float16)
            y = T.alloc_fragment((64, 32), T.float32)
            T.clear(y)
            for k in T.Pipelined(K // 64, num_stages=2):
                T.copy(W[0, k * 64], packed)
                T.copy(X[0, k * 64], x)
                T.copy(packed, w)
                T.gemm(w, x, y, transpose_B=True)
            T.copy(y, Y)

    return main


@tilelang.jit(out_idx=[1])
def half_written(N=128):
    """Words of the fragment are partly unwritten, and only the written bytes are stored."""

    @T.prim_func
    def main(X: T.Tensor((4, N), T.float8_e4m3fn), Y: T.Tensor((4, N - 3), T.float16)):
        with T.Kernel(1, threads=32):
            held = T.alloc_fragment((4, N), T.float8_e4m3fn)
            for i, j in T.Parallel(4, N):
                if j < N - 3:
                    held[i, j] = X[i, j]
            for i, j in T.Parallel(4, N):
                Y[i, j] = held[i, j]

    return main
