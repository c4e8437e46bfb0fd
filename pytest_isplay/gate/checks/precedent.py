"""Bringing up to date what the expected file settled: its steps, its names, and which of its ids are constants."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from msgspec import structs

from pytest_isplay.gate.checks.expectation import differences_of
from pytest_isplay.gate.determinism.fresh_replays import request_for
from pytest_isplay.gate.determinism.protocol import PERTURBATIONS
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, passed
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.precedents import shown_origins, stored_content
from pytest_isplay.runner.asking import ids_seen
from pytest_isplay.sandbox.guard import StoppedError
from pytest_isplay.world.ids import NAME, revealed
from pytest_isplay.world.precedent import Origin


def renew_precedent(scenario: Scenario, mode: Mode) -> Outcome:
    """Have the scenario give what would be written, unless its file still holds. Then one replay is all it takes."""
    project, fixture = scenario.project, scenario.fixture
    if fixture is None or not project.config.evaluator:
        return passed()
    precedent, file = scenario.timeline.precedent, fixture.expected()
    if not (precedent.lacks_steps or project.config.generated_ids):
        return passed()
    stored = stored_content(file, project.limits)
    if stored is not None and _holds(scenario, stored):
        is_gated = mode.gates_for(file) or (mode.bless and scenario.has_checks_to_fill)
        if precedent.lacks_ids or precedent.lacks_steps or not is_gated:
            return passed()
    elif stored is not None:
        origins = _origins(scenario, stored) if precedent.lacks_ids else precedent.origins
        scenario.follow(structs.replace(precedent, origins=origins, lacks_ids=False, lacks_steps=False))
    if project.config.generated_ids:
        constants = find_constants(scenario, mode, precedent.constants)
        scenario.follow(structs.replace(scenario.timeline.precedent, constants=constants))
    return passed()


def _holds(scenario: Scenario, stored: JsonObject) -> bool:
    try:
        snapshot = scenario.snapshot
    except IsplayError as error:
        # A name that has moved may be why it fails. If not, a second replay could only hide the first one's cause.
        if isinstance(error, StoppedError) or not scenario.project.config.generated_ids:
            raise
        return False
    with suppress(IsplayError):
        return not differences_of(scenario, stored, snapshot)
    return False


def _origins(scenario: Scenario, stored: JsonObject) -> tuple[Origin, ...]:
    """Return what the names meant in a file without `ids`. The replay's own are exact, if no name has moved."""
    timeline, kind_field = scenario.timeline, scenario.project.kind_field
    were = shown_origins(stored, timeline, kind_field)
    with suppress(IsplayError):
        actual = {key: value for key, value in scenario.snapshot.items() if key in stored}
        now = {origin.id: origin for origin in shown_origins(actual, timeline, kind_field)}
        has_stayed = len(now) == len(were) and all(
            old.id in now and old.head == now[old.id].head and set(old.at) & set(now[old.id].at) for old in were
        )
        is_edited = stored.get("observations") != actual.get("observations")
        if scenario.run.ids and (has_stayed or (is_edited and _places(now.values()) <= _places(were))):
            return tuple(scenario.run.ids.origins)
    if {origin.id for origin in were}.issuperset(NAME.findall(timeline.whole_text)):
        return tuple(were)
    # A line writes a name that the file never shows. New ids start far beyond, so that it can't come to mean one.
    beyond = 10 ** len(str(10 * (len(timeline.observations) + len(were))))
    return *were, Origin(id=f"[ID:{beyond}]", head=0, kind="", nth=-1, at=())


def _places(origins: Collection[Origin]) -> set[str]:
    return {place for origin in origins for place in origin.at}


def find_constants(scenario: Scenario, mode: Mode, known: Collection[str] = ()) -> tuple[str, ...]:
    """Return the ids that come again in a second replay and in a fresh process, but for secrets.

    What a module or a session's fixture made is the same only within its process.
    """
    if not (ids := scenario.run.ids) or not ids.seen:
        return ()
    again: JsonObject = {}
    with suppress(IsplayError):  # The check of determinism says why a second replay fails.
        again = scenario.anew(lambda: ids_seen(scenario.project, scenario.timeline, scenario.questions))
    constants = _harmless(scenario, [text for text, head in ids.seen.items() if again.get(text) == head])
    if not (mode.is_doomed or set(constants) <= set(known)):
        fresh = mode.processes.ask(PERTURBATIONS[0], replace(request_for(scenario), ids=True)).output or {}
        constants = [text for text in constants if fresh.get(text) == ids.seen[text]]
    return tuple(sorted(constants))


def _harmless(scenario: Scenario, constants: list[str]) -> list[str]:
    """Leave out those that would be masked. Under a name, they reach no file."""
    if not (constants and (ids := scenario.run.ids)):
        return []
    texts = {name: text for name, text in ids.texts.items() if text in constants}
    shown = {**revealed(scenario.snapshot, texts), "ids": [{"constant": text} for text in constants]}
    plain, masked = one_line(shown), one_line(scenario.project.redactor().mask(shown))
    spellings = {text: one_line(text)[1:-1] for text in constants if text not in ids.finder.credentials}
    return [text for text, spelling in spellings.items() if masked.count(spelling) >= plain.count(spelling)]
