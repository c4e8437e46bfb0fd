"""Server-sent events as JSON. Neighbours that differ only in a few values are stored as one, with those in columns."""

import json
import re
from collections.abc import Iterator
from itertools import groupby

from pytest_isplay.calls.http.bodies import parsed
from pytest_isplay.model.pointers import pointer, segments
from pytest_isplay.model.values import MISSING, FieldPath, Json, JsonObject, follow, leaves, same, thaw


def read_events(text: str, *, as_json: bool) -> list[JsonObject]:
    """Parse a stream of server-sent events.

    Each has `data` if that is JSON and wanted so, and else `text`. A last one that the text ends in has `ending`, which
    is what stood for its blank line. If it is half an object, it is left out: no mask would find its secrets.
    """
    events = []
    blocks = re.sub(r"\r\n?", "\n", text).split("\n\n")
    for number, block in enumerate(blocks, 1):
        fields = [line.partition(":")[::2] for line in block.split("\n")]
        event: JsonObject = {
            name: value.removeprefix(" ") for name, value in fields if name in ("event", "id", "retry")
        }
        if lines := [value.removeprefix(" ") for name, value in fields if name == "data"]:
            data = parsed("\n".join(lines)) if as_json else MISSING
            event |= {"text": "\n".join(lines)} if data is MISSING else {"data": data}
        if event and number == len(blocks):
            if event.get("text", "").startswith("{") and parsed(event["text"]) is MISSING:
                break
            event["ending"] = "\n" if block.endswith("\n") else ""
        if event:
            events.append(event)
    return events


def written(event: JsonObject) -> bytes:
    lines = [f"{name}: {event[name]}" for name in ("event", "id", "retry") if name in event]
    if "data" in event or "text" in event:
        data = json.dumps(event["data"], ensure_ascii=False) if "data" in event else event["text"]
        lines += [f"data: {line}" for line in data.split("\n")]
    text: str = "\n".join(lines) + event.get("ending", "\n\n")
    return text.encode()


def packed(events: list[JsonObject]) -> list[JsonObject]:
    runs = []
    flat = [(event, dict(leaves(event, with_empty=True))) for event in events]
    for _, group in groupby(flat, lambda pair: _skeleton(pair[0])):
        (first, own), *rest = run = list(group)
        columns = {path: [each[path] for _, each in run] for path in own}
        varying = {pointer(p): column for p, column in columns.items() if not all(same(column[0], v) for v in column)}
        runs.append(first | ({"times": len(run), "varying": varying} if rest else {}))
    return runs


def unpacked(runs: list[JsonObject]) -> Iterator[JsonObject]:
    for run in runs:
        for at in range(run.get("times", 1)):
            event = thaw({key: value for key, value in run.items() if key not in ("times", "varying")})
            for place, column in run.get("varying", {}).items():
                put(event, segments(place), column[at])
            yield event


def _skeleton(value: Json) -> object:
    if type(value) is dict:
        return {key: _skeleton(item) for key, item in value.items()}
    return list(map(_skeleton, value)) if type(value) is list else None


def put(event: JsonObject, path: FieldPath, value: Json) -> None:
    parent = follow(event, path[:-1])
    parent[int(path[-1]) if type(parent) is list else path[-1]] = value
