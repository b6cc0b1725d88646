"""`tl-analyze profile SAVED.tlprofile`: the file, following edits, and the terminal's view. No GPU is needed."""

import json
import re
import shutil

import profiles
import pytest
from helpers import edit

GEMM, COPY_A, STORE = "T.gemm(", "T.copy(A[", "T.copy(total"


@pytest.fixture
def saved(tmp_path):
    return profiles.write(tmp_path, "gemm")


@pytest.fixture
def view_of(analyze, tmp_path):
    def run(path, *flags, cwd=tmp_path):
        return analyze("profile", path, "--format", "json", *flags, cwd=cwd).json()["profile"]["view"]

    return run


def shares_by_code(view):
    lines = view["sources"][0]["lines"]
    return {lines[each["line"]["line"] - 1].strip(): each["share"]["text"] for each in view["lines"] if each["text"]}


def gutter_sum(text):
    listing = text.partition("  work   wait\n")[2].partition("\n\nTimeline")[0]
    return sum(float(share) for line in listing.splitlines() for share in re.findall(r"([\d.]+)%", line[:14]))


def test_the_stored_sample_still_opens(view_of, root):
    view = view_of(root / "tests/cli/data/version1.tlprofile", "--as-measured")
    assert view["summary"].startswith("200.0 µs ±")
    assert "687 TFLOP/s (86% of peak) · Fake GPU at 1,500 MHz" in view["summary"]
    assert shares_by_code(view)["T.gemm(a, b, total)"] == "58.2% work, 11.8% waiting"
    assert [role["name"] for role in view["roles"]] == ["consumer", "producer", "all threads"]
    assert len(view["timeline"]["tracks"]) == 4
    assert view["verdict"]["bound"] == "tensor-cores"


@pytest.mark.parametrize("name", profiles.NAMES)
@pytest.mark.parametrize("columns", ["80", "140"])
def test_the_terminal_has_every_part_in_order_and_sums_to_a_hundred(analyze, tmp_path, name, columns):
    text = analyze("profile", profiles.write(tmp_path, name), cwd=tmp_path, env={"COLUMNS": columns}).out
    parts = ["compiled by Tilewright", "Fake GPU", "TFLOP/s", "GB/s", "invented", "\nRoles", "\nTimeline", "\nVerdict"]
    assert [text.index(part) for part in parts] == sorted(text.index(part) for part in parts)
    assert gutter_sum(text) == pytest.approx(100)
    assert max(len(line) for line in text.splitlines() if not re.search(r"\d │", line)) <= int(columns)


def test_lines_say_what_they_wait_for_and_what_they_waste(analyze, view_of, saved, tmp_path):
    source = (tmp_path / "gemm.py").read_text()
    text = analyze("profile", saved).out
    assert f"waits for the copy into a (line {profiles.line_of(source, COPY_A)})" in text
    assert "4-way bank conflict · 1,048,576 wavefronts where 262,144 would do, measured" in text
    view = view_of(profiles.write(tmp_path, "flash_attention"))
    troubles = [each["text"] for line in view["lines"] for each in line["traffic"]]
    assert troubles == ["no bank conflicts", "2× the sectors needed"]  # noqa: RUF001
    assert all(figure["basis"] for figure in view["figures"])


def test_without_samples_the_lines_have_the_timelines_shares(analyze, tmp_path):
    result = analyze("profile", profiles.write(tmp_path, "gemm", profiles.invent("gemm", permitted=False)))
    assert "Shares of the cycles in the timeline" in result.out
    assert gutter_sum(result.out) == pytest.approx(100)
    assert result.err.count("\n") == 1
    assert "no PC samples, counters or measured conflicts and sectors: " + profiles.NO_PERMISSION in result.err


def test_moved_lines_keep_their_figures_and_edited_lines_lose_them(analyze, view_of, saved, tmp_path):
    before = view_of(saved)
    source = tmp_path / "gemm.py"
    copy_a, copy_b = (line + "\n" for line in source.read_text().splitlines() if re.search(r"copy\([AB]", line))
    edit(source, copy_a + copy_b, copy_b + copy_a)
    edit(source, "import tilelang\n", "import math\n\nimport tilelang\n")
    edit(source, "T.gemm(a, b, total)", "T.gemm(a, b, total, clear_accum=False)")
    after = view_of(saved)
    wanted = shares_by_code(before)
    assert after["edited"]["text"] == wanted.pop("T.gemm(a, b, total)")
    assert shares_by_code(after) == wanted
    assert after["roles"] == before["roles"]
    assert after["isStale"]
    assert after["verdict"]["advice"][1]["where"] == f"line {profiles.line_of(source.read_text(), STORE)}"
    text = analyze("profile", saved).out
    assert re.search(r"^ +\d+\*│ +T.gemm", text, re.MULTILINE)
    assert "waits for the gemm into total (an edited line)" in text
    assert gutter_sum(text) == pytest.approx(100)
    assert view_of(saved, "--as-measured") == before


def test_an_edit_to_the_rest_of_a_statement_is_an_edit(view_of, tmp_path):
    document = profiles.invent("gemm")
    stored = document["profile"]["sources"][0]
    stored["text"] = stored["text"].replace("T.copy(total, C[row", "T.copy(total,  # )\n C[row")
    path = profiles.write(tmp_path, "gemm", document)
    edit(tmp_path / "gemm.py", " C[row * tile_m", " C[0 * tile_m")
    assert not any(STORE in code for code in shares_by_code(view_of(path)))


