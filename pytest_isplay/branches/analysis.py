"""What a replay supports, said by rule and no more strongly than its evidence allows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Final

from pytest_isplay.branches.diffs import MESSAGE, Diffs, Pair
from pytest_isplay.branches.validity import Validity
from pytest_isplay.calls.events import CALL
from pytest_isplay.calls.made import CallChanges, calls_in
from pytest_isplay.calls.metrics import first_step_after
from pytest_isplay.calls.result import Replay
from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import counted

_STATUSES: Final = ("supported", "inconclusive", "not_supported", "invalid")
# Nothing but an edit can change a call or a message that is replayed as recorded.
_OWN_EDIT: Final = ", but an intervention made that change itself."


@dataclass(frozen=True)
class Candidate:
    type: str
    status: str
    finding: str
    conditional: bool = False
    """Whether it rests on a tool fixture."""


@dataclass(frozen=True)
class Analysis:
    effects: list[Candidate]
    """Strongest first. An unfinished replay has none."""
    labels: list[str]
    score: float
    notes: list[str]
    conclusion: str


def analyse(diffs: Diffs, family: list[Replay]) -> Analysis:
    replay = diffs.replay
    validity = Validity(replay, family)
    candidates = [_bounded(candidate, replay, validity) for candidate in _candidates(diffs, validity)]
    candidates.sort(key=lambda candidate: _STATUSES.index(candidate.status))
    top = candidates[0] if candidates else None
    labels = validity.labels(supported=top is not None and top.status == "supported")
    return Analysis(candidates, labels, validity.score, list(validity.notes()), _conclusion(replay, top))


def _candidates(diffs: Diffs, validity: Validity) -> Iterator[Candidate]:
    replay = diffs.replay
    if replay.status != "ok":
        return
    if replay.comparability == "non_comparable":
        why = "ran out of `max_steps`" if replay.out_of_steps else "drifted too far from its base to be compared"
        yield Candidate("non_comparable", "invalid", f"The replay {why}.")
        return
    if validity.variants_differ:
        yield Candidate("fixture_sensitive", "supported", "The outcome differs from one variant to another.")
    yield from list(_changes(diffs)) or [_no_effect(replay)]
    if replay.fixtures and len(validity.variants) < 2:
        yield Candidate("fixture_sensitive", "inconclusive", "No other variant shows whether the output matters.")
    elif replay.fixtures and not validity.variants_differ:
        yield Candidate("fixture_sensitive", "not_supported", "Every variant leads to the same outcome.")


def _changes(diffs: Diffs) -> Iterator[Candidate]:
    replay = diffs.replay
    if _only_wording(diffs):
        yield Candidate("wording_only", "inconclusive", "Only the last assistant message differs. Read it to judge.")
        return
    if acted := _changed_act(replay):
        yield acted
    elif replay.metrics.tool_argument_changed:
        yield _changed_arguments(replay)
    if diffs.state or diffs.output:
        sections = ", ".join(dict.fromkeys(change.section for change in [*diffs.state, *diffs.output]))
        count = counted(len(diffs.state) + len(diffs.output), "difference")
        finding = f"The outcome changed, with {count} in: {sections}"
        if sections == "messages" and not replay.recomputed:
            yield Candidate("output_changed", "inconclusive", finding + _OWN_EDIT)
        else:
            yield Candidate("output_changed", "supported", f"{finding}.")
    step, start = replay.metrics.first_divergence_step, first_step_after(replay.base, replay.branch.checkpoint)
    early = step - start < (len(replay.base.events) - start) / 2
    if (early or replay.metrics.tool_sequence_distance) and _has_consequences(replay, diffs.trace):
        finding = f"The replay leaves the base at step {step}, and events that no intervention touched differ too."
        yield Candidate("early_divergence", "supported", finding)


def _no_effect(replay: Replay) -> Candidate:
    events = "No event differs" if replay.comparability == "exact" else "Events differ"
    joint = "and" if replay.comparability == "exact" else "but"
    return Candidate("no_effect", "not_supported", f"{events}, {joint} the final state and the outputs are the same.")


def _changed_act(replay: Replay) -> Candidate | None:
    """A model is asked something else after any change. What matters is what the agent then does to the world."""
    tools, (old, new) = replay.trace.tools, (calls_in(side) for side in (replay.base, replay.trace))
    if not (replay.recomputed and any(tools.effect_class(call.tool) == "model" for call in new)):
        return None
    changes = CallChanges.between(old, new, tools).mutating(tools)
    for call in changes.added:
        for before in (before for before in changes.removed if before.tool == call.tool):
            finding = f"`{call.tool}` is called with other arguments: {show(call.args)}, not {show(before.args)}."
            return Candidate("tool_args_changed", "supported", finding)
    for calls, verb in ((changes.added, "now"), (changes.removed, "no longer")):
        for call in calls:
            return Candidate("output_changed", "supported", f"`{call.tool}` is {verb} called, with {show(call.args)}.")
    return None


def _changed_arguments(replay: Replay) -> Candidate:
    old, new = (side.calls(replay.branch.checkpoint) for side in (replay.base, replay.trace))
    before, changed = next((a, b) for a, b in zip(old, new, strict=False) if a.call.key != b.call.key)
    finding = f"`{changed.call.tool}` is called with other arguments"
    if changed.made_by == before.made_by == CALL and not replay.recomputed:
        return Candidate("tool_args_changed", "inconclusive", finding + _OWN_EDIT)
    return Candidate("tool_args_changed", "supported", f"{finding}.")


def _only_wording(diffs: Diffs) -> bool:
    replay = diffs.replay
    if diffs.state or diffs.tool or [change.section for change in diffs.output] != ["messages"]:
        return False
    last = [
        max((step for step, event in enumerate(side.events) if event.name == MESSAGE), default=-1)
        for side in (replay.base, replay.trace)
    ]
    others = [pair for pair in diffs.trace if list(pair) != last]
    return len(others) < len(diffs.trace) and not _has_consequences(replay, others)


def _has_consequences(replay: Replay, pairs: list[Pair[int]]) -> bool:
    """Whether any of these differing events is more than an intervention's own edit."""
    touched = {head for head, line in enumerate(replay.trace.lines, 1) if line.interventions}
    for side, (trace, edited) in enumerate([(replay.base, replay.edited_heads), (replay.trace, touched)]):
        # A result that comes or goes with an edited `tool.call` is part of that edit.
        calls = (exchange for exchange in trace.calls() if exchange.made_by == CALL and exchange.head in edited)
        own = {*edited, *(head for exchange in calls for head in exchange.results)}
        events = (trace.events[step] for pair in pairs if (step := pair[side]) is not None)
        if any(event.effect or event.head not in own for event in events):
            return True
    return False


