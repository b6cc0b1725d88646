"""Calls of compiled kernels on NumPy's arrays, which run on the simulator."""

import concurrent.futures
import pickle

import ml_dtypes
import numpy as np
import pytest
import tilewright
import tilewright.language as T
from tilewright import ArgumentError, KernelError, launching

from python import package_kernels as kernels


def floats(*shape, dtype=np.float32):
    return np.random.default_rng(0).normal(size=shape).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn])
def test_an_output_is_allocated_in_its_dtype(dtype):
    x = floats(70, dtype=dtype)
    y = kernels.scaled(70, dtype=np.dtype(dtype).name)(x)
    assert y.dtype == dtype
    np.testing.assert_array_equal(y.astype(np.float32), x.astype(np.float32) * 2)


def test_an_eager_function_takes_sizes_strides_and_scalars_from_each_call():
    for rows, columns in [(3, 8), (5, 8), (1, 40), (0, 8)]:
        x, bias = floats(rows, columns + 3)[:, 1 : columns + 1], floats(columns)
        np.testing.assert_allclose(kernels.add_rows(x, scale=0.5, bias=bias), x * 0.5 + bias, rtol=1e-6)


def test_a_pipelined_gemm():
    a, b = floats(70, 128, dtype=np.float16), floats(128, 64, dtype=np.float16)
    np.testing.assert_allclose(kernels.matmul(a, b), a.astype(np.float32) @ b.astype(np.float32), rtol=1e-2, atol=1e-2)


def test_only_a_tensor_that_is_never_touched_may_be_none():
    x = floats(2, 8)
    np.testing.assert_array_equal(kernels.add_rows(x, None, 2, has_bias=False), x * 2)
    with pytest.raises(ArgumentError, match="`bias` must be a tensor, since the kernel uses it, but is None"):
        kernels.add_rows(x, None, 2)


def test_a_size_is_solved_from_a_sum_and_several_outputs_come_as_a_list():
    each, ends = kernels.differences()(np.array([0, 2, 7], np.int32))
    assert (each.tolist(), ends.tolist()) == ([2, 5], [2, 7])


def test_an_input_is_written_in_place_and_arguments_may_come_by_name():
    whole = np.zeros(6, np.int32)
    kernels.add_to(4)(whole[1:5], amount=np.int64(3))
    assert whole.tolist() == [0, 3, 3, 3, 3, 0]


def test_a_pointer_takes_any_tensor_that_is_large_enough():
    source, target = np.arange(12, dtype=np.int32).reshape(3, 4), np.zeros(6, np.int64)
    kernels.copy_from_pointers()(source, target, 12)
    assert target.view(np.int32).tolist() == list(range(12))
    with pytest.raises(ArgumentError, match="`source` must be a tensor of 52 bytes or more, but has 48"):
        kernels.copy_from_pointers()(source, target, 13)


def test_cooperative_and_cluster_kernels():
    assert kernels.rotate(3)(np.zeros(3, np.int32)).tolist() == [1, 2, 0]
    assert kernels.cluster_ranks(4, 2)().tolist() == [0, 1, 0, 1]


INTS = np.zeros(4, np.int32)


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((INTS,), {}, "add: it takes 2 arguments (x, amount), but got 1"),
        ((floats(4), 1), {}, "`x` must be int32, but is float32"),
        ((INTS.astype(">i4"), 1), {}, "`x` must be int32, but has a dtype that no kernel takes"),
        ((np.zeros(5, np.int32), 1), {}, "`x` must have shape (4,), but has shape (5,)"),
        ((np.zeros((4, 1), np.int32), 1), {}, "`x` must have shape (4,), but has shape (4, 1)"),
        ((np.zeros(8, np.int32)[::2], 1), {}, "`x` must have strides (1,), but has strides (2,)"),
        ((INTS[::-1], 1), {}, "`x` must have no negative stride"),
        (([0, 0, 0, 0], 1), {}, "`x` must be a tensor, but is a value of type list"),
        ((np.broadcast_to(INTS, 4), 1), {}, "an array that it writes is read-only"),
        ((INTS, 1.5), {}, "`amount` must be a number of type int32, but is 1.5"),
        ((INTS, 2**31), {}, "`amount` must be a number of type int32, but is 2147483648"),
        ((INTS,), {"amont": 1}, "it has no parameter `amont`; it takes x, amount"),
        ((), {"amount": 1}, "it got no value for x"),
    ],
)
def test_a_bad_argument_is_named_with_what_was_expected(args, kwargs, message):
    with pytest.raises(ArgumentError) as refusal:
        kernels.add_to(4)(*args, **kwargs)
    assert message in str(refusal.value)


