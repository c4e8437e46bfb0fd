"""What can't be varied is recognised in the output: the checkout's path, some variables, and a database's own clock."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.harness.worlds import times_of_lines
from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.pointers import pointer
from pytest_isplay.model.values import FieldPath, JsonObject, leaves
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

_FIXTURES_CLOCK = re.compile(r"\b(today|now|utcnow|localdate)\(")
_MOMENT = re.compile(
    r"(?P<date>\d{4}-\d\d-\d\d)[T ](?P<time>\d\d:\d\d:\d\d)(\.(?P<fraction>(?!\d{3}000)\d{6}))?"
    r"|(?<![\w.])(?P<epoch>[12]\d{9})(\d{3})?(?!\w)"
)
_QUARTER_HOUR = 900
_DAY = 86_400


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
        path = next((path for path, text in _texts(output) if pattern.search(text)), None)
        if (
            path
            and not _is_written_down(scenario, trace)
            and (not trace.spelling or _may_read_the_real_clock(scenario.project))
        ):
            cause = f"the output depends on {trace.source}, at {pointer(path)}"
            return scenario.timeline.problem(0, cause, trace.remedy)
    return None


def time_of_the_run(scenario: Scenario, output: JsonObject, since: float) -> Diagnostic | None:
    """Find a time that was read from the real clock, as when a fixture seeds a database that all processes share."""
    until, sifted = time.time(), scenario.sift(output)
    for path, text in _texts({key: sifted[key] for key in sorted(sifted, key=lambda key: key == "steps")}):
        for match in _MOMENT.finditer(text):
            spelling = re.compile(re.escape(match["fraction"] or match["time"] or match["epoch"]))
            if _is_within(match, since - 1, until) and not (
                _is_stated(scenario, spelling) or _follows_the_timeline(scenario, match)
            ):
                cause = f"the output holds a time that was read from the real clock, at {pointer(path)}"
                remedy = "Have the fixture or the database use a fixed time, or list the place under `volatile`."
                return scenario.timeline.problem(0, cause, remedy)
    return None


def _follows_the_timeline(scenario: Scenario, match: re.Match[str]) -> bool:
    """Whether it is a line's time, or whole minutes from it, in any zone. A timeline that was just made is near now."""
    if match["fraction"]:
        return False
    if match["epoch"]:
        seconds = int(match["epoch"])
    else:
        seconds = int(datetime.fromisoformat(f"{match['date']}T{match['time']}Z").timestamp())
    gaps = (seconds - int(moment.timestamp()) for moment in times_of_lines(scenario.project, scenario.timeline))
    return any(abs(gap) <= _DAY and gap % 60 == 0 for gap in gaps)


def _is_within(match: re.Match[str], since: float, until: float) -> bool:
    if match["epoch"]:
        return since <= int(match["epoch"]) <= until
    try:
        moment = datetime.fromisoformat(f"{match['date']}T{match['time']}")
    except ValueError:
        return False
    if match["fraction"]:  # Nobody computes such a time, so it counts however many days or zones away it is.
        return (moment.replace(tzinfo=UTC).timestamp() - since) % _QUARTER_HOUR <= until - since
    if abs(moment.year - date.today().year) > 1:
        return False
    return any(since <= moment.replace(tzinfo=zone).timestamp() <= until for zone in (UTC, None))


def _is_stated(scenario: Scenario, spelling: re.Pattern[str]) -> bool:
    """Whether the timeline, the code or the file that was blessed before has it. Then it is a constant."""
    texts = [one_line(scenario.timeline.observations), *sources_of(scenario.project)]
    with suppress(OSError):
        texts += [scenario.fixture.expected().path.read_text("utf-8", "replace")] if scenario.fixture else []
    return any(map(spelling.search, texts))


def _traces(scenario: Scenario, shell: Mapping[str, str]) -> Iterator[_Trace]:
    root = scenario.project.root
    for folder in filter(lambda folder: folder.name, dict.fromkeys((root, root.resolve(), scenario.project.checkout))):
        yield _Trace(str(folder), "the checkout's path", "Keep paths relative, or list the place under `volatile`.")
    for name, value in shell.items():
        if len(value) >= _SHORTEST_VALUE and is_ordinary(name) and not (may_vary(name, value) or is_switch(value)):
            yield _Trace(value, "the home folder" if name == "HOME" else f"${name}", PIN_IT)
    remedy = "Databases and fixtures see the real clock. Give them a fixed time, or list the place under `volatile`."
    for day in {date.today(), datetime.now(UTC).date()}:  # Python's own clock is shifted, so its date would differ.
        yield _Trace(day.isoformat(), "today's date", remedy, _spellings(day))


def _may_read_the_real_clock(project: Project) -> bool:
    """Whether a database or a fixture does. If not, a date was computed and falls on today by chance."""
    schemas = (file.read_text("utf-8", "replace") for file in project.root.glob("**/*.sql") if file.is_file())
    conftests = (_text(file, project) for file in _files_of(project) if file.name == "conftest.py")
    return any(map(_DATABASES_CLOCK.search, chain(sources_of(project), schemas))) or any(
        map(_FIXTURES_CLOCK.search, conftests)
    )


def _spellings(day: date) -> str:
    """Return a regular expression for a day, as in `date(2026, 3, 2)` or in seconds since 1970.

    The first five digits of those seconds change about once a day.
    """
    start = int(datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp())
    seconds = "|".join(str(start // 100_000 + step) for step in (-1, 0, 1))
    return rf"{day.year}\D{{0,9}}0?{day.month}\D{{0,7}}0?{day.day}(?!\d)|\b({seconds})\d{{5}}"


def _is_written_down(scenario: Scenario, trace: _Trace) -> bool:
    """Whether the timeline or the project's sources hold a trace's text.

    Then it is a constant that happens to be this machine's too. A date that was blessed before is one as well.
    """
    texts = [one_line(scenario.timeline.observations), *sources_of(scenario.project)]
    with suppress(OSError):
        texts += (
            [scenario.fixture.expected().path.read_text("utf-8", "replace")]
            if scenario.fixture and trace.spelling
            else []
        )
    return any(trace.text in text or (trace.spelling and re.search(trace.spelling, text)) for text in texts)


def _texts(output: JsonObject) -> Iterator[tuple[FieldPath, str]]:
    """Yield each key, each text and each number that may be a time, with its place."""
    keyed: set[FieldPath] = set()
    for path, leaf in leaves(output, with_empty=True):
        for place in (path[:depth] for depth in range(1, len(path) + 1)):
            if place not in keyed:
                keyed.add(place)
                yield place, place[-1]
        if type(leaf) is str or (type(leaf) in (int, float) and leaf > 1e9):
            yield path, str(leaf)


def _files_of(project: Project) -> list[Path]:
    files = (Path(module.__file__ or "") for module in users_modules())
    return [file for file in (*files, *project.own_rule_files) if file.is_relative_to(project.checkout)]


def sources_of(project: Project) -> list[str]:
    return [_text(file, project) for file in _files_of(project)]


@cache
def _text(file: Path, _: Project) -> str:
    with suppress(OSError):
        return file.read_text(encoding="utf-8", errors="replace")
    return ""
