"""What a model said, in one shape for every provider: the output of the tool `model`.

    {"text": "...", "tool_calls": [{"id": "...", "name": "refund", "args": {...}}],
     "usage": {"input_tokens": 120, "output_tokens": 20}, "model": "gpt-5"}

Every key is always there. `input_tokens` includes cached ones, and `output_tokens` those of reasoning. Both are 0
where the provider gave none.
"""

from dataclasses import asdict, dataclass, field
from typing import Final, Literal, TypeAlias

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
class ModelReply:
    text: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    usage: Usage = Usage()
    model: str | None = None

    def as_json(self) -> JsonObject:
        return asdict(self)


def usage_in(output: Json) -> Usage:
    """Give the usage of a result, if it has this shape."""
    counts = (follow(output, ("usage", name)) for name in ("input_tokens", "output_tokens"))
    return Usage(*(count if type(count) is int else 0 for count in counts))
