"""GitHub Actions annotations for our failures. Every run there loads this, so it imports the rest on a failure."""

import os
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

_MOST = 50
_MOST_LINES = 30
_IN_MESSAGE = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_IN_PROPERTY = {**_IN_MESSAGE, ":": "%3A", ",": "%2C"}


class Annotations:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._failures: dict[str, dict[str, Any]] = {}

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["isplay_annotations"] = True  # A worker elsewhere has another environment.

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.failed and item.get_closest_marker("isplay") and not hasattr(report, "isplay"):
            from pytest_isplay.plugin.items import CaseItem
            from pytest_isplay.plugin.reporters.results import record_of

            if isinstance(item, CaseItem):
                report.isplay = record_of(item, report)  # type: ignore[attr-defined]
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and (record := getattr(report, "isplay", None)):
            self._failures[report.nodeid] = record
        elif report.passed and report.when == "call":  # It was run again.
            self._failures.pop(report.nodeid, None)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for _, record in sorted(self._failures.items())[:_MOST]:
            terminalreporter.ensure_newline()
            terminalreporter.write_line(self._command(record))

    def _command(self, record: dict[str, Any]) -> str:
        from pytest_isplay.report.text.terminal import Terminal

        terminal, problems = Terminal(), record["problems"]
        # Where no line of the timeline is to blame, a rule or a sidecar's check may be.
        places = [record, *problems]
        place = next((place for place in places if place["line"]), {"file": record["file"], "line": 1})
        lines = [line for problem in problems for line in _lines(problem)] or [record["note"]]
        message = "\n".join([*lines[:_MOST_LINES], *["..."] * (len(lines) > _MOST_LINES)])
        properties = {
            "file": self._from_workspace(self._config.rootpath / record["project"] / place["file"]),
            "line": str(place["line"]),
            "title": f"{record['file']}::{record['check']}",
        }
        spelt = (
            f"{key}={terminal.text(value).translate(str.maketrans(_IN_PROPERTY))}" for key, value in properties.items()
        )
        return f"::error {','.join(spelt)}::{terminal.text(message).translate(str.maketrans(_IN_MESSAGE))}"

    def _from_workspace(self, path: Path) -> str:
        with suppress(ValueError):  # On another drive.
            path = Path(os.path.relpath(path, os.environ.get("GITHUB_WORKSPACE") or self._config.invocation_params.dir))
        return path.as_posix()


def _lines(problem: dict[str, Any]) -> list[str]:
    from pytest_isplay.report.text.terminal import shell_command

    place = ":".join(str(part) for part in (problem["file"], problem["line"]) if part)
    rest = [*problem["details"], problem["remedy"], shell_command(problem["command"])]
    return [f"{place}: {problem['cause']}" if place else problem["cause"], *(f"  {line}" for line in rest if line)]
