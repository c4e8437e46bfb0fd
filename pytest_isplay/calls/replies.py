"""What a model said, in one shape for every provider: the output of the tool `model`.

    {"text": "...", "tool_calls": [{"id": "...", "name": "refund", "args": {...}}],
     "usage": {"input_tokens": 120, "output_tokens": 20}, "model": "gpt-5"}

Every key is always there. `input_tokens` includes cached ones, and `output_tokens` those of reasoning. Both are 0
where the provider gave none.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any, Final, Literal, TypeAlias

from pytest_isplay.model.values import Json, JsonObject, follow

MODEL: Final = "model"
Api: TypeAlias = Literal["chat", "responses", "anthropic", "gemini", "interactions", "converse", "ollama"]


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens


@dataclass
class ToolCall:
    id: str | None
    name: str
    args: Json
    """The model's text, if that isn't JSON."""


@dataclass
class Reply:
    text: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    usage: Usage = Usage()
    model: str | None = None

    def as_json(self) -> JsonObject:
        return asdict(self)


def read_reply(api: Api, parts: list[Json]) -> Reply:
    """From a response's body, or the data of each of its events. Of several choices, it is the first."""
    return _READERS[api](parts)


def has_failed(parts: list[Json]) -> bool:
    """Whether a reply tells of an error, though its status was 200."""
    parts = [chunk for part in parts for chunk in (part if type(part) is list else [part])]
    wholes = [*parts, *_all(parts, "response", dict), *_all(parts, "interaction", dict)]
    has_error = any(type(whole) is dict and whole.get("error") for whole in wholes)
    return has_error or bool(_of_type(parts, "error")) or "failed" in _all(wholes, "status", str)


def reply_id(parts: list[Json]) -> str | None:
    """Give the id by which a reply can be retrieved."""
    return _name(parts, "response.id") or _name(parts, "interaction.id") or _name(parts, "id")


def usage_in(output: Json) -> Usage:
    """That of a result, if it has this shape."""
    return Usage(_count([output], "usage.input_tokens"), _count([output], "usage.output_tokens"))


def _all(values: list[Json], path: str, kind: type) -> list[Any]:
    return [found for value in values if type(found := follow(value, tuple(path.split(".")))) is kind]


def _items(values: list[Json], path: str) -> list[Json]:
    return [item for items in _all(values, path, list) for item in items]


def _text(values: list[Json], path: str) -> str:
    return "".join(_all(values, path, str))


def _name(values: list[Json], path: str) -> str | None:
    return next(filter(None, _all(values, path, str)), None)


def _count(values: list[Json], *paths: str) -> int:
    """A stream's counts are running totals."""
    return sum(max(_all(values, path, int), default=0) for path in paths)


def _of_type(values: list[Json], *types: str) -> list[Json]:
    return [value for value in values if follow(value, ("type",)) in types]


def _first_choice(choices: list[Json]) -> list[Json]:
    return [choice for choice in choices if not _count([choice], "index")]


def _by_index(pieces: list[Json], key: str = "index") -> Iterator[list[Json]]:
    groups: dict[int, list[Json]] = {}
    for place, piece in enumerate(pieces):
        groups.setdefault(next(iter(_all([piece], key, int)), -1 - place), []).append(piece)
    return iter(groups.values())


def _arguments(text: str) -> Json:
    try:
        return json.loads(text or "{}")
    except ValueError:
        return text


def _chat(parts: list[Json]) -> Reply:
    choices = _first_choice(_items(parts, "choices"))
    deltas = _all(choices, "delta", dict)
    whole = [[call] for call in _items(choices, "message.tool_calls")]
    calls = [
        ToolCall(
            _name(pieces, "id"),
            _name(pieces, "function.name") or _text(pieces, "custom.name"),
            _text(pieces, "custom.input") or _arguments(_text(pieces, "function.arguments")),
        )
        for pieces in whole or _by_index(_items(deltas, "tool_calls"))
    ]
    usage = Usage(_count(parts, "usage.prompt_tokens"), _count(parts, "usage.completion_tokens"))
    return Reply(_text(choices, "message.content") + _text(deltas, "content"), calls, usage, _name(parts, "model"))


def _responses(parts: list[Json]) -> Reply:
    last = _all(parts, "response", dict)[-1:] or parts
    items = _items(last, "output") or _all(_of_type(parts, "response.output_item.done"), "item", dict)
    calls = [
        ToolCall(_name([item], "call_id"), _text([item], "name"), item.get("input") or _arguments(arguments))
        for item in _of_type(items, "function_call", "custom_tool_call")
        for arguments in [_text([item], "arguments")]
    ]
    text = _text(_items(_of_type(items, "message"), "content"), "text")
    usage = Usage(_count(last, "usage.input_tokens"), _count(last, "usage.output_tokens"))
    return Reply(
        text or _text(_of_type(parts, "response.output_text.delta"), "delta"), calls, usage, _name(last, "model")
    )


