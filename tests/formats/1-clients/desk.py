import asyncio
import io
import os
import sys

import httpx
import mcp

URL = os.environ.get("DESK_URL", "http://127.0.0.1")
HELLO = [{"role": "user", "content": "hi"}]


def connect(name):
    server = mcp.StdioServerParameters(command=sys.executable, args=["server.py", name])
    return mcp.stdio_client(server, sys.__stderr__)


async def post(names_its_clients):
    async def hear(done, total, message):
        heard.append(done)

    heard = []
    async with (
        connect("staff") as one,
        mcp.ClientSession(*one) as staff,
        connect("public") as other,
        mcp.ClientSession(*other) as public,
    ):
        await staff.initialize()
        await public.initialize()
        await staff.call_tool("post", {"text": "hi"}, progress_callback=hear if names_its_clients else None)
    return heard


def handle(run):
    names_its_clients = run.inputs[0]["payload"]["names_its_clients"]
    with httpx.Client(base_url=URL, trust_env=False, verify=False) as client:
        token = client.post("/token", data={"grant_type": "client_credentials"})
        client.put("/bill", params={"project_key": "WEB"}, content=io.BytesIO(b"12 EUR"))
        client.post("/form", data={"to": "ada"}, files={"bill": ("a.txt", b"12")})
        client.post("/v1/messages/count_tokens", json={"model": "m", "messages": HELLO})
        reply = client.post("/api/chat", json={"model": "m", "messages": HELLO})
        events = client.get("/events")
    said = {"reply": reply.json()["message"]["content"], "progress": asyncio.run(post(names_its_clients))}
    if names_its_clients:
        said |= {"page": events.headers["x-page"], "lang": events.cookies["lang"], "events": events.text}
        said["parts of the token"] = token.json()["access_token"].count(".") + 1
    run.emit("said", said)
