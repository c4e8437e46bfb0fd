"""Sentences about one step of a proof, or one condition that fails."""

from collections.abc import Sequence

from pytest_isplay.model.canonical import fact_id, show
from pytest_isplay.model.diagnostics import counted
from pytest_isplay.model.scalars import ScalarError
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.proofs.explain.failures import Failure
from pytest_isplay.proofs.explain.origins import origins
from pytest_isplay.proofs.explain.wording import absence_text, line_of, lines_text, named_values
from pytest_isplay.proofs.history import History
from pytest_isplay.proofs.proof import Proof
from pytest_isplay.proofs.search import Search, values_of
from pytest_isplay.proofs.terms import Binding, evaluate, names_in
from pytest_isplay.rules.tree import Aggregate, Bind, Body, Each, Lookup, Rule, Test, Var

_MOST_VIOLATIONS = 3


def premise_text(proof: Proof, timeline: Timeline) -> str:
    if proof.kind == "observation":
        return f"{proof.name} at {timeline.where(proof.head)}"
    if proof.kind == "absence":
        return f"no {absence_text(proof)}"
    if proof.kind == "aggregate":
        matches = f"{len(proof.premises):,} {'match' if len(proof.premises) == 1 else 'matches'}"
        return f"{proof.name} = {show(proof.row[0])} over {matches}"
    if proof.kind == "match":
        return f"match {named_values(proof.binding or {})}".strip()
    return fact_id(proof.name, proof.row)


def tests_text(body: Body, binding: Binding) -> str:
    """The comparisons and computations of a body that matched, with their values."""
    steps = [step for step in body.steps if isinstance(step, Test | Bind | Each)]
    steps = [step for step in steps if isinstance(step, Test) or step.target.written]
    values = named_values({name: binding[name] for name in names_in(*steps)})
    written = ", ".join(dict.fromkeys(f"`{step.span.text}`" for step in steps))
    return f"{written} with {values}" if values else written


def rejection_text(history: History, head: int) -> str:
    rejection = history.rejections[head]
    if rejection.fault:
        return f"rejected as malformed: {rejection.fault.diagnostics[0].cause}"
    spans = {fact_id(name, row): history.package.constraints[name].span for name, row in rejection.violations}
    named = [f"{fact} at {line_of(spans[fact].where)}" for fact in sorted(spans)[:_MOST_VIOLATIONS]]
    more = len(spans) - len(named)
    return f"rejected by {', '.join(named)}" + (f" and {counted(more, 'other')}" if more else "")


def step_failure(
    history: History, search: Search, rule: Rule, failure: Failure, premises: Sequence[Proof]
) -> tuple[str, list[int]]:
    """Why a step other than a `not` fails: its values, each with the lines that it came from. And those heads."""
    binding, parts, heads = failure.match[0], [], set()
    # A temporary is shown by way of the variables from which the same condition made it.
    pieces = [step for step in rule.body.steps if step.span == failure.condition.span]
    for name in names_in(*pieces) + [step.target.name for step in pieces if isinstance(step, Aggregate)]:
        if name in binding and (label := _label(name, pieces)) and not _is_target(failure, name):
            came_from = origins(name, rule.on, rule.body, premises)
            heads.update(came_from)
            lines = lines_text(history.timeline, came_from)
            parts.append(f"{label} = {show(binding[name])}" + (f" ({lines})" if lines else ""))
    outcome = _outcome(search, failure)
    return " with ".join(filter(None, [outcome, ", ".join(dict.fromkeys(parts))])) or "it is false", sorted(heads)


def _label(name: str, pieces: Sequence[object]) -> str:
    made_by = (step.function for step in pieces if isinstance(step, Aggregate) and step.target.name == name)
    return Var(name).written or next(made_by, "")


def _is_target(failure: Failure, name: str) -> bool:
    step = failure.condition
    return isinstance(step, Bind | Each | Lookup | Aggregate) and step.target.name == name


def _outcome(search: Search, failure: Failure) -> str:
    step, binding = failure.condition, failure.match[0]
    try:
        if isinstance(step, Aggregate):
            value = search.group(step, binding, failure.moment).value
            values = [] if value is None else [value]
        elif isinstance(step, Bind | Each | Lookup):
            values = list(values_of(step, binding))
        else:
            assert isinstance(step, Test)
            evaluate(step.call, binding)
            return ""
    except ScalarError as error:
        return str(error)
    if isinstance(step, Each):
        return f"the list lacks {show(binding[step.target.name])}" if values else "the list is empty"
    if values:
        return f"that gives {show(values[0])} instead of {show(binding[step.target.name])}"
    return f"`{'.'.join(step.path)}` is missing or null" if isinstance(step, Lookup) else "nothing matches"
