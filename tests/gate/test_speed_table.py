"""`tl-analyze speed`, with the simulator's exact steps in place of a GPU's times."""

import shutil
import subprocess

import pytest
from samples import MISSPELT, SCALE

SMALL = SCALE.replace("M=256", "M=16")
SLOW = SMALL.replace(
    "            for i, j",
    "            for _ in T.serial(M):\n                T.copy(X[block * rows, 0], tile)\n            for i, j",
)
SPEED = ["speed", ".", "--on", "sim"]


@pytest.fixture
def committed(project):
    if not shutil.which("git"):
        pytest.skip("needs git")

    def commit(files):
        run = project(files)
        for words in (
            ["init", "-q"],
            ["add", "."],
            ["-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm", "."],
        ):
            subprocess.run(["git", *words], cwd=project.folder, check=True)
        return run

    return commit


def outcomes(result):
    return {row["path"]: row["outcome"] for row in result.json()["speed"]["rows"]}


def test_only_a_loss_beyond_the_threshold_fails(committed, project):
    run = committed({"loses.py": SMALL, "gains.py": SLOW, "same.py": SMALL})
    project({"loses.py": SLOW, "gains.py": SMALL, "same.py": "# moved\n" + SMALL, "added.py": SMALL})
    found = outcomes(run(*SPEED, "--format", "json", expect=1))
    assert list(found.items()) == [
        ("loses.py", "slower"),
        ("gains.py", "faster"),
        ("added.py", "new"),
        ("same.py", "unchanged"),
    ]
    assert outcomes(run(*SPEED, "--threshold", "5000%", "--format", "json"))["loses.py"] == "within-threshold"


def test_other_results_are_never_timed_and_a_broken_kernel_fails(committed, project):
    run = committed({"a.py": SMALL})
    project({"a.py": SMALL.replace("* gain", "+ gain")})
    assert "a.py:6: scale: not timed: " in run(*SPEED, expect=3).out
    project({"a.py": MISSPELT})
    assert "no longer compiles" in run(*SPEED, expect=1).out


def test_each_case_has_a_row_and_names_stay_text(committed, project):
    name = "@all|`[x](y)\t.py"
    run = committed(
        {name: SLOW, "pyproject.toml": "".join(f"[[tool.tilewright.cases]]\nvalues = {{ M = {m} }}\n" for m in (8, 16))}
    )
    project({name: SMALL})
    table = run(*SPEED, "--format", "markdown", "--markdown", "speed.md").out
    assert table == (project.folder / "speed.md").read_text()
    rows = [line for line in table.splitlines() if line.startswith("| faster")]
    assert [row.split(" | ")[1:3] for row in rows] == [["`scale` in `@all\\|'[x](y) .py`", f"`M={m}`"] for m in (8, 16)]
    assert "steps of the simulator, which say nothing of time" in table


def test_mistakes_of_usage_are_named(committed):
    run = committed({"a.py": SMALL})
    assert "'nowhere' is neither" in run(*SPEED, "--against", "nowhere", expect=2).err
    assert "--threshold takes a percentage" in run(*SPEED, "--threshold", "lots", expect=2).err
