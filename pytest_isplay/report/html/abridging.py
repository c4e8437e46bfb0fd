"""Cutting masked values down to what a page can show. Each cut says what it left out."""

from itertools import islice

from pytest_isplay.model.diagnostics import counted
from pytest_isplay.model.values import Json

MOST_ITEMS = 200
_LONGEST_TEXT = 2000
_EXACT_IN_SCRIPTS = 2**53


def abridged(value: Json) -> Json:
    """A list that was cut ends in a text, whatever its items are."""
    if isinstance(value, str):
        return abridged_text(value, _LONGEST_TEXT)
    if isinstance(value, list):
        return [*map(abridged, value[:MOST_ITEMS]), *_rest(value)]
    if isinstance(value, dict):
        members = {abridged(key): abridged(item) for key, item in islice(value.items(), MOST_ITEMS)}
        return members | dict.fromkeys(_rest(value))
    return {"$integer": str(value)} if type(value) is int and abs(value) > _EXACT_IN_SCRIPTS else value


def abridged_text(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]} … {counted(len(text) - most, 'more character')} left out"


def _rest(items: Json) -> list[str]:
    return [f"… {len(items) - MOST_ITEMS:,} more left out"] if len(items) > MOST_ITEMS else []
