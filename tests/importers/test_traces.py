"""OTLP JSON under the GenAI conventions."""

import base64
import json
import random

import pytest

ASKED = ("call", "f", {"n": 1}, "a")
RUN = [("user", "Go."), ASKED, ("result", *ASKED[1:], "ok", "one"), ("assistant", "Done.")]


def wrapped(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(wrapped, value))}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def pairs(attributes):
    return [{"key": key, "value": wrapped(value)} for key, value in attributes.items() if value is not None]


def span(start, attributes, *, end=None, parent=None, trace=1, **members):
    """A span's id is its starting time."""
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{start:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(end or start + 1),
        "attributes": pairs(attributes),
        **members,
    }


def chat(start, history, reply, encode=json.dumps, **options):
    return span(start, {"gen_ai.input.messages": encode(history), "gen_ai.output.messages": encode(reply)}, **options)


def tool(start, arguments='{"n": 1}', result="one", call_id=None, **options):
    call = {"name": "f", "call.id": call_id, "call.arguments": arguments, "call.result": result}
    attributes = {f"gen_ai.tool.{key}": value for key, value in call.items()}
    return span(start, {"gen_ai.operation.name": "execute_tool", **attributes}, **options)


def says(role, words):
    return {"role": role, "parts": [{"type": "text", "content": words}]}


def asks(call_id="a", n=1):
    return {"role": "assistant", "parts": [{"type": "tool_call", "id": call_id, "name": "f", "arguments": {"n": n}}]}


def answers(response="one", call_id="a"):
    return {"role": "tool", "parts": [{"type": "tool_call_response", "id": call_id, "response": response}]}


