"""Speaks tl-runner's protocol, and watches processes come and go."""

import json
import socket
import subprocess
from pathlib import Path

from helpers import wait_for

# A plan for the stand-in driver, which runs no code.
TENSOR = {"name": "A", "kind": "input", "dtype": "uint8", "shape": [4], "strideElements": [1], "isWritten": True}
LAUNCH = {"kernel": "k", "grid": [1, 1, 1], "threads": 32, "sharedBytes": 0, "parameters": [0], "tensorMaps": []}
PLAN = {
    "version": 1,
    "target": "sm_90a",
    "name": "k",
    "parameters": [TENSOR],
    "results": [],
    "variants": [{"preconditions": [], "launches": [LAUNCH]}],
}
CALL = {"command": "run", "plan": PLAN, "values": [0], "tensorBytes": [4], "timeLimitSeconds": 60}

# B = 2 * A. With `trouble`, it reads out of bounds or never ends.
KERNEL = """\
import tilelang
import tilelang.language as T


@tilelang.jit(out_idx=[1])
def double(size=256, trouble=""):
    @T.prim_func
    def main(A: T.Tensor((size,), "float32"), B: T.Tensor((size,), "float32")):
        with T.Kernel(size // 128, threads=128) as block:
            at = block * 128 + T.get_thread_binding()
            B[at] = 2 * A[at]
            if trouble == "assertion":
                T.device_assert(A[at] > 100, "too small")
            if trouble == "endless":
                while A[at] == A[at]:
                    B[at] += 1

    return main
"""


class Session:
    def __init__(self, program, env, **hello):
        self.process = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env)
        self.greeting = self.ask({"command": "hello", **hello})

    def send(self, fields, blobs=()):
        line = json.dumps({"protocol": 1, "blobBytes": [len(blob) for blob in blobs], **fields})
        self.process.stdin.write(b"".join([line.encode(), b"\n", *blobs]))
        self.process.stdin.flush()

    def ask(self, fields, blobs=()):
        """The reply's fields, and its blobs as "blobs"."""
        self.send(fields, blobs)
        while (line := self.process.stdout.readline()) == b"\n":
            pass
        reply = json.loads(line)
        return {**reply, "blobs": [self.process.stdout.read(size) for size in reply["blobBytes"]]}

    def close(self):
        self.process.stdin.close()
        self.process.wait(timeout=60)
        self.process.stdout.close()


def status_of(process):
    """The fields of /proc/PID/stat after the name, or nothing once the process has gone."""
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return []


def has_ended(process):
    return status_of(process)[:1] in ([], ["Z"])


def parent_of(process):
    return int(status_of(process)[1])


def events_in(log):
    """What the stand-in driver has noted in FAKE_GPU_LOG, as (process, event)."""
    lines = log.read_text().split("\n")[:-1] if log.exists() else []
    return [(int(process), event) for process, event in map(str.split, lines)]


def launcher_in(log):
    """Waits for a launch, and gives the process that made it."""
    return wait_for(lambda: [process for process, event in events_in(log) if event == "launch"])[0]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
