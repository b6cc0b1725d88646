"""Headless Neovim, set up as the documentation says, does an author's jobs by its own keys (neovim.lua)."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from lsp_client import PATIENCE

JOBS = Path(__file__).with_name("neovim.lua")


@pytest.fixture(scope="module")
def nvim(root):
    program = shutil.which("nvim", path=f"{root / '.deps/nvim/bin'}{os.pathsep}{os.environ['PATH']}")
    if (
        not program
        or subprocess.run([program, "--clean", "-es", "+if !has('nvim-0.12') | cquit | endif", "+q"]).returncode
    ):
        pytest.skip("needs Neovim 0.12; see docs/contributing.md")
    return program


@pytest.mark.parametrize("job", re.findall(r"^function jobs\.(\w+)", JOBS.read_text(), re.MULTILINE))
def test_job(nvim, job, root, bin_dir, tool_env, tmp_path):
    [setup] = re.findall(r"```lua\n(.*?)```", (root / "docs/editor/setup.md").read_text(), re.DOTALL)
    (tmp_path / "init.lua").write_text(setup)
    project = tmp_path / "my kernels é"
    project.mkdir()
    (project / "pyproject.toml").write_text("[tool.tilewright]\n")
    (project / "plain.py").write_text("print(undefined)\n")
    shutil.copy(root / "examples/gemm.py", project)
    shutil.copy(root / "tests/cases/faults/chained_gemm_policies.py", project / "layers.py")
    homes = {f"XDG_{kind}_HOME": str(tmp_path / kind.lower()) for kind in ["CONFIG", "DATA", "STATE"]}
    env = {**tool_env, **homes, "PATH": f"{bin_dir}{os.pathsep}{os.environ['PATH']}"}
    command = [nvim, "--clean", "-l", JOBS, tmp_path / "init.lua", job]
    done = subprocess.run(command, cwd=project, env=env, capture_output=True, text=True, timeout=2 * PATIENCE)
    assert done.returncode == 0, done.stderr
