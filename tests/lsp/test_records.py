"""The lens lists recorded calls, and follows their file."""

import shutil

import pytest
from recorded_programs import CALLS_GATHER, GATHER


@pytest.fixture
def kernels(tmp_path):
    (tmp_path / "app.py").write_text(CALLS_GATHER)
    (tmp_path / "kernels.py").write_text(GATHER)
    return (tmp_path / "kernels.py").as_uri()


def values_lens(client, uri):
    return client.ask("textDocument/codeLens", uri)[1]["command"]["title"]


def test_a_record_is_chosen_and_stays_chosen_through_edits(client, kernels, root, tmp_path):
    shutil.copytree(root / "tests/records/version1", tmp_path / ".tilewright")
    client.open(kernels, GATHER)
    assert values_lens(client, kernels).startswith("width=8, rows_per_block=2")
    assert values_lens(client, kernels).endswith("from a recorded call")
    first, second = [
        each for each in client.ask("tilewright/options", kernels)["options"] if each["source"] == "record"
    ]
    assert first["label"].startswith("width=8, index=int32[3], table=float32[5, 8] by (16, 1)")
    assert first["label"].endswith("(record, app.py)")
    argument = {"textDocument": {"uri": kernels}, "option": second["id"]}
    client.request("workspace/executeCommand", {"command": "tilewright.chooseValues", "arguments": [argument]})
    client.change(kernels, GATHER.replace("rows_per_block=1", "rows_per_block=4"))
    assert values_lens(client, kernels).startswith("width=16")
    assert "overridden-default" in [finding["code"] for finding in client.diagnostics(kernels)]
    [kernel] = client.ask("tilewright/kernels", kernels)["kernels"]
    assert {"name": "width", "text": "16", "source": "record"} in kernel["values"]


def test_new_records_reach_an_open_file(client, kernels, root, tmp_path):
    client.open(kernels, GATHER)
    assert values_lens(client, kernels) == "needs values"
    shutil.copytree(root / "tests/records/version1", tmp_path / "recorded")
    (tmp_path / "recorded").rename(tmp_path / ".tilewright")
    while "recorded" not in values_lens(client, kernels):
        client.diagnostics(kernels)
