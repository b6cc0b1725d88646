"""Runs a Python program of a test's own in a fresh process, with the package on its path."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

DOUBLE = """\
import numpy as np
import tilelang
import tilelang.language as T

@tilelang.jit(out_idx=-1)
def double(size):
    @T.prim_func
    def kernel(x: T.Tensor((size,), "int32"), y: T.Tensor((size,), "int32")):
        with T.Kernel(1, threads=32):
            for i in T.Parallel(size):
                y[i] = x[i] * 2
    return kernel

def total(size):
    return int(double(size)(np.ones(size, np.int32)).sum())
"""


def write(folder, name, *texts):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(map(textwrap.dedent, texts)), encoding="utf-8")
    return path


def environment(folder, path=(), **variables):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("TILELANG_", "PYTEST_"))}
    folders = os.pathsep.join(map(str, [*path, ROOT / "python", ROOT / "tests"]))
    return {
        **kept,
        "XDG_CACHE_HOME": str(folder / "cache"),
        "PYTHONPATH": folders,
        "CUDA_VISIBLE_DEVICES": "",
        **variables,
    }


def run(folder, *words, expect=0, python=sys.executable, **variables):
    done = subprocess.run(
        [python, *map(str, words)],
        cwd=folder,
        env=environment(folder, **variables),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
    assert done.returncode == expect, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done
