"""`tl-analyze doctor` says what is there, and how to get what is not."""

import sys

import numpy as np
import pytest


@pytest.fixture
def doctor(analyze, fake_gpu):
    def run(*flags, trouble="", expect=0, cwd=".", **variables):
        env = {**fake_gpu(trouble), "TILEWRIGHT_PYTHON": sys.executable, **variables}
        report = analyze("doctor", "--format", "json", *flags, env=env, expect=expect, cwd=cwd).json()
        assert report["isReady"] == (expect == 0)
        return {check["name"]: check for check in report["checks"]}

    return run


def test_a_machine_that_has_it_all_is_ready_and_launches_nothing(doctor, tmp_path):
    checks = doctor(FAKE_GPU_LOG=str(tmp_path / "log"))
    assert checks["GPU"]["detail"] == "Fake GPU, sm_90, 132 SMs"
    assert checks["NumPy"]["detail"] == np.__version__
    assert {checks[name]["status"] for name in ("NVRTC", "tl-runner", "driver", "CUPTI", "counters")} == {"found"}
    assert "launch" not in (tmp_path / "log").read_text()


@pytest.mark.parametrize(
    ("trouble", "code", "missing", "words", "skipped"),
    [
        ("no-device", 3, "GPU", "no GPU to run on", ["counters"]),
        ("no-permission", 0, "counters", "NVreg_RestrictProfilingToAdminUsers=0", []),
    ],
)
def test_only_the_cause_is_missing(doctor, trouble, code, missing, words, skipped):
    checks = {name: check for name, check in doctor(trouble=trouble, expect=code).items() if check["runner"]}
    assert [name for name, check in checks.items() if check["status"] == "missing"] == [missing]
    assert [name for name, check in checks.items() if check["status"] == "skipped"] == skipped
    assert words in checks[missing]["detail"]


def test_a_driver_for_cuda_12_is_too_old_for_the_parts_of_13(doctor):
    checks = doctor(trouble="old-driver", expect=3)
    for name, cure in [("driver", "nvidia-cuda-nvrtc-cu12"), ("CUPTI", "nvidia-cuda-cupti-cu12")]:
        assert checks[name]["status"] == "missing"
        assert "driver 580 or newer" in checks[name]["detail"]
        assert cure in checks[name]["detail"]


def test_each_of_nvidias_parts_names_its_package(doctor, no_nvrtc):
    checks = doctor(expect=3, **no_nvrtc)
    for name in ("NVRTC", "nvdisasm", "CUPTI"):
        assert f"pip install nvidia-cuda-{name.lower()}" in checks[name]["detail"]


def test_python_and_the_cache_are_optional(doctor, tmp_path):
    (tmp_path / "file").write_text("")
    checks = doctor("--python", tmp_path / "none", XDG_CACHE_HOME=str(tmp_path / "file"))
    assert [checks[name]["status"] for name in ("Python", "NumPy", "cache folder")] == ["missing", "skipped", "missing"]


def test_nothing_in_the_current_folder_is_run(doctor, tmp_path):
    for name in ("tilelang", "numpy", "csv", "email"):
        (tmp_path / f"{name}.py").write_text("open('ran', 'w')")
    assert doctor(cwd=tmp_path)["Python"]["status"] == "found"
    assert not (tmp_path / "ran").exists()


def test_the_text_ends_with_what_is_missing(analyze, fake_gpu):
    text = analyze("doctor", env=fake_gpu("no-device"), expect=3).out
    assert "  missing  GPU           no GPU to run on" in text
    assert "Not ready to measure kernels. Missing: GPU.\n" in text


def test_cupti_is_found_beside_the_copied_runner(analyze, box, fake_gpu):
    driver = fake_gpu()
    (box.cache / "tilewright").mkdir(parents=True)
    (box.cache / "tilewright/cuda").symlink_to(driver.pop("TILEWRIGHT_CUDA_DIR"))
    checks = analyze("doctor", "--runner", "ssh:box", "--format", "json", env=box(driver)).json()["checks"]
    (cupti,) = [check for check in checks if check["name"] == "CUPTI"]
    assert (cupti["runner"], cupti["detail"]) == ("ssh:box", f"{box.cache}/tilewright/cuda/lib/libcupti.so.13")
