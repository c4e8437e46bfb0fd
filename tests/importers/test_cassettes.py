"""What a cassette may hold that the scripted model never sends. tests/frameworks has vcrpy's own YAML."""

import gzip
import json
import struct
import zlib
from base64 import b64encode
from pathlib import Path

import pytest
import yaml

from tests.support.fake_secrets import fake_token, noise

GO = [{"role": "user", "content": "Go."}]


def interaction(path, sent, received, status=200, headers=()):
    """A list is a stream."""
    is_stream = isinstance(received, list)
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in received) if is_stream else json.dumps(received)
    own = {"Content-Type": ["text/event-stream" if is_stream else "application/json"]}
    request = {
        "method": "POST",
        "uri": f"https://model.example/v1/{path}",
        "body": json.dumps(sent),
        "headers": dict(headers),
    }
    return {"request": request, "response": {"status": {"code": status}, "headers": own, "body": {"string": body}}}


def chat(received, messages=GO, **options):
    return interaction("chat/completions", {"model": "m", "messages": messages}, received, **options)


def cassette(*interactions):
    return {"version": 1, "interactions": interactions}


def delta(index=0, **piece):
    return {"choices": [{"index": index, "delta": piece}]}


def test_a_secret_is_masked_though_it_is_streamed_in_pieces_or_only_known_from_a_header(imported):
    token, key = fake_token(), noise(16)
    pieces = [token[:3], token[3:12], token[12:], f" and {key}"]
    log = imported(
        cassette(chat([delta(content=piece) for piece in pieces], headers={"X-Api-Key": [key]})), "--model-calls"
    )
    assert log.run[-1] == ("assistant", "[REDACTED:1] and [REDACTED]")
    assert [piece for piece in (token[3:12], token[12:], key) if piece in Path(log.timelines[0]).read_text()] == []


def test_a_retried_request_is_one_call_and_a_last_failure_is_an_error(imported):
    done = {"choices": [{"message": {"role": "assistant", "content": "Done."}}]}
    again = [*GO, done["choices"][0]["message"], {"role": "user", "content": "More."}]
    log = imported(cassette(chat({}, status=429), chat(done), chat({}, again, status=400)), "--model-calls")
    assert [entry[0] for entry in log.run] == ["user", "asks", "model", "assistant", "user", "asks", "model"]
    assert [log.observed[0][at]["payload"]["status"] for at in (2, 6)] == ["ok", "error"]
    assert log.left_out == {"failed request that was retried": 1, "response with the status 400": 1}


def test_of_streamed_choices_the_one_that_the_agent_took_is_called(imported):
    calls = [{"index": 0, "id": f"c{n}", "function": {"name": "pay", "arguments": f'{{"n": {n}}}'}} for n in (0, 1)]
    history = [
        *GO,
        {"role": "assistant", "tool_calls": calls[1:]},
        {"role": "tool", "tool_call_id": "c1", "content": "ok"},
    ]
    first = chat([delta(n, tool_calls=[call]) for n, call in enumerate(calls)])
    log = imported(cassette(first, chat([delta(refusal="No.", reasoning_content="Hm.")], history)))
    assert log.run[1:] == [
        ("call", "pay", {"n": 1}, "c1"),
        ("result", "pay", {"n": 1}, "c1", "ok", "ok"),
        ("assistant", "No."),
    ]
    assert log.left_out == {"alternative reply": 1, "reasoning_content": 1}


def test_for_a_replay_it_holds_only_what_the_agents_code_is_given_and_does(imported):
    blocks = [
        {"type": "server_tool_use", "id": "s", "name": "search", "input": {}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": "found"},
        {"type": "text", "text": "Paying."},
        {"type": "tool_use", "id": "t", "name": "pay", "input": {}},
    ]
    events = [{"type": "content_block_start", "index": at, "content_block": block} for at, block in enumerate(blocks)]
    log = cassette(interaction("messages", {"model": "m", "system": "Obey.", "messages": GO}, events))
    assert [entry[0] for entry in imported(log).run] == ["system", "user", "call", "result", "assistant", "call"]
    kept = imported(log, "--model-calls")
    _, asked, _, aside, paid = kept.observed[0]
    assert (asked["captured"]["what"], asked["payload"]["args"]["system"]) == (["http"], "Obey.")
    assert (aside["emitted"], paid["payload"]["tool"]) == (False, "pay")
    assert kept.left_out == {"call of `search` that the agent's code doesn't make": 1}


def test_gemini(imported):
    asks, answers = (
        {"functionCall": {"name": "f", "args": {}}},
        {"functionResponse": {"name": "f", "response": {"n": 1}}},
    )
    contents = [{"parts": [{"text": "Go."}]}, {"role": "model", "parts": [asks]}, {"role": "user", "parts": [answers]}]
    chunks = [{"candidates": [{"content": {"parts": [part]}}]} for part in (asks, {"text": "Do"}, {"text": "ne."})]
    first = interaction("m:generateContent", {"contents": contents[:1]}, chunks[0])
    log = imported(cassette(first, interaction("m:streamGenerateContent", {"contents": contents}, chunks[1:])))
    call = ("f", {}, "call-2")
    assert log.run == [("user", "Go."), ("call", *call), ("result", *call, "ok", {"n": 1}), ("assistant", "Done.")]


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ({"interactions": [chat({})]}, "this cassette is cut off"),
        (cassette(chat({}), {"request": {}}), "interaction 2 of this cassette can't be read: it lacks a request"),
        (
            cassette(interaction("orders", {}, {})),
            "no call of a model that can be read\n  left out: POST model.example/v1/orders (1)",
        ),
    ],
)
def test_a_refusal_names_the_cause(isplay, log, message):
    Path("log.json").write_text(json.dumps(log))
    result = isplay("import", "log.json", "-o", "out")
    assert (result.exit_code, Path("out").exists()) == (1, False)
    assert message in result.stderr


