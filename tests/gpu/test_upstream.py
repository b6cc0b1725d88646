"""`compare --against upstream`: with a stand-in for TileLang, and with the real one where a Python has it."""

import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
IMPORTS = "import tilelang\nimport tilelang.language as T\n\n"
BODY = """with T.Kernel(T.ceildiv(rows, 2), threads=threads) as block:
    for i, j in T.Parallel(2, 64):
        B[block * 2 + i, j] = A[block * 2 + i, j] * alpha
"""


def indented(text, depth):
    return "".join(" " * depth + line for line in text.splitlines(keepends=True))


EAGER = f"""def scale(A, B, alpha: T.float32, threads=64, dtype=T.float32):
    rows = T.dynamic("rows")
    A: T.Tensor((rows, 64), dtype)
    B: T.Tensor((rows, 64), dtype)
{indented(BODY, 4)}"""
LAZY = f"""def scale(threads=64):
    rows = T.dynamic("rows")

    @T.prim_func
    def main(A: T.Tensor((rows, 64), "float32"), B: T.Tensor((rows, 64), "float32"), alpha: T.float32):
{indented(BODY, 8)}
    return main
"""
FAST = '{"tl.enable_fast_math": True}'
VALUES = ("-D", "rows=8", "-D", "alpha=1.5")


@pytest.fixture
def against_stand_in(analyze, fake_gpu, bin_dir, tmp_path):
    nvrtc = next((bin_dir.parent / "cuda").glob("lib*/libnvrtc.so.*"), None)
    if nvrtc is None:
        pytest.skip("needs NVRTC")

    def run(
        text=f"@tilelang.jit\n{EAGER}",
        *flags,
        oddity="",
        expect=0,
        command=("compare", "--against", "upstream", "--rounds", 6),
    ):
        (tmp_path / "scale.py").write_text(IMPORTS + text)
        env = fake_gpu() | {
            "PYTHONPATH": str(HERE / "stand_in"),
            "STAND_IN": oddity,
            "STAND_IN_NVRTC": str(nvrtc),
            "STAND_IN_LOG": str(tmp_path / "given.json"),
            "FAKE_GPU_CALLS": str(tmp_path / "calls"),
            "FAKE_GPU_ARGUMENTS": "4",
        }
        words = [*command, "scale.py", "--python", sys.executable]
        return analyze(*words, *VALUES, *flags, cwd=tmp_path, env=env, expect=expect)

    return run


def calls_in(folder):
    return [json.loads(line) for line in (folder / "calls").read_text().splitlines()]


def test_profile_measures_the_same_binary_and_says_whose_it_is(against_stand_in, tmp_path):
    command = ("profile", "--compiler", "upstream", "--format", "json")
    found = against_stand_in(command=command).json()["profile"]
    assert calls_in(tmp_path)[1]["block"] == [32, 4, 1]
    assert found["compiler"]["name"] == "upstream"
    assert "compiled by upstream TileLang" in found["view"]["summary"]
    assert {line["path"] for line in found["samples"]["lines"]} == {"scale.py"}
    assert not any(line["choices"] for line in found["view"]["lines"])


def test_the_binary_is_launched_as_its_host_code_would(against_stand_in, tmp_path):
    result = against_stand_in(f"@tilelang.jit\n{EAGER}", "--format", "json").json()["compare"]
    tensor_map, launch = calls_in(tmp_path)[:2]
    address = tensor_map.pop("map")
    assert tensor_map == {"sizes": [64, 8], "strides": [256], "box": [32, 2], "format": [11, 3, 3, 1]}
    b, *arguments = launch.pop("arguments")
    assert arguments == [address, 16, struct.unpack("<I", struct.pack("<f", 1.5))[0]]
    assert b not in (0, address)
    assert launch == {"grid": [4, 1, 1], "block": [32, 4, 1], "shared": 512, "cluster": [2, 1, 1]}

    assert result["baseline"]["compiler"] == {"name": "upstream", "version": "0.0.1-stand-in"}
    figures = {row["name"]: row["baseline"] for row in result["figures"]}
    assert (figures["threads"], figures["shared"], figures["spills"]) == ("128", "512 B", "none")
    assert int(figures["registers"]) > 0
    [choice] = result["choices"]
    assert choice["baseline"]["line"] == choice["subject"]["line"] == {"path": "scale.py", "line": 11}
    assert "store 4 B" in choice["baseline"]["summary"]
    assert result["margin"]["rounds"] == 6
    assert sorted(path.name for path in tmp_path.iterdir()) == ["calls", "given.json", "scale.py"]


