"""Exported PyTorch ops: their schemas and shapes on any machine with PyTorch, and their results on a GPU."""

import importlib.util
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

torch = pytest.importorskip("torch")


@pytest.fixture
def load(exported):
    def call(name, folder=exported):
        spec = importlib.util.spec_from_file_location(f"{name}_torch", folder / f"{name}_torch.py")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return getattr(module, name)

    return call


def test_the_schema_declares_what_is_written(load):
    schema = str(load("accumulate")._schema).partition("::")[2]
    assert schema == "accumulate(Tensor X, Tensor(a1!) Total, float scale, SymInt shift) -> Tensor"
    assert load("accumulate") is load("accumulate")
    assert len(load("größe")._schema.arguments) == 3


def test_shapes_follow_the_inputs_with_no_gpu(load):
    x = torch.empty(7, 80, device="meta")[:, :64]
    pairs = load("accumulate")(x, torch.empty(7, 64, device="meta"), 0.5, 3)
    assert (pairs.shape, pairs.dtype, pairs.device.type) == ((14, 64), torch.float32, "meta")


def step(op, x, total):
    return op(x, total, 0.5, -3) + 1


def assert_step(run, rows):
    x, total = torch.randn(rows, 80, device="cuda")[:, :64], torch.randn(rows, 64, device="cuda")
    wanted = total + x * 0.5 - 3
    torch.testing.assert_close(run(x, total), torch.stack([x, -x], 1).flatten(0, 1) + 1)
    torch.testing.assert_close(total, wanted)


@pytest.mark.usefixtures("hopper")
class TestOnAGpu:
    def test_sizes_stay_dynamic_on_any_thread(self, load):
        op = load("accumulate")
        for rows in (1, 33, 0):
            assert_step(lambda x, total: step(op, x, total), rows)
        with ThreadPoolExecutor() as pool:
            assert_step(lambda x, total: pool.submit(step, op, x, total).result(), 9)

    def test_under_torch_compile(self, load):
        op = load("accumulate")
        compiled = torch.compile(lambda x, total: step(op, x, total), fullgraph=True, dynamic=True)
        for rows in (5, 40):
            assert_step(compiled, rows)

    def test_a_cuda_graph_replays_a_first_call(self, load):
        gemm, graph = load("gemm"), torch.cuda.CUDAGraph()
        a, b = (torch.zeros(shape, device="cuda", dtype=torch.float16) for shape in [(256, 128), (128, 512)])
        with torch.cuda.graph(graph):
            c = gemm(a, b)
        for _ in range(2):
            a.normal_(), b.normal_()
            graph.replay()
            torch.testing.assert_close(c, (a.float() @ b.float()).half(), rtol=2e-3, atol=2e-2)

    @pytest.mark.parametrize(
        ("old", "new", "words"),
        [
            (r'"version": "1\d\.\d"', '"version": "99.0"', r"needs a driver for CUDA 99, but this one is for CUDA \d"),
            ('"sm_90a"', '"sm_80"', "it was built for sm_80, but GPU 0 is sm_90"),
        ],
    )
    def test_a_driver_or_a_gpu_that_will_not_do_is_named(self, load, exported, tmp_path, old, new, words):
        manifest = shutil.copytree(exported, tmp_path / "copy") / "accumulate.manifest.json"
        manifest.write_text(re.sub(old, new, manifest.read_text()))
        with pytest.raises((RuntimeError, ValueError), match=words):
            assert_step(lambda x, total: step(load("accumulate", manifest.parent), x, total), 3)

    def test_a_refusal_names_both_sides(self, load):
        good = torch.zeros(5, 64, device="cuda")
        cases = {
            "be torch.float32, but got torch.float16": good.half(),
            "have shape (5, 64), but got (4, 64)": good[1:],
            "have strides (64, 1), but got (1, 5)": good.T.contiguous().T,
            "start at a multiple of 16 bytes, but got 0x": torch.zeros(321, device="cuda")[1:].view(5, 64),
            "be on cuda:0, but got cpu": good.cpu(),
        }
        for words, total in cases.items():
            with pytest.raises(ValueError, match=re.escape(f"accumulate: 'Total' must {words}")):
                load("accumulate")(good, total, 1.0, 0)
