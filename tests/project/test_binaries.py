"""The binaries run where there is no LLVM, no CUDA and no environment."""

import json
import re
import subprocess

import pytest

PROGRAMS = ["tl-analyze", "tl-clang", "tl-lsp", "tl-runner"]
# What every manylinux system has.
ALWAYS_THERE = {"ld-linux-x86-64", "libc", "libgcc_s", "libm", "libresolv", "libstdc++", "libz"}


@pytest.mark.parametrize("program", PROGRAMS)
def test_only_the_systems_own_libraries_are_linked(bin_dir, program):
    dynamic = subprocess.run(["readelf", "-d", bin_dir / program], capture_output=True, text=True, check=True).stdout
    needed = set(re.findall(r"\(NEEDED\).*\[(.+?)\.so", dynamic))
    assert "libc" in needed
    assert needed <= ALWAYS_THERE


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_libraries_of_rhel_9_are_new_enough(bin_dir, program):
    versions = subprocess.run(["readelf", "-V", bin_dir / program], capture_output=True, text=True, check=True).stdout
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", versions))) <= 34
    assert max(map(int, re.findall(r"GLIBCXX_3\.4\.(\d+)", versions)), default=0) <= 29


@pytest.mark.parametrize("program", [*PROGRAMS, "tl-opt"])
def test_each_says_the_release_of_the_extension(bin_dir, root, tool_env, program):
    release = json.loads((root / "editor-ext/package.json").read_text())["version"]
    assert (
        subprocess.check_output([bin_dir / program, "--version"], env=tool_env, text=True) == f"{program} {release}\n"
    )


def test_check_needs_no_environment(bin_dir, root, tool_env, tmp_path):
    kept = {name: value for name, value in tool_env.items() if name.endswith("SAN_OPTIONS") or name == "XDG_CACHE_HOME"}
    command = [bin_dir / "tl-analyze", "check", root / "examples/softmax.py"]
    done = subprocess.run(command, cwd=tmp_path, env=kept, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert list(tmp_path.iterdir()) == []
