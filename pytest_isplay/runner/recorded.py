"""Query results recorded in a timeline: verifying them, and refreshing their digests."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

import msgspec

from pytest_isplay.compare.snapshots import tolerated
from pytest_isplay.compare.values import first_mismatch, shown
from pytest_isplay.model.canonical import canonical, digest, show
from pytest_isplay.model.diagnostics import Diagnostic, InputError, Location
from pytest_isplay.model.jsontext import JsonSyntaxError, parse
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import MISSING, JsonObject, same
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.runner.asking import Answer, Question
from pytest_isplay.world.base import kind_of, payload_of

_EDIT_ROWS = "If the change is intended, edit the recorded rows to say so, and then refresh the digests."


class Recorded(msgspec.Struct, frozen=True):
    head: int
    """Of the `query.result` observation itself."""
    result: JsonObject
    question: Question | Diagnostic
    """What was asked, or why that can't be known."""


def recorded_results(timeline: Timeline, kind_field: str) -> list[Recorded]:
    requests: dict[str, JsonObject] = {}
    found = []
    for head, observation in enumerate(timeline.observations, 1):
        if (kind := kind_of(observation, kind_field)) in ("query.request", "query.result"):
            payload = payload_of(observation, kind_field)
            payload = payload if isinstance(payload, dict) else {}
            identity = canonical(payload.get("request_id"))
            if kind == "query.result":
                found.append(Recorded(head, payload, _question(timeline, head, requests.get(identity), payload)))
            elif "request_id" in payload:
                requests[identity] = payload
    return found


def _question(timeline: Timeline, head: int, request: JsonObject | None, result: JsonObject) -> Question | Diagnostic:
    if request is None:
        cause = f"`request_id` is {shown(result.get('request_id', MISSING))}, but no earlier query.request has that id"
        return timeline.problem(head, cause, "Put the request before its result.")
    name, params, caller = request.get("query"), request.get("params", {}), request.get("caller")
    if not (isinstance(name, str) and isinstance(params, dict) and isinstance(caller, str | None)):
        remedy = "A request has `query` (text), and perhaps `params` (an object) and `caller` (text)."
        return timeline.problem(head, f"the request of this result is malformed: {show(request)}", remedy)
    asked_at = result.get("head", head - 1 if "denied" in result else MISSING)
    if type(asked_at) is not int or (not 0 <= asked_at < head and "denied" not in result):
        cause = f"`head` is {shown(asked_at)}, but must be a head from 0 to {head - 1}"
        return timeline.problem(head, cause, "Give the head at which the query was answered.")
    return Question.of(name, params, caller, asked_at if asked_at < head else -1)


def _current_digests(recorded: Recorded, answer: Answer) -> dict[str, str]:
    return (
        {} if answer.denial else {"query_digest": answer.query_digest, "result_digest": digest(recorded.result["rows"])}
    )


def recorded_problems(
    timeline: Timeline, results: list[Recorded], answers: Mapping[Question, Answer], tolerance: float
) -> Iterator[Diagnostic]:
    refresh = ("pytest", "--bless", "--refresh-recorded-digests", Location(timeline.name))
    for recorded in results:
        if isinstance(recorded.question, Diagnostic):
            yield recorded.question
        elif (answer := answers[recorded.question]).unasked:
            yield timeline.problem(
                recorded.head, f"this result can't be verified: {answer.unasked}", "Add that method."
            )
        elif fault := _content_problem(timeline, recorded, answer, tolerance):
            yield fault
        else:
            for name, current in _current_digests(recorded, answer).items():
                if (stated := recorded.result.get(name, MISSING)) != current:
                    details = (f"recorded: {shown(stated)}", f"current:  {show(current)}")
                    remedy = "Replay still gives the recorded rows, so refresh the digests:"
                    yield Diagnostic(f"`{name}` is stale", timeline.where(recorded.head), "", details, remedy, refresh)


def _content_problem(timeline: Timeline, recorded: Recorded, answer: Answer, tolerance: float) -> Diagnostic | None:
    if answer.error:
        return answer.error.at(timeline.where(recorded.head)).diagnostics[0]
    stated = {key: recorded.result[key] for key in ("rows", "denied") if key in recorded.result}
    replayed = {"denied": answer.denial.reason} if answer.denial else {"rows": answer.rows}
    if (mismatch := first_mismatch(stated, tolerated(stated, replayed, tolerance))) is None:
        return None
    details = [f"recorded: {shown(mismatch.left)}", f"replayed: {shown(mismatch.right)}"]
    details += [str(answer.denial)] if answer.denial else []
    cause = f"`{mismatch.pointer[1:]}` of this recorded result differs from what replay gives"
    return Diagnostic(cause, timeline.where(recorded.head), details=tuple(details), remedy=_EDIT_ROWS)


def refreshed_lines(
    timeline: Timeline, results: list[Recorded], answers: Mapping[Question, Answer], project: Project
) -> dict[int, str]:
    """Return the lines whose digests are stale though their rows are right, with fresh digests, by line number."""
    lines = {}
    for recorded in results:
        if isinstance(recorded.question, Diagnostic):
            continue
        answer, line = answers[recorded.question], timeline.text_at(recorded.head)
        if answer.unasked or _content_problem(timeline, recorded, answer, project.config.tolerance):
            continue
        for name, current in _current_digests(recorded, answer).items():
            if (edited := _with_field(line, name, current, project.kind_field, project.limits)) is None:
                remedy = f'A refresh adds nothing to a timeline. Add "{name}": "" to the result first.'
                raise InputError(
                    timeline.problem(recorded.head, f"`{name}` is missing; it should be {show(current)}", remedy)
                )
            line = edited
        if line != timeline.text_at(recorded.head):
            if recorded.head in timeline.included:
                cause = "a refresh doesn't edit an included file, which other timelines may share"
                raise InputError(timeline.problem(recorded.head, cause, "Put this in that line's place.", [line]))
            lines[timeline.where(recorded.head).line] = line
    return lines


def _with_field(line: str, name: str, value: str, kind_field: str, limits: Limits) -> str | None:
    """The line with one field of its payload changed, and no other byte. A row may hold the same key."""

    def payload(text: str) -> JsonObject:
        return dict(payload_of(parse(text, limits), kind_field))

    wanted = {**payload(line), name: value}
    for match in re.finditer(rf'"{name}"\s*:\s*("(?:[^"\\]|\\.)*"|null)', line):
        edited = f'{line[: match.start(1)]}"{value}"{line[match.end(1) :]}'
        with suppress(JsonSyntaxError):
            if same(payload(edited), wanted):
                return edited
    return None
