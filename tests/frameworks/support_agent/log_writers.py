"""Runs the agent under real instrumentation: `python log_writers.py WRITER-MODULE:FUNCTION...`.

Every exporter here writes to a file or to memory, and the only server is the scripted one on loopback.
"""

import asyncio
import functools
import importlib
import inspect
import json
import os
import re
import sys
import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path
from unittest import mock

import mock_server

CHARGED = []


class Handler(mock_server.Handler):
    def reply(self, r, status=200):
        CHARGED.extend(map(int, re.findall(r'"(?:prompt|input)_tokens": (\d+)', json.dumps(r))))
        return super().reply(r, status)


def vcr(path):
    return importlib.import_module("vcr").use_cassette(str(path))


@functools.cache
def instrumenting(*kinds):
    """Once and for good: OpenLLMetry's `uninstrument` leaves its wrappers in place."""
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    for kind in kinds:
        kind().instrument(tracer_provider=provider)
    return provider.get_tracer("support"), exporter


@contextmanager
def instrumented(path, *kinds):
    from google.protobuf.json_format import MessageToJson
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

    tracer, exporter = instrumenting(*kinds)
    exporter.clear()
    with tracer.start_as_current_span("answer"):
        yield
    path.write_text(MessageToJson(encode_spans(exporter.get_finished_spans())))


def openinference(path):
    from openinference.instrumentation.anthropic import AnthropicInstrumentor
    from openinference.instrumentation.openai import OpenAIInstrumentor

    return instrumented(path, OpenAIInstrumentor, AnthropicInstrumentor)


def openllmetry(path):
    from opentelemetry.instrumentation.openai import OpenAIInstrumentor

    return instrumented(path, OpenAIInstrumentor)


@contextmanager
def agents(path):
    from agents import set_trace_processors, set_tracing_disabled
    from agents.tracing.processors import BatchTraceProcessor

    importlib.import_module("agents_sdk_agent")  # It switches tracing off.
    exported = []
    processor = BatchTraceProcessor(mock.Mock(export=exported.extend))
    set_trace_processors([processor])  # In place of the one that uploads.
    set_tracing_disabled(False)
    yield
    set_tracing_disabled(True)
    processor.shutdown()
    path.write_text("".join(json.dumps(item.export(), default=str) + "\n" for item in exported))


@contextmanager
def langsmith(path):
    """What LangChain's tracer hands to LangSmith's client, in the client's own JSON."""
    from langchain_core.runnables.config import var_child_runnable_config
    from langchain_core.tracers.langchain import LangChainTracer
    from langsmith._internal._serde import dumps_json

    runs = {}

    def keep(**run):
        given = {key: value for key, value in json.loads(dumps_json(run)).items() if value is not None}
        runs.setdefault(run.get("id") or run["run_id"], {}).update(given)

    tracer = LangChainTracer(client=mock.Mock(create_run=keep, update_run=keep))
    token = var_child_runnable_config.set({"callbacks": [tracer]})
    yield
    var_child_runnable_config.reset(token)
    path.write_text("".join(json.dumps(run) + "\n" for run in runs.values()))


async def on_chat_completions(text):
    from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool
    from openai import AsyncOpenAI
    from shop_tools import SYSTEM, TOOLS, URL

    model = OpenAIChatCompletionsModel("gpt-5", AsyncOpenAI(base_url=URL + "/v1", api_key="dummy"))
    agent = Agent(name="refunds", instructions=SYSTEM, model=model, tools=list(map(function_tool, TOOLS.values())))
    async for _ in Runner.run_streamed(agent, text).stream_events():
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ["MOCK_URL"] = f"http://127.0.0.1:{server.server_port}"
    for log in sys.argv[1:]:
        writer, module, function = re.split("[-:]", log)
        answer, stem = getattr(importlib.import_module(module), function), log.replace(":", "-")
        mock_server.HITS.clear()
        CHARGED.clear()
        with globals()[writer](Path(f"{stem}.log").absolute()):
            if inspect.isawaitable(pending := answer("Order A-1 arrived broken.")):
                asyncio.run(pending)
        Path(f"{stem}.served").write_text(json.dumps({"hits": mock_server.HITS, "input_tokens": CHARGED}))
