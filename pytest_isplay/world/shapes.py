"""Rows as users see them: objects by column name, in canonical order."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

from pytest_isplay.model.canonical import row_order
from pytest_isplay.model.values import JsonObject, Row, thaw
from pytest_isplay.rules.tree import Column


class Shape:
    """Of one relation, guard or query."""

    def __init__(self, columns: Sequence[Column]) -> None:
        plain = tuple(column.type in ("text", "int", "float") for column in columns)
        self.sorts_itself = all(plain)
        """Whether Python's order of these rows is the canonical one."""
        self.order: Callable[[Row], Any] = tuple if self.sorts_itself else row_order
        self.names = tuple(column.name for column in columns)
        self.named = _namer(plain)(self.names)

    def listed(self, rows: Iterable[Row]) -> list[JsonObject]:
        return list(map(self.named, sorted(rows, key=None if self.sorts_itself else row_order)))


@cache
def _namer(plain: tuple[bool, ...]) -> Callable[[tuple[str, ...]], Callable[[Row], JsonObject]]:
    """A dict display is three times as fast as `dict(zip(...))`, and a snapshot is little else."""
    members = (f"names[{at}]: {'' if is_plain else 'thaw'}(row[{at}])" for at, is_plain in enumerate(plain))
    return eval(f"lambda names: lambda row: {{{', '.join(members)}}}", {"thaw": thaw})  # type: ignore[no-any-return]