@pytest.mark.parametrize(
    "text",
    [
        f"@tilelang.jit(pass_configs={FAST})\n{EAGER}",
        f"@tilelang.jit(pass_configs={FAST})\n{LAZY}",
        f"@tilelang.autotune(configs=[{{'threads': 32}}])\n@tilelang.jit(pass_configs={FAST})\n{LAZY}",
        f"{LAZY}\ndef main():\n    options = {FAST}\n    tilelang.compile(scale(), pass_configs=options)\n",
        f"def outer():\n    @tilelang.jit(pass_configs={FAST})\n{indented(EAGER, 4)}    raise SystemExit\n",
        f"import not_installed\nprint('hello')\n@tilelang.jit(pass_configs={FAST})\n{EAGER}\nopen('ran', 'w')\n",
    ],
    ids=["eager", "lazy", "autotuned", "factory", "nested", "script"],
)
def test_each_way_of_writing_a_kernel_gets_its_values_and_options(against_stand_in, tmp_path, text):
    against_stand_in(text, "-D", "threads=4*32", "--target", "sm_90a")
    given = json.loads((tmp_path / "given.json").read_text())
    assert given["values"]["threads"] == "128"
    assert given["configs"]["tl.enable_fast_math"] is True
    assert given["configs"]["tl.emit_line_directives"] == 2
    assert given["arch"] == "sm_90a"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("oddity", "words"),
    [
        ("loop", "its host code has a loop"),
        ("im2col", "its host code makes an im2col tensor map"),
        ("narrow", "takes arguments of [8, 128, 4, 4] bytes, but its host code passes [8, 128, 2, 4]"),
        ("other-shape", "A has the wrong width"),
        ("failure", "cannot lower 'scale': ValueError: no layout fits"),
        ("bad-cuda", '"oops" is undefined'),
        ("no-nvcc", "finds no nvcc"),
        ("crash", "before TileLang had built 'scale'"),
    ],
)
def test_what_cannot_be_launched_rightly_is_refused_by_name(against_stand_in, tmp_path, oddity, words):
    assert words in against_stand_in(oddity=oddity, expect=3).err
    assert not (tmp_path / "calls").exists()


def test_values_that_the_host_code_would_reject_are_not_launched(against_stand_in, tmp_path):
    assert "rows must be a multiple of 4" in against_stand_in(f"@tilelang.jit\n{EAGER}", "-D", "rows=6", expect=2).out
    assert not (tmp_path / "calls").exists()


def test_the_simulator_gives_only_the_static_half(against_stand_in):
    out = against_stand_in(f"@tilelang.jit\n{EAGER}", "--on", "sim", expect=3).out
    assert "upstream 0.0.1-stand-in" in out
    assert "the simulator cannot run upstream's binary" in out


def test_a_python_without_tilelang_or_no_python_is_named(analyze):
    words = ["compare", "examples/softmax.py", "--against", "upstream", "--python"]
    assert "there is no 'no-such-python'" in analyze(*words, "no-such-python", expect=2).err
    if subprocess.run([sys.executable, "-c", "import tilelang"], capture_output=True).returncode != 0:
        assert "cannot import TileLang" in analyze(*words, sys.executable, expect=3).err


@pytest.fixture(scope="session")
def real_python():
    if not (python := os.environ.get("TILEWRIGHT_UPSTREAM_PYTHON")):
        pytest.skip("set TILEWRIGHT_UPSTREAM_PYTHON to a Python that has TileLang and nvcc")
    return python


GEMM = ("examples/gemm.py", "-D", "M=256", "-D", "N=512", "-D", "K=128")


def test_the_real_host_code_makes_the_calls_that_our_runner_makes(analyze, fake_gpu, real_python, root, tmp_path):
    spy = tmp_path / "python"
    spy.write_text('#!/bin/sh\ntee "$REQUEST" | "$TILEWRIGHT_UPSTREAM_PYTHON" "$@"\n')
    spy.chmod(0o755)
    env = {"REQUEST": str(tmp_path / "request"), "FAKE_GPU_CALLS": str(tmp_path / "calls"), "FAKE_GPU_ARGUMENTS": "3"}
    words = ["compare", *GEMM, "--against", "upstream", "--python", spy, "--format", "json"]
    result = analyze(*words, env=fake_gpu() | env, expect=3).json()["compare"]
    done = subprocess.run([real_python, "-B", HERE / "upstream_host.py", env["REQUEST"]], cwd=root, capture_output=True)
    assert done.returncode == 0, done.stderr
    *maps, (_, *arguments) = json.loads(done.stdout.splitlines()[-1])["calls"]
    *own_maps, launch = calls_in(tmp_path)

    assert maps
    for (_, _, dtype, rank, _, *rest), own in zip(maps, own_maps[-len(maps) :], strict=True):
        sizes, strides, box = (rest[part * rank : (part + 1) * rank] for part in range(3))
        assert [sizes, strides[1:], box, [dtype, *rest[-3:]]] == [
            own[key] for key in ("sizes", "strides", "box", "format")
        ]
    assert arguments[3:] == [*launch["grid"][:2], *launch["block"], launch["shared"]]
    lines = {each["baseline"]["text"]: each["baseline"]["summary"] for each in result["choices"] if each["baseline"]}
    assert "wgmma" in lines["T.gemm(a, b, total)"]
    assert lines["T.copy(A[row * tile_m, step * tile_k], a)"] == "TMA load"


def test_the_real_code_of_two_gemms_is_on_their_own_lines(analyze, real_python):
    words = ["examples/flash_attention.py", "--against", "upstream", "--python", real_python, "--on", "sim"]
    choices = analyze("compare", *words, "--format", "json", expect=3).json()["compare"]["choices"]
    summaries = [each["baseline"]["summary"] for each in choices if each["baseline"]]
    assert [each for each in summaries if "wgmma" in each] == ["wgmma m64n128k16", "wgmma m64n128k16, A in registers"]


@pytest.mark.parametrize(
    "kernel", [GEMM, ("examples/flash_attention.py",), ("examples/rms_norm.py", "-D", "tokens=512")]
)
def test_on_a_gpu_upstreams_binary_gives_our_results(analyze, hopper, real_python, kernel):
    words = ["compare", *kernel, "--against", "upstream", "--python", real_python, "--format", "json"]
    result = analyze(*words).json()["compare"]
    assert result["agreement"]["outcome"] in ("identical", "close")
    assert result["margin"]["low"] <= result["margin"]["speedup"] <= result["margin"]["high"]
