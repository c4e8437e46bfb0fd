"""The `steps` of an expected file: edits that build the state of each head from that of the one before.

An edit is `{head, add, value}`, `{head, set, value}` or `{head, remove}`, where the verb's value is a pointer.
"""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from pytest_isplay.model.alignment import lined_up
from pytest_isplay.model.pointers import pointer, segments
from pytest_isplay.model.values import MISSING, Json, JsonObject, follow, same, thaw
from pytest_isplay.redact.members import has_labelled_item, label_secrecy, swayed_by_siblings

Path = tuple[str | int, ...]


def edits(before: Json, after: Json, path: Path = ()) -> Iterator[JsonObject]:
    """To be applied in order."""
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
    """The keys that may differ. `==` takes `true` for `1`, which one look at all of the rest rules out."""
    alike = [key for key, item in after.items() if key in before and before[key] == item]
    is_sure = same(list(map(before.get, alike)), list(map(after.get, alike)))
    return (before.keys() | after.keys()).difference(alike if is_sure else ())


def _stays_whole(before: JsonObject, after: JsonObject) -> bool:
    """A value stays beside the members that mark it as a secret, or as none."""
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
        """Raises ValueError, as `advance` does, for steps that bless can't have written."""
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
