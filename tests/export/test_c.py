"""Exported C launchers, called from C++ on the stand-in driver and on a GPU."""

import json
import os
import re
import shutil
import subprocess

import pytest

PROBE = r"""
#include "accumulate.h"
#include "gemm.h"
#include "größe.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int64_t offset = 0;
template <class... Sizes> tw_tensor on(int64_t gpu, const char *dtype, Sizes... sizes) {
  int64_t shape[] = {sizes...};
  return tw_dense((void *)(((gpu + 1) << 32) + (offset += 4096)), dtype, sizeof...(sizes), shape);
}

int main(int, char **words) {
  auto is = [&](const char *name) { return strcmp(words[1], name) == 0; };
  tw_status status;
  if (is("gemm")) {
    tw_tensor a = on(0, "float16", 256, 128), b = on(0, "float16", 128, 512), c = on(0, "float16", 256, 512);
    gemm_launch(&a, &b, &c, nullptr);
    status = gemm_launch(&a, &b, &c, nullptr);
  } else if (is("names")) {
    tw_tensor given = on(0, "int32", 32), result = on(0, "int32", 33);
    status = grC3B6C39Fe_launch(&given, &result, 1, 2, nullptr);
  } else {
    int64_t rows = is("empty") ? 0 : is("huge") ? 1LL << 31 : 5;
    tw_tensor x = on(0, "float32", rows, 64), total = on(is("elsewhere"), "float32", rows + is("shape"), 64);
    x.strides[0] = 80;
    x.strides[1] += is("stride");
    total.rank -= is("rank");
    total.dtype = is("dtype") ? "float16" : total.dtype;
    total.data = is("host") ? (void *)64 : (char *)total.data + 4 * is("misaligned");
    tw_output pairs = {};
    if (accumulate_outputs(&x, &total, &pairs, 0.5F, -3).code == TW_OK)
      printf("%zu bytes\n", pairs.bytes);
    pairs.tensor.data = on(0, "float32", 1).data;
    status = accumulate_launch(is("null") ? nullptr : &x, &total, &pairs.tensor, 0.5F, -3, nullptr);
  }
  puts(status.message);
  return status.code;
}
"""
BAD_ARGUMENT, WRONG_GPU, DRIVER_ERROR = 1, 2, 3


@pytest.fixture(scope="module")
def probe(exported, fake_gpu, bin_dir, tool_env, tmp_path_factory):
    if os.environ.get("ASAN_OPTIONS") or not shutil.which("clang-22"):
        pytest.skip("needs clang-22, and a stand-in driver that links without sanitizers")
    folder = tmp_path_factory.mktemp("probe")
    (folder / "probe.cpp").write_text(PROBE)
    flags = ["-Wall", "-Wextra", "-Werror", "-I", exported, "-isystem", bin_dir.parent / "cuda/include"]
    subprocess.run(["clang-22", "-std=c11", "-pedantic", "-c", *flags, *exported.glob("*.c")], cwd=folder, check=True)
    driver = ["-L", fake_gpu()["LD_LIBRARY_PATH"], "-l:libcuda.so.1"]
    subprocess.run(["clang++-22", *flags, "probe.cpp", *folder.glob("*.o"), *driver], cwd=folder, check=True)

    def run(case, trouble="", arguments=0):
        notes = {"FAKE_GPU_CALLS": folder / "calls", "FAKE_GPU_LOG": folder / "log"}
        for path in notes.values():
            path.write_text("")
        environment = {**tool_env, **fake_gpu(trouble), **notes, "FAKE_GPU_ARGUMENTS": str(arguments)}
        done = subprocess.run([folder / "a.out", case], env=environment, capture_output=True, text=True, timeout=60)
        done.calls = [json.loads(line) for line in (folder / "calls").read_text().splitlines()]
        done.events = (folder / "log").read_text().split()[1::2]
        return done

    return run


def test_sizes_strides_and_scalars_reach_the_kernel(probe, exported):
    plan = json.loads((exported / "accumulate.manifest.json").read_text())["plan"]
    names = [plan["parameters"][index]["name"] for index in plan["variants"][0]["launches"][0]["parameters"]]
    done = probe("fine", arguments=len(names))
    assert (done.returncode, done.stdout) == (0, "2560 bytes\n\n")
    (launch,) = done.calls
    assert (launch["grid"], launch["block"]) == ([5, 1, 1], [64, 1, 1])
    passed = {name: value % 2**32 for name, value in zip(names, launch["arguments"], strict=True)}
    wanted = {"X": 4096, "Total": 8192, "Pairs": 12288, "scale": 0x3F000000, "shift": 2**32 - 3, "rows": 5, "pitch": 80}
    assert passed == {name: wanted[name] for name in names}


