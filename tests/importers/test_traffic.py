"""The conversation in a recording's calls of the model."""

import pytest

from pytest_isplay.calls.made import MadeCall
from pytest_isplay.importers.traffic import READ, with_conversation
from pytest_isplay.live.whatif import WhatIf
from pytest_isplay.model.limits import DEFAULT_LIMITS
from tests.support.harness import line

HI = {"role": "user", "content": "hi"}
CHAT_CALL = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "look", "arguments": '{"n": 1}'}}]}
ITEM = {"type": "function_call", "call_id": "c", "name": "look", "arguments": '{"n": 1}'}
USE = {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "look", "input": {"n": 1}}]}
GEMINI_HI = {"role": "user", "parts": [{"text": "hi"}]}
GEMINI_CALL = {"role": "model", "parts": [{"functionCall": {"name": "look", "args": {"n": 1}}}]}
SEEN = '{"note": "bent"}'
DIALECTS = {
    "chat": (
        {"messages": [HI]},
        {"choices": [{"message": CHAT_CALL}]},
        {"messages": [HI, CHAT_CALL, {"role": "tool", "tool_call_id": "c", "content": SEEN}]},
    ),
    "responses": (
        {"input": "hi"},
        {"output": [ITEM]},
        {"input": [HI, ITEM, {"type": "function_call_output", "call_id": "c", "output": SEEN}]},
    ),
    "a history that the provider keeps": (
        {"input": "hi"},
        {"output": [ITEM]},
        {"previous_response_id": "r", "input": [{"type": "function_call_output", "call_id": "id-1", "output": SEEN}]},
    ),
    "anthropic": (
        {"messages": [HI]},
        USE,
        {"messages": [HI, USE, HI | {"content": [{"type": "tool_result", "tool_use_id": "c", "content": SEEN}]}]},
    ),
    "gemini": (
        {"contents": [GEMINI_HI]},
        {"candidates": [{"content": GEMINI_CALL}]},
        {
            "contents": [
                GEMINI_HI,
                GEMINI_CALL,
                {"role": "user", "parts": [{"functionResponse": {"name": "look", "response": {"note": "bent"}}}]},
            ]
        },
    ),
}


def asked(number, request, body, text=""):
    call = {"tool": "model", "args": request, "call_id": f"call-{number}"}
    output = {"text": text, "tool_calls": [], "response": {"status_code": 200, "json": body}}
    return [line("tool.call", **call), line("tool.result", **call, status="ok", output=output)]


def read(*lines):
    told = (seen for _, seen in with_conversation(lines, "kind", DEFAULT_LIMITS) if READ in seen)
    return [(seen["kind"], seen["payload"].get("output", seen["payload"].get("text"))) for seen in told]


@pytest.mark.parametrize(("first", "reply", "second"), DIALECTS.values(), ids=DIALECTS)
def test_each_thing_is_read_once_and_a_result_can_be_changed(first, reply, second):
    def result_in(request):
        return read(*asked(1, first, reply), *asked(2, request, {}, "Done."))

    assert result_in(second) == [
        ("user.message", "hi"),
        ("tool.call", None),
        ("tool.result", {"note": "bent"}),
        ("assistant.message", "Done."),
    ]
    calls = [MadeCall("model", first, "ok", {"tool_calls": [{"id": "id-1", "name": "look"}]})]
    assert result_in(WhatIf("other", append="x").in_request(second, calls))[2][1] == {"note": "bent"}
    assert result_in(WhatIf("look", append="x").in_request(second, calls))[2][1] == {"note": "bent x"}
    assert result_in(WhatIf("look", output={"a": 1}).in_request(second, calls))[2][1] == {"a": 1}


def test_what_has_lines_of_its_own_isnt_read():
    first, reply, second = DIALECTS["chat"]
    own = line("tool.call", tool="look", args={"n": 1})
    lines = [line("user.message", text="hi"), *asked(1, first, reply), own, *asked(2, second, {}, "Done.")]
    assert read(*lines) == [("assistant.message", "Done.")]


def test_a_guardrail_repeats_no_turn_but_a_user_may():
    def prompted(prompt):
        return {"messages": [{"role": "system", "content": prompt}, HI]}

    lines = [*asked(1, prompted("Guard."), {}, "Safe."), *asked(2, prompted("Help."), {}, "Hello.")]
    assert [text for _, text in read(*lines)] == ["hi", "Safe.", "Hello."]
    assert [text for _, text in read(*lines, *asked(3, prompted("Help."), {}, "Again?"))][3:] == ["hi", "Again?"]
