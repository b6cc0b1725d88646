"""Running, comparing and tuning from the editor: what runs, how it is cancelled, and when nothing does."""

import shutil
import subprocess
import sys

import pytest
from helpers import wait_for
from lsp_client import Client, apply_edits, living_processes
from samples import MACROS, SCALE, STORE_LINE, USES_MACRO

REQUEST_FAILED, CANCELLED, INVALID = -32803, -32800, -32602
REFERENCE = "\n\ndef halved(X):\n    return X * 0.5\n"
# It starts a process that only SIGKILL ends, says which they are, and waits until it is told to go on.
STALLS = """

def stalls(X=None):
    import os, pathlib, subprocess, time
    child = subprocess.Popen(["sh", "-c", "trap '' TERM; exec sleep 600"])
    pathlib.Path("pids.part").write_text(f"{os.getppid()} {os.getpid()} {child.pid}")
    os.rename("pids.part", "pids")
    while not os.path.exists("go"):
        time.sleep(0.02)
    return X * 0.5
"""
GATHER = """\
import tilelang
import tilelang.language as T


@tilelang.jit(out_idx=[2])
def gather(N=128):
    @T.prim_func
    def main(X: T.Tensor((N,), "float32"), Index: T.Tensor((N,), "int32"), Y: T.Tensor((N,), "float32")):
        with T.Kernel(1, threads=128):
            for i in T.Parallel(N):
                Y[i] = X[Index[i]]

    return main
"""
INDICES = """

def backwards(N):
    import numpy
    return {"Index": numpy.arange(N, dtype="int32")[::-1].copy()}
"""
# Whether it hangs depends on the data, so only a run can tell.
HANGS = """\
import tilelang
import tilelang.language as T


@tilelang.jit
def stuck(X):
    X: T.Tensor((128,), T.float32)
    with T.Kernel(1, threads=128):
        ready = T.alloc_barrier(128)
        if X[T.get_thread_binding()] > 0:
            T.barrier_arrive(ready)
        T.barrier_wait(ready, 0)
        X[T.get_thread_binding()] = 1
"""
WAIT_LINE = 12
CAPABILITIES = {
    "window": {"workDoneProgress": True, "showDocument": {"support": True}},
    "workspace": {"applyEdit": True, "workspaceEdit": {"documentChanges": True}},
}


@pytest.fixture
def uri(tmp_path):
    """Of a file that is empty on the disk."""
    (tmp_path / "my kernels").mkdir()
    (tmp_path / "my kernels" / "é.py").touch()
    return (tmp_path / "my kernels" / "é.py").as_uri()


@pytest.fixture
def folder(uri, tmp_path):
    return tmp_path / "my kernels"


@pytest.fixture
def start(launch, uri):
    """start(text, **launch_settings) gives a client with that document open, on the simulator unless told otherwise."""

    def begin(text, env=None, settings=None, **given):
        client = launch(env=env)
        section = {"launch": {"on": "sim", "python": sys.executable, **given}, **(settings or {})}
        client.initialize(settings=section, **CAPABILITIES)
        client.open(uri, text)
        client.diagnostics(uri)
        return client

    return begin


def about(uri, **fields):
    return {"textDocument": {"uri": uri}, **fields}


def heard(client, method, **fields):
    def matches(message):
        return message.get("method") == method and fields.items() <= message["params"].items()

    return client.wait_for(matches)["params"]


def titles(client, uri):
    return [lens["command"]["title"] for lens in client.ask("textDocument/codeLens", uri)]


def stalled(folder):
    """The processes of a job that is in `stalls`."""
    wait_for((folder / "pids").exists)
    pids = {int(word) for word in (folder / "pids").read_text().split()}
    assert pids <= living_processes().keys()
    return pids


def wait_until_gone(pids):
    wait_for(lambda: not pids & living_processes().keys())


