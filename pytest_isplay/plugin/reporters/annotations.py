"""GitHub Actions annotations for our failures."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from pytest_isplay.plugin.messages import received
from pytest_isplay.report.result import CheckResult, Problem
from pytest_isplay.report.text.terminal import Terminal, shell_command

_MOST = 50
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
    lines = [line for problem in result.problems for line in _lines(problem)] or [result.note]
    message = "\n".join([*lines[:_MOST_LINES], *["..."] * (len(lines) > _MOST_LINES)])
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


def _lines(problem: Problem) -> list[str]:
    place = ":".join(str(part) for part in (problem.file, problem.line) if part)
    rest = [*problem.details, problem.remedy, shell_command(problem.command)]
    return [f"{place}: {problem.cause}" if place else problem.cause, *(f"  {line}" for line in rest if line)]
