"""Groups of changes as text, and saying each change only once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pytest_isplay.compare.groups import Change, Group, grouped
from pytest_isplay.gate.checks.expectation import FIRST_LINE
from pytest_isplay.gate.outcomes import Outcome
from pytest_isplay.model.diagnostics import and_more, counted

_RAREST, _COMMONEST = 15, 5
_MOST_NAMED = 2
_MOST_IN_BRIEF = 5
_MOST_VALUES_SHOWN_WHOLE = 3


def overview(groups: Sequence[Group], what: str, *, whole: bool = False) -> Iterator[str]:
    """A line for each, after its id. Rare ones name their files."""
    files = {file for group in groups for file in group.files}
    yield f"{counted(len(groups), 'change')} {what}, in {counted(len(files), 'file')}:"
    left_out = 0 if whole else max(len(groups) - _RAREST - _COMMONEST, 0)
    yield from (line for group in groups[:_RAREST] for line in _lines(group, whole))
    yield from (f"  {line}" for line in and_more(left_out))
    yield from (line for group in groups[_RAREST + left_out :] for line in _lines(group, whole))


def _lines(group: Group, whole: bool) -> Iterator[str]:
    named = f" ({', '.join(group.files)})" if group.pointer and len(group.files) <= _MOST_NAMED else ""
    yield f"  {group.id}  {group.title}{named}"
    if whole:  # What is accepted by its id must have been shown.
        lines = dict.fromkeys(change.lines for change, _ in group.variants)
        yield from (f"    {line}" for variant in lines for line in variant)


class Shown:
    """The changes that a run has printed whole."""

    def __init__(self) -> None:
        self._first: dict[tuple[str, ...], dict[str, str]] = {}

    def once(self, outcome: Outcome, item: str) -> Outcome:
        """The same failure, but brief if it has nothing new."""
        earlier = [self._earlier(change) for change in outcome.changes]
        if not all(earlier) or item in earlier:
            for change in outcome.changes:
                self._first.setdefault(change.family, {}).setdefault(change.digest, item)
            return replace(outcome, actual=None) if any(earlier) and item not in earlier else outcome
        groups = grouped(outcome.changes)
        lines = (*(group.said for group in groups[:_MOST_IN_BRIEF]), *and_more(len(groups) - _MOST_IN_BRIEF))
        lines = (*(line for line in outcome.problems[0].details[:1] if line.startswith(FIRST_LINE)), *lines)
        brief = replace(outcome.problems[0], cause=f"differs as in {earlier[0]}", details=lines, remedy="", command=())
        return replace(outcome, problems=(brief,), actual=None, hints=())

    def _earlier(self, change: Change) -> str | None:
        """The item that showed it, or else several like it."""
        shown = self._first.get(change.family, {})
        return shown.get(change.digest) or (
            next(iter(shown.values())) if len(shown) >= _MOST_VALUES_SHOWN_WHOLE else None
        )
