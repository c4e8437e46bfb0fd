"""The `generated` item: slips and random mutations of the fixtures must bring about no failure."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import chain, cycle, islice

from pytest_isplay.corpus.generate.findings import Findings, Trial
from pytest_isplay.corpus.generate.hashing import HASHING_ONCE
from pytest_isplay.corpus.generate.reach import Reach
from pytest_isplay.corpus.generate.refuter import Refutation, Refuter, expects_500
from pytest_isplay.corpus.generate.scenarios import MOST_FIXTURES, Mutator, opening_of, unbound
from pytest_isplay.corpus.generate.slips import Source, in_time_order, slips_of
from pytest_isplay.corpus.generate.substitutes import Substitutes
from pytest_isplay.corpus.surroundings import Surroundings, as_for, is_xfail
from pytest_isplay.gate.checks.shadow import own_shadow
from pytest_isplay.gate.outcomes import Outcome, failed, passed, skipped
from pytest_isplay.model.canonical import digest
from pytest_isplay.model.diagnostics import Diagnostic, InputError, counted
from pytest_isplay.project.fixtures import Fixture
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline

_MOST_FINDINGS = 20


def why_no_scenarios(project: Project) -> str | None:
    config = project.config
    if not config.generate.scenarios:
        return "`scenarios` is 0 under [generate]"
    if project.has_only_recordings:
        return "the project has no rules or evaluator to try scenarios on"
    if config.evaluator and not (config.app or config.shadow or config.invariants):
        return "the project names no `invariants` to refute, and no `shadow` to compare its evaluator with"
    return None


def check_generated(project: Project) -> Outcome:
    project.load()
    if reason := why_no_scenarios(project):
        return skipped(reason)
    only_compares = not (project.rulebook or project.config.app or project.config.invariants)
    if only_compares and not project.has_second_evaluator:
        return own_shadow(project)
    survey = _Survey(project)
    if not survey.sources:
        cause = "every fixture fails by itself, so there is nothing sound to start from"
        remedy = "Mend one, or add one that passes."
        return failed("check_failed", Diagnostic(cause, project.setting("generate"), remedy=remedy))
    findings = Findings(project, survey.refuter, survey.sources, survey.accepted)
    with ExitStack() as stack:
        if project.config.app:
            stack.enter_context(_no_logs())
            stack.enter_context(HASHING_ONCE)
        tried, slips, slips_left = _search(project, survey.sources, findings)

    notes = []
    if project.config.app or slips_left:
        notes.append(f"tried {counted(tried, 'scenario')}: {counted(slips, 'slip')} and {tried - slips:,} at random")
    if len(findings.evidence) == _MOST_FINDINGS:
        notes.append(f"stopped at {_MOST_FINDINGS} findings, with {counted(slips_left, 'slip')} left")
    elif slips_left:
        notes[0] += f", with {counted(slips_left, 'slip')} left. To try those, raise `scenarios` under [generate]"
    notes += survey.notes()
    if only_compares:
        notes.append("generated scenarios only compare your evaluator with its shadow")
    evidence = {
        "seed": project.config.generate.seed,
        "scenarios": tried,
        "slips": slips,
        "slips_left": slips_left,
        "left_out": sorted(survey.left_out),
        **survey.reach.as_json(),
        "counterexample": next(iter(findings.evidence), None),
        "further_counterexamples": findings.evidence[1:],
    }
    if not findings.problems:
        return passed("\n".join(notes), evidence)
    total = Diagnostic(counted(len(findings.evidence), "finding"), project.setting("generate"), details=tuple(notes))
    return failed("counterexample", *findings.problems, *([total] if notes else []), evidence=evidence)


@contextmanager
def _no_logs() -> Iterator[None]:
    """Turn logging off. A framework logs every refused request and every crash, which would bury the findings."""
    previous = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(previous)


def _search(project: Project, sources: list[Source], findings: Findings) -> tuple[int, int, int]:
    """Spend the budget. Return how many scenarios were tried, how many of them were slips, and the slips left."""
    config, slips = project.config, slips_of(project, sources)
    budget = config.generate.scenarios
    if config.app:  # Its replays are slow, and a slip is far likelier to find something.
        first = list(islice(slips, budget))
        budget = min(budget, len(first) + budget // 10)
    else:  # Only a random scenario can show an error, so the slips mustn't crowd those out.
        first = list(islice(slips, budget // 2))
    slipped = (Trial(number, slip.source, slip.lines, slip.what) for number, slip in enumerate(first, 1))
    tried = 0
    for trial in chain(slipped, _at_random(project, sources, range(len(first) + 1, budget + 1))):
        if config.app and config.clock:
            trial = replace(trial, lines=in_time_order(trial.lines, config.clock))
        as_for(project.root / trial.source.timeline.name, partial(findings.attempt, trial))
        tried += 1
        if len(findings.evidence) == _MOST_FINDINGS:
            break
    return tried, min(tried, len(first)), len(first[tried:]) + sum(1 for _ in slips)


def _at_random(project: Project, sources: list[Source], numbers: range) -> Iterator[Trial]:
    """Yield trials that are random mutations of the fixtures.

    Only fixtures with the same conftest files and marks are mixed.
    """
    package = project.rulebook.package if project.rulebook else None
    observations = (line for source in sources for line in source.timeline.observations)
    values, seed = Substitutes(observations, package, project.kind_field), project.config.generate.seed
    groups: dict[Surroundings, list[Timeline]] = {}
    for source in sources:
        groups.setdefault(source.surroundings, []).append(source.timeline)
    made = {key: Mutator(group, values, seed).scenarios(len(numbers)) for key, group in groups.items()}
    for number, source in zip(numbers, cycle(sources)):
        yield Trial(number, source, next(made[source.surroundings]))


class _Survey:
    """The fixtures as they are written: which are sound, what they reach, and which failures they accept."""

    def __init__(self, project: Project) -> None:
        self._project, self.reach = project, Reach()
        self.refuter = Refuter(project, reach=self.reach)
        self.sources: list[Source] = []
        self.accepted: list[Refutation] = []
        self.left_out: list[str] = []
        """Their own items report these, and every mutation of one would only do so again."""
        seed = project.config.generate.seed
        fixtures = sorted(project.fixtures(), key=lambda fixture: digest([seed, fixture.name]))
        self._surveyed = fixtures[:MOST_FIXTURES]
        for number, fixture in enumerate(fixtures):
            as_for(fixture.path, partial(self._take, fixture, is_picked=number < MOST_FIXTURES))
        self.reach.end_of_fixtures()

    def _take(self, fixture: Fixture, *, is_picked: bool) -> None:
        project, xfails, known = self._project, is_xfail(fixture.path), len(self.accepted)
        if not (is_picked or xfails or project.config.app):
            return
        with suppress(InputError):
            timeline = opening_of(project.read_timeline(fixture.path, fixture.name))
            self.accepted += filter(None, map(self.refuter.failure, _accepting(timeline, xfails=xfails)))
            if not is_picked or (xfails and self.accepted[known:]):
                return
            as_written = Refuter(project, real_input=True, reach=self.reach)
            failure = as_written.failure(timeline, every_head=False)
            if failure is None or failure.kind == "status":  # No other item reports a 500 that was blessed.
                self.sources.append(Source(timeline, Surroundings.of(project, fixture.path), as_written.calls))
                return
        self.left_out.append(fixture.name)

    def notes(self) -> Iterator[str]:
        yield from self.reach.lines(len(self._surveyed))
        if self.left_out:
            yield f"generation left out {counted(len(self.left_out), 'failing fixture')}"


def _accepting(fixture: Timeline, *, xfails: bool) -> Iterator[Timeline]:
    """Yield the fixture as far as each failure that it accepts, without what would hide that failure."""
    lines = fixture.observations
    for at, line in enumerate(lines):
        if expects_500(line):
            yield replace(fixture, observations=[*lines[:at], unbound(line)])
    if xfails:
        yield fixture
