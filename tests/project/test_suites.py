"""The parts of `python3 -m bench suites` that need neither PyTorch nor a GPU."""

import os
import time
from pathlib import Path

import pytest

from bench.suites.kinds import Kind, kinds_of
from bench.suites.pool import Pool, Report
from bench.suites.results import File, Outcome, Result, Results, Suite

LAUNCH = "out = kernel(torch.ones(4, device='cuda'))"


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (f"{LAUNCH}; torch.testing.assert_close(out, out)", Kind.RESULT),
        (f"{LAUNCH}; print(kernel.get_kernel_source()); assert out.sum() == 4", Kind.RESULT),
        (f"{LAUNCH}; source = kernel.get_kernel_source(); assert out.sum() == 4", Kind.RESULT),
        (f"{LAUNCH}; assert 'ld' in text(); assert out.sum() == 4", Kind.RESULT_AND_TEXT),
        (f"{LAUNCH}; assert 'ld' in text()", Kind.TEXT),
        ("assert tilelang.lower(kernel)", Kind.TEXT),
        (LAUNCH, Kind.OTHER),
        (f"{LAUNCH}; assert 'too large' in str(error)", Kind.OTHER),
    ],
)
def test_a_test_is_sorted_by_its_source(body, kind):
    assert (
        kinds_of(f"with T.Kernel(1): pass\ndef text(): return kernel.get_kernel_source()\ndef test(): {body}")["test"]
        == kind
    )


def serve(pipe):
    while True:
        file = pipe.recv()
        pipe.send(Report([Result(file.suite, file.name, name, "") for name in file.name.split()]))
        while name := pipe.recv():
            if name == "dies":
                os._exit(7)
            time.sleep(600 if name == "hangs" else 0)
            pipe.send(Report(result=Result(file.suite, file.name, name, "", Outcome.PASSED)))
        pipe.send(Report())


def test_a_test_that_dies_or_hangs_costs_only_itself(tmp_path):
    path = tmp_path / "results.jsonl"
    files = [File(Suite.TESTING, Path(), name) for name in ("a dies b", "c hangs d")]
    Pool(serve, Results(path, keep=False), seconds_for_each=5).run(files, jobs=2, seconds=120)
    stored = {result.test: result for result in Results(path, keep=True).by_key.values()}
    assert {name for name, result in stored.items() if result.outcome == Outcome.PASSED} == set("abcd")
    assert stored["dies"].reason == "the process ended with status 7"
    assert stored["hangs"].reason == "stopped after 5 s"


def test_results_of_another_format_are_refused(tmp_path):
    (tmp_path / "results.jsonl").write_text('{"format": 2}\n')
    with pytest.raises(ValueError, match="format 1"):
        Results(tmp_path / "results.jsonl", keep=True)
