"""Masking a secret that a stream sends a few letters at a time. Pieces are joined by their place in the events."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Final, NamedTuple

from pytest_isplay.calls.http.bodies import parsed
from pytest_isplay.model.values import MISSING, FieldPath, Json, JsonObject, thaw
from pytest_isplay.redact.json_text import with_masks
from pytest_isplay.redact.splicing import divided_like

# What may come before a line's JSON: `data: `, a record separator, or a type such as `0:`.
_LINE: Final = re.compile(r'([\x1e\ufeff]?(?:\w{1,20}: ?)?)([{["].*)', re.DOTALL)
_INDEX: Final = ("index", "Index")
_IDENTITY: Final = ("id", "Id", "type", "event", *_INDEX)


class Mask(NamedTuple):
    """A way to mask text."""

    apply: Callable[[str], str]
    preview: Callable[[str], str]
    """The same, but it learns no secret and uses up no number."""


class _Piece(NamedTuple):
    holder: Json
    key: str | int
    path: FieldPath
    labels: tuple[tuple[str, Json], ...]
    """The indexes, ids and types of the objects around it."""


def masked_events(events: Sequence[JsonObject], mask: Mask) -> list[JsonObject]:
    """A masked copy of some events. Where one has JSON as `text`, that keeps its spelling."""
    copies: list[JsonObject] = thaw(list(events))
    texts = {}
    for number, event in enumerate(copies):
        if type(text := event.get("text")) is str and type(data := parsed(text)) in (dict, list, str):
            texts[number], event["text"] = (text, thaw(data)), data
    for pieces in _texts([piece for event in copies for piece in _pieces(event, (), ())]):
        _mask_joined(pieces, mask)
    for number, (text, data) in texts.items():
        masked = copies[number]["text"]
        copies[number]["text"] = text if masked == data else with_masks(text, masked)
    return copies


def masked_lines(text: str, mask: Mask) -> str:
    """Masks a body that has an event on each line, as JSON Lines does."""
    lines, events = text.split("\n"), {}
    for number, line in enumerate(lines if len(lines) > 1 else ()):
        if (parts := _LINE.fullmatch(line)) and parsed(parts[2]) is not MISSING:
            events[number] = {"event": parts[1], "text": parts[2]}
    for number, event in zip(events, masked_events(list(events.values()), mask), strict=True):
        lines[number] = event["event"] + event["text"]
    return "\n".join(lines)


def _pieces(value: Json, path: FieldPath, labels: tuple[tuple[str, Json], ...]) -> Iterator[_Piece]:
    members: list[tuple[Any, Json]] = list(value.items() if type(value) is dict else enumerate(value))
    labels += tuple((key, item) for key, item in members if str(key).endswith(_IDENTITY) and type(item) in (str, int))
    for key, item in members:
        if type(item) in (dict, list):
            yield from _pieces(item, (*path, str(key)), labels)
        elif type(item) is str and item and (path or key != "event"):
            yield _Piece(value, key, (*path, str(key)), labels)


def _texts(pieces: list[_Piece]) -> list[list[_Piece]]:
    """List each way in which pieces may make one text, the narrowest first.

    An id or an index may tell apart texts that take turns, or may only count the events.
    """
    places: list[Callable[[_Piece], object]] = [
        lambda piece: (piece.path, piece.labels),
        lambda piece: (piece.path, tuple(label for label in piece.labels if label[0].endswith(_INDEX))),
        lambda piece: piece.path,
        lambda piece: tuple(key for key in piece.path if not key.isdigit()),
    ]
    texts: dict[tuple[int, ...], None] = {}
    for place_of in places:
        groups = defaultdict(list)
        for number, piece in enumerate(pieces):
            groups[place_of(piece)].append(number)
        texts |= dict.fromkeys(tuple(group) for group in groups.values() if len(group) > 1)
    return [[pieces[number] for number in text] for text in texts]


def _mask_joined(pieces: list[_Piece], mask: Mask) -> None:
    texts = [piece.holder[piece.key] for piece in pieces]
    if len(set(texts)) == 1 or mask.preview(whole := "".join(texts)) == whole:
        return
    # A piece that begins with a secret of its own is no part of the one before, as in a list of tokens.
    starts = [at for at, text in enumerate(texts) if not at or (text and mask.preview(text)[0] != text[0])]
    for start, end in zip(starts, [*starts[1:], len(texts)], strict=True):
        masked = divided_like(texts[start:end], mask.apply("".join(texts[start:end])))
        for piece, text in zip(pieces[start:end], masked, strict=True):
            piece.holder[piece.key] = text
