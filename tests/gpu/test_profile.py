"""`tl-analyze profile`: on a stand-in GPU everywhere, and on a real one where there is one."""

import json
import os
import re
import subprocess

import numpy as np
import pytest

KERNEL = """\
import tilelang
import tilelang.language as T


@T.macro
def soften(values):
    for i in T.Parallel(256):
        values[i] = T.exp2(values[i] * values[i])


@tilelang.jit(out_idx=[1])
def twice(dtype="float32"):
    @T.prim_func
    def main(A: T.Tensor((1024,), dtype), B: T.Tensor((1024,), "float32")):
        with T.Kernel(4, threads=128) as block:
            values = T.alloc_fragment((256,), "float32")
            T.copy(A[block * 256], values)
            soften(values)
            soften(values)
            T.copy(values, B[block * 256])

    return main
"""
MACRO_LINE, CALL_LINES = 8, [18, 19]


@pytest.fixture
def profile(analyze, fake_gpu, tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)

    def run(*flags, trouble="", expect=0):
        return analyze("profile", "kernel.py", *flags, cwd=tmp_path, env=fake_gpu(trouble), expect=expect)

    return run


def test_shares_sum_to_a_whole_and_macros_split_by_call(profile):
    found = profile("--format", "json").json()["profile"]
    assert found["time"]["medianNanoseconds"] == 5000
    samples = found["samples"]
    assert samples["total"] == 256 * 4 + 6
    assert sum(line["share"] for line in [*samples["lines"], samples["unattributed"]]) == pytest.approx(1)
    (macro,) = [line for line in samples["lines"] if line["line"] == MACRO_LINE]
    assert [part["calls"][0]["line"] for part in macro["parts"]] == CALL_LINES
    assert macro["work"] == 3 * macro["waiting"]


def test_the_gutter_sums_to_a_hundred(profile):
    heading, _, listing = profile().out.partition("  work   wait\n")
    assert "5.0 µs" in heading
    assert "Fake GPU" in heading
    assert "seed 0" in heading
    listing = listing.partition("\nVerdict")[0]
    shares = [share for line in listing.splitlines() for share in re.findall(r"([\d.]+)%", line[:14])]
    assert sum(map(float, shares)) == pytest.approx(100)
    assert listing.count("inside this macro call") == 2


def test_the_profiled_cubin_is_the_built_one(profile, analyze, tmp_path):
    analyze("build", "kernel.py", "-o", "out", cwd=tmp_path)
    assert (
        profile("--format", "json").json()["profile"]["cubinSha256"]
        in (tmp_path / "out/twice.manifest.json").read_text()
    )


def test_integers_are_never_made_up(profile, tmp_path):
    assert "'A' is a tensor of int32" in profile("-D", "dtype='int32'", expect=2).err
    np.save(tmp_path / "a.npy", np.arange(1024, dtype=np.int32))
    assert "a.npy" in profile("-D", "dtype='int32'", "--in", "a.npy").out


def test_an_input_of_the_wrong_shape_is_bad_usage_even_with_no_gpu(profile, tmp_path):
    np.save(tmp_path / "a.npy", np.zeros(1000, np.float32))
    result = profile("--in", "a.npy", trouble="no-device", expect=2)
    assert "'A' must have shape (1024,), but a.npy has shape (1000,)" in result.err


@pytest.mark.parametrize(
    ("trouble", "code", "words"),
    [
        ("no-device", 3, "no GPU to run on"),
        ("old-driver", 3, "too new for the NVIDIA driver, which supports CUDA 12"),
        ("ampere", 3, "cannot run code for sm_90a; pass --target sm_80"),
        ("no-memory", 3, "cannot allocate 4 KiB"),
        ("crash", 3, "tl-runner ended without a reply"),
    ],
)
def test_trouble_is_one_message(profile, trouble, code, words):
    result = profile("--time-limit", "1", trouble=trouble, expect=code)
    assert result.out == ""
    assert result.err.count("\n") == 1
    assert words in result.err


@pytest.mark.parametrize(
    ("trouble", "words"), [("fault", "failed on the GPU"), ("hang", "still running on the GPU after 1 second")]
)
def test_a_kernel_that_fails_is_run_again_under_guard(profile, tmp_path, trouble, words):
    result = profile("--time-limit", "1", "--format", "json", "-o", "a.tlprofile", trouble=trouble, expect=1)
    assert result.err.count("error:") == 1
    assert words in result.err
    assert words in result.json()["failure"]["failure"]
    assert not (tmp_path / "a.tlprofile").exists()


def test_a_saved_profile_shows_what_the_run_showed(profile, analyze, tmp_path):
    live = profile("-o", "runs/a.tlprofile")
    assert analyze("profile", "runs/a.tlprofile", cwd=tmp_path).out == live.out
    assert "Verdict" in live.out
    assert live.err == ""


def test_every_step_is_reported_and_quick_skips_the_counters(profile):
    def run(*flags):
        result = profile("--progress", "--format", "json", *flags)
        steps = [json.loads(line)["progress"] for line in result.err.splitlines()]
        return result.json()["profile"], [(step["done"], step["total"]) for step in steps if step["total"]]

    whole, steps = run()
    assert whole["counters"]
    assert whole["traffic"]
    assert steps == [(0, 4), (1, 4), (2, 4), (3, 4)]
    quick, steps = run("--quick", "--cache", "warm")
    assert (quick["counters"], quick["traffic"], quick["gaps"], quick["cache"]) == (None, [], [], "l2-warm")
    assert steps == [(0, 2), (1, 2)]


