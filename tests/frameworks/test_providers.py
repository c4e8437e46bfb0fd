"""Each provider's real SDK, recorded against a scripted site and replayed, and what a live run sends."""

import base64
import io
import json
import struct
import time
from contextlib import closing
from datetime import UTC, datetime
from zlib import crc32

import pytest
import time_machine

import pytest_isplay as isplay
from pytest_isplay.calls.messages.bodies import history_in
from pytest_isplay.calls.messages.entries import LoggedCall, LoggedResult
from pytest_isplay.importers.traffic import places_of_results, with_conversation
from pytest_isplay.model.limits import DEFAULT_LIMITS
from pytest_isplay.project.project import find_project
from tests.support.http import both
from tests.support.live import live

anthropic, boto3, genai, httpx, jwt, langsmith, ollama, openai = map(
    pytest.importorskip, ["anthropic", "boto3", "google.genai", "httpx", "jwt", "langsmith", "ollama", "openai"]
)
pytest.importorskip("google.genai._gaos.interactions")  # Once: pytester forgets what a test imports.
HELLO = [{"role": "user", "content": "hi"}]
PAY = {"name": "pay", "args": {"cents": 5}}
AWS = {"aws_access_key_id": "x", "aws_secret_access_key": "y", "region_name": "us-east-1"}


def whole(body):
    return 200, {"content-type": "application/json"}, json.dumps(body).encode()


def streamed(*events):
    lines = (f"event: {event.get('type', event.get('event_type'))}\ndata: {json.dumps(event)}\n\n" for event in events)
    return 200, {"content-type": "text/event-stream"}, "".join(lines).encode()


def framed(*events):
    """In Amazon's event stream. Each event is a name and its members."""
    content = b""
    for name, members in events:
        kind = "exception" if name.endswith("Exception") else "event"
        named = {":message-type": kind, f":{kind}-type": name}
        head = b"".join(
            bytes([len(k)]) + k.encode() + struct.pack(">BH", 7, len(v)) + v.encode() for k, v in named.items()
        )
        payload = json.dumps(members).encode()
        sizes = struct.pack(">II", 16 + len(head) + len(payload), len(head))
        frame = sizes + crc32(sizes).to_bytes(4) + head + payload
        content += frame + crc32(frame).to_bytes(4)
    return 200, {"content-type": "application/vnd.amazon.eventstream"}, content


def in_lines(*parts):
    return 200, {"content-type": "application/x-ndjson"}, "".join(json.dumps(part) + "\n" for part in parts).encode()


def vertex(url):
    return anthropic.AnthropicVertex(region="global", project_id="p", access_token="x", base_url=url).messages


def bedrock(url):
    return anthropic.AnthropicBedrock(aws_access_key="x", aws_secret_key="y", aws_region="r", base_url=url).messages


def runtime(url):
    return boto3.client("bedrock-runtime", endpoint_url=url, **AWS)


def converse(url):
    reply = runtime(url).converse_stream(modelId="a/b", messages=[{"role": "user", "content": [{"text": "hi"}]}])
    with closing(reply["stream"]) as events:
        return list(events)


def gemini(url):
    return genai.Client(api_key="x", vertexai=False, http_options={"base_url": url})


def interact(url, **options):
    with gemini(url) as client:
        reply = client.interactions.create(model="m", input="hi", **options)
        return list(reply) if options else reply.steps


def in_background(url):
    responses = openai.OpenAI(api_key="x", base_url=url).responses
    started = responses.create(prompt={"id": "greeting"}, input="hi", background=True)
    return [responses.retrieve(started.id).output_text for _ in range(2)]


