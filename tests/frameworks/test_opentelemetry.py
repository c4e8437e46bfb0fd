"""Importing traces that the real OpenTelemetry SDK wrote."""

import io
import json
from contextlib import suppress

import pytest
from click.testing import CliRunner

from pytest_isplay.cli.main import main

sdk = pytest.importorskip("opentelemetry.sdk.trace")
export = pytest.importorskip("opentelemetry.sdk.trace.export")
in_memory = pytest.importorskip("opentelemetry.sdk.trace.export.in_memory_span_exporter")
encoder = pytest.importorskip("opentelemetry.exporter.otlp.proto.common.trace_encoder")
json_format = pytest.importorskip("google.protobuf.json_format")


def run_agent(tracer, city):
    def message(role, *parts):
        return {"role": role, "parts": parts}

    def chat(reply):
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.system_instructions": json.dumps([{"type": "text", "content": "Be brief."}]),
            "gen_ai.input.messages": json.dumps(history),
            "gen_ai.output.messages": json.dumps([reply]),
        }
        with tracer.start_as_current_span("chat", attributes=attributes):
            history.append(reply)

    def tool(name):
        attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.call.id": name}
        return tracer.start_as_current_span(f"execute_tool {name}", attributes=attributes)

    history = [message("user", {"type": "text", "content": f"{city}?"})]
    responses = {"weather": '{"celsius": 3}', "tides": "Something went wrong."}
    calls = [{"type": "tool_call", "id": name, "name": name, "arguments": {"city": city}} for name in responses]
    with tracer.start_as_current_span("invoke_agent", attributes={"gen_ai.operation.name": "invoke_agent"}):
        chat(message("assistant", *calls))
        with tool("weather") as span:
            span.set_attribute("gen_ai.tool.call.result", responses["weather"])
        with suppress(LookupError), tool("tides"):
            raise LookupError("no coast")
        for name, response in responses.items():
            history.append(message("tool", {"type": "tool_call_response", "id": name, "response": response}))
        chat(message("assistant", {"type": "text", "content": "Cold."}))


def timeline(city):
    weather, tides = ({"tool": name, "args": {"city": city}, "call_id": name} for name in ("weather", "tides"))
    observations = [
        ("system.message", {"text": "Be brief."}),
        ("user.message", {"text": f"{city}?"}),
        ("tool.call", weather),
        ("tool.call", tides),
        ("tool.result", weather | {"status": "ok", "output": {"celsius": 3}}),
        ("tool.result", tides | {"status": "error", "output": "LookupError: no coast"}),
        ("assistant.message", {"text": "Cold."}),
    ]
    return [{"kind": kind, "payload": payload} for kind, payload in observations]


def otlp(spans, **options):
    return json_format.MessageToJson(encoder.encode_spans(spans), **options)


def console(spans):
    out = io.StringIO()
    export.ConsoleSpanExporter(out=out).export(spans)
    return out.getvalue()


WRITERS = {
    "otlp": otlp,
    "otlp with proto names": lambda spans: otlp(spans, preserving_proto_field_name=True, use_integers_for_enums=True),
    "otlp lines": lambda spans: "\n".join(otlp([span], indent=None) for span in spans),
    "console": console,
    "to_json in an array": lambda spans: f"[{','.join(span.to_json() for span in spans)}]",
}


@pytest.mark.parametrize("writer", WRITERS)
def test_two_traces_give_two_timelines(tmp_path, writer):
    exporter, provider = in_memory.InMemorySpanExporter(), sdk.TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(export.SimpleSpanProcessor(exporter))
    for city in ("Bern", "Wien"):
        run_agent(provider.get_tracer("agent"), city)
    log, out = tmp_path / "traces.json", tmp_path / "out"
    log.write_text(WRITERS[writer](exporter.get_finished_spans()), encoding="utf-8")

    result = CliRunner().invoke(main, ["import", str(log), "-o", str(out)], catch_exceptions=False)

    assert (result.exit_code, "left out" in result.output) == (0, False), result.output
    written = [list(map(json.loads, path.read_bytes().splitlines())) for path in sorted(out.iterdir())]
    assert written == [timeline("Bern"), timeline("Wien")]
