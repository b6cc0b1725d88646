"""Traced bodies beside CPython: what crosses between the two, and what a mistake looks like."""

import collections
import contextlib
import dataclasses
import enum
import functools
import importlib.util
import itertools
import json
import linecache
import math
import re
import textwrap
import threading

import numpy as np
import pytest
import tilewright.language as T
from tilewright.errors import KernelError, UnsupportedError
from tilewright.tracing import KernelFunction, prim_func

SCALE = 3


def filled(work):
    """The IR of a kernel that stores what the plain function `work` makes of its input and the thread's index."""

    @T.prim_func
    def main(A: T.Tensor((32,), T.int32), B: T.Tensor((32,), T.int32)):
        with T.Kernel(1, threads=32):
            i = T.get_thread_binding()
            B[i] = work(A, i)

    return main.script()


def constants(prim):
    return [int(number) for number in re.findall(r"arith.constant (-?\d+) : i32", prim.script())]


def load(path, text):
    path.write_text(text)
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_a_helper_builds_what_the_same_expression_in_the_body_does():
    @T.prim_func
    def main(A: T.Tensor((32,), T.int32), B: T.Tensor((32,), T.int32)):
        with T.Kernel(1, threads=32):
            i = T.get_thread_binding()
            B[i] = T.max(-A[i] * 7 + 2, 100 - A[31 - i] // 5)

    assert filled(lambda A, i: T.max(-A[i] * 7 + 2, 100 - A[31 - i] // 5)) == main.script()


def test_any_library_can_work_on_traced_values():
    direct = filled(lambda A, i: A[0] * A[1] * A[2] + np.int64(6) * i)
    assert direct == filled(
        lambda A, i: functools.reduce(lambda x, y: x * y, (A[k] for k in range(3))) + math.factorial(3) * i
    )


def test_each_trace_reads_objects_and_globals_as_they_are(monkeypatch):
    offsets = [1001]

    def eager(A):
        A: T.Tensor((32,), T.int32)
        with T.Kernel(1, threads=32):
            A[T.get_thread_binding()] = SCALE * 10000 + offsets[0]

    function = KernelFunction(eager)
    first = function.trace((), {})
    offsets[0] = 1002
    monkeypatch.setitem(globals(), "SCALE", 4)
    assert 41002 in constants(function.trace((), {}))
    assert 31001 in constants(first)
    assert "31001" in first.compile().source


def test_a_trace_for_another_card_sees_the_names_of_the_first(monkeypatch):
    @T.prim_func
    def main(A: T.Tensor((32,), T.int32)):
        with T.Kernel(1, threads=32):
            A[0] = SCALE * 10007

    monkeypatch.setitem(globals(), "SCALE", 4)
    kernel = main.compile("sm_80")
    assert (kernel.target, "30021" in kernel.source) == ("sm_80", True)


def test_macros_and_eager_functions_keep_the_closure_of_their_def():
    macros, functions = [], []
    for value in (851, 852):

        @T.macro
        def write(A):
            A[value - 850] = value  # noqa: B023

        def eager(A):
            A: T.Tensor((32,), T.int32)
            with T.Kernel(1, threads=32):
                A[0] = value + 10  # noqa: B023
                for each in macros:
                    each(A)

        macros.append(write)
        functions.append(KernelFunction(eager))
    assert [number for number in constants(functions[0].trace((), {})) if number > 800] == [861, 851, 852]


@pytest.mark.parametrize(
    "statements",
    [
        "a = [1]; b = a; a *= 2; r = b",
        "a = [1, 2]; i = 0; i, a[i] = 1, 5; r = a",
        "a = []; a.append(a); r = a[0] is a",
        "a = list(range(2000)); a[5] = -1; a.append(1); r = a[5], len(a), [0] + a[:1]",
        "a = [0] * 2000; functools.partial(list.insert, a)(3, 4); r = a[3]",
        "d = {}; d.setdefault('a', []).append(1); d['a'] += [2]; del d['a'][0]; r = d",
        "d = collections.OrderedDict(a=1); r = dict(**d), {**d}",
        "q = collections.deque([1]); same = q; q += [3]; r = list(same), 3 in q",
        "g = (x for x in range(3)); r = next(g), list(g), list(g)",
        "seen = []; g = (seen.append(x) for x in range(3)); next(g); r = list(seen)",
        "k = 1; g = (k * a + b for a, n in [(1, 2), (3, 4)] if a > 1 for b in range(n)); k = 10; r = [*g]",
        "r = next(x for x in __import__('itertools').count() if x > 5), any(1 // x for x in (1, 0))",
        "r = 2**200 % 7, -2**127, 1 << 127, (1 << 64) - 1, 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFF & 7",
        "r = '%5.2f|%-3d' % (1.234, 5), f'{3:#06x}{12345:,}', b'ab'[0], '\\N{DEGREE SIGN}'",
        "r = sorted({3, 1} | {2}), range(3) == range(3), range(10)[2:4], int('ff', 16), type(1) is int",
        "import os.path as p; from math import log2; r = p.basename('a/b'), log2(8)",
        "try: r = [1][2]\nexcept KeyError: r = 'key'\nexcept IndexError: r = 'index'",
        "try: r = {}[2]\nexcept IndexError: r = 'index'\nexcept KeyError: r = 'key'",
        "try: r = 1 // 0\nexcept KeyError: r = 'key'\nexcept ArithmeticError: r = 'zero'",
    ],
)
def test_host_code_in_a_body_means_what_it_does_to_python(statements, tmp_path):
    head = "import collections, functools\nimport tilewright.language as T\nresults = []\n"
    body = textwrap.indent(f"{statements}\nresults.append(r)\n", "    ")
    text = f"{head}def plain():\n{body}plain()\n@T.prim_func\ndef main():\n{body}"
    plain, traced = load(tmp_path / "both.py", text).results
    assert repr(traced) == repr(plain)


def test_both_sides_see_changes_to_a_list_or_dict():
    seen, table = [], {"n": 0}

    def extend(items):
        items.append(70)
        table["n"] += len(seen)

    @T.prim_func
    def main(A: T.Tensor((32,), T.int32)):
        own = [500]
        seen.append("first")
        seen[1:] = ["second", "third"]
        extend(own)
        table["last"] = own.pop()
        with T.Kernel(1, threads=32):
            A[0] = own[0] + table["last"] + table["n"]

    assert 573 in constants(main)
    assert (seen, table) == (["first", "second", "third"], {"n": 3, "last": 70})


def test_objects_enums_and_named_tuples_are_pythons():
    class Mode(enum.StrEnum):
        WIDE = "wide"

    class Level(enum.IntEnum):
        HIGH = 9

    Shape = collections.namedtuple("Shape", "count index")

    @dataclasses.dataclass
    class Config:
        shape: Shape
        mode: Mode

        @property
        def total(self):
            return math.prod(self.shape)

    config = Config(Shape(4, 8), Mode.WIDE)

    @T.prim_func
    def main(A: T.Tensor(config.shape, T.int32)):
        with T.Kernel(1, threads=config.total):
            tile = T.alloc_shared(config.shape, "int32")
            if config.mode == "wide" and config.mode.name in {"WIDE"} and f"{config.shape.count:03d}" == "004":
                T.fill(tile, Level.HIGH * 100 + config.shape.index)
            T.copy(tile, A)

    assert 908 in constants(main)


def test_a_generator_is_taken_an_item_at_a_time():
    @T.prim_func
    def main(A: T.Tensor((32,), T.int32)):
        with T.Kernel(1, threads=32):
            for at, value in enumerate(itertools.count(700, 11)):
                if at == 2:
                    break
                A[at] = value

    assert [number for number in constants(main) if number >= 700] == [700, 711]


def test_a_generator_expression_can_build_part_of_a_kernel():
    @T.prim_func
    def main(A: T.Tensor((32,), T.int32)):
        with T.Kernel(1, threads=32):
            first, second = (T.alloc_var("int32", 870 + k) for k in range(2))
            second += sum(A[k] * first for k in range(3))
            A[T.get_thread_binding()] = second

    assert {870, 871} <= set(constants(main))
    assert main.script().count("arith.muli") == 3


def test_handlers_and_managers_in_a_body_get_pythons_exceptions():
    events = []

    @contextlib.contextmanager
    def noted():
        events.append("in")
        yield 5
        events.append("out")

    @T.prim_func
    def main(A: T.Tensor((32,), T.int32)):
        with noted() as five, T.Kernel(1, threads=32):
            try:
                int("x")
            except KeyError:
                events.append("wrong")
            except ValueError as error:
                events.append(str(error)[:7])
            finally:
                events.append("finally")
            with pytest.raises(KernelError, match="takes 1 index"):
                A[0, 0] = 1
            A[0] = five

    assert events == ["in", "invalid", "finally", "out"]
    main.compile()


def test_macros_work_as_methods_and_through_helpers():
    @T.meta_class
    class Writer:
        def __init__(self, value):
            self.value = value

        def write(self, A, i):
            if i < 7:
                A[i] = self.value

    def twice(A, i):
        for value in (811, 812):
            Writer(value).write(A, i)

    @T.prim_func
    def main(A: T.Tensor((32,), T.int32)):
        with T.Kernel(1, threads=32):
            twice(A, T.get_thread_binding())

    assert {811, 812} <= set(constants(main))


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


def test_a_mistake_shows_our_diagnostic():
    with pytest.raises(KernelError) as raised:

        @T.prim_func
        def main(A: T.Tensor((32,), T.int32)):
            with T.Kernel(1, threads=32):
                T.cler(A)

    assert re.search(
        r"test_tracing.py:\d+:17: error\[unknown-api\].*T\.clear.*\n.*T\.cler\(A\)\n.*\^", str(raised.value)
    )
    assert [finding.code for finding in raised.value.findings] == ["unknown-api"]


def test_a_helpers_exception_stays_its_own_and_names_the_kernels_line():
    with pytest.raises(ZeroDivisionError) as raised:
        filled(lambda A, i: 1 // 0)
    assert "B[i] = work(A, i)" in raised.value.__notes__[0]
    with pytest.raises(KernelError, match=r"plain Python cannot test a run-time value(.|\n)*work\(A, i\)"):
        filled(lambda A, i: max(i, 3))


def test_assert_and_raise_give_the_exceptions_that_python_would():
    def eager(A, n):
        A: T.Tensor((32,), T.int32)
        assert n > 0, f"n is {n}"
        if n > 32:
            raise OverflowError(n)
        with T.Kernel(1, threads=32):
            A[0] = n

    with pytest.raises(AssertionError, match="n is -1"):
        KernelFunction(eager).trace((), {"n": -1})
    with pytest.raises(OverflowError, match="33"):
        KernelFunction(eager).trace((), {"n": 33})


def test_what_is_unsupported_waits_for_the_compile():
    from tilewright.carver.template import MatmulTemplate

    @T.prim_func
    def main(A: T.Tensor((32,), T.int32)):
        with T.Kernel(1, threads=32):
            T.TVMBackendAllocWorkspace(A)

    with pytest.raises(UnsupportedError, match=r"T\.TVMBackendAllocWorkspace") as raised:
        main.compile()
    assert not isinstance(raised.value, KernelError)
    with pytest.raises(UnsupportedError, match="MatmulTemplate"):
        MatmulTemplate()
    assert not hasattr(T, "cler")


def test_a_value_of_one_kernel_is_refused_in_another():
    kept = []
    filled(lambda A, i: kept.append(i + 1) or 0)
    with pytest.raises(KernelError, match="belongs to another kernel"):
        filled(lambda A, i: kept[0])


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


FACTORY = """
{future}
import tilewright.language as T

def make(size):
    @T.prim_func
    def main(A: T.Tensor((size,), T.int32)):
        with T.Kernel(1, threads=32):
            A[0] = {value}
    return main
"""


def test_postponed_annotations_see_the_enclosing_function(tmp_path):
    module = load(tmp_path / "late.py", FACTORY.format(future="from __future__ import annotations", value=1))
    assert "77" in module.make(77).script()


def test_a_file_that_is_edited_is_read_again_only_by_a_new_import(tmp_path):
    old = KernelFunction(load(tmp_path / "edited.py", FACTORY.format(future="", value=601)).make)
    new = KernelFunction(load(tmp_path / "edited.py", FACTORY.format(future="", value=60002)).make)
    assert 601 in constants(old.trace((8,), {}))
    assert 60002 in constants(new.trace((8,), {}))


def test_source_comes_from_linecache(monkeypatch):
    text, names = FACTORY.format(future="", value=602), {}
    exec(compile(text, "<cell 1>", "exec"), names)
    with pytest.raises(KernelError, match="the source of `main` is not at <cell 1>:6"):
        names["make"](8)
    monkeypatch.setitem(linecache.cache, "<cell 2>", (len(text), None, text.splitlines(True), "<cell 2>"))
    exec(compile(text, "<cell 2>", "exec"), names)
    assert 602 in constants(names["make"](8))


def test_threads_can_take_turns_inside_their_traces():
    meeting, scripts = threading.Barrier(2, timeout=60), {}

    def trace(number):
        scripts[number] = filled(lambda A, i: (meeting.wait(), A[i] + number)[1])

    threads = [threading.Thread(target=trace, args=(number,)) for number in (1, 2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert scripts == {number: filled(lambda A, i, number=number: A[i] + number) for number in (1, 2)}


def test_only_a_function_can_be_traced():
    with pytest.raises(TypeError, match="only a function"):
        prim_func(3)


def test_a_macro_can_count_in_its_closure_and_call_super():
    calls = 0

    class Base:
        def value(self):
            return 820

    class Derived(Base):
        @T.macro
        def write(self, A):
            nonlocal calls
            calls += 1
            A[calls] = super().value() + calls

        def eager(self, A):
            A: T.Tensor((32,), T.int32)
            with T.Kernel(1, threads=32):
                self.write(A)
                self.write(A)

    assert {821, 822} <= set(constants(KernelFunction(Derived().eager).trace((), {})))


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


def test_a_path_serves_as_a_string(tmp_path):
    path = tmp_path / "fill.cu"
    path.write_text('extern "C" __global__ void fill(int *A) { A[threadIdx.x] = 840; }')

    @T.prim_func
    def main(A: T.Tensor((32,), T.int32)):
        T.CUDASourceCodeKernel(1, threads=32, source_code_or_path=path.parent / path.name, entry_name="fill")

    assert "= 840" in main.compile().source


def test_what_we_lack_can_be_imported_and_derived_from():
    from tilewright.language.eager.ast import BaseBuilder
    from tilewright.tvm import error, ir, tirx

    class Builder(BaseBuilder):
        pass

    with pytest.raises(UnsupportedError, match="BaseBuilder"):
        Builder()
    with pytest.raises(error.InternalError):
        T.Tensor((-1,), T.int8)
    assert isinstance(tirx.const(1, "int8") + T.dynamic("n"), ir.PrimExpr | None)


BOTH_WAYS = """
import dataclasses
import math

import tilewright
import tilewright.language as T


@dataclasses.dataclass
class Tile:
    rows: int
    columns: int


def rotate(index, by):
    return (index + by) % 64


@tilewright.jit(out_idx=[-1], pass_configs={tilewright.PassConfigKey.TL_ENABLE_FAST_MATH: True})
def product(size=256):
    tile, rows, steps = Tile(64, math.gcd(size, 64)), T.dynamic("rows"), []
    alias = steps
    for shift in (2, 3):

        @T.macro
        def step(total):
            for i, j in T.Parallel(tile.rows, tile.columns):
                total[i, j] += j + rotate(63, shift)

        steps.append(step)
    alias *= 2

    @T.prim_func
    def main(A: T.Tensor((rows, size), T.float16), B: T.Tensor((size, 64), T.float16), C: T.Tensor((rows, 64))):
        with T.Kernel(T.ceildiv(rows, tile.rows), threads=128) as block:
            a, b = T.alloc_shared((64, 64), A.dtype), T.alloc_shared((64, 64), "float16")
            total = T.alloc_fragment((64, 64), "float")
            T.clear(total)
            for k in T.Pipelined(size // 64, num_stages=2):
                T.copy(A[block * 64, k * 64], a)
                T.copy(B[k * 64, 0], b)
                T.gemm(a, b, total, policy=T.GemmWarpPolicy.FullRow)
            for each in steps:
                each(total)
            T.copy(total, C[block * 64, 0])

    return main
"""


def test_a_running_program_gets_the_cuda_that_the_file_alone_gives(tmp_path, analyze):
    path = tmp_path / "both_ways.py"
    traced = load(path, BOTH_WAYS).product.get_tir()
    kernel = traced.compile("sm_90a", out_idx=[-1], pass_configs={"tl.enable_fast_math": True}, name="product")
    assert kernel.source.strip() == analyze("ir", path, "--pass", "cuda").out.strip()
