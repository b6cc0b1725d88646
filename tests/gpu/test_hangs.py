"""The guarded rerun: where each role was when a kernel hung or faulted. On the simulator, and on a GPU."""

from pathlib import Path

import numpy as np
import pytest
from helpers import defining

STUCK = Path(__file__).parent / "stuck.py"
FAULTS = Path(__file__).parents[1] / "cases/faults"


def line_of(mark):
    (line,) = [number for number, text in enumerate(STUCK.read_text().splitlines(), 1) if text.endswith("# " + mark)]
    return line


def iterations_of(standing):
    return [(loop["counter"], loop["first"], loop["last"]) for loop in standing["iterations"]]


@pytest.fixture
def fail(analyze, on):
    """Profiles a kernel that fails, and gives the report with its text."""

    def call(kernel, time_limit=None, **values):
        where = [kernel] if isinstance(kernel, Path) else [STUCK, "--kernel", kernel]
        # The simulator sees a deadlock at once, and a GPU only at the limit.
        limit = time_limit or (2 if on == "gpu" else 120)
        flags = ["--on", on, "--target", "sm_90a", "--time-limit", limit, "--format", "json", *defining(**values)]
        result = analyze("profile", *where, *flags, expect=1)
        return result.json()["failure"], result.err

    return call


def test_a_wrong_parity_gives_each_role_its_barrier_phase_and_iteration(fail):
    report, text = fail(FAULTS / "ring_parity_per_step.py", M=64, N=64, K=512)
    assert (report["outcome"], report["allWait"], report["unfinishedBlocks"]) == ("hung", True, 1)
    consumer, producer = report["standings"]
    assert (consumer["role"], consumer["threads"], consumer["line"]["line"]) == ("threads 0-127", "warps 0 to 3", 25)
    assert (producer["threads"], producer["line"]["line"]) == ("warps 4 to 7", 31)
    # Where the two stop depends on which gets ahead, but the barrier and the parity follow from the iteration.
    ((_, k, _),) = iterations_of(consumer)
    assert (consumer["barrier"], consumer["parity"], consumer["isInserted"]) == (f"filled[{k % 2}]", k % 2, False)
    ((_, k, _),) = iterations_of(producer)
    assert (producer["barrier"], producer["parity"]) == (f"drained[{k % 2}]", (k // 2 + 1) % 2)
    assert [line["line"] for line in consumer["signals"]] == [32, 33, 34]
    assert f"warps 4 to 7: waiting at {FAULTS}/ring_parity_per_step.py:31, k = {k}" in text
    assert "a phase takes 128 arrivals, signalled on line 27" in text


def test_roles_that_take_turns_in_one_loop(fail):
    report, _ = fail(FAULTS / "barrier_counts_whole_block.py", S=4, M=32, N=256)
    places = [(each["threads"], each["barrier"], each["arrivals"], iterations_of(each)) for each in report["standings"]]
    assert places == [("warps 0 to 3", "filled", 256, [("t", 0, 0)]), ("warps 4 to 7", "drained", 128, [("t", 1, 1)])]
    assert {each["blocks"] for each in report["standings"]} == {report["unfinishedBlocks"]}


def test_one_lane_is_told_apart_from_its_warp_and_an_inserted_barrier_is_named(fail):
    report, text = fail("one_lane")
    assert (report["blocks"], report["finishedBlocks"], report["unfinishedBlocks"]) == (6, 5, 1)
    first, *_, lane = report["standings"]
    assert (lane["threads"], lane["line"]["line"], lane["firstBlocks"]) == ("thread 37", line_of("spin"), ["(1, 1, 0)"])
    assert (first["line"]["line"], first["state"], first["isInserted"]) == (line_of("exchange"), "waiting", True)
    assert "5 had finished. In block (1, 1, 0):" in text
    assert "at a barrier that the compiler inserted for this line" in text


def test_a_block_is_found_in_a_grid_larger_than_the_notes(fail, on):
    report, text = fail("one_lane", columns=130, rows=130, column=7, row=65)
    # Of the later blocks, one would have had the same notes, and left them alone. On a GPU any number may, since
    # the block before them need not have finished.
    unnoted = 130 * 130 - report["finishedBlocks"] - report["unfinishedBlocks"]
    assert report["unfinishedBlocks"] == 1
    assert unnoted == 1 if on == "sim" else unnoted >= 1
    assert "had noted nothing" in text
    assert report["standings"][-1]["firstBlocks"] == ["(7, 65, 0)"]
    assert len(text.partition("A guarded rerun")[2].splitlines()) < 10


def test_the_launch_that_hung_is_named_with_its_loops(fail):
    report, text = fail("second_launch")
    assert report["kernel"] == "second_launch_kernel_1"
    named, *_, whole = report["standings"]
    assert (named["threads"], named["line"]["line"], named["barrier"]) == ("warp 0", line_of("named"), "9")
    assert iterations_of(named) == [("outer", 1, 1), ("inner", 2, 2)]
    assert (whole["threads"], whole["line"]["line"], whole["isInserted"]) == ("warp 2", line_of("whole"), False)
    assert "for the other warps at `T.sync_threads()`" in text


def test_a_loop_that_never_ends_is_not_called_a_deadlock(fail):
    report, text = fail("endless", time_limit=1)
    (standing,) = report["standings"]
    assert (standing["state"], standing["line"]["line"], report["allWait"]) == ("running", line_of("endless"), False)
    assert "a longer --time-limit" in text


def test_a_fault_gives_the_statement_that_was_begun_last(fail, on):
    report, text = fail("late_assertion")
    assert report["outcome"] == "faulted"
    guilty = next(each for each in report["standings"] if each["calls"] and each["iterations"][0]["last"] >= 2)
    assert (guilty["role"], guilty["line"]["line"]) == ("consumer", line_of("assertion"))
    assert [call["line"] for call in guilty["calls"]] == [line_of("call")]
    assert f"last began {STUCK}:{line_of('assertion')}, called from line {line_of('call')}" in text
    if on == "sim":
        (producer,) = [each for each in report["standings"] if each["role"] == "producer" and each["barrier"]]
        assert (producer["line"]["line"], producer["isInserted"]) == (line_of("copy"), True)
        assert "the compiler inserted it to wait for a free slot of `a`" in text


def test_compare_explains_the_side_that_hung(analyze, on):
    good, bad = FAULTS / "barrier_counts_whole_block_ok.py", FAULTS / "barrier_counts_whole_block.py"
    flags = ["--on", on, "--time-limit", 2 if on == "gpu" else 120, *defining(S=2, M=16, N=128)]
    result = analyze("compare", bad, "--against", good, *flags, expect=1)
    assert "for the phase of `filled` with parity 0" in result.out + result.err


@pytest.fixture
def run_stuck(analyze, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros(64, np.float32))
    flags = ["--kernel", "one_lane", "--on", "gpu", "--in", tmp_path / "x.npy", "--out-dir", tmp_path]
    return lambda env=None: analyze("run", STUCK, *flags, "--time-limit", 1, env=env, expect=1)


@pytest.mark.parametrize(("trouble", "verb"), [("hang", "hung"), ("fault", "faulted")])
def test_run_reruns_through_the_driver(run_stuck, fake_gpu, trouble, verb):
    # The stand-in runs no code, so no block makes a note.
    text = run_stuck(fake_gpu(trouble)).err
    assert (
        f"A guarded rerun {verb}. Of the 6 blocks of one_lane_kernel, 0 had finished and 6 had noted nothing." in text
    )


def test_run_explains_a_hang_on_the_gpu(run_stuck, hopper):
    assert f"thread 37: waiting at {STUCK}:{line_of('spin')}" in run_stuck().err