def test_an_edited_definition_is_still_shown_whole(view_of, saved, tmp_path):
    before = view_of(saved)
    edit(tmp_path / "gemm.py", "stages=3", "stages=4")
    edit(tmp_path / "gemm.py", "    return C\n", "    D = C\n    return D\n")
    after = view_of(saved)
    assert (after["definition"], after["lastLine"]) == (before["definition"], before["lastLine"] + 1)


def test_line_ends_and_a_byte_order_mark_are_no_edit(view_of, saved, tmp_path):
    before = view_of(saved)
    source = tmp_path / "gemm.py"
    source.write_bytes(b"\xef\xbb\xbf" + source.read_bytes().replace(b"\n", b"\r\n"))
    assert view_of(saved) == before


@pytest.mark.parametrize("present", [None, "secret = 1\n"])
def test_a_source_that_is_gone_or_is_another_file_gives_way_to_the_saved_text(analyze, saved, tmp_path, present):
    (tmp_path / "gemm.py").unlink()
    if present:
        (tmp_path / "gemm.py").write_text(present)
    text = analyze("profile", saved, cwd=tmp_path).out
    assert "this is its text as it was measured" in text
    assert "T.gemm(a, b, total)" in text
    assert "secret" not in text


def test_the_source_is_found_after_the_project_or_the_profile_moves(analyze, view_of, tmp_path):
    old, new = tmp_path / "host/project", tmp_path / "laptop/renamed"
    profiles.write(old / "kernels", "gemm")
    (old / "pyproject.toml").touch()
    analyze("profile", "kernels/gemm.tlprofile", "-o", "runs/a.tlprofile", cwd=old)
    assert str(tmp_path) not in (old / "runs/a.tlprofile").read_text()
    shutil.move(old, new)
    assert view_of(new / "runs/a.tlprofile")["definition"]["path"] == "laptop/renamed/kernels/gemm.py"
    shutil.move(new / "runs/a.tlprofile", tmp_path)
    view = view_of(tmp_path / "a.tlprofile", cwd=new)
    assert view["definition"]["path"] == "kernels/gemm.py"
    assert len(view["warnings"]) == 1


def test_saving_again_changes_nothing(analyze, view_of, saved, tmp_path):
    analyze("profile", saved, "-o", tmp_path / "b.tlprofile")
    analyze("profile", tmp_path / "b.tlprofile", "-o", tmp_path / "c.tlprofile")
    assert (tmp_path / "b.tlprofile").read_bytes() == (tmp_path / "c.tlprofile").read_bytes()
    assert view_of(tmp_path / "c.tlprofile") == view_of(saved)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: "", "it is empty"),
        (lambda text: text[: len(text) // 2], "damaged or cut short"),
        (lambda text: '{"a": 1}', "not a Tilewright profile"),
        (lambda text: '["tilewright-profile", ' + "[" * 200_000, "not a Tilewright profile"),
        (
            lambda text: text.replace('"version": 1', '"version": 7'),
            "format version 7, and this Tilewright reads up to 1",
        ),
        (lambda text: text.replace('"smCount": 100', '"smCount": "many"'), "profile.device.smCount"),
        (lambda text: text.replace('"place": 0', '"place": 99'), "a span of the timeline has no place"),
        (lambda text: text.replace('"startCycles": 40', '"startCycles": 99999'), "out of order"),
        (lambda text: text.replace('"line": 10}', '"line": 5000}'), "line 5000 of 'gemm.py', which its sources lack"),
        (lambda text: text.replace('"dropped": 900', '"dropped": -900'), "a count of samples is out of range"),
        (lambda text: text.replace('"dropped": 900', f'"dropped": {2**63 - 1}'), "a count of samples is out of range"),
        (lambda text: text.replace('"peakTeraflops": 800', '"peakTeraflops": 1e999'), "out of range"),
    ],
)
def test_a_bad_file_is_one_clear_error(analyze, saved, change, words):
    saved.write_text(change(saved.read_text()))
    result = analyze("profile", saved, expect=2)
    assert (result.out, result.err.count("\n")) == ("", 1)
    assert f"cannot open '{saved}'" in result.err
    assert words in result.err


def test_an_oversized_file_is_refused_unread(analyze, saved):
    with saved.open("r+b") as file:
        file.truncate(1 << 36)
    assert "larger than the limit of 64 MiB" in analyze("profile", saved, expect=2).err


@pytest.mark.parametrize("member", sorted(profiles.invent("gemm")["profile"]))
def test_no_missing_member_breaks_a_view(analyze, tmp_path, member):
    document = profiles.invent("gemm")
    del document["profile"][member]
    (tmp_path / "a.tlprofile").write_text(json.dumps(document))
    is_needed = member in ("definition", "sources", "timing")
    analyze("profile", tmp_path / "a.tlprofile", expect=2 if is_needed else 0)


def test_an_output_never_takes_the_place_of_a_source(analyze, saved, tmp_path):
    assert "ends in .tlprofile" in analyze("profile", saved, "-o", tmp_path / "gemm.py", expect=2).err
