"""CPython agrees with the results that the evaluator's unit tests expect."""

import runpy
from pathlib import Path

import pytest

CASES = runpy.run_path(str(Path(__file__).parent.parent / "unit" / "data" / "host_python.py"))


@pytest.mark.parametrize("name", [name for name in CASES if name.startswith("case_")])
def test_cpython_gives_the_expected_results(name):
    for actual, expected in CASES[name]():
        assert repr(actual) == repr(expected)
