"""Recorded replays for the tests of proofs and explanations."""

from functools import cache
from pathlib import Path

from pytest_isplay.model.diagnostics import EvaluationError
from pytest_isplay.model.limits import DEFAULT_LIMITS
from pytest_isplay.project.timeline import parse_timeline, timeline_text
from pytest_isplay.proofs.history import History, record_history
from pytest_isplay.world.mappers import Atom, mapper, mappers_of
from pytest_isplay.world.rulebook import Rulebook
from pytest_isplay.world.rules_world import RulesWorld
from tests.support.random_packages import atoms_of, random_case

REFUNDS = Path(__file__).parent.parent / "refunds"


def timeline_of(observations):
    return parse_timeline(timeline_text(observations), "x.jsonl", "kind", DEFAULT_LIMITS)


def history_of(rules, *observations):
    """Each observation is a kind and a payload."""
    timeline = timeline_of({"kind": kind, "payload": payload} for kind, payload in observations)
    return record_history(RulesWorld(Rulebook({"x.rules": rules})), timeline)


def refunds_history(old="", new=""):
    """The review fixture, perhaps with one edit to the rules."""
    rules = (REFUNDS / "refunds.rules").read_text("utf-8")
    assert old in rules
    text = (REFUNDS / "fixtures" / "review.jsonl").read_text("utf-8")
    timeline = parse_timeline(text, "fixtures/review.jsonl", "kind", DEFAULT_LIMITS)
    return record_history(RulesWorld(Rulebook({"refunds.rules": rules.replace(old, new, 1)})), timeline)


@cache
def random_history(seed) -> History:
    """A random case, less the observations that are evaluation errors."""
    text, observations = random_case(seed)
    kinds = {kind for observation in observations for kind, _ in atoms_of(observation)}

    @mapper("batch", emits=sorted(kinds))
    def unpack(observation):
        return [Atom(*atom) for atom in atoms_of(observation)]

    rulebook = Rulebook({"random.rules": text}, mappers_of(unpack))
    world, usable = RulesWorld(rulebook), []
    for observation in observations:
        try:
            world.append(observation)
        except EvaluationError:
            continue
        usable.append(observation)
    return record_history(RulesWorld(rulebook), timeline_of(usable))
