"""How far a replay can be trusted, given its tool fixtures and the branch's other replays."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import Final

from pytest_isplay.branches.diffs import messages
from pytest_isplay.calls.result import Replay
from pytest_isplay.calls.tool_fixtures import STRENGTHS
from pytest_isplay.compare.snapshots import tolerated
from pytest_isplay.model.canonical import canonical
from pytest_isplay.model.diagnostics import counted
from pytest_isplay.model.values import same

FACTORS: Final = {
    "exact": 1,
    "aligned": 1,
    "diverged_but_comparable": 0.8,
    "non_comparable": 0,
    "unfinished": 0,
    "strongest": 0.9,
    "conditional": 0.6,
    "weak": 0.3,
    "high risk": 0.2,
    "trials disagree": 0.5,
    "one substitute": 0.5,
    "confounded": 0.5,
}
"""The validity score is the product of those that apply. They order evidence, and are no probabilities."""


class Validity:
    def __init__(self, replay: Replay, family: list[Replay]) -> None:
        self._replay = replay
        self._finished = [other for other in family if other.status == "ok"]
        self._unfinished = [str(other.id) for other in family if other.status != "ok" and other is not replay]

    @cached_property
    def variants(self) -> list[Replay]:
        """The comparable replays of this trial, its own included."""
        return [
            o for o in self._finished if o.id.trial == self._replay.id.trial and o.comparability != "non_comparable"
        ]

    @cached_property
    def variants_differ(self) -> bool:
        return not all(_same_outcome(self._replay, other) for other in self.variants)

    @cached_property
    def trials_disagree(self) -> bool:
        own = self._replay
        trials = (other for other in self._finished if replace(other.id, trial=own.id.trial) == own.id)
        return own.status == "ok" and not all(agree(own, other) for other in trials)

    @cached_property
    def lone_substitute(self) -> bool:
        """Whether some substituted result was tried with fewer than two outputs."""
        tried: dict[int, set[str]] = {}
        for replay in [self._replay, *self.variants]:
            for line in replay.trace.lines:
                if line.fixture and line.base_head:
                    content = line.fixture.content
                    tried.setdefault(line.base_head, set()).add(canonical([content.status, content.output]))
        return any(len(outputs) < 2 for outputs in tried.values())

    @property
    def score(self) -> float:
        replay = self._replay
        weakest = min((FACTORS[STRENGTHS[f.content.provenance]] for f in replay.fixtures), default=1)
        doubts = {
            "trials disagree": self.trials_disagree,
            "one substitute": self.lone_substitute,
            "confounded": replay.confounded,
        }
        factors = [FACTORS[replay.comparability or "unfinished"], weakest, *(FACTORS[d] for d in doubts if doubts[d])]
        return round(prod(factors), 2)

    def labels(self, supported: bool) -> list[str]:
        replay = self._replay
        applies = {
            "confirmed_by_replay": supported and not replay.fixtures,
            "sensitive_to_fixture": bool(replay.fixtures),
            "model_nondeterministic": self.trials_disagree,
            "diverged_but_comparable": replay.comparability == "diverged_but_comparable",
            "non_comparable": replay.comparability == "non_comparable",
            "unsupported": not supported,
        }
        return [label for label in applies if applies[label]]

    def notes(self) -> Iterator[str]:
        replay = self._replay
        for fixture in replay.fixtures:
            strength = STRENGTHS[fixture.content.provenance]
            yield f"A result came from {fixture}, not from the base. As a stand-in that is {strength}."
        if self.lone_substitute:
            yield "A substituted output has fewer than two variants. Add another with `--variant`."
        if self.trials_disagree:
            yield f"The {replay.branch.trials} trials disagreed, so a difference from the base may be chance."
        if replay.confounded:
            yield "The agent no longer repeats the base, so a difference may come from its code. Record the run again."
        if replay.out_of_steps:
            yield "The replay ran out of `max_steps`, and stopped early."
        if self._unfinished:
            yield f"Not finished, and so not considered: {', '.join(self._unfinished)}."
        if not replay.recomputed and (kept := _recorded_after_divergence(replay)):
            yield (
                "Recorded agent messages after the divergence were not recomputed: "
                f"{counted(kept, 'later observation')} of the base replayed as recorded."
            )


def _recorded_after_divergence(replay: Replay) -> int:
    step, trace = replay.metrics.first_divergence_step, replay.trace
    later = trace.lines[trace.events[step].head - 1 :] if 0 <= step < len(trace.events) else []
    return sum(line.base_head is not None and not line.interventions for line in later)


def agree(one: Replay, other: Replay, tolerance: float = 0) -> bool:
    """Whether two replays agree in every event, and in the outcome."""
    if tolerance:
        other = replace(other, snapshot=tolerated(one.snapshot, other.snapshot, tolerance))
    return [e.key for e in one.trace.events] == [e.key for e in other.trace.events] and _same_outcome(one, other)


def _same_outcome(one: Replay, other: Replay) -> bool:
    return one is other or (
        [e.call.key for e in one.trace.calls()] == [e.call.key for e in other.trace.calls()]
        and same([one.snapshot, messages(one.trace)], [other.snapshot, messages(other.trace)])
    )
