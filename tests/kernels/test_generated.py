"""A few generated programs. `python3 -m bench generated` runs any number."""

import subprocess
import sys

import pytest
from expectations import findings_of
from kernels.numerics import ONE_PERSISTENT_BLOCK

from bench.generator import trial
from bench.generator.generate import generate
from bench.generator.program import Program


@pytest.mark.parametrize("seed", range(30))
def test_generated(check, request, tmp_path, seed):
    program = generate(seed, "sm_80" if request.node.callspec.params["check"].endswith("80") else "sm_90a")
    path = tmp_path / f"seed{seed}.py"
    path.write_text(program.source())
    inputs = program.inputs()
    check(
        path,
        inputs,
        program.reference(inputs),
        *(ONE_PERSISTENT_BLOCK if seed % 2 else []),
        *program.flags(),
        tolerance=0,
    )


def test_the_checks_prove_nothing_against_programs_that_are_right(analyze, tmp_path):
    """The seeds from 198 on have work in flight beside roles."""
    for seed in [*range(100), 198, 248, 925, 1336, 1404]:
        (tmp_path / f"seed{seed}.py").write_text(generate(seed, "sm_90a").source())
    found = findings_of(analyze("check", tmp_path, "--no-ptxas", "--format", "json"))
    assert not {finding["code"] for finding in found} & {"data-race", "missing-barrier", "uninitialized-read"}


def test_command_counts_programs_and_fast_paths(root, bin_dir):
    command = [sys.executable, "-m", "bench", "generated", "2", "--jobs", "1", "--tl-analyze", bin_dir / "tl-analyze"]
    printed = subprocess.check_output(command, cwd=root, text=True)
    assert "2 of 2 programs are right on tile and sim" in printed
    assert "wgmma" in printed


@pytest.mark.parametrize(
    ("target", "expected"),
    [("sm_80", {"cp.async", "ldmatrix", "mma"}), ("sm_90a", {"TMA load", "TMA store", "stmatrix", "wgmma"})],
)
def test_fast_paths_are_recognised(analyze, target, expected):
    def paths(example):
        return trial.fast_paths_in(analyze("ir", example, "--target", target, "--pass", "clean-up").out)

    assert paths("examples/gemm.py") >= expected
    assert paths("examples/softmax.py") == {"vector load, 16 B", "vector store, 16 B"}


def test_one_wrong_element_fails_its_seed(bin_dir, tmp_path, monkeypatch):
    def off_by_one(program, inputs, reference=Program.reference):
        results = reference(program, inputs)
        next(iter(results.values())).flat[-1] += 1
        return results

    monkeypatch.setattr(Program, "reference", off_by_one)
    outcome = trial.Trials(bin_dir / "tl-analyze", ["tile"], ["sm_80"], tmp_path).run(1)
    assert "; 1 of " in outcome.problem
    assert (tmp_path / "1" / "kernel.py").read_text() == generate(1, "sm_80").source()
