"""What to say of a record that no format reads, and where it has messages."""

import shlex
from collections.abc import Iterator

from pytest_isplay.importers.bodies import choices_in, holds_messages, is_known
from pytest_isplay.importers.entries import as_object
from pytest_isplay.importers.logfile import Record, decoded
from pytest_isplay.model.diagnostics import Diagnostic, InputError, and_more
from pytest_isplay.model.values import Json, type_name

_DEPTH = 3
_KEYS_SHOWN = 8
_UNREAD = {
    ("kind", "payload"): ("a timeline already", "To mask it, use `isplay redact`. To split it, pass --events."),
    ("traceId", "localEndpoint"): ("Zipkin's JSON, which isn't read", "Export the trace as OTLP JSON."),
    ("http_interactions",): ("a cassette of Ruby's VCR, which isn't read", "Only vcrpy's are."),
    ("mapping", "current_node"): ("an export of ChatGPT, which isn't read", "A package can add a format."),
}
_OTHERWISE = "If these are events, pass --events. `isplay import --help` lists the formats, and a package can add one."


def refusal(record: Record, cause: str, whole_under: str | None) -> InputError:
    members, places = as_object(record.value), list(dict(messages_in(record.value)))
    for keys, (what, remedy) in _UNREAD.items():
        if not (cause or whole_under) and members.keys() >= set(keys):
            return InputError.of(f"this is {what}", remedy, record.where)
    if whole_under:
        remedy = f"Its messages seem to be under `{whole_under}`: pass `--messages {shlex.quote(whole_under)}`."
    elif places:
        remedy = f"It has messages under {_named(places)}, but no one key gives them all. Join them, as `jq` can."
    else:
        remedy = "Check the key, or leave out --messages." if "`" in cause else _OTHERWISE
    seen = f"an object with {_named(list(members))}" if members else type_name(record.value)
    return InputError(Diagnostic(cause or "is in no known format", record.where, "", (f"found: {seen}",), remedy))


def _named(keys: list[str]) -> str:
    return ", ".join([*(f"`{key}`" for key in keys[:_KEYS_SHOWN]), *and_more(len(keys) - _KEYS_SHOWN)])


def messages_in(value: Json, depth: int = _DEPTH) -> Iterator[tuple[str, list[Json]]]:
    """Each list of messages in a record, and each reply, by its dotted path."""
    for key, given in as_object(value).items():
        member = decoded(given)
        if member and holds_messages(member):
            yield key, member
        elif is_known(member) or as_object(member).keys() & {"choices", "candidates", "generations"}:
            yield from ((key, choice) for choice in choices_in(member)[:1])
        if depth > 1 and not is_known(member):
            yield from ((f"{key}.{inner}", items) for inner, items in messages_in(member, depth - 1))
