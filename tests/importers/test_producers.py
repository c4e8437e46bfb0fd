"""What each tracer and framework does to one small conversation. Every form of it must give the same timeline."""

import json
from pathlib import Path

import pytest

ASKED, ANSWERED, DAY, HOURS = "Are you open?", "Until six.", {"day": "mon"}, "9-18"
ASKS, ANSWERS = {"role": "user", "content": ASKED}, {"role": "assistant", "content": ANSWERED}
CALL = {"id": "c1", "type": "function", "function": {"name": "hours", "arguments": json.dumps(DAY)}}
CALLS, RETURNS = {"role": "assistant", "tool_calls": [CALL]}, {"role": "tool", "tool_call_id": "c1", "content": HOURS}
CHAT = [("user", ASKED), ("assistant", ANSWERED)]


def lookup(call_id="c1", output=HOURS, status="ok"):
    return [CHAT[0], ("call", "hours", DAY, call_id), ("result", "hours", DAY, call_id, status, output), CHAT[1]]


def at(second):
    return f"2030-01-31T09:00:{second:06.3f}Z"


def completion(message):
    return {"choices": [{"message": message}]}


def parts(role, *given):
    return {"role": role, "parts": list(given)}


def tool_message(**more):
    return {"type": "tool", "content": HOURS, "name": "hours", "tool_call_id": "c1", **more}


def step(sent, received, kind="GENERATION", name="chat", **more):
    return {"type": kind, "name": name, "input": json.dumps(sent), "output": json.dumps(received), **more}


def langfuse(*steps, **trace):
    rows = [
        {"id": f"o{n}", "traceId": "t", "startTime": at(2 * n), "endTime": at(2 * n + 1)} | each
        for n, each in enumerate(steps, 1)
    ]
    return {"trace": {"id": "t", "timestamp": at(0), "htmlPath": "/t", **trace}, "observations": rows}


def inner(sent, received, name="hours", **attributes):
    return step(
        sent, received, "SPAN", name, parentObservationId="gone", metadata=json.dumps({"attributes": attributes})
    )


GEMINI = [
    parts("user", {"text": ASKED}),
    parts("model", {"function_call": {"name": "hours", "args": DAY, "id": "c1"}}),
    parts("user", {"function_response": {"name": "hours", "response": HOURS}}),
    parts("model", {"text": ANSWERED}),
]
GENAI = [
    parts("user", {"type": "text", "content": ASKED}),
    parts("assistant", {"type": "tool_call", "id": "c1", "name": "hours", "arguments": DAY}),
    parts("assistant", {"type": "text", "content": ANSWERED}),
]
VERCEL = {"toolCallId": "c1", "toolName": "hours"}
VERCEL_RESULT = VERCEL | {"type": "tool-result", "output": {"type": "text", "value": HOURS}}
AS_TEXT = {"content": json.dumps([CALL])}
LANGFUSE = {
    "adk": [
        step({"contents": GEMINI[:1]}, {"content": GEMINI[1]}),
        step(DAY, HOURS, "TOOL", "execute_tool hours"),
        step({}, {}, "TOOL", "execute_tool (merged tools)", parentObservationId="o1"),
        step({"contents": GEMINI[:3]}, {"content": GEMINI[3]}),
    ],
    "genai parts": [
        step(GENAI[:1], GENAI[1:2]),
        inner(DAY, HOURS, "running a tool", **{"gen_ai.tool.name": "hours"}),
        step([], GENAI[2:]),
    ],
    "genai events": [
        step([ASKS], {"index": 0, "message": CALLS}),
        step([ASKS, CALLS, {"role": "tool", "id": "c1", "content": HOURS, "event.name": "e"}], {"message": ANSWERS}),
    ],
    "a tool's name for a role": [
        step([ASKS], CALLS),
        step([ASKS, CALLS, {"role": "hours", "content": HOURS}], ANSWERS),
    ],
    "a tool as a span": [
        step([ASKS], CALLS),
        inner(DAY, tool_message()),
        inner(tool_message(), tool_message(), "passes it on"),
        step([], ANSWERS),
    ],
    "vercel": [
        step({"prompt": ASKED}, [VERCEL | {"input": json.dumps(DAY)}]),
        step([{"role": "tool", "content": [VERCEL_RESULT]}], ANSWERED),
    ],
    "calls as text": [
        step([ASKS], [AS_TEXT | {"role": "assistant", "finish_reason": "tool_calls"}]),
        step([ASKS, AS_TEXT | {"role": "tool"}, {"role": "tool", "content": HOURS}], [ANSWERS]),
    ],
    "a history as one text": [
        step({"messages": ["unreadable"]}, completion(CALLS), endTime=at(5)),
        step(f"user: {ASKED}", "None", parentObservationId="o1"),
        step(DAY, HOURS, "TOOL", "hours"),
        step(f"user: {ASKED}\nassistant: None\ntool: {HOURS}", ANSWERED),
    ],
    "a reply logged in its history": [step([ASKS, CALLS], CALLS), step([ASKS, CALLS, RETURNS, ANSWERS], ANSWERS)],
}


