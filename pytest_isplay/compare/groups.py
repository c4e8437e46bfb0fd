"""A change to an expected file, and the groups in which equal changes are shown and accepted."""

import posixpath
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self, get_args

import msgspec

from pytest_isplay.compare.outliers import outliers
from pytest_isplay.model.canonical import hex_digest
from pytest_isplay.model.diagnostics import counted

Verb = Literal["changed", "added", "removed", "created", "renamed", "orphaned"]
"""The last three are said of whole files."""
MOST_APART = 20
"""With more different values than this, a place's changes are one group: nobody would go through them."""
_MOST_CHOICES = 5
_WIDEST_IN_TITLE = 60


class Change(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One way in which an output differs from its expected file. Values are masked, and abridged as text."""

    file: str
    verb: Verb
    pointer: str
    pattern: str
    """The pointer, with `*` for positions and for keys that are data."""
    kind: str
    digest: str
    """Equal for equal changes, wherever in the pattern and in whichever file they are."""
    before: str | None = None
    after: str | None = None
    places: int = 1
    head: int | None = None
    lines: tuple[str, ...] = ()
    """Of a text that is long, or looks the same: its removed and added lines."""

    def within(self, folder: str) -> Self:
        return msgspec.structs.replace(self, file=posixpath.normpath(posixpath.join(folder, self.file)))

    @property
    def family(self) -> tuple[str, ...]:
        """A key that is equal for changes that differ at most in their values."""
        return self.verb, self.pattern, self.kind

    @property
    def values(self) -> str:
        return " to ".join(side for side in (self.before, self.after) if side is not None)


@dataclass(frozen=True)
class Group:
    changes: tuple[Change, ...]
    """By file. The first is the example."""
    is_unlike: bool = False
    """Whether they go another way than most changes at their place."""

    @cached_property
    def id(self) -> str:
        """The group's short id. It depends on the place and the values, so it names only what was shown under it."""
        return hex_digest(sorted({change.digest for change in self.changes}))[:10]

    @cached_property
    def files(self) -> list[str]:
        return list(dict.fromkeys(change.file for change in self.changes))

    @property
    def verb(self) -> Verb:
        return self.changes[0].verb

    @cached_property
    def pointer(self) -> str:
        """The pointer to the changes, with `*` for a position or a key that varies."""
        first = self.changes[0]
        if len(self.changes) == first.places == 1:
            return first.pointer
        pointers = {change.pointer if change.places == 1 else change.pattern for change in self.changes}
        columns = zip(first.pattern.split("/"), *(pointer.split("/") for pointer in pointers), strict=False)
        return "/".join(own[0] if len(set(own)) == 1 and not own[0].isdigit() else wide for wide, *own in columns)

    @cached_property
    def variants(self) -> list[tuple[Change, int]]:
        """One change for each different value, with the number of files that have it. The rarest is first."""
        counts = Counter(change.digest for change in self.changes)
        examples = {change.digest: change for change in reversed(self.changes)}
        return sorted(((examples[key], count) for key, count in counts.items()), key=lambda pair: pair[1])

    @property
    def what(self) -> str:
        first = self.changes[0]
        if first.verb in ("created", "renamed", "orphaned"):
            return f"{first.file} {first.kind}"
        place = f"{self.pointer} {first.kind}" if first.kind.endswith("row") else self.pointer
        if len(self.variants) > 1:
            return f"{place} {first.verb}, with {len(self.variants):,} different values"
        values = first.values if len(first.values) <= _WIDEST_IN_TITLE else ""
        if first.verb == "changed":
            return f"{place} {values or 'changed'}"
        return f"{place} {first.verb}"

    @property
    def _value(self) -> str:
        """What was added or removed, if that is one value."""
        values, is_told = self.changes[0].values, self.verb in ("added", "removed") and len(self.variants) == 1
        return f": {values[:_WIDEST_IN_TITLE]}{' ...' * (len(values) > _WIDEST_IN_TITLE)}" if is_told else ""

    @property
    def said(self) -> str:
        """The change in words, as said of one file."""
        return self.what + self._value

    @property
    def title(self) -> str:
        what = f"{self.what}, unlike the rest" if self.is_unlike else self.what
        return f"{what}, in {counted(len(self.files), 'file')}{self._value}" if self.pointer else what


def grouped(changes: Iterable[Change]) -> list[Group]:
    """Sort changes into groups.

    Each change is in one group. What is unlike the rest comes first and then the rarest, since a bug hides there.
    """
    in_order = sorted(changes, key=lambda change: change.file)
    odd = unlike_the_rest(in_order)
    families = _split(in_order, lambda change: (change.family, change in odd))
    groups = [Group(tuple(members), members[0] in odd) for family in families for members in _parts(family)]
    return sorted(groups, key=_rank)


def _rank(group: Group) -> tuple[bool, int, str, int, str, str]:
    verb = get_args(Verb).index(group.verb)
    return not group.is_unlike, len(group.files), group.files[0], verb, group.pointer, group.id


def unlike_the_rest(changes: Iterable[Change]) -> set[Change]:
    """Return the changes that go another way than most at their place."""
    families = _split((change for change in changes if change.pattern), lambda change: change.family)
    return {family[at] for family in families for at in outliers([(one.before, one.after) for one in family])}


def _parts(family: list[Change]) -> Iterator[list[Change]]:
    """Split a family of changes into groups.

    Equal values are a group. Values that are each file's own data are one group too, apart from a usual one.
    """
    equal = _split(family, lambda change: change.digest)
    usual = max(equal, key=len)
    is_a_choice = len(equal) <= _MOST_CHOICES and len(usual) > 1
    if not family[0].pattern or (len(equal) <= MOST_APART if family[0].verb == "changed" else is_a_choice):
        yield from equal
    elif len(family) > len(usual) > max(len({change.file for change in family}) / 2, 1):
        yield usual
        yield [change for change in family if change.digest != usual[0].digest]
    else:
        yield family


def _split(changes: Iterable[Change], key: Callable[[Change], Hashable]) -> list[list[Change]]:
    parts: dict[Hashable, list[Change]] = {}
    for change in changes:
        parts.setdefault(key(change), []).append(change)
    return list(parts.values())
