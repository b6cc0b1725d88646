"""Killing a run, two at once, compiles that go wrong, and runners that are lost."""

import json
import os
import signal
from pathlib import Path

import pytest
from helpers import wait_for

BLOCKS = ["--try", "block=range(16, 200, 16)"]


def events(process):
    return (json.loads(line)["progress"] for line in process.stderr if line.startswith('{"progress"'))


def family(group):
    """The processes of a session that this test started, as (id, parent)."""
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, parent, _, session = stat.read_text().rpartition(")")[2].split()[:4]
        except OSError:
            continue
        if int(session) == group and state != "Z":
            yield int(stat.parent.name), int(parent)


def test_a_killed_run_resumes_with_nothing_lost(project):
    project.edit("if trouble == 4:", "if block == 80:")
    flags = [*BLOCKS, "--time-limit", 4, "-j", 1]
    with project.start(*flags, "--progress", start_new_session=True) as process:
        heard = {}
        for event in events(process):
            if "row" in event:
                heard[event["row"]["number"]] = event["row"]
            if len(heard) == 2:
                break
        process.kill()
    wait_for(lambda: not list(family(process.pid)))
    rows = {row["number"]: row for row in project.tune(*flags)["rows"]}
    assert all(rows[number]["isResumed"] and rows[number]["time"] == row["time"] for number, row in heard.items())
    assert (rows[5]["status"], rows[5]["isResumed"], rows[12]["isResumed"]) == ("hung", False, False)
    project.edit("import tilelang\n", "# A comment changes nothing.\nimport tilelang\n")
    assert all(row["isResumed"] for row in project.tune(*flags)["rows"])


@pytest.mark.parametrize("change", [["--seed", 1], ["--rtol", 0.5], ["--reference", "twice"], ["--fresh"]])
def test_nothing_resumes_that_depended_on_what_changed(project, change):
    project.tune("--try", "block=32")
    assert not any(row["isResumed"] for row in project.tune("--try", "block=32", *change)["rows"])


def test_a_damaged_journal_is_a_miss(project):
    project.tune("--try", "block=32")
    first, second = (project.folder / "cache/tilewright/trials").glob("llvmcache-*")
    first.write_text('{"status": "ok"}')
    second.write_text("{")
    assert [(row["status"], row["isResumed"]) for row in project.tune("--try", "block=32")["rows"]] == [
        ("ok", False)
    ] * 2


def test_a_cache_that_cannot_be_written_is_said(project):
    (project.folder / "cache").write_text("")
    assert "This run cannot resume" in project.text("--try", "block=32")


def test_several_at_once_all_store_their_winners(project):
    processes = [project.start("--try", "block=32,96", "-D", f"M={rows}") for rows in (1, 2, 2, 3)]
    for process in processes:
        out, err = process.communicate(timeout=300)
        assert process.returncode == 0, out + err
    winners = json.loads((project.folder / "kernel.tuning.json").read_text())["winners"]
    assert [winner["values"]["M"] for winner in winners] == ["1", "2", "3"]


def test_runners_share_the_trials(project):
    tuning = project.tune(*BLOCKS, "--runner", "local", "--runner", "local+gpu:0")
    assert {row["status"] for row in tuning["rows"]} == {"ok"}
    assert tuning["runners"] == ["local", "local+gpu:0"]
    assert {row["runner"] for row in tuning["rows"]} <= set(tuning["runners"])


@pytest.fixture
def stand_in_ssh(project):
    """An `ssh` that runs its command here. While a file has the host's name with `.down`, it cannot connect."""
    program = project.folder / "bin/ssh"
    program.parent.mkdir()
    program.write_text(
        '#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done\n[ -e "$2.down" ] && { echo refused >&2; exit 255; }\n'
        'echo $$ > "$2.pid"\n[ "$2" = ampere ] && export FAKE_GPU=ampere\nexec sh -c "$3"\n'
    )
    program.chmod(0o755)
    runner = project.program.with_name("tl-runner")
    project.env |= {"PATH": f"{program.parent}:{os.environ['PATH']}", "TILEWRIGHT_RUNNER": str(runner)}


