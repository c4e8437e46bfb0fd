"""Masking the text of a timeline, and changing nothing else in it."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pytest_isplay.model.jsontext import duplicate_key, parse
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import MISSING, Json
from pytest_isplay.project.timeline import is_comment
from pytest_isplay.redact.json_text import with_masks
from pytest_isplay.redact.numbering import NumberedMasker
from pytest_isplay.redact.redactor import Redactor

_MARGIN = re.compile(r"[\s\ufeff]*")
_Line = tuple[str, str, str]
_MaskLine = Callable[[Json, NumberedMasker], Json]


class Masked(NamedTuple):
    text: str
    secrets: int
    """How many distinct ones were masked."""


def mask_timelines(
    texts: Sequence[str], related: Sequence[str], redactor: Redactor, limits: Limits, mask_line: _MaskLine
) -> list[Masked]:
    """Masks timelines that parse, and whose masks must agree. They may still have their own line endings.

    The `related` ones follow in the result. They get the masks of the others, and keep any other secret.
    """
    masker = NumberedMasker(redactor, "\n".join([*texts, *related]))
    parsed = [_parsed(text, limits) for text in (*texts, *related)]
    for _, lines, values in parsed:
        for (_, body, _), value in zip(lines, values, strict=True):
            masker.learn(body if value is MISSING else value)
    masked = []
    for number, parts in enumerate(parsed):
        masker.adds_masks = number < len(texts)
        masked.append(_mask_lines(*parts, masker, mask_line))
    return masked


def _parsed(text: str, limits: Limits) -> tuple[str, list[_Line], list[Json]]:
    ending = "\n" if "\n" in text else "\r"
    lines = list(map(_trimmed, text.split(ending)))
    return ending, lines, [parse(body, limits) if body and not is_comment(body) else MISSING for _, body, _ in lines]


def _mask_lines(
    ending: str, lines: list[_Line], values: list[Json], masker: NumberedMasker, mask_line: _MaskLine
) -> Masked:
    masker.lately.clear()
    masked = [
        before + _masked(body, value, masker, mask_line) + after
        for (before, body, after), value in zip(lines, values, strict=True)
    ]
    return Masked(ending.join(masked), len(masker.lately))


def _trimmed(line: str) -> _Line:
    start = margin.end() if (margin := _MARGIN.match(line)) else 0
    body = line[start:].rstrip(" \t\r\x1a")
    return line[:start], body, line[start + len(body) :]


def _masked(body: str, value: Json, masker: NumberedMasker, mask_line: _MaskLine) -> str:
    if value is MISSING:
        return masker.mask_text(body)
    masked = mask_line(value, masker)
    return body if masked is value and duplicate_key(body) is None else with_masks(body, masked, masker.mask)