def test_what_runs_is_the_unsaved_text_with_its_imports(start, uri, folder):
    (folder / "é.py").write_text(SCALE + REFERENCE.replace("0.5", "7"))
    (folder / "macros.py").write_text(MACROS)
    client = start(USES_MACRO + REFERENCE)
    answer = client.ask("tilewright/run", uri, reference="halved")
    assert (answer["exitCode"], answer["problem"], answer["textDocument"]["version"]) == (0, None, 1)
    assert answer["result"]["comparisons"][0]["matches"]

    client.open((folder / "macros.py").as_uri(), MACROS.replace("X[row, 0]", "X[0, 0]"))
    answer = client.ask("tilewright/run", uri, reference="halved")
    [tensor] = answer["result"]["comparisons"]
    assert (answer["exitCode"], answer["problem"], tensor["first"]["index"]) == (1, None, [8, 0])
    assert tensor["first"]["storedBy"]["line"] == STORE_LINE
    assert tensor["map"]["wrongTiles"]


def test_the_chosen_values_and_target_run_unless_overridden(start, uri):
    client = start(SCALE + "\n\nscale(M=512)\nscale(M=64, rows=4)\n", settings={"target": "sm_89"})

    def ran(**fields):
        [kernel] = client.ask("tilewright/run", uri, **fields)["result"]["files"][0]["kernels"]
        return kernel["values"]["M"], kernel["values"]["rows"], kernel["target"]

    assert ran() == (512, 8, "sm_89")
    [option] = [each for each in client.ask("tilewright/options", uri)["options"] if "rows=4" in each["values"]]
    client.execute("chooseValues", about(uri, option=option["id"]))
    client.execute("chooseTarget", about(uri, target="A100"))
    assert ran() == (64, 4, "sm_80")
    assert ran(values={"M": 16, "rows": "1 + 1"}) == (16, 2, "sm_80")


def test_kernels_of_one_name_are_told_apart(start, uri):
    client = start(SCALE + SCALE.replace("M=256", "M=32"))
    for key, rows in ("scale", 256), ("scale#2", 32):
        assert client.ask("tilewright/run", uri, kernel=key)["result"]["outputs"][0]["shape"] == [rows, 128]


def test_an_untitled_buffer_runs(client):
    client.notify("workspace/didChangeConfiguration", {"settings": {"launch": {"python": sys.executable}}})
    client.open("untitled:Untitled-1", SCALE + REFERENCE)
    assert client.ask("tilewright/run", "untitled:Untitled-1", reference="halved")["exitCode"] == 0


def test_a_job_has_progress_and_outlives_edits(start, uri, folder):
    client = start(SCALE + STALLS)
    asked = client.send_request("tilewright/run", about(uri, reference="stalls", workDoneToken=7))
    assert heard(client, "$/progress", token=7)["value"] == {
        "kind": "begin",
        "title": "Running `scale`",
        "cancellable": True,
        "percentage": 0,
    }
    pids = stalled(folder)
    client.change(uri, SCALE.replace("gain=0.5", "gain=2.0"))
    assert "Cancel running" in titles(client, uri)
    assert client.hints(uri)
    (folder / "go").touch()
    answer = client.response(asked)["result"]
    assert answer["result"]["comparisons"][0]["matches"]
    assert answer["textDocument"]["version"] == 1
    assert heard(client, "$/progress", token=7, value={"kind": "end"})
    assert heard(client, "tilewright/job", state="ended", job=answer["job"], cancelled=False)
    assert "Run" in titles(client, uri)
    wait_until_gone(pids)


@pytest.mark.parametrize("way", ["request", "progress", "command", "shutdown"])
def test_cancelling_ends_all_that_a_job_started(start, uri, folder, way):
    client = start(SCALE + STALLS)
    asked = client.send_request("tilewright/run", about(uri, reference="stalls", workDoneToken="t"))
    pids = stalled(folder)
    if way == "request":
        client.notify("$/cancelRequest", {"id": asked})
    elif way == "progress":
        client.notify("window/workDoneProgress/cancel", {"token": "t"})
    elif way == "command":
        assert client.execute("cancel", about(uri, kernel="scale"))["result"] == {"cancelled": 1}
    else:
        assert client.request("shutdown")["result"] is None
    assert client.response(asked)["error"]["code"] == CANCELLED
    wait_until_gone(pids)
    if way != "shutdown":
        assert client.ask("tilewright/run", uri)["exitCode"] == 0


@pytest.mark.parametrize("way", ["hangs up", "is killed"])
def test_no_job_outlives_the_server(start, uri, folder, way):
    client = start(SCALE + STALLS)
    client.send_request("tilewright/run", about(uri, reference="stalls"))
    pids = stalled(folder) | set(client.children())
    if way == "hangs up":
        client.process.stdin.close()
    else:
        client.process.kill()
    wait_until_gone(pids)


