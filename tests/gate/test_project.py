"""`check .` on a project: which files, targets and cases it takes, and its budgets."""

import shutil
import subprocess

import pytest
from expectations import findings_of
from samples import MISSPELT, SCALE, WITHOUT_VALUES

QUICK = ["--no-ptxas", "--format", "json"]


def kernels(result):
    return [kernel for file in result.json()["files"] for kernel in file["kernels"]]


def paths(result):
    return [file["path"] for file in result.json()["files"]]


CASES = """
[tool.tilewright]
targets = ["sm_90a", "sm_86"]

[[tool.tilewright.cases]]
kernel = "scale"
values = { M = 256, N = 128 }

[[tool.tilewright.cases]]
kernel = "scale"
values = { M = 256, N = 4096 }

[[tool.tilewright.cases]]
values = { M = 7 }
"""


def test_each_case_is_built_for_each_target(project):
    run = project({"pyproject.toml": CASES, "scale.py": WITHOUT_VALUES})
    result = run("check", ".", *QUICK, expect=1)
    assert [(k["values"]["N"], k["target"], k["variant"], k["status"]) for k in kernels(result)] == [
        (128, "sm_90a", "", "compiled"),
        (128, "sm_86", "", "compiled"),
        (4096, "sm_90a", "--case 2", "compiled"),
        (4096, "sm_86", "--case 2", "failed"),
    ]
    [finding] = findings_of(result)
    assert finding["related"][-1]["message"] == "with --target sm_86 --case 2"
    run("show", "scale.py", "--no-ptxas", "--target", "sm_86", "--case", "2", expect=1)
    assert len(kernels(run("check", ".", *QUICK, "--target", "sm_90a"))) == 2
    assert "has a case 3" in run("check", ".", "--case", "3", expect=2).err


def test_a_kernel_that_names_its_target_keeps_it(project):
    run = project(
        {
            "pyproject.toml": '[tool.tilewright]\ntargets = ["sm_80", "L40S"]',
            "a.py": SCALE,
            "b.py": "# <typecheck> target=sm_90a\n" + SCALE,
        }
    )
    assert [kernel["gpu"] for kernel in kernels(run("check", ".", *QUICK))] == ["A100", "L40S", "H100"]


BUDGETS = """
[[tool.tilewright.budgets]]
max-shared-bytes = 1024

[[tool.tilewright.budgets]]
file = "large/*"
max-shared-bytes = 8192
"""


def test_the_last_budget_that_matches_counts(project):
    run = project({"pyproject.toml": BUDGETS, "a.py": SCALE, "large/b.py": SCALE})
    [finding] = findings_of(run("check", ".", *QUICK, expect=1))
    assert (finding["path"], finding["code"], finding["related"][0]["line"]) == ("a.py", "over-budget", 3)
    assert "and its budget is 1024" in finding["message"]
    project({"a.py": SCALE.replace("as block:", "as block:  # tl: ignore[over-budget]")})
    assert findings_of(run("check", ".", *QUICK)) == []


def test_a_budget_that_needs_ptxas_is_no_pass_without_it(project, tmp_path):
    run = project({"pyproject.toml": "[[tool.tilewright.budgets]]\nmax-registers = 4", "a.py": SCALE})
    assert "registers a thread, and its budget is 4" in run("check", ".", expect=1).out
    assert "without ptxas" in run("check", ".", env={"TILEWRIGHT_CUDA_DIR": str(tmp_path)}, expect=3).err
    run("check", ".", "--no-ptxas")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[tool.tilewright]\ntargets = ["sm_1"]', ":2: `sm_1` is not a target"),
        ("[[tool.tilewright.budgets]]\nregisters = 1", ":2: a budget takes"),
        ("[[tool.tilewright.budgets]]\nmax-registers = -1", "must be a whole number"),
        ('[tool.tilewright]\nexclude = "a"', "must be an array of strings"),
    ],
)
def test_a_mistake_in_the_configuration_is_named(project, text, message):
    assert message in project({"pyproject.toml": text, "a.py": SCALE})("check", ".", expect=2).err


IGNORES = {
    ".gitignore": "# a comment\r\nbuild/\r\n*_old.py\r\n!keep_old.py\r\n/top.py\r\n"
    "docs/**/draft.py\r\nout/**\r\n\\#a.py\r\nv[0-9].py \r\n",
    "pkg/.gitignore": "!b_old.py\nlocal.py\nsub/x.py\n",
}
KEPT = ["a.py", "keep_old.py", "local.py", "pkg/b_old.py", "pkg/more/sub/x.py", "pkg/top.py", "vx.py"]
LEFT_OUT = ["a_old.py", "top.py", "#a.py", "v1.py", "build/a.py", "build/keep_old.py", "docs/draft.py", "out/a/a.py"]
NAMES = [*KEPT, *LEFT_OUT, "docs/a/b/draft.py", "pkg/c_old.py", "pkg/local.py", "pkg/sub/x.py", "pkg/sub/local.py"]


def test_gitignore_is_read_as_git_reads_it(project):
    run = project({**IGNORES, **dict.fromkeys(NAMES, SCALE)})
    assert paths(run("check", ".", *QUICK)) == KEPT
    assert paths(run("check", "a_old.py", "build", *QUICK)) == ["a_old.py", "build/a.py", "build/keep_old.py"]
    assert len(paths(run("check", ".", "--no-ignore", *QUICK))) == len(NAMES)
    if not shutil.which("git"):
        pytest.skip("needs git for its opinion")
    subprocess.run(["git", "init", "-q"], cwd=project.folder, check=True)
    listed = subprocess.check_output(
        ["git", "ls-files", "-o", "--exclude-per-directory=.gitignore", "*.py"], cwd=project.folder, text=True
    )
    assert listed.split() == KEPT
    assert paths(run("check", "pkg", *QUICK)) == [path for path in KEPT if path.startswith("pkg/")]


def test_exclude_leaves_files_out(project):
    run = project(
        {"pyproject.toml": '[tool.tilewright]\nexclude = ["src/old"]', "src/a.py": SCALE, "src/old/b.py": MISSPELT}
    )
    assert paths(run("check", "src", *QUICK)) == ["src/a.py"]


def test_a_hook_may_be_given_files_with_no_kernel(project):
    run = project({"util.py": "print(1)\n", "a.py": WITHOUT_VALUES})
    run("check", "util.py", expect=3)
    assert run("check", "util.py", "--allow-empty").err == ""
    run("check", "util.py", "a.py", "--allow-empty", expect=3)


def test_the_configuration_of_the_manual_works(project, root):
    text = (root / "docs/configuration.md").read_text().split("```toml\n")[1].partition("```")[0]
    run = project({"pyproject.toml": text, "kernels/scale.py": WITHOUT_VALUES, "experiments/a.py": MISSPELT})
    assert len(kernels(run("check", ".", *QUICK))) == 4
