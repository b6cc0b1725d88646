"""A project with one small kernel, whose commands can be killed or run out of disk in the middle of a write."""

import shutil
import subprocess
import sys
from pathlib import Path

import profiles
import pytest
from samples import SCALE

CALLER = """
if __name__ == "__main__":
    import sys, numpy as np
    scale(M=int(sys.argv[1]))(np.ones((int(sys.argv[1]), 128), np.float32))
"""


@pytest.fixture(scope="session")
def faults(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    library = tmp_path_factory.mktemp("faults") / "faults.so"
    subprocess.run(["cc", "-shared", "-fPIC", Path(__file__).with_name("faults.c"), "-o", library], check=True)
    return library


class Project:
    def __init__(self, folder, program, env):
        self.folder, self.program, self.env = folder, program, env
        folder.mkdir()
        (folder / "pyproject.toml").write_text("")
        (folder / "kernel.py").write_text(SCALE + CALLER)
        for name in profiles.NAMES:
            profiles.write(folder, name)

    def start(self, command, **variables):
        words = [sys.executable if word == "PYTHON" else word for word in command.split()]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen([self.program, *words], cwd=self.folder, env=self.env | variables, text=True, **pipes)

    def run(self, command, expect=0, **variables):
        with self.start(command, **variables) as process:
            said = process.communicate(timeout=300)[0]
        assert expect in (None, process.returncode), said
        return process.returncode, said

    def files(self):
        paths = [path for path in self.folder.rglob("*") if path.is_file()]
        return {str(path.relative_to(self.folder)): path.read_bytes() for path in paths}


@pytest.fixture
def project(tmp_path, root, bin_dir, tool_env):
    env = {**tool_env, "PYTHONPATH": str(root / "python"), "CUDA_VISIBLE_DEVICES": "", "PYTHONDONTWRITEBYTECODE": "1"}
    return Project(tmp_path.resolve() / "project", bin_dir / "tl-analyze", env)
