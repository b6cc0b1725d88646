"""What the launcher tells the driver, heard by the stand-in of tests/gpu."""

import json
import subprocess
import sys

import pytest
from python.programs import environment, run, write

PRELUDE = """
    import types
    import numpy as np
    from python import package_kernels as kernels
    from tilewright import launching

    class OnGpu:
        def __init__(self, address, shape, dtype="float32", strides=None, device=0, stream=None):
            self.shape, self.dtype, self.device = shape, np.dtype(dtype), types.SimpleNamespace(id=device)
            self.__cuda_array_interface__ = dict(
                data=(address, False), shape=shape, typestr=self.dtype.str, strides=strides, stream=stream
            )

    def allocator(self, like, device, dtype):
        return lambda shape, strides: OnGpu(0x9000, shape, dtype, device=device)

    launching.Launchable._allocator = allocator
"""


@pytest.fixture
def fake(bin_dir):
    library = bin_dir.parent / "fake-cuda/lib"
    if not (library / "libcuda.so.1").exists():
        pytest.skip("the stand-in driver is built only where there are CUDA headers")
    return {"LD_LIBRARY_PATH": str(library), "FAKE_GPU_EVERY_CALL": "1"}


@pytest.fixture
def calls(tmp_path, fake):
    def listen(code, arguments=0, **variables):
        write(tmp_path, "it.py", PRELUDE, code)
        log = tmp_path / "calls"
        run(tmp_path, "it.py", FAKE_GPU_CALLS=str(log), FAKE_GPU_ARGUMENTS=str(arguments), **fake, **variables)
        return [json.loads(line) for line in log.read_text().splitlines()]

    return listen


@pytest.fixture
def failure(tmp_path, fake):
    def last_words(code, **variables):
        write(tmp_path, "it.py", PRELUDE, code)
        return run(tmp_path, "it.py", expect=1, **fake, **variables).stderr.splitlines()[-1]

    return last_words


def test_it_launches_on_the_tensors_device_and_stream_and_loads_once_for_each_device(calls, tmp_path):
    code = """
        for device, stream in [(1, 77), (0, None), (1, 78)]:
            kernels.scaled(70)(OnGpu(0x1000, (70,), device=device, stream=stream))
        """
    heard = calls(code, 2, FAKE_GPU_LOG=str(tmp_path / "log"))
    assert [(call["device"], call["stream"]) for call in heard] == [(1, 77), (0, 0), (1, 78)]
    assert (heard[0]["grid"], heard[0]["threads"], heard[0]["arguments"]) == ([3, 1, 1], 32, [0x1000, 0x9000])
    assert (tmp_path / "log").read_text().count("load") == 2


def test_a_cubin_too_new_for_the_driver_names_both_versions(failure):
    words = failure("kernels.scaled(70)(OnGpu(0x1000, (70,)))", FAKE_GPU="old-driver")
    assert "the cubin was made by CUDA 13.0, but the NVIDIA driver supports only CUDA 12.4" in words


def test_sizes_strides_scalars_and_none_reach_the_kernel(calls, tmp_path):
    code = """
        kernel = kernels.add_rows.compile(columns=8, has_bias=False)
        open("names", "w").write(" ".join(each.name for each in kernel.parameters))
        kernel(OnGpu(0x1000, (5, 8), strides=(44, 4)), None, 1.0)
        kernel(OnGpu(0x1000, (0, 8)), None, 1.0)
        """
    [call] = calls(code, 6)
    passed = dict(zip((tmp_path / "names").read_text().split(), call["arguments"], strict=True))
    assert passed == {"x": 0x1000, "bias": 0, "scale": 0x3F800000, "y": 0x9000, "rows": 5, "pitch": 11}
    assert call["grid"] == [5, 1, 1]


def test_tensor_maps_are_made_anew_for_each_call(calls):
    code = """
        for address, rows in [(0x1000, 100), (0x2000, 100), (0x2000, 7)]:
            kernels.matmul(OnGpu(address, (rows, 128), "float16"), OnGpu(0x5000, (128, 64), "float16"))
        """
    maps = [call for call in calls(code) if call.get("map") in (0x1000, 0x2000)]
    assert [(each["map"], each["sizes"]) for each in maps] == [
        (0x1000, [128, 100]),
        (0x2000, [128, 100]),
        (0x2000, [128, 7]),
    ]
    # Half floats, a swizzle and a promotion of 128 B, and zeros beyond the edges.
    assert (maps[0]["strides"], maps[0]["format"]) == ([256], [6, 3, 2, 0])


