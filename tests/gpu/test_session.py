"""A runner that lasts: what it keeps, what a failure costs, and that it ends with its client."""

import json
import os
import signal
from collections import Counter

import numpy as np
import pytest
from helpers import wait_for
from runner_client import CALL, PLAN, TENSOR, events_in, has_ended, launcher_in, parent_of

CODE = [b"c", b"p"]


def sized(size, **changes):
    return {**CALL, "plan": {**PLAN, "parameters": [{**TENSOR, "shape": [size]}]}, "tensorBytes": [size], **changes}


@pytest.fixture
def log(tmp_path):
    return tmp_path / "gpu.log"


@pytest.fixture
def logged_gpu(fake_gpu, log):
    return lambda trouble="": {**fake_gpu(trouble), "FAKE_GPU_LOG": str(log)}


def test_many_calls_share_a_context_and_buffers_and_leave_no_code_loaded(open_session, logged_gpu, log):
    session = open_session(logged_gpu())
    for size in (4, 4, 4, 8, 8):
        assert session.ask(sized(size), [*CODE, bytes(range(size))])["blobs"] == [bytes(range(size))]
    counts = Counter(event for _, event in events_in(log))
    assert counts == {"context": 1, "allocate": 2, "free": 1, "load": 5, "launch": 5, "unload": 5}


def test_timing_works_again_and_after_a_run(open_session, logged_gpu, log):
    session = open_session(logged_gpu())
    for command in ("time", "run", "time", "time"):
        reply = session.ask({**CALL, "command": command, "returnsTensors": True}, [*CODE, b"data"])
        assert reply["blobs"] == [b"data"], reply
    assert set(reply["launches"][0]["nanoseconds"]) == {5000}
    assert len({process for process, _ in events_in(log)}) == 1


@pytest.mark.parametrize("last", ["time", "sample", "count"])
def test_a_profile_takes_one_worker_which_is_then_not_used_again(open_session, logged_gpu, log, last):
    session = open_session(logged_gpu())

    def workers_after(*commands):
        for command in commands:
            assert "failure" not in session.ask({**CALL, "command": command, "passNanoseconds": 5000}, [*CODE, b"data"])
        return {process for process, _ in events_in(log)}

    (first,) = workers_after("time", "sample", "count", "traffic")
    assert len(workers_after(last)) == 2
    assert has_ended(first)


def test_a_named_blob_is_kept_through_a_failure_until_it_is_forgotten(open_session, fake_gpu):
    session = open_session(fake_gpu())
    data = np.random.default_rng(0).bytes(100_001)
    call = sized(len(data), blobNames=["", "", "a"])
    assert session.ask(call, [*CODE, data])["blobs"] == [data]
    assert session.ask({"command": "dance"})["failure"] == "request"
    assert session.ask({**call, "blobNames": ["", "", "b"]}, [*CODE, data[::-1]])["blobs"] == [data[::-1]]
    assert session.ask({**call, "forget": ["b"]}, [*CODE, b""])["blobs"] == [data]
    assert "does not have" in session.ask({**call, "blobNames": ["", "", "b"]}, [*CODE, b""])["message"]


@pytest.mark.parametrize(("trouble", "events"), [("", ["pin", "unpin", "pin"]), ("no-pinning", [])])
def test_an_input_is_pinned_while_it_recurs(open_session, logged_gpu, log, trouble, events):
    session = open_session(logged_gpu(trouble))
    for name in "aaabb":
        data = name.encode() * (1 << 20)
        assert session.ask(sized(len(data), blobNames=["", "", name]), [*CODE, data])["blobs"] == [data]
    assert [event for _, event in events_in(log) if event.endswith("pin")] == events


@pytest.mark.parametrize("trouble", ["fault", "hang"])
def test_the_watched_tensor_outlives_its_kernel(open_session, fake_gpu, trouble):
    session = open_session({**fake_gpu(trouble), "FAKE_GPU_WATCHED": "seen"})
    size = 9 << 20
    reply = session.ask(sized(size, watchedParameter=0, timeLimitSeconds=1), [*CODE, b""])
    assert (reply["failure"], reply.get("isHang", False)) == ("kernel", trouble == "hang")
    assert reply["blobs"] == [b"seen".ljust(size, b"\xff")]
    assert session.ask({"command": "device"})["device"]["name"] == "Fake GPU"


def test_the_watched_tensor_of_a_kernel_that_ends_comes_back_like_any(open_session, fake_gpu):
    session = open_session({**fake_gpu(), "FAKE_GPU_WATCHED": "ok"})
    assert session.ask({**CALL, "watchedParameter": 0}, [*CODE, b"data"])["blobs"] == [b"okta"]


def test_a_worker_that_crashes_is_replaced(open_session, fake_gpu):
    session = open_session(fake_gpu("crash"))
    assert "ended without a reply (signal Killed)" in session.ask(CALL, [*CODE, b"data"])["message"]
    assert "device" in session.ask({"command": "device"})


def test_a_gpu_is_chosen_among_those_that_are_visible(open_session, fake_gpu):
    visible = {**fake_gpu(), "CUDA_VISIBLE_DEVICES": "4,6"}
    assert "release" in open_session(visible, gpuIndex=1).greeting
    assert open_session(visible, gpuIndex=2).greeting["message"] == "there is no GPU 2 among CUDA_VISIBLE_DEVICES=4,6"