def lose_the_runner_in_a_trial(project, *flags):
    """Row 1 never ends, and the runner that has it is the first: it is the baseline."""
    project.edit("if trouble == 4:", "if block == 16:")
    flags = ["--try", "block=16,32,96", "-D", "trouble=0", "--time-limit", 3, "--runner", "ssh:far", *flags]
    project.edit("block=64", "block=16")
    with project.start(*flags, "--progress", "--format", "json") as process:
        next(event for event in events(process) if event["message"] == "making the inputs")
        (project.folder / "far.down").touch()
        os.kill(int((project.folder / "far.pid").read_text()), signal.SIGKILL)
        out, _ = process.communicate(timeout=300)
    return process.returncode, json.loads(out)["tuning"]


def test_a_lost_runner_s_trial_goes_to_another(project, stand_in_ssh):
    code, tuning = lose_the_runner_in_a_trial(project, "--runner", "local")
    assert code == 0
    assert [(row["status"], row["runner"]) for row in tuning["rows"]] == [(s, "local") for s in ("hung", "ok", "ok")]
    assert any("The runner ssh:far was lost" in note for note in tuning["notes"])


def test_with_no_runner_left_the_rows_still_wait(project, stand_in_ssh):
    code, tuning = lose_the_runner_in_a_trial(project)
    assert (code, {row["status"] for row in tuning["rows"]}) == (3, {"waiting"})


def test_a_runner_that_never_answers_takes_no_part(project, stand_in_ssh):
    (project.folder / "far.down").touch()
    tuning = project.tune("--try", "block=32", "--runner", "ssh:far", "--runner", "local")
    assert tuning["runners"] == ["local"]
    assert "ssh:far took no part" in tuning["notes"][0]


def test_different_cards_are_refused(project, stand_in_ssh, fake_gpu):
    flags = ["--try", "block=32", "--runner", "local", "--runner", "ssh:ampere"]
    assert "different cards cannot be ranked" in project.text(*flags, on="gpu", env=fake_gpu(), expect=2)


@pytest.fixture
def endless_compile(project, fake_gpu, bin_dir):
    """With `idle=1`, NVRTC reads a pipe that nobody writes. The kernel works in place, so the fake's output passes."""
    os.mkfifo(project.folder / "never.h")
    project.edit("    B = T.empty((M, N), T.float32)\n", "    B = A\n")
    project.edit("    return B\n", "")
    prelude = f"'#include \"{project.folder}/never.h\"' if idle else None"
    project.edit("threads=threads)", f"threads=threads, prelude={prelude})")
    toolkit = project.folder / "toolkit"
    toolkit.mkdir()
    (toolkit / "lib").symlink_to(Path(fake_gpu()["TILEWRIGHT_CUDA_DIR"]) / "lib")
    (toolkit / "include").symlink_to(bin_dir.parent / "cuda/include")
    return {"on": "gpu", "env": {**fake_gpu(), "TILEWRIGHT_CUDA_DIR": str(toolkit)}}


def test_a_compile_that_never_ends_marks_only_its_row(project, endless_compile):
    tuning = project.tune("--try", "idle=1,0", "--compile-limit", 5, **endless_compile)
    assert [row["status"] for row in tuning["rows"]] == ["compile-failed", "ok"]
    assert "stopped after 5 s while running NVRTC" in tuning["rows"][0]["reason"]
    assert project.tune("--try", "idle=1,0", "--compile-limit", 5, **endless_compile)["rows"][0]["isResumed"]


def test_a_compiler_crash_marks_only_its_row(project, endless_compile):
    flags = ["--try", "idle=0,1", "--progress", "--format", "json"]
    with project.start(*flags, **endless_compile, start_new_session=True) as process:
        next(event for event in events(process) if "row" in event)

        def workers():
            parents = dict(family(process.pid))
            ours = [each for each in parents if Path(f"/proc/{each}/comm").read_text() == "tl-analyze\n"]
            return [each for each in ours if parents.get(parents[each]) == process.pid]

        os.kill(wait_for(workers)[0], signal.SIGSEGV)
        out, _ = process.communicate(timeout=300)
    good, bad = json.loads(out)["tuning"]["rows"]
    assert (process.returncode, good["status"], bad["status"]) == (0, "ok", "compile-failed")
    assert "the compiler crashed" in bad["reason"]


def test_a_compile_that_takes_too_much_memory_is_stopped(project, endless_compile):
    # Memory is looked at now and then, so a short compile may or may not get through.
    with project.start("--try", "idle=1,0", "--compile-memory", 1, "--format", "json", **endless_compile) as process:
        tuning = json.loads(process.communicate(timeout=300)[0])["tuning"]
    assert "stopped at 1024 KiB of memory" in tuning["rows"][0]["reason"]