def test_a_card_of_another_kind_gets_code_of_its_own(calls):
    code = """
        for device in (0, 1, 1):
            kernels.matmul(*(OnGpu(address, (64, 64), "float16", device=device) for address in (0x1000, 0x5000)))
        """
    heard = [call.get("device", "a tensor map") for call in calls(code, FAKE_GPU="mixed")]
    assert (heard[0], heard[-3:]) == ("a tensor map", [0, 1, 1])


def test_a_grid_that_synchronises_is_launched_cooperatively(calls, failure):
    code = 'kernels.rotate(4)(OnGpu(0x1000, (4,), "int32"))'
    assert calls(code)[0]["cooperative"]
    assert "LaunchError: rotated: it synchronises its grid" in failure(code, FAKE_GPU="crowded")


@pytest.mark.parametrize(
    ("code", "variables", "message"),
    [
        (
            "kernels.add_rows(OnGpu(16, (2, 8)), OnGpu(32, (8,), device=1), 1)",
            {},
            "`x` is on cuda:0 and `bias` is on cuda:1",
        ),
        ("kernels.scaled(8)(OnGpu(4, (8,)))", {}, "`x` must start at a multiple of 16 bytes"),
        ("kernels.scaled(8)(OnGpu(16, (8,)))", {"FAKE_GPU": "no-device"}, "there is no GPU to run on"),
        (
            "kernels.scaled(8)(OnGpu(16, (8,)))",
            {"FAKE_GPU": "ampere", "TILEWRIGHT_GPU": "h100"},
            "it was compiled for sm_90a, but its tensors are on cuda:0, which is the Fake GPU (sm_80)",
        ),
    ],
)
def test_what_cannot_be_launched_says_why(failure, code, variables, message):
    assert message in failure(code, **variables)


def test_a_plan_and_a_cubin_are_enough(analyze, calls, tmp_path):
    analyze("build", "examples/softmax.py", "-o", tmp_path / "built")
    code = """
        import json, pathlib
        [manifest], [cubin] = (pathlib.Path("built").glob(pattern) for pattern in ("*.json", "*.cubin"))
        kernel = launching.Launchable(json.dumps(json.loads(manifest.read_text())["plan"]), cubin.read_bytes())
        shape = tuple(size if isinstance(size, int) else 64 for size in kernel.passed[0].shape)
        kernel(OnGpu(0x1000, shape, kernel.passed[0].dtype))
        """
    assert calls(code, 1)[-1]["arguments"] == [0x1000]


CUBIN = "import hashlib; print(hashlib.sha256(kernels.scaled(8).get_cubin()).hexdigest())"


def test_the_cache_is_shared_by_processes_and_rebuilt_when_damaged(tmp_path):
    write(tmp_path, "it.py", PRELUDE, CUBIN)
    options = {"cwd": tmp_path, "env": environment(tmp_path), "stdout": subprocess.PIPE, "text": True}
    together = [subprocess.Popen([sys.executable, "it.py"], **options) for _ in range(3)]
    [digest] = {process.communicate(timeout=300)[0] for process in together}
    [entry] = (tmp_path / "cache/tilewright/cubins").glob("llvmcache-*")
    whole, stored = entry.read_bytes(), entry.stat().st_ino
    assert (run(tmp_path, "it.py").stdout, entry.stat().st_ino) == (digest, stored)
    entry.write_bytes(whole[: len(whole) // 2])
    assert run(tmp_path, "it.py").stdout == digest
    assert len(entry.read_bytes()) > len(whole) // 2


def test_the_cache_can_be_moved_and_switched_off(tmp_path):
    write(tmp_path, "off.py", PRELUDE, "kernels.tilelang.disable_cache()", CUBIN)
    write(tmp_path, "it.py", PRELUDE, CUBIN)
    run(tmp_path, "off.py")
    run(tmp_path, "it.py", TILELANG_CACHE_DIR=str(tmp_path / "elsewhere"))
    assert [path.parts[-4] for path in tmp_path.rglob("llvmcache-*")] == ["elsewhere"]
