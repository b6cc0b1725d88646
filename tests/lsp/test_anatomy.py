"""The requests behind the Layouts, Memory and Pipeline views."""

import json
from pathlib import Path

import pytest
from samples import BUFFER_LINE, COPY_LINE, MISSPELT, SCALE, STORE_LINE, WITHOUT_VALUES

ROOT = Path(__file__).resolve().parents[2]
CHAINED = ROOT / "tests/cases/faults/chained_gemm_policies.py"
GEMM = ROOT / "examples/gemm.py"
METHODS = ["tilewright/layouts", "tilewright/memory", "tilewright/pipeline"]


def numbers(field):
    rows = zip(field["bases"], field["patternOfRow"], strict=True)
    return [base + step for base, pattern in rows for step in field["patterns"][pattern]]


def line_of(thing):
    return thing["place"]["range"]["start"]["line"] + 1


def layouts(client, uri, text):
    client.open(uri, text)
    return {buffer["name"]: buffer for buffer in client.ask("tilewright/layouts", uri)["buffers"]}


def without_places(value):
    if isinstance(value, dict):
        return value["text"] if "text" in value else {key: without_places(each) for key, each in value.items()}
    return [without_places(each) for each in value] if isinstance(value, list) else value


def test_fields_are_the_numbers_that_the_command_line_gives(client, uri, analyze):
    buffers = layouts(client, uri, CHAINED.read_text())
    assert {buffer["scope"] for buffer in buffers.values()} == {"fragment", "shared"}
    for name, buffer in buffers.items():
        [expected] = analyze("layout", CHAINED, name, "--format", "json").json()["buffers"]
        for facet in ("thread", "register") if buffer["scope"] == "fragment" else ("bank", "offset"):
            assert numbers(buffer["fields"][facet]) == expected[facet + "s"], (name, facet)


def test_a_conflict_has_a_witness_and_the_lines_that_fixed_the_layouts(client, uri):
    hidden = layouts(client, uri, CHAINED.read_text())["hidden"]
    [conflict] = hidden["conflicts"]
    row, column = conflict["witness"]
    at = row * hidden["shape"][1] + column
    held, needed, marks = map(numbers, (hidden["fields"]["thread"], conflict["fields"]["thread"], conflict["mismatch"]))
    witness = f"element [{row}, {column}] is in thread {held[at]} for `hidden` and thread {needed[at]} for `narrow`"
    assert (conflict["partner"], conflict["message"].startswith(witness)) == ("narrow", True)
    assert (marks[at], sum(marks)) == (1, conflict["mismatches"])
    assert all(held[index] != needed[index] for index, mark in enumerate(marks) if mark)
    assert [anchor["place"]["text"].startswith("T.gemm(") for anchor in conflict["anchors"]] == [True, True]


def test_a_buffer_knows_its_lines(client, uri):
    tile = layouts(client, uri, SCALE)["tile"]
    assert (line_of(tile), tile["place"]["uri"]) == (BUFFER_LINE, uri)
    assert [(line_of(use), use["writes"]) for use in tile["uses"]] == [(COPY_LINE, True), (STORE_LINE, False)]


def test_a_large_tile_is_small_on_the_wire(client, uri):
    total = layouts(client, uri, GEMM.read_text().replace("tile_m=128", "tile_m=256"))["total"]
    assert len(numbers(total["fields"]["thread"])) == 256 * 256
    assert len(json.dumps(total)) < 16_000


def test_a_tile_past_the_limit_is_listed_without_its_numbers(client, uri):
    tile = layouts(client, uri, SCALE.replace("M=256, N=128, rows=8", "M=4096, N=4096, rows=4096"))["tile"]
    assert (tile["shape"], tile["fields"]) == ([4096, 4096], {})


def test_memory_follows_an_edit_into_overflow(client, uri):
    client.open(uri, SCALE)
    assert client.ask("tilewright/memory", uri)["launches"][0]["sharedBytes"] == 4096
    client.change(uri, SCALE.replace("M=256, N=128, rows=8", "M=512, N=128, rows=512"))
    [launch] = client.ask("tilewright/memory", uri)["launches"]
    assert (launch["sharedBytes"], launch["limitBytes"]) == (256 * 1024, 227 * 1024)
    assert [buffer["name"] for buffer in launch["shared"]] == ["tile"]


@pytest.mark.parametrize("part", ["memory", "pipeline"])
def test_the_editor_and_the_terminal_agree(client, uri, analyze, part):
    client.open(uri, GEMM.read_text())
    [ours] = client.ask(f"tilewright/{part}", uri)["launches"]
    [theirs] = analyze(part, GEMM, "--format", "json").json()["launches"]
    assert without_places(ours) == without_places({key: theirs[key] for key in ours})


def test_the_chosen_target_counts(client, uri):
    client.open(uri, GEMM.read_text())
    assert len(client.ask("tilewright/pipeline", uri)["launches"][0]["roles"]) == 2
    choice = {"textDocument": {"uri": uri}, "target": "sm_80"}
    client.request("workspace/executeCommand", {"command": "tilewright.chooseTarget", "arguments": [choice]})
    assert len(client.ask("tilewright/pipeline", uri)["launches"][0]["roles"]) == 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("text", "reason"),
    [(MISSPELT, f"line {STORE_LINE}: "), (WITHOUT_VALUES, "M"), (SCALE.replace("* gain", "* * gain"), "line ")],
)
def test_a_kernel_that_does_not_compile_says_why(client, uri, method, text, reason):
    client.open(uri, text)
    message = client.request(method, {"textDocument": {"uri": uri}, "kernel": "scale"})["error"]["message"]
    assert reason in message.removeprefix("`scale` does not compile that far: ")


def test_the_editor_keeps_the_typed_tiles_and_names_those_of_a_build(client, uri):
    text = GEMM.read_text().replace("tile_n=256, tile_k=64", "tile_n=128, tile_k=32")
    assert len(numbers(layouts(client, uri, text)["total"]["fields"]["thread"])) == 128 * 128
    whole = {"start": {"line": 0, "character": 0}, "end": {"line": 99, "character": 0}}
    hints = client.ask("textDocument/inlayHint", uri, range=whole)
    assert "a build takes tiles of 128x256x64" in json.dumps(hints)
