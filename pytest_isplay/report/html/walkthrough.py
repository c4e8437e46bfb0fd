"""One fixture, step by step, with the proof of each fact where it came. Masked first, and abridged after."""

import json
from collections.abc import Container, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.gate.secrets import Secrets
from pytest_isplay.model.canonical import fact_id
from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.model.pointers import segments
from pytest_isplay.model.values import Fact, Json, JsonObject
from pytest_isplay.proofs.explain.conditions import tests_text
from pytest_isplay.proofs.explain.explainer import Explainer
from pytest_isplay.proofs.explain.reasons import nested
from pytest_isplay.proofs.history import History
from pytest_isplay.proofs.proof import NoProofError, Proof
from pytest_isplay.proofs.prover import Prover
from pytest_isplay.redact.redactor import Redactor
from pytest_isplay.report.bundle.portable import portable
from pytest_isplay.report.html.abridging import MOST_ITEMS, abridged
from pytest_isplay.report.html.conversation import conversation
from pytest_isplay.report.html.effects import EffectClasses
from pytest_isplay.report.result import problem_json
from pytest_isplay.report.text.proofs import proofs_json
from pytest_isplay.runner.stepping import Stepper
from pytest_isplay.world.base import kind_of, payload_of

if TYPE_CHECKING:
    from pytest_isplay.report.html.requests import Requests

_FIRST_STEPS, _LAST_STEPS, _NEAR_FAILURE = 250, 50, 25
_MOST_NODES = 3000
_MOST_ABSENCES, _MOST_OF_AN_ABSENCE = 40, 2


def walkthrough(scenario: Scenario, line: int | None) -> JsonObject:
    """A long timeline is kept at its ends, and around `line`."""
    try:
        timeline = scenario.timeline
    except IsplayError as error:
        return {"observations": 0, "steps": [], "start": [], "nodes": {}, "error": _stop(scenario, error)}
    last = len(timeline.observations)
    focus = timeline.line_numbers.index(line) + 1 if line in timeline.line_numbers else 0
    kept = {*range(_FIRST_STEPS + 1), *range(last - _LAST_STEPS + 1, last + 1)}
    kept.update(range(focus - _NEAR_FAILURE, focus + _NEAR_FAILURE + 1))
    states = States(scenario.secrets, kept, focus or last)
    stepper, stop = Stepper(timeline, scenario.project.kind_field, states.see, kept), None
    requests = _requests(scenario, kept)
    try:
        scenario.replay([stepper, requests] if requests else [stepper], history=True)
    except IsplayError as error:  # What came before it is how one finds its cause.
        stop = error
    scenario.secrets.note([stepper.records])
    steps = [step | _in_place(scenario, step) for step in stepper.records]
    history = scenario.history if scenario.project.rulebook else None
    start: JsonObject = {"head": 0}
    nodes = (
        _add_proofs(scenario, history, sorted([start, *steps], key=lambda step: abs(step["head"] - focus)))
        if history
        else {}
    )
    if stop:
        steps += _stopped_step(scenario, stop, (history or states).head + 1)
    mask, classes = scenario.redactor.mask, EffectClasses(scenario)
    return {
        "observations": last,
        "start": abridged(mask(start.get("added", []))),
        "steps": [abridged(mask(step)) for step in steps],
        "nodes": {name: abridged(mask(node)) for name, node in nodes.items()},
        "states": states.as_json(),
        "conversation": conversation(scenario, classes),
        "requests": requests and requests.as_json(),
        "classes": classes.as_json(),
        "error": stop and _stop(scenario, stop),
    }


def _requests(scenario: Scenario, heads: Container[int]) -> "Requests | None":
    if not scenario.project.config.app:
        return None
    try:
        from pytest_isplay.report.html.requests import Requests
    except ImportError:  # The replay says which extra is missing.
        return None
    return Requests(scenario, heads)


def _stopped_step(scenario: Scenario, error: IsplayError, head: int) -> list[JsonObject]:
    """Give the step that the replay didn't finish, unless the error lies elsewhere than in that line."""
    timeline, where = scenario.timeline, error.diagnostics[0].where
    if not 0 < head <= len(timeline.observations) or where != timeline.where(head):
        return []
    step = {
        "head": head,
        "line": timeline.line_numbers[head - 1],
        "kind": kind_of(timeline.observations[head - 1], scenario.project.kind_field),
        "violations": [],
        "as_declared": True,
        "stopped": True,
    }
    if head in timeline.included:
        step["included"] = str(where)
    return [step | _in_place(scenario, step)]


def _stop(scenario: Scenario, error: IsplayError) -> Json:
    problem = problem_json(error.diagnostics[0], scenario.redactor)
    return abridged(portable({key: problem[key] for key in ("file", "line", "cause")}, scenario.project.root))


