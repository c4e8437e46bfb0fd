"""Traces and the like, which are no calls of the agent's. A replay or a live run sends none."""

import re
from collections.abc import Callable, Mapping
from typing import Any, Final

from pytest_isplay.sandbox.patches import Patch
from pytest_isplay.sandbox.scope import open_replays

_UPLOADS: Final = (
    ("POST .*/v1/traces(/ingest)?", ""),
    ("POST .*/v1/(logs|metrics)", "OTel-OTLP"),
    ("POST .*/runs(/batch|/multipart)?|PATCH .*/runs/[^/]+|GET .*/info", "langsmith-py"),
    ("POST .*/api/public/ingestion", ""),  # Langfuse's.
    (r"POST .*/api/\d+/envelope/", "sentry"),
    ("POST .*/batch/", "posthog"),
)
"""Each pattern of a method and a path, with how its client's user agent starts."""
_UPLOADERS: Final = ("BackendSpanExporter", "OTLPSpanExporter")


def is_telemetry(target: str, headers: Mapping[str, str]) -> bool:
    client = headers.get("user-agent", "")
    return any(client.startswith(start) and re.fullmatch(pattern, target) for pattern, start in _UPLOADS)


def _is_tracing(plain: Callable[..., Any]) -> Callable[..., Any]:
    # LangSmith's tracer also starts `git`, and a thread that never ends.
    return lambda *args, **kwargs: False if open_replays else plain(*args, **kwargs)


def _enqueue(plain: Callable[[Any, Any], None]) -> Callable[[Any, Any], None]:
    def enqueue(processor: Any, span: Any) -> None:
        exporter = getattr(processor, "span_exporter", None) or getattr(processor, "_exporter", None)
        if not (open_replays and type(exporter).__name__ in _UPLOADERS):
            plain(processor, span)

    return enqueue


PATCHES = [
    Patch("langsmith.utils", "tracing_is_enabled", _is_tracing),
    Patch("agents.tracing.processors", "BatchTraceProcessor.on_trace_start", _enqueue),
    Patch("agents.tracing.processors", "BatchTraceProcessor.on_span_end", _enqueue),
    Patch("opentelemetry.sdk.trace.export", "BatchSpanProcessor.on_end", _enqueue),
]
"""These tracers queue their spans, and would send a replay's once it has ended."""