def anthropic_blocks(parts: list[Json]) -> list[Json]:
    """The content of a message, put together if it was streamed."""
    blocks = _items([*_all(parts, "message", dict), *parts], "content")
    for events in _by_index(_of_type(parts, "content_block_start", "content_block_delta")):
        for block in _all(events, "content_block", dict):
            streamed = _text(events, "delta.partial_json")
            text = _text([block], "text") + _text(events, "delta.text")
            blocks.append(block | {"text": text} | ({"input": _arguments(streamed)} if streamed else {}))
    return blocks


def _anthropic(parts: list[Json]) -> Reply:
    messages, blocks = [*_all(parts, "message", dict), *parts], anthropic_blocks(parts)
    calls = [
        ToolCall(_name([block], "id"), _text([block], "name"), block.get("input", {}))
        for block in _of_type(blocks, "tool_use")
    ]
    # The totals leave out what a compaction or an advisor took.
    iterations = [each for latest in _all(messages, "usage.iterations", list)[-1:] for each in latest]
    counts = [
        _all(messages, "usage", dict),
        *([each] for each in _of_type(iterations, "compaction", "advisor_message")),
    ]
    read = sum(_count(own, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens") for own in counts)
    usage = Usage(read, sum(_count(own, "output_tokens") for own in counts))
    return Reply(_text(_of_type(blocks, "text"), "text"), calls, usage, _name(messages, "model"))


def _gemini(parts: list[Json]) -> Reply:
    chunks = [chunk for part in parts for chunk in (part if type(part) is list else [part])]
    pieces = _items(_first_choice(_items(chunks, "candidates")), "content.parts")
    calls = [
        ToolCall(_name([call], "id"), _text([call], "name"), call.get("args", {}))
        for call in _all(pieces, "functionCall", dict)
    ]
    text = _text([piece for piece in pieces if follow(piece, ("thought",)) is not True], "text")
    counts = _all(chunks, "usageMetadata", dict)
    read = _count(counts, "promptTokenCount", "toolUsePromptTokenCount")
    usage = Usage(read, _count(counts, "candidatesTokenCount", "thoughtsTokenCount"))
    return Reply(text, calls, usage, _name(chunks, "modelVersion"))


def interaction_steps(parts: list[Json]) -> list[Json]:
    """The steps that the model took in an interaction of Gemini's, put together if they were streamed."""
    steps = []
    for events in _by_index([part for part in parts if _all([part], "index", int)]):
        for step in _all(events, "step", dict):
            deltas = _all(events, "delta", dict)
            for whole in _of_type(deltas, step.get("type")):
                step = step | whole
            if text := _text(_of_type(deltas, "text"), "text"):
                step = step | {"content": [*_items([step], "content"), {"type": "text", "text": text}]}
            if arguments := _text(_of_type(deltas, "arguments_delta"), "arguments"):
                step = step | {"arguments": _arguments(arguments)}
            steps.append(step)
    steps = steps or _items([*_all(parts, "interaction", dict)[-1:], *parts], "steps")
    # One that is retrieved begins with what the model was sent.
    sent = [at for at, step in enumerate(steps, 1) if _of_type([step], "user_input", "function_result")]
    return steps[max(sent, default=0) :]


def _interactions(parts: list[Json]) -> Reply:
    wholes, steps = [*_all(parts, "interaction", dict), *parts], interaction_steps(parts)
    calls = [
        ToolCall(_name([step], "id"), _text([step], "name"), step.get("arguments", {}))
        for step in _of_type(steps, "function_call")
    ]
    text = _text(_items(_of_type(steps, "model_output"), "content"), "text")
    counts = _all(wholes, "usage", dict)
    read = _count(counts, "total_input_tokens", "total_tool_use_tokens")
    usage = Usage(read, _count(counts, "total_output_tokens", "total_thought_tokens"))
    return Reply(text, calls, usage, _name(wholes, "model"))


def _converse(parts: list[Json]) -> Reply:
    blocks = _items(parts, "output.message.content")
    uses = _all(blocks, "toolUse", dict)
    for events in _by_index(parts, "contentBlockIndex"):
        for use in _all(events, "start.toolUse", dict):
            uses.append(use | {"input": _arguments(_text(events, "delta.toolUse.input"))})
    calls = [ToolCall(_name([use], "toolUseId"), _text([use], "name"), use.get("input", {})) for use in uses]
    read = _count(parts, "usage.inputTokens", "usage.cacheReadInputTokens", "usage.cacheWriteInputTokens")
    usage = Usage(read, _count(parts, "usage.outputTokens"))
    return Reply(_text(blocks, "text") + _text(parts, "delta.text"), calls, usage)


def _ollama(parts: list[Json]) -> Reply:
    calls = [
        ToolCall(_name([call], "id"), _text([call], "function.name"), call["function"].get("arguments", {}))
        for call in _items(parts, "message.tool_calls")
        if _all([call], "function", dict)
    ]
    usage = Usage(_count(parts, "prompt_eval_count"), _count(parts, "eval_count"))
    return Reply(_text(parts, "message.content") + _text(parts, "response"), calls, usage, _name(parts, "model"))


_READERS: Final[dict[Api, Callable[[list[Json]], Reply]]] = {
    "chat": _chat,
    "responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "interactions": _interactions,
    "converse": _converse,
    "ollama": _ollama,
}
