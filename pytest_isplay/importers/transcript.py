"""One run's entries as observations, with each result joined to its call."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable

import msgspec

from pytest_isplay.calls.capture import CAPTURED, Capture
from pytest_isplay.calls.events import CALL, RESULT
from pytest_isplay.calls.messages.entries import (
    Entry,
    LoggedCall,
    LoggedEvent,
    LoggedResult,
    ModelCall,
    Omitted,
    Text,
    arguments_of,
    output_of,
)
from pytest_isplay.calls.replies import MODEL, Reply, ToolCall
from pytest_isplay.calls.run import EMITTED
from pytest_isplay.model.conversion import is_plain, to_json
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.repeats import Shortener

_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_LEVELS_ABOVE_A_VALUE = 2  # The observation and its payload.


class Transcript:
    def __init__(self, entries: Iterable[Entry], kind_field: str, limits: Limits, capture: Capture) -> None:
        self.lines: list[str] = []
        self._model_calls, self._shortener = 0, Shortener()
        self._mark = {CAPTURED: capture.as_json()} if capture else {}
        self.left_out: Counter[str] = Counter()
        self._kind_field, self._limits = kind_field, limits
        self._value_limits = msgspec.structs.replace(limits, nesting=limits.nesting - _LEVELS_ABOVE_A_VALUE)
        self._unanswered: dict[LoggedCall, JsonObject] = {}
        self._by_id: defaultdict[str, deque[LoggedCall]] = defaultdict(deque)
        for entry in entries:
            match entry:
                case Text(role, text, is_aside) if text:
                    self._observe(f"{role}.message", {"text": text}, {EMITTED: False} if is_aside else {})
                case ModelCall():
                    self._model_call(entry)
                case LoggedEvent(observation, where):
                    try:
                        self._write(self._plain(observation, "an event"))
                    except InputError as error:
                        raise error.at(where) from None
                case LoggedCall():
                    self._call(entry)
                case LoggedResult():
                    self._result(entry)
                case Omitted(what):
                    self.left_out[what] += 1

    def _call(self, call: LoggedCall) -> None:
        if not call.tool:
            self.left_out["call without a tool name"] += 1
            return
        call_id = call.id or f"call-{len(self.lines) + 1}"
        payload = {"tool": call.tool, "args": arguments_of(call, self._value_limits), "call_id": call_id, **call.scope}
        self._unanswered[call] = payload
        self._by_id[call.id].append(call)
        self._observe(CALL, payload)

    def _result(self, result: LoggedResult) -> None:
        call = result.call or self._oldest_call(result)
        if call is None or call not in self._unanswered:
            self.left_out["result without a call"] += 1
            return
        self._by_id[call.id].remove(call)
        outcome = {"status": "error" if result.failed else "ok", "output": output_of(result, self._value_limits)}
        self._observe(RESULT, self._unanswered.pop(call) | outcome)

    def _model_call(self, call: ModelCall) -> None:
        self._model_calls += 1
        asked = [entry for entry in call.said if isinstance(entry, LoggedCall) and not entry.is_hosted]
        reply = Reply(
            "".join(entry.text for entry in call.said if isinstance(entry, Text)),
            [ToolCall(entry.id or None, entry.tool, arguments_of(entry, self._value_limits)) for entry in asked],
            call.usage,
            call.model or None,
        )
        args = call.request or ({"model": call.model} if call.model else {})
        payload = {"tool": MODEL, "args": args, "call_id": f"model-{self._model_calls}"}
        output = reply.as_json() | ({"response": call.response} if call.response else {})
        result = payload | {"status": "error" if call.failed else "ok", "output": output}
        for kind, own, envelope in ((CALL, payload, self._mark), (RESULT, result, {})):
            observation = self._plain({self._kind_field: kind, "payload": own} | envelope, "a call of the model")
            self._write(self._shortener.shortened(observation) if call.request else observation)
        self._mark = {}

    def _oldest_call(self, result: LoggedResult) -> LoggedCall | None:
        """Ids repeat in real logs, and old ones have none."""
        if result.id and self._by_id[result.id]:
            return self._by_id[result.id][0]
        candidates = self._by_id[""] if result.id else self._unanswered
        return next((call for call in candidates if result.tool in ("", call.tool)), None)

    def _observe(self, kind: str, payload: JsonObject, envelope: JsonObject | None = None) -> None:
        self._write(self._plain({self._kind_field: kind, "payload": payload} | (envelope or {}), f"a {kind}"))

    def _plain(self, observation: JsonObject, what: str) -> JsonObject:
        return observation if is_plain(observation, self._limits.nesting) else to_json(observation, what, self._limits)

    def _write(self, observation: JsonObject) -> None:
        # JavaScript cuts text in the middle of an emoji, and UTF-8 can't hold what remains.
        line, halves = _HALF_CHARACTER.subn("\ufffd", one_line(observation))
        if halves:
            self.left_out["half of a surrogate pair"] += halves
        self.lines.append(line)
