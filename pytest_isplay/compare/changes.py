"""Every difference between an output and its expected file, as changes that can be matched across files."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from pytest_isplay.compare.groups import MOST_APART, Change, Verb, unlike_the_rest
from pytest_isplay.compare.snapshots import Difference, RowDifference, ValueDifference, comparable, tolerated
from pytest_isplay.compare.values import Mismatch, aligned_mismatches
from pytest_isplay.model.canonical import canonical, hex_digest, show
from pytest_isplay.model.diagnostics import counted
from pytest_isplay.model.pointers import pointer, segments
from pytest_isplay.model.texts import changed_lines
from pytest_isplay.model.values import MISSING, FieldPath, Json, JsonObject, follow, same, type_name
from pytest_isplay.redact.redactor import Redactor
from pytest_isplay.redact.spans import REDACTED
from pytest_isplay.world.ids import NAME
from pytest_isplay.world.steps import Rebuilt

Path = tuple[str | int, ...]
Source = tuple[RowDifference, JsonObject]
_LONGEST_VALUE = 300
_MOST_OF_A_PATTERN = 5 * MOST_APART
_SAMPLED_RECORDS = 8
_LONGEST_LINED_UP = 200
_LIKE_AN_ID = re.compile(r"^\d|[-_:]\d|\d{3}|@|\[REDACTED")


class _Found(NamedTuple):
    mismatch: Mismatch
    pattern: Path
    head: int | None = None
    kind: str = ""
    source: Source | None = None


class ChangeLister:
    def __init__(self, file: str, redactor: Redactor, tolerance: float) -> None:
        self._file, self._redactor, self._tolerance = redactor.mask_text(file), redactor, tolerance
        self.sources: dict[str, Source] = {}
        """By a change's digest: its row, unmasked, if it is about one."""
        self._stored_names: set[str] = set()

    def changes(self, expected: JsonObject, actual: JsonObject, found: Sequence[Difference]) -> tuple[Change, ...]:
        """List the changes from an expected file to an output.

        `found` are the differences between the two. No difference goes without a change, and equal changes are one.
        """
        changes: dict[str, Change] = {}
        self._stored_names = set(NAME.findall(canonical(expected)))
        expected, actual = comparable(expected, actual, needs_steps=True)
        places: dict[str, set[tuple[str, int]]] = {}
        for each in (each for difference in found for each in self._of(difference, expected, actual)):
            change = self._change(each)
            changes.setdefault(change.digest, change)
            places.setdefault(change.digest, set()).add((each.mismatch.pointer, id(each.source and each.source[1])))
            if each.source:
                self.sources.setdefault(change.digest, each.source)
        return tuple(_bounded([replace(change, places=len(places[key])) for key, change in changes.items()]))

    def _of(self, difference: Difference, expected: JsonObject, actual: JsonObject) -> Iterator[_Found]:
        if isinstance(difference, RowDifference):
            yield from self._rows(difference)
        elif isinstance(difference, ValueDifference):
            yield from self._nested((difference.section,), difference.expected, difference.actual, actual)
        else:
            try:
                yield from self._steps(Rebuilt(expected["steps"]), Rebuilt(actual["steps"]))
            except ValueError:  # Those in the file stop fitting together after the first difference.
                yield from self._nested(("steps",), expected["steps"], actual["steps"], actual)

    def _rows(self, difference: RowDifference) -> Iterator[_Found]:
        table = tuple(filter(None, (difference.section, difference.relation)))
        for rows, is_new in ((difference.missing, False), (difference.unexpected, True)):
            for row in rows:
                whole = self._redactor.mask_at((*table, "0"), row)
                masked = dict(whole if isinstance(whole, dict) else dict.fromkeys(row, REDACTED))
                head = None if difference.relation else masked.pop("head", None)
                names = [] if difference.relation else [masked.get(key) for key in ("tool", "relation", "name")]
                kind = " ".join([*(name for name in names if isinstance(name, str)), "row"])
                sides = (MISSING, masked) if is_new else (masked, MISSING)
                yield _Found(
                    Mismatch(table, *sides), table, head if type(head) is int else None, kind, (difference, row)
                )
        for old, new in difference.changed:
            head = None if difference.relation else new.get("head")
            for each in self._nested((*table, "*"), old, new, {}):
                yield each._replace(head=head if type(head) is int else None, source=(difference, new))

    def _steps(self, old: Rebuilt, new: Rebuilt) -> Iterator[_Found]:
        """Yield the differences between two lists of steps.

        It looks at every head, since a later bug could hide behind the first difference. Only edited places are
        compared.
        """
        for head in sorted(old.edits.keys() | new.edits.keys()):
            left, right = old.advance(head), new.advance(head)
            edits = old.edits.get(head, []), new.edits.get(head, [])
            if same(*edits):
                continue
            edited = {edit[verb] for side in edits for edit in side for verb in edit.keys() - {"head", "value"}}
            for path in dict.fromkeys(_up_to_a_shift(segments(each), left, right) for each in sorted(edited)):
                if same(follow(left, path), follow(right, path)) and isinstance(follow(right, path[:-1]), list):
                    path = path[:-1]  # Its neighbour has moved up, and is equal.
                before = follow(left, path)
                for each in self._nested(path, before, tolerated(before, follow(right, path), self._tolerance), right):
                    yield each._replace(head=max(head, 0))

    def _nested(self, path: Path, left: Json, right: Json, document: Json) -> Iterator[_Found]:
        """Yield the masked differences between two values at a path.

        `document` is what `path` leads into, if its shape can tell which keys are data.
        """
        keys, mask = tuple(map(str, path)), self._redactor.mask_at
        old, new = (side if side is MISSING else mask(keys, side) for side in (left, right))
        above = _pattern(path, document)
        shown = list(aligned_mismatches(Mismatch((), old, new)))
        for mismatch in shown:
            pattern = (*above, *_pattern(mismatch.path, new, within=True))
            yield _Found(mismatch._replace(path=(*path, *mismatch.path)), pattern)
        is_masked = not (old == left and new == right)
        if is_masked and len(shown) < sum(1 for _ in aligned_mismatches(Mismatch((), left, right))):
            yield _Found(Mismatch(path, REDACTED, REDACTED), above)

    def _one_line(self, text: str) -> str:
        return self._redactor.mask_text(text).replace("\n", "\\n")

    def _pointer(self, path: Path) -> str:
        return pointer(self._one_line(key) if type(key) is str and key != "*" else key for key in path)

    def _unnumbered(self, value: Json) -> str:
        """Spell a value, with one name for every new id: which number it got says nothing."""
        return NAME.sub(lambda name: name[0] if name[0] in self._stored_names else "[ID]", canonical(value))

    def _change(self, found: _Found) -> Change:
        path, left, right = found.mismatch
        verb: Verb = "added" if left is MISSING else "removed" if right is MISSING else "changed"
        sides = [side for side in (left, right) if side is not MISSING]
        types = ("a number" if type(side) is int else type_name(side) for side in sides)
        kind = self._one_line(found.kind) if found.kind else " to ".join(types)
        place, pattern = self._pointer(path), self._pointer(found.pattern)
        digest = hex_digest([verb, pattern, kind, *map(self._unnumbered, sides)])[:16]
        before, after = (None if side is MISSING else _abridged(show(side)) for side in (left, right))
        lines = tuple(changed_lines(left, right))
        return Change(self._file, verb, place, pattern, kind, digest, before, after, head=found.head, lines=lines)


