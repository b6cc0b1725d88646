"""Random kernels. TILEWRIGHT_SEEDS=START:STOP runs others than the first few."""

import os

import pytest
from kernels.generator import generate
from kernels.numerics import ONE_PERSISTENT_BLOCK

SEEDS = range(*map(int, os.environ.get("TILEWRIGHT_SEEDS", "0:40").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_generated(check, rng, tmp_path, seed):
    program = generate(seed)
    path = tmp_path / f"seed{seed}.py"
    path.write_text(program.source())
    inputs = program.inputs(rng)
    check(path, inputs, program.reference(inputs), *(ONE_PERSISTENT_BLOCK if seed % 2 else []), tolerance=0)