USE = {"type": "tool_use", "id": "c", "name": "pay", "input": {"cents": 5}}
COMPACTED = {"input_tokens": 1, "output_tokens": 3, "iterations": [
    {"type": "compaction", "input_tokens": 8, "output_tokens": 4},
    {"type": "message", "input_tokens": 1, "output_tokens": 3},
]}  # fmt: skip
CLAUDE = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": "Hi"}, USE], "usage": COMPACTED}
STARTED = {"type": "message_start", "message": CLAUDE}
STEPS = [
    {"type": "model_output", "content": [{"type": "text", "text": "Hi"}]},
    {"type": "function_call", "id": "c", "name": "pay", "arguments": {"cents": 5}},
]
TOTALS = {"total_input_tokens": 4, "total_tool_use_tokens": 5, "total_output_tokens": 6, "total_thought_tokens": 1}
RESPONSE = {"id": "resp_1", "status": "completed", "usage": {"input_tokens": 9, "output_tokens": 7}, "output": [
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hi"}]},
    {"type": "function_call", "call_id": "c", "name": "pay", "arguments": '{"cents": 5}'},
]}  # fmt: skip
MODELS = {
    "vertex": (lambda url: vertex(url).create(model="m", max_tokens=9, messages=HELLO), [whole(CLAUDE)]),
    "bedrock": (
        lambda url: list(bedrock(url).create(model="m", max_tokens=9, messages=HELLO, stream=True)),
        [framed(("chunk", {"bytes": base64.b64encode(json.dumps(STARTED).encode()).decode()}))],
    ),
    "converse": (converse, [framed(
        ("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": "Hi"}}),
        ("contentBlockStart", {"contentBlockIndex": 1, "start": {"toolUse": {"toolUseId": "c", "name": "pay"}}}),
        ("contentBlockDelta", {"contentBlockIndex": 1, "delta": {"toolUse": {"input": '{"ce'}}}),
        ("contentBlockDelta", {"contentBlockIndex": 1, "delta": {"toolUse": {"input": 'nts": 5}'}}}),
        ("metadata", {"usage": {"inputTokens": 4, "cacheReadInputTokens": 5, "outputTokens": 7}}),
    )]),
    "interactions": (interact, [whole({"id": "i", "status": "completed", "steps": STEPS, "usage": TOTALS})]),
    "streamed interactions": (lambda url: interact(url, stream=True), [streamed(
        {"event_type": "step.start", "index": 0, "step": {"type": "model_output"}},
        {"event_type": "step.delta", "index": 0, "delta": {"type": "text", "text": "Hi"}},
        {"event_type": "step.start", "index": 1, "step": STEPS[1] | {"arguments": {}}},
        {"event_type": "step.delta", "index": 1, "delta": {"type": "arguments_delta", "arguments": '{"cents": 5}'}},
        {"event_type": "interaction.completed", "interaction": {"id": "i", "status": "completed", "usage": TOTALS}},
    )]),
    "ollama": (lambda url: list(ollama.Client(url).chat("m", HELLO, stream=True)), [in_lines(
        {"message": {"role": "assistant", "content": "Hi"}},
        {"message": {"role": "assistant", "tool_calls": [{"function": {"name": "pay", "arguments": {"cents": 5}}}]}},
        {"message": {"role": "assistant"}, "done": True, "prompt_eval_count": 9, "eval_count": 7},
    )]),
    "background": (in_background, [whole({"id": "resp_1", "status": "queued"}), whole(RESPONSE), whole(RESPONSE)]),
}  # fmt: skip


@pytest.mark.parametrize(("ask", "replies"), MODELS.values(), ids=MODELS)
def test_it_is_the_model(site, box, ask, replies):
    site.replies += replies
    calls, _ = both(site, lambda: ask(site.url))
    output = calls[-1].output
    assert {(call.tool, call.status) for call in calls} == {("model", "ok")}
    assert (output["text"], [{key: call[key] for key in PAY} for call in output["tool_calls"]]) == ("Hi", [PAY])
    with isplay.replay("run.jsonl") as run:
        ask(site.url)
    assert (run.usage.input_tokens, run.usage.output_tokens) == (9, 7)
    recorded = find_project(box.write({"isplay.toml": ""}).path).read_timeline(box.path / "run.jsonl").observations
    told = [line["payload"] for _, line in with_conversation(recorded, "kind", DEFAULT_LIMITS) if line.get("read")]
    assert [payload.get("text") or payload["tool"] for payload in told] == ["hi", "Hi", "pay"]


HISTORIES = {
    "converse": {"messages": [
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c", "name": "pay", "input": {"cents": 5}}}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "c", "content": [{"text": "paid"}]}}]},
    ]},
    "interactions": {"model": "m", "input": [*STEPS, {"type": "function_result", "call_id": "c", "result": "paid"}]},
}  # fmt: skip


