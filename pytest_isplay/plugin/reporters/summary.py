"""The end of the terminal's report: what bless changed, and what a pass didn't cover."""

from collections.abc import Iterator, Mapping
from typing import Any

import pytest

from pytest_isplay.model.diagnostics import counted
from pytest_isplay.model.values import JsonObject
from pytest_isplay.report.text.terminal import Terminal

_MOST_FILES = 50
_MOST_NOTES = 20


class Summary:
    def __init__(self, config: pytest.Config, records: Mapping[str, JsonObject]) -> None:
        self._config, self._records = config, records

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        lines = [*(self._blessed() if self._config.option.isplay_bless else ()), *self._notes()]
        if lines:
            terminalreporter.section("isplay")
            terminalreporter.line(Terminal().text("\n".join(lines)))

    def _path(self, record: JsonObject, file: str) -> str:
        config = self._config
        return Terminal(root=config.rootpath / record["project"], cwd=config.invocation_params.dir).path(file)

    def _blessed(self) -> Iterator[str]:
        records = [record for _, record in sorted(self._records.items())]
        written = [(record, file) for record in records for file in record["written"]]
        for record, file in written[:_MOST_FILES]:
            yield f"{'created' if file['created'] else 'updated'} {self._path(record, file['file'])}"
            yield from (f"  {line}" for line in file["changes"])
        if len(written) > _MOST_FILES:
            yield f"... and {len(written) - _MOST_FILES:,} more"
        differing = [record for record in records if record["code"] == "mismatch"]
        yield from (
            f"differs {self._path(record, record['problems'][0]['file'])}" for record in differing[:_MOST_FILES]
        )
        counts = [f"{counted(len(written), 'file')} written"]
        counts += [f"{refused} refused"] if (refused := sum(record["refused"] for record in records)) else []
        counts += [f"{len(differing)} left as they differ: name them, or add --all"] if differing else []
        yield f"bless: {', '.join(counts)}"

    def _notes(self) -> Iterator[str]:
        passed = [record for _, record in sorted(self._records.items()) if record["status"] == "passed"]
        sources: dict[str, list[JsonObject]] = {}
        for record in passed:
            for note in filter(None, [*record["note"].split("\n"), *record["hints"]]):
                sources.setdefault(note, []).append(record)
        for note, records in list(sources.items())[:_MOST_NOTES]:
            others = f" and {len(records) - 1:,} more" if len(records) > 1 else ""
            yield f"note: {note} ({self._path(records[0], records[0]['file'])}{others})"
        if len(sources) > _MOST_NOTES:
            yield f"... and {counted(len(sources) - _MOST_NOTES, 'more note')}"
