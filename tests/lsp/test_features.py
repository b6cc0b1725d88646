"""Diagnostics and hints on unsaved text."""

import random
import re

import pytest
from lsp_client import span
from samples import BUFFER_LINE, COPY_LINE, LAUNCH_LINE, MACROS, MISSPELT, SCALE, STORE_LINE, USES_MACRO


def hint_on(hints, line):
    return next(hint for hint in hints if hint["position"]["line"] == line - 1)


def test_a_finding_comes_and_goes_with_edits(client, uri):
    client.open(uri, MISSPELT)
    [finding] = client.diagnostics(uri)
    assert (finding["code"], finding["severity"], finding["source"]) == ("undefined-name", 1, "tilewright")
    assert finding["range"] == span(STORE_LINE - 1, 54, STORE_LINE - 1, 58)
    client.change(uri, (finding["range"], "gain"))
    assert client.diagnostics(uri) == []
    client.change(uri, MISSPELT)
    assert client.diagnostics(uri) == [finding]
    client.close_document(uri)
    assert client.diagnostics(uri) == []


@pytest.mark.parametrize(
    ("offered", "codec", "unit"), [(["utf-16"], "utf-16-le", 2), (["utf-8", "utf-16"], "utf-8", 1)]
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_columns_count_the_agreed_units(launch, uri, offered, codec, unit, newline):
    client = launch()
    assert client.initialize(general={"positionEncodings": offered})["capabilities"]["positionEncoding"] == offered[0]
    text = "\ufeff" + MISSPELT.replace("* gian", "* len('🙂é') * gian").replace("    ", "\t").replace("\n", newline)
    start = len(text.splitlines()[STORE_LINE - 1].removesuffix("gian").encode(codec)) // unit
    client.open(uri, text)
    [finding] = client.diagnostics(uri)
    assert finding["range"] == span(STORE_LINE - 1, start, STORE_LINE - 1, start + 4)
    client.change(uri, (finding["range"], "gain"))
    assert client.diagnostics(uri) == []


def test_an_untitled_buffer_works(client):
    client.open("untitled:Untitled-1", MISSPELT)
    assert [finding["code"] for finding in client.diagnostics("untitled:Untitled-1")] == ["undefined-name"]


@pytest.mark.parametrize("text", ["", "print(undefined)\n", "def broken(:\n"])
def test_other_python_files_get_nothing(client, uri, text):
    client.open(uri, text)
    assert client.diagnostics(uri) == []
    assert client.hints(uri) == []


def test_the_editor_and_the_terminal_agree(client, analyze, root):
    path = root / "examples/gemm.py"
    client.open(path.as_uri(), path.read_text())
    inlaid = client.hints(path.as_uri())
    shown = analyze("show", path, "--no-ptxas", "--format", "json").json()["files"][0]["kernels"][0]["hints"]
    assert shown
    for hint in shown:
        same_line = hint_on(inlaid, hint["endLine"])
        assert hint["summary"] in same_line["tooltip" if hint["kind"] == "schedule" else "label"]
        assert hint["detail"] in same_line.get("tooltip", "")


def test_hints_asked_for_right_after_an_edit_are_for_that_edit(client, uri):
    client.open(uri, SCALE)
    for rows in (16, 32, 4):
        client.change(uri, SCALE.replace("rows=8", f"rows={rows}"))
        hint = hint_on(client.hints(uri), BUFFER_LINE)
        assert f"{rows // 2} KiB" in hint["label"]
        assert hint["position"]["character"] == len(SCALE.splitlines()[BUFFER_LINE - 1])


def test_hints_keep_to_the_range(client, uri):
    client.open(uri, SCALE)
    hints = client.hints(uri, span(BUFFER_LINE - 1, 0, COPY_LINE - 1, 200))
    assert {hint["position"]["line"] + 1 for hint in hints} == {BUFFER_LINE, COPY_LINE}


def test_the_figures_of_ptxas_replace_the_estimate_and_survive_a_comment(client, uri):
    client.open(uri, SCALE)
    assert re.search(r"~\d+ registers", hint_on(client.hints(uri), LAUNCH_LINE)["label"])
    client.wait_for(lambda message: message.get("method") == "workspace/inlayHint/refresh")
    exact = hint_on(client.hints(uri), LAUNCH_LINE)
    assert "spills: none (ptxas)" in exact["tooltip"]
    client.change(uri, (span(0, 0, 0, 0), "# A comment.\n"))
    assert hint_on(client.hints(uri), LAUNCH_LINE + 1)["label"] == exact["label"]


def test_spills_come_as_a_second_wave(client, root, uri):
    client.open(uri, (root / "tests/cases/faults/accumulator_spills.py").read_text())
    [first], [second] = client.diagnostics(uri), client.diagnostics(uri)
    assert first["code"] == second["code"] == "register-spill"
    assert "ptxas" not in first["message"]
    assert "ptxas spills" in second["message"]


def test_without_nvrtc_the_estimate_stays(launch, uri, tmp_path):
    client = launch(env={"TILEWRIGHT_CUDA_DIR": str(tmp_path)})
    client.initialize()
    client.open(uri, SCALE)
    assert "NVRTC" in client.wait_for(lambda message: message.get("method") == "window/logMessage")["params"]["message"]
    assert "estimated" in hint_on(client.hints(uri), LAUNCH_LINE)["tooltip"]
    assert client.diagnostics(uri) == []


def test_a_kernel_follows_the_unsaved_text_of_its_macros(client, tmp_path):
    (tmp_path / "macros.py").write_text(MACROS)
    kernel, macros = (tmp_path / "k.py").as_uri(), (tmp_path / "macros.py").as_uri()
    client.open(kernel, USES_MACRO)
    assert client.diagnostics(kernel) == []
    client.open(macros, MACROS.replace("row, 0", "rwo, 0"))
    [finding] = client.diagnostics(kernel)
    assert finding["range"]["start"]["line"] == COPY_LINE - 1
    assert finding["relatedInformation"][0]["location"] == {"uri": macros, "range": span(5, 13, 5, 16)}
    client.close_document(macros)
    assert client.diagnostics(kernel) == []


def place_of(text, offset):
    line = text[:offset].rsplit("\n", 1)[-1]
    return text.count("\n", 0, offset), len(line.encode("utf-16-le")) // 2


@pytest.mark.parametrize("seed", range(3))
def test_a_burst_of_edits_ends_as_a_fresh_start_would(client, tmp_path, seed):
    chance = random.Random(seed)
    edited, fresh = (tmp_path / "k.py").as_uri(), (tmp_path / "fresh.py").as_uri()
    text = SCALE
    client.open(edited, text)
    for _ in range(30):
        begin = chance.randrange(SCALE.index("tile ="), len(text))
        end = min(begin + chance.randrange(3), len(text))
        typed = chance.choice(["", "x", "(", " ", "\n", "🙂", "# é"])
        client.change(edited, (span(*place_of(text, begin), *place_of(text, end)), typed))
        text = text[:begin] + typed + text[end:]
    client.open(fresh, text)

    def findings(uri):
        return [(finding["range"], finding["message"]) for finding in client.diagnostics(uri)]

    assert findings(edited) == findings(fresh) != []
    published = [message["params"] for message in client.log if "params" in message]
    versions = [params["version"] for params in published if params.get("uri") == edited]
    assert versions == sorted(versions)
