"""The shapes that captured calls are stored in."""

import json
import random

import pytest

from pytest_isplay.calls.http.streams import packed, read_events, unpacked, written
from pytest_isplay.calls.messages.responses import read_reply
from pytest_isplay.calls.replies import ModelReply, ToolCall, Usage
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.limits import DEFAULT_LIMITS
from pytest_isplay.project.repeats import Shortener
from pytest_isplay.project.timeline import parse_timeline, timeline_text
from tests.support.harness import line

VALUES = [True, 1, None, "", "a/b~", "x" * 70, [], {}, [1], {"0": 1}, {"a": {"b": 2}}]


def read(observations):
    return parse_timeline(timeline_text(observations), "t.jsonl", "kind", DEFAULT_LIMITS).observations


def spelt(value):
    return json.dumps(value, sort_keys=True)


@pytest.mark.parametrize("seed", range(20))
def test_shortened_calls_are_read_whole(seed):
    chance, lines, histories = random.Random(seed), [], [[], []]
    for number in range(12):
        history = chance.choice(histories)
        history[chance.randint(0, len(history) + 3) :] = chance.choices(VALUES, k=2)
        args = chance.choice([{"messages": history[:], "tools": chance.choice(VALUES)}] * 5 + [{}, "text"])
        call = {"tool": "model", "args": args, "call_id": f"call-{number}"}
        lines += [line("tool.call", **call), line("tool.result", **call, status="ok")]
    assert spelt(read(map(Shortener().shortened, lines))) == spelt(lines)


@pytest.mark.parametrize("repeats", [("gone", True), ("a", {"m": 2}), ("a", {"other": True}), ("a", 3), ([], True)])
def test_a_repeat_of_what_isnt_there_is_an_error(repeats):
    first, second = (line("tool.call", tool="model", args={"m": [1]}, call_id=name) for name in "ab")
    with pytest.raises(InputError, match=r"t\.jsonl:2: this line repeats arguments of"):
        read([first, second | {"repeats": dict(zip(("call_id", "args"), repeats, strict=True))}])


def test_a_users_own_key_of_that_name_stays():
    assert read(lines := [line("alarm") | {"repeats": "daily"}]) == lines


@pytest.mark.parametrize("seed", range(20))
def test_packed_events_are_the_same_events(seed):
    chance = random.Random(seed)
    events = [{"event": "e", "data": {"a/b": chance.choice(VALUES)}} for _ in range(30)] + [{"text": "[DONE]"}] * 2
    text = b"".join(map(written, unpacked(packed(events)))).decode()
    assert spelt(read_events(": ping\r\n\r\n" + text + "data: {", as_json=True)) == spelt(events)


def delta(**call):
    return {
        "choices": [
            {"index": 0, "delta": {"tool_calls": [{"index": 0, **call}]}},
            {"index": 1, "delta": {"content": "no"}},
        ]
    }


PAY = [ToolCall("c", "pay", {"cents": 5})]
REPLIES = {
    "chat": (
        [delta(id="c", function={"name": "pay", "arguments": '{"ce'}), delta(function={"arguments": 'nts": 5}'}), None],
        ModelReply("", PAY),
    ),
    "responses": (
        [{"type": "response.output_text.delta", "delta": word} for word in ("cut ", "short")],
        ModelReply("cut short"),
    ),
    "anthropic": (
        [{"content": [{"type": "thinking"}], "usage": {"input_tokens": 1, "cache_read_input_tokens": 9}}],
        ModelReply(usage=Usage(10, 0)),
    ),
    "gemini": (
        [[{"candidates": [{"content": {"parts": [{"text": "hm", "thought": True}, {"text": "yes"}]}}]}]],
        ModelReply("yes"),
    ),
}


@pytest.mark.parametrize("api", REPLIES)
def test_a_reply_has_one_shape(api):
    parts, reply = REPLIES[api]
    assert read_reply(api, parts) == reply
    assert read_reply(api, [*VALUES, {"error": "no"}]).as_json() == {
        "text": "",
        "tool_calls": [],
        "usage": {"input_tokens": 0, "output_tokens": 0},
        "model": None,
    }
