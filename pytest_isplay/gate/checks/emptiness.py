"""An expected file must hold something that a change of behaviour would change."""

from collections.abc import Iterator

from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, Unmatched, failed, passed
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.model.globs import PathGlobs, Progress, advance
from pytest_isplay.model.pointers import segments
from pytest_isplay.model.values import FieldPath, Json, JsonObject
from pytest_isplay.world.state_settings import VOLATILE

_ANY_KEY = "\0"
_RECORDS = ("state", "outputs", "violations")


def check_not_empty(scenario: Scenario, _: Mode) -> Outcome:
    project = scenario.project
    for pointer in project.config.volatile:
        if any(map(PathGlobs.pointers([pointer]).matches, [("state",), ("state", _ANY_KEY)])):
            cause = f"`{pointer}` makes the whole state volatile, so the expected file would prove nothing about it"
            remedy = "List only the places that vary. Without it, a refusal names each of them."
            return failed("check_failed", Diagnostic(cause, project.setting("volatile", pointer), remedy=remedy))
    if project.config.evaluator and _is_empty(_records(scenario.snapshot)):
        return passed("the state is empty and no line has an output, so this proves only that nothing raised")
    return passed()


def _records(snapshot: JsonObject) -> list[Json]:
    return [*map(snapshot.get, _RECORDS), *(edit.get("value") for edit in snapshot.get("steps", ()))]


def _is_empty(value: Json) -> bool:
    if isinstance(value, dict | list):
        return all(map(_is_empty, value.values() if isinstance(value, dict) else value))
    return value is None or value == VOLATILE


def unmatched_pointers(scenario: Scenario) -> Iterator[Unmatched]:
    """Those of `volatile` that name no place in this output."""
    project, snapshot = scenario.project, scenario.snapshot
    places: list[tuple[FieldPath, Json]] = [((key,), snapshot.get(key)) for key in ("state", "outputs")]
    places += [
        (segments(edit.get("add") or edit["set"]), edit["value"])
        for edit in snapshot.get("steps", ())
        if "value" in edit
    ]
    for pointer in project.config.volatile:
        globs = PathGlobs.pointers([pointer])
        if not any(_reaches(globs.progress_at(path), value) for path, value in places):
            where = project.setting("volatile", pointer)
            yield Unmatched(
                pointer, pointer, f"{where}: `{pointer}` matches nothing in any fixture. Correct it, or remove it."
            )


def _reaches(progress: Progress, value: Json) -> bool:
    if not progress or () in progress:
        return bool(progress)
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return any(_reaches(advance(progress, str(key)), item) for key, item in members)
