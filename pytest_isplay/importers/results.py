"""A tool's result, whose content is its output or else parts that hold it."""

from collections.abc import Iterator

from pytest_isplay.importers.entries import Entry, LoggedResult, Omitted, as_text, first_of, type_of
from pytest_isplay.model.values import Json, JsonObject

TEXT_PARTS = ("text", "input_text", "output_text", "refusal")
_MEDIA = (
    *("image", "image_url", "input_image", "computer_screenshot"),
    *("audio", "input_audio", "video", "file", "input_file", "document"),
)
_CARRIERS = {
    "source",
    "source_type",
    "image_url",
    "input_audio",
    "file",
    "file_id",
    "file_data",
    "file_url",
    "data",
    "base64",
}
_DESCRIPTIONS = {"type", "id", "url", "mime_type", "detail", "extras"}


def result_entries(content: Json, call_id: Json, tool: Json = None, *, failed: bool = False) -> Iterator[Entry]:
    output = content
    if isinstance(content, list) and content:
        yield from (Omitted(type_of(part)) for part in content if _is_media(part))
        output = [part for part in content if not _is_media(part)]
        texts = [text_of(part) for part in output if type_of(part) in TEXT_PARTS]
        if len(texts) == len(output) and None not in texts:
            output = "\n".join(filter(None, texts))
    yield LoggedResult(output, as_text(call_id), as_text(tool), failed)


def text_of(part: JsonObject) -> str | None:
    text = first_of(part, "text", "refusal", "content")
    return text if isinstance(text, str) else None


def _is_media(part: Json) -> bool:
    """A tool's own rows may have a `type` such as `file` too."""
    return type_of(part) in _MEDIA and (not _CARRIERS.isdisjoint(part) or part.keys() <= _DESCRIPTIONS)
