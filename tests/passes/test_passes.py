"""Runs each .mlir file here through tl-opt and FileCheck.

A line `// RUN: FLAGS` runs tl-opt with those flags and checks its output, findings included, against the file's
CHECK lines. `// RUN(NAME): FLAGS` checks the NAME lines instead.
"""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
RUNS = [
    pytest.param(path, prefix or "CHECK", flags.split(), id=f"{path.stem}-{prefix or 'CHECK'}")
    for path in sorted(HERE.glob("*.mlir"))
    for prefix, flags in re.findall(r"^// RUN(?:\((\w+)\))?:(.*)$", path.read_text(encoding="utf-8"), re.MULTILINE)
]


def optimize(bin_dir, *args, text=None):
    command = [bin_dir / "tl-opt", *args]
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8")


@pytest.mark.parametrize(("path", "prefix", "flags"), RUNS)
def test_file(bin_dir, path, prefix, flags):
    done = optimize(bin_dir, path, *flags)
    assert done.returncode in (0, 1), done.stdout
    command = [shutil.which("FileCheck-22"), path, f"--check-prefix={prefix}"]
    checked = subprocess.run(command, input=done.stdout, capture_output=True, encoding="utf-8")
    assert checked.returncode == 0, checked.stderr


@pytest.mark.parametrize("target", ["sm_80", "sm_90a"])
@pytest.mark.parametrize("example", ["gemm", "flash_attention", "softmax", "rms_norm"])
def test_passes_run_one_at_a_time_on_text_give_the_same_ir(analyze, bin_dir, example, target):
    """All that a pass tells the next survives printing and parsing, and every pass leaves valid IR."""
    arguments = ["ir", f"examples/{example}.py", "--target", target, "--pass"]
    text = analyze(*arguments, "import").out
    names = re.findall(r"^ {6}--([a-z-]+) +- [A-Z]", optimize(bin_dir, "--help").stdout, re.MULTILINE)
    assert names[-1] == "clean-up"
    for name in names:
        done = optimize(bin_dir, f"--target={target}", f"--{name}", text=text)
        assert done.returncode == 0, f"{name}: {done.stdout}"
        text = done.stdout
    assert text.strip() == analyze(*arguments, "clean-up").out.strip()


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--through=nothing", "unknown pass"), ("--target=sm_1", "unknown target"), ("--schedule=x=1", "no schedule")],
)
def test_bad_usage(bin_dir, flag, message):
    done = optimize(bin_dir, flag, text="")
    assert (done.returncode, message in done.stdout) == (2, True)
