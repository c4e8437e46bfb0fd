"""Generated ids under the names `[ID:1]`, `[ID:2]` and so on."""

import copy
import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Self

from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.values import Json
from pytest_isplay.world.id_order import Tie, order_ids
from pytest_isplay.world.state_settings import settled

_UUID = r"(?<![0-9a-fA-F])[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}(?![0-9a-fA-F])"
_NAME = re.compile(r"\[ID:[0-9]+\]")


def id_pattern(patterns: Iterable[str]) -> re.Pattern[str]:
    """Raises re.error."""
    return re.compile("|".join(f"(?:{_UUID if pattern == 'uuid' else pattern})" for pattern in patterns))


class Ids:
    """The ids of one replay.

    Some look alike when they appear, such as three new members of a set. Those may swap names until something tells
    them apart, which changes nothing that was shown before, and keeps chance out of what is shown after.
    """

    def __init__(self, pattern: re.Pattern[str]) -> None:
        self._pattern = pattern
        self._given: set[str] = set()
        self._names: dict[str, str] = {}
        self._ties: list[Tie] = []

    def fork(self) -> Self:
        """For a look that must leave the numbering as it is."""
        fork = copy.copy(self)
        fork._given, fork._names = set(self._given), dict(self._names)
        return fork

    def real(self, given: Json) -> Json:
        """A copy of what the timeline gives, with the real id for each name."""
        texts = list(_texts(given))
        self._given.update(match[0] for text in texts for match in self._pattern.finditer(text))
        wanted = [name for text in texts for name in _NAME.findall(text)]
        ids = {name: id_ for id_, name in self._names.items()} if wanted else {}
        for name in wanted:
            if name not in ids:
                known = f"The last so far is [ID:{len(ids)}]." if ids else "There is none so far."
                remedy = f"{known} An id gets its name once `append` or `snapshot` has returned it."
                raise InputError.of(f"{name} names no generated id yet", remedy)
            self._ties = [[bundle for bundle in tie if ids[name] not in bundle] for tie in self._ties]
        return settled(given, lambda text: _NAME.sub(lambda match: ids[match[0]], text))

    def number(self, value: Json) -> None:
        """Name the ids that are new in this value."""
        tied = {id_ for tie in self._ties for bundle in tie for id_ in bundle}

        @cache
        def read(text: str) -> tuple[str, list[str]]:
            if text in tied:
                return "[ID]", [text]
            found: list[str] = []

            def blank(match: re.Match[str]) -> str:
                id_ = match[0]
                if id_ in tied or not (id_ in self._names or id_ in self._given or not id_):
                    found.append(id_)
                    return "[ID]"
                return self._names.get(id_, id_)

            return self._pattern.sub(blank, text), found

        if not tied and not any(read(text)[1] for text in _texts(value)):
            return
        ordering = order_ids(value, read, self._ties)
        ranks = {id_: rank for rank, id_ in enumerate(ordering.ids)}
        for tie in self._ties:
            names = [[self._names[id_] for id_ in bundle] for bundle in tie]
            for bundle, own in zip(sorted(tie, key=lambda bundle: ranks[bundle[0]]), names, strict=True):
                self._names.update(zip(bundle, own, strict=True))
        for id_ in ordering.ids:
            self._names.setdefault(id_, f"[ID:{len(self._names) + 1}]")
        self._ties = ordering.ties

    def named(self, text: str) -> str:
        return self._pattern.sub(lambda match: self._names.get(match[0], match[0]), text)


def _texts(value: Json) -> Iterator[str]:
    pending = [value]
    while pending:
        item = pending.pop()
        if type(item) is str:
            yield item
        elif isinstance(item, dict):
            pending += [*item, *item.values()]
        elif isinstance(item, list):
            pending += item
