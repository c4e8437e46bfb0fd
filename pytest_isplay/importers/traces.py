"""Turns spans into runs, one for each trace."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial

from pytest_isplay.calls.messages.bodies import without_reply
from pytest_isplay.calls.messages.entries import Alternative, Entry, LoggedCall, LoggedResult, ModelCall, Omitted, Text
from pytest_isplay.calls.replies import Usage
from pytest_isplay.importers.dialogue import Dialogue, contents_of
from pytest_isplay.importers.hook import LoggedRun
from pytest_isplay.importers.spans import WHOLE_TRACE, Convention, Meaning, ToolRun, TracedRequest, TraceSpan
from pytest_isplay.importers.spool import Spool


def trace_runs(spans: Iterable[TraceSpan | Omitted], convention: Convention) -> Iterator[LoggedRun | Omitted]:
    """Yield runs in order of time. A trace may be spread over the whole log, so its spans wait on disk."""
    tickets: defaultdict[str, list[int]] = defaultdict(list)
    starts: dict[str, tuple[bool, int]] = {}
    with closing(Spool[TraceSpan]()) as spool:
        for span in spans:
            if isinstance(span, Omitted):
                yield span
                continue
            tickets[span.trace].append(spool.put(span))
            start = span.is_log_record or span.is_patch, span.start
            starts[span.trace] = min(start, starts.get(span.trace, start))
        for trace in sorted(tickets, key=lambda trace: starts[trace][1]):
            own = _joined(list(map(spool.get, tickets[trace])))
            yield LoggedRun(
                trace_entries(own, convention), own[0].where, if_empty="trace without messages or tool calls"
            )


def _joined(pieces: list[TraceSpan]) -> list[TraceSpan]:
    """Give each span once, by starting time. One may have been sent twice, and its events or its end apart from it."""
    spans = {
        span.id or f"#{place}": span for place, span in enumerate(pieces) if not (span.is_log_record or span.is_patch)
    }
    for record in pieces:
        if record.is_log_record and (owner := spans.setdefault(record.id, record)) is not record:
            owner.events += record.events
        elif record.is_patch and (owner := spans.setdefault(record.id, record)) is not record:
            owner.attributes |= {key: value for key, value in record.attributes.items() if value not in (None, {})}
            owner.end, owner.failed = record.end or owner.end, owner.failed or record.failed
            owner.status_message = record.status_message or owner.status_message
    return sorted(spans.values(), key=lambda span: span.start)


def trace_entries(spans: list[TraceSpan], convention: Convention) -> list[Entry]:
    """Read spans that are in order of their starts."""
    meanings = {span: convention(span) for span in spans}
    entries: list[Entry] = [meaning for meaning in meanings.values() if isinstance(meaning, Omitted)]
    by_id = {span.id: span for span in spans if span.id}
    dialogues: defaultdict[TraceSpan | None, Dialogue] = defaultdict(lambda: Dialogue(entries))
    dialogue_of = {}
    asked_at: dict[TracedRequest, int] = {}
    for place, (span, meaning) in enumerate(meanings.items(), 1):
        enclosing, tool = _enclosing(span, by_id, meanings)
        dialogue_of[span] = dialogues[tool]
        if isinstance(meaning, TracedRequest):
            if any(isinstance(entry, Alternative) for entry in meaning.reply):
                meaning.reply = _taken(meaning.reply, map(meanings.__getitem__, spans[place:]))
            for outer in enclosing:
                _give_way(outer, meaning)
                asked_at.setdefault(outer, span.start + 1)  # Its reply follows the history of the span inside it.
    moments: list[tuple[int, Callable[[], None]]] = []
    for span, dialogue in dialogue_of.items():
        end, meaning = max(span.start, span.end), meanings[span]
        if isinstance(meaning, TracedRequest):
            # Some frameworks end the model's span only once the tools that it asked for have run.
            asks = any(isinstance(entry, LoggedCall) for entry in meaning.reply)
            moments.append((span.start, partial(dialogue.send, without_reply(meaning.history, meaning.reply))))
            moments.append((asked_at.get(meaning, span.start) if asks else end, partial(dialogue.receive, meaning)))
        elif isinstance(meaning, ToolRun):
            moments += [(span.start, partial(dialogue.start, meaning)), (end, partial(dialogue.finish, meaning))]
    for _, happen in sorted(moments, key=lambda moment: moment[0]):
        happen()
    return [*entries, *_unrecorded(entries)]


def _enclosing(
    span: TraceSpan, by_id: dict[str, TraceSpan], meanings: dict[TraceSpan, Meaning]
) -> tuple[list[TracedRequest], TraceSpan | None]:
    """Give the requests around a span up to the nearest tool, and that tool: an agent in it has its own dialogue."""
    passed, requests = {span}, list[TracedRequest]()
    root = by_id.get(WHOLE_TRACE)
    parent = by_id.get(span.parent, root)
    while parent and parent not in passed:
        if isinstance(meaning := meanings[parent], ToolRun):
            return requests, parent
        passed.add(parent)
        requests += [meaning] if isinstance(meaning, TracedRequest) else []
        parent = by_id.get(parent.parent, root)
    return requests, None


def _give_way(outer: TracedRequest, inner: TracedRequest) -> None:
    """Drop from an agent's or a framework's span what the model's span inside it says too."""
    if _says_something(inner.history):  # Some frameworks trace the system prompt only with the agent.
        outer.history = [] if any(map(_is_prompt, inner.history)) else list(filter(_is_prompt, outer.history))
    if inner.reply == [Text("assistant", "None")] and any(isinstance(entry, LoggedCall) for entry in outer.reply):
        inner.reply = []  # OpenLIT prints the text of a reply that has only calls.
    outer.reply = [] if _says_something(inner.reply) else outer.reply
    if inner.call and outer.call:
        if inner.reply or not outer.reply:
            inner.call, outer.call = _completed(inner.call, outer.call), None
        else:
            outer.call, inner.call = _completed(outer.call, inner.call), None