@pytest.mark.parametrize("steps", LANGFUSE.values(), ids=LANGFUSE)
def test_langfuse_gives_one_timeline_whichever_framework_it_traced(imported, steps):
    log = imported(langfuse(*steps))
    assert (log.runs, log.notes) == ([lookup()], {})


def test_a_traces_own_output_gives_way_though_a_span_between_is_missing(imported):
    log = langfuse(step([ASKS], ANSWERS, parentObservationId="gone"), output=json.dumps({"answer": ANSWERED}))
    assert imported(log).run == CHAT


def test_a_system_prompt_is_kept_wherever_the_trace_has_it(imported):
    prompt, response = {"role": "system", "content": "Obey."}, {"object": "response", "output": [ANSWERS]}
    for log in (
        langfuse(step([ASKS], ANSWERS), input=[prompt, ASKS]),
        langfuse(step([ASKS], response | {"instructions": "Obey."})),
        langfuse(step({"contents": ASKED, "config": {"system_instruction": "Obey."}}, ANSWERS)),
    ):
        assert imported(log).run == [("system", "Obey."), *CHAT]


def test_a_librarys_object_is_not_the_users_words(imported):
    log = imported(langfuse(step({"content": "role"}, ANSWERS)))
    assert (log.run, log.left_out) == (CHAT[1:], {"input that holds no messages": 1})


@pytest.mark.parametrize(
    "counts",
    [
        {"input": 70, "input_cache_read": 30},
        {"input": 100, "input_priority": 100},
        {"input": 70, "input_cache_read": 30, "input_flex": 70, "input_flex_cache_read": 30},
        {"input": 0, "input_priority": 100},
    ],
)
def test_langfuse_counts_each_token_once(imported, counts):
    log = langfuse(step([ASKS], ANSWERS, model="m", usageDetails=counts | {"output": 5}))
    assert ("model", "m", 100, 5) in imported(log, "--model-calls").run


def run(name, kind, start, inputs, outputs, **more):
    times = {"start_time": at(start), "end_time": at(start + 0.5)}
    return (
        {"id": name, "trace_id": "r", "name": name, "run_type": kind, "inputs": inputs, "outputs": outputs}
        | times
        | more
    )


def runs(tool_starts=2, **tool):
    return [
        run("a", "llm", 1, {"messages": [ASKS]}, completion(CALLS), parent_run_id="r"),
        run("hours", "tool", tool_starts, DAY, {"output": HOURS}, parent_run_id="r", **tool),
        run("b", "llm", 3, {"messages": [ASKS, CALLS, RETURNS]}, completion(ANSWERS), parent_run_id="r"),
    ]


POSTS = [each | {"outputs": {}, "end_time": None} for each in runs()]
PATCHES = [{key: each[key] for key in ("id", "outputs", "end_time")} for each in runs()]
NEWER = [
    run("r", "CHAIN", 0, {"input": ASKED}, {"output": ANSWERED}, end_time=at(9)),
    run("hours", "TOOL", 2, DAY, {"output": HOURS}, parent_run_ids=["r", "node"], extra={"tool_call_id": "c1"}),
]
LANGSMITH = {
    "a late clock": runs(3.1, extra={"tool_call_id": "c1"}),
    "a late clock and no id": runs(3.1),
    "newer runs": NEWER,
    "a page of them": {"items": NEWER, "next_cursor": None},
    "a batch": {"post": POSTS, "patch": PATCHES},
    "operations": [each | {"operation": "post"} for each in POSTS]
    + [{"operation": "patch", "run": each} for each in PATCHES],
    "milliseconds": [*runs()[:2], runs()[2] | {"start_time": 2 * 10**12, "end_time": 2 * 10**12}],
}


@pytest.mark.parametrize("log", LANGSMITH.values(), ids=LANGSMITH)
def test_langsmith_gives_one_timeline_however_its_runs_are_saved(imported, log):
    assert imported(log).runs == [lookup()]


def test_a_tool_that_really_runs_twice_is_not_taken_for_a_late_one(imported):
    log = imported([*runs(), runs(5)[1] | {"id": "again"}])
    assert [entry[0] for entry in log.run].count("call") == 2


def otlp(**attributes):
    span = {"traceId": "t", "spanId": "s", "attributes": attributes}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}


def tool_span(arguments, result):
    return otlp(
        **{"gen_ai.tool.name": "hours", "gen_ai.tool.call.arguments": arguments, "gen_ai.tool.call.result": result}
    )


def test_traceloops_wrappers_are_taken_off(imported):
    sent = {"input_str": str(DAY), "inputs": DAY, "kwargs": {}}
    received = {"output": tool_message(status="error"), "kwargs": {"name": "hours"}}
    assert imported(tool_span(json.dumps(sent), json.dumps(received))).run == lookup(status="error")[1:3]


