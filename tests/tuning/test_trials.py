"""What is checked against what, and that a bad trial marks only its row."""

import json


def statuses(tuning):
    return [row["status"] for row in tuning["rows"]]


def quickest_right_row(tuning):
    return min((row for row in tuning["rows"] if row["status"] == "ok"), key=lambda row: row["time"]["median"])[
        "number"
    ]


def test_the_row_with_the_fewest_steps_wins(project):
    tuning = project.tune("--try", "block=32,64,192", "--try", "idle=0,1")
    rows = tuning["rows"]
    assert statuses(tuning) == ["ok"] * 6
    assert [row["sameAs"] for row in rows] == [None, 1, None, 3, None, 5]
    assert tuning["winner"] == quickest_right_row(tuning) == 5
    assert (tuning["unit"], tuning["checkedAgainst"]) == ("steps", "row 3, the file's own values")
    text = project.text("--try", "block=32,64,192")
    assert "Steps are not time" in text
    assert "µs" not in text


def test_bad_rows_mark_only_themselves(project):
    tuning = project.tune("--try", "trouble=1,3,4,2,0", "--try", "block=32", "--time-limit", 3, "--reference", "twice")
    assert statuses(tuning) == ["ok", "wrong", "crashed", "hung", "wrong", "ok"]
    assert [row["time"] is not None for row in tuning["rows"]] == [True, False, False, False, False, True]
    assert tuning["winner"] == quickest_right_row(tuning)
    assert "against the reference, B differs in 768 of 768" in tuning["rows"][1]["reason"]


def test_an_unwritten_output_does_not_pass_on_an_earlier_row_s_bytes(project):
    tuning = project.tune("--try", "trouble=0,2")
    assert (statuses(tuning), tuning["winner"]) == (["ok", "wrong"], 1)
    project.tune("--try", "trouble=0,2", "--strict", expect=1)


def test_one_wrong_row_loses_to_the_file_and_the_majority(project):
    project.edit("(3 if trouble == 1 else 2)", "(3 if block == 192 else 2)")
    tuning = project.tune("--try", "block=32,64,192")
    assert (statuses(tuning), tuning["winner"]) == (["ok", "ok", "wrong"], quickest_right_row(tuning))


def test_the_file_s_own_values_are_not_trusted_against_the_rest(project):
    project.edit("(3 if trouble == 1 else 2)", "(3 if block == 64 else 2)")
    flags = ["--try", "block=32,64,96"]
    tuning = project.tune(*flags, "--apply", expect=1)
    assert (tuning["winner"], tuning["isDisputed"], tuning["applied"], tuning["stored"]) == (None, True, None, "")
    assert "2 of the 3 kernels that ran differ from row 2" in tuning["verdict"]
    assert statuses(project.tune(*flags, "--reference", "twice")) == ["ok", "wrong", "ok"]
    trusted = project.tune(*flags, "--baseline", 1)
    assert (statuses(trusted), trusted["winner"]) == (["ok", "wrong", "ok"], quickest_right_row(trusted))


def test_own_values_that_give_no_whole_result_are_no_baseline(project):
    project.edit("trouble=0", "trouble=2")
    tuning = project.tune("--try", "trouble=0", "--try", "block=32,96")
    assert statuses(tuning) == ["wrong", "ok", "ok"]
    assert tuning["checkedAgainst"].startswith("row 1, since")
    assert tuning["winner"] == quickest_right_row(tuning)


def test_a_row_that_solves_another_problem_is_not_timed(project):
    tuning = project.tune("--try", "N=192,64")
    assert (statuses(tuning), tuning["winner"]) == (["ok", "unchecked"], 1)


def test_a_kernel_that_writes_its_input_starts_each_trial_afresh(project):
    project.edit("    B = T.empty((M, N), T.float32)\n", "    B = A\n")
    project.edit("    return B\n", "")
    assert statuses(project.tune("--try", "block=32,64,96")) == ["ok"] * 3
    assert statuses(project.tune("--try", "trouble=0,1", "--reference", "twice")) == ["ok", "wrong"]


def test_a_workspace_may_change_its_shape_or_be_left_out(project):
    project.edit("def double(A,", "def double(A, W,")
    project.edit("    B = T.empty", "    W: T.Tensor((M, 32 + idle), T.float32)\n    B = T.empty")
    project.edit(
        "if trouble == 3:", "for i in T.Parallel(32):\n            W[row, i] = block\n        if trouble == 3:"
    )
    assert statuses(project.tune("--try", "idle=0,32")) == ["ok", "ok"]
    assert statuses(project.tune("--try", "block=64,32", expect=1)) == ["ok", "wrong"]
    tuning = project.tune("--try", "block=64,32", "--ignore", "W")
    assert (statuses(tuning), tuning["notes"]) == (["ok", "ok"], ["Left out of the check: W."])


def test_the_autotuner_s_reference_is_offered_and_not_run(project):
    project.edit("@tilelang.jit", "@tilelang.autotune(configs=dict(block=[32, 64]), ref_prog=twice)\n@tilelang.jit")
    project.edit("import tilelang\n", "import tilelang\nfrom elsewhere import twice\n")
    tuning = project.tune()
    assert tuning["checkedAgainst"].startswith("row 1")
    assert "pass --reference twice" in tuning["notes"][0]


def test_progress_gives_the_candidates_and_then_each_row(project):
    with project.start("--try", "block=32,96,1 << 20", "--progress", "--format", "json") as process:
        out, err = process.communicate(timeout=300)
    events = [json.loads(line)["progress"] for line in err.splitlines()]
    first, *later = [event for event in events if "tuning" in event or "row" in event]
    assert statuses(first["tuning"]) == ["waiting", "waiting", "waiting", "cannot-fit"]
    rows = first["tuning"]["rows"]
    for event in later:
        if "row" in event:
            rows[event["row"]["number"]] = event["row"]
    assert rows == json.loads(out)["tuning"]["rows"]
