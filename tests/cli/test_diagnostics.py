"""Each file of tests/cases/faults has one mistake, marked `# expect: CODE`, and a twin in which it is mended."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FAULTS = sorted(path for path in (ROOT / "tests/cases/faults").glob("*.py") if not path.stem.endswith("_ok"))
each_fault = pytest.mark.parametrize("fault", FAULTS, ids=lambda path: path.stem)

# A budget is the whole kernel's, so its finding may be on any line.
OF_THE_KERNEL = {"shared-memory-limit"}
WARNINGS = {
    "bank-conflict",
    "dead-store",
    "layout-conflict",
    "output-not-written",
    "register-spill",
    "uncoalesced-access",
    "unused-symbol",
}
# These are found in a kernel that compiles.
OF_THE_CHECKS = re.compile(r"barrier|data-race|out-of-bounds|register-budget|uninitialized-read|tmem-overlap")


def expectation(path):
    [(line, code)] = [
        (number, found[1])
        for number, text in enumerate(path.read_text().splitlines(), 1)
        if (found := re.search(r"# expect: (\S+)", text))
    ]
    return line, code


def check(analyze, path, *flags, expect):
    [file] = analyze("check", path, "--format", "json", *flags, expect=expect).json()["files"]
    return file


@each_fault
def test_a_fault_gives_its_one_finding(analyze, fault):
    line, code = expectation(fault)
    file = check(analyze, fault, expect=0 if code in WARNINGS else 1)
    [finding] = file["diagnostics"]
    assert finding["code"] == code
    assert finding["severity"] == ("warning" if code in WARNINGS else "error")
    assert finding["line"] == line or code in OF_THE_KERNEL
    compiles = code in WARNINGS or OF_THE_CHECKS.search(code)
    assert [kernel["status"] for kernel in file["kernels"]] == ["compiled" if compiles else "failed"]


@each_fault
def test_its_mended_twin_gives_none(analyze, fault):
    file = check(analyze, fault.with_stem(fault.stem + "_ok"), "--strict", expect=0)
    assert [finding for finding in file["diagnostics"] if finding["severity"] != "hint"] == []
    assert [kernel["status"] for kernel in file["kernels"]] == ["compiled"]


def test_a_spill_carries_the_figure_of_ptxas(analyze):
    file = check(analyze, "tests/cases/faults/accumulator_spills.py", "--strict", expect=1)
    [finding] = file["diagnostics"]
    assert "ptxas spills" in finding["message"]
    assert file["kernels"][0]["launches"][0]["spillBytes"] > 0


def test_a_fragment_that_cannot_fit_is_found_without_ptxas(analyze):
    file = check(analyze, "tests/cases/faults/accumulator_spills.py", "--no-ptxas", expect=0)
    assert [finding["code"] for finding in file["diagnostics"]] == ["register-spill"]


def test_the_shared_memory_limit_is_the_targets(analyze):
    flags = ("examples/gemm.py", "--no-ptxas", "--target")
    assert check(analyze, *flags, "sm_80", expect=0)["diagnostics"] == []
    [finding] = check(analyze, *flags, "sm_86", expect=1)["diagnostics"]
    assert finding["code"] == "shared-memory-limit"
    assert "99 KiB" in finding["message"]


def test_a_build_warns_of_a_proven_mistake_and_goes_on(analyze, tmp_path):
    overruns = ("build", "tests/cases/faults/fragment_sized_by_heads.py", "-o", tmp_path)
    assert "warning[out-of-bounds]" in analyze(*overruns).err
    analyze(*overruns, "--strict", expect=1)


def test_every_code_has_a_page(analyze):
    rules = analyze("explain", "all", "--format", "json").json()["rules"]
    pages = {path.stem: path.read_text() for path in (ROOT / "docs/rules").glob("*.md")}
    assert pages == {rule["code"]: rule["page"] for rule in rules}


def test_explain_prints_the_page_or_the_nearest_code(analyze):
    assert analyze("explain", "data-race").out == (ROOT / "docs/rules/data-race.md").read_text()
    assert "did you mean `data-race`?" in analyze("explain", "data-rase", expect=2).err
