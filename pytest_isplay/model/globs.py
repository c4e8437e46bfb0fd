"""Patterns for places in a JSON value: `*` is one segment and `**` any number of them."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Self, TypeAlias

from pytest_isplay.model.pointers import is_pointer, segments
from pytest_isplay.model.values import MISSING, FieldPath, Json, thaw

Progress: TypeAlias = frozenset[FieldPath]
"""What is left of each glob that can still match. It holds `()` where one has matched."""


class PathGlobs:
    """Globs that match paths in a plain value.

    A list index is a segment. Within a segment, `*` and `?` work as in a file name.
    """

    def __init__(self, globs: Iterable[FieldPath] = ()) -> None:
        self.globs = tuple(map(tuple, globs))
        self.start = _progress(self.globs)

    @classmethod
    def dotted(cls, texts: Iterable[str]) -> Self:
        return cls(tuple(text.split(".")) for text in texts)

    @classmethod
    def pointers(cls, texts: Sequence[str]) -> Self:
        """Make globs from RFC 6901 pointers. Raises ValueError for anything else."""
        if wrong := [text for text in texts if not is_pointer(text)]:
            raise ValueError(f"`{wrong[0]}` isn't a JSON pointer, which starts with / and writes ~ as ~0")
        return cls(map(segments, texts))

    def __bool__(self) -> bool:
        return bool(self.globs)

    def matches(self, path: FieldPath) -> bool:
        return () in self.progress_at(path)

    def progress_at(self, path: FieldPath) -> Progress:
        progress = self.start
        for segment in path:
            progress = advance(progress, segment)
        return progress

    def replace(self, value: Json, replacement: Json) -> Json:
        """A copy of a plain value, with `replacement` at each matched place."""
        return _replace(value, self.start, replacement)

    def remove(self, value: Json) -> Json:
        """A copy of a plain value without the matched places; None if the root is one."""
        rest = _replace(value, self.start, MISSING)
        return None if rest is MISSING else rest


def advance(progress: Progress, segment: str) -> Progress:
    """The progress one segment further down."""
    if not progress:
        return progress
    return _progress(
        glob if glob[0] == "**" else glob[1:] for glob in progress if glob and _segment_matches(glob[0], segment)
    )


def is_wild(segment: str) -> bool:
    return "*" in segment or "?" in segment


def _segment_matches(pattern: str, segment: str) -> bool:
    # Brackets stand for themselves, since keys such as `items[0]` are common.
    return fnmatchcase(segment, pattern.replace("[", "[[]")) if is_wild(pattern) else segment == pattern


def _progress(globs: Iterable[FieldPath]) -> Progress:
    found = set()
    for glob in globs:
        found.add(glob)
        while glob and glob[0] == "**":
            glob = glob[1:]
            found.add(glob)
    return frozenset(found)


def _replace(value: Json, progress: Progress, replacement: Json) -> Json:
    if () in progress:
        return thaw(replacement)
    if progress and isinstance(value, dict):
        members = {key: _replace(item, advance(progress, key), replacement) for key, item in value.items()}
        return {key: item for key, item in members.items() if item is not MISSING}
    if progress and isinstance(value, list):
        items = [_replace(item, advance(progress, str(index)), replacement) for index, item in enumerate(value)]
        return [item for item in items if item is not MISSING]
    return thaw(value)
