"""`--runner ssh:HOST`, against a real sshd on loopback."""

import os
import shutil
import signal

import numpy as np
import pytest
from helpers import wait_for
from runner_client import events_in, has_ended, launcher_in, parent_of

IN_PLACE = """\
import tilelang
import tilelang.language as T


@tilelang.jit
def touch():
    @T.prim_func
    def main(A: T.Tensor((1 << 20,), "uint8"), B: T.Tensor((1 << 20,), "uint8")):
        with T.Kernel(1, threads=32):
            A[0] = B[0]

    return main
"""


@pytest.fixture
def connect(analyze):
    """Gives the environment's runner to `doctor`, and returns what that says of tl-runner."""

    def ask(env, runner="ssh:box"):
        checks = analyze("doctor", "--on", "sim", "--runner", runner, "--format", "json", env=env, expect=None).json()
        (found,) = [check for check in checks["checks"] if check["name"] == "tl-runner"]
        return found["status"], found["detail"]

    return ask


def copies(box):
    return sorted((box.cache / "tilewright/runners").iterdir())


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def test_the_simulator_gives_there_what_it_gives_here(analyze, box, kernel_file):
    def time(*flags):
        result = analyze("profile", kernel_file, "--on", "sim", "--format", "json", *flags, env=box(), expect=None)
        return result.json()["profile"]["launches"]

    assert time("--runner", "ssh:box") == time() != []
    assert len(copies(box)) == 1


def test_a_simulated_fault_there_names_its_line(analyze, box, kernel_file):
    flags = ["--on", "sim", "--runner", "ssh:box", "-D", "trouble='assertion'"]
    result = analyze("profile", kernel_file, *flags, env=box(), expect=1)
    assert "double.py:13" in result.err
    assert "too small" in result.err


def test_one_login_serves_a_tuning_in_which_trials_fail(analyze, box, kernel_file, tmp_path):
    env = box(login=f"echo >>{tmp_path}/logins")
    flags = ["--try", "trouble='assertion','endless',''", "--on", "sim", "--time-limit", "2", "--format", "json"]
    result = analyze("tune", kernel_file, "--runner", "ssh:box", *flags, env=env, cwd=tmp_path)
    assert [row["status"] for row in result.json()["tuning"]["rows"]] == ["crashed", "hung", "ok"]
    assert (tmp_path / "logins").read_text() == "\n"


def test_the_runner_is_copied_once_and_again_if_it_is_cut_short(connect, box, bin_dir):
    status, detail = connect(box())
    (copy,) = copies(box)
    assert (status, detail) == ("found", f"{copy} on box")
    assert copy.read_bytes() == (bin_dir / "tl-runner").read_bytes()
    first = copy.stat().st_ino
    connect(box())
    assert copy.stat().st_ino == first
    os.truncate(copy, 1000)
    assert connect(box())[0] == "found"
    assert copies(box) == [copy]
    assert copy.stat().st_size == (bin_dir / "tl-runner").stat().st_size


def test_connections_that_copy_at_once_share_one_runner(start_analyze, box):
    env = box()
    clients = [start_analyze("doctor", "--on", "sim", "--runner", "ssh:box", env=env) for _ in range(3)]
    assert [client.wait() for client in clients] == [0, 0, 0]
    assert len(copies(box)) == 1


def test_inputs_cross_the_connection_once(analyze, box, fake_gpu, kernel_file, bin_dir, tmp_path):
    sent, log = tmp_path / "sent", tmp_path / "gpu.log"
    runner = script(tmp_path / "counted", f"tee {sent} | {bin_dir}/tl-runner")
    env = box({**fake_gpu(), "FAKE_GPU_LOG": log, "TILEWRIGHT_RUNNER": runner})
    analyze("profile", kernel_file, "-D", f"size={1 << 20}", "--runner", "ssh:box", env=env, expect=None)
    assert [event for _, event in events_in(log)].count("load") >= 2
    assert 4 << 20 < sent.stat().st_size < 5 << 20