def export(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


GO, DONE = says("user", "Go."), says("assistant", "Done.")


def two_requests(recalled_as="a", **options):
    return chat(10, [GO], [asks()], **options), chat(30, [GO, asks(recalled_as), answers()], [DONE], **options)


@pytest.mark.parametrize("encode", [json.dumps, list], ids=["as text", "structured"])
@pytest.mark.parametrize("recalled_as", ["a", "another id"])
@pytest.mark.parametrize(
    "tools",
    [[], [tool(20)], [tool(20, call_id="a")], [tool(20, None, None)], [tool(20, '{"n": 1, "default": 0}')]],
    ids=["no span", "no id", "id", "no content", "validated"],
)
def test_each_call_and_result_counts_once(imported, encode, recalled_as, tools):
    agent = chat(1, [GO], [DONE], end=50)
    spans = [agent, *tools, *two_requests(recalled_as, encode=encode, parent=1)]
    random.Random(0).shuffle(spans)
    log = imported(export(*spans))
    assert (log.runs, log.formats, log.left_out) == ([RUN], ["otlp"], {})


@pytest.mark.parametrize("tools", [[], [tool(20), tool(40, result="two")]])
def test_equal_calls_with_one_id_stay_two(imported, tools):
    history = [GO, asks(), answers(), asks(), answers("two")]
    requests = chat(10, history[:1], [asks()]), chat(30, history[:3], [asks()]), chat(50, history, [DONE])
    again = (*ASKED[1:3], "a-2")
    assert imported(export(*requests, *tools)).run == [
        *RUN[:3],
        ("call", *again),
        ("result", *again, "ok", "two"),
        RUN[3],
    ]


def test_parallel_spans_without_ids_are_told_apart_by_their_arguments(imported):
    spans = chat(10, [GO], [asks("a", 1), asks("b", 2)]), tool(20, '{"n": 2}', "two", end=29), tool(21)
    assert imported(export(*spans)).run[3:] == [RUN[2], ("result", "f", {"n": 2}, "b", "ok", "two")]


def test_a_trace_may_begin_in_the_middle_of_a_conversation(imported):
    assert imported(export(two_requests()[1])).run == RUN


def test_a_retry_adds_nothing_but_the_same_words_later_are_a_new_turn(imported):
    log = imported(export(chat(10, [GO], []), chat(20, [GO], [DONE]), chat(30, [GO], [DONE])))
    assert log.run == [RUN[0], RUN[3]] * 2


@pytest.mark.parametrize("code", [2, "STATUS_CODE_ERROR"])
def test_a_failed_span_is_an_error_result(imported, code):
    log = imported(export(tool(20, result=None, call_id="a", status={"code": code, "message": "boom"})))
    assert log.run == [ASKED, ("result", *ASKED[1:], "error", "boom")]


def test_what_a_trace_lacks_is_counted(imported):
    log = imported(export(tool(20, None, None), span(30, {"gen_ai.input.messages": '[{"role": "us'})))
    assert log.run[1] == ("result", "f", {}, "call-1", "ok", None)
    assert log.left_out == {
        "arguments that the trace doesn't record": 1,
        "output that the trace doesn't record": 1,
        "cut-off or unreadable messages attribute": 1,
    }


def test_a_collectors_lines_hold_several_traces_in_pieces(imported):
    first, second = two_requests()
    second["traceId"] = base64.b64encode(bytes.fromhex(second["traceId"])).decode()
    other, web = chat(5, [GO], [DONE], trace=2), span(7, {"http.route": "/"}, trace=3)
    lines = [export(second, web), export(other), {"resourceMetrics": []}, export(first), export(first)]
    log = imported("\n".join(map(json.dumps, lines)).encode())
    assert log.runs == [[RUN[0], RUN[3]], RUN]
    assert log.left_out == {"trace without messages or tool calls": 1}


@pytest.mark.parametrize("as_logs", [False, True])
def test_messages_as_events(imported, as_logs):
    call = {"id": "a", "function": {"name": "f", "arguments": '{"n": 1}'}}
    events = {
        "gen_ai.user.message": {"content": "Go."},
        "gen_ai.assistant.message": {"tool_calls": [call]},
        "gen_ai.tool.message": {"id": "a", "content": "one"},
        "gen_ai.choice": {"index": 0, "message": {"content": "Done."}},
    }
    if as_logs:
        records = [span(10, {}, eventName=name, body=wrapped(body)) for name, body in events.items()]
        log = export(span(10, {})) | {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}
    else:
        log = export(span(10, {}, events=[{"name": name, "attributes": pairs(body)} for name, body in events.items()]))
    assert imported(log).run == RUN


def test_googles_own_attributes(imported):
    sent = {"config": {"system_instruction": "Obey."}, "contents": [{"role": "user", "parts": [{"text": "Go."}]}]}
    parts = [{"text": "Hm.", "thought": True}, {"function_call": {"id": "a", "name": "f", "args": {"n": 1}}}]
    halves = {"request": sent, "response": {"content": {"role": "model", "parts": parts}}}
    request = span(10, {f"gcp.vertex.agent.llm_{half}": json.dumps(value) for half, value in halves.items()}, end=30)
    log = imported(export(request, tool(20, call_id="a", parent=10)))
    assert (log.run, log.left_out) == ([("system", "Obey."), *RUN[:3]], {"thinking": 1})


def test_spans_that_are_each_others_parents(imported):
    assert imported(export(span(1, {}, parent=2), span(2, {}, parent=1), *two_requests(parent=1))).run == RUN


def choice(call_id, n):
    return asks(call_id, n) | {"finish_reason": "tool_call"}


@pytest.mark.parametrize("evidence", [tool(20), chat(30, [GO, asks(), answers()], [])], ids=["span", "history"])
def test_the_choice_that_was_taken_is_the_one_called(imported, evidence):
    log = imported(export(chat(10, [GO], [choice("b", 2), choice("a", 1)]), evidence))
    assert (log.run, log.left_out) == (RUN[:3], {"alternative reply": 1})


@pytest.mark.parametrize(
    "mark", [{"gen_ai.operation.name": "invoke_agent"}, {"gen_ai.response.finish_reasons": ["stop"]}]
)
def test_messages_that_follow_one_another_are_no_choices(imported, mark):
    log = imported(export(span(10, {"gen_ai.output.messages": [choice("a", 1), choice("b", 2)], **mark})))
    assert log.run == [ASKED, ("call", "f", {"n": 2}, "b")]


NUMBERED = {
    "gen_ai.request.model": "m",
    "gen_ai.usage.prompt_tokens": 7,
    "gen_ai.usage.completion_tokens": 2,
    "gen_ai.prompt.0.content": '[{"type": "text", "text": "Go."}]',
    "gen_ai.prompt.1.role": "assistant",
    **{
        f"gen_ai.prompt.1.tool_calls.0.{key}": value
        for key, value in {"id": "a", "name": "f", "arguments": '{"n": 1}'}.items()
    },
    **{
        f"gen_ai.prompt.2.{key}": value
        for key, value in {"role": "tool", "tool_call_id": "a", "content": "one"}.items()
    },
    "gen_ai.completion.0.content": "Done.",
    "gen_ai.completion.1.tool_calls.0.name": "never",
}
CALL = {"id": "a", "function.name": "f", "function.arguments": '{"n": 1}'}
INFERENCE = {
    "openinference.span.kind": "LLM",
    "llm.model_name": "m",
    "llm.token_count.prompt": 7,
    "llm.token_count.completion": 2,
    "llm.invocation_parameters": '{"n": 2}',
    "llm.input_messages.0.message.contents.0.message_content.type": "text",
    "llm.input_messages.0.message.contents.0.message_content.text": "Go.",
    "llm.input_messages.1.message.role": "assistant",
    **{f"llm.input_messages.1.message.tool_calls.0.tool_call.{key}": value for key, value in CALL.items()},
    **{
        f"llm.input_messages.2.message.{key}": value
        for key, value in {"role": "tool", "tool_call_id": "a", "content": "one"}.items()
    },
    "llm.output_messages.0.message.content": "Done.",
    "llm.output_messages.1.message.tool_calls.0.tool_call.function.name": "never",
}
CONTAINERS = {
    "otlp": lambda attributes: export(span(10, attributes)),
    "tempo": lambda attributes: {"trace": export(span(10, attributes))},
    "jaeger": lambda attributes: {
        "spans": [{"spanID": "1", "tags": [{"key": k, "value": v} for k, v in attributes.items()]}]
    },
    "any-agent": lambda attributes: {
        "spans": [{"context": {"trace_id": 1}, "start_time": 1, "attributes": attributes}]
    },
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("attributes", [NUMBERED, INFERENCE], ids=["openllmetry", "openinference"])
def test_any_convention_in_any_container(imported, container, attributes):
    log = imported(CONTAINERS[container](attributes), "--model-calls")
    assert log.run == [*RUN[:3], ("asks",), ("model", "m", 7, 2), RUN[3]]
    assert log.left_out == {"alternative reply": 1}


@pytest.mark.parametrize(
    "attributes",
    [
        {"openinference.span.kind": "TOOL", "tool.name": "f", "input.value": "{'n': 1}", "output.value": "one"},
        {"traceloop.span.kind": "tool", "traceloop.entity.name": "f", "traceloop.entity.output": '"one"'}
        | {"traceloop.entity.input": '{"args": [], "kwargs": {"n": 1}}'},
    ],
)
def test_the_other_conventions_tools(imported, attributes):
    call = ("f", {"n": 1}, "call-1")
    assert imported(export(span(10, attributes))).run == [("call", *call), ("result", *call, "ok", "one")]


def test_a_call_of_the_model_counts_once_however_many_spans_wrap_it(imported):
    agent = span(
        1,
        {"gen_ai.operation.name": "invoke_agent", "gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 7},
        end=30,
    )
    client = span(11, {"gen_ai.operation.name": "chat"}, parent=10)
    log = imported(export(agent, span(10, INFERENCE, parent=1, end=20), client), "--model-calls")
    assert [entry for entry in log.run if entry[0] == "model"] == [("model", "m", 7, 2)]


def test_what_an_exporter_dropped_or_hid_is_counted(imported):
    attributes = {key: value for key, value in INFERENCE.items() if "input_messages.0" not in key}
    log = imported(
        export(
            span(10, attributes | {"input.value": "__REDACTED__"}), span(20, {"openinference.span.kind": "RETRIEVER"})
        )
    )
    counted = ["cut-off or unreadable messages attribute", "content that the trace hides", "RETRIEVER span"]
    assert (log.run, log.left_out) == (RUN[1:], dict.fromkeys([*counted, "alternative reply"], 1))


def test_a_graphs_state_stands_in_for_spans_without_content(imported):
    state = [
        {"type": "human", "content": "Go."},
        {"type": "ai", "content": "", "tool_calls": [{"name": "f", "args": {"n": 1}, "id": "a"}]},
        {"type": "tool", "content": "one", "tool_call_id": "a"},
        {"type": "ai", "content": "Done."},
    ]
    graph = span(1, {"openinference.span.kind": "CHAIN", "output.value": json.dumps({"messages": state})}, end=50)
    assert imported(export(graph, tool(20, parent=1))).run == RUN
