"""Where a recomputed timeline first leaves its recording, in the agent's terms."""

from pytest_isplay.calls.events import CALL, RESULT, Event, Trace
from pytest_isplay.calls.result import Replay
from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.project.timeline import Timeline


def first_divergence(replay: Replay, timeline: Timeline, remedy: str = "") -> Diagnostic | None:
    step, base, trace = replay.metrics.first_divergence_step, replay.base, replay.trace
    if step < 0:
        return None
    old, new = (side.events[step] if step < len(side.events) else None for side in (base, trace))
    line = new and trace.lines[new.head - 1]
    is_repeated = old is not None and any(line.base_head == old.head for line in trace.lines)
    if old and new and old.name == new.name and line and line.base_head in (None, old.head):
        cause = f"{_named(old)} differs from the recorded one"
    elif old and not is_repeated:
        cause = f"{_named(old)} was recorded, but never made"
    elif old and new and line and line.base_head:
        cause = f"{_named(new)} now comes before {_named(old)}"
    else:
        cause = f"{_named(new or base.events[step])} isn't in the recording"
    sides = (("recorded:", base, old), ("now:     ", trace, new))
    details = [f"{label} {_shown(side, event)}" for label, side, event in sides]
    if line and line.fixture:
        details.append(f"that comes from {line.fixture.file.name}")
    return Diagnostic(cause, timeline.where(old.head if old else len(base.lines)), "", tuple(details), remedy)


def _named(event: Event) -> str:
    kind, _, tool = event.name.partition(":")
    if kind == RESULT:
        return f"this result of `{tool}`"
    return f"this call of `{tool}`" if kind == CALL else f"this `{event.name}`"


def _shown(trace: Trace, event: Event | None) -> str:
    if event is None:
        return "nothing more"
    payload = event.effect.args if event.effect else trace.payload(event.head)
    return f"{event.name} {show(payload.get('args', {}) if event.name.startswith(f'{CALL}:') else payload)}"
