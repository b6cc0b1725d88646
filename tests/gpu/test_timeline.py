"""The timeline from clocks inside a kernel, and its trace. Most cases run on the simulator and on a GPU."""

import itertools
import json
from collections import Counter

import pytest
from helpers import defining

GEMM = {"M": 128, "N": 128, "K": 320, "tile_m": 64, "tile_n": 64, "threads": 128}


@pytest.fixture
def record(analyze, on, tmp_path):
    """Gives the timeline. Each span gains the `text` of its line, its `calls`, and for a wait, what it `awaits`."""

    def call(file, *flags, target="sm_90a", **values):
        definitions = defining(**values)
        saved = tmp_path / "it.tlprofile"
        where = ["--on", on, "--target", target, "--time-limit", 120]
        analyze("profile", file, *where, "--timeline", "--quick", "-o", saved, *definitions, *flags)
        timeline = json.loads(saved.read_text())["profile"]["timeline"]
        for track in timeline["tracks"]:
            for span in track["spans"]:
                place = timeline["places"][span["place"]]
                span["text"] = (
                    (tmp_path / place["line"]["path"]).read_text().splitlines()[place["line"]["line"] - 1].strip()
                )
                span["calls"] = [call["line"] for call in place["calls"]]
                span["awaits"] = timeline["waits"][span["wait"]] if span["isWait"] else None
            for span, following in itertools.pairwise(track["spans"]):
                assert span["startCycles"] + span["cycles"] == following["startCycles"]
        assert timeline["isSimulated"] == (on == "sim")
        assert (timeline["smMegahertz"] == 0) or on == "gpu"
        return timeline

    return call


def counts_of(track):
    return Counter(span["awaits"] or span["text"] for span in track["spans"])


def test_each_role_of_a_few_blocks_has_a_track_with_its_waits_apart(record):
    timeline = record("examples/gemm.py", "--schedule", "persistent=0", **GEMM)
    assert [(track["block"], track["role"]) for track in timeline["tracks"]] == list(
        itertools.product(["(0, 0, 0)", "(0, 1, 0)", "(1, 1, 0)"], ["consumer", "producer"])
    )
    assert timeline["caveats"] == []
    assert not any(track["isCut"] for track in timeline["tracks"])
    consumer, producer = timeline["tracks"][:2]
    assert min(consumer["spans"][0]["startCycles"], producer["spans"][0]["startCycles"]) == 0
    assert counts_of(consumer)["the copy into `a`"] == counts_of(producer)["a free slot of `a`"] == 5
    assert counts_of(consumer)["its wgmma"] == 6
    assert counts_of(producer)["T.copy(B[step * tile_k, column * tile_n], b)"] == 5
    assert "T.gemm(a, b, total)" in counts_of(consumer) - counts_of(producer)

    # The tracks share a clock: no tile is seen to arrive before its copy began.
    issued = [span["startCycles"] for span in producer["spans"] if span["text"].startswith("T.copy(B")]
    landed = [
        span["startCycles"] + span["cycles"] for span in consumer["spans"] if span["awaits"] == "the copy into `a`"
    ]
    assert all(start < end for start, end in zip(issued, landed, strict=True))


def test_a_kernel_with_no_roles_has_one_track(record):
    timeline = record("examples/gemm.py", target="sm_80", **{**GEMM, "M": 64, "N": 64})
    (track,) = timeline["tracks"]
    assert track["role"] == ""
    assert counts_of(track)["T.gemm(a, b, total)"] == 5
    assert counts_of(track)["its cp.async copies"] >= 5


def test_the_roles_and_barriers_of_the_author_keep_their_names(record):
    timeline = record("tests/cases/faults/barrier_counts_whole_block_ok.py", S=3, M=16, N=128)
    counts = {track["role"]: counts_of(track) for track in timeline["tracks"]}
    assert list(counts) == ["threads 0-127", "threads 128-255"]
    assert (counts["threads 0-127"]["`filled`"], counts["threads 0-127"]["`drained`"]) == (3, 0)
    assert (counts["threads 128-255"]["`filled`"], counts["threads 128-255"]["`drained`"]) == (0, 3)
    # One span for the whole loop over a tile's elements.
    assert counts["threads 0-127"]["for i, j in T.Parallel(rows, cols):"] == 3


def test_a_macro_is_split_by_its_call(record):
    timeline = record("examples/flash_attention.py", batch=1, heads=1, length=128, causal=True)
    assert any(span["calls"] for span in timeline["tracks"][0]["spans"])


def test_a_long_track_is_cut_and_says_so(record, tmp_path):
    (tmp_path / "long.py").write_text("""
import tilelang
import tilelang.language as T

@tilelang.jit
def long(X):
    X: T.Tensor((64,), T.float32)
    with T.Kernel(1, threads=64):
        tx = T.get_thread_binding()
        for step in T.serial(2100):
            X[tx] = X[tx] + 1
            T.sync_threads()
""")
    timeline = record(tmp_path / "long.py", "--perfetto", tmp_path / "trace.json")
    (track,) = timeline["tracks"]
    assert track["isCut"]
    assert 4000 < len(track["spans"]) < 4096
    assert timeline["caveats"] == []
    assert "all warps (cut short)" in (tmp_path / "trace.json").read_text()


def test_the_trace_has_a_named_thread_for_each_track(record, on, tmp_path):
    timeline = record("examples/gemm.py", "--perfetto", tmp_path / "trace.json", **GEMM)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    processes = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    threads = [event for event in events if event["name"] == "thread_name"]
    for thread, track in zip(threads, timeline["tracks"], strict=True):
        assert thread["args"]["name"] == track["role"]
        assert processes[thread["pid"]].startswith(f"gemm_kernel, block {track['block']}")
        assert on == "gpu" or "not time" in processes[thread["pid"]]
        slices = [event for event in events if event["ph"] == "X" and event["tid"] == thread["tid"]]
        assert [event["cat"] == "wait" for event in slices] == [span["isWait"] for span in track["spans"]]
        for event, following in itertools.pairwise(slices):
            assert event["ts"] + event["dur"] == pytest.approx(following["ts"], abs=1e-6)
    assert "26: T.gemm(a, b, total)" in {event["name"] for event in events}


def test_records_that_never_came_are_a_gap_and_no_timeline(analyze, fake_gpu):
    # The stand-in runs no code.
    definitions = defining(**GEMM)
    flags = ["--timeline", "--quick", "--format", "json", *definitions]
    gaps = analyze("profile", "examples/gemm.py", *flags, env=fake_gpu(), expect=3).json()["profile"]["gaps"]
    assert ["did not record block (0, 0, 0)" in gap["why"] for gap in gaps if gap["what"] == "timeline"] == [True]
