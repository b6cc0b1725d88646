"""`tl-analyze build` and the cubin cache."""

import hashlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

SMALL = ["-D", "M=256", "-D", "N=256", "-D", "K=256", "-D", "tile_n=64", "-D", "threads=128"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def build(analyze, tmp_path):
    """Builds the GEMM into a folder of that name, and gives its files."""

    def run(name, *flags, cache="cache"):
        environment = {"XDG_CACHE_HOME": str(tmp_path / cache)}
        result = analyze("build", "examples/gemm.py", *SMALL, *flags, "-o", tmp_path / name, env=environment)
        assert result.err == ""
        return contents(tmp_path / name)

    return run


@pytest.mark.parametrize("target", ["sm_80", "sm_90a"])
def test_the_manifest_describes_the_files_and_the_launch(build, target):
    files = build("nested/out", "--target", target)
    kinds = ("cuda", "cubin", "header", "launcher", "cmake", "torch")
    manifest = json.loads(files["gemm.manifest.json"])
    assert set(files) == {"gemm.cu", "gemm.cubin", "gemm.manifest.json", *(manifest[kind]["file"] for kind in kinds)}
    for kind in kinds:
        assert manifest[kind]["sha256"] == hashlib.sha256(files[manifest[kind]["file"]]).hexdigest()
    assert manifest["target"] == manifest["plan"]["target"] == target
    assert manifest["values"]["M"] == 256
    assert [parameter["kind"] for parameter in manifest["plan"]["parameters"]] == ["input", "input", "output"]
    for launch in manifest["plan"]["variants"][0]["launches"]:
        assert launch["kernel"].encode() in files["gemm.cu"]
        assert manifest["functions"][launch["kernel"]]["registers"] > 0
    assert b"#line" not in files["gemm.cu"]


def test_the_bytes_do_not_depend_on_the_folder_or_the_cache(build, analyze, root, tmp_path):
    first = build("first")
    shutil.copy(root / "examples/gemm.py", tmp_path)
    analyze("build", "gemm.py", *SMALL, "-o", "second", cwd=tmp_path, env={"XDG_CACHE_HOME": str(tmp_path / "other")})
    assert contents(tmp_path / "second") == first


def test_a_cache_entry_is_reused_until_it_is_damaged(build, tmp_path):
    first = build("first")
    (entry,) = tmp_path.glob("cache/tilewright/cubins/llvmcache-*")
    whole, inode = entry.read_bytes(), entry.stat().st_ino
    assert build("again") == first
    assert entry.stat().st_ino == inode
    for damaged in (b"", whole[: len(whole) // 2], whole[:-1] + bytes([whole[-1] ^ 1])):
        entry.write_bytes(damaged)
        assert build("mended") == first
        assert entry.read_bytes() != damaged


def test_a_cache_that_cannot_be_written_is_left_out(build, tmp_path):
    (tmp_path / "file").write_text("")
    assert "gemm.cubin" in build("out", cache="file/cache")


def test_json_names_the_files(analyze, tmp_path):
    document = analyze("build", "examples/gemm.py", *SMALL, "-o", tmp_path, "--format", "json").json()
    assert sorted(document["outputs"].values()) == sorted(map(str, tmp_path.iterdir()))
    assert document["files"][0]["kernels"][0]["status"] == "compiled"


def test_no_nvrtc_is_incomplete_and_writes_nothing(analyze, no_nvrtc, tmp_path):
    result = analyze("build", "examples/gemm.py", "-o", tmp_path / "out", env=no_nvrtc, expect=3)
    assert result.err.count("\n") == 1
    assert "NVRTC was not found" in result.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("folder", ["file", "file/below"])
def test_a_file_in_place_of_the_folder_is_bad_usage(analyze, tmp_path, folder):
    (tmp_path / "file").write_text("mine")
    result = analyze("build", "examples/gemm.py", *SMALL, "-o", tmp_path / folder, expect=2)
    assert str(tmp_path / folder) in result.err
    assert (tmp_path / "file").read_text() == "mine"


@pytest.mark.parametrize("folder", ["plain", "ядро 1 %s"])
def test_source_lines_name_the_python_file_and_change_no_instruction(analyze, root, bin_dir, tmp_path, folder):
    (tmp_path / folder).mkdir()
    source = Path(shutil.copy(root / "examples/gemm.py", tmp_path / folder))
    analyze("build", "gemm.py", *SMALL, "-o", "plain", cwd=source.parent)
    analyze("build", "gemm.py", *SMALL, "-o", "lines", "--source-lines", cwd=source.parent)

    def disassemble(kind, *flags):
        command = [bin_dir.parent / "cuda/bin/nvdisasm", "--print-code", *flags, source.parent / kind / "gemm.cubin"]
        return subprocess.run(command, capture_output=True, check=True).stdout

    assert disassemble("lines") == disassemble("plain")
    assert os.fsencode(tmp_path) in (source.parent / "lines/gemm.cubin").read_bytes()
    above_the_gemm = disassemble("lines", "--print-line-info-inline").partition(b"HGMMA")[0].decode()
    line = int(re.findall(r'gemm\.py", line (\d+)', above_the_gemm)[-1])
    assert "T.gemm" in source.read_text().splitlines()[line - 1]
    header_line = int(re.findall(r'gemm\.cu", line (\d+)', above_the_gemm)[-1])
    assert "accumulate" in (source.parent / "lines/gemm.cu").read_text().splitlines()[header_line - 1]


def test_source_lines_refuse_a_path_that_would_end_the_directive(analyze, tmp_path):
    result = analyze("build", "examples/gemm.py", *SMALL, "--source-lines", "-o", tmp_path / 'a"b', expect=2)
    assert "quotation mark" in result.err
    assert not (tmp_path / 'a"b').exists()
