"""Root causes that lie in an observation: it didn't quite fit, was rejected, or contradicted itself."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_isplay.model.canonical import fact_id, show
from pytest_isplay.model.diagnostics import did_you_mean
from pytest_isplay.model.evaluator import RESULT_STATUSES, SETTLED
from pytest_isplay.model.values import FrozenObject
from pytest_isplay.proofs.derivations import Derivations
from pytest_isplay.proofs.explain.conditions import rejection_text
from pytest_isplay.proofs.explain.failures import differences, nearest_atoms
from pytest_isplay.proofs.explain.reasons import Reason, reason_at
from pytest_isplay.proofs.explain.wording import line_of, source_text
from pytest_isplay.proofs.history import History
from pytest_isplay.proofs.lifetimes import Lifetime, Moment, head_of
from pytest_isplay.proofs.terms import Binding
from pytest_isplay.rules.fact_pattern import FactPattern
from pytest_isplay.rules.tree import Const, Pattern, Relation, Rule


def unmatched(history: History, goal: str, pattern: Pattern, given: Binding, nearest: Sequence[Lifetime]) -> Reason:
    needs = f"{goal} needs {source_text(pattern, given)}"
    if not nearest:
        others = set(history.atom_kinds) - {other.kind for _, other in history.package.patterns}
        text = f"{needs}, but no `{pattern.kind}` has been observed. {did_you_mean(pattern.kind, others)}"
        return reason_at("unmatched", text.strip().removesuffix("."), pattern.span)
    head = head_of(nearest[0].start)
    if differing := differences(history, pattern, nearest[0], given):
        text = f"{needs}, but the nearest, at {history.timeline.where(head)}, {differing}"
        return reason_at("unmatched", text, pattern.span, [head])
    return replace(rejected(history, f"{needs}, which came", head), rule=line_of(pattern.span.where))


def rejected(history: History, what: str, head: int) -> Reason:
    text = f"{what} at {history.timeline.where(head)}, but that line was {rejection_text(history, head)}"
    return reason_at("rejected", text, None, [head])


def contradicted(history: History, derivations: Derivations, rule: Rule, goal: FactPattern, head: int) -> Reason:
    relation, key = rule.name, history.package.relations[rule.name].key
    rows = [row for name, row in history.transitions[head].contradictions if name == relation]
    own = min(filter(goal.matches, rows), key=show, default=None)
    text = f"{goal} is asserted at {history.timeline.where(head)}"
    if own is None:
        return reason_at("later", f"{text}, and doesn't hold before that", rule.span, [head])
    rivals = [row for row in rows if key is not None and row != own and all(row[at] == own[at] for at in key)]
    if rivals:
        clash = f"so is {min(fact_id(relation, row) for row in rivals)}, with the same key"
    else:
        fired = derivations.firing("retract", relation, own, head)
        clash = f"the rule at {fired and line_of(fired[0].span.where)} retracts it there too"
    return reason_at("contradicted", f"{text}, but {clash}: a contradiction changes nothing", rule.span, [head])


def other_status(
    history: History, pattern: FactPattern, intent: Relation, now: Lifetime, moment: Moment
) -> list[Reason]:
    """An effect has another status than the one wanted. If a result could give that, which came nearest?"""
    since = head_of(now.start)
    text = f"{fact_id(pattern.relation, now.row)} holds instead, since {history.timeline.where(since)}"
    reasons = [reason_at("status", text, None, [since])]
    reported = next((word for word, result in RESULT_STATUSES.items() if Const(result) == pattern.terms[-1]), None)
    if reported and now.row[-1] not in SETTLED:
        paths = tuple((False, (field,)) for field in ("tool", "args", "status"))
        named = FrozenObject(zip((column.name for column in intent.columns), now.row, strict=False))
        result = Pattern("tool.result", paths, tuple(map(Const, (intent.tool, named, reported))), intent.span)
        atoms = nearest_atoms(history, result, {}, range(since + 1, head_of(moment) + 1))
        reasons.append(unmatched(history, str(pattern), result, {}, atoms))
    return reasons
