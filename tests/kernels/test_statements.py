"""Runs the kernels of statements.py against NumPy, and the statements that need a test of their own."""

import re
import textwrap

import numpy as np
import pytest
from kernels.statements import CASES, HEADER, HOPPER_CASES, ONE_BLOCK


@pytest.fixture
def write(tmp_path):
    def call(body, launch=ONE_BLOCK):
        path = tmp_path / "statements.py"
        path.write_text(HEADER.format(launch=launch) + textwrap.indent(textwrap.dedent(body), " " * 8) + "\n")
        return path

    return call


@pytest.fixture
def arrays(rng):
    return [rng.integers(-9, 10, (16, 32), np.int32), np.zeros((16, 32), np.int32)]


@pytest.mark.parametrize("name", [*CASES, *HOPPER_CASES])
def test_statements(check, request, write, arrays, name):
    if name in HOPPER_CASES and request.node.callspec.params["check"].endswith("_80"):
        pytest.skip("needs sm_90a")
    launch, body, model = (CASES | HOPPER_CASES)[name]
    expected = arrays[1].copy()
    exec(model, {"np": np, "X": arrays[0], "Y": expected})
    check(write(body, launch), arrays, {"Y": expected}, tolerance=0)


def test_a_branch_and_a_loop_on_the_host_choose_launches(check, tmp_path):
    path = tmp_path / "host.py"
    path.write_text(
        textwrap.dedent("""\
        import tilelang.language as T
        n = T.dynamic("n")

        @T.prim_func
        def main(Y: T.Tensor((n,), T.int32)):
            assert n < 100
            for step in T.serial(1, 3):
                if n > 8 * step:
                    with T.Kernel(n, threads=1) as bx:
                        Y[bx] += step
                else:
                    with T.Kernel(1, threads=1):
                        Y[0] += 10
        """)
    )
    check(path, [np.zeros(12, np.int32)], {"Y": np.array([11] + [1] * 11, np.int32)}, tolerance=0)


def test_a_gemm_over_an_empty_axis_gives_zeros(check):
    a, b = np.zeros((64, 0), np.float16), np.zeros((0, 64), np.float16)
    check("examples/gemm.py", [a, b], np.zeros((64, 64), np.float16), tolerance=0)


def test_a_kernel_in_cuda_takes_tensors_and_then_sizes(analyze, run, gpu_problems, tmp_path):
    (tmp_path / "reverse.cu").write_text("""
        extern "C" __global__ void __launch_bounds__(32) main_kernel(const int *from, int *to, int count) {
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i < count)
            to[i] = from[count - 1 - i];
        }""")
    path = tmp_path / "source.py"
    path.write_text(
        textwrap.dedent("""\
        import tilelang.language as T
        N = T.dynamic("N")

        @T.prim_func
        def main(B: T.Tensor((N,), T.int32), A: T.Tensor((N,), T.int32)):
            T.annotate_restrict_buffers(A, B)
            T.CUDASourceCodeKernel(T.ceildiv(N, 32), threads=32, source_code_or_path="reverse.cu")
        """)
    )
    ptx = analyze("ir", "--pass", "ptx", path).out
    assert "st.global" in ptx
    assert "ld.global.nc" not in ptx
    if "sm_90a" not in gpu_problems:
        a = np.arange(50, dtype=np.int32)
        assert (run(path, [0 * a, a], "--on", "gpu").arrays["B"] == a[::-1]).all()


def test_a_loop_over_tensors_that_may_overlap_keeps_its_order(analyze, write):
    loop = "for k in T.serial(8):\n    Y[tx % 16, k + 1] = X[tx % 16, k]"
    assert "loadVector<" in analyze("ir", "--pass", "cuda", write(loop)).out
    assert "loadVector<" not in analyze("ir", "--pass", "cuda", write(f"T.annotate_restrict_buffers(X, Y)\n{loop}")).out


def test_print_says_where_each_value_comes_from(run, write, arrays):
    body = """
        f = T.alloc_fragment((2,), T.float16)
        T.fill(f, 1.5)
        T.print(f, "tile")
        if tx == 5:
            T.print(tx - 7, msg="100%")
        """
    result = run(write(body), arrays, "--on", "sim")
    printed = result.out + result.err
    assert "msg='100%' BlockIdx=(0, 0, 0), ThreadIdx=(5, 0, 0): dtype=int32 value=-2\n" in printed
    assert printed.count("buffer=f, index=1, dtype=float16 value=1.500000\n") == 1


@pytest.mark.parametrize("statement", ["assert tx < 63, 'too far'", "T.device_assert(tx < 63, 'too far')"])
def test_a_failed_assertion_ends_the_run(run, write, arrays, statement):
    assert "too far" in run(write(statement), arrays, "--on", "sim", expect=1).err


def test_an_index_along_an_axis_past_32_bits_does_not_wrap(analyze, tmp_path):
    path = tmp_path / "long.py"
    path.write_text(
        textwrap.dedent("""\
        import tilelang.language as T

        @T.prim_func
        def main(Y: T.Tensor((1 << 33,), T.int8)):
            with T.Kernel(1 << 23, threads=1024) as bx:
                first = bx * 1024
                Y[first + T.get_thread_binding()] = 1
        """)
    )
    source = analyze("ir", "--pass", "import", path).out
    assert re.findall(r"arith.muli .* : (i\d+)", source)[-1] == "i64", source


@pytest.mark.parametrize(
    ("body", "finding"),
    [
        ("for k in [0, 1]:\n    if tx > k:\n        break", "error[misplaced]"),
        ("T.loop_break()", "error[misplaced]"),
        ("T.PersistentTileScheduler(2, 2, swizzle_size=0).init(bx)", "error[bad-value]"),
        ("T.alloc_barrier(0)", "error[bad-value]"),
        ("T.barrier_arrive(s)", "error[bad-value]"),
        ("b = T.alloc_barrier([1, 1])\nT.barrier_arrive(b[2])", "error[out-of-bounds]"),
        ("T.tma_copy(X, s)", "error[bad-value]"),
        ("T.sync_threads(16, 64)", "error[barrier-id-collision]"),
        ("T.atomic_store(Y[0, 0], 1, 'acquire')", "error[bad-value]"),
        ("for i in T.Parallel(65):\n    Y[0, i] = 1\n    T.sync_threads()", "info[unsupported]"),
        (
            "@T.macro\ndef fill(k):\n    T.fill(s, k)\n"
            "def filled():\n    for k in (0, 1):\n        fill(k)\n        yield k\n"
            "for k in filled():\n    T.copy(s[k, :], Y[k, :])",
            "info[unsupported]",
        ),
        ("for k, _ in enumerate(T.fill(s, n) for n in (0, 1)):\n    T.copy(s[k, :], Y[k, :])", "info[unsupported]"),
        (
            "def counted(at):\n    for k in (0, 1):\n        at[0] = k\n        yield at\n"
            "for at in counted([0]):\n    Y[at[0], tx % 32] = 1",
            "info[unsupported]",
        ),
    ],
)
def test_a_mistake_is_one_finding(analyze, write, body, finding):
    result = analyze("check", "--no-ptxas", write(body), expect=None)
    found = re.findall(r"statements\.py:\d+:\d+: (\w+\[[a-z-]+\])", result.out + result.err)
    # Each body uses only some of the buffers around it.
    assert [each for each in found if each not in ("warning[unused-symbol]", "warning[output-not-written]")] == [
        finding
    ]
