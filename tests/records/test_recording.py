"""`tl-analyze record`: what it stores, and that it loses nothing."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from recorded_programs import CALLS_GATHER, EAGER, FILL_BODY, GATHER, IMPORTS


@pytest.fixture
def gather(project):
    project.write("kernels.py", GATHER)
    project.write("app.py", CALLS_GATHER)
    return project


def contents(project, record, name):
    return np.load(project.folder / f".tilewright/records.tensors/{record['launch'][name]['tensor']['contents']}.npy")


def test_a_call_keeps_its_values_sizes_strides_nones_and_integers(gather):
    result = gather.record("app.py", "[8, [4, 0, 3]]")
    assert result.out == "[128.5, 0.5, 96.5]\n"
    assert "1 distinct call of 1 kernel recorded in .tilewright/records.jsonl; 1 new" in result.err
    [record] = gather.records()
    assert (record["file"], record["kernel"], record["compiler"]) == ("kernels.py", "gather", "tilewright")
    assert record["calls"][0]["arguments"] == {"width": 8, "gain": {"float": "2.0"}, "rows_per_block": 2}
    assert record["launch"]["table"] == {"tensor": {"dtype": "float32", "shape": [5, 8], "strides": [16, 1]}}
    assert (record["launch"]["bias"], record["launch"]["shift"]) == (None, {"float": "0.5"})
    assert contents(gather, record, "index").tolist() == [4, 0, 3]
    text = gather.records_path.read_text()
    assert str(gather.folder) not in text
    assert "T.Kernel" not in text


def test_a_call_is_stored_once_however_often_it_comes(gather):
    gather.record("app.py", "[8, [1, 2]]", "[8, [3, 4]]", "[8, [1]]", "[4, [1]]")
    before = gather.records_path.read_text()
    assert len(gather.records()) == 3
    assert "2 distinct calls of 1 kernel" in (again := gather.record("app.py", "[4, [1]]", "[8, [1]]").err)
    assert "0 new" in again
    assert gather.records_path.read_text() == before


def test_replace_drops_the_old_calls_and_their_tensors_but_only_for_new_ones(gather):
    gather.record("app.py", "[8, [1, 2]]")
    assert "called no kernel" in gather.record("app.py", flags=["--replace"], expect=3).err
    assert len(gather.records()) == 1
    gather.record("app.py", "[4, [3]]", flags=["--replace"])
    [record] = gather.records()
    assert contents(gather, record, "index").tolist() == [3]
    assert len(list((gather.folder / ".tilewright/records.tensors").iterdir())) == 1


def test_floats_are_kept_on_request_and_caps_are_told(gather):
    gather.record("app.py", "[4, [1]]", flags=["--floats"])
    assert contents(gather, gather.records()[0], "table")[1].tolist() == [8, 9, 10, 11]
    result = gather.record("app.py", "[8, [1]]", "[8, [1, 2]]", flags=["--max-tensor", "0", "--max-calls", "1"])
    assert "the contents of `index` were left out" in result.err
    assert "see --max-calls" in result.err
    assert len(gather.records()) == 2
    assert "lacks its contents" in gather("run", "kernels.py", "--record", gather.records()[1]["id"], expect=2).err


def test_children_that_write_at_once_lose_nothing(gather):
    gather.write(
        "many.py",
        """
        import os, subprocess, sys
        import app

        child = subprocess.Popen([sys.executable, "app.py", *(f"[4, {[0] * n}]" for n in range(1, 9))])
        forks = []
        for width in (8, 12, 16):
            forks.append(os.fork())
            if forks[-1] == 0:
                for count in range(1, 9):
                    app.lookup(width, [1] * count)
                os._exit(0)
        assert [os.waitpid(each, 0)[1] for each in forks] == [0, 0, 0] and child.wait() == 0
        """,
    )
    gather.record("many.py")
    assert len({record["id"] for record in gather.records()}) == len(gather.records()) == 32


def test_tests_under_xdist_name_their_calls(gather):
    gather.write(
        "test_app.py",
        """
        import pytest
        from app import lookup

        @pytest.mark.parametrize("width", [4, 8])
        def test_lookup(width):
            assert lookup(width, [0])[0, 0] == 0.5
        """,
    )
    gather.record("-m", "pytest", "-q", "-n", "2", "-p", "no:cacheprovider")
    assert sorted(record["origin"] for record in gather.records()) == [f"test_app.py::test_lookup[{n}]" for n in (4, 8)]


def test_a_killed_command_keeps_its_calls(gather):
    gather.write("dies.py", "import os, app\napp.lookup(4, [1])\nos.kill(os.getpid(), 9)")
    assert "ended by signal 9" in gather.record("dies.py", expect=1).err
    assert gather.values("kernels.py")["width"] == (4, "record")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "ended"])
def test_the_calls_outlive_the_recorder_itself(gather, bin_dir, tool_env, tmp_path, how):
    gather.write("waits.py", "import sys, app\napp.lookup(4, [1])\nprint(flush=True)\nsys.stdin.read()")
    command = [bin_dir / "tl-analyze", "record", "--", sys.executable, "-m", "tilewright", "waits.py"]
    env = {**tool_env, **gather.env, "TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        command, cwd=gather.folder, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        os.kill(process.pid, how)
        assert process.wait(60) == (-how if how == signal.SIGKILL else 1)
    assert gather.values("kernels.py")["width"] == (4, "record")


def test_half_a_line_costs_only_itself(gather):
    gather.record("app.py", "[4, [1]]")
    with gather.records_path.open("a") as file:
        file.write('{"id":"0","file":"kernels.py","kern')
    assert gather.values("kernels.py")["width"] == (4, "record")
    gather.record("app.py", "[8, [1]]")
    assert len(gather.records()) == 2


def test_a_call_that_was_refused_is_marked_and_comes_last(project):
    project.write("kernels.py", EAGER)
    project.write(
        "app.py",
        IMPORTS,
        """
        from kernels import add

        try:
            add(np.ones(64, np.float32), np.ones(3, np.float32))
        except Exception:
            add(np.ones(96, np.float32), np.ones(96, np.float32))
        """,
    )
    assert "2 calls, 1 failed" in project.record("app.py").err
    assert project.values("kernels.py") == {"N": (96, "record"), "block": (32, "default")}


def test_a_kernel_that_is_never_launched_or_does_not_compile_is_recorded(project):
    project.write(
        "fill.py", IMPORTS + "@tilelang.jit\ndef fill(size, value):\n" + FILL_BODY, "fill(*eval(sys.argv[1]))"
    )
    project.record("fill.py", "4, 'text'", expect=1)
    assert project.check("fill.py", expect=1)["kernels"][0]["status"] == "failed"
    project.record("fill.py", "4, 7")
    assert project.values("fill.py") == {"size": (4, "record"), "value": (7, "record")}
    assert "never launched" in project("records").out


def test_so_is_one_in_a_process_that_ends_at_once(project):
    source = IMPORTS + "@tilelang.jit\ndef fill(size, value):\n" + FILL_BODY
    project.write("fill.py", source, "if sys.argv[1:]:\n    import os\n    fill(int(sys.argv[1]), 7)\n    os._exit(0)")
    project.record("fill.py", "4")
    assert project.values("fill.py")["size"] == (4, "record")


def test_a_failure_that_a_test_expects_is_not_held_against_the_kernel(project):
    project.write("fill.py", IMPORTS + "@tilelang.jit\ndef fill(size=4, value=1):\n" + FILL_BODY)
    test = "import fill, pytest\ndef test_it():\n    with pytest.raises(Exception):\n        fill.fill(4, 'text')\n"
    project.write("test_fill.py", test, "test_it()")
    assert "1 failed" in project.record("test_fill.py").err
    assert project.values("fill.py")["value"] == (1, "default")


def test_a_tuner_leaves_its_winner_and_none_of_its_trials(project):
    tuned = EAGER.replace("@tilelang.jit", '@tilelang.autotune(configs=[{"block": 64}, {"block": 128}])\n@tilelang.jit')
    project.write("kernels.py", tuned)
    project.write("app.py", IMPORTS, "from kernels import add", "add(*[np.ones(128, np.float32)] * 2)")
    project.record("app.py")
    [record] = project.records()
    assert project.values("kernels.py")["block"] == (record["calls"][0]["tuned"]["block"], "autotune")
    project.edit(".tilewright/records.jsonl", f'"block":{record["calls"][0]["tuned"]["block"]}', '"block":128')
    assert project.values("kernels.py")["block"] == (128, "autotune")
    project.edit("kernels.py", '{"block": 128}', '{"block": 32}')
    assert project.values("kernels.py")["block"] == (64, "autotune")
    project.edit("kernels.py", "configs=[", "configs=tilelang.carver.unknown() or [")
    assert project.values("kernels.py")["block"] == (128, "record")


def test_another_sitecustomize_still_runs(bare_project):
    bare_project.write("site/sitecustomize.py", "print('theirs')")
    env = {"PYTHONPATH": str(bare_project.folder / "site")}
    assert bare_project("record", "--", sys.executable, "-c", "print(1)", env=env, expect=3).out == "theirs\n1\n"


def test_json_has_the_output_to_itself(gather):
    result = gather.record("app.py", "[4, [1]]", flags=["--format", "json"])
    assert result.json()["kernels"] == [{"file": "kernels.py", "kernel": "gather", "calls": 1, "new": 1, "failed": 0}]
    assert "[16.5]" in result.err
    assert gather("records", "--format", "json").json()["records"] == gather.records()


def test_mistakes_of_usage_are_named(bare_project):
    assert "after --" in bare_project("record", expect=2).err
    assert "put -- before" in bare_project("record", "pytest", expect=2).err
    assert "cannot run 'no-such-program'" in bare_project("record", "--", "no-such-program", expect=2).err
    bare_project.write("notes.txt", "mine")
    assert (
        "not a file of recorded calls" in bare_project("record", "--records", "notes.txt", "--", "true", expect=2).err
    )
    assert (bare_project.folder / "notes.txt").read_text() == "mine"
    bare_project.write("newer.jsonl", json.dumps({"format": "tilewright-records", "version": 2}))
    assert "has version 2" in bare_project("record", "--records", "newer.jsonl", "--", "true", expect=2).err
