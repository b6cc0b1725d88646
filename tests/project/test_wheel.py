"""The wheel and `cmake --install`, made from the build that is here, and used from elsewhere."""

import json
import os
import runpy
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from lsp_client import Client

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ["tl-analyze", "tl-clang", "tl-lsp", "tl-runner"]
SCRIPT = """
import numpy, tilelang
from softmax import softmax
print(tilelang.__file__)
print(softmax(numpy.zeros((2, 32), numpy.float16)).sum())
print(softmax.compile(M=2, N=32).get_cubin()[1:4].decode())
"""


def call(*command, expect=0, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == expect, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def build(bin_dir):
    cache = (bin_dir.parent / "CMakeCache.txt").read_text()
    if "TILEWRIGHT_SANITIZE:BOOL=ON" in cache or f"CMAKE_HOME_DIRECTORY:INTERNAL={ROOT}\n" not in cache:
        pytest.skip("the build has sanitizers, or was made for sources elsewhere")
    return bin_dir.parent


@pytest.fixture
def project(tmp_path):
    """A user's folder, and an environment that knows nothing of the checkout."""
    shutil.copy(ROOT / "examples/softmax.py", tmp_path)
    (tmp_path / "use.py").write_text(SCRIPT)
    return {"cwd": tmp_path, "env": {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}}


def check_installation(prefix, python, project):
    """NVIDIA's wheels and NumPy are linked in where pip would put them, so that nothing is downloaded."""
    (packages,) = prefix.glob("lib/python*/site-packages")
    for name in ("numpy", "nvidia"):
        (packages / name).symlink_to(Path(np.__file__).parents[1] / name)
    for binary in [*(prefix / "bin" / name for name in PROGRAMS), *prefix.glob("libexec/tilewright/*.so")]:
        assert binary.read_bytes()[:4] == b"\x7fELF"
        assert ".symtab" not in call("readelf", "--sections", binary)
    analyze = prefix / "bin/tl-analyze"
    assert (prefix / "share/zsh/site-functions/_tl-analyze").read_text() == call(analyze, "completion", "zsh")

    assert f"{packages}/nvidia/cu13/lib/libnvrtc.so.13" in call(
        analyze, "doctor", "--on=sim", "--format=json", **project
    )
    assert "1 kernel" in call(analyze, "check", "softmax.py", **project)
    call(analyze, "build", "softmax.py", "-o", "out", **project)
    assert [cubin.read_bytes()[:4] for cubin in project["cwd"].glob("out/*.cubin")] == [b"\x7fELF"]
    assert "libtl-timer" not in call(analyze, "profile", "--", "true", expect=3, **project)
    assert call(python, "-m", "tilewright", "use.py", **project).splitlines() == [
        f"{packages}/tilewright/__init__.py",
        "2.0",
        "ELF",
    ]

    editor = Client([prefix / "bin/tl-lsp"], project["env"])
    try:
        editor.initialize()
        uri = (project["cwd"] / "softmax.py").as_uri()
        editor.open(uri, (project["cwd"] / "softmax.py").read_text().replace("T.reduce_max", "T.reduce_mux"))
        assert "reduce_mux" in editor.diagnostics(uri)[0]["message"]
    finally:
        editor.close()


def test_the_wheel_works_in_a_fresh_environment_and_its_tag_is_earned(build, project, tmp_path):
    env = {**os.environ, "TILEWRIGHT_BUILD": str(build)}
    call(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=ROOT, env=env)
    (wheel,) = tmp_path.glob("*.whl")
    assert wheel.name.endswith("-cp311-abi3-manylinux_2_34_x86_64.whl")
    tops = {name.split("/")[0].rpartition(".")[2] for name in zipfile.ZipFile(wheel).namelist()}
    assert tops == {"tilewright", "data", "dist-info"}
    audit = subprocess.check_output([sys.executable, "-m", "auditwheel", "show", "--json", wheel])
    assert json.loads(audit)["overall_tag"] == "manylinux_2_34_x86_64"

    prefix = tmp_path / "an env"
    call(sys.executable, "-m", "venv", "--without-pip", prefix)
    pip = [sys.executable, "-m", "pip", "--python", prefix / "bin/python"]
    call(*pip, "install", "--no-index", "--no-deps", "--no-compile", wheel)
    check_installation(prefix, prefix / "bin/python", project)
    doctor = [prefix / "bin/tl-analyze", "doctor", "--on=sim", "--format=json"]
    assert f"{prefix}/bin/python3" in call(*doctor, **project)
    (prefix / "pipx_metadata.json").touch()
    assert f"{prefix}/bin/python3" not in call(*doctor, **project)


def test_cmake_installs_the_same(build, project, tmp_path):
    prefix = tmp_path / "a prefix"
    call("cmake", "--install", build, "--prefix", prefix, "--strip")
    project["env"]["PYTHONPATH"] = str(next(prefix.glob("lib/python*/site-packages")))
    check_installation(prefix, sys.executable, project)


@pytest.fixture
def sources(tmp_path):
    """Enough of the checkout to get as far as finding LLVM."""
    shutil.copytree(ROOT / "cmake", tmp_path / "cmake")
    for name in ("CMakeLists.txt", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    return tmp_path


def test_pip_says_what_to_install_before_it_downloads_cuda(sources):
    ask = "import hatchling.build; hatchling.build.get_requires_for_build_wheel()"
    said = call(sys.executable, "-c", ask, cwd=sources, env={"PATH": str(sources)}, expect=1)
    assert said.startswith("Tilewright is compiled with Clang, LLVM and MLIR 22, and this machine lacks clang++-22, ")
    assert "apt-get install --no-install-recommends ca-certificates ccache clang-22" in said


def test_cmake_says_what_to_install(sources):
    said = call("cmake", "-G", "Ninja", "-B", "build", "-DCMAKE_DISABLE_FIND_PACKAGE_MLIR=ON", cwd=sources, expect=1)
    assert "lacks MLIR 22" in " ".join(said.split())
    assert " libmlir-22-dev " in said


@pytest.mark.parametrize(
    ("version", "glibc"),
    [("GLIBC_2.2.5", 2), ("GLIBC_2.38", 38), ("GLIBCXX_3.4.30", 35), ("GLIBCXX_3.4.99", None), ("GLIBC_PRIVATE", None)],
)
def test_each_symbol_version_has_its_oldest_glibc(version, glibc):
    assert runpy.run_path(str(ROOT / "cmake/platform_tag.py"))["oldest_glibc"](version) == glibc


def test_a_library_that_manylinux_does_not_promise_gives_the_plain_tag():
    platform_tag = runpy.run_path(str(ROOT / "cmake/platform_tag.py"))["platform_tag"]
    assert platform_tag([shutil.which("true")]).startswith("manylinux_2_")
    assert platform_tag([shutil.which("true"), shutil.which("cmake")]).startswith("linux_")