def test_a_clash_says_which_argument_gave_the_size():
    @T.prim_func
    def pair(a: T.Tensor((n := T.dynamic("n"),), "int32"), b: T.Tensor((n,), "int32")):
        with T.Kernel(1, threads=32):
            b[0] = a[0]

    with pytest.raises(ArgumentError, match=r"shape \(4,\), but has shape \(2,\); n = 4 comes from `a`"):
        tilewright.compile(pair)(INTS, INTS[:2])


def test_values_that_are_equal_but_of_other_types_get_their_own_kernels():
    assert kernels.scaled(8, 2) is kernels.scaled(8, 2)
    assert kernels.scaled(8, 2) is not kernels.scaled(8, 3)

    @tilewright.jit(out_idx=0)
    def says(values):
        @T.prim_func
        def kernel(y: T.Tensor((1,), "int32")):
            with T.Kernel(1, threads=1):
                y[0] = len(str(values))

        return kernel

    values = [1]
    assert [says(value)()[0] for value in (1, 1.0, True, values)] == [1, 3, 4, 3]
    values.append(2)
    assert says(values)()[0] == 6


def test_an_eager_function_compiles_from_its_sizes_alone():
    kernel = kernels.matmul.compile(n=64, k=64)
    assert "wgmma" in kernel.get_kernel_source()
    assert ([param.name for param in kernel.params], kernel.out_idx) == (["a", "b", "c"], [2])
    assert "tile.gemm" in kernels.matmul.get_tir(n=64, k=64).script()
    with pytest.raises(TypeError, match=r"matmul\(\) missing 1 required positional argument: 'b'"):
        kernels.matmul(floats(1, 64))


def test_the_target_chooses_the_code():
    traced = kernels.matmul.get_tir(n=64, k=64)
    for target in ("cuda -arch=sm_80", {"kind": "cuda", "arch": "sm_80"}):
        assert "wgmma" not in tilewright.compile(traced, target=target, execution_backend="cython").get_kernel_source()
    with pytest.raises(tilewright.UnsupportedError, match="only for CUDA, and the target is `metal`"):
        tilewright.compile(traced, target="metal")


def test_par_compile_keeps_the_order_and_may_pass_over_failures():
    with pytest.warns(tilewright.TilewrightWarning, match="kernel 1 did not compile"):
        built = kernels.scaled.par_compile([(4, 3.0), {"size": 4, "dtype": "float17"}, (4, 5.0)], ignore_error=True)
    assert [kernel and kernel(np.ones(4, np.float32))[0] for kernel in built] == [3, None, 5]


def test_threads_share_a_kernel_and_a_jit_function_can_be_pickled():
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        sums = list(pool.map(lambda n: kernels.differences()(np.arange(n, dtype=np.int32))[0].sum(), range(2, 10)))
    assert sums == list(range(1, 9))
    assert pickle.loads(pickle.dumps(kernels.scaled)) is kernels.scaled


def overrun(ignored):
    @T.prim_func
    def plain(y: T.Tensor((32,), "int32")):
        with T.Kernel(1, threads=32):
            tile = T.alloc_shared((32,), "int32")
            for i in T.Parallel(32):
                tile[i + 1] = i
            T.copy(tile, y)

    @T.prim_func
    def waved_through(y: T.Tensor((32,), "int32")):
        with T.Kernel(1, threads=32):
            tile = T.alloc_shared((32,), "int32")
            T.clear(tile)
            for i in T.Parallel(32):
                tile[i + 1] = i  # tl: ignore[out-of-bounds]
            T.copy(tile, y)

    return waved_through if ignored else plain


