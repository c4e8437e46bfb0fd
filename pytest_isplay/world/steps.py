"""The `steps` of an expected file: edits that build the state of each head from that of the one before.

An edit is `{head, add, value}`, `{head, set, value}` or `{head, remove}`, where the verb's value is a pointer.
On a state that keeps growing they are thinned out: an edit then builds on the last head that has any.
"""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from pytest_isplay.model.alignment import lined_up
from pytest_isplay.model.pointers import pointer, segments
from pytest_isplay.model.values import MISSING, Json, JsonObject, follow, same, thaw
from pytest_isplay.redact.members import has_labelled_item, label_secrecy, swayed_by_siblings
from pytest_isplay.world.precedent import Precedent

Path = tuple[str | int, ...]

HEADS_PER_WEIGHING = 50
_SHARE_FOR_GROWTH = 50
"""A state that keeps growing is thinned once it has cost this fraction of the limit."""
_GROWTH = 1.5
"""Since half the heads ago. Steady growth from nothing doubles the state in that time."""


def survives_thinning(head: int) -> bool:
    """Keep eight heads each time that the timeline doubles, so that a growing state costs linear time in all."""
    return head % (1 << max(head.bit_length() - 4, 0)) == 0


class Pace:
    """The choice of heads at which the state is read.

    It goes by the state's size, and never by time or by who looks.
    """

    def __init__(self, precedent: Precedent, most_bytes: int, last_head: int | None = None) -> None:
        self._precedent, self._most_bytes, self._last_head = precedent, most_bytes, last_head
        self._sizes: list[int] = []
        self.read_bytes = 0
        """An estimate of what reading the state after every line has cost."""
        self._thins_after = precedent.every_head_to if precedent.is_thinned else None

    def thinned_after(self, head: int) -> int | None:
        """Return the last of the heads that were all read, if this one is past it."""
        return self._thins_after if self._thins_after is not None and head > self._thins_after else None

    def reads(self, head: int) -> bool:
        return self.thinned_after(head) is None or head == self._last_head or survives_thinning(head)

    def weigh(self, head: int, size: int) -> None:
        """Take the size of the state, at every `HEADS_PER_WEIGHING`th head."""
        self._sizes.append(size)
        self.read_bytes += HEADS_PER_WEIGHING * size
        is_growing = size >= _GROWTH * self._sizes[(len(self._sizes) - 1) // 2]
        is_dear = head >= self._precedent.every_head_to and self.read_bytes > self._most_bytes / _SHARE_FOR_GROWTH
        if self.thinned_after(head) is None and ((is_growing and is_dear) or self.read_bytes > self._most_bytes):
            self._thins_after = head


def thinned(steps: Json, after: int, last_head: int) -> list[JsonObject]:
    """Return the steps as a replay would give them that thins them after a head. Raises ValueError."""
    states = Rebuilt(steps)
    kept = [edit for edit in steps if edit["head"] <= after]
    before: JsonObject = {}
    for head in range(last_head + 1):
        state = states.advance(head)
        if head > after and (head == last_head or survives_thinning(head)):
            shown = thaw(state)
            kept += ({"head": head, **edit} for edit in edits(before, shown))
            before = shown
        elif head == after:
            before = thaw(state)
    return kept


def edits(before: Json, after: Json, path: Path = ()) -> Iterator[JsonObject]:
    """Yield the edits that turn one value into another, to be applied in order."""
    if same(before, after):
        return
    if type(before) is dict and type(after) is dict and not _stays_whole(before, after):
        for key in sorted(_unlike(before, after)):
            if key not in after:
                yield {"remove": pointer((*path, key))}
            elif key not in before:
                yield {"add": pointer((*path, key)), "value": after[key]}
            else:
                yield from edits(before[key], after[key], (*path, key))
    elif type(before) is list and type(after) is list and not has_labelled_item(after):
        yield from _list_edits(before, after, path)
    else:
        yield {"set": pointer(path), "value": after}


def _unlike(before: JsonObject, after: JsonObject) -> set[str]:
    """Return the keys that may differ. `==` takes `true` for `1`, which one look at all of the rest rules out."""
    alike = [key for key, item in after.items() if key in before and before[key] == item]
    is_sure = same(list(map(before.get, alike)), list(map(after.get, alike)))
    return (before.keys() | after.keys()).difference(alike if is_sure else ())


def _stays_whole(before: JsonObject, after: JsonObject) -> bool:
    """Whether an object is set whole, and not edited member by member.

    A value stays beside the members that mark it as a secret, or as none.
    """
    changed = (not same(before.get(key, MISSING), after[key]) for key in swayed_by_siblings(after))
    return bool(label_secrecy(after)) or any(changed)


def _list_edits(before: list[Json], after: list[Json], path: Path) -> Iterator[JsonObject]:
    for tag, source, at in lined_up(before, after):
        if tag == "replace":
            yield from edits(before[source], after[at], (*path, at))
        elif tag == "insert":
            yield {"add": pointer((*path, at)), "value": after[at]}
        else:
            yield {"remove": pointer((*path, at))}


class Rebuilt:
    """The state that some steps lead to, head by head. `document` is `{"state": ...}`, and changes in place."""

    def __init__(self, steps: Json) -> None:
        """Group the steps by head. Raises ValueError, as `advance` does, for steps that bless can't have written."""
        if type(steps) is not list or not all(type(edit) is dict and type(edit.get("head")) is int for edit in steps):
            raise ValueError("these aren't steps")
        self.document: JsonObject = {}
        by_head = itemgetter("head")
        self.edits = {head: list(group) for head, group in groupby(sorted(steps, key=by_head), by_head)}

    def advance(self, head: int) -> JsonObject:
        for edit in self.edits.get(head, ()):
            try:
                self._apply(edit)
            except (LookupError, TypeError, AttributeError) as error:
                raise ValueError("this edit fits nothing") from error
        return self.document

    def _apply(self, edit: JsonObject) -> None:
        (verb,) = edit.keys() - {"head", "value"}
        *above, last = segments(edit[verb])
        parent = follow(self.document, tuple(above))
        key = int(last) if type(parent) is list else last
        if verb == "remove":
            del parent[key]
        elif verb == "add" and type(key) is int:
            parent.insert(key, thaw(edit["value"]))
        elif verb in ("add", "set"):
            parent[key] = thaw(edit["value"])
        else:
            raise KeyError(verb)
