"""Values that ride on a test's report. They are JSON text, so that they reach the xdist controller."""

import json
from typing import TypeVar

import msgspec
import pytest

Value = TypeVar("Value")


def attach(report: pytest.TestReport, name: str, value: object) -> None:
    vars(report)[name] = json.dumps(msgspec.to_builtins(value))  # In ASCII: xdist can't send half a surrogate pair.


def attached(report: pytest.TestReport, name: str, shape: type[Value]) -> Value | None:
    text = getattr(report, name, None)
    return None if text is None else msgspec.convert(json.loads(text), shape)