def test_one_job_has_the_gpu_at_a_time(start, uri, folder):
    client = start(SCALE + STALLS, on="gpu")
    asked = client.send_request("tilewright/profile", about(uri, inputs="stalls"))
    stalled(folder)
    refusal = client.request("tilewright/compare", about(uri))["error"]
    assert refusal == {"code": REQUEST_FAILED, "message": "Profiling `scale` has the GPU: wait, or cancel it"}
    assert "under way already" in client.request("tilewright/profile", about(uri, on="sim"))["error"]["message"]
    assert client.ask("tilewright/run", uri)["exitCode"] == 0
    client.notify("$/cancelRequest", {"id": asked})
    assert heard(client, "tilewright/job", state="ended", command="profile")["cancelled"]


@pytest.mark.parametrize("said", ["at the start", "later"])
def test_nothing_launches_in_a_workspace_that_is_not_trusted(start, uri, folder, said):
    client = start(SCALE + STALLS, settings={"trusted": said == "later"})
    client.notify("workspace/didChangeConfiguration", {"settings": {"tilewright": {"trusted": said != "later"}}})
    for name in "run", "profile", "compare", "tune":
        params = about(uri, reference="stalls", inputs="stalls", on="sim")
        for response in client.request(f"tilewright/{name}", params), client.execute(name, params):
            assert response["error"]["message"] == "nothing is launched in a workspace that is not trusted"
    assert "Run" not in titles(client, uri)
    assert client.hints(uri)
    assert not any(message.get("method") == "tilewright/job" for message in client.log)
    assert not (folder / "pids").exists()


def test_no_gpu_is_one_clear_problem(start, uri):
    client = start(SCALE, on="gpu", env={"CUDA_VISIBLE_DEVICES": ""})
    answer = client.ask("tilewright/profile", uri)
    assert (answer["exitCode"], answer["result"]) == (3, None)
    assert any(word in answer["problem"] for word in ("driver", "GPU", "NVRTC")), answer
    assert "tl-analyze:" not in answer["problem"]


def test_a_mistake_in_the_kernel_or_the_request_is_named(start, uri):
    client = start(SCALE)
    assert "no kernel takes a value named 'Q'" in client.ask("tilewright/run", uri, values={"Q": 1})["problem"]
    assert "no function `--help`" in client.ask("tilewright/run", uri, reference="--help")["problem"]
    for fields in {"values": [1]}, {"values": {"--out-dir": "x"}}, {"seed": {}}, {"timeline": "yes"}:
        assert client.request("tilewright/profile", about(uri, **fields))["error"]["code"] == INVALID
    client.change(uri, SCALE.replace("* gain", "* gian"))
    assert client.ask("tilewright/run", uri)["problem"].startswith(f"é.py:{STORE_LINE}: ")


def test_a_server_with_no_tl_analyze_says_so(bin_dir, tool_env, tmp_path, uri):
    client = Client([shutil.copy(bin_dir / "tl-lsp", tmp_path)], tool_env)
    try:
        client.initialize()
        client.open(uri, SCALE)
        assert "needs tl-analyze beside tl-lsp" in client.request("tilewright/run", about(uri))["error"]["message"]
    finally:
        client.close()


@pytest.mark.parametrize("name", ["run", "profile"])
def test_a_hang_is_on_its_line_until_the_next_edit(start, uri, name):
    client = start(HANGS)

    def hangs():
        found = client.ask("textDocument/diagnostic", uri)["items"]
        return [each["range"]["start"] for each in found if "last run" in each["message"]]

    assert not hangs()
    answer = client.ask(f"tilewright/{name}", uri)
    assert answer["exitCode"] == 1
    assert answer["problem"]
    assert {"line": WAIT_LINE - 1, "character": 8} in hangs()
    client.change(uri, HANGS + "\n")
    assert not hangs()


