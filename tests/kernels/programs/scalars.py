import tilelang
import tilelang.language as T
from tilelang import quantize
from tvm import tirx

LANES = 32


@tilelang.jit
def each(X, dtype, result, f):
    """Applies `f` to each element and its neighbour."""
    N = T.const("N")
    X: T.Tensor((N,), dtype)
    Y = T.empty((N,), result)
    with T.Kernel(1, threads=64):
        for i in T.Parallel(N):
            Y[i] = FUNCTIONS[f](X[i], X[(i + 1) % N])
    return Y


def through(dtype):
    return lambda x, y: T.cast(T.cast(x, dtype), "float32")


FUNCTIONS = {
    "fp4": through("float4_e2m1fn"),
    "e8m0": through("float8_e8m0fnu"),
    "tf32": through("tfloat32"),
    "tf32_even": lambda x, y: T.cast(x, "tfloat32", round="rn", sat=False),
    "int4": lambda x, y: T.cast(x, "int4") + T.cast(y, "uint4") * 100,
    "bits": lambda x, y: T.popcount(x) + 100 * T.clz(x) + 10000 * T.__ffs(x),
    "fns": lambda x, y: T.cast(T.__fns(x, 3, 2), "int32"),
    "gap": lambda x, y: T.ieee_fdiv(x, y, "ru") - T.ieee_fdiv(x, y, "rd"),
    "toward_zero": lambda x, y: T.ieee_mul(x, y, "rz"),
    "next": lambda x, y: T.nextafter(x, y),
    "symmetric": lambda x, y: T.clamp_symmetric(x, 0.5),
    "mixed": lambda x, y: T.hypot(x, y) + T.ldexp(T.exp10(x), 2) + T.fma(x, y, x) + T.pow(y, 0) + T.sin(T.exp(x)),
    "classes": lambda x, y: (
        x * 0
        + sum(
            isinstance(value, kind) << place
            for place, (value, kind) in enumerate(
                [(x, tirx.PrimExpr), (3, tirx.PrimExpr), (tirx.const(3), tirx.IntImm), (x + y, (int, tirx.BufferLoad))]
            )
        )
    ),
    "quantize": lambda x, y: (
        quantize._tir_packed_int_to_int_convert("int", 32)(4, x, y & 7, "int32")
        + 100 * quantize._tir_packed_to_signed_convert("int", 32)(2, x, 1, "int32")
    ),
    "unsigned": lambda x, y: -1000 / (T.cast(x, "uint8") | 1),
    "sign": lambda x, y: T.copysign(x, y),
    "tirx": lambda x, y: tirx.Select(tirx.all(x > 0, y > 0), tirx.Div(x, tirx.const(7, "int32")), tirx.Mod(x, 5)),
}