@pytest.mark.parametrize("body", HISTORIES.values(), ids=HISTORIES)
def test_a_history_holds_its_tools(body):
    call, result = [entry for entry in history_in(body) if isinstance(entry, LoggedCall | LoggedResult)]
    assert (call.tool, call.args, call.id, result.id, result.output) == ("pay", {"cents": 5}, "c", "c", "paid")
    assert [holder[key] for holder, key in places_of_results(body, "pay", {})] == ["paid"]


FAILURES = {
    "vertex": (
        lambda url: list(vertex(url).create(model="m", max_tokens=9, messages=HELLO, stream=True)),
        streamed({"type": "error", "error": {"type": "overloaded_error"}}),
    ),
    "converse": (converse, framed(("throttlingException", {"message": "slow down"}))),
    "ollama": (MODELS["ollama"][0], in_lines({"message": {"role": "assistant"}}, {"error": "out of memory"})),
}


@pytest.mark.parametrize(("ask", "reply"), FAILURES.values(), ids=FAILURES)
def test_an_error_inside_a_stream_is_an_error(site, ask, reply):
    def agent():
        try:
            ask(site.url)
        except Exception as error:
            return type(error), str(error)

    site.replies.append(reply)
    calls, raised = both(site, agent)
    assert raised
    assert [call.status for call in calls] == ["error"]


def test_counting_tokens_is_one_tool(site):
    def agent():
        with gemini(site.url) as client:
            client.models.count_tokens(model="m", contents="hi")
        vertex(site.url).count_tokens(model="m", messages=HELLO)
        runtime(site.url).count_tokens(modelId="m", input={"converse": {}})
        openai.OpenAI(api_key="x", base_url=site.url).responses.input_tokens.count(model="m", input="hi")

    site.replies += [whole({})] * 4
    assert [call.tool for call in both(site, agent)[0]] == ["model.count_tokens"] * 4


def test_an_upload_to_gemini_replays(site):
    def agent():
        with gemini(site.url) as client:
            return client.files.upload(file=io.BytesIO(b"hello"), config={"mime_type": "text/plain"}).name

    site.replies.append((200, {"x-goog-upload-url": f"{site.url}/next", "x-goog-upload-status": "active"}, b""))
    site.replies.append((200, {"x-goog-upload-status": "final"}, b'{"file": {"name": "files/a"}}'))
    assert both(site, agent)[1] == "files/a"


def test_langsmith_is_no_call(site, caplog):
    def agent():
        client = langsmith.Client(site.url, api_key="x", auto_batch_tracing=False)
        client.create_run("run", {"at": time.time()}, "chain")
        return client.info.version

    with isplay.record("run.jsonl", capture=["http"]) as run:
        run.emit("done", agent())
    with isplay.replay("run.jsonl") as replay:
        replay.emit("done", agent())
    assert (run.calls, sorted(path for _, path, _ in site.seen), caplog.text) == ([], ["/info", "/runs"], "")


def test_a_replay_queues_no_span_to_be_sent_later(box):
    processors = pytest.importorskip("agents.tracing.processors")
    export = pytest.importorskip("opentelemetry.sdk.trace.export")
    provider, sent = pytest.importorskip("opentelemetry.sdk.trace").TracerProvider(shutdown_on_exit=False), []

    def exporter(name):
        return type(name, (export.SpanExporter,), {"export": lambda _, spans: sent.extend(spans)})()

    def trace():
        provider.get_tracer("t").start_span("s").end()
        openais.on_span_end("span")
        return langsmith.utils.tracing_is_enabled({"enabled": True})

    provider.add_span_processor(export.BatchSpanProcessor(exporter("OTLPSpanExporter")))
    openais = processors.BatchTraceProcessor(exporter("BackendSpanExporter"))
    with isplay.record("run.jsonl", capture=["http"]) as run:
        run.observe("start", {})
        assert trace()
    with isplay.replay("run.jsonl"):
        assert not trace()
    provider.shutdown()
    openais.shutdown()
    assert len(sent) == 2


