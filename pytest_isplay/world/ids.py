"""Generated ids under the names `[ID:1]`, `[ID:2]` and so on."""

import copy
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache
from typing import Self, TypeAlias

from pytest_isplay.model.diagnostics import Diagnostic, InputError
from pytest_isplay.model.pointers import pointer
from pytest_isplay.model.values import Bag, FieldPath, Json, texts_in
from pytest_isplay.world.id_finder import IdFinder, IdSettings, unmarked
from pytest_isplay.world.id_order import Tie, order_ids
from pytest_isplay.world.precedent import Origin, Precedent
from pytest_isplay.world.state_settings import settled

NAME = re.compile(r"\[ID:[0-9]+\]")
Part: TypeAlias = tuple[FieldPath, Json]
"""A value, and its place in the output."""
_Places: TypeAlias = tuple[str, ...]
_MOST_PLACES = 10
_MOST_LISTED = 10


class Ids:
    """The ids of one replay.

    An id that the expected file knows keeps its name, and any other takes the next number. A constant has a name too,
    so that finding it out moves no other, but it is shown as it is.

    Some look alike when they appear, such as three new members of a set. Those may swap names until something tells
    them apart, which changes nothing that was shown before, and keeps chance out of what is shown after.
    """

    def __init__(self, settings: IdSettings, precedent: Precedent) -> None:
        self.finder = IdFinder(settings, narrow=precedent.lacks_ids)
        self.origins: list[Origin] = []
        self.texts: dict[str, str] = {}
        """The real id for each name."""
        self.seen: dict[str, int] = {}
        """The first head of each real id, with those that only a fork has seen."""
        self._constants = frozenset(precedent.constants)
        self._stored: dict[tuple[str, int], list[Origin]] = {}
        for origin in precedent.origins:
            self._stored.setdefault(origin.line, []).append(origin)
        self._highest, self._reserved = 0, max((origin.number for origin in precedent.origins), default=0)
        self._head, self._kind, self._kinds = 0, "", Counter[str]()
        self._given: set[str] = set()
        self._names: dict[str, str] = {}
        self._ties: list[Tie] = []
        self._tied: frozenset[str] = frozenset()

    def fork(self, *, guided: bool = False) -> Self:
        """Copy it, for a look that must leave the numbering as it is. Unless `guided`, it ignores the expected file."""
        fork = copy.copy(self)
        fork.finder, fork.origins, fork._kinds = self.finder.fork(), [], self._kinds.copy()
        fork._given, fork._names, fork.texts = set(self._given), dict(self._names), dict(self.texts)
        if not guided:
            fork._stored, fork._reserved = {}, 0
        return fork

    def begin(self, head: int, kind: str) -> None:
        """Go on to the next line."""
        self._head, self._kind = head, kind
        self._kinds[kind] += 1

    def knows_all_in(self, given: Json) -> bool:
        return all(name in self.texts for text in texts_in(given) for name in NAME.findall(text))

    def real(self, given: Json) -> Json:
        """Copy what the timeline gives, with the real id for each name."""
        texts = list(texts_in(given))
        self._given.update(id_ for text in texts for id_ in self.finder.matches(text))
        for name in (name for text in texts for name in NAME.findall(text)):
            if name not in self.texts:
                raise InputError(self._unknown(name))
            if (id_ := self.texts[name]) in self._tied:
                self._ties = [[bundle for bundle in tie if id_ not in bundle] for tie in self._ties]
                self._tied = _ids_of(self._ties)
        return settled(given, self._real)

    def _real(self, text: str) -> str | int:
        if self.texts.get(text) in self.finder.numbers:
            return int(self.texts[text])
        return NAME.sub(lambda match: self.texts[match[0]], text)

    def _unknown(self, name: str) -> Diagnostic:
        stored = next((origin for line in self._stored.values() for origin in line if origin.id == name), None)
        if stored is None or not 0 <= stored.nth <= self._kinds[stored.kind]:
            known = f"The last so far is [ID:{self._highest}]." if self.texts else "There is none so far."
            remedy = f"{known} An id gets its name once `append` or `snapshot` has returned it."
            listed = tuple(map(_described, self.origins[-_MOST_LISTED:]))
            return Diagnostic(f"{name} names no generated id yet", details=listed, remedy=remedy)
        now = [origin for origin in self.origins if origin.line == stored.line][:_MOST_LISTED]
        details = (f"was: {_described(stored)}", *(f"now: {_described(origin)}" for origin in now))
        cause = f"{name} has lost its meaning: its line now brings other ids than the expected file says"
        remedy = "If that is intended, write the name of the id that this line is to use, and bless the timeline."
        return Diagnostic(cause, details=details, remedy=remedy)

    def number(self, parts: Sequence[Part], *, is_whole: bool = True) -> list[Json]:
        """Name the ids that are new in these parts, and return their values, ready for `named`.

        Parts that lack the state aren't `is_whole`, and cost nothing for the ties that they don't touch.
        """
        values = self.finder.marked(parts)
        texts = set(texts_in(values))
        self.finder.learn(texts)
        self.finder.learn_tokens(zip((place for place, _ in parts), values, strict=True), texts)
        spans = self.finder.spans
        present = {span.id for text in texts for span in spans(text)}
        new = {id_ for id_ in present if id_ not in self._names and id_ not in self._given}
        open_ids = new | (present & self._tied)
        if not open_ids:
            return values

        @cache
        def read(text: str) -> tuple[str, list[str]]:
            if text in self._tied:  # A tie holds it bare, where neither a pointer nor a pattern need find it.
                return "[ID]", [text]
            blanked = self._replaced(text, lambda id_: "[ID]" if id_ in open_ids else self._names.get(id_))
            return str(blanked), [span.id for span in spans(text) if span.id in open_ids]

        touched, untouched = list[Tie](), list[Tie]()
        for tie in self._ties:
            (touched if is_whole or not open_ids.isdisjoint(_ids_of([tie])) else untouched).append(tie)
        open_ids |= _ids_of(touched)
        holders = {text for text in texts for span in spans(text) if span.id in open_ids}
        pruned = [_pruned(value, holders) for value in values]
        ordering = order_ids(pruned, read, touched, self._constants)
        self._untie(touched, ordering.ids)
        if touched or ordering.ties:
            self._ties = [*untouched, *ordering.ties]
            self._tied = _ids_of(self._ties)
        if new:
            placed = zip((place for place, _ in parts), pruned, strict=True)
            places = places_of(placed, lambda text: [span.id for span in spans(text)])
            self._name({id_: places[id_] for id_ in ordering.ids if id_ in new})
        return values

    def _untie(self, ties: list[Tie], ordered: list[str]) -> None:
        ranks = {id_: rank for rank, id_ in enumerate(ordered)}
        for tie in ties:
            names = [[self._names[id_] for id_ in bundle] for bundle in tie]
            for bundle, own in zip(sorted(tie, key=lambda bundle: ranks[bundle[0]]), names, strict=True):
                self._names.update(zip(bundle, own, strict=True))
                self.texts.update(zip(own, bundle, strict=True))

    def _name(self, new: Mapping[str, _Places]) -> None:
        nth = self._kinds[self._kind]
        free = (origin for origin in self._stored.get((self._kind, nth), ()) if origin.id not in self.texts)
        inherited = _inherited(new, free)
        for id_, at in new.items():
            name = inherited.get(id_) or f"[ID:{max(self._highest, self._reserved) + 1}]"
            self.origins.append(origin := Origin(id=name, head=self._head, kind=self._kind, nth=nth, at=at))
            self._names[id_], self.texts[name], self._highest = name, id_, max(self._highest, origin.number)
            self.seen.setdefault(id_, self._head)

    def named(self, text: str) -> str | int:
        return self._replaced(text, self._shown_name) if self.finder.spans(text) else text

    def _shown_name(self, id_: str) -> str | None:
        return None if id_ in self._constants else self._names.get(id_)

    def _replaced(self, text: str, name_of: Callable[[str], str | None]) -> str | int:
        for start, end, id_ in reversed(self.finder.spans(text)):
            if name := name_of(id_):
                text = text[:start] + name + text[end:]
        return unmarked(text)


