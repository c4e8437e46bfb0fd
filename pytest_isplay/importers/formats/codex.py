"""Reads Codex's session files, which it calls rollouts."""

import re
from collections.abc import Iterator
from itertools import groupby

from pytest_isplay.calls.messages.bodies import entries_of
from pytest_isplay.calls.messages.entries import (
    Entry,
    LoggedCall,
    ModelCall,
    Omitted,
    Text,
    as_list,
    as_object,
    as_text,
    first_of,
    type_of,
)
from pytest_isplay.importers.hook import Format, LoggedRun, hookimpl
from pytest_isplay.importers.logfile import Record
from pytest_isplay.importers.models import called
from pytest_isplay.model.diagnostics import Location
from pytest_isplay.model.values import Json, JsonObject

_RECORDS = ("session_meta", "response_item", "turn_context", "event_msg", "compacted")
_INJECTED = re.compile(
    r"# AGENTS\.md instructions"
    r"|Warning: (apply_patch was requested via|The maximum number of unified exec|Your account was flagged)"
    r"|<(?P<tag>skill|[a-z]+_[a-z_]+)[ >].*</(?P=tag)>\s*\Z",
    re.DOTALL | re.IGNORECASE,
)
"""What the program sends in the user's name. It keeps adding tags, such as `<turn_aborted>`, so any such one counts."""
_IMAGE_LABEL = re.compile(r"<image( name=.*)?>|</image>")


@hookimpl
def isplay_log_format() -> Format:
    return Format("codex", lambda value: type_of(value) in _RECORDS and "payload" in value, _runs, takes_strays=True)


def _runs(records: Iterator[Record]) -> Iterator[LoggedRun | Omitted]:
    session = None
    for value, where in records:
        kind, payload = type_of(value), as_object(as_object(value).get("payload"))
        if kind == "session_meta" and session and session.has_begun:
            yield session.run()
            session = None
        session = session or _Session(where)
        session.add(kind, payload)
    if session:
        yield session.run()


class _Session:
    def __init__(self, where: Location) -> None:
        self.where, self.has_begun = where, False
        self.entries: list[Entry] = []
        self._model, self._is_replying = "", False
        self._uncounted: ModelCall | None = None
        self._total: Json = None
        self._typed: set[str] = set()

    def run(self) -> LoggedRun:
        """Give the run. What the user typed has an event too, however much it looks like the program's."""
        typed = {Text("system", text): Text("user", text) for text in self._typed}
        return LoggedRun(
            [typed.get(entry, entry) if isinstance(entry, Text) else entry for entry in self.entries], self.where
        )

    def add(self, kind: str, payload: JsonObject) -> None:
        if kind == "response_item":
            self._item(payload)
        elif kind == "event_msg" and type_of(payload) == "token_count":
            self._count(as_object(payload.get("info")))
        elif kind == "session_meta" and (prompt := _instructions(payload)):
            self.entries += [] if prompt in self.entries else [prompt]
        else:
            if type_of(payload) == "user_message":
                self._typed.add(as_text(payload.get("message")))
            self._model = as_text(payload.get("model")) if kind == "turn_context" else self._model
            self.entries.append(Omitted(f"{kind} {type_of(payload)}".strip() or "unknown record"))

    def _item(self, item: JsonObject) -> None:
        items = _by_author(item) if item.get("role") == "user" else [{"id": ""} | item]  # A web search has no id.
        said = list(entries_of(items))
        is_reply = (
            item.get("role") == "assistant"
            or type_of(item) == "reasoning"
            or any(isinstance(entry, LoggedCall) for entry in said)
        )
        if is_reply and not (self._is_replying and self._uncounted):
            self.entries.append(call := ModelCall(self._model))
            self._uncounted = call
        if is_reply and self._uncounted:
            self._uncounted.said += said
        self.has_begun, self._is_replying = True, is_reply
        self.entries += said

    def _count(self, info: JsonObject) -> None:
        """Take the count of tokens that follows each reply. It is repeated whenever a rate limit changes."""
        if not info or info == self._total:
            return
        if self._uncounted is None:
            self.entries.append(call := ModelCall(self._model))
            self._uncounted = call
        self._uncounted.usage = called({"usage": info.get("last_token_usage")}).usage
        self._uncounted, self._total = None, info


def _by_author(message: JsonObject) -> list[Json]:
    """Split a user's message into the user's own parts, and those of the program, which are the system's."""

    def text(part: Json) -> str:
        return as_text(as_object(part).get("text", part)).strip()

    parts = (part for part in as_list(message.get("content")) if not _IMAGE_LABEL.fullmatch(text(part)))
    groups = groupby(parts, lambda part: "system" if _INJECTED.match(text(part)) else "user")
    return [{"role": role, "content": list(own)} for role, own in groups]


def _instructions(meta: JsonObject) -> Text | None:
    given = first_of(meta, "base_instructions", "instructions")
    text = as_text(as_object(given).get("text", given))
    return Text("system", text) if text else None
