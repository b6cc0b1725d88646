"""`--runner slurm`, against a one-node cluster on loopback. `./dev soak` sets TILEWRIGHT_TEST_SLURM to run these."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from helpers import wait_for
from runner_client import free_port, has_ended, launcher_in

pytestmark = pytest.mark.skipif(not os.environ.get("TILEWRIGHT_TEST_SLURM"), reason="runs in ./dev soak")

SEARCHED = os.environ["PATH"] + ":/usr/sbin"


def ask(cluster, *command):
    return subprocess.run(command, env={**os.environ, **cluster}, capture_output=True, text=True).stdout.split()


@pytest.fixture(scope="module")
def cluster(ask_runner):
    """Gives the environment that reaches it. Its node has one GPU, in name only."""
    if not all(shutil.which(name, path=SEARCHED) for name in ("munged", "slurmctld", "slurmd", "srun")):
        pytest.skip("needs munge, slurmctld, slurmd and slurm-client")
    if os.geteuid() != 0:
        pytest.skip("slurmd needs root")
    host = socket.gethostname()
    # Slurm listens either on every address or on that of the host's name.
    address = socket.gethostbyname(host)
    if not address.startswith("127."):
        pytest.skip(f"the name of this host, {host}, is not on loopback")
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm")))
        folder.chmod(0o755)
        (folder / "key").touch(0o600)
        (folder / "key").write_bytes(os.urandom(128))
        (folder / "gres.conf").write_text("Name=gpu File=/dev/zero\n")
        settings = f"""
            ClusterName=test
            SlurmctldHost={host.partition(".")[0]}({address})
            SlurmctldPort={free_port()}
            SlurmdPort={free_port()}
            CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
            AuthInfo=socket={folder}/munge
            StateSaveLocation={folder}/state
            SlurmdSpoolDir={folder}/spool
            SlurmctldPidFile={folder}/slurmctld.pid
            SlurmdPidFile={folder}/slurmd.pid
            SlurmctldLogFile={folder}/slurmctld.log
            SlurmdLogFile={folder}/slurmd.log
            MailProg=/bin/true
            ProctrackType=proctrack/linuxproc
            SelectType=select/cons_tres
            SlurmdParameters=config_overrides
            GresTypes=gpu
            NodeName=node NodeHostname={host} NodeAddr={address} CPUs=2 Gres=gpu:1
            PartitionName=gpu Nodes=node Default=YES State=UP
        """
        (folder / "slurm.conf").write_text(settings)
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        env = {"SLURM_CONF": str(folder / "slurm.conf")}

        def start(name, *flags):
            command = [shutil.which(name, path=SEARCHED), *flags]
            daemon = stack.enter_context(subprocess.Popen(command, env={**os.environ, **env}, cwd=folder))
            stack.callback(daemon.terminate)

        files = [f"--{kind}-file={folder}/{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", f"--socket={folder}/munge", *files)
        wait_for((folder / "munge").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D", "-N", "node")
        wait_for(lambda: ask(env, "sinfo", "--noheader", "--format=%T") == ["idle"])
        yield env


def states(cluster, which="pending,running,completing"):
    return ask(cluster, "squeue", "--noheader", "--sort=i", f"--states={which}", "--format=%T")


def test_the_simulator_gives_in_a_job_what_it_gives_here(analyze, cluster, kernel_file):
    def time(*flags):
        result = analyze("profile", kernel_file, "--on", "sim", "--format", "json", *flags, env=cluster, expect=None)
        return result.json()["profile"]["launches"]

    before = states(cluster, "all")
    assert time("--runner", "slurm:partition=gpu,time=5") == time() != []
    wait_for(lambda: states(cluster, "all") == [*before, "COMPLETED"])


def test_tensors_pass_through_a_login_node_and_srun(analyze, cluster, box, fake_gpu, kernel_file, tmp_path):
    flags = ["--on", "gpu", "--runner", "ssh:box+slurm", "-D", f"size={1 << 20}", "--seed", "0", "--out-dir", tmp_path]
    analyze("run", kernel_file, *flags, env=box({**cluster, **fake_gpu()}))
    # The stand-in runs no kernel, so every bit of the output is still set.
    assert np.load(tmp_path / "out0.npy").tobytes() == b"\xff" * (4 << 20)


def test_a_refused_job_gives_slurms_reason(analyze, cluster, kernel_file):
    result = analyze("run", kernel_file, "--on", "gpu", "--runner", "slurm:partition=none", env=cluster, expect=3)
    assert "Slurm did not start the runner: " in result.err
    assert "invalid partition specified: none" in result.err


def test_jobs_end_with_their_clients_running_or_queued(start_analyze, cluster, fake_gpu, kernel_file, tmp_path):
    env = {**cluster, **fake_gpu("hang"), "FAKE_GPU_LOG": str(tmp_path / "log")}
    command = ["run", kernel_file, "--on", "gpu", "--runner", "slurm", "--time-limit", "600"]
    running = start_analyze(*command, env=env)
    worker = launcher_in(tmp_path / "log")
    queued = start_analyze(*command, env=env)
    assert "queued and waiting for resources" in queued.stderr.readline()
    queued.kill()
    wait_for(lambda: states(cluster) == ["RUNNING"])
    running.kill()
    wait_for(lambda: states(cluster) == [] and has_ended(worker))


def test_a_cancelled_job_is_a_lost_connection(start_analyze, cluster, fake_gpu, kernel_file, tmp_path):
    env = {**cluster, **fake_gpu("hang"), "FAKE_GPU_LOG": str(tmp_path / "log")}
    client = start_analyze("run", kernel_file, "--on", "gpu", "--runner", "slurm", "--time-limit", "600", env=env)
    launcher_in(tmp_path / "log")
    ask(cluster, "scancel", "--name=tl-runner")
    said = client.stderr.read()
    assert "the connection to the Slurm node" in said
    assert client.wait() == 3
