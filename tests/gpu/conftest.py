"""Machines to test on: one with a stand-in for the GPU, one with no NVRTC, and this one if it has a GPU."""

import json
import subprocess

import pytest


@pytest.fixture(scope="session")
def ask_runner(bin_dir, tool_env):
    """Sends bytes to tl-runner, and gives the first line of its reply."""
    if not (bin_dir / "tl-runner").exists():
        pytest.skip("tl-runner was not built, because CMake found no CUDA headers")

    def ask(request, env=None):
        environment = {**tool_env, **(env or {})}
        done = subprocess.run([bin_dir / "tl-runner"], input=request, env=environment, capture_output=True, timeout=60)
        return json.loads(done.stdout.partition(b"\n")[0])

    return ask


@pytest.fixture(scope="session")
def device(ask_runner):
    """This machine's GPU, or None."""
    return ask_runner(b'{"protocol": 1, "command": "device", "blobBytes": []}\n').get("device")


@pytest.fixture(scope="session")
def hopper(device):
    if device is None or device["capability"] != 90:
        pytest.skip("needs an sm_90 GPU")


@pytest.fixture(scope="session")
def fake_gpu(bin_dir, tmp_path_factory):
    """Gives the environment in which FakeCuda.cpp is the driver and CUPTI, beside the real NVRTC."""
    fake = bin_dir.parent / "fake-cuda/lib"
    if not (fake / "libcuda.so.1").exists():
        pytest.skip("the stand-in driver was not built")
    toolkit = tmp_path_factory.mktemp("toolkit")
    (toolkit / "lib").mkdir()
    for library in [*fake.iterdir(), *(bin_dir.parent / "cuda").glob("lib*/libnvrtc*.so.*")]:
        if not (toolkit / "lib" / library.name).exists():
            (toolkit / "lib" / library.name).symlink_to(library)
    return lambda trouble="": {"LD_LIBRARY_PATH": str(fake), "TILEWRIGHT_CUDA_DIR": str(toolkit), "FAKE_GPU": trouble}


@pytest.fixture
def no_nvrtc(tmp_path):
    return {"TILEWRIGHT_CUDA_DIR": str(tmp_path)}
