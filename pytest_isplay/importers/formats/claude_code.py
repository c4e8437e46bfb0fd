"""Reads Claude Code's session files, and what `--output-format stream-json` prints."""

import re
from collections.abc import Iterator

from pytest_isplay.calls.messages.entries import Entry, ModelCall, Omitted, Text, as_object, as_text, first_of, type_of
from pytest_isplay.calls.messages.shapes import is_message, message_entries
from pytest_isplay.importers.hook import Format, LoggedRun, hookimpl
from pytest_isplay.importers.logfile import Record
from pytest_isplay.importers.models import called
from pytest_isplay.model.diagnostics import Location
from pytest_isplay.model.values import Json, JsonObject

_NOT_SPOKEN = ("isMeta", "isCompactSummary", "isApiErrorMessage")
"""The marks of what the program wrote in the user's name or the model's."""
_INJECTED = re.compile(
    r"(^[ \t]*|(?<=>))<(?P<tag>(local-)?command-[a-z]+|bash-(input|stdout|stderr)|system-reminder|task-notification"
    r"|ide_[a-z_]+|[a-z-]+-hook)>(?P<text>.*?)</(?P=tag)>|^\[Request interrupted by user[a-z ]*\]$",
    re.DOTALL | re.MULTILINE,
)
"""What it adds to the user's turn without a mark."""


@hookimpl
def isplay_log_format() -> Format:
    return Format("claude-code", _recognises, _runs, takes_strays=True)


def _recognises(value: Json) -> bool:
    return (_is_turn(value) and bool(_session_id(value))) or (type_of(value) == "summary" and "leafUuid" in value)


def _is_turn(value: Json) -> bool:
    return type_of(value) in ("user", "assistant") and is_message(value.get("message"))


def _session_id(record: JsonObject) -> str:
    return as_text(first_of(record, "sessionId", "session_id"))


def _runs(records: Iterator[Record]) -> Iterator[LoggedRun | Omitted]:
    session = None
    for value, where in records:
        record = as_object(value)
        if _is_turn(record):
            if session and not session.goes_on_in(record):
                yield LoggedRun(session.entries, session.where)
                session = None
            session = session or _Session(where)
            session.add(record)
        else:
            yield Omitted(type_of(record) or "unknown record")
        if session:
            session.uuids.add(as_text(record.get("uuid")))
    if session:
        yield LoggedRun(session.entries, session.where)


class _Session:
    def __init__(self, where: Location) -> None:
        self.where, self._id = where, ""
        self.entries: list[Entry] = []
        self.uuids: set[str] = set()
        self._calls: dict[str, ModelCall] = {}
        self._has_main_agent = False

    def goes_on_in(self, record: JsonObject) -> bool:
        """Whether a record is of this session, which may have a new id once resumed."""
        parent = as_text(record.get("parentUuid"))
        return _session_id(record) in ("", self._id) or bool(parent and parent in self.uuids)

    def add(self, record: JsonObject) -> None:
        self._id, uuid, message = _session_id(record) or self._id, as_text(record.get("uuid")), record["message"]
        if uuid and uuid in self.uuids:
            self.entries.append(Omitted("repeated record"))
        elif mark := next((mark for mark in _NOT_SPOKEN if record.get(mark)), None):
            self.entries.append(Omitted(f"{mark} message"))
        elif message.get("model") == "<synthetic>":
            self.entries.append(Omitted("<synthetic> message"))
        else:
            is_subagents = bool(record.get("isSidechain") or record.get("parent_tool_use_id"))
            self._has_main_agent = self._has_main_agent or not is_subagents
            said: list[Entry] = []
            for entry in message_entries(message):
                if not (isinstance(entry, Text) and entry.role == "user"):
                    said.append(entry)
                elif is_subagents and self._has_main_agent:  # The call that started it has the same text.
                    said.append(Omitted("subagent's prompt"))
                else:
                    said += _as_typed(entry.text)
            if record["type"] == "assistant" and message.get("model") is not None:
                self._call(message).said += said
            self.entries += said

    def _call(self, message: JsonObject) -> ModelCall:
        """Give the call of the model that a block is from. Each has a line of its own, with the usage so far."""
        told = called(message)
        call = self._calls.setdefault(as_text(message.get("id")) or f"#{len(self._calls)}", told)
        if call is told:
            self.entries.append(call)
        call.usage = max(call.usage, told.usage, key=lambda usage: usage.total_tokens)
        return call


def _as_typed(text: str) -> Iterator[Entry]:
    """Give the user's turn as it was typed, a command too, and count what the program added to it."""
    added = {match["tag"] or "interruption": match["text"] for match in _INJECTED.finditer(text)}
    if added:
        command = f"{added.pop('command-name', '')} {added.pop('command-args', '')}".strip()
        shell = f"!{added.pop('bash-input')}" if "bash-input" in added else ""
        text = "\n".join(filter(None, (command, shell, _INJECTED.sub("", text).strip())))
    yield from (Omitted(tag) for tag in added if tag != "command-message")
    yield Text("user", text)
