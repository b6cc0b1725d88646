import tilelang.language as T

SYNCS = {
    "acquire": T.WSSync.producer_acquire,
    "commit": T.WSSync.producer_commit,
    "wait": T.WSSync.consumer_wait,
    "release": T.WSSync.consumer_release,
}


def steps(text):
    """As in "wait:k@1 scores release:k@1"."""
    found = []
    for word in text.split():
        kind, _, rest = word.partition(":")
        pipeline, _, stage = rest.partition("@")
        found.append(SYNCS[kind](pipeline, stage=int(stage or 0)) if rest else word)
    return found


def two_gemms(
    load="acquire:k load_k commit:k acquire:v load_v commit:v",
    score="wait:k scores release:k acquire:w weigh commit:w",
    add="wait:w wait:v product release:v release:w",
    depth=2,
    registers=(168, 168, 40),
    score_warps=4,
):
    keys = T.dynamic("keys")

    @T.prim_func
    def main(
        Q: T.Tensor((128, 64), T.float16),
        K: T.Tensor((keys, 64), T.float16),
        V: T.Tensor((keys, 64), T.float16),
        Out: T.Tensor((128, 64), T.float32),
    ):
        with T.Kernel(2, threads=128) as block:
            q = T.alloc_shared((64, 64), T.float16)
            k = T.alloc_shared((64, 64), T.float16)
            v = T.alloc_shared((64, 64), T.float16)
            w = T.alloc_shared((64, 64), T.float16)
            scores = T.alloc_fragment((64, 64), T.float32)
            total = T.alloc_fragment((64, 64), T.float32)
            roles = [
                T.WSRole("score", warps_lo=0, warps_hi=score_warps, max_nreg=registers[0]),
                T.WSRole("add", warps_lo=4, warps_hi=8, max_nreg=registers[1]),
                T.WSRole("load", warps_lo=8, warps_hi=9, max_nreg=registers[2]),
            ]
            pipelines = [T.WSPipeline(name, [tile], depth) for name, tile in [("k", k), ("v", v), ("w", w)]]
            kernel = {
                "load": steps("acquire:q load_q commit:q keys"),
                "score": steps("wait:q keys release:q"),
                "add": [T.WSOpRef("clear"), "keys", "store"],
            }
            loop = {"load": steps(load), "score": steps(score), "add": steps(add)}
            scopes = [T.WSScope(T.WSScope.ROOT, kernel), T.WSScope("keys", loop)]
            T.annotate_ws_schedule(T.WSSchedule(12, roles, [T.WSPipeline("q", [q], 1), *pipelines], scopes))
            T.copy(Q[block * 64, 0], q, annotations={T.WSID: "load_q"})
            T.clear(total, annotations={T.WSID: "clear"})
            for step in T.Pipelined(K.shape[0] // 64, num_stages=2, annotations={T.WSID: "keys"}):
                T.copy(K[step * 64, 0], k, annotations={T.WSID: "load_k"})
                T.copy(V[step * 64, 0], v, annotations={T.WSID: "load_v"})
                T.gemm(q, k, scores, transpose_B=True, clear_accum=True, annotations={T.WSID: "scores"})
                for i, j in T.Parallel(64, 64, annotations={T.WSID: "weigh"}):
                    w[i, j] = T.cast(scores[i, j], T.int32) % 7 + step
                T.gemm(w, v, total, annotations={T.WSID: "product"})
            with T.ws_op("store"):
                T.copy(total, Out[block * 64, 0])

    return main


def running_sum(depth=1):
    """Each trip adds to the tile that the trip before left, so that only one slot will do."""

    @T.prim_func
    def main(X: T.Tensor((6, 128), T.float32), Out: T.Tensor((6, 128), T.float32)):
        with T.Kernel(1, threads=128):
            total = T.alloc_shared((128,), T.float32)
            thread = T.get_thread_binding()
            roles = [T.WSRole("store", warps_lo=0, warps_hi=1), T.WSRole("add", warps_lo=4, warps_hi=8)]
            kernel = {"add": ["clear", "rows"], "store": ["rows"]}
            loop = {"add": steps("acquire:sum add commit:sum"), "store": steps("wait:sum store release:sum")}
            scopes = [T.WSScope(T.WSScope.ROOT, kernel), T.WSScope("rows", loop)]
            T.annotate_ws_schedule(T.WSSchedule(8, roles, [T.WSPipeline("sum", [total], depth)], scopes))
            T.clear(total, annotations={T.WSID: "clear"})
            for row in T.serial(6, annotations={T.WSID: "rows"}):
                with T.ws_op("add"):
                    total[thread] += X[row, thread]
                T.copy(total, Out[row, :], annotations={T.WSID: "store"})

    return main


def tensor_memory(tiles=5):
    @T.prim_func
    def main(
        A: T.Tensor((tiles * 128, 192), T.float16),
        B: T.Tensor((64, 192), T.float16),
        C: T.Tensor((tiles * 128, 64), T.float32),
    ):
        with T.Kernel(1, threads=128):
            a = T.alloc_shared((128, 64), T.float16)
            b = T.alloc_shared((64, 64), T.float16)
            sums = T.alloc_tmem((128, 64), T.float32)
            held = T.alloc_fragment((128, 64), T.float32)
            tile = T.alloc_var(T.int32)
            roles = [
                T.WSRole("load", warps_lo=0, warps_hi=1, max_nreg=40),
                T.WSRole("issue", warps_lo=1, warps_hi=2, max_nreg=40),
                T.WSRole("store", warps_lo=4, warps_hi=8, max_nreg=224),
            ]
            inner = {"load": steps("acquire:ab load commit:ab"), "issue": steps("wait:ab gemm release:ab")}
            outer = {
                "load": steps("depth next"),
                "issue": steps("acquire:sums depth commit:sums next"),
                "store": steps("wait:sums fetch release:sums store next"),
            }
            kernel = {name: ["tiles"] for name in outer}
            scopes = [T.WSScope(T.WSScope.ROOT, kernel), T.WSScope("tiles", outer), T.WSScope("depth", inner)]
            pipelines = [T.WSPipeline("ab", [a, b], 2), T.WSPipeline("sums", [sums], 2)]
            T.annotate_ws_schedule(T.WSSchedule(8, roles, pipelines, scopes))
            with T.ws_op("tiles"):
                while tile < tiles:
                    for step in T.serial(3, annotations={T.WSID: "depth"}):
                        with T.ws_op("load"):
                            T.copy(A[tile * 128, step * 64], a)
                            T.copy(B[0, step * 64], b)
                        T.gemm(a, b, sums, transpose_B=True, clear_accum=step == 0, annotations={T.WSID: "gemm"})
                    T.copy(sums, held, annotations={T.WSID: "fetch"})
                    T.copy(held, C[tile * 128, 0], annotations={T.WSID: "store"})
                    with T.ws_op("next"):
                        tile += 1

    return main


def raw_copies(waits=True):
    @T.prim_func
    def main(X: T.Tensor((5, 512), T.float32), Out: T.Tensor((5, 512), T.float32)):
        with T.Kernel(1, threads=128):
            row = T.alloc_shared((512,), T.float32)
            at = T.get_thread_binding() * 4
            roles = [T.WSRole("store", warps_lo=0, warps_hi=2), T.WSRole("load", warps_lo=4, warps_hi=8)]
            loading = "acquire:row load commit:row" if waits else "acquire:row load commit:row await"
            loop = {"load": steps(loading), "store": steps("wait:row store release:row")}
            scopes = [T.WSScope(T.WSScope.ROOT, {name: ["rows"] for name in loop}), T.WSScope("rows", loop)]
            T.annotate_ws_schedule(T.WSSchedule(8, roles, [T.WSPipeline("row", [row], 2)], scopes))
            for step in T.serial(5, annotations={T.WSID: "rows"}):
                with T.ws_op("load"):
                    T.ptx_cp_async(T.access_ptr(row[at], "w"), T.access_ptr(X[step, at], "r"), 4)
                    T.ptx_commit_group()
                with T.ws_op("load" if waits else "await"):
                    T.ptx_wait_group(0)
                for i in T.Parallel(512, annotations={T.WSID: "store"}):
                    Out[step, i] = row[511 - i]

    return main


def kept_across(depth=2):
    """`bias` has a slot for each stage, but is written only before the loop and read only after it."""

    @T.prim_func
    def main(X: T.Tensor((T.dynamic("rows"), 128), T.float32), Out: T.Tensor((128,), T.float32)):
        with T.Kernel(1, threads=128):
            row = T.alloc_shared((128,), T.float32)
            bias = T.alloc_shared((128,), T.float32)
            total = T.alloc_fragment((128,), T.float32)
            roles = [T.WSRole("load", warps_lo=0, warps_hi=1), T.WSRole("add", warps_lo=4, warps_hi=8)]
            kernel = {"load": ["rows"], "add": ["start", "rows", "store"]}
            loop = {"load": steps("acquire:row load commit:row"), "add": steps("wait:row add release:row")}
            scopes = [T.WSScope(T.WSScope.ROOT, kernel), T.WSScope("rows", loop)]
            T.annotate_ws_schedule(T.WSSchedule(8, roles, [T.WSPipeline("row", [row, bias], depth)], scopes))
            with T.ws_op("start"):
                T.clear(total)
                T.fill(bias, 3)
            for step in T.serial(X.shape[0], annotations={T.WSID: "rows"}):
                T.copy(X[step, :], row, annotations={T.WSID: "load"})
                for i in T.Parallel(128, annotations={T.WSID: "add"}):
                    total[i] += row[i]
            for i in T.Parallel(128, annotations={T.WSID: "store"}):
                Out[i] = total[i] + bias[i]

    return main
