"""How far a body gets before a condition stops it, and how near an atom comes to a pattern."""

from collections.abc import Iterator
from dataclasses import dataclass

from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import did_you_mean
from pytest_isplay.model.values import MISSING, Value, follow
from pytest_isplay.proofs.explain.wording import path_text
from pytest_isplay.proofs.history import History
from pytest_isplay.proofs.lifetimes import Lifetime, Moment, head_of
from pytest_isplay.proofs.search import Match, Search
from pytest_isplay.proofs.terms import Binding
from pytest_isplay.rules.tree import Body, Const, Not, Pattern, Source, Step, Test

_MOST_ATTEMPTS = 5000


@dataclass(frozen=True, slots=True)
class Failure:
    passed: int
    """How many conditions held before this one: the sources as they are written, and then the steps."""
    condition: Source | Step
    match: Match
    """As far as it got."""
    moment: Moment


def furthest_failure(search: Search, body: Body, given: Binding, moment: Moment) -> Failure | None:
    """None if the body has a match. A step whose variable is `given` must give it that value."""
    conditions = (*body.sources, *body.steps)
    attempts: list[Iterator[Match]] = [iter([(given, (), ())])]
    furthest, tried = None, 0
    while attempts and (tried < _MOST_ATTEMPTS or furthest is None):
        if (match := next(attempts[-1], None)) is None:
            attempts.pop()
            continue
        tried, passed = tried + 1, len(attempts) - 1
        if passed == len(conditions):
            return None
        # Whatever gets further replaces this, so the one that remains did fail.
        if furthest is None or passed > furthest.passed:
            furthest, tried = Failure(passed, conditions[passed], match, moment), 0
        attempts.append(_onward(search, conditions[passed], match, moment))
    return furthest


def _onward(search: Search, condition: Source | Step, match: Match, moment: Moment) -> Iterator[Match]:
    binding, used, groups = match
    if isinstance(condition, Source):
        for extended, lifetime in search.fitting(condition, binding, moment):
            yield extended, (*used, lifetime), groups
        return
    target = None if isinstance(condition, Test | Not) else condition.target.name
    for after in search.apply(condition, match, moment):
        if target not in binding or after[0][target] == binding[target]:
            yield after


def nearest_atoms(history: History, pattern: Pattern, given: Binding, moments: range) -> list[Lifetime]:
    """Of the atoms at those heads, rejected ones too, those with the fewest differences. The latest come first."""
    atoms = [atom for atom in history.table(pattern).lifetimes if head_of(atom.start) in moments]
    # What identifies an observation tends to be written first, so a later field that differs is the nearer miss.
    distances = [[-at for at, _ in _differing(pattern, atom, given)] for atom in atoms]
    least = min(distances, key=lambda distance: (len(distance), distance), default=None)
    return [atom for atom, distance in zip(atoms, distances, strict=True) if distance == least][::-1]


def _differing(pattern: Pattern, atom: Lifetime, given: Binding) -> Iterator[tuple[int, Value]]:
    """The position of each field that doesn't fit, and the value that was wanted, or MISSING if any would do."""
    values = dict(given)
    for at, (term, value) in enumerate(zip(pattern.terms, atom.row, strict=True)):
        if isinstance(term, Const):
            if term.value != value:
                yield at, term.value
        elif value is None or value is MISSING or values.setdefault(term.name, value) != value:
            yield at, values.get(term.name, MISSING)


def differences(history: History, pattern: Pattern, atom: Lifetime, given: Binding) -> str:
    """What keeps the atom from matching: `has cents: 900, not 500`. Empty if it matches."""
    event, found = history.events[head_of(atom.start)], []
    assert event
    for at, expected in _differing(pattern, atom, given):
        (in_envelope, path), value = pattern.paths[at], atom.row[at]
        name = path_text(in_envelope, path)
        if value is MISSING:
            holder = follow(event.envelope if in_envelope else event.atoms[atom.atom][1], path[:-1])
            similar = did_you_mean(path[-1], holder if isinstance(holder, dict) else ())
            found.append(f"has no field `{name}`" + (f" ({similar})" if similar else ""))
        elif expected is MISSING or expected is None is value:
            found.append(f"has `{name}` null, which no variable matches")
        else:
            found.append(f"has {name}: {show(value)}, not {show(expected)}")
    return ", and ".join(found)
