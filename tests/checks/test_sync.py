"""The witnesses, related places and fixes of the findings about synchronisation."""

from pathlib import Path

import pytest
from expectations import findings_of

CASES = Path(__file__).resolve().parents[1] / "cases/checks/sync"


@pytest.fixture(scope="module")
def finding_in(analyze):
    """The one error or warning in a kernel of a case file."""
    reports = {}

    def find(case, kernel):
        path = CASES / f"{case}.py"
        if case not in reports:
            reports[case] = findings_of(analyze("check", path, "--no-ptxas", "--format", "json", expect=None))
        starts = [(number, line) for number, line in enumerate(path.read_text().splitlines(), 1) if line[:4] == "def "]
        (finding,) = (
            each
            for each in reports[case]
            if each["severity"] in ("error", "warning")
            and max(start for start in starts if start[0] <= each["line"])[1].startswith(f"def {kernel}(")
        )
        return finding

    return find


@pytest.mark.parametrize(
    ("case", "kernel", "words"),
    [
        ("counts", "whole_block", "barrier `full[0]` expects 256 arrivals, 128 can arrive"),
        ("counts", "elected", "expects 128 arrivals, 1 can arrive"),
        ("counts", "cluster_counts_one_block", "expects 128 arrivals, 256 arrive"),
        ("counts", "one_trip_short", "The wait of threads 128-255 at k = 499 never ends"),
        ("parities", "each_step", "this wait for `full[1]` has parity 1 at k = 1, where it needs 0"),
        ("parities", "dynamic", "Not proven: the path depends on run-time sizes"),
        ("waits", "last_group_left", "written by threads 0-127 at k = 6, and read by threads 0-127 at k = 7"),
        ("waits", "accumulator_read", "Tilewright adds the wait"),
        ("exchanges", "unordered", "`row[0]` is written by thread 0, and read by thread 127"),
        ("named", "one_id", "used at once by threads 0-127 and by threads 128-255"),
        ("divergence", "part_of_a_warp", "Thread 0 gets here, and thread 48 does not"),
        ("registers", "too_many", "128 x (40 + 240 + 240)"),
        ("tensor_memory", "not_awaited", "`total` is read while a tcgen05 gemm may still be writing it"),
        ("tensor_memory", "counts_the_issuing_warp", "A gemm's `mbar` counts once"),
        ("tensor_memory", "arrives_in_one_block", "`arrive_2cta=True` arrives in both"),
        ("tensor_memory", "counts_one_block", "expects 128 arrivals, 256 arrive"),
        ("tensor_memory", "overlay_on_the_result", "`narrow[0, 0]` and `both[0, 48]`"),
        ("tensor_memory", "two_warps_read_a_tile", "threads 64-127 cannot read row 0 of `total`"),
    ],
)
def test_a_finding_gives_its_witness(finding_in, case, kernel, words):
    assert words in finding_in(case, kernel)["message"]


@pytest.mark.parametrize(
    ("case", "kernel", "title"),
    [
        ("counts", "whole_block", "expect 128 in each phase"),
        ("counts", "one_slot", "expect 128 in each phase"),
        ("parities", "each_step", "wait for parity `(k // 2) % 2`"),
        ("parities", "producer_inverted", "wait for parity `(k // 2 + 1) % 2`"),
        ("tensor_memory", "not_awaited", "call `T.mbarrier_wait_parity(done, 0)` first"),
        ("waits", "store_not_awaited", "call `T.tma_store_wait()` first"),
        ("exchanges", "unordered", "call `T.sync_threads()` first"),
        ("named", "one_id", "use barrier 15, which is free"),
        ("named", "too_many", "count 128 threads"),
        ("divergence", "half_reads_all", "move the barrier ahead of the branch"),
        ("registers", "too_many", "ask for 232"),
        ("registers", "not_a_multiple", "ask for 232"),
        ("registers", "raise_that_lowers", "lower them instead"),
    ],
)
def test_a_fix_survives_its_trial(finding_in, case, kernel, title):
    assert [fix["title"] for fix in finding_in(case, kernel)["fixes"]] == [title]


def test_every_arrive_and_wait_of_a_barrier_is_linked(finding_in):
    assert [place["message"] for place in finding_in("counts", "whole_block")["related"]] == [
        "a load, which does not arrive, by threads 0-127",
        "an arrival by threads 0-127",
        "a wait by threads 128-255",
    ]
