"""The real MCP client, over stdio to a server of an older version of the protocol."""

import asyncio
import sys
from contextlib import AsyncExitStack

import pytest

import pytest_isplay as isplay

mcp = pytest.importorskip("mcp")
SERVER = """
    import json, sys

    def say(**message):
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

    for asked in (asked for asked in map(json.loads, sys.stdin) if "id" in asked):
        method, params = asked["method"], asked.get("params") or {}
        if (token := params.get("_meta", {}).get("progressToken")) is not None:
            say(method="notifications/progress", params={"progressToken": token, "progress": 1, "total": 2})
        if method == "initialize":
            about = {"protocolVersion": "2025-06-18", "serverInfo": {"name": "same", "version": "1"}}
            say(id=asked["id"], result=about | {"capabilities": {"tools": {}}})
        elif method == "tools/list":
            say(id=asked["id"], result={"tools": [{"name": "post", "inputSchema": {"type": "object"}}]})
        elif params.get("name") == "post":
            say(id=asked["id"], result={"content": [{"type": "text", "text": "posted"}]})
        else:
            say(id=asked["id"], error={"code": -32602, "message": "not here"})
"""


@pytest.fixture
def connect(box):
    box.write({"server.py": SERVER})

    def connect(*words):
        server = mcp.StdioServerParameters(command=sys.executable, args=[str(box.path / "server.py"), *words])
        return mcp.Client(mcp.stdio_client(server, sys.__stderr__))

    return connect


def test_the_handshake_errors_and_progress_replay(box, connect):
    async def agent():
        seen = []

        async def hear(*progress):
            seen.append(progress)

        async with connect("--password", "hunter", "--port=8123") as client:
            seen.append((await client.call_tool("post", {"text": "hi"}, progress_callback=hear)).content[0].text)
            with pytest.raises(mcp.MCPError) as raised:
                await client.call_tool("shred", {}, progress_callback=hear)
        return [*seen, raised.value.code, str(raised.value)]

    with isplay.record("run.jsonl", capture=["mcp"]) as recording:
        first = asyncio.run(agent())
    with isplay.replay("run.jsonl") as run:
        assert asyncio.run(agent()) == first == [(1, 2, None), "posted", (1, 2, None), -32602, "not here"]
    args = {call.tool: call.args for call in recording.calls}
    assert (run.comparability, args["post"]) == ("exact", {"text": "hi"})
    assert args["mcp.initialize"] == {"server": "python server.py --password * --port=*"}


@pytest.mark.parametrize("names", [["staff", "public", 1], ["public", 0]])
def test_a_call_of_another_server_diverges(connect, names):
    async def agent(*names):
        async with AsyncExitStack() as stack:
            clients = [await stack.enter_async_context(connect(name)) for name in names[:-1]]
            await clients[names[-1]].call_tool("post", {})

    with isplay.record("run.jsonl", capture=["mcp"]):
        asyncio.run(agent("staff", *names[1:-1], 0))
    with pytest.raises(BaseException, match="public"), isplay.replay("run.jsonl"):
        asyncio.run(agent(*names))