def _up_to_a_shift(path: FieldPath, left: Json, right: Json) -> FieldPath:
    """Cut a path at a short list that is longer on one side, where a position needn't mean the same item on both."""
    for depth, key in enumerate(path):
        if type(left) is type(right) is list and len(left) != len(right) and len(right) <= _LONGEST_LINED_UP:
            return path[:depth]
        left, right = follow(left, (key,)), follow(right, (key,))
    return path


def _pattern(path: Path, value: Json, *, within: bool = False) -> Path:
    """Return a path with `*` for each key that is data.

    `within` says that the path doesn't start with a section's name.
    """
    pattern = []
    for depth, key in enumerate(map(str, path)):
        is_data = isinstance(value, list) or _LIKE_AN_ID.search(key) or _holds_records(value)
        pattern.append("*" if is_data and (depth or within) else key)
        value = follow(value, (key,))
    return tuple(pattern)


def _holds_records(value: Json) -> bool:
    """Whether a value holds objects with like fields, each under its name or id."""
    if not (isinstance(value, dict) and value):
        return False
    sample = [item for _, item in zip(range(_SAMPLED_RECORDS), value.values(), strict=False)]
    return all(map(_is_record, sample)) and bool(set(sample[0]).intersection(*sample))


def _is_record(value: Json) -> bool:
    return isinstance(value, dict) and not all(isinstance(item, dict | list) for item in value.values())


def _abridged(text: str) -> str:
    more = len(text) - _LONGEST_VALUE
    return f"{text[:_LONGEST_VALUE]} ... {counted(more, 'character')} more" if more > 0 else text


def _bounded(changes: list[Change]) -> Iterator[Change]:
    """Yield the changes, with a limit for each pattern.

    Past many values at one pattern, one change stands for the rest, but for those that are unlike them.
    """
    odd = unlike_the_rest(changes) if len(changes) > _MOST_OF_A_PATTERN else set()
    seen: Counter[tuple[str, ...]] = Counter()
    rest: dict[tuple[str, ...], list[Change]] = {}
    for change in changes:
        seen[family := (*change.family, "odd" if change in odd else "")] += 1
        if seen[family] <= _MOST_OF_A_PATTERN:
            yield change
        else:
            rest.setdefault(family, []).append(change)
    for folded in rest.values():
        digest = hex_digest([change.digest for change in folded])[:16]
        yield replace(folded[0], digest=digest, places=sum(change.places for change in folded))