def _is_prompt(entry: Entry) -> bool:
    return isinstance(entry, Text) and entry.role == "system"


def _says_something(entries: list[Entry]) -> bool:
    return not all(isinstance(entry, Omitted) for entry in entries)


def _completed(call: ModelCall, twin: ModelCall) -> ModelCall:
    call.model, call.usage = call.model or twin.model, twin.usage if call.usage == Usage() else call.usage
    return call


def _taken(reply: list[Entry], later: Iterable[Meaning]) -> list[Entry]:
    """Keep, of a model's choices, the one that the trace goes on from, or else the first."""
    first: list[Entry] = [entry for entry in reply if not isinstance(entry, Alternative)]
    choices = [first, *(entry.entries for entry in reply if isinstance(entry, Alternative))]
    recalled: list[Entry] = []
    for meaning in later:
        recalled += (
            meaning.history
            if isinstance(meaning, TracedRequest)
            else [meaning.call]
            if isinstance(meaning, ToolRun)
            else []
        )
    ids, contents = _ids(recalled), contents_of(recalled)
    # Some instrumentation writes each item of one reply as a message, and then all of them are recalled.
    taken = [choice for choice in choices if _ids(choice) & ids]
    taken = taken or [next((choice for choice in choices if contents_of(choice) & contents), first)]
    return [
        entry for choice in choices for entry in (choice if any(choice is each for each in taken) else [Alternative()])
    ]


def _ids(entries: list[Entry]) -> set[str]:
    return {entry.id for entry in entries if isinstance(entry, LoggedCall) and entry.id}


def _unrecorded(entries: list[Entry]) -> Iterator[Omitted]:
    for entry in entries:
        if isinstance(entry, LoggedCall) and entry.args is None:
            yield Omitted("arguments that the trace doesn't record")
        elif isinstance(entry, LoggedResult) and entry.output is None:
            yield Omitted("output that the trace doesn't record")