def test_an_empty_grid_launches_nothing(probe):
    done = probe("empty")
    assert (done.returncode, done.stdout, done.calls) == (0, "0 bytes\n\n", [])


@pytest.mark.parametrize(
    ("case", "trouble", "code", "message"),
    [
        ("dtype", "", BAD_ARGUMENT, "'Total' must be float32, but is float16"),
        ("rank", "", BAD_ARGUMENT, "'Total' must have rank 2, but has rank 1"),
        ("shape", "", BAD_ARGUMENT, "'Total' must have shape (5, 64), but has (6, 64)"),
        ("stride", "", BAD_ARGUMENT, "'X' must have strides (80, 1), but has (80, 2)"),
        ("misaligned", "", BAD_ARGUMENT, "'Total' must start at a multiple of 16 bytes, but starts at 0x100002004"),
        ("null", "", BAD_ARGUMENT, "'X' must be a float32 tensor, but it or its dtype is null"),
        ("host", "", BAD_ARGUMENT, "'Total' must be on GPU 0, but 0x40 is not a GPU's memory"),
        ("elsewhere", "", WRONG_GPU, "'Total' must be on the current GPU, 0, but is on GPU 1"),
        ("fine", "ampere", WRONG_GPU, "it was built for sm_90a, but GPU 0 is sm_80"),
        ("fine", "no-context", WRONG_GPU, "this thread has no current GPU; call cudaSetDevice first"),
        ("fine", "old-driver", DRIVER_ERROR, "its cubin needs a driver for CUDA 13, but this one is for CUDA 12.4"),
    ],
)
def test_a_refusal_names_both_sides(probe, case, trouble, code, message):
    done = probe(case, trouble)
    assert (done.returncode, done.stdout.splitlines()[-1], done.calls) == (code, f"accumulate: {message}", [])


def test_a_size_past_its_type_is_refused(probe):
    done = probe("huge")
    assert (done.returncode, done.calls) == (BAD_ARGUMENT, [])


def test_each_card_gets_its_own_build_which_is_loaded_once(probe):
    hopper, ampere = probe("gemm"), probe("gemm", "ampere")
    assert hopper.events == ampere.events == ["load", "launch", "launch"]
    assert [call["sizes"] for call in hopper.calls[:3]] == [[128, 256], [512, 128], [512, 256]]
    assert not any("map" in call for call in ampere.calls)


def test_names_stay_text(probe, exported):
    assert probe("names").stdout == "größe: '输出' must have shape (32), but has (33)\n"
    comments = re.findall(r"// programs.py:\d+ .*", (exported / "größe.cu").read_text())
    assert any(comment.endswith("joins no lines:") for comment in comments)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--targets", "sm_80,sm_1"], "'sm_1', which is no target"),
        (["--targets", "sm_80", "--gpu", "A100"], "only one"),
    ],
)
def test_bad_targets(analyze, tmp_path, flags, words):
    assert words in analyze("build", "examples/gemm.py", *flags, "-o", tmp_path, expect=2).err


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize(
    ("file", "target"), [("gemm.cu", "sm_80"), ("gemm.sm_90a.cu", "sm_90a"), ("größe.cu", "sm_90a")]
)
def test_nvcc_compiles_the_cuda(exported, tmp_path, file, target):
    subprocess.run(["nvcc", "-cubin", f"-arch={target}", exported / file, "-o", tmp_path / "it.cubin"], check=True)
    assert (tmp_path / "it.cubin").read_bytes().startswith(b"\x7fELF")


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs a CUDA toolkit")
def test_on_a_gpu_the_sample_is_right_and_clean(hopper, exported, root, tmp_path):
    subprocess.run(["cmake", "-S", root / "examples/export", "-B", tmp_path, f"-DEXPORT={exported}"], check=True)
    subprocess.run(["cmake", "--build", tmp_path], check=True)
    output = subprocess.check_output(["compute-sanitizer", tmp_path / "normalize", "37"], text=True)
    assert "The result is right" in output
    assert "ERROR SUMMARY: 0 errors" in output
