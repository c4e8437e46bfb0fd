"""What capture makes of plain requests, through the real httpx and httpx2."""

import asyncio
import gzip
import json
import os
import re
import socket
import threading
import time
from datetime import UTC, date, datetime, timedelta, timezone

import pytest
import time_machine

import pytest_isplay as isplay
from tests.support.live import live

httpx = pytest.importorskip("httpx")
pytest.importorskip("httpcore")
SECRET = "sk-" + "proj-" + "Zx9Qw3Er7Ty1Ui5Op2As8Df4Gh6Jk0Lm" * 2
MODEL = "/v1/chat/completions"


@pytest.fixture
def site(site):
    with httpx.Client(base_url=site.url, verify=False, follow_redirects=True) as site.client:
        yield site


def both(site, agent):
    """The recording, and what the agent returned in it and in an exact replay that reached no server."""
    with isplay.record("run.jsonl", capture=["http"], overwrite=True) as recording:
        first = agent()
    site.seen.clear()
    with isplay.replay("run.jsonl") as run:
        second = agent()
    assert (run.comparability, site.seen) == ("exact", []), run.difference
    assert [(call.tool, call.status) for call in run.calls] == [(call.tool, call.status) for call in recording.calls]
    return recording, first, second


def events(*texts):
    chunks = ({"id": "c", "choices": [{"index": 0, "delta": {"content": text}}]} for text in texts)
    return [f"data: {json.dumps(chunk)}\n\n".encode() for chunk in chunks]


def chat(site, *messages):
    return site.client.post(MODEL, json={"model": "m", "messages": messages})


@pytest.mark.parametrize("name", ["httpx", "httpx2"])
def test_sync_and_async_requests_are_calls(site, name):
    library = pytest.importorskip(name)

    async def refund():
        async with library.AsyncClient(verify=False) as client:
            return (await client.post(f"{site.url}/v1/orders/A-17/refund", data={"cents": "5"})).json()

    def agent():
        return library.get(f"{site.url}/orders?page=2", verify=False).json(), asyncio.run(refund())

    run, first, second = both(site, agent)
    assert first == second == ({"ok": True}, {"ok": True})
    assert [(call.tool, call.args) for call in run.calls] == [
        ("GET 127.0.0.1/orders", {"url": "http://127.0.0.1/orders", "query": {"page": "2"}}),
        (
            "POST 127.0.0.1/v1/orders/*/refund",
            {"url": "http://127.0.0.1/v1/orders/A-17/refund", "body": {"cents": "5"}},
        ),
    ]


BODIES = [b'{"a":1.0,"b":"\xc3\xa9"}\n', b'{ "odd" :  1 }', b"[1e400]", b"9" * 30, b"plain", b"\xff\x00", b""]


def test_a_body_comes_back_byte_for_byte(site):
    site.replies += [*((200, {}, body) for body in BODIES), (404, {"content-encoding": "gzip"}, gzip.compress(b"no"))]
    run, first, second = both(site, lambda: [site.client.get("/").content for _ in range(len(BODIES) + 1)])
    assert first == second == [*BODIES, b"no"]
    assert (run.calls[0].output["json"], run.calls[-1].status) == ({"a": 1, "b": "é"}, "error")


def test_no_credential_is_stored_or_matched(site, box):
    words = [f"plain{name}word" for name in ("user", "pass", "header", "cookie", "query", "signed", "set")]
    moved = {"location": f"/next?X-Amz-Signature={words[5]}&q=1", "set-cookie": f"s={words[6]}"}
    site.replies += [(302, moved, b""), (401, {}, f"{words[1]} {words[2]} {words[3]} is wrong".encode())]

    def agent(suffix=""):
        url = site.url.replace("//", f"//{words[0]}:{words[1]}{suffix}@") + f"/?key={words[4]}{suffix}&keyword=mug"
        site.client.headers = {"x-api-key": words[2] + suffix}
        site.client.cookies.set("session", words[3])
        return site.client.get(url).status_code

    both(site, agent)
    assert [word for word in words if word in box.read("run.jsonl")] == []
    assert '"keyword": "mug"' in box.read("run.jsonl")
    with isplay.replay("run.jsonl"):
        assert agent("2") == 401


def test_a_stream_stays_a_stream(site):
    arrived, waits = threading.Event(), []
    first, second = events("a", "b")
    site.replies.append(
        (200, {"content-type": "text/event-stream"}, [first, lambda: waits.append(arrived.wait(5)), second])
    )

    def agent():
        with site.client.stream("POST", MODEL, json={"model": "m", "messages": []}) as response:
            return [(text, arrived.set()) for text in response.iter_lines()]

    run, recorded, replayed = both(site, agent)
    assert (waits, run.calls[0].output["text"], replayed) == ([True], "ab", recorded)


def test_a_secret_that_is_streamed_in_pieces_is_masked(site, box):
    pieces = [SECRET[at : at + 7] for at in range(0, len(SECRET), 7)]
    site.replies.append((200, {"content-type": "text/event-stream"}, events("Use ", *pieces, " now")))
    _, _, replayed = both(site, lambda: chat(site).text)
    assert [piece for piece in pieces[1:-1] if piece in box.read("run.jsonl")] == []
    assert "".join(re.findall(r'"content": "([^"]*)"', replayed)) == "Use [REDACTED:1] now"


def test_a_broken_connection_breaks_again(site):
    site.replies.append((200, {"content-length": "99"}, b"half"))

    def agent():
        with pytest.raises(httpx.RemoteProtocolError) as error:
            site.client.get("/")
        return str(error.value)

    _, first, second = both(site, agent)
    assert first == second


