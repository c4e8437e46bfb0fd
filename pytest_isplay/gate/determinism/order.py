"""Output mustn't depend on which timelines were replayed before."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from msgspec import to_builtins

from pytest_isplay.gate.determinism.processes import FreshProcesses
from pytest_isplay.gate.determinism.protocol import FORGETFUL, PRIMED, Perturbation, Reply, Request
from pytest_isplay.gate.determinism.varying import Later, agrees, variation
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.diagnostics import Diagnostic, InputError, and_more
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.directives import directive
from pytest_isplay.project.timeline import Timeline

_MOST_AHEAD = 20
_MOST_NAMES = 5
_REMEDY = "Keep that on the evaluator's instance, or reset it for each replay, in the factory or in a pytest fixture."


def prime(scenario: Scenario, processes: FreshProcesses) -> None:
    """Have one process replay other timelines first, once for a folder.

    A timeline that is blessed alone won't stay alone.
    """
    if scenario.fixture is None or scenario.fixture.folder.path in processes.primed:
        return
    processes.primed.add(scenario.fixture.folder.path)
    for timeline in islice(_blessed_neighbours(scenario), _MOST_AHEAD):
        request = Request(str(scenario.project.file), timeline.name, "\n".join(timeline.lines))
        if processes.ask(PRIMED, replace(request, precedent=to_builtins(timeline.precedent))).ending:
            return  # Its own item says so.


def _blessed_neighbours(scenario: Scenario) -> Iterator[Timeline]:
    """Yield the folder's other blessed timelines, last first.

    They run under this one's marks, so those with marks of their own stay out.
    """
    assert scenario.fixture is not None
    project, folder = scenario.project, scenario.fixture.folder
    for stem, names in reversed(folder.timelines.items()):
        if stem != scenario.fixture.stem and folder.sidecar(stem, ".expected.json"):
            with suppress(InputError):
                timeline = project.read_timeline(folder.path / names[0])
                if not any((found := directive(line)) and found.word == "mark" for line in timeline.lines):
                    yield timeline


def order_problem(
    scenario: Scenario,
    processes: FreshProcesses,
    request: Request,
    first: JsonObject,
    replies: dict[Perturbation, Reply],
) -> Diagnostic | None:
    """Find out whether the output depends on what ran before.

    If only the two processes with another past disagree, new ones tell whether that past is why. A reply that undoing
    has spoilt is replaced.
    """
    odd = {varied for varied, reply in replies.items() if not agrees(scenario, first, reply.output)}
    if not odd <= {FORGETFUL, PRIMED}:
        return None
    leftovers = replies[FORGETFUL].leftovers if odd else []
    if FORGETFUL in odd and leftovers:
        alone = replies[FORGETFUL] = processes.ask(FORGETFUL, request, anew=True)
        if not (alone.ending or agrees(scenario, first, alone.output)):
            return _problem(scenario, first, Later.of(alone, "a fresh process in which nothing ran before"), leftovers)
    if PRIMED in odd and agrees(scenario, first, processes.ask(PRIMED, request, anew=True).output):
        later = Later.of(replies[PRIMED], "a fresh process in which other timelines ran before")
        return _problem(scenario, first, later, leftovers)
    return None


def _problem(scenario: Scenario, first: JsonObject, later: Later, leftovers: list[str]) -> Diagnostic:
    names = ", ".join([*leftovers[:_MOST_NAMES], *and_more(len(leftovers) - _MOST_NAMES)])
    problem = variation(scenario, first, [later], "which fixtures ran before")
    assert problem is not None
    details = (*problem.details, f"replays change {names}") if names else problem.details
    return replace(problem, details=details, remedy=_REMEDY)
