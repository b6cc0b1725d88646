"""Text from an author's file stays text in the CUDA, the C, the pictures and the pages that are made from it."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

# Whatever language it escapes from, the rest is then code that does not compile, or an element.
NASTY = "a\"); */ '\\\n#error escaped\n??/\r%s%n </text><img src=x> ]]> ${HOME} \u202e é\\"
FILE = "a <b>&\n#error escaped\n\\.py"

SOURCE = f"""\
import tilelang
import tilelang.language as T

NASTY = {NASTY!r}


@tilelang.jit(out_idx=[1])
def probe(label=NASTY):
    rows = T.dynamic("".join(label.split()))

    @T.prim_func
    def main(X: T.Tensor((rows, 64), T.float32), Y: T.Tensor((rows, 64), T.float32)):
        with T.Kernel(rows, threads=64, name=NAME) as row:  # */ ??/
            tile = T.alloc_fragment((64,), T.float32)
            T.copy(X[row, :], tile)  # \\
            T.device_assert(X[row, 0] < 100, label)
            T.print(X[row, 1], label)
            T.copy(tile, Y[row, :])

    return main
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / FILE).write_text(SOURCE + "NAME = 'plain'\n")
    return tmp_path / FILE


def code_of(text):
    """What is left without comments and strings."""
    return re.sub(r'//[^\n]*|"(?:[^"\\\n]|\\.)*"', "", text.replace("\\\n", ""))


def test_in_cuda_and_c(analyze, file, tmp_path, bin_dir):
    analyze("build", file, "-o", tmp_path / "out")
    for name in ("probe.cu", "probe.c", "probe.h"):
        assert "escaped\n" not in code_of((tmp_path / "out" / name).read_bytes().decode().replace("\r", "\n"))
    assert "img" not in (tmp_path / "out/probe.cmake").read_text()
    headers = bin_dir.parent / "cuda/include"
    if shutil.which("cc") and (headers / "cuda.h").exists():
        flags = ["-std=c11", "-fsyntax-only", "-Wall", "-Werror", "-isystem", headers]
        subprocess.run(["cc", *flags, tmp_path / "out/probe.c"], check=True)


def test_as_the_name_of_a_cuda_function(analyze, file, tmp_path):
    file.write_text(SOURCE + "NAME = NASTY\n")
    done = analyze("ir", file, "--pass", "cuda", expect=None)
    assert "#error" not in code_of(done.out)
    assert done.code == 0 or "bad-value" in done.err


def test_in_a_picture(analyze, file):
    picture = ElementTree.fromstring(analyze("layout", file, "tile", "--format", "svg").out)
    assert not {element.tag.rpartition("}")[2] for element in picture.iter()} & {"img", "b"}