def test_a_busy_gpu_draws_a_warning(profile):
    assert re.search(r"^  warning .*process", profile(trouble="busy").out, re.MULTILINE)


def test_the_simulator_gives_steps_and_a_timeline_and_never_a_time(profile, tmp_path):
    result = profile("--on", "sim", "--perfetto", "trace.json", "--html", "page.html", trouble="no-device")
    assert "steps" in result.out
    assert "\nTimeline" in result.out
    assert not re.search("µs| ms|FLOP/s|GB/s|CUPTI", result.out)
    assert "T.copy(A[block * 256], values)" in (tmp_path / "trace.json").read_text()
    found = profile("--on", "sim", "--format", "json").json()["profile"]
    assert (found["time"], found["samples"], found["view"]["basis"]) == (None, None, "steps")
    assert [line["line"]["line"] for line in found["view"]["lines"] if line["inside"]] == CALL_LINES


def test_a_macro_in_another_file_is_saved_with_the_kernel(profile, analyze, tmp_path):
    head, _, rest = KERNEL.partition("@tilelang.jit")
    (tmp_path / "macros.py").write_text(head)
    (tmp_path / "kernel.py").write_text(head.partition("\n\n")[0] + "\nfrom macros import soften\n@tilelang.jit" + rest)
    profile("-o", "a.tlprofile")
    (tmp_path / "macros.py").unlink()
    text = analyze("profile", "a.tlprofile", cwd=tmp_path).out
    assert re.search(r"%\s+8 │ +values\[i\] = T.exp2", text)
    view = analyze("profile", "a.tlprofile", "--format", "json", cwd=tmp_path).json()["profile"]["view"]
    callers = {part["who"] for line in view["lines"] for part in line["parts"] if line["line"]["path"] == "macros.py"}
    assert callers == {"all threads, from kernel.py:11", "all threads, from kernel.py:12"}


def test_with_no_gpu_no_tensor_is_made(bin_dir, tool_env, fake_gpu, root):
    command = [bin_dir / "tl-analyze", "profile", "examples/gemm.py", "-D", "M=65536", "-D", "K=16384"]
    child = subprocess.Popen(command, cwd=root, env=tool_env | fake_gpu("no-device"), stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    assert child.returncode == 3
    assert usage.ru_maxrss < 1 << 20, "A alone has 2 GiB"


def test_without_permission_the_time_is_still_shown(profile):
    result = profile(trouble="no-permission", expect=3)
    assert "5.0 µs" in result.out
    # The timeline is tried in their place, but the stand-in runs no kernel that could record one.
    counters, timeline = result.err.splitlines()
    assert "NVreg_RestrictProfilingToAdminUsers=0" in counters
    assert "no timeline:" in timeline
    found = profile("--format", "json", trouble="no-permission", expect=3).json()["profile"]
    assert found["samples"] is None
    assert "ERR_NVGPUCTRPERM" in found["samplingProblem"]


@pytest.mark.parametrize("flags", [["--timeline"], ["--perfetto", "a.json"], ["--on", "sim"]])
def test_upstreams_binary_has_no_timeline(profile, flags):
    assert "cannot go with --compiler upstream" in profile("--compiler", "upstream", *flags, expect=2).err


def test_no_gpu_on_this_machine(analyze, ask_runner):
    result = analyze("profile", "examples/softmax.py", env={"CUDA_VISIBLE_DEVICES": ""}, expect=3)
    assert result.err.count("\n") == 1
    assert "no GPU to run on" in result.err


def test_no_nvrtc(analyze, no_nvrtc):
    assert "NVRTC was not found" in analyze("profile", "examples/softmax.py", env=no_nvrtc, expect=3).err


@pytest.mark.usefixtures("hopper")
def test_on_a_gpu_the_gemm_line_does_the_most_work(analyze, root):
    # One test for both targets: only one process at a time may sample a GPU.
    for target in ("sm_80", "sm_90a"):
        report = analyze("profile", "examples/gemm.py", "--target", target, "--format", "json").json()
        samples = report["profile"]["samples"]
        busiest = max(samples["lines"], key=lambda line: line["work"])
        assert "T.gemm" in (root / "examples/gemm.py").read_text().splitlines()[busiest["line"] - 1], target
        assert samples["unattributed"]["share"] < 0.05, target


@pytest.mark.usefixtures("hopper")
def test_on_a_gpu_a_whole_profile_has_no_gap_and_opens_again(analyze, tmp_path):
    saved = tmp_path / "gemm.tlprofile"
    found = analyze("profile", "examples/gemm.py", "--timeline", "-o", saved, "--format", "json").json()["profile"]
    assert found["gaps"] == []
    assert found["view"]["verdict"]["bound"] == "tensor-cores"
    assert {track["role"] for track in found["view"]["timeline"]["tracks"]} == {"producer", "consumer"}
    assert analyze("profile", saved, "--format", "json").json()["profile"]["view"] == found["view"]
