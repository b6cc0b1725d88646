"""Every view of profiles that were measured on an H100 and an H200. Only the paths in them were changed since."""

import json
import re

import pytest

# The line that does the most work, and the verdict.
PROFILES = {
    "h100-gemm": ("T.gemm(a, b, total)", "tensor-cores"),
    "h100-softmax": ("x[i, j] /= total[i]", "dram"),
    "h100-exposed-copy": ("T.gemm(a, b, total)", "latency"),
    "h200-conflicting-load": ("tile[i, lane] = A[y * 32 + i, x * 32 + lane]", "shared-memory"),
    "h200-attention": ("T.gemm(q, k, scores, transpose_B=True, policy=T.GemmWarpPolicy.FullRow)", "latency"),
}


@pytest.fixture
def show(analyze):
    def run(name, *flags):
        return analyze("profile", f"tests/cli/data/measured/{name}.tlprofile", "--as-measured", *flags)

    return run


@pytest.mark.parametrize("name", PROFILES)
def test_the_samples_are_on_their_lines_in_every_view(show, tmp_path, name):
    profile = show(name, "--format", "json", "--html", tmp_path / "page.html").json()["profile"]
    view, samples = profile["view"], profile["samples"]
    busiest = max(samples["lines"], key=lambda line: line["work"])
    assert (view["sources"][0]["lines"][busiest["line"] - 1].strip(), view["verdict"]["bound"]) == PROFILES[name]
    assert samples["unattributed"]["share"] < 0.01
    assert sum(line["share"] for line in samples["lines"]) + samples["unattributed"]["share"] == pytest.approx(1)
    for text in (show(name).out, (tmp_path / "page.html").read_text()):
        assert f"NVIDIA {name[:4].upper()}" in text
        assert view["verdict"]["title"] in text


def test_a_wait_leads_to_its_copy_and_a_conflict_sits_on_its_line(show):
    assert "waits for the copy from A into a (line 171)" in show("h100-exposed-copy").out
    below = show("h200-conflicting-load").out.partition("# slow\n")[2]
    assert "32-way bank conflict" in re.split(r"\d │", below)[0]


def test_the_trace_has_both_roles(show, tmp_path):
    show("h100-gemm", "--perfetto", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {event["args"]["name"] for event in events if event["name"] == "thread_name"} == {"producer", "consumer"}
