"""Codex's session files, which it calls rollouts."""

from collections.abc import Iterator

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
from pytest_isplay.importers.hook import Format, Run, hookimpl
from pytest_isplay.importers.logfile import Record
from pytest_isplay.importers.models import called
from pytest_isplay.model.diagnostics import Location
from pytest_isplay.model.values import Json, JsonObject

_RECORDS = ("session_meta", "response_item", "turn_context", "event_msg", "compacted")
_INJECTED = ("<environment_context>", "<user_instructions>", "# AGENTS.md instructions", "<turn_aborted>")
"""How the messages begin that the program sends in the user's name."""


@hookimpl
def isplay_log_format() -> Format:
    return Format("codex", lambda value: type_of(value) in _RECORDS and "payload" in value, _runs, takes_strays=True)


def _runs(records: Iterator[Record]) -> Iterator[Run | Omitted]:
    session = None
    for value, where in records:
        kind, payload = type_of(value), as_object(as_object(value).get("payload"))
        if kind == "session_meta" and session and session.has_begun:
            yield Run(session.entries, session.where)
            session = None
        session = session or _Session(where)
        session.add(kind, payload)
    if session:
        yield Run(session.entries, session.where)


class _Session:
    def __init__(self, where: Location) -> None:
        self.where, self.has_begun = where, False
        self.entries: list[Entry] = []
        self._model, self._is_replying = "", False
        self._uncounted: ModelCall | None = None
        self._total: Json = None

    def add(self, kind: str, payload: JsonObject) -> None:
        if kind == "response_item":
            self._item(payload)
        elif kind == "event_msg" and type_of(payload) == "token_count":
            self._count(as_object(payload.get("info")))
        elif kind == "session_meta" and (prompt := _instructions(payload)):
            self.entries += [] if prompt in self.entries else [prompt]
        else:
            self._model = as_text(payload.get("model")) if kind == "turn_context" else self._model
            self.entries.append(Omitted(f"{kind} {type_of(payload)}".strip() or "unknown record"))

    def _item(self, item: JsonObject) -> None:
        parts = list(map(as_object, as_list(item.get("content"))))
        if (
            item.get("role") == "user"
            and parts
            and all(as_text(part.get("text")).startswith(_INJECTED) for part in parts)
        ):
            item = item | {"role": "system"}
        said = list(entries_of([{"id": ""} | item]))  # It saves a web search without its id.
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
        """It follows each reply, and is repeated whenever a rate limit changes."""
        if not info or info == self._total:
            return
        if self._uncounted is None:
            self.entries.append(call := ModelCall(self._model))
            self._uncounted = call
        self._uncounted.usage = called({"usage": info.get("last_token_usage")}).usage
        self._uncounted, self._total = None, info


def _instructions(meta: JsonObject) -> Text | None:
    given = first_of(meta, "base_instructions", "instructions")
    text = as_text(as_object(given).get("text", given))
    return Text("system", text) if text else None
