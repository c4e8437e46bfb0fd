"""What can't be varied is recognised in the output: the checkout's path, some variables, and a database's own clock."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.pointers import pointer
from pytest_isplay.model.values import FieldPath, Json, JsonObject
from pytest_isplay.project.project import Project
from pytest_isplay.sandbox.machine import is_ordinary, is_switch, may_vary
from pytest_isplay.sandbox.user_code import users_modules

PIN_IT = (
    "Take it from the timeline, or list the place under `volatile`. "
    "Or set it in a pytest fixture or, if it is read at import, at the top of conftest.py."
)
_SHORTEST_VALUE = 8
_DATABASES_CLOCK = re.compile(
    r"current_(date|timestamp)|localtimestamp|(?<![\w.])(now|curdate|getdate)\(\)|func\.now|['\"](now|today)['\"]|currentDate",
    re.IGNORECASE,
)


class _Trace(NamedTuple):
    text: str
    source: str
    remedy: str
    spelling: str = ""
    """A pattern for the other ways in which a person may have written it down."""


def trace_of_machine(scenario: Scenario, output: JsonObject, shell: Mapping[str, str]) -> Diagnostic | None:
    whole = one_line(output := scenario.sift(output))
    for trace in _traces(scenario, shell):
        if one_line(trace.text)[1:-1] not in whole:
            continue
        pattern = re.compile(rf"(?<![\w.-]){re.escape(trace.text)}(?![a-z\d_-])")
        path = next((path for path, text in _texts(output, ()) if pattern.search(text)), None)
        if (
            path
            and not _is_written_down(scenario, trace)
            and (not trace.spelling or _asks_a_database_the_time(scenario.project))
        ):
            cause = f"the output depends on {trace.source}, at {pointer(path)}"
            return scenario.timeline.problem(0, cause, trace.remedy)
    return None


def _traces(scenario: Scenario, shell: Mapping[str, str]) -> Iterator[_Trace]:
    root = scenario.project.root
    for folder in filter(lambda folder: folder.name, dict.fromkeys((root, root.resolve(), scenario.project.checkout))):
        yield _Trace(str(folder), "the checkout's path", "Keep paths relative, or list the place under `volatile`.")
    for name, value in shell.items():
        if len(value) >= _SHORTEST_VALUE and is_ordinary(name) and not (may_vary(name, value) or is_switch(value)):
            yield _Trace(value, "the home folder" if name == "HOME" else f"${name}", PIN_IT)
    remedy = "A database has a clock of its own. Hand it the time, or list the place under `volatile`."
    for day in {date.today(), datetime.now(UTC).date()}:  # Python's own clock is shifted, so its date would differ.
        yield _Trace(day.isoformat(), "today's date", remedy, _spellings(day))


def _asks_a_database_the_time(project: Project) -> bool:
    """If not, a date was computed and falls on today by chance."""
    schemas = (file.read_text("utf-8", "replace") for file in project.root.glob("**/*.sql") if file.is_file())
    return any(map(_DATABASES_CLOCK.search, chain(sources_of(project), schemas)))


def _spellings(day: date) -> str:
    """As in `date(2026, 3, 2)`, or in seconds since 1970, of which the first five digits change about once a day."""
    start = int(datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp())
    seconds = "|".join(str(start // 100_000 + step) for step in (-1, 0, 1))
    return rf"{day.year}\D{{0,9}}0?{day.month}\D{{0,7}}0?{day.day}(?!\d)|\b({seconds})\d{{5}}"


def _is_written_down(scenario: Scenario, trace: _Trace) -> bool:
    """Then it is a constant that happens to be this machine's too. A date that was blessed before is one as well."""
    texts = [one_line(scenario.timeline.observations), *sources_of(scenario.project)]
    with suppress(OSError):
        texts += (
            [scenario.fixture.expected().path.read_text("utf-8", "replace")]
            if scenario.fixture and trace.spelling
            else []
        )
    return any(trace.text in text or (trace.spelling and re.search(trace.spelling, text)) for text in texts)


def _texts(value: Json, path: FieldPath) -> Iterator[tuple[FieldPath, str]]:
    if isinstance(value, str):
        yield path, value
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in members:
        yield from _texts(key, (*path, str(key)))
        yield from _texts(item, (*path, str(key)))


def sources_of(project: Project) -> list[str]:
    files, checkout = (Path(module.__file__ or "") for module in users_modules()), project.checkout
    return [_text(file, project) for file in (*files, *project.own_rule_files) if file.is_relative_to(checkout)]


@cache
def _text(file: Path, _: Project) -> str:
    with suppress(OSError):
        return file.read_text(encoding="utf-8", errors="replace")
    return ""
