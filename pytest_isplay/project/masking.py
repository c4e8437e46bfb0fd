"""Masking the text of a timeline, and changing nothing else in it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pytest_isplay.model.jsontext import duplicate_key, one_line, parse
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import MISSING, Json
from pytest_isplay.project.timeline import is_comment
from pytest_isplay.redact.numbering import NumberedMasker
from pytest_isplay.redact.redactor import Redactor

_MARGIN = re.compile(r"[\s\ufeff]*")
_Line = tuple[str, str, str]


class Masked(NamedTuple):
    text: str
    secrets: int
    """How many distinct ones were masked."""


def mask_timelines(texts: Sequence[str], redactor: Redactor, limits: Limits) -> list[Masked]:
    """For timelines that parse, and whose masks must agree. They may still have their own line endings."""
    masker = NumberedMasker(redactor, "\n".join(texts))
    parsed = [_parsed(text, limits) for text in texts]
    for _, lines, values in parsed:
        for (_, body, _), value in zip(lines, values, strict=True):
            masker.learn(body if value is MISSING else value)
    return [_mask_lines(*parts, masker) for parts in parsed]


def _parsed(text: str, limits: Limits) -> tuple[str, list[_Line], list[Json]]:
    ending = "\n" if "\n" in text else "\r"
    lines = list(map(_trimmed, text.split(ending)))
    return ending, lines, [parse(body, limits) if body and not is_comment(body) else MISSING for _, body, _ in lines]


def _mask_lines(ending: str, lines: list[_Line], values: list[Json], masker: NumberedMasker) -> Masked:
    masker.lately.clear()
    masked = [
        before + _masked(body, value, masker) + after
        for (before, body, after), value in zip(lines, values, strict=True)
    ]
    return Masked(ending.join(masked), len(masker.lately))


def _trimmed(line: str) -> _Line:
    start = margin.end() if (margin := _MARGIN.match(line)) else 0
    body = line[start:].rstrip(" \t\r\x1a")
    return line[:start], body, line[start + len(body) :]


def _masked(body: str, value: Json, masker: NumberedMasker) -> str:
    if value is MISSING:
        return masker.mask_text(body)
    masked = masker.mask(value)
    # The first value of a repeated key is in the file, though no reader sees it. Writing the line anew drops it.
    hides_a_secret = duplicate_key(body) is not None and masker.mask_text(body) != body
    return one_line(masked) if masked is not value or hides_a_secret else body
