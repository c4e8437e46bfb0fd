"""A trace as one run.

A trace says most things several times: a tool call is in the model's reply, in the tool's own span, and in the
history sent with every later request, not always with the same id. Each is kept once, where it first happened.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

from pytest_isplay.importers.entries import Entry, LoggedCall, LoggedResult, Omitted, Text, arguments_of
from pytest_isplay.importers.genai import is_tool, request_of, tool_call, tool_result
from pytest_isplay.importers.spans import TraceSpan
from pytest_isplay.model.canonical import canonical
from pytest_isplay.model.limits import DEFAULT_LIMITS


def trace_entries(spans: list[TraceSpan]) -> list[Entry]:
    """From spans that are in order of their starts."""
    entries: list[Entry] = []
    by_id = {span.id: span for span in spans if span.id}
    requests = {span: request_of(span) for span in spans if not is_tool(span)}
    dialogues: defaultdict[TraceSpan | None, _Dialogue] = defaultdict(lambda: _Dialogue(entries))
    dialogue_of = {}
    for span in spans:
        enclosing, tool = _enclosing(span, by_id)
        dialogue_of[span] = dialogues[tool]
        if request := requests.get(span):
            # An agent's span repeats what the model spans inside it say.
            for outer in map(requests.__getitem__, enclosing):
                outer.history = [] if request.history else outer.history
                outer.reply = [] if request.reply else outer.reply
    moments: list[tuple[int, Callable[[], None]]] = []
    for span, dialogue in dialogue_of.items():
        end = max(span.start, span.end)
        if request := requests.get(span):
            # Some frameworks end the model's span only once the tools that it asked for have run.
            asks = any(isinstance(entry, LoggedCall) for entry in request.reply)
            moments.append((span.start, partial(dialogue.send, request.history)))
            moments.append((span.start if asks else end, partial(dialogue.receive, request.reply)))
        else:
            moments += [(span.start, partial(dialogue.start, span)), (end, partial(dialogue.finish, span))]
    for _, happen in sorted(moments, key=lambda moment: moment[0]):
        happen()
    return [*entries, *_unrecorded(entries)]


def _enclosing(span: TraceSpan, by_id: dict[str, TraceSpan]) -> tuple[list[TraceSpan], TraceSpan | None]:
    """The spans around one, up to the nearest tool's, and that. An agent run as a tool has its own dialogue."""
    enclosing: dict[TraceSpan, None] = {}
    parent = by_id.get(span.parent)
    while parent and parent is not span and parent not in enclosing:
        if is_tool(parent):
            return list(enclosing), parent
        enclosing[parent] = None
        parent = by_id.get(parent.parent)
    return list(enclosing), None


def _unrecorded(entries: list[Entry]) -> Iterator[Omitted]:
    for entry in entries:
        if isinstance(entry, LoggedCall) and entry.args is None:
            yield Omitted("arguments that the trace doesn't record")
        elif isinstance(entry, LoggedResult) and entry.output is None:
            yield Omitted("output that the trace doesn't record")


def _signature(call: LoggedCall) -> str:
    return canonical([call.tool, arguments_of(call, DEFAULT_LIMITS)])


class _Dialogue:
    """What one agent has said and done so far. Whatever is new is added to `entries`."""

    def __init__(self, entries: list[Entry]) -> None:
        self._entries = entries
        self._said: Counter[Text | Omitted] = Counter()
        self._was_answered = False
        self._by_id: defaultdict[str, list[LoggedCall]] = defaultdict(list)
        self._by_signature: defaultdict[str, list[LoggedCall]] = defaultdict(list)
        self._not_started: list[LoggedCall] = []
        self._running: dict[TraceSpan, LoggedCall] = {}
        self._results: dict[LoggedCall, LoggedResult] = {}

    def send(self, history: list[Entry]) -> None:
        said: Counter[Text | Omitted] = Counter()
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

    def receive(self, reply: list[Entry]) -> None:
        for entry in reply:
            if isinstance(entry, LoggedResult) and (call := self._asker(entry, {})):
                self._answer(call, entry)
            else:
                self._add(entry)
            self._was_answered = True

    def start(self, span: TraceSpan) -> None:
        ran = tool_call(span)
        asked = [call for call in self._not_started if call.tool == ran.tool]
        signature = _signature(ran)
        matches = [call for call in asked if ran.id and call.id == ran.id] or asked
        call = next((call for call in matches if _signature(call) == signature), None)
        # Validation may have changed the arguments on their way to the tool.
        call = call or next((call for call in matches if not (ran.id and call.id) or call.id == ran.id), None)
        if call is None:
            self._add(call := ran)
        self._not_started.remove(call)
        self._running[span] = call

    def finish(self, span: TraceSpan) -> None:
        self._answer(self._running.pop(span), tool_result(span))

    def _add(self, entry: Entry) -> None:
        self._entries.append(entry)
        if isinstance(entry, LoggedCall):
            self._by_id[entry.id].append(entry)
            self._by_signature[_signature(entry)].append(entry)
            self._not_started.append(entry)
        elif not isinstance(entry, LoggedResult):
            self._said[entry] += 1

    def _recalled(self, mention: LoggedCall, named: set[LoggedCall]) -> LoggedCall:
        """The call that a history means, which is new if the trace began after it."""
        same_id = [call for call in self._by_id[mention.id] if call not in named and call.tool == mention.tool]
        same_arguments = self._by_signature[_signature(mention)]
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
        """The call that a result answers: one earlier in the same history, or else the latest with its id."""
        for call, id_in_history in waiting.items():
            if result.id in (call.id, id_in_history) if result.id else result.tool in ("", call.tool):
                return call
        return next((call for call in reversed(self._by_id[result.id]) if result.tool in ("", call.tool)), None)

    def _answer(self, call: LoggedCall, result: LoggedResult) -> None:
        if known := self._results.get(call):
            known.output = result.output if known.output is None else known.output
            known.failed = known.failed or result.failed
            return
        result.call, self._results[call] = call, result
        self._entries.append(result)
        if call in self._not_started:
            self._not_started.remove(call)
