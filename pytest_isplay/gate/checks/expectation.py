"""Comparing a snapshot with its expected file, and saying what differs."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from pytest_isplay.compare.snapshots import (
    Difference,
    RowDifference,
    StepDifference,
    ValueDifference,
    comparable,
    differences,
)
from pytest_isplay.compare.values import Mismatch, aligned_mismatches, shown
from pytest_isplay.gate.outcomes import Outcome, failed, passed
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import Diagnostic, InputError, Location, and_more
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.texts import changed_lines
from pytest_isplay.model.values import MISSING, Json, JsonObject, Row, freeze
from pytest_isplay.project.expected import read_expected
from pytest_isplay.project.fixtures import File

if TYPE_CHECKING:
    from pytest_isplay.compare.changes import ChangeLister

FIRST_LINE = "the first line that differs is"
_MOST_ROWS = 10
_MOST_PLACES = 20
_MOST_EXPLAINED = 4


class Wording(NamedTuple):
    missing: str
    unexpected: str
    values: str


AS_FAILURE = Wording("missing", "unexpected", "expected {}, got {}")
AS_UPDATE = Wording("removed", "added", "{} -> {}")


def bless_command(scenario: Scenario) -> tuple[str | Location, ...]:
    assert scenario.fixture is not None
    return "pytest", "--bless", Location(scenario.fixture.name)


def compare_with(scenario: Scenario, file: File, actual: JsonObject, *, explain: bool = True) -> Outcome:
    """Compare an output with an expected file.

    `explain` says whether the rows are those of the scenario's own timeline.
    """
    try:
        expected = read_expected(file.path, file.name, scenario.project.limits)
    except InputError as error:
        if file.path.exists() or file.path.is_symlink():
            return failed("expected_unreadable", *error.diagnostics)
        cause, remedy = "this expected file is missing", "Check the output below, and freeze it:"
        missing = Diagnostic(cause, Location(file.name), remedy=remedy, command=bless_command(scenario))
        return replace(failed("expected_missing", missing), actual=actual)
    if not (found := differences_of(scenario, expected, actual)):
        return passed()
    explain = explain and scenario.project.rulebook is not None
    cause, remedy = "the replay differs from this expected file", "If the change is intended:"
    lines = tuple(told(scenario, found, expected, explain=explain))
    head = _first_head(scenario, found, explain=explain)
    problem = Diagnostic(cause, Location(file.name), "", lines, remedy, bless_command(scenario))
    outcome = failed("mismatch", replace(problem, blames=scenario.timeline.where(head)))
    return replace(outcome, actual=actual, changes=lister(scenario, file).changes(expected, actual, found))


def lister(scenario: Scenario, file: File) -> "ChangeLister":
    from pytest_isplay.compare.changes import ChangeLister

    return ChangeLister(file.name, scenario.redactor, scenario.project.config.tolerance)


def differences_of(scenario: Scenario, expected: JsonObject, actual: JsonObject) -> list[Difference]:
    rulebook, config = scenario.project.rulebook, scenario.project.config
    expected, actual = comparable(expected, actual, needs_steps=bool(config.steps))
    return differences(expected, actual, rulebook.package.relations if rulebook else {}, config.tolerance)


def _heads(found: list[Difference]) -> Iterator[int]:
    for difference in found:
        if isinstance(difference, StepDifference):
            yield max(difference.head, 0)
        elif isinstance(difference, RowDifference):
            rows = (*difference.missing, *difference.unexpected, *(old for old, _ in difference.changed))
            yield from (head for row in rows if type(head := row.get("head")) is int and head > 0)


def _first_line(scenario: Scenario, found: list[Difference], expected: JsonObject) -> list[str]:
    """Say at which line the replay first differs.

    Only `steps` can tell. The heads of a branch, which has `metrics`, aren't those of the timeline's lines.
    """
    head, timeline = min(_heads(found), default=None), scenario.timeline
    if head is None or "steps" not in expected or "metrics" in expected or head > len(timeline.observations):
        return []
    if type(after := expected.get("thinned_after")) is int and head > after:
        return [f"it differs by {timeline.where(head)}. The steps are thinned there, so the cause may come earlier"]
    return [f"{FIRST_LINE} {timeline.where(head)}" if head else "it differs before any line"]


def _first_head(scenario: Scenario, found: list[Difference], *, explain: bool) -> int:
    """Return the first head at which a row differs, or else the first that explains one."""
    last = len(scenario.timeline.observations)
    if heads := [head for head in _heads(found) if head <= last]:
        return min(heads)
    from pytest_isplay.proofs.explain.explanations import first_head

    facts = (fact_of(scenario, *entry) for entry in _worth_explaining(found)) if explain else ()
    return next(filter(None, (first_head(scenario.history, *fact) for fact in facts if isinstance(fact, tuple))), 0)


def changes(scenario: Scenario, expected: JsonObject, actual: JsonObject, *, explain: bool = False) -> list[str]:
    """Describe how two outputs differ. The list is empty exactly if they are equal."""
    explain = explain and scenario.project.rulebook is not None
    return told(scenario, differences_of(scenario, expected, actual), expected, explain=explain)


def told(
    scenario: Scenario,
    found: list[Difference],
    expected: JsonObject,
    *,
    explain: bool = False,
    wording: Wording = AS_FAILURE,
) -> list[str]:
    return [*_first_line(scenario, found, expected), *describe(scenario, found, explain=explain, wording=wording)]


def describe(
    scenario: Scenario, found: list[Difference], *, explain: bool = False, wording: Wording = AS_FAILURE
) -> list[str]:
    lines: list[str] = []
    midway: list[str] = []
    reasons = {id(row): _why(scenario, each, row) for each, row in _worth_explaining(found)} if explain else {}
    for difference in found:
        if isinstance(difference, StepDifference):
            states = (
                {"state": side} if side is not MISSING else {} for side in (difference.expected, difference.actual)
            )
            midway = list(_nested(scenario, "", next(states), next(states), wording))
            lines += [f"at head {difference.head}", *(f"  {line}" for line in midway)]
        elif difference.section == "steps" and isinstance(difference, ValueDifference):
            lines.append(_unusable_steps(difference))
        elif isinstance(difference, ValueDifference):
            last = list(_nested(scenario, f"/{difference.section}", difference.expected, difference.actual, wording))
            if not (midway and difference.section == "state"):
                lines += last
            elif last != midway:
                lines += ["at the end", *(f"  {line}" for line in last)]
        else:
            lines.append(difference.relation or difference.section)
            lines += (f"  {line}" for line in _rows(scenario, difference, reasons, wording))
    return lines


def _unusable_steps(difference: ValueDifference) -> str:
    if difference.actual is MISSING:
        return "/steps: the file has them, but the setting `steps` is off"
    if difference.expected is MISSING:
        return "/steps: `steps = true` is set, but the file has none"
    return "/steps: those in the file don't fit together"


def _worth_explaining(found: list[Difference]) -> list[tuple[RowDifference, Json]]:
    """Pick the rows to explain. Those that went missing come first, whichever section they are in."""
    missing, others = [], []
    for difference in found:
        if isinstance(difference, RowDifference):
            missing += [(difference, row) for row in difference.missing[:1]]
            others += [
                (difference, row) for row in [*(old for old, _ in difference.changed), *difference.unexpected][:1]
            ]
    return [*missing, *others][:_MOST_EXPLAINED]


def _rows(
    scenario: Scenario, difference: RowDifference, reasons: dict[int, list[str]], wording: Wording
) -> Iterator[str]:
    pairs = {
        wording.missing: [(row, MISSING) for row in difference.missing],
        wording.unexpected: [(row, MISSING) for row in difference.unexpected],
        "changed": difference.changed,
    }
    for label, entries in pairs.items():
        for row, new in entries[:_MOST_ROWS]:
            yield f"{label:<10} {one_line(row)}"
            if new is not MISSING:
                yield from (f"  {line}" for line in _nested(scenario, "", row, new, wording))
            yield from (f"    {line}" for line in reasons.get(id(row), ()))
        yield from and_more(len(entries) - _MOST_ROWS, label)


def _nested(scenario: Scenario, prefix: str, expected: Json, actual: Json, wording: Wording) -> Iterator[str]:
    # A value is shown without its key, which may be all that marks it as a secret. So mask first.
    redactor = scenario.redactor
    masked = [side if side is MISSING else redactor.mask(side) for side in (expected, actual)]
    mismatches = list(aligned_mismatches(Mismatch((), *masked)))
    for mismatch in mismatches[:_MOST_PLACES]:
        if lines := changed_lines(mismatch.left, mismatch.right):
            yield from (f"{prefix}{mismatch.pointer}: the text differs", *(f"  {line}" for line in lines))
            continue
        yield f"{prefix}{mismatch.pointer}: {wording.values.format(shown(mismatch.left), shown(mismatch.right))}"
    yield from and_more(len(mismatches) - _MOST_PLACES, "places")
    if not mismatches:
        yield f"{prefix or 'it'} differs only in masked values"


def _why(scenario: Scenario, difference: RowDifference, entry: JsonObject) -> list[str]:
    from pytest_isplay.proofs.explain.explanations import short_explanation

    fact = fact_of(scenario, difference, entry)
    return short_explanation(scenario.history, *fact) if isinstance(fact, tuple) else fact


def fact_of(scenario: Scenario, difference: RowDifference, entry: JsonObject) -> tuple[str, Row, int] | list[str]:
    """Return the relation, row and head of an entry's fact, or the lines that say why it has none."""
    assert scenario.project.rulebook is not None
    last = len(scenario.timeline.observations)
    name, row, head = {
        "facts": (difference.relation, entry, last),
        "retracted": (entry.get("relation"), entry.get("row"), entry.get("head")),
        "effects": (f"intent.{entry.get('tool')}", entry.get("args"), entry.get("head")),
    }.get(difference.section, (None, None, None))
    relation = scenario.project.rulebook.package.relations.get(name) if isinstance(name, str) else None
    if relation is None:
        return [f"no relation is named {show(name)} any more"] if name else []
    columns = [column.name for column in relation.columns]
    if not (isinstance(row, dict) and row.keys() == set(columns) and type(head) is int and 0 <= head <= last):
        return []
    return relation.name, freeze([row[column] for column in columns]), head