def _in_place(scenario: Scenario, step: JsonObject) -> JsonObject:
    """The parts of a step that must be masked where they lay, since a path may be all that marks a secret."""
    kind_field, observation = (
        scenario.project.kind_field,
        scenario.redactor.mask(scenario.timeline.observations[step["head"] - 1]),
    )
    shown = ("payload", kind_field) if "payload" in observation else observation
    return {
        "output": scenario.redactor.mask_at(("outputs", "0", "value"), step.get("output")),
        "payload": payload_of(observation, kind_field),
        "envelope": {key: value for key, value in observation.items() if key not in shown},
        "changes": [_masked_change(scenario.redactor, change) for change in step.get("changes", ())],
    }


def _masked_change(redactor: Redactor, change: JsonObject) -> JsonObject:
    path = segments(change["path"])
    return {side: value if side == "path" else redactor.mask_at(path, value) for side, value in change.items()}


def _add_proofs(scenario: Scenario, history: History, steps: list[JsonObject]) -> JsonObject:
    """Add proofs to the steps.

    Each step's `added` and `broken` become pairs of a fact and its proof's node, while there is room for those.
    """
    prover, seen = Prover(history), set[int]()
    entries, proofs = [], []
    for step in steps:
        head, transition = step["head"], history.transitions[step["head"]]
        came = [fact for fact, came in transition.changes.items() if came]
        for key, facts in (("broken", transition.violations), ("added", came)):
            step[key] = []
            for number, (text, fact) in enumerate(sorted((fact_id(*fact), fact) for fact in facts)):
                step[key].append(entry := {"fact": text})
                if number < MOST_ITEMS and len(seen) < _MOST_NODES:
                    with suppress(NoProofError):  # The provenance check reports that.
                        proofs.append(proof := _prove(prover, key, fact, head))
                        entries.append(entry)
                        seen.update(_new_steps(proof, seen))
    scenario.secrets.note([graph := proofs_json(proofs, scenario.timeline, _Comparisons(history))])
    nodes = dict(list(graph["nodes"].items())[: 2 * _MOST_NODES])
    for entry, root in zip(entries, graph["roots"], strict=True):
        entry["proof"] = root
    return nodes


class _Comparisons:
    """Those that decided a step of a proof: a rule's own, or those that kept an absent fact from holding."""

    def __init__(self, history: History) -> None:
        self._history, self._absences = history, 0

    def __call__(self, step: Proof) -> JsonObject:
        texts = [tests_text(step.rule.body, step.binding or {})] if step.rule else []
        if step.kind == "absence" and self._absences < _MOST_ABSENCES:  # Each costs a search.
            self._absences += 1
            with suppress(NoProofError):
                reasons = (reason for reason, _ in nested(Explainer(self._history).why(step)))
                failing = [reason.text for reason in reasons if reason.kind == "fails"][:_MOST_OF_AN_ABSENCE]
                texts = [text.replace(f"{self._history.timeline.name}:", "line ") for text in failing]
        return {"comparisons": texts} if any(texts) else {}


def _prove(prover: Prover, key: str, fact: Fact, head: int) -> Proof:
    return prover.prove_violation(head, *fact) if key == "broken" else prover.prove(*fact, head)


def _new_steps(proof: Proof, seen: set[int]) -> Iterator[int]:
    """`seen` is to take each as it comes."""
    waiting = [proof]
    for step in waiting:
        if id(step) not in seen:
            yield id(step)
            waiting += step.premises


_MOST_CHARACTERS = 3_000_000


class States:
    """The state at each head, for the page. When room runs short, it keeps those nearest to the head `focus`."""

    def __init__(self, secrets: Secrets, heads: Container[int], focus: int) -> None:
        self._secrets, self._heads, self._focus = secrets, heads, focus
        self._room = _MOST_CHARACTERS
        self.head = -1
        """That of the last state."""
        self._texts: dict[int, str] = {}

    def see(self, state: Json) -> None:
        """Note a state. To be given the state at every head, from 0."""
        self._secrets.learn(state)
        self.head = head = self.head + 1
        if head and head in self._heads:
            self._texts[head] = json.dumps(state, sort_keys=True)
            self._room -= len(self._texts[head])
        while self._room < 0 and len(self._texts) > 1:
            self._room += len(self._texts.pop(max(self._texts, key=lambda kept: abs(kept - self._focus))))

    def as_json(self) -> JsonObject:
        """`at` gives each head's state. There and inside `parts`, `[n]` stands for the list or object `parts[n]`."""
        numbers: dict[str, int] = {}

        def shared(value: Json) -> Json:
            if isinstance(value, dict):
                part: Json = {key: shared(item) for key, item in value.items()}
            elif isinstance(value, list):
                part = list(map(shared, value))
            else:
                return value
            return [numbers.setdefault(json.dumps(part), len(numbers))]

        mask_at = self._secrets.redactor.mask_at
        at = {head: shared(abridged(mask_at(("state",), json.loads(text)))) for head, text in self._texts.items()}
        return {"at": at, "parts": list(map(json.loads, numbers))}