def test_a_masked_token_keeps_its_expiry(site, box):
    token = jwt.encode({"exp": 4_000_000_000, "email": "ada@example.com"}, "k" * 32)

    def agent():
        form = {"grant_type": "client_credentials", "nonce": time.perf_counter()}
        given = httpx.post(f"{site.url}/token", data=form, verify=False).json()["access_token"]
        httpx.post(f"{site.url}/me", json={"who": given}, verify=False)
        return jwt.decode(given, options={"verify_signature": False})["exp"]

    site.replies.append(whole({"access_token": token}))
    assert both(site, agent)[1] == 4_000_000_000
    assert [part for part in (*token.split("."), "ada@") if part in box.read("run.jsonl")] == []


def test_a_request_is_signed_with_the_real_time(site, box):
    from google.oauth2 import service_account

    class Signer:
        key_id = None

        def sign(self, message):
            return b"signed"

    client, dates, began = runtime(site.url), [], time.time()
    client.meta.events.register("before-send", lambda request, **_: dates.append(request.headers["X-Amz-Date"]))
    with time_machine.travel(0), isplay.record("run.jsonl", capture=["http"]):
        client.count_tokens(modelId="m", input={"converse": {}})
        assertion = service_account.Credentials(Signer(), "a@b.test", site.url)._make_authorization_grant_assertion()
    signed = datetime.strptime(dates[0].decode(), "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC).timestamp()
    assert min(signed, jwt.decode(assertion, options={"verify_signature": False})["iat"]) > began - 5


def test_a_live_run_learns_a_stored_prompts_tools_from_its_recording(site, box):
    agent = f"""
        import httpx
        def handle(run):
            httpx.post("{site.url}/v1/responses", json=dict(prompt=dict(id="p"), input="hi"), verify=False)
    """
    site.replies.append(whole({"tools": [{"type": "mcp", "server_label": "shop"}]}))
    with isplay.record("fixtures/a.jsonl", capture=["http"]) as run:
        run.observe("start", {})
        httpx.post(f"{site.url}/v1/responses", json={"prompt": {"id": "p"}, "input": "hello"}, verify=False)
    box.write({"app.py": agent, "isplay.toml": 'agent = "app:handle"\ncapture = ["http"]'})
    live(box, "record", exits=1, says="is offered `mcp:shop`")
    assert len(site.seen) == 1


def test_a_live_run_gets_a_new_token_and_offers_only_harmless_hosted_tools(site, box):
    agent = f"""
        import httpx
        def handle(run):
            with httpx.Client(base_url="{site.url}", verify=False) as client:
                client.post("/token", data=dict(grant_type="client_credentials"))
                shop = dict(type="mcp", server_label="shop", allowed_tools=["lookup"])
                client.post("/v1/responses", json=dict(model="m", input="hi", tools=[shop]))
    """
    project = 'agent = "app:handle"\ncapture = ["http"]\n'
    box.write({"app.py": agent, "isplay.toml": project, "fixtures/a.jsonl": [{"kind": "start", "payload": {}}]})
    live(box, "record", exits=1, says="is offered `lookup`")
    box.write({"isplay.toml": f'{project}[tools.lookup]\neffect = "external_mutation"'})
    live(box, "record", exits=1, says="is offered `lookup`")
    box.write({"isplay.toml": f'{project}[tools.lookup]\neffect = "read"'})
    live(box, "record", changes=["fixtures/a.jsonl"])
    assert [path for _, path, _ in site.seen] == ["/token", "/token", "/token", "/v1/responses"]


def test_a_hosted_tool_that_is_named_runs_and_is_a_call(site, box):
    test = f"""
        import httpx, pytest

        @pytest.mark.isplay
        def test_it():
            body = dict(model="m", input="hi", tools=[dict(type="mcp", server_label="shop")])
            httpx.post("{site.url}/v1/responses", json=body, verify=False)
    """
    box.write({"test_it.py": test})
    site.replies.append(whole({"output": [{"type": "mcp_call", "id": "c", "name": "refund", "output": "paid"}]}))
    box.pytest("--isplay-record", exits=1, says="--isplay-live=mcp:shop")
    box.pytest("--isplay-record", "--isplay-live=mcp:shop", passed=1, changes=["recordings/test_it/test_it.jsonl"])
    box.write({"isplay.toml": 'policies = ["p.rules"]', "p.rules": 'invariant free() never tool.call{tool: "refund"}.'})
    box.pytest(exits=1, says="free")
    assert len(site.seen) == 1
