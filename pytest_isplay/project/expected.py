"""Expected files: one row a line, so that a pull request shows the change in behaviour and nothing else."""

from pathlib import Path

from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.garbage import collector_paused
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import Json, JsonObject
from pytest_isplay.project.documents import read_json
from pytest_isplay.world.base import FORMAT

_NESTING = frozenset((dict, list))


class NewerFormatError(InputError):
    """A later release wrote this file. Bless must not replace what it can't read."""


@collector_paused()
def read_expected(path: Path, name: str, limits: Limits) -> JsonObject:
    document = read_json(path, name, limits, unique_keys=False)
    content = document.value
    version = content.get("format") if isinstance(content, dict) else None
    if type(version) is not int or version < 1:
        cause = "this isn't an expected file: it has no `format` number"
        raise InputError(document.problem(cause, "Restore it, or bless its timeline by name.", "format"))
    if version > FORMAT:
        cause = f"format {version} is newer than this release reads ({FORMAT})"
        raise NewerFormatError(document.problem(cause, "To read it, upgrade pytest-isplay.", "format"))
    return dict(content)


def expected_text(snapshot: JsonObject) -> str:
    # The order of keys in a user's own values may vary from run to run, so those are sorted.
    sections = {key: _sorted_keys(value) if key == "state" else value for key, value in snapshot.items()}
    return _block(sections, "") + "\n"


def _block(value: Json, margin: str) -> str:
    inner = margin + "  "
    if isinstance(value, dict) and value:
        members = (f"{inner}{one_line(key)}: {_block(item, inner)}" for key, item in value.items())
        return "{\n" + ",\n".join(members) + f"\n{margin}}}"
    if isinstance(value, list) and value:
        return "[\n" + ",\n".join(inner + one_line(_row(item)) for item in value) + f"\n{margin}]"
    return one_line(value)


def _row(row: Json) -> Json:
    """Columns keep their declared order. What is inside them is sorted."""
    if type(row) is not dict or _NESTING.isdisjoint(map(type, row.values())):
        return row
    named = ("row", "args") if "head" in row and ("status" in row or "relation" in row or "name" in row) else ()
    return {key: _columns(cell) if key in named else _sorted_keys(cell) for key, cell in row.items()}


def _columns(row: Json) -> Json:
    return {key: _sorted_keys(cell) for key, cell in row.items()} if type(row) is dict else _sorted_keys(row)


def _sorted_keys(value: Json) -> Json:
    if type(value) is dict:
        return {key: _sorted_keys(value[key]) for key in sorted(value)}
    return list(map(_sorted_keys, value)) if type(value) is list else value
