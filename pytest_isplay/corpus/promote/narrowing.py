"""From an incident in a long log to the few lines that give it."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias

from pytest_isplay.corpus.promote.incidents import FactIncident, Incident, Sighting
from pytest_isplay.corpus.shrinking import excerpt, shrink
from pytest_isplay.harness.loop import Watcher, play
from pytest_isplay.harness.worlds import open_world
from pytest_isplay.model.diagnostics import Diagnostic, IsplayError, LoadError, Location, counted, did_you_mean
from pytest_isplay.model.values import leaves
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.proofs.history import History
from pytest_isplay.proofs.proof import NoProofError, heads_of
from pytest_isplay.world.base import Step, World, kind_of

Progress: TypeAlias = Callable[[int, int | None], None]
_PROGRESS_EVERY = 256
_FIRST_GROWTH = 8


class PromotionError(IsplayError):
    """The log doesn't give the incident, or no fixture would."""


@dataclass(frozen=True)
class Promotion:
    timeline: Timeline
    """An excerpt of the log, from which no single line can go. It isn't masked."""
    incident: Incident
    """What that gives."""
    first: Sighting
    where: Location
    """Of that, in the log."""
    replayed: int
    """How many observations it took in all, which is the cost of promotion on any machine."""
    errors: tuple[Diagnostic, ...]
    """Of the lines before the incident that couldn't be evaluated."""


def promote(project: Project, log: Timeline, incident: Incident, progress: Progress = lambda *_: None) -> Promotion:
    return _Promoter(project, progress).promote(log, incident)


def reproduces(project: Project, timeline: Timeline, incident: Incident) -> bool:
    return _Promoter(project, lambda *_: None).reproduces(timeline, incident)


@dataclass
class _Lookout:
    """A watcher that stops at the incident."""

    incident: Incident
    count: Callable[[], None]
    sighting: Sighting | None = None

    def __call__(self, world: World, step: Step | None) -> bool:
        if step:
            self.count()
        self.sighting = self.incident.sighted(world, step)
        return self.sighting is not None


class _Promoter:
    def __init__(self, project: Project, progress: Progress) -> None:
        self._project, self._progress = project, progress
        self._replayed = 0
        self._errors: list[Diagnostic] = []

    def promote(self, log: Timeline, incident: Incident) -> Promotion:
        rulebook, taken = self._project.rulebook, log.emptied()
        history = History(rulebook, taken) if rulebook else None
        first, heads = self._first(log, incident, taken, history), set[int]()
        if history:
            with suppress(NoProofError):  # Growing and shrinking need no proof. They only take longer.
                heads.update(heads_of(incident.proof(history, first)))
            incident = incident.anywhere(history.package) if isinstance(incident, FactIncident) else incident

        def enough(heads: list[int]) -> bool:
            return self.reproduces(excerpt(taken, heads), incident)

        start = next(filter(enough, _growing(taken, heads | {first.head}, self._project.kind_field)), None)
        if start is None:
            cause = f"{first} came about here, but not when the lines up to here were replayed again"
            remedy = "The evaluator or a mapper isn't deterministic, or a line that raised changed something first."
            raise PromotionError(taken.problem(first.head, cause, remedy))
        if not (kept := shrink(start, enough)):
            cause = f"{incident} holds at head 0, before any observation, so there is no line to promote"
            raise PromotionError.of(cause, "Name the fact more exactly.", Location(log.name))
        where = taken.where(first.head)
        return Promotion(excerpt(taken, kept), incident, first, where, self._replayed, tuple(self._errors))

    def _first(self, log: Timeline, incident: Incident, taken: Timeline, history: History | None) -> Sighting:
        """Replay into `taken`, up to the incident. As in production, a line that raises leaves no trace."""
        rejections: set[str] = set()

        def take(_: World, step: Step | None) -> None:
            if step:
                taken.take(log, step.head + len(self._errors))
                rejections.update(violation.name for violation in step.violations)

        lookout = _Lookout(incident, lambda: self._count(len(log.observations)))
        with open_world(self._project, log) as world:
            world._expect(incident.rejections)
            watchers: list[Watcher] = [take, *filter(None, [history]), lookout]
            play(world, log, watchers, pass_over=lambda error: self._errors.append(error.diagnostics[0]))
        if lookout.sighting is None:
            raise self._not_found(log, incident, rejections)
        return lookout.sighting

    def _not_found(self, log: Timeline, incident: Incident, rejections: set[str]) -> PromotionError:
        cause = f"none of these {counted(len(log.observations), 'observation')} gives {incident}"
        details = (
            [f"{counted(len(self._errors), 'line')} couldn't be evaluated, first {self._errors[0].where}"]
            if self._errors
            else []
        )
        if isinstance(incident, FactIncident):
            command = ("isplay", "explain", Location(log.name), str(incident))
            return PromotionError(Diagnostic(cause, Location(log.name), "", tuple(details), "To see why not:", command))
        details.append(f"its rejections: {', '.join(sorted(rejections)) or 'none'}")
        remedy = did_you_mean(incident.name, rejections) or "Check that this is the log of the incident."
        return PromotionError(Diagnostic(cause, Location(log.name), "", tuple(details), remedy))

    def reproduces(self, timeline: Timeline, incident: Incident) -> bool:
        """Whether a timeline gives the incident with no error on the way.

        After an error the fixture would be red for the wrong reason.
        """
        lookout = _Lookout(incident, lambda: self._count(None))
        try:
            with open_world(self._project, timeline) as world:
                world._expect(incident.rejections)
                play(world, timeline, [lookout])
        except LoadError:
            raise
        except IsplayError:
            return False
        return lookout.sighting is not None

    def _count(self, total: int | None) -> None:
        self._replayed += 1
        if self._replayed % _PROGRESS_EVERY == 0:
            self._progress(self._replayed, total)


def _growing(timeline: Timeline, heads: set[int], kind_field: str) -> Iterator[list[int]]:
    """The slice, then more and more of the other lines with it, and at last all of them.

    A proof leaves out what made something absent, such as the line that lifted a hold. Such a line tends to share a
    rare value with the slice, or to be of a rare kind, so those come first.
    """
    heads -= {0}
    yield sorted(heads)
    values = [{value for _, value in leaves(observation)} for observation in timeline.observations]
    lines_with = Counter(value for line in values for value in line)
    shared = {value for head in heads for value in values[head - 1]}
    shared.update(kind_of(observation, kind_field) for observation in timeline.observations)

    def remoteness(head: int) -> tuple[int, int]:
        return min(map(lines_with.__getitem__, values[head - 1] & shared), default=len(values)), -head

    others, size = sorted(set(range(1, len(values) + 1)) - heads, key=remoteness), 0
    while size < len(others):
        size = max(2 * size, _FIRST_GROWTH)
        yield sorted([*heads, *others[:size]])
