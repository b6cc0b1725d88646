"""Machines to test on: one with a stand-in for the GPU, one with no NVRTC, one behind ssh, and this one."""

import fcntl
import getpass
import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import wait_for
from runner_client import KERNEL, Session, free_port


@pytest.fixture(scope="session")
def ask_runner(bin_dir, tool_env):
    """Sends bytes to tl-runner, and gives the first line of its reply."""
    if not (bin_dir / "tl-runner").exists():
        pytest.skip("tl-runner was not built, because CMake found no CUDA headers")

    def ask(request, env=None):
        environment = {**tool_env, **(env or {})}
        done = subprocess.run([bin_dir / "tl-runner"], input=request, env=environment, capture_output=True, timeout=60)
        return json.loads(done.stdout.partition(b"\n")[0])

    return ask


@pytest.fixture(scope="session")
def device(ask_runner):
    """This machine's GPU, or None."""
    return ask_runner(b'{"protocol": 1, "command": "device", "blobBytes": []}\n').get("device")


@pytest.fixture
def hopper(device, tmp_path_factory):
    """Tests take turns, since only one process at a time may sample a GPU."""
    if device is None or device["capability"] != 90:
        pytest.skip("needs an sm_90 GPU")
    with (tmp_path_factory.getbasetemp().parent / "hopper.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@pytest.fixture(params=["sim", "gpu"])
def on(request, ask_runner):
    """Each place where a kernel can run."""
    if request.param == "gpu":
        request.getfixturevalue("hopper")
    return request.param


@pytest.fixture(scope="session")
def fake_gpu(bin_dir, tmp_path_factory):
    """Gives the environment in which FakeCuda.cpp is the driver and CUPTI, beside the real NVRTC."""
    fake = bin_dir.parent / "fake-cuda/lib"
    if not (fake / "libcuda.so.1").exists():
        pytest.skip("the stand-in driver was not built")
    toolkit = tmp_path_factory.mktemp("toolkit")
    (toolkit / "lib").mkdir()
    for library in [*fake.iterdir(), *(bin_dir.parent / "cuda").glob("lib*/libnvrtc*.so.*")]:
        if not (toolkit / "lib" / library.name).exists():
            (toolkit / "lib" / library.name).symlink_to(library)
    return lambda trouble="": {"LD_LIBRARY_PATH": str(fake), "TILEWRIGHT_CUDA_DIR": str(toolkit), "FAKE_GPU": trouble}


@pytest.fixture
def no_nvrtc(tmp_path):
    return {"TILEWRIGHT_CUDA_DIR": str(tmp_path)}


@pytest.fixture
def open_session(ask_runner, bin_dir, tool_env):
    """Starts a tl-runner that lasts."""
    sessions = []

    def start(env=None, **hello):
        sessions.append(Session(bin_dir / "tl-runner", {**tool_env, **(env or {})}, **hello))
        return sessions[-1]

    yield start
    for session in sessions:
        session.close()


@pytest.fixture
def kernel_file(tmp_path):
    (tmp_path / "double.py").write_text(KERNEL)
    return tmp_path / "double.py"


@pytest.fixture
def start_analyze(bin_dir, tool_env):
    """Starts `tl-analyze ARGS...`, for a test that does something to it meanwhile."""
    started = []

    def start(*args, env):
        command = [bin_dir / "tl-analyze", *args]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen(command, env={**tool_env, **env}, text=True, **streams))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stderr.close()


@pytest.fixture(scope="session")
def sshd(ask_runner, tmp_path_factory):
    """Runs an sshd on loopback, and gives its folder. `ssh` in there knows it as "box", and reaches no other machine.

    Each login first runs `login.sh` of that folder.
    """
    server = shutil.which("sshd", path=os.environ["PATH"] + ":/usr/sbin")
    if not server or not shutil.which("ssh"):
        pytest.skip("needs openssh-server and openssh-client")
    folder = tmp_path_factory.mktemp("ssh")
    for key in ("host", "user", "stranger"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    port = free_port()
    (folder / "banner").write_text("Welcome to the box.\nAll use is logged.\n")
    (folder / "sshd_config").write_text(f"""
        ListenAddress 127.0.0.1:{port}
        HostKey {folder}/host
        AuthorizedKeysFile {folder}/user.pub
        PidFile {folder}/pid
        Banner {folder}/banner
        StrictModes no
        UsePAM no
        PermitUserRC no
        SetEnv HOME={folder}
        ForceCommand exec sh -c '. {folder}/login.sh; eval "$SSH_ORIGINAL_COMMAND"'
    """)
    (folder / "known_hosts").write_text("box " + (folder / "host.pub").read_text())
    (folder / "config").write_text(f"""
        Host locked
          IdentityFile {folder}/stranger
        Host * !locked
          IdentityFile {folder}/user
        Host unknown
          HostKeyAlias unknown
        Host *
          HostName 127.0.0.1
          Port {port}
          User {getpass.getuser()}
          HostKeyAlias box
          IdentitiesOnly yes
          IdentityAgent none
          UserKnownHostsFile {folder}/known_hosts
          KexAlgorithms curve25519-sha256
          RequestTTY force
    """)
    (folder / "bin").mkdir()
    (folder / "bin/ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/config "$@"\n')
    (folder / "bin/ssh").chmod(0o755)
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    with subprocess.Popen([server, "-D", "-f", folder / "sshd_config", "-E", folder / "log"]) as daemon:
        wait_for(lambda: (folder / "pid").exists() or daemon.poll() is not None)
        assert daemon.poll() is None, (folder / "log").read_text()
        yield folder
        daemon.terminate()


@pytest.fixture
def box(sshd, tool_env, tmp_path):
    """Sets what a login on "box" has and does, and gives the environment that reaches it. Its cache is `box.cache`."""

    def prepare(variables=None, login=""):
        kept = {name: value for name, value in tool_env.items() if name.endswith("SAN_OPTIONS")}
        exported = {**kept, "XDG_CACHE_HOME": prepare.cache, **(variables or {})}
        lines = [f"export {name}={shlex.quote(str(value))}" for name, value in exported.items()]
        (sshd / "login.sh").write_text("\n".join([*lines, login, ""]))
        return {"PATH": f"{sshd}/bin:{os.environ['PATH']}"}

    prepare.cache = tmp_path / "it's a $(cache) 缓存"
    return prepare
