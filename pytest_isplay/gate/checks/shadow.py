"""A second implementation must agree with the product, head by head."""

from collections.abc import Collection
from dataclasses import replace

from pytest_isplay.gate.determinism.fresh_replays import SHADOWING, audit_by, shadowed_heads
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, OwnWords, failed, skipped, verdict
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.harness.loop import replay
from pytest_isplay.harness.worlds import open_world
from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.project import Project, Role
from pytest_isplay.runner.asking import Asker
from pytest_isplay.sandbox.user_code import UserCodeError
from pytest_isplay.world.base import Step, World

NO_SHADOW = "the project names no `shadow` to compare its evaluator with"


def own_shadow(project: Project) -> Outcome:
    cause = "the `shadow` is the evaluator itself, so comparing them would prove nothing"
    remedy = "Name a second implementation, or remove the setting."
    return failed("check_failed", Diagnostic(cause, project.setting("shadow"), remedy=remedy))


def check_shadow(scenario: Scenario, mode: Mode) -> Outcome:
    project, last, heads = scenario.project, scenario.snapshot["observations"], shadowed_heads(scenario, mode)
    if not project.runs_python:
        problem = next(iter(audit_by(SHADOWING, scenario, mode).faults), None)
    elif project.rulebook:
        from pytest_isplay.gate.checks.cross_engine import first_disagreement

        problem = first_disagreement(project, scenario.timeline, heads, scenario.questions)
    elif project.has_second_evaluator:
        problem = between_evaluators(scenario, heads)
    elif mode.cross_engines:
        remedy = 'Name a second implementation in the project file: `shadow = "module:factory"`.'
        problem = Diagnostic(
            "--cross-engines needs a `shadow` that isn't the evaluator", project.setting("evaluator"), remedy=remedy
        )
    elif project.config.shadow:
        return own_shadow(project)
    else:
        return skipped(NO_SHADOW)
    sampled = sorted(heads - {0}) if len(heads) <= last else None
    note = f"checked {len(sampled)} of {last:,} heads; --cross-engines checks them all" if sampled else ""
    return verdict("engines_disagree", filter(None, [problem]), OwnWords(note), {"heads": sampled or "all"})


def between_evaluators(scenario: Scenario, heads: Collection[int]) -> Diagnostic | None:
    # One after the other, since both may want the same database.
    ours = _snapshots(scenario, "evaluator", heads)
    try:
        theirs = _snapshots(scenario, "shadow", heads)
    except UserCodeError as error:
        return replace(error.diagnostics[0], remedy="Only the shadow fails here. Mend it, or retire it.")
    for head in sorted(heads):
        common = ours[head].keys() & theirs[head].keys()
        left, right = ({key: side[head][key] for key in sorted(common)} for side in (ours, theirs))
        if found := scenario.contrast(left, right, ("evaluator:", "shadow:   ")):
            mismatch, details = found
            cause = f"the evaluator and its shadow disagree at head {head}, in {mismatch.pointer}"
            return scenario.timeline.problem(head, cause, "Mend whichever of the two is wrong.", details)
    return None


def _snapshots(scenario: Scenario, role: Role, heads: Collection[int]) -> dict[int, JsonObject]:
    asker, seen = Asker(scenario.questions, None, len(scenario.timeline.observations)), dict[int, JsonObject]()

    def keep(world: World, _: Step | None) -> None:
        if world.head in heads:
            seen[world.head] = world.snapshot()

    scenario.anew(
        lambda: replay(open_world(scenario.project, scenario.timeline, role), scenario.timeline, [keep, asker])
    )
    for question, answer in asker.answers.items():
        if question.head in seen and not answer.unasked:
            seen[question.head][f"query {question.query} {question.spelling} as {question.caller}"] = answer.as_json()
    return seen