def test_every_byte_of_a_tensor_survives_a_noisy_login(analyze, box, fake_gpu, tmp_path):
    (tmp_path / "touch.py").write_text(IN_PLACE)
    np.save(tmp_path / "a.npy", np.random.default_rng(0).integers(0, 256, 1 << 20, np.uint8))
    noise = """echo '{"protocol": 1}'; echo 'module: not found' >&2; printf 'no line break'"""
    flags = ["--on", "gpu", "--runner", "ssh:box", "--in", "a.npy", "a.npy", "--out-dir", "out"]
    result = analyze("run", "touch.py", *flags, env=box(fake_gpu(), noise), cwd=tmp_path)
    # The stand-in runs no kernel, so the tensor that comes back is the one that went.
    assert result.err.splitlines() == [
        "tl-analyze: note: copying tl-runner to box",
        "tl-analyze: note: 'touch' returned nothing and changed no input, so no file is written",
    ]


def test_what_a_kernel_prints_there_is_shown_here(analyze, box, fake_gpu, kernel_file):
    result = analyze("run", kernel_file, "--on", "gpu", "--runner", "ssh:box", env=box(fake_gpu("assertion")), expect=1)
    assert "printed by the kernel\n" in result.err
    assert "x is negative (block [1,0,0], thread 3)" in result.err
    assert "Welcome" not in result.err


def test_a_full_gpu_there_is_named_with_its_host(analyze, box, fake_gpu, kernel_file):
    result = analyze("run", kernel_file, "--on", "gpu", "--runner", "ssh:box", env=box(fake_gpu("full")), expect=3)
    assert "on box: the Fake GPU is full" in result.err


@pytest.mark.parametrize(
    ("host", "words"), [("locked", "Permission denied"), ("unknown", "Host key verification failed")]
)
def test_nothing_prompts(connect, box, host, words):
    status, detail = connect(box(), f"ssh:{host}")
    assert status == "missing"
    assert detail.startswith(f"cannot connect to {host}: ")
    assert words in detail
    assert "Welcome" not in detail
    assert detail.endswith(f"`ssh {host} true` must work without a prompt")


def test_a_login_that_refuses_is_quoted(connect, box):
    detail = connect(box(login="echo 'This account is closed.' >&2; exit 1"))[1]
    assert detail.startswith("the login on box ended before it ran a command: ")
    assert detail.endswith("This account is closed")


def test_a_login_that_never_answers_is_given_up(connect, box):
    detail = connect({**box(login="cat >/dev/null; exit"), "TILEWRIGHT_RUNNER_PATIENCE": "2"})[1]
    assert "cannot connect to box" in detail


