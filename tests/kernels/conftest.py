"""Runs a kernel through `tl-analyze run` on each back end, and compares its results with NumPy's."""

import itertools
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import defining
from kernels.numerics import assert_close, dtype_of, to_carrier

PROGRAMS = Path(__file__).parent / "programs"
BACKENDS = {
    "tile": ("tile", "sm_90a"),
    "sim_80": ("sim", "sm_80"),
    "sim_90a": ("sim", "sm_90a"),
    "gpu_80": ("gpu", "sm_80"),
    "gpu_90a": ("gpu", "sm_90a"),
}
# A test asks for these by parametrising `check`.
BLACKWELL_BACKENDS = {f"{on}_100a": (on, "sm_100a") for on in ("tile", "sim", "gpu")}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def run(analyze, root, tmp_path):
    """Runs `kernel`, which is "file:name" in programs/ or a path. Each of `values` is a `-D` expression.

    Gives what was printed, with the arrays that were written as `arrays`.
    """
    counter = itertools.count()

    def call(kernel, inputs, *flags, expect=0, **values):
        folder = tmp_path / str(next(counter))
        folder.mkdir()
        file, _, name = str(kernel).partition(":")
        arguments = ["run", root / file if file.endswith(".py") else PROGRAMS / f"{file}.py", *flags]
        arguments += ["--kernel", name] if name else []
        arguments += defining(**values)
        for index, array in enumerate(inputs):
            np.save(folder / f"in{index}.npy", to_carrier(array))
            arguments += ["--in", folder / f"in{index}.npy"]
        arguments += ["--out-dir", folder / "out"]
        print("tl-analyze", *arguments)
        result = analyze(*arguments, expect=expect)
        result.arrays = {path.stem: np.load(path) for path in sorted((folder / "out").glob("*.npy"))}
        return result

    return call


@pytest.fixture
def notes(analyze):
    """What `show` prints of a file without ptxas, as one line with no gutter."""

    def call(file, *flags, **values):
        return " ".join(analyze("show", file, "--no-ptxas", *flags, *defining(**values)).out.replace("│", "").split())

    return call


@pytest.fixture(scope="session")
def gpu_problems(analyze, tmp_path_factory):
    """For each target, why this machine cannot run its code, or nothing."""
    folder = tmp_path_factory.mktemp("probe")
    np.save(folder / "x.npy", np.zeros((1, 32), np.float16))
    command = ["run", "examples/softmax.py", "--on", "gpu", "--in", folder / "x.npy", "--out-dir", folder]
    targets = ("sm_80", "sm_89", "sm_90a", "sm_100a", "sm_120")
    results = {target: analyze(*command, "--target", target, expect=None) for target in targets}
    return {target: result.err.strip() for target, result in results.items() if result.code == 3}


@pytest.fixture(params=BACKENDS)
def check(request, run):
    """Checks a kernel's results on one back end. A GPU's must also agree with the simulator's.

    `expected` is an array, or a dictionary from the name of each file that is written. `fp8` raises
    sm_80 to the first target with fp8 tensor cores.
    """
    on, backend_target = (BACKENDS | BLACKWELL_BACKENDS)[request.param]

    def compare(kernel, inputs, expected, *flags, tolerance=None, fp8=False, **values):
        target = "sm_89" if fp8 and backend_target == "sm_80" else backend_target
        if on == "gpu" and (problem := request.getfixturevalue("gpu_problems").get(target)):
            pytest.skip(problem)

        def results(where):
            result = run(kernel, inputs, "--on", where, "--target", target, *flags, **values)
            assert "uninitialized-read" not in result.err, result.err
            assert "data-race" not in result.err, result.err
            written = re.findall(r"(\w+)\.npy: .* (\w+)$", result.out, re.M)
            return {name: result.arrays[name].view(dtype_of(dtype)) for name, dtype in written}

        actual = results(on)
        references = [expected if isinstance(expected, dict) else {"out0": expected}]
        if on == "gpu":
            references.append(results("sim"))
        for reference in references:
            assert actual.keys() == reference.keys()
            for name, array in actual.items():
                assert_close(array, reference[name], tolerance)

    return compare