@tilelang.jit
def warp(X):
    X: T.Tensor((64,), T.int32)
    Y = T.empty((12, 64), T.int32)
    with T.Kernel(1, threads=64):
        t = T.get_thread_binding()
        x = X[t]
        Y[0, t] = T.ballot(x > 4)
        Y[1, t] = T.any_sync(x == 7) + 2 * T.all_sync(x < 9)
        Y[2, t] = T.match_any_sync(x)
        Y[3, t] = T.match_all_sync(t // 32)
        Y[4, t] = T.syncthreads_count(x > 4) + 100 * T.syncthreads_or(t == 40) + 1000 * T.syncthreads_and(t < 63)
        Y[5, t] = T.get_lane_idx() + 100 * T.get_warp_idx() + 1000 * T.get_warp_group_idx(8, 2)
        Y[6, t] = T.shfl_xor(x, 1) if T.get_warp_idx() == 0 else T.shfl_down(x, 1, width=8)
        Y[7, t] = -1
        if t % 32 < 16:
            Y[7, t] = T.shfl_sync(x, 3, mask=0xFFFF) + T.ballot_sync(t % 2 == 0, 0xFFFF)
            T.sync_warp(0xFFFF)
        left = T.alloc_var(T.int32, x)
        trips = T.alloc_var(T.int32, 0)
        while T.any_sync(left > 0) != 0:
            left -= 1
            trips += 1
        Y[8, t] = trips
        Y[9, t] = T.warp_reduce_sum(x)
        Y[10, t] = T.any_of(X[2:6]) + 2 * T.all_of(X)
        Y[11, t] = T.shfl_up(x, 2, width=4)
    return Y


@tilelang.jit
def all_reduce(X, axis):
    rows, columns = T.const("rows, columns")
    X: T.Tensor((rows, columns), T.float32)
    Y = T.empty((rows, columns), T.float32)
    with T.Kernel(1, threads=(columns, rows)):
        column, row = T.get_thread_binding(0), T.get_thread_binding(1)
        total = T.alloc_local((1,), T.float32)
        with T.attr(
            T.comm_reducer(lambda a, b: a + b, [T.float32(0)]),
            "reduce_scope",
            T.reinterpret(T.uint64(0), dtype="handle"),
        ):
            T.evaluate(
                T.tvm_thread_allreduce(T.uint32(1), X[row, column], True, total[0], (row, column)[axis], dtype="handle")
            )
        Y[row, column] = total[0]
    return Y


@tilelang.jit
def random(X):
    X: T.Tensor((1,), T.int64)
    Words = T.empty((LANES, 6), T.uint32)
    Floats = T.empty((LANES, 3), T.float32)
    with T.Kernel(1, threads=LANES):
        t = T.get_thread_binding()
        T.rng_init(X[0])
        for k in T.serial(6):
            Words[t, k] = T.rng_rand()
        T.rng_init(X[0], t, 1)
        Floats[t, 0] = T.rng_rand_float()
        Floats[t, 1] = T.rng_rand_float(dist="normal")
        Floats[t, 2] = T.rng_rand_float(dist="normal")
    return Words, Floats


@tilelang.jit
def random_with_state(X, generator):
    X: T.Tensor((2,), T.int64)
    Words = T.empty((2, 2), T.uint32)
    Floats = T.empty((2, 5), T.float64)
    with T.Kernel(1, threads=2):
        t = T.get_thread_binding()
        T.rng_init(X[t], 1000003, 77, generator=generator)
        for k in T.serial(2):
            Words[t, k] = T.rng_rand()
        Floats[t, 0] = T.rng_rand_float()
        Floats[t, 1] = T.rng_rand_float(bit=64)
        Floats[t, 2] = T.if_then_else(t < 0, T.rng_rand_float(), T.rng_rand_float(dist="normal"))
        Floats[t, 3] = T.rng_rand_float(dist="normal")
        Floats[t, 4] = T.rng_rand_float(bit=64, dist="normal")
    return Words, Floats


@tilelang.jit
def vectors(X):
    X: T.Tensor((LANES, 8), T.float16)
    Y = T.empty((7, LANES, 8), T.float16)
    with T.Kernel(1, threads=LANES):
        t = T.get_thread_binding()
        Y[0, t, :] = -X[t, :] * T.Broadcast(T.float16(2), 8)
        T.stg128(Y[1, t, 0], T.ldg128(X[t, 0], t % 2 == 0))
        pairs = T.alloc_local((4,), T.float16x2)
        flat = T.view(pairs, (8,), T.float16)
        for k in T.unroll(4):
            pair = T.float16x2(X[t, 2 * k + 1], X[t, 2 * k])
            pairs[k] = T.max2(T.abs2(pair), T.float16x2(1, 2))
        T.copy(flat, Y[2, t, :])
        Y[3, t, T.Ramp(7, -1, 8)] = X[t, T.Ramp(0, 1, 8)].astype("float32x8") + 1
        Y[4, t, :] = T.reinterpret(T.reinterpret(X[t, :], "uint32x4") >> 16, "float16x8")
        T.copy(X[t, :], flat)
        before = flat[0:4]
        flat[0:4] = flat[4:8]
        flat[4:8] = before
        Y[5, t, :] = T.Shuffle([flat[0:8]], [0, 1, 2, 3, 4, 5, 6, 6])
        total = T.alloc_var("float16x8")
        for k in T.serial(3):
            total += X[(t + k) % LANES, :]
        Y[6, t, :] = total
    return Y


@tilelang.jit
def dot(A, B):
    A: T.Tensor((LANES, 8), T.int8)
    B: T.Tensor((8,), T.int8)
    C = T.empty((LANES,), T.int32)
    with T.Kernel(1, threads=LANES):
        t = T.get_thread_binding()
        total = T.alloc_local((1,), T.int32)
        T.clear(total)
        for k in T.serial(2):
            T.dp4a(A[t, 4 * k], B[4 * k], total[0])
        C[t] = total[0]
    return C


@tilelang.jit
def pack(X, dtype, way):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), T.float32)
    Y = T.empty((M, N), dtype)
    with T.Kernel(T.ceildiv(N, 32), threads=64) as b:
        held = T.alloc_fragment((M, 32), T.float32)
        shared = T.alloc_shared((M, 32), dtype)
        t = T.get_thread_binding()
        if way == "parallel":
            for i, j in T.Parallel(M, 32):
                Y[i, b * 32 + j] = X[i, b * 32 + j]
        elif way == "serial":
            for j in T.vectorized(4):
                Y[t // 8, b * 32 + t % 8 * 4 + j] = X[t // 8, b * 32 + t % 8 * 4 + j]
        elif way == "read back":
            for i, j in T.Parallel(M, 32):
                Y[i, b * 32 + j] = X[i, b * 32 + j] - 1
                Y[i, b * 32 + j] += 1
        elif way == "scattered":
            for j, i in T.Parallel(32, M):
                Y[i, b * 32 + j] = X[i, b * 32 + j]
        else:
            T.copy(X[0, b * 32], held)
            if way == "copy":
                T.copy(held, Y[0, b * 32])
            elif way == "fragment":
                for i, j in T.Parallel(M, 32):
                    Y[i, b * 32 + j] = held[i, j]
            else:
                for i, j in T.Parallel(M, 32):
                    shared[i, j] = held[i, j]
                T.copy(shared, Y[0, b * 32])
    return Y


@tilelang.jit(out_idx=[-1])
def unpack(dtype, start):
    columns = T.dynamic("columns")

    @T.prim_func
    def main(X: T.Tensor((8, columns), dtype), Y: T.Tensor((8, 128), T.float32)):
        with T.Kernel(1, threads=64):
            shared = T.alloc_shared((8, 64), dtype)
            for k in T.Pipelined(2, num_stages=2):
                T.copy(X[0, start + k * 64], shared)
                for i, j in T.Parallel(8, 64):
                    Y[i, k * 64 + j] = shared[i, j]

    return main