@pytest.fixture
def hanging(start_analyze, kernel_file, logged_gpu, log):
    """Starts a client whose kernel hangs, and gives it with its session's process and its worker's."""

    def start(**variables):
        client = start_analyze(
            "run", kernel_file, "--on", "gpu", "--time-limit", "600", env={**logged_gpu("hang"), **variables}
        )
        worker = launcher_in(log)
        return client, parent_of(worker), worker

    return start


def test_the_runner_ends_with_a_client_that_is_killed(hanging):
    client, session, worker = hanging()
    client.kill()
    wait_for(lambda: has_ended(session) and has_ended(worker))


def test_the_worker_ends_with_a_session_that_is_killed(hanging):
    client, session, worker = hanging()
    os.kill(session, signal.SIGKILL)
    assert "tl-runner ended without a reply" in client.stderr.read()
    assert client.wait() == 3
    wait_for(lambda: has_ended(worker))


def test_a_silent_runner_is_given_up(hanging):
    client, session, worker = hanging(TILEWRIGHT_RUNNER_PATIENCE="5")
    os.kill(session, signal.SIGSTOP)
    assert "nothing came for 5 seconds" in client.stderr.read()
    assert client.wait() == 3
    wait_for(lambda: has_ended(session) and has_ended(worker))


def test_a_runner_at_work_is_not_silent(open_session, fake_gpu):
    session = open_session(fake_gpu("hang"))
    session.send(CALL, [*CODE, b"data"])
    assert session.process.stdout.read(3) == b"\n\n\n"


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        ("full", "the Fake GPU is full"),
        ("reserved", "the Fake GPU is reserved by another process"),
        ("no-memory", "It has 1 KiB free of"),
    ],
)
def test_a_gpu_with_no_room_is_named(analyze, kernel_file, fake_gpu, trouble, words):
    assert words in analyze("run", kernel_file, "--on", "gpu", env=fake_gpu(trouble), expect=3).err


def test_a_fault_is_in_the_json(analyze, kernel_file, fake_gpu):
    result = analyze("run", kernel_file, "--on", "gpu", "--format", "json", env=fake_gpu("fault"), expect=1)
    assert "failed on the GPU" in json.dumps(result.json()["failure"])


@pytest.fixture
def simulate(analyze, open_session, kernel_file, tmp_path):
    """Asks one session to run the kernel in the simulator, on A = 0, 1, 2, ..."""
    session = open_session()

    def ask(size=256, trouble="", **changes):
        values = ["-D", f"size={size}", "-D", f"trouble='{trouble}'"]
        analyze("build", kernel_file, "-o", tmp_path, *values)
        plan = json.loads((tmp_path / "double.manifest.json").read_text())["plan"]
        program = analyze("ir", kernel_file, "--pass", "clean-up", *values).out.encode()
        call = {**CALL, "plan": plan, "values": [0, 0], "tensorBytes": [4 * size] * 2, "simulatedCard": "H100"}
        return session.ask({**call, **changes}, [program, b"", np.arange(size, dtype=np.float32).tobytes(), b""])

    return ask


def test_the_simulator_computes_and_says_what_it_is(simulate):
    reply = simulate()
    assert reply["device"]["isSimulated"]
    assert np.array_equal(np.frombuffer(reply["blobs"][1], np.float32), 2 * np.arange(256))


def test_steps_are_summed_over_the_blocks(simulate):
    def steps(size):
        (launch,) = simulate(size, command="time")["launches"]
        return launch["nanoseconds"][0]

    assert steps(1024) == 4 * steps(256) > 0


@pytest.mark.parametrize(
    ("trouble", "words"), [("assertion", "too small"), ("endless", "still running in the simulator after 1 second")]
)
def test_a_simulated_failure_is_the_kernels_and_keeps_the_watched_tensor(simulate, trouble, words):
    reply = simulate(trouble=trouble, watchedParameter=1, timeLimitSeconds=1)
    assert (reply["failure"], reply.get("isHang", False)) == ("kernel", trouble == "endless")
    assert words in reply["message"]
    assert np.frombuffer(reply["blobs"][0], np.float32)[1] >= 2
    assert "failure" not in simulate()


@pytest.mark.parametrize("command", ["sample", "count", "traffic"])
def test_the_simulator_has_no_counters(open_session, command):
    reply = open_session().ask({"command": command, "simulatedCard": "H100"})
    assert reply["failure"] == "unavailable"
    assert "the simulator has no" in reply["message"]


@pytest.mark.usefixtures("hopper")
def test_on_a_gpu_one_session_runs_times_and_survives_a_hang(analyze, open_session, kernel_file, tmp_path):
    session, size = open_session(), 1 << 18

    def ask(trouble, **changes):
        analyze("build", kernel_file, "-o", tmp_path, "-D", f"size={size}", "-D", f"trouble='{trouble}'")
        plan = json.loads((tmp_path / "double.manifest.json").read_text())["plan"]
        call = {**CALL, "plan": plan, "values": [0, 0], "tensorBytes": [4 * size] * 2, "blobNames": ["", "", "a", ""]}
        cubin = (tmp_path / "double.cubin").read_bytes()
        return session.ask({**call, **changes}, [cubin, b"", np.ones(size, "f4").tobytes(), b""])

    for changes in ({}, {"watchedParameter": 1}, {"command": "time", "cache": "warm"}, {"command": "time"}):
        assert ask("", returnsTensors=True, **changes)["blobs"][1] == np.full(size, 2, "f4").tobytes()
    reply = ask("assertion", watchedParameter=1)
    assert (reply["failure"], len(reply["blobs"][0])) == ("kernel", 4 * size)
    assert ask("endless", watchedParameter=1, timeLimitSeconds=1)["isHang"]
    assert "failure" not in ask("")
