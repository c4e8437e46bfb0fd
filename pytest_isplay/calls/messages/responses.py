"""Puts a provider's response together, from its body or the data of each of its events, and reads it."""

from collections.abc import Callable, Iterator
from typing import Any, Final, NamedTuple

from pytest_isplay.calls.messages.bodies import choices_in, entries_of, reply_of
from pytest_isplay.calls.messages.entries import Entry, LoggedCall, Omitted, Text, arguments_of, as_list
from pytest_isplay.calls.replies import Api, ModelReply, ToolCall, Usage
from pytest_isplay.model.limits import DEFAULT_LIMITS, Limits
from pytest_isplay.model.values import Json, JsonObject, follow

_STREAMED_TEXTS: Final = ("content", "refusal", "reasoning", "reasoning_content")


class WholeResponse(NamedTuple):
    choices: list[list[Json]]
    """The messages of each, in the provider's own shape."""
    usage: Usage
    model: str | None = None

    def entries(self) -> list[Entry]:
        return reply_of(map(entries_of, self.choices)) or [Omitted("empty or unreadable response")]


def assembled(api: Api, parts: list[Json]) -> WholeResponse:
    return _ASSEMBLERS[api](_chunks(parts))


def assembled_by_shape(parts: list[Json]) -> WholeResponse | None:
    """Read a response whose provider isn't named: the right reader is the one that finds a text or a call."""
    for api in _ASSEMBLERS:
        reply = (whole := assembled(api, parts)).entries()
        if any(isinstance(entry, LoggedCall) or (isinstance(entry, Text) and entry.text) for entry in reply):
            return whole
    return None


def read_reply(api: Api, parts: list[Json]) -> ModelReply:
    """Summarise a response. Of several choices, it is the first."""
    whole = assembled(api, parts)
    return summary_of(whole.entries(), whole.usage, whole.model, DEFAULT_LIMITS)


def summary_of(said: list[Entry], usage: Usage, model: str | None, limits: Limits) -> ModelReply:
    """Give a reply's text, and the calls that it asks the agent to make."""
    asked = (entry for entry in said if isinstance(entry, LoggedCall) and not entry.is_hosted)
    calls = [ToolCall(call.id or None, call.tool, arguments_of(call, limits)) for call in asked]
    return ModelReply("".join(entry.text for entry in said if isinstance(entry, Text)), calls, usage, model)


def has_failed(parts: list[Json]) -> bool:
    """Whether a reply tells of an error, though its status was 200."""
    parts = _chunks(parts)
    wholes = [*parts, *_all(parts, "response", dict), *_all(parts, "interaction", dict)]
    has_error = any(type(whole) is dict and whole.get("error") for whole in wholes)
    return has_error or bool(_of_type(parts, "error")) or "failed" in _all(wholes, "status", str)


def reply_id(parts: list[Json]) -> str | None:
    """Give the id by which a reply can be retrieved."""
    return _name(parts, "response.id") or _name(parts, "interaction.id") or _name(parts, "id")


def _chunks(parts: list[Json]) -> list[Json]:
    """Flatten the array in which Gemini streams."""
    return [chunk for part in parts for chunk in as_list(part)]


def _all(values: list[Json], path: str, kind: type) -> list[Any]:
    return [found for value in values if type(found := follow(value, tuple(path.split(".")))) is kind]


def _items(values: list[Json], path: str) -> list[Json]:
    return [item for items in _all(values, path, list) for item in items]


def _text(values: list[Json], path: str) -> str:
    return "".join(_all(values, path, str))


def _name(values: list[Json], path: str) -> str | None:
    return next(filter(None, _all(values, path, str)), None)


def _count(values: list[Json], *paths: str) -> int:
    """Add up the counts at these paths. A stream's are running totals."""
    return sum(max(_all(values, path, int), default=0) for path in paths)


def _of_type(values: list[Json], *types: str) -> list[Json]:
    return [value for value in values if follow(value, ("type",)) in types]


def _by_index(pieces: list[Json], key: str = "index") -> Iterator[list[Json]]:
    groups: dict[int, list[Json]] = {}
    for place, piece in enumerate(pieces):
        groups.setdefault(next(iter(_all([piece], key, int)), -1 - place), []).append(piece)
    return iter(groups.values())


def _by_choice(parts: list[Json], key: str) -> list[list[Json]]:
    pieces: dict[int, list[Json]] = {}
    for choices in _all(parts, key, list):
        for place, piece in enumerate(choices):
            if type(piece) is dict:
                pieces.setdefault(index if type(index := piece.get("index")) is int else place, []).append(piece)
    return [pieces[index] for index in sorted(pieces)]


def _said(**members: Json) -> list[Json]:
    return [{"role": "assistant", **members}]


def _chat(parts: list[Json]) -> WholeResponse:
    choices = [
        _chat_message(deltas)
        if (deltas := _all(pieces, "delta", dict)) and not _all(pieces, "message", dict)
        else choices_in({"choices": pieces[-1:]})[0]
        for pieces in _by_choice(parts, "choices")
    ]
    usage = Usage(_count(parts, "usage.prompt_tokens"), _count(parts, "usage.completion_tokens"))
    return WholeResponse(choices, usage, _name(parts, "model"))


