"""A run whose requests and responses are whole, as capture would have recorded it, so that the agent can replay it."""

from collections.abc import Iterator
from dataclasses import replace

from pytest_isplay.calls.capture import Capture
from pytest_isplay.importers.entries import Entry, LoggedCall, LoggedResult, ModelCall, Omitted, Text, from_python

_HANDOFF = '{"assistant": '
"""How the OpenAI Agents SDK answers a `transfer_to_` call by itself."""


def capture_of(entries: list[Entry]) -> Capture:
    """Empty, unless the log has every call of the model whole, from the first on."""
    actions = [entry for entry in entries if isinstance(entry, ModelCall | LoggedCall) or _is_answer(entry)]
    calls = [entry for entry in actions if isinstance(entry, ModelCall)]
    is_whole = calls and actions[0] is calls[0] and all(call.response for call in calls)
    return Capture(frozenset(["http"]), calls[0].at) if is_whole else Capture()


def _is_answer(entry: Entry) -> bool:
    return isinstance(entry, Text) and entry.role == "assistant"


def as_recorded(entries: list[Entry]) -> Iterator[Entry]:
    """The prompt is the agent's own and no input, and only the calls that its code makes can be made again."""
    handoffs = {entry.call for entry in entries if isinstance(entry, LoggedResult) and _is_handoff(entry)}
    goes_on = False
    for entry in entries:
        match entry:
            case ModelCall(said=said):
                goes_on = any(isinstance(each, LoggedCall) and not each.is_hosted for each in said)
                yield entry
            case Text(role="system"):
                pass
            case Text(role="assistant"):
                yield replace(entry, is_aside=goes_on)
            case LoggedCall() if entry.is_hosted or entry in handoffs:
                yield Omitted(f"call of `{entry.tool}` that the agent's code doesn't make")
            case LoggedResult(call=call):
                if not (call and (call.is_hosted or call in handoffs)):
                    yield replace(entry, output=from_python(entry.output))
            case _:
                yield entry


def _is_handoff(result: LoggedResult) -> bool:
    return bool(result.call and result.call.tool.startswith("transfer_to_") and str(result.output).startswith(_HANDOFF))
