"""What can't be varied is recognised in the output: the checkout's path, some variables, and a database's own clock."""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from pathlib import Path
from typing import NamedTuple

from pytest_isplay.gate.checks.portability import PIN_IT
from pytest_isplay.gate.fresh.variables import is_ordinary, is_switch, may_vary
from pytest_isplay.gate.subject import Subject
from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.pointers import pointer
from pytest_isplay.model.values import FieldPath, Json, JsonObject
from pytest_isplay.world.user_code import users_modules

_SHORTEST_VALUE = 8
_OWN_CLOCKS = ("sqlite3", "psycopg", "psycopg2", "asyncpg", "pymysql", "MySQLdb", "duckdb", "pymongo", "redis", "numpy")


class _Trace(NamedTuple):
    text: str
    source: str
    remedy: str
    spelling: str = ""
    """A pattern for the other ways in which a person may have written it down."""


def trace_of_machine(subject: Subject, output: JsonObject, shell: Mapping[str, str]) -> Diagnostic | None:
    whole = one_line(output := subject.sift(output))
    for trace in _traces(subject, shell):
        if one_line(trace.text)[1:-1] not in whole:
            continue
        pattern = re.compile(rf"(?<![\w.-]){re.escape(trace.text)}(?![a-z\d_-])")
        path = next((path for path, text in _texts(output, ()) if pattern.search(text)), None)
        if path and not _is_written_down(subject, trace):
            cause = f"the output depends on {trace.source}, at {pointer(path)}"
            return subject.timeline.problem(0, cause, trace.remedy)
    return None


def _traces(subject: Subject, shell: Mapping[str, str]) -> Iterator[_Trace]:
    root = subject.project.root
    for folder in filter(lambda folder: folder.name, dict.fromkeys((root, root.resolve(), _checkout(root)))):
        yield _Trace(str(folder), "the checkout's path", "Keep paths relative, or list the place under `volatile`.")
    for name, value in shell.items():
        if len(value) >= _SHORTEST_VALUE and is_ordinary(name) and not (may_vary(name, value) or is_switch(value)):
            yield _Trace(value, "the home folder" if name == "HOME" else f"${name}", PIN_IT)
    if not sys.modules.keys().isdisjoint(_OWN_CLOCKS):  # Python's own clock is shifted, so its date differs.
        remedy = "A database has a clock of its own. Hand it the time, or list the place under `volatile`."
        for day in {date.today(), datetime.now(UTC).date()}:
            yield _Trace(day.isoformat(), "today's date", remedy, _spellings(day))


def _checkout(root: Path) -> Path:
    return next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)


def _spellings(day: date) -> str:
    """As in `date(2026, 3, 2)`, or in seconds since 1970, of which the first five digits change about once a day."""
    start = int(datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp())
    seconds = "|".join(str(start // 100_000 + step) for step in (-1, 0, 1))
    return rf"{day.year}\D{{0,9}}0?{day.month}\D{{0,7}}0?{day.day}(?!\d)|\b({seconds})\d{{5}}"


def _is_written_down(subject: Subject, trace: _Trace) -> bool:
    """Then it is a constant that happens to be this machine's too. A date that was blessed before is one as well."""
    project, texts = subject.project, [one_line(subject.timeline.observations)]
    sources, checkout = (Path(module.__file__ or "") for module in users_modules()), _checkout(project.root)
    files = [*(file for file in sources if file.is_relative_to(checkout)), *project.own_rule_files]
    files += [subject.fixture.expected().path] if subject.fixture and trace.spelling else []
    for file in files:
        with suppress(OSError):
            texts.append(file.read_text(encoding="utf-8", errors="replace"))
    return any(trace.text in text or (trace.spelling and re.search(trace.spelling, text)) for text in texts)


def _texts(value: Json, path: FieldPath) -> Iterator[tuple[FieldPath, str]]:
    if isinstance(value, str):
        yield path, value
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in members:
        yield from _texts(key, (*path, str(key)))
        yield from _texts(item, (*path, str(key)))
