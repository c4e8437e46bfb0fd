"""Claude Code's session files, and what `--output-format stream-json` prints."""

from collections.abc import Iterator

from pytest_isplay.calls.messages.entries import Entry, ModelCall, Omitted, as_object, as_text, first_of, type_of
from pytest_isplay.calls.messages.shapes import is_message, message_entries
from pytest_isplay.importers.hook import Format, Run, hookimpl
from pytest_isplay.importers.logfile import Record
from pytest_isplay.importers.models import called
from pytest_isplay.model.diagnostics import Location
from pytest_isplay.model.values import Json, JsonObject

_NOT_SPOKEN = ("isMeta", "isCompactSummary", "isApiErrorMessage")
"""The marks of what the program wrote in the user's name or the model's."""


@hookimpl
def isplay_log_format() -> Format:
    return Format("claude-code", _recognises, _runs, takes_strays=True)


def _recognises(value: Json) -> bool:
    return (_is_turn(value) and bool(_session_id(value))) or (type_of(value) == "summary" and "leafUuid" in value)


def _is_turn(value: Json) -> bool:
    return type_of(value) in ("user", "assistant") and is_message(value.get("message"))


def _session_id(record: JsonObject) -> str:
    return as_text(first_of(record, "sessionId", "session_id"))


def _runs(records: Iterator[Record]) -> Iterator[Run | Omitted]:
    session = None
    for value, where in records:
        record = as_object(value)
        if _is_turn(record):
            if session and not session.goes_on_in(record):
                yield Run(session.entries, session.where)
                session = None
            session = session or _Session(where)
            session.add(record)
        else:
            yield Omitted(type_of(record) or "unknown record")
        if session:
            session.uuids.add(as_text(record.get("uuid")))
    if session:
        yield Run(session.entries, session.where)


class _Session:
    def __init__(self, where: Location) -> None:
        self.where, self._id = where, ""
        self.entries: list[Entry] = []
        self.uuids: set[str] = set()
        self._calls: dict[str, ModelCall] = {}

    def goes_on_in(self, record: JsonObject) -> bool:
        """A resumed session may have a new id."""
        parent = as_text(record.get("parentUuid"))
        return _session_id(record) in ("", self._id) or bool(parent and parent in self.uuids)

    def add(self, record: JsonObject) -> None:
        self._id, uuid, message = _session_id(record) or self._id, as_text(record.get("uuid")), record["message"]
        if uuid and uuid in self.uuids:
            self.entries.append(Omitted("repeated record"))
        elif mark := next((mark for mark in _NOT_SPOKEN if record.get(mark)), None):
            self.entries.append(Omitted(f"{mark} message"))
        else:
            said = list(message_entries(message))
            if record["type"] == "assistant" and message.get("model") not in (None, "<synthetic>"):
                self._call(message).said += said
            self.entries += said

    def _call(self, message: JsonObject) -> ModelCall:
        """Each block of a reply has a line of its own, which repeats the usage so far."""
        told = called(message)
        call = self._calls.setdefault(as_text(message.get("id")) or f"#{len(self._calls)}", told)
        if call is told:
            self.entries.append(call)
        call.usage = max(call.usage, told.usage, key=lambda usage: usage.total_tokens)
        return call
