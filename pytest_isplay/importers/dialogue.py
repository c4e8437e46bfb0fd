"""Follows one agent through a trace.

A trace says most things several times: a tool call is in the model's reply, in the tool's own span, and in the
history sent with every later request, not always with the same id. Each is kept once, where it first happened.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import chain

from pytest_isplay.calls.messages.entries import Entry, LoggedCall, LoggedResult, Omitted, Text, arguments_of
from pytest_isplay.importers.spans import ToolRun, TracedRequest
from pytest_isplay.model.canonical import canonical
from pytest_isplay.model.limits import DEFAULT_LIMITS


def signature_of(call: LoggedCall) -> str:
    return canonical([call.tool, arguments_of(call, DEFAULT_LIMITS)])


def contents_of(entries: Iterable[Entry]) -> set[Text | str]:
    """Give what was said and asked for, whatever the ids."""
    spoken = (entry for entry in entries if isinstance(entry, LoggedCall) or (isinstance(entry, Text) and entry.text))
    return {entry if isinstance(entry, Text) else signature_of(entry) for entry in spoken}


def _may_be_same(one: LoggedCall, other: LoggedCall) -> bool:
    return not (one.id and other.id) or one.id == other.id


class Dialogue:
    """What one agent has said and done so far. Whatever is new is added to `entries`."""

    def __init__(self, entries: list[Entry]) -> None:
        self._entries = entries
        self._said: Counter[Entry] = Counter()
        self._was_answered = False
        self._by_id: defaultdict[str, list[LoggedCall]] = defaultdict(list)
        self._by_signature: defaultdict[str, list[LoggedCall]] = defaultdict(list)
        self._not_started: list[LoggedCall] = []
        self._answered_early: list[LoggedCall] = []
        self._asked: set[LoggedCall] = set()
        """The calls in this trace's replies, as against those that its histories recall from before it."""
        self._running: dict[ToolRun, LoggedCall] = {}
        self._results: dict[LoggedCall, LoggedResult] = {}

    def send(self, history: list[Entry]) -> None:
        said: Counter[Entry] = Counter()
        named: set[LoggedCall] = set()
        waiting: dict[LoggedCall, str] = {}
        for position, entry in enumerate(history, 1):
            if isinstance(entry, LoggedCall):
                named.add(call := self._recalled(entry, named))
                waiting[call] = entry.id
            elif isinstance(entry, LoggedResult) and (answered := self._asker(entry, waiting)):
                waiting.pop(answered, None)
                self._answer(answered, entry)
            else:
                remark = Omitted("result without a call") if isinstance(entry, LoggedResult) else entry
                said[remark] += 1
                # A second "yes" is a new turn, even when the history has been trimmed of the first.
                is_last_turn = position == len(history) and isinstance(remark, Text) and remark.role == "user"
                if said[remark] > self._said[remark] or (is_last_turn and self._was_answered):
                    self._add(remark)
        self._was_answered = self._was_answered and not history

    def receive(self, request: TracedRequest) -> None:
        if request.call:
            request.call.said = request.reply
            self._entries.append(request.call)
        for entry in request.reply:
            if isinstance(entry, LoggedResult) and (call := self._asker(entry, {})):
                self._answer(call, entry)
                # An agent's reply tells of its tools' results, though their own spans are still to come.
                self._not_started += [] if call.is_hosted else [call]
            else:
                self._add(entry)
                if isinstance(entry, LoggedCall):
                    self._asked.add(entry)
            self._was_answered = True

    def start(self, run: ToolRun) -> None:
        ran = run.call
        asked = [call for call in self._not_started if call.tool == ran.tool]
        # A tool's clock may be late, so that the next request has told of its result already.
        late = [call for call in self._answered_early if call.tool == ran.tool and _may_be_same(call, ran)]
        signature = signature_of(ran)
        matches = [call for call in asked + late if ran.id and call.id == ran.id] or asked
        call = next((call for call in matches + late if signature_of(call) == signature), None)
        # Validation may have changed the arguments on their way to the tool.
        call = call or next((call for call in matches if _may_be_same(call, ran)), None)
        if call is None:
            self._add(call := ran)
        for waiting in (self._not_started, self._answered_early):
            if call in waiting:
                waiting.remove(call)
        self._running[run] = call
        call.scope = call.scope or ran.scope

    def finish(self, run: ToolRun) -> None:
        self._answer(self._running.pop(run), run.result)

    def _add(self, entry: Entry) -> None:
        self._entries.append(entry)
        if isinstance(entry, LoggedCall):
            self._by_id[entry.id].append(entry)
            self._by_signature[signature_of(entry)].append(entry)
            self._not_started.append(entry)
        elif not isinstance(entry, LoggedResult):
            self._said[entry] += 1

    def _recalled(self, mention: LoggedCall, named: set[LoggedCall]) -> LoggedCall:
        """Find the call that a history means, which is new if the trace began after it."""
        same_id = [call for call in self._by_id[mention.id] if call not in named and call.tool == mention.tool]
        same_arguments = self._by_signature[signature_of(mention)]
        candidates = chain(
            (call for call in same_id if call in same_arguments),
            (call for call in same_id if mention.id or call.args is None),
            same_arguments,
            (call for call in self._by_id[""] if call.tool == mention.tool and call.args is None),
        )
        call = next((call for call in candidates if call not in named), None)
        if call is None:
            self._add(call := mention)
        call.args = mention.args if call.args is None else call.args
        return call

    def _asker(self, result: LoggedResult, waiting: dict[LoggedCall, str]) -> LoggedCall | None:
        """Find the call that a result answers: one earlier in the same history, or else the latest with its id."""
        for call, id_in_history in waiting.items():
            if result.id in (call.id, id_in_history) if result.id else result.tool in ("", call.tool):
                return call
        same_id = (call for call in reversed(self._by_id[result.id]) if result.tool in ("", call.tool))
        # OpenLLMetry gives a call of the Responses API its item's id, which no result repeats.
        misnamed = (call for call in waiting if call.id.startswith("fc_") and result.id.startswith("call_"))
        return next(chain(same_id, misnamed), None)

    def _answer(self, call: LoggedCall, result: LoggedResult) -> None:
        if known := self._results.get(call):
            known.output = result.output if known.output is None else known.output
            known.failed = known.failed or result.failed
            return
        result.call, self._results[call] = call, result
        self._entries.append(result)
        if call in self._not_started:
            self._not_started.remove(call)
            if call in self._asked:
                self._answered_early.append(call)
