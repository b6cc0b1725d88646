"""The cache and the workers change how long a check takes, and nothing else."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from samples import MACROS, MISSPELT, SCALE, USES_MACRO, WITHOUT_VALUES

QUICK = ["check", ".", "--no-ptxas", "--format", "json"]


def stamps(project):
    return {entry.name: entry.stat().st_ino for entry in project.cache.glob("llvmcache-*")}


def values(run, name="M", **options):
    return [kernel["values"].get(name) for file in run(*QUICK, **options).json()["files"] for kernel in file["kernels"]]


def test_the_answer_is_the_same_however_it_is_reached(project):
    run = project({f"k{n}.py": [SCALE, MISSPELT, WITHOUT_VALUES][n % 3] for n in range(6)})
    first = run(*QUICK, "-j", "1", "--no-cache", expect=1).out
    assert stamps(project) == {}
    assert run(*QUICK, "-j", "4", expect=1).out == first
    written = stamps(project)
    assert len(written) == 6
    assert run(*QUICK, expect=1).out == first
    assert stamps(project) == written


def test_only_what_depends_on_an_edit_is_checked_again(project):
    run = project({"macros.py": MACROS, "uses.py": USES_MACRO, "alone.py": SCALE})
    run(*QUICK)
    before = stamps(project)
    project({"macros.py": MACROS.replace("row, 0", "rwo, 0")})
    assert "rwo" in run(*QUICK, expect=1).out
    assert len(before.items() & stamps(project).items()) == 1


def test_new_tests_cases_and_flags_are_noticed(project):
    run = project({"pyproject.toml": "", "src/scale.py": WITHOUT_VALUES})
    assert values(run, expect=3) == [None]
    project({"tests/test_scale.py": "from scale import scale\n\ndef test_it():\n    scale(64, 128)\n"})
    assert values(run) == [64]
    project({"pyproject.toml": "[[tool.tilewright.cases]]\nvalues = { M = 32 }"})
    assert values(run) == [32]
    assert run(*QUICK, "-D", "M=16").json()["files"][0]["kernels"][0]["values"]["M"] == 16


def test_an_edited_header_is_noticed(project):
    foreign = SCALE.replace("threads=128", """threads=128, prelude='#include "gain.h"'""").replace(
        "tile[i, j] * gain", 'T.call_extern("float32", "amplify", tile[i, j] * gain)'
    )
    header = "__device__ inline float amplify(float x) { return x; }\n"
    run = project(
        {"pyproject.toml": '[tool.tilewright]\ninclude-paths = ["include"]', "include/gain.h": header, "a.py": foreign}
    )
    run("check", ".")
    assert len(stamps(project)) == 1
    project({"include/gain.h": header.replace("return x", "return y")})
    run("check", ".", expect=1)


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data[:-1] + b"\x7f"],
    ids=["empty", "cut", "changed"],
)
def test_a_damaged_cache_rebuilds_itself(project, damage):
    run = project({"a.py": MISSPELT})
    first = run(*QUICK, expect=1).out
    [entry] = project.cache.glob("llvmcache-*")
    entry.write_bytes(damaged := damage(entry.read_bytes()))
    assert run(*QUICK, expect=1).out == first
    assert entry.read_bytes() != damaged


def test_a_cache_that_cannot_be_written_does_no_harm(project):
    run = project({"a.py": SCALE, "in the way": ""})
    assert values(run, env={"XDG_CACHE_HOME": str(project.folder / "in the way")}) == [256]


def freeze_worker(process):
    """Stops the first worker that is caught running, and gives its id."""
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    while process.poll() is None:
        for worker in map(int, children.read_text().split()):
            try:
                # Until then it is still setting itself up.
                if "memfd" not in os.readlink(f"/proc/{worker}/fd/2"):
                    continue
                os.kill(worker, signal.SIGSTOP)
                while (state := Path(f"/proc/{worker}/stat").read_text().rpartition(") ")[2][0]) not in "TZ":
                    time.sleep(0.001)
            except OSError:
                continue
            if state == "T":
                return worker
    pytest.fail("the check ended before a worker was caught")


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (signal.SIGSEGV, "internal fault (SIGSEGV)"),
        (signal.SIGKILL, "ended by SIGKILL"),
        (signal.SIGALRM, "was stopped after"),
    ],
)
def test_a_crash_costs_only_its_file(project, bin_dir, tool_env, fault, words):
    run = project({f"k{n}.py": SCALE for n in range(30)})
    env = {**tool_env, "XDG_CACHE_HOME": str(project.cache.parents[1])}
    command = [bin_dir / "tl-analyze", "check", ".", "--no-ptxas", "-j", "1"]
    with subprocess.Popen(command, cwd=project.folder, env=env, stdout=subprocess.PIPE, text=True) as process:
        worker = freeze_worker(process)
        os.kill(worker, fault)
        os.kill(worker, signal.SIGCONT)
        out = process.communicate(timeout=300)[0]
    assert process.returncode == 101
    assert out.count("error[internal-error]") == 1
    assert words in out
    assert "29 kernels checked: 29 compiled" in out
    assert len(values(run)) == 30
