"""Which NVRTC and CUPTI are taken, and that those of CUDA 12.8 work. `./dev extras` installs 12.8's wheels."""

import json
import shutil
import subprocess

import numpy as np
import pytest


@pytest.fixture(scope="session")
def wheels12(root):
    if not (root / ".deps/cuda12/nvidia/cuda_nvrtc").exists():
        pytest.skip("it needs NVRTC 12.8, which ./dev extras installs")
    return root / ".deps/cuda12/nvidia"


@pytest.fixture
def cuda12(wheels12):
    return {"TILEWRIGHT_CUDA_DIR": str(wheels12)}


@pytest.fixture
def both(wheels12, bin_dir, tmp_path):
    """The `nvidia` folder of an environment with the wheels of both versions."""
    folder = tmp_path / "lib/python3.12/site-packages/nvidia"
    folder.mkdir(parents=True)
    for wheel in wheels12.iterdir():
        (folder / wheel.name).symlink_to(wheel)
    (folder / "cu13").symlink_to(bin_dir.parent / "cuda")
    return folder


@pytest.fixture
def driver12(fake_gpu, wheels12, tmp_path):
    """A toolkit with the real NVRTC 12.8, and the stand-in as its CUPTI and as a driver for CUDA 12."""
    env = fake_gpu("old-driver")
    (tmp_path / "toolkit/extras/CUPTI/lib64").mkdir(parents=True)
    (tmp_path / "toolkit/extras/CUPTI/lib64/libcupti.so.12").symlink_to(f"{env['LD_LIBRARY_PATH']}/libcuda.so.1")
    (tmp_path / "toolkit/lib64").symlink_to(wheels12 / "cuda_nvrtc/lib")
    return {**env, "TILEWRIGHT_CUDA_DIR": str(tmp_path / "toolkit")}


def detail(report, name):
    return next(check["detail"] for check in report["checks"] if check["name"] == name)


@pytest.fixture
def doctor(analyze):
    return lambda name, **env: detail(analyze("doctor", "--format", "json", env=env, expect=None).json(), name)


@pytest.mark.parametrize(
    ("file", "target"),
    [("gemm", "sm_80"), ("blackwell/gemm", "sm_100a"), ("softmax", "sm_120")],
)
def test_nvrtc_12_assembles_for_the_other_families(analyze, cuda12, file, target):
    report = analyze("check", f"examples/{file}.py", "--target", target, "--format", "json", env=cuda12).json()
    assert [finding for finding in report["files"][0]["diagnostics"] if finding["severity"] == "error"] == []
    launches = [launch for kernel in report["files"][0]["kernels"] for launch in kernel["launches"]]
    assert launches
    assert {launch["registersSource"] for launch in launches} == {"ptxas"}


@pytest.mark.parametrize("file", ["gemm", "flash_attention"])
def test_its_ptxas_does_not_serialise_the_gemms(analyze, cuda12, file):
    shown = analyze("show", f"examples/{file}.py", env=cuda12).out
    assert "wgmma" in shown
    assert "ptxas" in shown
    assert "serialized" not in shown


@pytest.mark.parametrize("block", [16, 32])
def test_it_assembles_fp4_with_block_scales(analyze, cuda12, block):
    values = ["-D", "dtype=T.float4_e2m1fn", "-D", f"block={block}", "--kernel", "scaled", "--target", "sm_100a"]
    ptx = analyze("ir", "tests/kernels/programs/tcgen05.py", *values, "--pass", "ptx", env=cuda12).out
    assert f".block_scale.scale_vec::{64 // block}X" in ptx


def test_a_target_that_it_lacks_is_named(analyze, cuda12, tmp_path):
    done = analyze("build", "examples/softmax.py", "--target", "sm_103a", "-o", tmp_path, env=cuda12, expect=3)
    assert "NVRTC 12.8 cannot compile for sm_103a" in done.err


def test_13_comes_first_in_a_folder_unless_12_is_chosen(doctor, both):
    assert doctor("NVRTC", TILEWRIGHT_CUDA_DIR=str(both)).startswith(f"13.0, {both}/cu13/")
    chosen = {"TILEWRIGHT_CUDA_DIR": str(both), "TILEWRIGHT_CUDA_MAJOR": "12"}
    assert doctor("NVRTC", **chosen) == f"12.8, {both}/cuda_nvrtc/lib/libnvrtc.so.12"
    assert doctor("nvdisasm", **chosen) == f"{both}/cu13/bin/nvdisasm"
    assert doctor("NVRTC", TILEWRIGHT_CUDA_MAJOR="11") == "TILEWRIGHT_CUDA_MAJOR must be 12 or 13, not '11'"


def test_an_older_nvrtc_is_named_and_hides_no_newer_one(doctor, bin_dir, tool_env, tmp_path):
    old = tmp_path / "lib/python3.11/site-packages/nvidia/cuda_nvrtc/lib"
    old.mkdir(parents=True)
    for name in ("libnvrtc.so.12", "libnvrtc-builtins.so.12.6"):
        (old / name).touch()
    assert f"{old}/libnvrtc.so.12 is 12.6, which is too old" in doctor("NVRTC", TILEWRIGHT_CUDA_DIR=str(old.parents[1]))

    (tmp_path / "bin").mkdir()
    program = shutil.copy(bin_dir / "tl-analyze", tmp_path / "bin")
    env = {**tool_env, "CUDA_HOME": str(bin_dir.parent / "cuda")}
    done = subprocess.run([program, "doctor", "--format", "json"], env=env, capture_output=True)
    assert detail(json.loads(done.stdout), "NVRTC").startswith("13.")


def test_a_driver_for_12_profiles_with_the_parts_of_12(analyze, driver12, kernel_file):
    assert analyze("doctor", "--format", "json", env=driver12).json()["isReady"]
    assert "%" in analyze("profile", kernel_file, env=driver12).out


def test_an_older_cupti_is_refused(doctor, driver12):
    assert "libcupti.so.12 is older than CUDA 12.8" in doctor("CUPTI", **driver12 | {"FAKE_GPU": "old-cupti"})


@pytest.mark.parametrize(("target", "code"), [("sm_90a", "cubin"), ("sm_80", "PTX")])
def test_code_too_new_for_the_driver_is_refused_by_the_runner(analyze, fake_gpu, kernel_file, tmp_path, target, code):
    np.save(tmp_path / "a.npy", np.zeros(256, np.float32))
    flags = ["--on", "gpu", "--target", target, "--in", tmp_path / "a.npy", "--out-dir", tmp_path]
    error = analyze("run", kernel_file, *flags, env=fake_gpu("old-driver"), expect=3).err
    assert f"the {code} was made by CUDA 13.0, but the NVIDIA driver supports only CUDA 12.4" in error
    assert "nvidia-cuda-nvrtc-cu12" in error
