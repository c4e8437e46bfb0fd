"""Having the fresh processes replay a timeline, once for all the checks that need them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from pytest_isplay.gate.checks.order import prime
from pytest_isplay.gate.fresh.perturbations import PERTURBATIONS, Perturbation
from pytest_isplay.gate.fresh.protocol import Reply, Request
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, failed, passed
from pytest_isplay.gate.subject import Subject
from pytest_isplay.model.diagnostics import IsplayError, Location
from pytest_isplay.model.values import JsonObject
from pytest_isplay.runner.asking import output_of

SHADOWING, PROVING, _PLAIN = PERTURBATIONS[:3]
"""With rules alone there are three, and two of them audit their replay, so that the dearest checks run side by side."""
_EVERY_HEAD_UP_TO = 500
_SPREAD_HEADS = 4
_MOST_BYTES_AHEAD = 100_000
"""It may yet be skipped, and would then be waited for."""


def request_for(subject: Subject) -> Request:
    project, timeline = subject.project, subject.timeline
    questions = [(question.query, question.params, question.caller, question.head) for question in subject.questions]
    rules, text = list(map(str, project.own_rule_files)), "\n".join(timeline.lines)
    return Request(str(project.file), timeline.name, text, rules, questions)


def shadowed_heads(subject: Subject, mode: Mode) -> set[int]:
    last = len(subject.timeline.observations)
    if last <= _EVERY_HEAD_UP_TO or mode.cross_engines:
        return set(range(last + 1))
    spread = (last * part // _SPREAD_HEADS for part in range(_SPREAD_HEADS + 1))
    return {*spread, *(question.head for question in subject.questions if 0 <= question.head <= last)}


def _requests(subject: Subject, mode: Mode) -> dict[Perturbation, Request]:
    request = request_for(subject)
    if subject.project.runs_python:
        return dict.fromkeys(PERTURBATIONS, request) | {PERTURBATIONS[0]: replace(request, starts=True)}
    shadowed = replace(request, shadowed=sorted(shadowed_heads(subject, mode)))
    return {SHADOWING: shadowed, PROVING: replace(request, proved=True), _PLAIN: request}


def check_survives(subject: Subject, mode: Mode) -> Outcome:
    """Users' code runs in the helpers first, where a hang or an exit can't take pytest with it."""
    if users_code := subject.project.runs_python:
        mode.helpers.launch(PERTURBATIONS, users_code=True)
        prime(subject, mode.helpers)
    mode.helpers.start(subject.timeline, partial(_requests, subject, mode), users_code=users_code)
    return endings(subject, mode.helpers.replies() if users_code else {})


def start_upcoming(mode: Mode) -> None:
    """With rules alone they needn't idle while pytest moves on. Its own item says what is wrong with it."""
    subject = mode.upcoming
    if subject and subject.fixture and not (subject.project.runs_python or mode.refresh):
        with suppress(IsplayError, OSError):
            if subject.fixture.path.stat().st_size <= _MOST_BYTES_AHEAD:
                # A copy, since a hook may yet write the file. Its item then asks for something else.
                check_survives(Subject(subject.project, subject.fixture), mode)


def endings(subject: Subject, replies: Mapping[Perturbation, Reply]) -> Outcome:
    for varied, reply in replies.items():
        if reply.ending:
            details = (*reply.ending.details, f"in {varied}")
            problem = replace(reply.ending, where=Location(subject.timeline.name), details=details)
            return failed("replay_failed" if reply.began else "load_failed", problem)
    return passed()


def first_output(subject: Subject) -> JsonObject:
    return output_of(subject.snapshot, subject.run.answers, subject.questions)


def audit_by(auditor: Perturbation, subject: Subject, mode: Mode) -> Reply:
    """For rules alone. An audit that didn't finish is an error."""
    check_survives(subject, mode)
    replies = mode.helpers.replies(first_output(subject))
    if problems := endings(subject, replies).problems or replies[auditor].problems:
        raise IsplayError(*problems)
    return replies[auditor]
