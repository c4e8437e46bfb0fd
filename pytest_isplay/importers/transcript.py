"""Writes one run's entries as observations, and is the last check on every import.

No provider's JSON passes for a message's text unsaid, no result lacks its call, and no two calls share an id. What is
left out or changed is counted.
"""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import msgspec

from pytest_isplay.calls.capture import CAPTURED, Capture
from pytest_isplay.calls.events import CALL, RESULT
from pytest_isplay.calls.messages.bodies import holds_messages, is_known, reply_in
from pytest_isplay.calls.messages.entries import (
    Entry,
    LoggedCall,
    LoggedEvent,
    LoggedResult,
    ModelCall,
    Omitted,
    Text,
    arguments_of,
    as_list,
    as_object,
    decoded,
    first_of,
    output_of,
)
from pytest_isplay.calls.messages.responses import summary_of
from pytest_isplay.calls.replies import MODEL
from pytest_isplay.calls.run import EMITTED
from pytest_isplay.model.conversion import is_plain, to_json
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import Json, JsonObject
from pytest_isplay.project.repeats import Shortener

_HALF_CHARACTER = re.compile("[\ud800-\udfff]")
_ENVELOPES = ("finish_reason", "stop_reason", "stopReason", "usage_metadata")
_LISTS = ("messages", "contents", "input", "output")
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
        self.notes: Counter[str] = Counter()
        # A capture's texts are what the model really said, and its agent will emit them so.
        entries = list(entries if capture else self._unwrapped(list(entries)))
        self._taken = {entry.id for entry in entries if isinstance(entry, LoggedCall)}
        self._ids = self._unique_ids(entries)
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

    def _unwrapped(self, entries: list[Entry]) -> Iterator[Entry]:
        """Read a reply whose text is a provider's whole response. Other messages in JSON may be what was said."""
        ids = {entry.id for entry in entries if isinstance(entry, LoggedCall) and entry.id}
        for entry in entries:
            if not (isinstance(entry, Text) and entry.text.startswith(("{", "["))):
                yield entry
            elif entry.role == "assistant" and _is_response(value := decoded(entry.text)):
                self.notes["reply read out of the provider's JSON"] += 1
                yield from (each for each in reply_in(value) if not (isinstance(each, LoggedCall) and each.id in ids))
            else:
                if _has_messages(value := decoded(entry.text)) or _is_response(value):
                    self.notes["text kept as it is, though it looks like a provider's JSON"] += 1
                yield entry

    def _unique_ids(self, entries: list[Entry]) -> dict[LoggedCall, str]:
        """Give each call that has an id one of its own. The first keeps it, and the next gets `ID-2`."""
        ids: dict[LoggedCall, str] = {}
        uses = Counter(f"model-{number + 1}" for number in range(sum(isinstance(each, ModelCall) for each in entries)))
        for call in entries:
            if isinstance(call, LoggedCall) and call.id and call.tool:
                uses[call.id] += 1
                ids[call] = call.id if uses[call.id] == 1 else self._free(f"{call.id}-{uses[call.id]}")
                if ids[call] != call.id:
                    self.notes["call id that the log uses again, made unique"] += 1
        return ids

    def _free(self, call_id: str) -> str:
        while call_id in self._taken:
            call_id += "-2"
        self._taken.add(call_id)
        return call_id

    def _call(self, call: LoggedCall) -> None:
        if not call.tool:
            self.left_out["call without a tool name"] += 1
            return
        call_id = self._ids.get(call) or self._free(f"call-{len(self.lines) + 1}")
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
        said = [
            replace(each, id=self._ids.get(each, each.id)) if isinstance(each, LoggedCall) else each
            for each in call.said
        ]
        reply = summary_of(said, call.usage, call.model or None, self._value_limits)
        args = call.request or ({"model": call.model} if call.model else {})
        payload = {"tool": MODEL, "args": args, "call_id": f"model-{self._model_calls}"}
        output = reply.as_json() | ({"response": call.response} if call.response else {})
        result = payload | {"status": "error" if call.failed else "ok", "output": output}
        for kind, own, envelope in ((CALL, payload, self._mark), (RESULT, result, {})):
            observation = self._plain({self._kind_field: kind, "payload": own} | envelope, "a call of the model")
            self._write(self._shortener.shortened(observation) if call.request else observation)
        self._mark = {}

    def _oldest_call(self, result: LoggedResult) -> LoggedCall | None:
        """Find the call that a result answers. Ids repeat in real logs, and old ones have none."""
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


def _is_response(value: Json) -> bool:
    """Whether it is a provider's envelope around a reply. A model may well write `{"choices": ["a", "b"]}` itself."""
    body = as_object(value)
    is_marked = body.get("object") == "response" or body.get("lc") == 1 or ("usage" in body and is_known(body))
    is_marked = is_marked or not body.keys().isdisjoint(_ENVELOPES)
    choices = as_list(first_of(body, "choices", "candidates"))
    has_choices = any(is_known(first_of(as_object(choice), "message", "content")) for choice in choices)
    return (is_marked and _has_messages(body)) or has_choices


def _has_messages(value: Json) -> bool:
    if isinstance(value, list):
        return bool(value) and holds_messages(value)
    body = as_object(value)
    held = (body, *map(body.get, ("message", "content", "output")), as_object(body.get("output")).get("message"))
    listed = (item for key in _LISTS for item in as_list(body.get(key)))
    return any(map(is_known, chain(held, listed)))
