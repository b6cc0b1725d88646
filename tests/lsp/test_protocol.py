"""The life cycle and the errors of LSP 3.17."""

import subprocess

import pytest
from lsp_client import PATIENCE, WHOLE_FILE, frame
from samples import SCALE


def test_a_whole_life(launch):
    client = launch("--stdio")
    capabilities = client.initialize()["capabilities"]
    assert capabilities["positionEncoding"] == "utf-16"
    assert capabilities["textDocumentSync"] == {"openClose": True, "change": 2}
    assert capabilities["inlayHintProvider"] is True
    assert client.request("initialize")["error"]["code"] == -32600
    assert client.request("shutdown")["result"] is None
    assert client.request("textDocument/inlayHint")["error"]["code"] == -32600
    client.notify("exit")
    assert client.process.wait(PATIENCE) == 0


def test_exit_without_shutdown_fails(client):
    client.notify("exit")
    assert client.process.wait(PATIENCE) == 1


def test_a_closed_pipe_ends_the_server(client):
    client.process.stdin.close()
    assert client.process.wait(PATIENCE) == 1


def test_before_initialize_requests_fail_and_notifications_are_dropped(launch, uri):
    client = launch()
    client.open(uri, SCALE)
    assert client.request("shutdown")["error"]["code"] == -32002
    client.initialize()
    assert client.hints(uri) is None


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (frame(b'{"jsonrpc": "2.0", "id": 1,'), -32700),
        (frame(b""), -32700),
        (frame(b'"\xff"'), -32700),
        (frame(b"[" * 100_000), -32700),
        (b"Content-Type: text\r\n\r\n{}", -32700),
        (b"Content-Length: -2\r\n\r\n{}", -32700),
        (frame(b"[]"), -32600),
        (frame({"method": 7}), -32600),
        (frame({"id": {}, "method": "shutdown"}), -32600),
    ],
    ids=["cut", "empty", "not-utf8", "deep", "no-length", "bad-length", "array", "bad-method", "bad-id"],
)
def test_a_malformed_message_is_refused_and_the_next_is_read(client, data, code):
    client.write(data)
    assert client.response(None)["error"]["code"] == code
    assert client.request("shutdown")["result"] is None


def test_unknown_methods_and_bad_parameters(client, uri):
    client.notify("$/unheardOf")
    client.notify("textDocument/didOpen", {"textDocument": 3})
    client.notify("textDocument/didChange", {"textDocument": {"uri": uri, "version": 2}, "contentChanges": []})
    client.write(frame({"id": 99, "result": None}))
    client.write(frame({"id": "x", "method": "$/unheardOf"}))
    assert client.response("x")["error"]["code"] == -32601
    assert client.request("textDocument/inlayHint", {"textDocument": {"uri": uri}})["error"]["code"] == -32602
    assert [message["id"] for message in client.log if "id" in message] == [1, "x", 2]


def test_a_message_may_arrive_a_byte_at_a_time(client):
    for byte in b"Content-Type: application/vscode-jsonrpc; charset=utf-8\r\n" + frame({"id": 7, "method": "shutdown"}):
        client.write(bytes([byte]))
    assert client.response(7)["result"] is None


def test_a_script_read_from_a_file_gets_every_answer(bin_dir, tool_env, tmp_path, uri):
    messages = [
        {"id": 1, "method": "initialize", "params": {"capabilities": {}}},
        {"method": "textDocument/didOpen", "params": {"textDocument": {"uri": uri, "version": 1, "text": SCALE}}},
        {"id": 2, "method": "textDocument/inlayHint", "params": {"textDocument": {"uri": uri}, "range": WHOLE_FILE}},
        {"id": 3, "method": "shutdown"},
        {"method": "exit"},
    ]
    (tmp_path / "script").write_bytes(b"".join(map(frame, messages)))
    with open(tmp_path / "script") as script:
        done = subprocess.run([bin_dir / "tl-lsp"], stdin=script, capture_output=True, env=tool_env, timeout=PATIENCE)
    assert done.returncode == 0
    assert done.stdout.index(b"4 KiB") < done.stdout.index(b'"id":3')


@pytest.mark.parametrize(("flag", "code", "says"), [("--version", 0, "tl-lsp 0."), ("--fast", 2, "see tl-lsp --help")])
def test_flags(bin_dir, flag, code, says):
    done = subprocess.run([bin_dir / "tl-lsp", flag], capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == code
    assert says in done.stdout + done.stderr