def inspect(*samples):
    return {"version": 2, "status": "success", "eval": {"task": "shop"}, "samples": samples}


@pytest.mark.parametrize("options", [[], ["--messages", "samples.0.messages"]])
def test_each_sample_of_inspects_is_a_run(imported, options):
    calls = {"role": "assistant", "tool_calls": [{"id": "c1", "function": "hours", "arguments": DAY}]}
    failed = RETURNS | {"content": "", "function": "hours", "error": {"type": "timeout", "message": "slow"}}
    attached = {"messages": [ASKS, ANSWERS | {"content": "attachment://a"}], "attachments": {"a": ANSWERED}}
    log = imported(inspect({"messages": [ASKS, calls, failed, ANSWERS]}, attached), *options)
    assert log.runs == [lookup(output="slow", status="error"), CHAT]


def test_inspects_usage_is_in_its_events(imported):
    reply = ANSWERS | {"id": "m1", "model": "m"}
    output = completion(reply) | {"usage": {"input_tokens": 7, "input_tokens_cache_read": 3, "output_tokens": 2}}
    log = inspect({"messages": [ASKS, reply], "events": [{"event": "model", "output": output}]})
    assert ("model", "m", 10, 2) in imported(log, "--model-calls").run


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ({"trace": tool_span(DAY, HOURS), "status": "PARTIAL"}, "Tempo marks this trace as partial"),
        (otlp(**{"openinference.span.kind": "TOOL", "name": "start", "target": "tool.a.start"}), "BeeAI's events"),
        (inspect(), "has no samples"),
        ({"patch": PATCHES}, "patch of a run that the log lacks (3)"),
    ],
)
def test_a_log_that_would_give_part_of_a_run_is_refused(isplay, log, cause):
    Path("log.json").write_text(json.dumps(log))
    result = isplay("import", "log.json", "-o", "out")
    assert (result.exit_code, Path("out").exists(), cause in result.stderr) == (1, False, True)


# The last check, on every import


@pytest.mark.parametrize("response", [completion(ANSWERS), ANSWERED])
def test_a_reply_that_ends_the_history_is_there_once(imported, response):
    assert imported({"messages": [ASKS, ANSWERS], "response": response}).run == CHAT


def test_so_is_its_call_of_the_model(imported):
    log = {"messages": [ASKS, ANSWERS | {"model": "m"}], "response": completion(ANSWERS) | {"model": "m"}}
    assert imported(log, "--model-calls").run == [CHAT[0], ("asks",), ("model", "m", 0, 0), CHAT[1]]


@pytest.mark.parametrize(
    "response",
    [
        completion(ANSWERS),
        {"candidates": [{"content": GEMINI[3]}]},
        {"type": "message", "role": "assistant", "content": [{"type": "text", "text": ANSWERED}], "stop_reason": None},
        {"object": "response", "output": [ANSWERS]},
        {"output": {"message": {"role": "assistant", "content": [{"text": ANSWERED}]}}, "stopReason": "end_turn"},
    ],
)
def test_a_reply_is_read_out_of_a_providers_json(imported, response):
    log = imported([ASKS, ANSWERS | {"content": json.dumps(response)}])
    assert (log.run, log.notes) == (CHAT, {"reply read out of the provider's JSON": 1})


@pytest.mark.parametrize(
    ("role", "value", "notes"),
    [
        ("user", completion(ANSWERS), 1),
        ("assistant", CALLS, 1),
        ("assistant", {"choices": [{"text": "tea"}], "finish_reason": "done"}, 0),
    ],
)
def test_json_that_may_have_been_said_stays(imported, role, value, notes):
    log = imported([{"role": role, "content": json.dumps(value)}])
    assert (log.run, len(log.notes)) == ([(role, json.dumps(value))], notes)


def test_a_call_id_that_is_used_again_is_made_unique(imported, isplay):
    taken = {"role": "assistant", "tool_calls": [CALL | {"id": "c1-2"}]}
    log = imported([CALLS, RETURNS, CALLS | {"model": "m"}, RETURNS, taken], "--model-calls")
    assert [entry[3] for entry in log.run if entry[0] in ("call", "result")] == ["c1", "c1", "c1-2-2", "c1-2-2", "c1-2"]
    assert log.observed[0][3]["payload"]["output"]["tool_calls"][0]["id"] == "c1-2-2"
    assert "note: call id that the log uses again, made unique (1)" in isplay("import", "log.json", "-o", "new").stdout


def test_the_runs_beside_the_one_that_a_key_names_are_counted(imported):
    log = imported({"cases": [{"said": [ASKS]}, {"said": [ANSWERS]}]}, "--messages", "cases.0.said")
    assert log.left_out == {"messages under `cases.N.said`": 1}
