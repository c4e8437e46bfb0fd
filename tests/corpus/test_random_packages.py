"""Coverage and promotion on random packages, each against a second route to the same answer."""

import pytest

from pytest_isplay.corpus.coverage import covered_rules
from pytest_isplay.corpus.promote.incidents import FactIncident
from pytest_isplay.corpus.promote.narrowing import PromotionError, promote
from pytest_isplay.model.diagnostics import EvaluationError
from pytest_isplay.project.project import Project
from pytest_isplay.proofs.proof import walk
from pytest_isplay.proofs.prover import Prover
from pytest_isplay.rules.fact_pattern import FactPattern
from pytest_isplay.rules.tree import Const
from pytest_isplay.world.rules_world import RulesWorld
from tests.support.histories import random_history

SEEDS = range(15)


def arrivals(history):
    changes = (
        (head, fact, came) for head, step in enumerate(history.transitions) for fact, came in step.changes.items()
    )
    return [(head, *fact) for head, fact, came in changes if came]


@pytest.mark.parametrize("seed", SEEDS)
def test_each_rule_in_a_proof_is_covered_and_each_covered_rule_gave_a_row(seed):
    history = random_history(seed)
    covered, prover = covered_rules(history, history.package.rules), Prover(history)
    proofs = [prover.prove(name, row, head) for head, name, row in arrivals(history)]
    assert {step.rule for step in walk(*proofs) if step.rule} <= covered
    assert {rule.name for rule in covered if rule.kind == "derive"} <= {proof.name for proof in proofs}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_promoted_fact_needs_every_line(seed, tmp_path):
    history = random_history(seed)
    project = Project(tmp_path / "isplay.toml", exists=False)
    project.rulebook, project.own_rule_files = history.rulebook, [tmp_path / "random.rules"]

    def gives(pattern, observations):
        world = RulesWorld(history.rulebook)
        try:
            for observation in observations:
                if any(map(pattern.matches, world.evaluator.rows(pattern.relation))):
                    break
                world.append(observation)
        except EvaluationError:
            return False
        return any(map(pattern.matches, world.evaluator.rows(pattern.relation)))

    for _, name, row in arrivals(history)[-5:]:
        incident = FactIncident(FactPattern(name, tuple(map(Const, row))))
        if gives(incident.anywhere(history.package).pattern, []):
            with pytest.raises(PromotionError, match="at head 0"):
                promote(project, history.timeline, incident)
            continue
        promotion = promote(project, history.timeline, incident)
        pattern, kept = promotion.incident.pattern, promotion.timeline.observations
        assert gives(pattern, kept)
        assert not any(gives(pattern, kept[:at] + kept[at + 1 :]) for at in range(len(kept)))
