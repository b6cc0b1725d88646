"""`tl-analyze mcp`, through the official client, and by hand for what that client never sends."""

import asyncio
import json
import subprocess
import sys

import pytest
from mcp import Client, MCPError, StdioServerParameters
from samples import MISSPELT, SCALE

REFERENCES = """\
import time

def halve(x):
    return x * 0.5

def wrong(x):
    return x

def stuck(x):
    time.sleep(600)
"""


@pytest.fixture
def talk(project, bin_dir, tool_env):
    """Runs an async function of a connected client."""
    project({"scale.py": SCALE, "references.py": REFERENCES})

    def run(conversation, *flags):
        env = {**tool_env, "TILEWRIGHT_PYTHON": sys.executable}
        server = StdioServerParameters(
            command=str(bin_dir / "tl-analyze"), args=["mcp", *flags], env=env, cwd=project.folder
        )

        async def session():
            async with Client(server) as client:
                return await conversation(client)

        return asyncio.run(session())

    return run


def text_of(result):
    return "\n".join(part.text for part in result.content)


def calls(talk, *requests, flags=()):
    async def conversation(client):
        return await asyncio.gather(*(client.call_tool(*request) for request in requests))

    return talk(conversation, *flags)


def test_the_gpu_is_opt_in(talk):
    async def conversation(client):
        tools = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
        return list(tools), tools["run"]["properties"]["on"]["enum"]

    assert talk(conversation) == (["check", "show", "ir", "explain", "run"], ["sim", "tile"])
    assert talk(conversation, "--allow-gpu") == (
        ["check", "show", "ir", "explain", "run", "profile", "compare"],
        ["sim", "tile", "gpu"],
    )

    async def launch(client):
        with pytest.raises(MCPError, match="without --allow-gpu"):
            await client.call_tool("profile", {"path": "scale.py"})
        return await client.call_tool("run", {"path": "scale.py", "on": "gpu"})

    refused = talk(launch)
    assert refused.is_error
    assert "--allow-gpu" in text_of(refused)


def test_each_tool_answers(talk):
    small = {"path": "scale.py", "values": {"M": 16, "dtype": "float32"}}
    results = calls(
        talk,
        ("check", {"paths": ["draft.py"], "text": MISSPELT, "no_ptxas": True}),
        ("check", {"paths": ["."], "no_ptxas": True, "format": "json"}),
        ("show", {**small, "no_ptxas": True, "target": "sm_80"}),
        ("ir", {**small, "pass": "cuda"}),
        ("explain", {"code": "out-of-bounds"}),
        ("run", {**small, "reference": "references.py:halve"}),
        ("run", {**small, "reference": "references.py:wrong", "on": "tile"}),
    )
    assert not any(result.is_error for result in results)
    draft, _, shown, cuda, page, right, wrong = map(text_of, results)
    assert "draft.py:13:55: error[undefined-name]" in draft
    assert json.loads(results[1].content[0].text)["files"][0]["kernels"][0]["status"] == "compiled"
    assert "M=16" in shown
    assert "sm_80" in shown
    assert "__global__" in cuda
    assert "out-of-bounds" in page
    assert right.endswith("exit 0: clean")
    assert wrong.endswith("exit 1: there are errors")


def test_a_wrong_call_is_told_what_to_mend(talk, project):
    results = calls(
        talk,
        ("show", {}),
        ("show", {"path": 3}),
        ("show", {"path": "scale.py", "colour": True}),
        ("show", {"path": "missing.py"}),
        ("check", {"paths": ["scale.py", "--update-baseline"]}),
    )
    assert all(result.is_error for result in results)
    wanted = [
        "`path` is required",
        "the type string",
        "no `colour`",
        "cannot read 'missing.py'",
        "cannot read './--update",
    ]
    assert all(words in text_of(result) for words, result in zip(wanted, results, strict=True))
    assert not (project.folder / "tilewright-baseline.json").exists()


def test_a_call_that_does_not_end_is_stopped(talk):
    [result] = calls(
        talk, ("run", {"path": "scale.py", "reference": "references.py:stuck"}), flags=["--time-limit", "1"]
    )
    assert result.is_error
    assert "stopped after 1 s" in text_of(result)


def test_bad_messages_and_a_cancelled_call_leave_the_server_working(project, bin_dir, tool_env):
    project({"scale.py": SCALE, "references.py": REFERENCES})
    stuck = {"name": "run", "arguments": {"path": "scale.py", "reference": "references.py:stuck"}}
    messages = [
        {"id": 1, "method": "tools/call", "params": stuck},
        {"method": "notifications/cancelled", "params": {"requestId": 1}},
        [],
        {"id": 2, "method": "dance"},
        {"id": "last", "method": "ping"},
    ]
    lines = "\r\n".join(["{not json", "[" * 100_000, *map(json.dumps, messages)])
    done = subprocess.run(
        [bin_dir / "tl-analyze", "mcp"],
        input=lines,
        cwd=project.folder,
        env=tool_env,
        capture_output=True,
        text=True,
        timeout=120,
    )
    replies = [(reply["id"], reply.get("error", {}).get("code")) for reply in map(json.loads, done.stdout.splitlines())]
    assert replies == [(None, -32700), (None, -32700), (None, -32600), (2, -32601), ("last", None)]
    assert done.returncode == 0