def test_a_proven_mistake_raises_with_its_diagnostic(monkeypatch):
    with pytest.raises(KernelError) as mistake:
        tilewright.compile(overrun(ignored=False))
    assert "error[out-of-bounds]" in str(mistake.value)
    assert "tile[i + 1] = i" in str(mistake.value)
    assert tilewright.compile(overrun(ignored=True)).name == "waved_through"
    monkeypatch.setenv("TILEWRIGHT_CHECKS", "warn")
    with pytest.warns(tilewright.TilewrightWarning, match="out-of-bounds"):
        tilewright.compile(overrun(ignored=False))


def test_the_simulator_prints_and_raises_what_depends_on_the_data(capsys):
    @T.prim_func
    def guarded(x: T.Tensor((1,), "int32")):
        with T.Kernel(1, threads=1):
            T.print(x[0], msg="seen")
            T.device_assert(x[0] > 0, "x is not positive")

    with pytest.raises(KernelError, match="x is not positive"):
        tilewright.compile(guarded)(np.array([-7], np.int32))
    assert "-7" in capsys.readouterr().out


def test_an_observer_hears_of_each_launch_until_it_is_removed():
    heard = []

    def observer(kernel, arguments):
        heard.append((kernel.name, arguments[1]))

    launching.add_observer(observer)
    try:
        kernels.add_to(4)(INTS.copy(), 1)
        with pytest.raises(ArgumentError):
            kernels.add_to(4)(INTS, None)
    finally:
        launching.remove_observer(observer)
    kernels.add_to(4)(INTS.copy(), 2)
    assert heard == [("add", 1)]


def test_the_profiler_checks_against_a_reference():
    profiler = kernels.scaled(70).get_profiler(tilewright.TensorSupplyType.Randn)
    profiler.assert_allclose(lambda x: x * 2)
    profiler.assert_consistent(repeat=1)
    with pytest.raises(AssertionError, match=r"of 70 elements differ .* The first is at \[\d+\], where the output has"):
        profiler.assert_allclose(lambda x: x * 3)
    with pytest.raises(ValueError, match=r"`starts`, whose shape \(\(count \+ 1\),\) is dynamic"):
        kernels.differences().run_once()
    inputs = kernels.differences().get_profiler()._get_inputs(dynamic_symbolic_constraints={"count": 4})
    assert tuple(inputs[0].shape) == (5,)


def test_do_bench_counts_its_calls():
    calls = []
    times = tilewright.profiler.do_bench(
        lambda: calls.append(1), _n_warmup=2, _n_repeat=3, quantiles=[0, 1], backend="wall", device="cpu"
    )
    assert len(calls) == 1 + 5 + 2 + 3
    assert 0 <= times[0] <= times[1]


@pytest.mark.parametrize("has_bias", [False, True])
def test_simplifying_drops_the_tensors_that_are_never_touched(has_bias):
    @tilewright.jit(out_idx=1 + has_bias)
    @tilewright.transform.simplify_prim_func
    def shifted(has_bias):
        @T.prim_func
        def shift(x: T.Tensor((4,), "int32"), bias: T.Tensor((4,), "int32"), y: T.Tensor((4,), "int32")):
            with T.Kernel(1, threads=4):
                for i in T.Parallel(4):
                    y[i] = x[i] + (bias[i] if has_bias else 0)

        return shift

    assert shifted(has_bias)(*[INTS + 1] * (1 + has_bias)).tolist() == [1 + has_bias] * 4


def test_lower_gives_the_cuda_for_a_target():
    target = tilewright.tvm.target.Target({"kind": "cuda", "arch": "sm_80"})
    assert "mma" in tilewright.lower(kernels.matmul.get_tir(n=64, k=64), target=target).kernel_source


def test_a_kernel_compiles_for_a_target_that_has_what_this_card_lacks():
    @T.prim_func
    def held(x: T.Tensor((128, 32), "float32")):
        with T.Kernel(1, threads=128):
            far, near = T.alloc_tmem((128, 32), "float32"), T.alloc_fragment((128, 32), "float32")
            T.copy(x, near)
            T.copy(near, far)

    assert "tcgen05" in tilewright.compile(held, target="sm_100a").get_kernel_source()
