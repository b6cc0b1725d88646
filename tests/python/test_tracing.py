"""Traced bodies beside CPython: what crosses between the two."""

import collections
import contextlib
import dataclasses
import enum
import functools
import itertools
import math
import textwrap
import threading

import numpy as np
import pytest
import tilewright.language as T
from python.traces import constants, filled, load
from tilewright.errors import KernelError
from tilewright.tracing import KernelFunction

SCALE = 3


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


def test_a_path_serves_as_a_string(tmp_path):
    path = tmp_path / "fill.cu"
    path.write_text('extern "C" __global__ void fill(int *A) { A[threadIdx.x] = 840; }')

    @T.prim_func
    def main(A: T.Tensor((32,), T.int32)):
        T.CUDASourceCodeKernel(1, threads=32, source_code_or_path=path.parent / path.name, entry_name="fill")

    assert "= 840" in main.compile().source
