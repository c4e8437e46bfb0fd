"""GitHub Actions annotations for our failures."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from pytest_isplay.model.diagnostics import and_more
from pytest_isplay.plugin.messages import received
from pytest_isplay.report.result import CheckResult
from pytest_isplay.report.text.terminal import Terminal

_MOST = 10  # GitHub shows no more for one step.
_MOST_LINES = 30
_IN_MESSAGE = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_PROPERTY = {**_IN_MESSAGE, ":": "%3A", ",": "%2C"}


def annotate(config: pytest.Config, terminalreporter: Any) -> None:
    failures: dict[str, CheckResult] = {}
    for report, message in received(config):
        if report.failed and message.result:
            failures[report.nodeid] = message.result
        elif report.passed and report.when == "call":  # It was run again.
            failures.pop(report.nodeid, None)
    for nodeid in sorted(failures)[:_MOST]:
        terminalreporter.ensure_newline()
        terminalreporter.write_line(_command(config, failures[nodeid]))


def _command(config: pytest.Config, result: CheckResult) -> str:
    # Where no line of the timeline is to blame, a rule or a sidecar's check may be.
    places = [(result.file, result.line), *((problem.file, problem.line) for problem in result.problems)]
    file, number = next((place for place in places if place[1]), (result.file, 1))
    lines = [line for problem in result.problems for line in problem.lines()] or [result.note]
    message = "\n".join([*lines[:_MOST_LINES], *and_more(len(lines) - _MOST_LINES)])
    properties = {
        "file": _from_workspace(config, config.rootpath / result.project / (file or "")),
        "line": str(number),
        "title": f"{result.file}::{result.check}",
    }
    spelt = (f"{key}={_escaped(value, _IN_PROPERTY)}" for key, value in properties.items())
    return f"::error {','.join(spelt)}::{_escaped(message, _IN_MESSAGE)}"


def _escaped(text: str, escapes: dict[str, str]) -> str:
    return Terminal().text(text).translate(str.maketrans(escapes))


def _from_workspace(config: pytest.Config, path: Path) -> str:
    with suppress(ValueError):  # On another drive.
        path = Path(os.path.relpath(path, os.environ.get("GITHUB_WORKSPACE") or config.invocation_params.dir))
    return path.as_posix()