def _bounded(candidate: Candidate, replay: Replay, validity: Validity) -> Candidate:
    doubts = {
        "the agent's code leaves the base even with no intervention": replay.confounded,
        "the trials disagreed": validity.trials_disagree,
        "a substituted output has only one variant": validity.lone_substitute,
    }
    if candidate.status != "invalid" and (why := next(filter(doubts.get, doubts), None)):
        candidate = replace(candidate, status="inconclusive", finding=f"{candidate.finding} However, {why}.")
    compared = validity.variants if candidate.type == "fixture_sensitive" else []
    if fixtures := dict.fromkeys(fixture for other in [replay, *compared] for fixture in other.fixtures):
        condition = f"This is conditional on {' and '.join(map(str, fixtures))}."
        candidate = replace(candidate, finding=f"{candidate.finding} {condition}", conditional=True)
    return candidate


def _conclusion(replay: Replay, top: Candidate | None) -> str:
    if top is None:
        return f"No conclusion: the replay {'is paused' if replay.status == 'paused' else 'failed'}."
    policy = f"under the policy {replay.branch.policy}"
    opening = {
        "supported": f"{'Conditionally supported' if top.conditional else 'Supported'} {policy}.",
        "inconclusive": f"Inconclusive {policy}.",
        "not_supported": f"Not supported {policy}.",
        "invalid": "No causal claim can be made.",
    }
    return f"{opening[top.status]} {top.finding}"
