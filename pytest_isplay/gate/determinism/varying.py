"""Every place at which replays differ, each with the setting that would mend it."""

import math
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from pytest_isplay.compare.snapshots import in_the_state, tolerated
from pytest_isplay.compare.values import Mismatch
from pytest_isplay.gate.determinism.protocol import Reply
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.canonical import canonical, show
from pytest_isplay.model.diagnostics import Diagnostic, and_more
from pytest_isplay.model.pointers import pointer
from pytest_isplay.model.values import Json, JsonObject, follow, same
from pytest_isplay.project.config import Config

LABELS = ("first:", "later:")
_MOST_PLACES = 20
_SOURCES = "Look for random numbers, UUIDs, the clock, a set's order, id(), or state kept in a module."
_LEAK = "One replay leaves something for the next: in a cache, a module or a database. Reset that in a pytest fixture."
_SEQUENCES = "a database's sequence survives a rollback. Reset it before each replay, in a pytest fixture"
_UUID = re.compile(r"[0-9a-f]{8}-(?:[0-9a-f]{4}-){3}[0-9a-f]{12}", re.IGNORECASE)
_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.]+)?")
_ALPHABETS = ("0-9", "0-9a-f", "0-9A-Z", "0-9a-z", "0-9A-Za-z")
_OUTCOMES = re.compile(r"(^|_)(status|ok|success|error|result|created|detail)(_?code)?$", re.IGNORECASE)


class _Cure(NamedTuple):
    text: str
    is_sure: bool = True


_RESET = _Cure("an earlier replay may have left something: reset the database or the cache in a pytest fixture", False)


class Later(NamedTuple):
    output: Json | Diagnostic
    """Or why that replay failed."""
    varied: str

    @classmethod
    def of(cls, reply: Reply, varied: str) -> "Later":
        return cls(reply.problems[0] if reply.problems else reply.output, varied)


def agrees(scenario: Scenario, first: JsonObject, later: Json | Diagnostic) -> bool:
    if later is None or isinstance(later, Diagnostic):
        return False
    return same(first, later) or not scenario.contrast(scenario.sift(first), scenario.sift(later), LABELS)


def variation(
    scenario: Scenario, first: JsonObject, laters: Iterable[Later], source: str = "", *, is_leak: bool = False
) -> Diagnostic | None:
    """Show the first difference in full. Unless its `source` is known, all of the places follow."""
    problem, cures, first, config = None, dict[str, _Cure](), scenario.sift(first), scenario.project.config
    for output, varied in laters:
        if isinstance(output, Diagnostic):
            problem = problem or _failed_only_there(output, varied, source)
        elif found := scenario.contrast(first, output := scenario.sift(output), LABELS):
            mismatch, details = found
            head = follow(first, (*map(str, mismatch.path[:2]), "head")) if mismatch.path[0] != "state" else None
            cause = f"the output depends on {source}, at" if source else "repeated replays differ at"
            cause, details = f"{cause} {mismatch.pointer}", [*details, f"varied: {varied}"]
            problem = problem or scenario.timeline.problem(head if type(head) is int else 0, cause, _SOURCES, details)
            for place, cure in _places(Mismatch((), first, tolerated(first, output, config.tolerance)), (), config):
                cures.setdefault(place, cure)
    if problem is None or source:
        return problem
    places = [place for place in cures if not place.startswith("/steps")] or list(cures)  # Steps repeat the state.
    is_known = bool(config.evaluator and places) and all(cures[place].is_sure for place in places)
    if is_known:
        remedy = "Do as it says beside each place. Settings go in the project file."
    else:
        remedy = _LEAK if is_leak else problem.remedy
    # Making the places of a leak volatile would hide what the fixture is there to show.
    advises = bool(config.evaluator) and (is_known or not is_leak)
    lines = [f"  {place}: {cures[place].text}" if advises else f"  {place}" for place in places[:_MOST_PLACES]]
    heading = "all that varies, and what would mend it:" if advises else "all that varies:"
    listing = [heading, *lines, *and_more(len(places) - _MOST_PLACES)] if lines[0 if advises else 1 :] else []
    return replace(problem, details=(*problem.details, *listing), remedy=remedy)


def difference_between(scenario: Scenario, first: JsonObject, later: Json, varied: str) -> Diagnostic | None:
    return variation(scenario, first, [Later(later, varied)])


def _failed_only_there(problem: Diagnostic, varied: str, source: str) -> Diagnostic:
    remedy = "A replay mustn't depend on what was varied. Open files by their place beside `__file__`, for instance."
    cause = f"the first replay succeeded, but in a later one {problem.cause}"
    cause = f"the replay depends on {source}: {cause}" if source else cause
    return replace(problem, cause=cause, details=(*problem.details, f"varied: {varied}"), remedy=remedy)