@pytest.mark.parametrize("name", ["run", "profile"])
def test_index_tensors_are_asked_for_once(start, uri, name):
    client = start(GATHER)
    assert "Write a function that returns" in client.ask(f"tilewright/{name}", uri)["problem"]
    client.change(uri, GATHER + INDICES + REFERENCE)
    asked = client.send_request(f"tilewright/{name}", about(uri))
    assert client.pick("none of them") == ["backwards", "halved"]
    assert "'Index' is a tensor of int32" in client.response(asked)["result"]["problem"]
    asked = client.send_request(f"tilewright/{name}", about(uri))
    client.pick("backwards")
    assert client.response(asked)["result"]["problem"] is None
    assert client.ask(f"tilewright/{name}", uri)["problem"] is None
    assert client.ask("tilewright/functions", uri)["inputs"] == "backwards"
    client.execute("chooseInputs", about(uri, inputs=""))
    assert client.ask("tilewright/functions", uri)["inputs"] is None


def test_a_plain_editor_gets_progress_a_message_and_the_error_map(start, uri):
    client = start(SCALE.replace("* gain", "* gain + block // 31") + REFERENCE)
    assert client.execute("run", about(uri))["result"] is None
    assert "The first block, with no reference" in client.pick("whole grid, against halved")
    assert client.answer("window/workDoneProgress/create")["token"]
    assert heard(client, "window/showMessage")["message"] == "`Y` differs from the reference in 1024 of 32768 elements"
    text = client.shown_document()
    assert f"é.py:{STORE_LINE} by block [31,0,0]" in text
    assert "# all wrong" in text


def test_compare_holds_the_unsaved_text_against_a_commit(start, uri, folder):
    if not shutil.which("git"):
        pytest.skip("needs git")
    (folder / "é.py").write_text(SCALE)
    for words in ["init"], ["add", "."], ["-c", "user.name=t", "-c", "user.email=t@invalid", "commit", "-m", "t"]:
        subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True)
    client = start(SCALE.replace("rows=8", "rows=16"))
    compared = client.ask("tilewright/compare", uri, against="git:HEAD")["result"]["compare"]
    assert compared["agreement"]["outcome"] == "identical"
    assert {"name": "rows", "text": "16"} in compared["subject"]["values"]
    assert {"name": "rows", "text": "8"} in compared["baseline"]["values"]
    other = client.ask("tilewright/compare", uri, **{"with": {"gain": 2.0}})["result"]["compare"]
    assert other["agreement"]["outcome"] == "different"
    assert "save é.py first" in client.request("tilewright/compare", about(uri, against="upstream"))["error"]["message"]

    client.execute("compare", about(uri))
    client.pick("last commit")
    assert "HEAD" in client.shown_document()


def test_tune_sends_its_rows_and_applies_one_only_to_the_same_text(start, uri):
    client = start(SCALE)
    answer = client.ask("tilewright/tune", uri, ranges=["rows=4,16"], fresh=True)
    steps = [each["params"].get("progress", {}) for each in client.log if each.get("method") == "tilewright/job"]
    rows = {step["row"]["values"]["rows"]: step["row"] for step in steps if "row" in step}
    assert rows["4"]["status"] == rows["16"]["status"] == "ok"

    argument = {"job": answer["job"], "edits": rows["16"]["edits"]}
    asked = client.send_request("workspace/executeCommand", {"command": "tilewright.apply", "arguments": [argument]})
    [change] = client.answer("workspace/applyEdit", {"applied": True})["edit"]["documentChanges"]
    assert client.response(asked)["result"] is None
    assert change["textDocument"] == {"uri": uri, "version": 1}
    assert apply_edits(SCALE, change["edits"]) == SCALE.replace("rows=8", "rows=16")

    client.change(uri, "\n" + SCALE)
    assert "é.py has changed since tuning began" in client.execute("apply", argument)["error"]["message"]
    assert "tune again" in client.execute("apply", {**argument, "job": "another"})["error"]["message"]


def test_a_plain_editor_gets_the_table_and_an_offer_to_apply(start, uri):
    text = SCALE.replace("rows=8", "rows=1")
    client = start(text)
    assert client.execute("tune", about(uri, ranges=["rows=4,16"], fresh=True))["result"]["job"]
    table = client.shown_document()
    assert "winner" in table
    assert "steps" in table
    assert "rows=16" in table
    [title] = client.pick("Apply")
    [change] = client.answer("workspace/applyEdit", {"applied": True})["edit"]["documentChanges"]
    assert apply_edits(text, change["edits"]) == text.replace("rows=1", title.removeprefix("Apply "))
