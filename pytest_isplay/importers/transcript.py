"""One run's entries as observations, with each result joined to its call."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable

import msgspec

from pytest_isplay.importers.entries import Entry, LoggedCall, LoggedResult, Omitted, Text, arguments_of, output_of
from pytest_isplay.model.conversion import is_plain, to_json
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import JsonObject

_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_LEVELS_ABOVE_A_VALUE = 2  # The observation and its payload.


class Transcript:
    def __init__(self, entries: Iterable[Entry], kind_field: str, limits: Limits) -> None:
        self.lines: list[str] = []
        self.left_out: Counter[str] = Counter()
        self._kind_field, self._limits = kind_field, limits
        self._value_limits = msgspec.structs.replace(limits, nesting=limits.nesting - _LEVELS_ABOVE_A_VALUE)
        self._unanswered: dict[LoggedCall, JsonObject] = {}
        self._by_id: defaultdict[str, deque[LoggedCall]] = defaultdict(deque)
        for entry in entries:
            match entry:
                case Text(role, text) if text:
                    self._observe(f"{role}.message", {"text": text})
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
        payload = {"tool": call.tool, "args": arguments_of(call, self._value_limits), "call_id": call_id}
        self._unanswered[call] = payload
        self._by_id[call.id].append(call)
        self._observe("tool.call", payload)

    def _result(self, result: LoggedResult) -> None:
        call = result.call or self._oldest_call(result)
        if call is None or call not in self._unanswered:
            self.left_out["result without a call"] += 1
            return
        self._by_id[call.id].remove(call)
        outcome = {"status": "error" if result.failed else "ok", "output": output_of(result, self._value_limits)}
        self._observe("tool.result", self._unanswered.pop(call) | outcome)

    def _oldest_call(self, result: LoggedResult) -> LoggedCall | None:
        """Ids repeat in real logs, and old ones have none."""
        if result.id and self._by_id[result.id]:
            return self._by_id[result.id][0]
        candidates = self._by_id[""] if result.id else self._unanswered
        return next((call for call in candidates if result.tool in ("", call.tool)), None)

    def _observe(self, kind: str, payload: JsonObject) -> None:
        observation = {self._kind_field: kind, "payload": payload}
        if not is_plain(observation, self._limits.nesting):
            observation = to_json(observation, f"a {kind}", self._limits)
        # JavaScript cuts text in the middle of an emoji, and UTF-8 can't hold what remains.
        line, halves = _HALF_CHARACTER.subn("\ufffd", one_line(observation))
        if halves:
            self.left_out["half of a surrogate pair"] += halves
        self.lines.append(line)
