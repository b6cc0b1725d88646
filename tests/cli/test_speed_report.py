"""How `bench speed` turns measurements into its tables. Nothing here is timed."""

from xml.etree import ElementTree

from bench.speed import calls, report
from bench.speed.cases import SUITE, Case
from bench.speed.entries import OURS, UPSTREAM, Entry, Heat


def heat(case, ours, upstream, runs=1, problem=""):
    entries = [Entry(UPSTREAM, microseconds=upstream), Entry(OURS, microseconds=ours, problem=problem)]
    return Heat(case, calls.Call("a.py", "kernel", {}, []), runs, entries)


def test_tables_and_chart():
    cases = fast, slow, near, wrong = [Case(name, SUITE, f"<{name}>") for name in ("fast", "slow", "near", "wrong")]
    heats = [
        heat(fast, [1, 2, 90], [10], runs=2),
        heat(fast, [4], [14], runs=2),
        heat(slow, [20], [10]),
        heat(near, [2], [1.8]),
        heat(wrong, [1], [10], problem="WRONG"),
    ]
    rows = report.rows_of(cases, heats)
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in report.tables(rows).splitlines()]
    assert cells[2][1:] == ["3 of 4", "1.22x", "1.15x met", "0.50x to 4.00x", "1"]
    assert ["<fast>", "3.0", "12.0", "4.00x"] in cells
    assert ["<wrong>", "failed", "10.0", ""] in cells
    texts = [element.text for element in ElementTree.fromstring(report.chart(rows))]
    assert [text for text in texts if text and text.startswith("<")] == ["<fast>", "<near>", "<slow>"]


def test_tables_replace_only_their_own_part_of_a_page():
    page = report.put_into("Before\n", "old") + "After\n"
    assert report.put_into(page, "new") == page.replace("old", "new")


def test_calls_survive_their_file(tmp_path):
    call = calls.Call("a.py", "kernel", {"M": "4"}, [calls.normal(4, 8), 3, None])
    calls.save(tmp_path / "calls.json", [call], 2)
    assert calls.load(tmp_path / "calls.json") == ([call], 2)
