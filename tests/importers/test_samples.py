"""A small log in each format, whole, cut off, mixed and spoilt."""

import copy
import io
import json
import random
from contextlib import closing
from pathlib import Path

import pytest

from pytest_isplay.importers.logfile import read_records, records_in
from pytest_isplay.importers.logs import Importer
from pytest_isplay.importers.registry import detect, installed_formats
from pytest_isplay.importers.spool import Spool
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.limits import DEFAULT_LIMITS
from pytest_isplay.project.timeline import parse_timeline
from pytest_isplay.redact.redactor import Redactor

LOGS = Path(__file__).with_name("logs")
ASKED, ANSWERED = ("user", "Is the shop open?"), ("assistant", "Yes, until six.")
GO, DONE = ("user", "go"), ("assistant", "done")


def used(*call, output):
    return [("call", *call), ("result", *call, "ok", output)]


HOURS = used("hours", {}, "c1", output="9-18")
ROWS = [{"type": "file", "name": "a.txt"}, {"type": "dir", "name": "src"}]
SEARCH = used("web_search", {"type": "search", "query": "q"}, "ws_1", output=None)
DELETES = [("call", "delete", {}, "c1", "drafts"), ("call", "delete", {}, "c2", "customers")]
RIGHT = {
    "adk_with_child.json": ("otlp", [ASKED, ANSWERED], {}),
    "any_agent.json": ("any-agent", [ASKED, *used("hours", {"day": "mon"}, "call-2", output="9-18"), ANSWERED], {}),
    "cassette.json": ("vcr", [ASKED, *HOURS, ANSWERED], {"GET shop.example/hours": 1}),
    "chat_tool_rows_typed_file.json": ("openai-chat", [GO, *used("ls", {}, "c", output=ROWS)], {}),
    "claude_code.jsonl": ("claude-code", [ASKED, *used("hours", {}, "t1", output="9-18")], {"summary": 1}),
    "codex.jsonl": ("codex", [ASKED, *HOURS], {"session_meta": 1}),
    "jaeger.json": ("jaeger", [ASKED, ANSWERED], {}),
    "json_text_body.json": ("openai-chat", [ASKED], {}),
    "langfuse.json": ("langfuse", [ASKED, *HOURS, ANSWERED], {"RETRIEVER observation": 1, "score": 1}),
    "langgraph_input_output.json": ("langchain", [ASKED, *HOURS, ANSWERED], {}),
    "langsmith.json": ("langsmith", [ASKED, *HOURS, ANSWERED], {"parser run": 1}),
    "lc_web_search.json": (
        "langchain",
        [GO, *SEARCH, *used("pay", {}, "m1", "s", output="paid"), ("assistant", "ok")],
        {},
    ),
    "openai_agents.jsonl": (
        "openai-agents",
        [ASKED, *used("hours", {}, "c1", "shop", output={"to": 18}), ANSWERED],
        {"agent span": 1},
    ),
    "openinference.json": ("otlp", [ASKED, ANSWERED], {}),
    "otel_console_logs.json": ("otlp", [GO, DONE], {}),
    "otel_openllmetry.json": ("otlp", [GO, DONE], {}),
    "otel_two_choices.json": ("otlp", [GO, ("call", "pay", {"n": 1}, "c1")], {"alternative reply": 1}),
    "responses_instructions_list.json": ("openai-responses", [("system", "never refund"), DONE], {}),
    "responses_namespace.json": ("openai-responses", [GO, *DELETES, *used("query", {}, "m1", "prod", output="x")], {}),
    "responses_request_response.json": ("openai-responses", [GO, DONE], {}),
    "tempo.json": ("otlp", [ASKED, ANSWERED], {}),
    "text_output.json": ("openai-responses", [ASKED, ANSWERED], {}),
}


@pytest.mark.parametrize("name", sorted(path.name for path in LOGS.iterdir()))
def test_each_gives_its_result(imported, name):
    format_name, run, left_out = RIGHT[name]
    key = ["--messages", "body.messages"] if name == "json_text_body.json" else []
    log = imported(LOGS / name, "--format", format_name, *key)
    assert (log.runs, log.left_out) == ([run], left_out)


@pytest.mark.parametrize("name", ["cassette.json", "langfuse.json", "langsmith.json", "openai_agents.jsonl"])
def test_each_call_of_the_model_comes_before_what_it_said(imported, name):
    log = imported(LOGS / name, "--model-calls")
    assert [entry[0] for entry in log.run] == ["user", "asks", "model", "call", "result", "asks", "model", "assistant"]
    assert (log.run[2], log.run[6], log.model_calls) == (("model", "m", 10, 2), ("model", "m", 20, 4), 2)
    first, last = (log.observed[0][at]["payload"]["output"] for at in (2, 6))
    assert (first["tool_calls"], last["text"]) == ([{"id": "c1", "name": "hours", "args": {}}], ANSWERED[1])


def converted(text, model_calls=False):
    with closing(Spool()) as texts:
        found, records = detect(records_in(io.StringIO(text), "log"), installed_formats())
        importer = Importer("kind", DEFAULT_LIMITS, Redactor(), texts, model_calls=model_calls)
        log = importer.convert(found.runs(records), found.name, "log", lambda *_: None)
        return [texts.get(ticket) for ticket in log.timelines.values()]


@pytest.mark.parametrize(
    "name", ["codex.jsonl", "claude_code.jsonl", "jaeger.json", "openai_agents.jsonl", "cassette.json"]
)
def test_cut_off_or_mixed_it_is_refused(name):
    text = (LOGS / name).read_text(encoding="utf-8").rstrip()
    with pytest.raises(InputError, match=f"log:{text[:-20].rstrip().count(chr(10)) + 1}: is cut off"):
        converted(text[:-20])
    with pytest.raises(InputError, match=f"mixed: this record is langsmith, but that on line . is {RIGHT[name][0]}"):
        converted(f"{text}\n{(LOGS / 'langsmith.json').read_text(encoding='utf-8')}")


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.slow
def test_a_log_with_anything_anywhere_gives_a_readable_timeline_or_a_diagnostic():
    parts = [
        {"role": "assistant", "parts": [{"type": "tool_call", "id": "a", "name": "f"}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text"}]}]},
    ]
    attributes = {"gen_ai.input.messages": parts, "gen_ai.output.messages": parts, "gen_ai.request.model": "m"}
    logs = [[record.value for record in read_records(path, "log")] for path in sorted(LOGS.iterdir())]
    logs += [[{"context": {"trace_id": "0x1"}, "start_time": "2025-01-01T00:00:00Z", "attributes": attributes}]]
    junk = [None, True, 0, 1.5, 1e300, "", "=", "{", "\ud800", [], [[]], [None], {}, {"type": []}, {"a": {}}]
    chance, outcomes = random.Random(0), set()
    for _ in range(1500):
        log = copy.deepcopy(chance.choice(logs))
        for container, key in chance.sample(list(places(log)), 2):
            container[key] = chance.choice(junk)
        try:
            texts = converted(json.dumps(log), model_calls=chance.random() < 0.5)
        except InputError as error:
            outcomes.add(f"refused at line {error.diagnostics[0].where.line}")
        else:
            assert parse_timeline(texts[0], "timeline", "kind", DEFAULT_LIMITS).observations
            outcomes.add("imported")
    assert outcomes == {"imported", "refused at line 1"}
