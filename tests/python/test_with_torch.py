"""PyTorch's tensors on the CPU, in a process of their own: importing it changes which library makes tensors."""

import importlib.util
import os
import sys

import pytest
from python.programs import DOUBLE, ROOT, run, write


@pytest.fixture
def python():
    if importlib.util.find_spec("torch"):
        return sys.executable
    installed = os.environ.get("TILEWRIGHT_TEST_TORCH") or ROOT / ".deps/torch/bin/python"
    if not os.path.exists(installed):
        pytest.skip("it needs PyTorch, which ./dev extras installs")
    return installed


def test_tensors_with_and_without_a_dlpack_table(tmp_path, python):
    code = """
        import torch
        import tilewright
        from python import package_kernels as kernels
        from tilewright import arrays

        class Older(torch.Tensor):
            __dlpack_c_exchange_api__ = None

        for kind in (torch.Tensor, Older):
            for name in ("float32", "bfloat16", "float8_e5m2"):
                x = torch.randn(70).to(getattr(torch, name))
                y = kernels.scaled(70, dtype=name)(x.as_subclass(kind))
                assert y.dtype == x.dtype and torch.equal(y.float(), x.float() * 2)
            x, bias = torch.randn(3, 11)[:, 2:10], torch.nn.Parameter(torch.randn(8))
            torch.testing.assert_close(kernels.add_rows(x.as_subclass(kind), bias, torch.tensor(3.0)), x * 3 + bias)

        try:
            kernels.scaled(70)(torch.zeros(70, dtype=torch.complex64))
        except tilewright.ArgumentError as error:
            print(error)

        kernels.scaled(70).get_profiler().assert_allclose(lambda x: torch.mul(x, 2))
        wide = torch.arange(12.0).view(3, 4)[:, 1:3].expand(2, 3, 2)
        copy = arrays.duplicate(wide)
        assert torch.equal(copy, wide) and copy.stride() == wide.stride() and copy.data_ptr() % 16 == 0

        tuned = tilewright.autotune(configs={"block": [1, 32]}, ref_prog=lambda x: x * 2)(kernels.scaled)
        print(tuned(64).config)
        """
    write(tmp_path, "it.py", code)
    said = run(tmp_path, "it.py", python=python).stdout.splitlines()
    assert said == ["scale: `x` must be float32, but has a dtype that no kernel takes", "{'block': 32}"]


def test_each_rank_of_torchrun_has_it(tmp_path, python):
    write(tmp_path, "it.py", DOUBLE, "import os; open('rank' + os.environ['RANK'], 'w').write(str(total(4)))")
    options = ["--nproc-per-node=2", "--standalone", "--local-addr=127.0.0.1"]
    run(tmp_path, "-m", "tilewright", "-m", "torch.distributed.run", *options, "it.py", python=python)
    assert [path.read_text() for path in tmp_path.glob("rank*")] == ["8", "8"]
