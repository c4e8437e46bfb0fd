"""Values as text holds them: inside prose, as dates, and as ids."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from itertools import count

from pytest_isplay.model.scalars import is_number
from pytest_isplay.model.values import Json

_NUMERAL = re.compile(r"(?<![\w.-])-?\d{1,18}(\.\d{1,18})?(?!\d)")
_SCALES = (1, 100, 1000)
_DATE_LENGTH = len("2026-03-02")


def respelt(text: str, old: Json, new: Json) -> str | None:
    """The text with one value for another, or None if it doesn't hold the first. 18000 may be there as `180.00`."""
    if type(old) is str and old:
        changed, found = re.subn(rf"(?<!\w){re.escape(old)}(?!\w)", lambda _: str(new), text)
        return changed if found else None
    for match in _NUMERAL.finditer(text) if is_number(old) else ():
        for scale in _SCALES:
            if Decimal(match[0]) * scale == Decimal(str(old)):
                number = Decimal(str(new)) / scale
                places = max(len(match[1] or ".") - 1, -int(number.as_tuple().exponent))
                return f"{text[: match.start()]}{number:.{places}f}{text[match.end() :]}"
    return None


def times_around(text: str, distances: Iterable[float]) -> Iterator[str]:
    """So many days before and after it and, if it has a clock, so many hours, minutes and seconds."""
    is_date = len(text) == _DATE_LENGTH
    for distance in distances:
        for unit in ("days",) if is_date else ("days", "hours", "minutes", "seconds"):
            for sign in (1, -1):
                with suppress(ValueError, OverflowError):
                    moment = datetime.fromisoformat(text) + timedelta(**{unit: sign * distance})
                    yield (moment.date() if is_date else moment).isoformat()


def fresh_id(text: str, taken: Collection[Json]) -> str:
    """`c-2` for `c-1`, and `ada-2` for `ada`."""
    match = re.fullmatch(r"(.*?)(\d{1,9})(\D*)", text)
    before, number, after = match.groups() if match else (f"{text}-", "1", "")
    return next(new for step in count(1) if (new := f"{before}{int(number) + step}{after}") not in taken)