def _chat_message(deltas: list[Json]) -> list[Json]:
    calls: list[JsonObject] = []
    older = [{"index": 0, "function": piece} for piece in _all(deltas, "function_call", dict)]
    for pieces in _by_index(_items(deltas, "tool_calls") or older):
        kind, key = ("custom", "input") if _all(pieces, "custom", dict) else ("function", "arguments")
        call = {"name": _name(pieces, f"{kind}.name"), key: _text(pieces, f"{kind}.{key}")}
        calls.append({"id": _name(pieces, "id"), kind: call})
    return _said(tool_calls=calls, **{key: _text(deltas, key) for key in _STREAMED_TEXTS})


def _responses(parts: list[Json]) -> WholeResponse:
    last = _all(parts, "response", dict)[-1:] or parts
    items = _items(last, "output") or _all(_of_type(parts, "response.output_item.done"), "item", dict)
    if not _of_type(items, "message") and (text := _text(_of_type(parts, "response.output_text.delta"), "delta")):
        items += _said(content=text)
    usage = Usage(_count(last, "usage.input_tokens"), _count(last, "usage.output_tokens"))
    return WholeResponse([items], usage, _name(last, "model"))


def _anthropic(parts: list[Json]) -> WholeResponse:
    messages = [*_all(parts, "message", dict), *parts]
    blocks = _items(messages, "content")
    for events in _by_index(_of_type(parts, "content_block_start", "content_block_delta")):
        for block in _all(events, "content_block", dict):
            streamed = _text(events, "delta.partial_json")
            text = _text([block], "text") + _text(events, "delta.text")
            blocks.append(block | {"text": text} | ({"input": streamed} if streamed else {}))
    # The totals leave out what a compaction or an advisor took.
    iterations = [each for latest in _all(messages, "usage.iterations", list)[-1:] for each in latest]
    counts = [
        _all(messages, "usage", dict),
        *([each] for each in _of_type(iterations, "compaction", "advisor_message")),
    ]
    read = sum(_count(own, "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens") for own in counts)
    usage = Usage(read, sum(_count(own, "output_tokens") for own in counts))
    return WholeResponse([_said(content=blocks)], usage, _name(messages, "model"))


def _gemini(parts: list[Json]) -> WholeResponse:
    choices = [_said(parts=_items(pieces, "content.parts")) for pieces in _by_choice(parts, "candidates")]
    counts = _all(parts, "usageMetadata", dict)
    read = _count(counts, "promptTokenCount", "toolUsePromptTokenCount")
    usage = Usage(read, _count(counts, "candidatesTokenCount", "thoughtsTokenCount"))
    return WholeResponse(choices, usage, _name(parts, "modelVersion"))


def _interactions(parts: list[Json]) -> WholeResponse:
    steps = []
    for events in _by_index([part for part in parts if _all([part], "index", int)]):
        for step in _all(events, "step", dict):
            deltas = _all(events, "delta", dict)
            for whole in _of_type(deltas, step.get("type")):
                step = step | whole
            if text := _text(_of_type(deltas, "text"), "text"):
                step = step | {"content": [*_items([step], "content"), {"type": "text", "text": text}]}
            if arguments := _text(_of_type(deltas, "arguments_delta"), "arguments"):
                step = step | {"arguments": arguments}
            steps.append(step)
    steps = steps or _items([*_all(parts, "interaction", dict)[-1:], *parts], "steps")
    # One that is retrieved begins with what the model was sent.
    sent = [at for at, step in enumerate(steps, 1) if _of_type([step], "user_input", "function_result")]
    wholes = [*_all(parts, "interaction", dict), *parts]
    counts = _all(wholes, "usage", dict)
    read = _count(counts, "total_input_tokens", "total_tool_use_tokens")
    usage = Usage(read, _count(counts, "total_output_tokens", "total_thought_tokens"))
    return WholeResponse([steps[max(sent, default=0) :]], usage, _name(wholes, "model"))


def _converse(parts: list[Json]) -> WholeResponse:
    # Nova's own stream has the same events, each under its name.
    named = ("contentBlockStart", "contentBlockDelta", "metadata")
    parts = [next((part[name] for name in named if _all([part], name, dict)), part) for part in parts]
    blocks = _items(parts, "output.message.content")
    for events in _by_index(
        [part for part in parts if _all([part], "start", dict) or _all([part], "delta", dict)], "contentBlockIndex"
    ):
        if text := _text(events, "delta.text"):
            blocks.append({"text": text})
        blocks += _all(events, "delta", dict)[:1] if _all(events, "delta.reasoningContent", dict) else []
        for use in _all(events, "start.toolUse", dict):
            blocks.append({"toolUse": use | {"input": _text(events, "delta.toolUse.input")}})
    read = _count(parts, "usage.inputTokens", "usage.cacheReadInputTokens", "usage.cacheWriteInputTokens")
    return WholeResponse([_said(content=blocks)], Usage(read, _count(parts, "usage.outputTokens")))


def _ollama(parts: list[Json]) -> WholeResponse:
    text = _text(parts, "message.content") + _text(parts, "response")
    calls = [call for call in _items(parts, "message.tool_calls") if _all([call], "function", dict)]
    usage = Usage(_count(parts, "prompt_eval_count"), _count(parts, "eval_count"))
    return WholeResponse([_said(content=text, tool_calls=calls)], usage, _name(parts, "model"))


_ASSEMBLERS: Final[dict[Api, Callable[[list[Json]], WholeResponse]]] = {
    "chat": _chat,
    "responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "interactions": _interactions,
    "converse": _converse,
    "ollama": _ollama,
}