def _places(whole: Mismatch, glob: tuple[str, ...], config: Config) -> Iterator[tuple[str, _Cure]]:
    """Yield each place that varies, with its cure.

    Places are named as `volatile` would name them: with `*` for an index, and for a key that varies itself.
    """
    path, left, right = whole
    if same(left, right):
        return
    if glob == ("steps",) and (states := in_the_state(left, right)):
        yield from _places(states, ("state",), config)
    elif type(left) is list and type(right) is list and len(left) == len(right):
        if sorted(map(canonical, left)) == sorted(map(canonical, right)):
            yield pointer(glob), _Cure(f"unordered = [{show(pointer(glob))}]")
            return
        for at, pair in enumerate(zip(left, right, strict=True)):
            yield from _places(Mismatch((*path, at), *pair), (*glob, "*"), config)
    elif type(left) is dict and type(right) is dict:
        for key in (key for key in left if key in right):
            yield from _places(Mismatch((*path, key), left[key], right[key]), (*glob, key), config)
        ours, theirs = [key for key in left if key not in right], [key for key in right if key not in left]
        if ours or theirs:
            cure = _for_text(ours[0], theirs[0], config) if ours and theirs else None
            are_words = all(re.fullmatch(r"[a-z_]+", key) for key in (*ours, *theirs))
            yield f"{pointer(glob)} (its keys)", cure or (_RESET if are_words else _volatile(glob))
        for old, new in zip(ours, theirs, strict=False):
            yield from _places(Mismatch((*path, old), left[old], right[new]), (*glob, "*"), config)
    else:
        yield pointer(glob), _cure(glob[-1], left, right, config) or _volatile(glob)


def _volatile(glob: tuple[str, ...]) -> _Cure:
    if glob[:1] not in (("state",), ("outputs",)) or len(glob) < 2:
        return _Cure("no setting covers this", False)
    return _Cure(f"if it may vary, volatile = [{show(pointer(glob))}]", False)


def _cure(key: str, left: Json, right: Json, config: Config) -> _Cure | None:
    are_numbers = {type(left), type(right)} <= {int, float}
    if type(left) is str and type(right) is str and (cure := _for_text(left, right, config)):
        return cure
    if _OUTCOMES.search(key) or not (are_numbers or type(left) is type(right) is str):
        return _RESET  # Another outcome, or another number of rows, is no noise to be masked.
    if not are_numbers:
        return None
    if type(left) is type(right) is int and re.search(r"(^|_)(id|pk)$|Id$", key) and abs(left - right) < 1e6:
        return _Cure(_SEQUENCES)
    if any(all(1.5e9 < value / unit < 3e9 for value in (left, right)) for unit in (1, 1e3)):
        return _clock(config)
    return _Cure("tolerance = 1e-9") if math.isclose(left, right, rel_tol=1e-9) else None


def _clock(config: Config) -> _Cure:
    if config.clock:
        return _Cure("this time is read outside the timeline's clock, at import or in a fixture. Read it later", False)
    return _Cure('clock = "at"')


def _generated_ids(entry: str, config: Config) -> _Cure:
    if entry in config.generated_ids:
        return _Cure("these ids come in another order or number each time. Sort what holds them", False)
    return _Cure(f"generated_ids = [{', '.join(map(show, (*config.generated_ids, entry)))}]")


def _for_text(left: str, right: str, config: Config) -> _Cure | None:
    if _UUID.sub("", left) == _UUID.sub("", right):
        return _generated_ids("uuid", config)
    if _TIME.sub("", left) == _TIME.sub("", right):
        return _clock(config)
    if _TIME.sub("", _UUID.sub("", left)) == _TIME.sub("", _UUID.sub("", right)):
        clock, ids = _clock(config), _generated_ids("uuid", config)
        return _Cure(f"{clock.text} and {ids.text}", clock.is_sure and ids.is_sure)
    prefix = re.sub("[0-9A-Za-z]*$", "", os.path.commonprefix([left, right]))  # noqa: RUF071 - not paths
    size = len(left) - len(prefix)
    for alphabet in _ALPHABETS if re.fullmatch(r"[\w-]*", prefix) and size >= (6 if prefix else 16) else ():
        if all(re.fullmatch(pattern := f"{prefix}[{alphabet}]{{{size}}}", text) for text in (left, right)):
            return _generated_ids(pattern, config)
    return None
