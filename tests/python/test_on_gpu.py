"""The launcher on a real GPU, with PyTorch's tensors, streams and graphs."""

import threading

import pytest

torch = pytest.importorskip("torch")
if not torch.cuda.is_available():
    pytest.skip("it needs a GPU", allow_module_level=True)

import tilewright  # noqa: E402
import tilewright.language as T  # noqa: E402
from tilewright.profiler import do_bench  # noqa: E402

from python import package_kernels as kernels  # noqa: E402


def random(*shape, dtype=torch.float32):
    return torch.randn(*shape, device="cuda").to(dtype)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float8_e4m3fn"])
def test_outputs_are_pytorchs_own_tensors(dtype):
    x = random(1000, dtype=getattr(torch, dtype))
    y = kernels.scaled(1000, dtype=dtype)(x)
    assert (y.dtype, y.device) == (x.dtype, x.device)
    assert torch.equal(y.float(), x.float() * 2)


@pytest.mark.parametrize("rows", [0, 1, 300])
def test_tensor_maps_follow_each_calls_sizes_and_addresses(rows):
    for _ in range(2):
        a, b = random(rows, 256, dtype=torch.half), random(256, 128, dtype=torch.half)
        torch.testing.assert_close(kernels.matmul(a, b), a @ b, rtol=1e-2, atol=1e-1)


def test_strides_scalars_and_none():
    x, bias = random(7, 101)[:, :64], random(64)
    torch.testing.assert_close(kernels.add_rows(x, bias, 0.5), x * 0.5 + bias)
    assert torch.equal(kernels.add_rows(x, None, 2, has_bias=False), x * 2)


def test_a_misaligned_view_is_read_and_written_through_a_copy():
    whole = torch.zeros(66, dtype=torch.int32, device="cuda")
    with pytest.warns(tilewright.TilewrightWarning, match="16 bytes"):
        kernels.add_to(64)(whole[1:65], 3)
    assert whole.tolist() == [0] + [3] * 64 + [0]


def test_a_pointer_takes_a_tensor_or_an_address():
    source = torch.arange(40, dtype=torch.int32, device="cuda")
    target = torch.zeros_like(source)
    kernels.copy_from_pointers()(source.view(5, 8), target.data_ptr(), 40)
    assert torch.equal(source, target)


def test_cooperative_and_cluster_launches():
    assert kernels.rotate(8)(torch.zeros(8, dtype=torch.int32, device="cuda")).tolist() == [1, 2, 3, 4, 5, 6, 7, 0]
    if torch.cuda.get_device_capability() >= (9, 0):
        assert kernels.cluster_ranks(8, 4)().tolist() == [0, 1, 2, 3] * 2


@pytest.mark.parametrize("is_passed", [False, True])
def test_it_launches_on_the_current_stream_or_one_that_is_passed(is_passed):
    kernel, x = kernels.scaled(1000), torch.zeros(1000, device="cuda")
    kernel(x)
    torch.cuda.synchronize()
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(50_000_000)
        x.fill_(1)
        y = None if is_passed else kernel(x)
    y = kernel(x, stream=stream.cuda_stream) if is_passed else y
    torch.cuda.synchronize()
    assert y.sum().item() == 2000


def test_a_graph_captures_even_a_first_call():
    a, b = random(64, 64, dtype=torch.half), random(64, 64, dtype=torch.half)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        c = kernels.matmul(a, b, stages=3)
    a.copy_(torch.eye(64))
    graph.replay()
    assert torch.equal(c, b)


def test_a_thread_with_no_context_may_launch():
    x = torch.zeros(64, dtype=torch.int32, device="cuda")
    thread = threading.Thread(target=kernels.add_to(64), args=(x, 5))
    thread.start()
    thread.join()
    assert x.tolist() == [5] * 64


def test_tensors_on_two_devices_are_refused():
    with pytest.raises(tilewright.ArgumentError, match="`x` is on cuda:0 and `bias` is on the CPU"):
        kernels.add_rows(random(2, 64), torch.zeros(64), 1)


@pytest.mark.parametrize("backend", ["event", "cupti", "cudagraph", "wall"])
def test_each_backend_tells_a_long_call_from_a_short_one(backend):
    short, long = (
        do_bench(lambda cycles=cycles: torch.cuda._sleep(cycles), warmup=1, rep=5, backend=backend, return_mode="min")
        for cycles in (1_000, 100_000_000)
    )
    assert 0 < short < long / 2


def test_the_profiler_checks_on_inputs_of_its_own():
    profiler = kernels.scaled(1000).get_profiler()
    profiler.assert_allclose(lambda x: x * 2)
    assert profiler.do_bench(warmup=1, rep=2) > 0


def test_a_config_that_faults_costs_only_its_row():
    def factory(block, factor, limit):
        @T.prim_func
        def scale(x: T.Tensor((4096,), "float32"), y: T.Tensor((4096,), "float32")):
            with T.Kernel(4096 // block, threads=128) as index:
                for i in T.Parallel(block):
                    T.device_assert(x[index * block + i] < limit)
                    y[index * block + i] = x[index * block + i] * factor

        return scale

    rows = [(128, 2, 0), (128, 3, 9), (128, 2, 9), (256, 2, 9)]
    configs = [dict(zip(("block", "factor", "limit"), row, strict=True)) for row in rows]
    tuner = tilewright.autotuner.AutoTuner(factory, configs).set_compile_args(out_idx=-1)
    result = tuner.set_profile_args(ref_prog=lambda x: x * 2).run()
    assert [trial.status for trial in result.trials] == ["crashed", "wrong", "ok", "ok"]
    assert result.latency > 0
    assert result.ref_latency > 0
    assert result.kernel(torch.ones(4096, device="cuda")).sum().item() == 8192
