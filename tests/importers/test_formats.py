"""Each format of messages, in the shapes that its documentation allows."""

import json

import pytest

IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def text(words, kind="text"):
    return {"type": kind, "text": words}


def asks(tool, arguments, call_id):
    call = {"id": call_id, "type": "function", "function": {"name": tool, "arguments": arguments}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def answers(content, call_id):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def test_chat(imported):
    log = imported(
        [
            {"role": "developer", "content": "Be brief."},
            {"role": "user", "content": [text("Where is"), IMAGE, text("this?")]},
            asks("locate", '{"zoom": 2.0}', "a") | {"content": "Looking.", "reasoning_content": "Hm."},
            answers([text('{"city": "Oslo"}')], "a"),
            {
                "role": "assistant",
                "tool_calls": [{"id": "b", "type": "custom", "custom": {"name": "py", "input": "1"}}],
            },
            answers("1", "b"),
            answers("late", "nobody"),
            {"role": "assistant", "content": ""},
            {"role": "assistant", "content": None, "refusal": "No."},
            {"role": "assistant", "content": [{"type": "refusal", "refusal": "Still no."}]},
            {"role": "critic", "content": "Rude."},
            7,
        ]
    )
    assert log.run == [
        ("system", "Be brief."),
        ("user", "Where is\nthis?"),
        ("assistant", "Looking."),
        ("call", "locate", {"zoom": 2}, "a"),
        ("result", "locate", {"zoom": 2}, "a", "ok", {"city": "Oslo"}),
        ("call", "py", "1", "b"),
        ("result", "py", "1", "b", "ok", "1"),
        ("assistant", "No."),
        ("assistant", "Still no."),
    ]
    assert log.formats == ["openai-chat"]
    omitted = ["image_url", "reasoning_content", "result without a call", "message with the role `critic`"]
    assert log.left_out == dict.fromkeys([*omitted, "unknown item"], 1)


def test_legacy_function_calls_pair_by_name(imported):
    calls = [{"role": "assistant", "function_call": {"name": name, "arguments": ""}} for name in "fg"]
    log = imported([*calls, {"role": "function", "name": "g", "content": "done"}])
    assert log.run == [
        ("call", "f", {}, "call-1"),
        ("call", "g", {}, "call-2"),
        ("result", "g", {}, "call-2", "ok", "done"),
    ]


def test_a_result_belongs_to_the_oldest_unanswered_call_with_its_id(imported):
    log = imported([asks("f", "{}", "x"), asks("g", "{}", "x"), *(answers(word, "x") for word in "123")])
    assert log.run[2:] == [("result", "f", {}, "x", "ok", "1"), ("result", "g", {}, "x-2", "ok", "2")]
    assert log.left_out == {"result without a call": 1}


@pytest.mark.parametrize(
    "value",
    ['{"a": 1', '{"a": NaN}', f"[{2**70}]", "[1e999]", '{"a": 1, "a": 2}', '["\\ud83d"]', "[" * 199 + "]" * 199],
    ids=range(7),
)
def test_json_that_a_timeline_cannot_hold_stays_text(imported, value):
    assert imported([asks("f", value, "x"), answers(value, "x")]).run[1] == ("result", "f", value, "x", "ok", value)


def test_numbers_that_a_timeline_cannot_hold_become_text(imported):
    args = {"big": 2**70, "score": float("nan"), "fits": 2**63 - 1, "large": 1e300}
    (call,) = imported([asks("f", args, "x")]).run
    assert call[2] == args | {"big": str(2**70), "score": "NaN"}


def test_half_an_emoji_is_replaced_and_counted(imported):
    log = imported([{"role": "user", "content": "cut \ud83d"}])
    assert (log.run, log.left_out) == ([("user", "cut \ufffd")], {"half of a surrogate pair": 1})


REQUEST = {"messages": [{"role": "user", "content": "Hi"}]}
REPLY = {"role": "assistant", "content": "Hello"}


@pytest.mark.parametrize(
    ("log", "options"),
    [
        (REQUEST | {"choices": [{"message": REPLY}]}, []),
        (REQUEST | {"response": REPLY}, []),
        ({"request": REQUEST, "response": {"choices": [{"message": REPLY}]}}, ["--messages", "request.messages"]),
        ({"a.b": json.dumps([*REQUEST["messages"], REPLY])}, ["--messages", "a.b"]),
        ({"input": "Hi", "output": [REPLY]}, []),
        ({"input": REQUEST["messages"], "output": [REPLY]}, ["--messages", "input"]),
        ({"output": [*REQUEST["messages"], REPLY]}, ["--messages", "output"]),
    ],
)
def test_where_a_run_keeps_its_request_and_reply(imported, log, options):
    assert imported(log, *options).runs == [[("user", "Hi"), ("assistant", "Hello")]]


def test_responses(imported):
    items = [
        {"role": "user", "content": [text("Go.", "input_text"), {"type": "input_image", "file_id": "f"}]},
        {"type": "reasoning", "id": "rs", "summary": []},
        {"type": "function_call", "id": "fc", "call_id": "a", "name": "f", "arguments": '{"n": 1}'},
        {"type": "function_call_output", "call_id": "a", "output": [text("[1]", "input_text")]},
        {"type": "custom_tool_call", "call_id": "b", "name": "sql", "input": "{}"},
        {"type": "custom_tool_call_output", "call_id": "b", "output": "none"},
        {"type": "mcp_call", "id": "c", "name": "roll", "arguments": "{}", "error": "down", "output": None},
        {"type": "web_search_call", "id": "d", "status": "completed", "action": {"query": "q"}},
        {"type": "file_search_call", "id": "e", "status": "searching", "queries": ["q"]},
        {"type": "apply_patch_call", "call_id": "f", "status": "completed", "operation": {"path": "p"}},
        {"type": "apply_patch_call_output", "call_id": "f", "status": "failed", "output": "conflict"},
        {"type": "computer_call", "call_id": "g", "action": {"type": "wait"}},
        {"type": "computer_call_output", "call_id": "g", "output": {"type": "computer_screenshot", "image_url": "x"}},
        {"type": "mcp_list_tools", "id": "h", "tools": []},
    ]
    reply = {"type": "message", "role": "assistant", "content": [text("Done.", "output_text")]}
    log = imported({"instructions": "Obey.", "input": items, "output": [reply]})
    assert [entry for entry in log.run if entry[0] != "call"] == [
        ("system", "Obey."),
        ("user", "Go."),
        ("result", "f", {"n": 1}, "a", "ok", [1]),
        ("result", "sql", "{}", "b", "ok", "none"),
        ("result", "roll", {}, "c", "error", "down"),
        ("result", "web_search", {"query": "q"}, "d", "ok", None),
        ("result", "apply_patch", {"path": "p"}, "f", "error", "conflict"),
        ("result", "computer", {"type": "wait"}, "g", "ok", ""),
        ("assistant", "Done."),
    ]
    assert ("call", "file_search", {"queries": ["q"]}, "e") in log.run
    assert log.formats == ["openai-responses"]
    assert log.left_out == dict.fromkeys(["input_image", "reasoning", "computer_screenshot", "mcp_list_tools"], 1)


def test_anthropic(imported):
    failure = {"type": "web_search_tool_result_error", "error_code": "unavailable"}
    reply = [
        {"type": "thinking", "thinking": "Hm.", "signature": "s"},
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "q"}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": failure},
        text("As "),
        text("cited."),
        {"type": "tool_use", "id": "a", "name": "f", "input": {}},
        {"type": "tool_use", "id": "b", "name": "g", "input": {"n": 1}},
    ]
    results = [
        {"type": "tool_result", "tool_use_id": "b", "content": "boom", "is_error": True},
        {"type": "tool_result", "tool_use_id": "a", "content": [text("seen"), {"type": "image", "source": {}}]},
        text("Go on."),
    ]
    messages = [{"role": "assistant", "content": reply}, {"role": "user", "content": results}]
    log = imported({"system": [text("Obey.")], "messages": messages})
    assert log.run == [
        ("system", "Obey."),
        ("call", "web_search", {"query": "q"}, "s"),
        ("result", "web_search", {"query": "q"}, "s", "error", failure),
        ("assistant", "As cited."),
        ("call", "f", {}, "a"),
        ("call", "g", {"n": 1}, "b"),
        ("result", "g", {"n": 1}, "b", "error", "boom"),
        ("result", "f", {}, "a", "ok", "seen"),
        ("user", "Go on."),
    ]
    assert (log.formats, log.left_out) == (["anthropic"], {"thinking": 1, "image": 1})


