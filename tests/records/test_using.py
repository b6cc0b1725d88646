"""The commands take values and inputs from a stored file of version 1, which needs no Python to read."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from recorded_programs import CALLS_GATHER, GATHER

SAMPLE = Path(__file__).parent / "version1"


@pytest.fixture
def stored(bare_project):
    """It holds `app.py "[8, [4, 0, 3]]" "[16, [1, 1]]"`, recorded with --floats."""
    bare_project.write("kernels.py", GATHER)
    bare_project.write("app.py", CALLS_GATHER)
    shutil.copytree(SAMPLE, bare_project.folder / ".tilewright")
    return bare_project


def second(project):
    return project.records()[1]["id"]


def test_the_first_record_counts_unless_another_is_named(stored):
    assert stored.values("kernels.py")["width"] == (8, "record")
    assert stored.values("kernels.py", "--record", second(stored)[:6])["width"] == (16, "record")
    assert (
        "no kernel here has a record with the id 'xyz'"
        in stored("check", "kernels.py", "--record", "xyz", expect=2).err
    )
    assert "width=8 (record)" in stored("show", "kernels.py", "--no-ptxas").out.replace(", rows_per_block=2", "")
    assert [each["values"]["width"] for each in stored.check("kernels.py", "--all-records")["kernels"]] == [8, 16]


def test_an_id_selects_its_kernel_in_a_folder(stored):
    stored.write("other.py", GATHER)
    assert stored.values(".", "--record", second(stored))["width"] == (16, "record")


def test_flags_directives_and_cases_come_before_a_record(stored):
    assert stored.values("kernels.py", "-D", "width=4")["width"] == (4, "-D")
    stored.write("pyproject.toml", "[[tool.tilewright.cases]]\nvalues = { width = 24 }")
    assert stored.values("kernels.py")["width"] == (24, "case")
    stored.edit("kernels.py", "@tilelang.jit", "# <typecheck> width=32\n@tilelang.jit")
    assert stored.values("kernels.py")["width"] == (32, "directive")
    assert stored.values("kernels.py", "--record", second(stored))["width"] == (16, "record")


def test_a_record_comes_before_a_call_and_can_be_switched_off(stored):
    stored.write("kernels.py", GATHER, "gather(64)")
    assert stored.values("kernels.py")["width"] == (8, "record")
    assert stored.values("kernels.py", "--no-records")["width"] == (64, "call")
    stored.write("pyproject.toml", "[tool.tilewright]\nrecords = false")
    assert stored.values("kernels.py")["width"] == (64, "call")


def test_records_travel_with_the_project_and_are_found_from_anywhere(stored, tmp_path):
    moved = stored.folder.rename(tmp_path / "élan vital")
    assert stored.values(moved / "kernels.py", cwd="/")["width"] == (8, "record")


def test_a_new_parameter_needs_its_own_value(stored):
    stored.edit("kernels.py", "gather(width, ", "gather(width, *, depth, ")
    stored.edit("kernels.py", "threads=THREADS", "threads=depth")
    [finding] = stored.check("kernels.py", expect=3)["diagnostics"]
    assert "needs a value for `depth`" in finding["message"]


def test_run_takes_the_sizes_strides_scalars_and_contents(stored):
    result = stored("run", "kernels.py", "--out-dir", "out")
    assert f"inputs: from the recorded call {stored.records()[0]['id']} of app.py" in result.out
    assert np.load(stored.folder / "out/out0.npy")[:, 0].tolist() == [128.5, 0.5, 96.5]


def test_floats_that_no_longer_fit_are_made_up_and_integers_never(stored):
    assert "but table standard normal" in stored("run", "kernels.py", "-D", "width=4").out
    refusal = stored("run", "kernels.py", "-D", "picks=7", expect=2).err
    assert "'index' is a tensor of int32" in refusal
    assert "has it with shape (3,), where the kernel now takes (7,)" in refusal
    shutil.rmtree(stored.folder / ".tilewright/records.tensors")
    assert "must travel with the records" in stored("run", "kernels.py", expect=2).err


def test_profile_compare_and_tune_take_their_inputs_from_it(stored):
    recorded = f"from the recorded call {second(stored)}"
    common = ["kernels.py", "--on", "sim", "--record", second(stored), "--format", "json"]
    assert recorded in json.dumps(stored("profile", *common).json())
    compared = stored("compare", *common, "--with", "rows_per_block=1").json()["compare"]
    assert compared["inputs"].startswith(recorded)
    assert compared["margin"]
    tuned = json.dumps(stored("tune", *common, "--try", "rows_per_block=1,2").json())
    assert recorded in tuned


@pytest.mark.parametrize(
    "line",
    ["[" * 100_000, '{"id":1}', "\0\xff", '{"id":"a","file":"kernels.py","kernel":"gather","calls":7}'],
    ids=range(4),
)
def test_a_damaged_line_is_passed_over(stored, line):
    header, rest = stored.records_path.read_text().split("\n", 1)
    stored.records_path.write_text(f"\ufeff{header}\n{line} kernels.py\n{line}\n{rest}", newline="\r\n")
    assert stored.values("kernels.py")["width"] == (8, "record")


@pytest.mark.parametrize("value", [{"tensor": 3}, {"named": {"file": "gone.py", "name": "f"}}, {"dict": [1]}, {}, 0.5])
def test_a_value_that_cannot_be_read_is_no_error_of_the_kernel(stored, value):
    header = stored.records_path.read_text().splitlines()[0]
    record = stored.records()[0]
    record["calls"][0]["arguments"]["width"] = value
    stored.records_path.write_text(f"{header}\n{json.dumps(record)}\n")
    assert stored.check("kernels.py", expect=3)["kernels"][0]["status"] == "unsupported"


def test_a_newer_version_is_refused_by_name(stored):
    stored.edit(".tilewright/records.jsonl", '"version":1', '"version":2')
    assert "records.jsonl has version 2 of the format" in stored("check", "kernels.py", expect=2).err
