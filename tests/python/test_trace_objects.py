"""The language's objects in plain Python: sizes, dtypes, layouts and kernels."""

import json

import numpy as np
import pytest
import tilewright.language as T
from python.traces import constants
from tilewright.errors import KernelError
from tilewright.tracing import KernelFunction


def test_a_class_can_derive_from_the_languages():
    class Backwards(T.BaseTileScheduler):
        def __init__(self):
            super().__init__()
            self._total_tiles = 913

        @T.macro
        def update_current_idx(self, linear_idx):
            self._m_idx[0] = 912 - linear_idx

    @T.prim_func
    def main(A: T.Tensor((913,), T.int32)):
        with T.Kernel(4, threads=32) as block:
            tiles = Backwards()
            tiles.init(block)
            while tiles.valid():
                A[tiles.m_idx] = 1
                tiles.next_tile(4)

    assert "912" in main.compile().source


def test_a_size_keeps_its_identity_in_plain_python():
    m, n = T.dynamic("m, n")
    kind = T.Tensor((m, T.ceildiv(n, 2) * 2), "float16")
    assert kind.shape[0] is m
    assert (str(m), m.dtype, bool(m == m), bool(m == n), {m: 1}[m]) == ("m", "int32", True, False, 1)

    @T.prim_func
    def main(A: T.Tensor((m, n), T.float16), B: kind):
        with T.Kernel(m) as row:
            B[row, 0] = A[row, n - 1]

    parameters = json.loads(main.compile(out_idx=-1).plan)["parameters"]
    assert [each["name"] for each in parameters if each["kind"] == "symbol"] == ["m", "n"]


def test_dtypes_are_strings_with_attributes():
    assert T.float16 == "float16" == f"{T.half}"
    assert T.dtype("float16") is T.dtype(np.float16) is T.float16
    assert (T.dtype(int), T.bfloat16.bits, T.float32x4.bytes, repr(T.int8)) == ("int32", 16, 16, "dtype('int8')")
    assert isinstance(T.uint8, T.dtype)
    assert T.ceildiv(7, 2) == 4


def test_a_layout_keeps_what_its_function_gave_when_it_was_made():
    layouts = [T.Layout((8, 8), lambda i, j: [i, (j + shift) % 8]) for shift in (1, 2)]  # noqa: B023
    assert [layout.map_forward_index([3, 4]) for layout in layouts] == [(3, 5), (3, 6)]
    assert isinstance(layouts[0], T.Layout)
    assert not isinstance(layouts[0], T.Fragment)


def test_consts_come_from_tensors_types_or_keywords():
    def eager(A, B, scale: T.float32, block=16):
        M, N, S = T.const("M, N, S")
        A: T.StridedTensor((M, N), (S, 1), T.float32)
        B: T.Tensor((M, N), T.float32)
        with T.Kernel(M, threads=32) as row:
            for j in T.Parallel(block):
                B[row, j] = A[row, j] * scale

    function = KernelFunction(eager)
    assert function.roles == {"A": "tensor", "B": "tensor", "scale": "scalar", "block": "host"}
    prim = function.trace((np.zeros((4, 48), np.float32)[:, :32], None, 2.0), {})
    assert prim.consts == {"M": 4, "N": 32, "S": 48}
    assert prim.const_sources == (("M", "A", False, 0), ("N", "A", False, 1), ("S", "A", True, 0))
    assert function.trace((), {"M": 4, "N": 32, "S": 48}).key == prim.key
    assert function.trace((T.StridedTensor((4, 32), (48, 1), T.float32),), {}).key == prim.key
    with pytest.raises(ValueError, match="needs a value for `M`: pass the tensor `A`"):
        function.trace((), {})


def test_a_parameter_gives_the_const_of_its_name():
    def eager(A, N=None):
        N = T.const("N")
        A: T.Tensor((N,), T.int32)
        with T.Kernel(1, threads=32):
            A[0] = N

    function = KernelFunction(eager)
    assert function.trace((None, 5), {}).consts == {"N": 5}
    assert function.trace((np.zeros(6, np.int32),), {}).consts == {"N": 6}


def test_options_apply_to_a_copy():
    @T.prim_func
    def main(A: T.Tensor((32,), T.float32), B: T.Tensor((32,), T.float32)):
        with T.Kernel(1, threads=32):
            T.copy(A, B)

    kernels = [main.compile(out_idx=[-1], name="other"), main.compile()]
    assert [(k.name, json.loads(k.plan)["results"]) for k in kernels] == [("other", [1]), ("main", [])]
    with pytest.raises(KernelError, match="`out_idx` has 2"):
        main.compile(out_idx=2)
    with pytest.raises(KernelError, match="has no pass config"):
        main.compile(pass_configs={"tl.fast": True})


def test_a_prim_func_describes_its_parameters_and_options():
    n = T.dynamic("n")

    @T.prim_func
    def main(A: T.Tensor((n, 4), T.int8), scale: T.float32):
        T.annotate_pass_configs({"tl.enable_fast_math": True})
        B = T.empty((n,), T.float32)
        with T.Kernel(n) as row:
            B[row] = A[row, 0] * scale
        return B

    assert [(each.name, each.dtype) for each in main.params] == [("A", "int8"), ("scale", "float32"), ("B", "float32")]
    assert [str(main.buffer_map[each].shape) for each in main.params if each in main.buffer_map] == ["(n, 4)", "(n,)"]
    assert main.with_attr("global_symbol", "other").attrs == {
        "global_symbol": "other",
        "tilelang_out_idx": [-1],
        "tilelang_pass_configs": {"tl.enable_fast_math": True},
    }
    assert main.name == "main"


def test_a_vector_of_constants_can_be_made_in_plain_python():
    pair = T.Broadcast(T.int32(830), 2)

    @T.prim_func
    def main(A: T.Tensor((2,), T.int32)):
        with T.Kernel(1, threads=1):
            A[0:2] = pair

    assert 830 in constants(main)


def test_a_schedule_of_roles_can_be_put_together_in_plain_python():
    roles = [T.WSRole("bring", warps_lo=0, warps_hi=1), T.WSRole("send", warps_lo=1, warps_hi=2)]
    steps = {
        "bring": [T.WSSync.producer_acquire("s"), T.WSOpRef("in"), T.WSSync.producer_commit("s")],
        "send": [T.WSSync.consumer_wait("s"), "out", T.WSSync.consumer_release("s")],
    }
    scope = T.WSScope(T.WSScope.ROOT, steps)

    @T.prim_func
    def main(A: T.Tensor((64, 64), T.float16), B: T.Tensor((64, 64), T.float16)):
        with T.Kernel(1):
            s = T.alloc_shared((64, 64), T.float16)
            T.annotate_ws_schedule(T.WSSchedule(4, roles, [T.WSPipeline("s", [s], 1)], [scope]))
            T.copy(A, s, annotations={T.WSID: "in"})
            T.copy(s, B, annotations={T.WSID: "out"})

    assert "// bring" in main.compile().source