def test_a_client_that_retries_without_saying_so(site):
    def agent():
        return next((status for _ in range(3) if (status := chat(site).status_code) == 200), "gave up")

    site.replies += [(429, {}, b"{}")] * 2
    run, first, second = both(site, agent)
    assert (len(run.calls), first, second) == (1, 200, 200)
    site.replies += [(429, {}, b"{}")] * 3
    run, first, second = both(site, agent)
    assert (len(run.calls), first, second) == (3, "gave up", "gave up")


def test_a_repeated_post_is_two_calls(site):
    site.replies.append((503, {}, b""))
    run, _, statuses = both(site, lambda: [site.client.post("/refund").status_code for _ in range(2)])
    assert (len(run.calls), statuses) == (2, [503, 200])


def test_requests_inside_a_tool_and_traces_stay_hidden(site, caplog):
    fetch = isplay.tool(name="fetch")(lambda: site.client.get("/").json())
    run, _, _ = both(site, lambda: (fetch(), site.client.post("/v1/traces/ingest", json={"at": time.time()})))
    assert ([call.tool for call in run.calls], caplog.text) == (["fetch"], "")


def test_a_recording_without_capture_replays_as_before(site, box):
    with isplay.record("run.jsonl", capture=[]) as run:
        run.emit("said", site.client.get("/").json())
    box.write({"isplay.toml": f'capture = ["http"]\nnetwork = ["{site.address}"]'})
    with isplay.replay("run.jsonl") as run:
        run.emit("said", site.client.get("/").json())
    assert (run.comparability, len(site.seen)) == ("exact", 2)


def test_a_prompt_with_todays_date_holds(site, box):
    with (
        time_machine.travel(datetime(2020, 3, 1, 12, tzinfo=UTC).timestamp()),
        isplay.record("r.jsonl", capture=["http"]),
    ):
        chat(site, {"content": "2020-02-29"})
    late = datetime(2020, 2, 29, 23, tzinfo=timezone(timedelta(hours=-11, minutes=-30)))
    box.edit("r.jsonl", json.loads(box.read("r.jsonl").split("\n")[0])["captured"]["at"], late.isoformat())
    zone = os.environ.get("TZ")
    with isplay.replay("r.jsonl"):
        chat(site, {"content": str(date.today())})
    assert (date.today().year > 2020, os.environ.get("TZ")) == (True, zone)


@pytest.mark.parametrize("streamed", [False, True])
def test_history_is_stored_once(site, box, streamed):
    turns = [(f"question {n} " * 110, [f"answer{n} "] * 175) for n in range(30)]
    for _, words in turns:
        whole = json.dumps({"choices": [{"message": {"content": "".join(words)}}]}).encode()
        pieces = [f"{word[:-1]}{'.,'[at % 2]}" for at, word in enumerate(words)]
        site.replies.append(
            (200, {"content-type": "text/event-stream"}, events(*pieces)) if streamed else (200, {}, whole)
        )

    def agent():
        messages = [{"role": "system", "content": "Be brief."}]
        for question, words in turns:
            chat(site, *messages, asked := {"role": "user", "content": question})
            messages += [asked, {"role": "assistant", "content": "".join(words)}]
        return len(json.dumps(messages))

    assert both(site, agent)[1] > 85_000
    assert len(box.read("run.jsonl")) < 250_000
    assert box.read("run.jsonl").count("Be brief.") == 1


def test_record_again_runs_a_get_and_stubs_a_post(site, box):
    agent = f"""
        import httpx
        def handle(run):
            with httpx.Client(base_url="{site.url}", verify=False) as client:
                run.emit("said", [client.get("/orders/7").json(), client.post("/orders/7/refund").json()])
    """
    project = 'agent = "app:handle"\ncapture = ["http"]\n'
    box.write({"app.py": agent, "isplay.toml": project, "fixtures/a.jsonl": [{"kind": "start", "payload": {}}]})
    table = '[tools."POST 127.0.0.1/orders/*/refund"]'
    live(box, "record", exits=1, says=table)
    box.write({"isplay.toml": f"{project}{table}\nstub = {{id = 1}}"})
    live(box, "record", changes=["fixtures/a.jsonl"])
    assert [method for method, _, _ in site.seen] == ["GET", "GET"]
    assert '[{"ok": true}, {"id": 1}]' in box.read("fixtures/a.jsonl")
    box.pytest(passed=1)


def test_a_patch_of_the_summary_alone_is_refused(site, box):
    both(site, lambda: chat(site))
    patch = [{"op": "replace", "path": "/output/text", "value": "x"}]
    box.write({"run.branches.json": {"branches": [{"name": "b", "interventions": [{"head": 2, "patch": patch}]}]}})
    with pytest.raises(isplay.IsplayError, match="under /output/response"):
        isplay.replay("run.jsonl", "b")


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning")
def test_mcp_over_http_is_captured_once(box):
    mcp, uvicorn = pytest.importorskip("mcp"), pytest.importorskip("uvicorn")
    from mcp.server import MCPServer

    shop, paid = MCPServer("shop", log_level="ERROR"), []

    @shop.tool()
    def refund(cents: int) -> str:
        paid.append(cents)
        return "done"

    async def agent():
        async with mcp.Client(url) as client:
            return (await client.call_tool("refund", {"cents": 5})).content[0].text

    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        server = uvicorn.Server(uvicorn.Config(shop.streamable_http_app(), log_config=None))
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        try:
            with isplay.record("run.jsonl", capture=["http", "mcp"]) as run:
                assert asyncio.run(agent()) == "done"
        finally:
            server.should_exit = True
            thread.join()
    assert [call.tool for call in run.calls if not call.tool.startswith("mcp.")] == ["refund"]
    assert run.complaints == []
    with isplay.replay("run.jsonl") as run:
        assert asyncio.run(agent()) == "done"
    assert (run.comparability, paid) == ("exact", [5])