def constructed(kind, fields):
    name = {"ai": "AI"}.get(kind, kind.title()) + "Message"
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", "messages", name], "kwargs": fields}


@pytest.mark.parametrize(
    "form",
    [lambda kind, fields: {"type": kind, **fields}, lambda kind, fields: {"type": kind, "data": fields}, constructed],
    ids=["flat", "messages_to_dict", "constructor"],
)
def test_langchain(imported, form):
    thrice = {
        "content": [text("On it."), {"type": "tool_use", "id": "a", "name": "f", "input": {}}],
        "additional_kwargs": {"tool_calls": asks("f", '{"n": 1}', "a")["tool_calls"]},
        "tool_calls": [{"name": "f", "args": {"n": 1}, "id": "a"}],
        "invalid_tool_calls": [{"name": "g", "args": "{oops", "id": "b", "error": "not JSON"}],
    }
    messages = [
        form("system", {"content": "Obey."}),
        form("human", {"content": "Go."}),
        form("ai", thrice),
        form("tool", {"content": "boom", "tool_call_id": "a", "status": "error", "artifact": [1]}),
        form("ai", {"content": "", "additional_kwargs": {"tool_calls": asks("old", "{}", "c")["tool_calls"]}}),
        form("chat", {"content": "Bye.", "role": "user"}),
    ]
    log = imported({"messages": messages})
    assert log.run == [
        ("system", "Obey."),
        ("user", "Go."),
        ("assistant", "On it."),
        ("call", "f", {"n": 1}, "a"),
        ("call", "g", "{oops", "b"),
        ("result", "f", {"n": 1}, "a", "error", "boom"),
        ("call", "old", {}, "c"),
        ("user", "Bye."),
    ]
    assert (log.formats, log.left_out) == (["langchain"], {"artifact": 1})
