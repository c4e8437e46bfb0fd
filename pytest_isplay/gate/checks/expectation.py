"""Comparing a snapshot with its expected file, and saying what differs."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from pytest_isplay.gate.outcomes import Outcome, failed, passed
from pytest_isplay.gate.subject import Subject
from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import Diagnostic, InputError, Location
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.values import MISSING, Json, JsonObject, freeze
from pytest_isplay.project.expected import read_expected
from pytest_isplay.project.fixtures import File
from pytest_isplay.runner.compare import Difference, RowDifference, ValueDifference, differences
from pytest_isplay.runner.nested import explained_mismatches, shown

_MOST_ROWS = 10
_MOST_PLACES = 20
_MOST_EXPLAINED = 4


class Wording(NamedTuple):
    missing: str
    unexpected: str
    values: str


AS_FAILURE = Wording("missing", "unexpected", "expected {}, got {}")
AS_UPDATE = Wording("removed", "added", "{} -> {}")


def bless_command(subject: Subject) -> tuple[str | Location, ...]:
    assert subject.fixture is not None
    return "pytest", "--bless", Location(subject.fixture.name)


def compare_with(subject: Subject, file: File, actual: JsonObject, *, explain: bool = True) -> Outcome:
    """`explain` says whether the rows are those of the subject's own timeline."""
    try:
        expected = read_expected(file.path, file.name, subject.project.limits)
    except InputError as error:
        if file.path.exists():
            return failed("expected_unreadable", *error.diagnostics)
        cause, remedy = "this expected file is missing", "Check the output below, and freeze it:"
        missing = Diagnostic(cause, Location(file.name), remedy=remedy, command=bless_command(subject))
        return replace(failed("expected_missing", missing), actual=actual)
    if not (lines := changes(subject, expected, actual, explain=explain)):
        return passed()
    cause, remedy = "the replay differs from this expected file", "If the change is intended:"
    problem = Diagnostic(cause, Location(file.name), "", tuple(lines), remedy, bless_command(subject))
    return replace(failed("mismatch", problem), actual=actual)


def changes(
    subject: Subject, expected: JsonObject, actual: JsonObject, *, explain: bool = False, wording: Wording = AS_FAILURE
) -> list[str]:
    """Empty exactly if the two are equal."""
    rulebook = subject.project.rulebook
    found = differences(expected, actual, rulebook.package.relations if rulebook else {})
    return describe(subject, found, explain=explain and rulebook is not None, wording=wording)


def describe(
    subject: Subject, found: list[Difference], *, explain: bool = False, wording: Wording = AS_FAILURE
) -> list[str]:
    lines: list[str] = []
    reasons = (
        {id(row): _why(subject, difference, row) for difference, row in _worth_explaining(found)} if explain else {}
    )
    for difference in found:
        if isinstance(difference, ValueDifference):
            lines += _nested(subject, f"/{difference.section}", difference.expected, difference.actual, wording)
        else:
            lines.append(difference.relation or difference.section)
            lines += (f"  {line}" for line in _rows(subject, difference, reasons, wording))
    return lines


def _worth_explaining(found: list[Difference]) -> list[tuple[RowDifference, Json]]:
    """Rows that went missing come first, whichever section they are in."""
    missing, others = [], []
    for difference in found:
        if isinstance(difference, RowDifference):
            missing += [(difference, row) for row in difference.missing[:1]]
            others += [
                (difference, row) for row in [*(old for old, _ in difference.changed), *difference.unexpected][:1]
            ]
    return [*missing, *others][:_MOST_EXPLAINED]


def _rows(
    subject: Subject, difference: RowDifference, reasons: dict[int, list[str]], wording: Wording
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
                yield from (f"  {line}" for line in _nested(subject, "", row, new, wording))
            yield from (f"    {line}" for line in reasons.get(id(row), ()))
        if len(entries) > _MOST_ROWS:
            yield f"... and {len(entries) - _MOST_ROWS:,} more {label}"


def _nested(subject: Subject, prefix: str, expected: Json, actual: Json, wording: Wording) -> Iterator[str]:
    # A value is shown without its key, which may be all that marks it as a secret. So mask first.
    redactor = subject.redactor
    masked = [side if side is MISSING else redactor.mask(side) for side in (expected, actual)]
    mismatches = explained_mismatches(*masked)
    for mismatch in mismatches[:_MOST_PLACES]:
        yield f"{prefix}{mismatch.pointer}: {wording.values.format(shown(mismatch.left), shown(mismatch.right))}"
    if len(mismatches) > _MOST_PLACES:
        yield f"... and {len(mismatches) - _MOST_PLACES:,} more places"
    if not mismatches:
        yield f"{prefix or 'it'} differs only in masked values"


def _why(subject: Subject, difference: RowDifference, entry: JsonObject) -> list[str]:
    from pytest_isplay.proofs.explain.explanations import short_explanation

    assert subject.project.rulebook is not None
    last = len(subject.timeline.observations)
    name, row, head = {
        "facts": (difference.relation, entry, last),
        "retracted": (entry.get("relation"), entry.get("row"), entry.get("head")),
        "effects": (f"intent.{entry.get('tool')}", entry.get("args"), entry.get("head")),
    }.get(difference.section, (None, None, None))
    relation = subject.project.rulebook.package.relations.get(name) if isinstance(name, str) else None
    if relation is None:
        return [f"no relation is named {show(name)} any more"] if name else []
    columns = [column.name for column in relation.columns]
    if not (isinstance(row, dict) and row.keys() == set(columns) and type(head) is int and 0 <= head <= last):
        return []
    return short_explanation(subject.history, relation.name, freeze([row[column] for column in columns]), head)