def test_another_cpu_is_named_before_anything_is_copied(connect, box, tmp_path):
    script(tmp_path / "bin/uname", "echo Linux riscv64")
    detail = connect(box({"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}))[1]
    assert detail.startswith("box is Linux riscv64, and this tl-runner is for Linux ")
    assert "TILEWRIGHT_RUNNER" in detail
    assert not box.cache.exists()


def test_a_runner_that_cannot_start_gives_the_loaders_reason(connect, box, tmp_path):
    (tmp_path / "libgcc_s.so.1").write_text("not a library")
    detail = connect(box({"LD_LIBRARY_PATH": tmp_path}))[1]
    assert detail.startswith("tl-runner cannot start on box: ")
    assert "libgcc_s.so.1" in detail
    assert "Welcome" not in detail


def test_a_cache_that_cannot_be_written_is_named(connect, box):
    box.cache.write_text("a file")
    detail = connect(box())[1]
    assert detail.startswith("cannot copy tl-runner to box: ")
    assert "XDG_CACHE_HOME" in detail


def test_a_copy_that_fails_half_way_leaves_nothing(connect, box):
    detail = connect(box(login="ulimit -c 0; ulimit -f 100"))[1]
    assert detail.startswith("cannot copy tl-runner to box: ")
    assert copies(box) == []


def test_a_runner_that_is_installed_there_is_used(connect, box, bin_dir):
    assert connect(box({"TILEWRIGHT_RUNNER": bin_dir / "tl-runner"})) == ("found", f"{bin_dir}/tl-runner on box")
    assert not box.cache.exists()


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ('{"protocol": 1, "blobBytes": [], "release": "0.0.1"}', "the tl-runner on box is of release 0.0.1"),
        ('{"protocol": 2, "blobBytes": []}', "must come from the same release"),
    ],
    ids=["release", "protocol"],
)
def test_a_runner_of_another_version_is_refused(connect, box, tmp_path, reply, words):
    other = script(tmp_path / "other", f"read -r hello; echo '{reply}'; cat >/dev/null")
    assert words in connect(box({"TILEWRIGHT_RUNNER": other}))[1]


@pytest.mark.parametrize("victim", ["client", "connection"])
def test_a_hanging_kernel_there_ends_with(start_analyze, box, fake_gpu, kernel_file, tmp_path, victim):
    log = tmp_path / "gpu.log"
    env = box({**fake_gpu("hang"), "FAKE_GPU_LOG": log})
    client = start_analyze("run", kernel_file, "--on", "gpu", "--runner", "ssh:box", "--time-limit", "600", env=env)
    worker = launcher_in(log)
    session = parent_of(worker)
    # The session's parent is the process of the test's sshd that serves this connection.
    os.kill(client.pid if victim == "client" else parent_of(session), signal.SIGKILL)
    wait_for(lambda: has_ended(session) and has_ended(worker))
    if victim == "connection":
        assert "error: the connection to box was lost: " in client.stderr.read()
        assert client.wait() == 3


@pytest.mark.parametrize(
    ("runner", "words"),
    [
        ("box", "it must be local, ssh:HOST"),
        ("local+gpu:-1", "it must be local, ssh:HOST"),
        ("ssh:box+", "it must be local, ssh:HOST"),
        ("ssh:", "a host is NAME or USER@NAME"),
        ("ssh:-v", "a host is NAME or USER@NAME"),
        ("ssh:me@-v", "a host is NAME or USER@NAME"),
        ("ssh:box; true", "a host is NAME or USER@NAME"),
        ("ssh:$(true)", "a host is NAME or USER@NAME"),
        ("ssh:box:2222", "a port belongs in ~/.ssh/config"),
        ("slurm:-p gpu", "long names"),
        ("slurm:time=5,", "long names"),
        ("slurm:out=log", "--out cannot be given"),
        ("ssh:box+slurm:--time=5,--task-prolog=x", "--task-prolog cannot be given"),
    ],
)
def test_a_malformed_runner_is_bad_usage(analyze, tmp_path, runner, words):
    result = analyze("doctor", "--runner", runner, env={"PATH": str(tmp_path)}, expect=2)
    assert f"'{runner}' is not a runner: " in result.err
    assert words in result.err


@pytest.mark.usefixtures("ask_runner")
@pytest.mark.parametrize(("runner", "program"), [("ssh:box", "ssh"), ("slurm", "srun")])
def test_a_missing_transport_is_named(connect, tmp_path, runner, program):
    assert f"there is no `{program}` on the PATH" in connect({"PATH": str(tmp_path)}, runner)[1]


def test_slurms_options_reach_srun_behind_a_login_node_word_for_word(analyze, box, fake_gpu, kernel_file, tmp_path):
    words = tmp_path / "words"
    # This srun runs the task where it is.
    script(tmp_path / "bin/srun", f'while [ "$1" != /bin/sh ]; do echo "$1" >>{words}; shift; done; exec "$@"')
    env = box({**fake_gpu(), "PATH": f"{tmp_path}/bin:{os.path.dirname(shutil.which('head'))}:/bin"})
    runner = "ssh:box+slurm:--partition=a,b,--comment=it's $(not) `shell`; text"
    analyze("run", kernel_file, "--on", "gpu", "--runner", runner, env=env)
    assert words.read_text().splitlines() == [
        "--job-name=tl-runner",
        "--partition=a,b",
        "--comment=it's $(not) `shell`; text",
        "--gres=gpu:1",
        "--nodes=1",
        "--ntasks=1",
    ]
