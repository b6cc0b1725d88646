"""What a mistake in a traced body looks like to the program."""

import re

import pytest
import tilewright.language as T
from python.traces import filled
from tilewright.errors import KernelError, UnsupportedError
from tilewright.tracing import KernelFunction, prim_func


def test_a_mistake_shows_our_diagnostic():
    with pytest.raises(KernelError) as raised:

        @T.prim_func
        def main(A: T.Tensor((32,), T.int32)):
            with T.Kernel(1, threads=32):
                T.cler(A)

    assert re.search(
        r"test_trace_mistakes.py:\d+:17: error\[unknown-api\].*T\.clear.*\n.*T\.cler\(A\)\n.*\^", str(raised.value)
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


def test_only_a_function_can_be_traced():
    with pytest.raises(TypeError, match="only a function"):
        prim_func(3)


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