DONE = [("user", "Go."), ("assistant", "Done.")]
COMPLETION = {"choices": [{"message": {"role": "assistant", "content": "Done."}}]}


def test_langchains_two_lists_are_read_though_addresses_and_headers_are_hidden(imported, isplay):
    pairs = [
        interaction("embeddings", {"model": "m", "input": "a"}, {}),
        chat([delta(content="Do"), delta(content="ne.")]),
    ]
    lists = {
        "requests": [each["request"] | {"uri": "**REDACTED**"} for each in pairs],
        "responses": [each["response"] | {"headers": {"Content-Type": "**REDACTED**"}} for each in pairs],
    }
    log = imported(gzip.compress(yaml.safe_dump(lists).encode()))
    assert (log.run, log.left_out) == (DONE, {"request to an API that isn't known": 1})
    Path("cut.yaml").write_text(yaml.safe_dump(lists | {"responses": lists["responses"][:1]}))
    assert "this cassette is cut off" in isplay("import", "cut.yaml", "-o", "new").stderr


def framed(event):
    """As Amazon's event stream has it."""
    payload = json.dumps(event).encode()
    sizes = struct.pack(">II", len(payload) + 16, 0)
    frame = sizes + zlib.crc32(sizes).to_bytes(4) + payload
    return frame + zlib.crc32(frame).to_bytes(4)


@pytest.mark.parametrize("path", ["converse-stream", "invoke-with-response-stream"])
def test_bedrocks_stream(imported, path):
    events = [
        ("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": "Done."}}),
        ("contentBlockStart", {"contentBlockIndex": 1, "start": {"toolUse": {"toolUseId": "c", "name": "f"}}}),
        ("contentBlockDelta", {"contentBlockIndex": 1, "delta": {"toolUse": {"input": '{"n": 1}'}}}),
    ]
    sent = {"messages": [{"role": "user", "content": [{"guardContent": {"text": {"text": "Go."}}}]}]}
    asked = interaction(f"model/m/{path}", sent, {})
    stream = (event if path == "converse-stream" else {name: event} for name, event in events)
    asked["response"]["body"]["string"] = b"".join(map(framed, stream))
    log = imported(yaml.safe_dump({"interactions": [asked], "version": 1}).encode())
    assert (log.run, log.left_out) == ([*DONE, ("call", "f", {"n": 1}, "c")], {})


def har(content):
    sent = {"text": json.dumps({"model": "m", "messages": GO})}
    request = {"method": "POST", "url": "https://model.example/v1/chat/completions", "postData": sent}
    entry = {"startedDateTime": "2030-01-31T09:00:00Z", "request": request}
    return {"log": {"entries": [entry | {"response": {"status": 200, "content": content}}, entry]}}


ZIPPED = gzip.compress(json.dumps(COMPLETION).encode())
CHUNKS = ZIPPED[:10], ZIPPED[10:]


@pytest.mark.parametrize(
    "content",
    [
        {"text": json.dumps(COMPLETION)},
        {"encoding": "base64", "text": json.dumps([b64encode(chunk).decode() for chunk in CHUNKS])},
        {"_isBinary": True, "text": json.dumps([chunk.hex() for chunk in CHUNKS])},
    ],
    ids=["text", "base64", "hex"],
)
def test_a_har_of_model_calls(imported, content):
    log = imported(har(content))
    assert (log.formats, log.run, log.left_out) == (["har"], DONE, {"unanswered request": 1})


def test_a_har_of_model_calls_is_no_web_timeline_in_a_project_with_an_application(imported):
    Path("isplay.toml").write_text('app = "shop:app"')
    Path("calls.har").write_text(json.dumps(har({"text": json.dumps(COMPLETION)})))
    assert imported(Path("calls.har")).run == DONE