def places_of(parts: Iterable[Part], ids_in: Callable[[str], Collection[str]]) -> dict[str, _Places]:
    """Return where each id stands, as pointers with `*` for a position and for a key that holds an id."""
    found: defaultdict[str, set[FieldPath]] = defaultdict(set)

    def visit(value: Json, place: FieldPath) -> None:
        if type(value) is str:
            for id_ in ids_in(value):
                found[id_].add(place)
        elif isinstance(value, list):
            for item in value:
                visit(item, (*place, "*"))
        elif isinstance(value, dict):
            for key, item in value.items():
                inner = (*place, "*" if ids_in(key) else key)
                visit(key, inner)
                visit(item, inner)

    for place, value in parts:
        visit(value, tuple("*" if segment.isdigit() else segment for segment in place))
    return {id_: tuple(sorted(map(pointer, places))[:_MOST_PLACES]) for id_, places in found.items()}


def revealed(value: Json, texts: Mapping[str, str]) -> Json:
    """Copy a named value, with the real id in place of each name that `texts` has."""
    return settled(value, lambda text: NAME.sub(lambda match: texts.get(match[0], match[0]), text))


def _inherited(new: Mapping[str, _Places], stored: Iterable[Origin]) -> dict[str, str]:
    """Pair a line's new ids with the names that it had. Where that would take a guess, they stay unpaired."""
    ids, names = defaultdict[_Places, list[str]](list), defaultdict[_Places, list[str]](list)
    for id_, at in new.items():
        ids[at].append(id_)
    for origin in stored:
        names[origin.at].append(origin.id)
    pairs = [(at, at) for at in ids if at in names]
    # An id may have gained a place or lost one.
    moved = [(now, was) for now in ids.keys() - names for was in names.keys() - ids if set(now) & set(was)]
    counts = Counter(at for pair in moved for at in pair)
    pairs += [(now, was) for now, was in moved if counts[now] == counts[was] == 1]
    return {
        id_: name
        for now, was in pairs
        if len(ids[now]) == len(names[was])
        for id_, name in zip(ids[now], names[was], strict=True)
    }


def _pruned(value: Json, holders: set[str]) -> Json:
    """Copy a value with None for each part that has none of these texts. A member that has one stays whole."""
    if type(value) is dict:
        inner = {key: item if key in holders else _pruned(item, holders) for key, item in value.items()}
        return {key: item for key, item in inner.items() if item is not None or key in holders} or None
    if isinstance(value, list):
        items = [_pruned(item, holders) for item in value]
        if type(value) is Bag:
            return Bag(whole for whole, item in zip(value, items, strict=True) if item is not None) or None
        return items if any(item is not None for item in items) else None
    return value if type(value) is str and value in holders else None


def _described(origin: Origin) -> str:
    return f"{origin.id} comes at head {origin.head}, in {', '.join(origin.at)}"


def _ids_of(ties: Iterable[Tie]) -> frozenset[str]:
    return frozenset(id_ for tie in ties for bundle in tie for id_ in bundle)
