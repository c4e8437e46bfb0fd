"""Having the fresh processes replay a timeline, once for all the checks that need them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

from msgspec import to_builtins

from pytest_isplay.gate.determinism.order import prime
from pytest_isplay.gate.determinism.portability import aspects_to_vary
from pytest_isplay.gate.determinism.protocol import ELSEWHERE, PERTURBATIONS, Perturbation, Reply, Request
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, failed, passed
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.diagnostics import IsplayError, Location
from pytest_isplay.model.values import JsonObject
from pytest_isplay.runner.asking import output_of

SHADOWING, PROVING, _PLAIN = PERTURBATIONS[:3]
"""With rules alone there are three, and two of them audit their replay, so that the dearest checks run side by side."""
_EVERY_HEAD_UP_TO = 500
_SPREAD_HEADS = 4
_MOST_BYTES_AHEAD = 100_000
"""It may yet be skipped, and would then be waited for."""


def request_for(scenario: Scenario) -> Request:
    project, timeline = scenario.project, scenario.timeline
    questions = [(question.query, question.params, question.caller, question.head) for question in scenario.questions]
    rules, text = list(map(str, project.own_rule_files)), "\n".join(timeline.lines)
    return Request(str(project.file), timeline.name, text, rules, questions, precedent=to_builtins(timeline.precedent))


def shadowed_heads(scenario: Scenario, mode: Mode) -> set[int]:
    last = len(scenario.timeline.observations)
    if last <= _EVERY_HEAD_UP_TO or mode.cross_engines:
        return set(range(last + 1))
    spread = (last * part // _SPREAD_HEADS for part in range(_SPREAD_HEADS + 1))
    return {*spread, *(question.head for question in scenario.questions if 0 <= question.head <= last)}


def _requests(scenario: Scenario, mode: Mode) -> dict[Perturbation, Request]:
    request = request_for(scenario)
    if scenario.project.runs_python:
        usual = _scouted(scenario, mode)
        # One process can be the other machine too. That spares a start, for as long as no output depends on it.
        aspects = () if mode.processes.culprit else aspects_to_vary(mode.processes, usual)
        others = (replace(each, elsewhere=aspects) if each == ELSEWHERE else each for each in PERTURBATIONS[1:])
        return {PERTURBATIONS[0]: replace(request, starts=True)} | dict.fromkeys(others, request)
    shadowed = replace(request, shadowed=sorted(shadowed_heads(scenario, mode)))
    return {SHADOWING: shadowed, PROVING: replace(request, proved=True), _PLAIN: request}


def check_survives(scenario: Scenario, mode: Mode) -> Outcome:
    """Start the fresh processes on a timeline, and check that users' code gets through it.

    Users' code runs in the fresh processes first, where a hang or an exit can't take pytest with it.
    """
    if users_code := scenario.project.runs_python:
        mode.processes.launch(PERTURBATIONS[:3], users_code=True)
        prime(scenario, mode.processes)
    mode.processes.start(scenario.timeline, partial(_requests, scenario, mode), users_code=users_code)
    return endings(scenario, mode.processes.replies() if users_code else {})


def scout(scenario: Scenario, mode: Mode) -> dict[Perturbation, Reply]:
    """Wait for only the first of the fresh processes to replay users' code, and start no other."""
    if (usual := _scouted(scenario, mode)).is_apart:
        _, *others = _requests(scenario, mode).items()
        mode.processes.send_ahead(dict(others))
    return {PERTURBATIONS[0]: usual}


def _scouted(scenario: Scenario, mode: Mode) -> Reply:
    return mode.processes.ask_once(scenario.timeline, PERTURBATIONS[0], replace(request_for(scenario), starts=True))


def check_scout_survives(scenario: Scenario, mode: Mode) -> Outcome:
    """Check that the scout gets through the timeline.

    A hang or an exit shows there, where it can't take pytest with it.
    """
    return endings(scenario, scout(scenario, mode))


def start_upcoming(mode: Mode) -> None:
    """Start the fresh processes on the next timeline.

    With rules alone they needn't idle while pytest moves on. The timeline's own item says what is wrong with it.
    """
    scenario = mode.upcoming
    if scenario and scenario.fixture and not (scenario.project.runs_python or mode.refresh):
        with suppress(IsplayError, OSError):
            if scenario.fixture.path.stat().st_size <= _MOST_BYTES_AHEAD:
                # A copy, since a hook may yet write the file. Its item then asks for something else.
                check_survives(Scenario(scenario.project, scenario.fixture), mode)


def endings(scenario: Scenario, replies: Mapping[Perturbation, Reply]) -> Outcome:
    for varied, reply in replies.items():
        if reply.ending:
            details = (*reply.ending.details, f"in {varied}")
            problem = replace(reply.ending, where=Location(scenario.timeline.name), details=details)
            return failed("replay_failed" if reply.began else "load_failed", problem)
    return passed()


def first_output(scenario: Scenario) -> JsonObject:
    return output_of(scenario.snapshot, scenario.run.answers, scenario.questions)


def audit_by(auditor: Perturbation, scenario: Scenario, mode: Mode) -> Reply:
    """Return the reply of the process that audits, for rules alone. An audit that didn't finish is an error."""
    check_survives(scenario, mode)
    replies = mode.processes.replies(first_output(scenario))
    if problems := endings(scenario, replies).problems or replies[auditor].problems:
        raise IsplayError(*problems)
    return replies[auditor]
