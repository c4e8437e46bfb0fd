"""A failing scenario as it is reported: shrunk, masked, saved, and with the command that keeps it."""

import re
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from pytest_isplay.corpus.generate.refuter import Refutation, Refuter
from pytest_isplay.corpus.generate.saves import saved_names, usable
from pytest_isplay.corpus.generate.scenarios import GeneratedLine
from pytest_isplay.corpus.generate.slips import Source
from pytest_isplay.corpus.promote.drafts import FixtureDraft
from pytest_isplay.corpus.shrinking import shrink
from pytest_isplay.gate.checks.invariants import broken_policies
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.gate.secrets import Secrets
from pytest_isplay.harness.worlds import open_rules
from pytest_isplay.model.canonical import digest
from pytest_isplay.model.diagnostics import Diagnostic, Location, counted
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline, timeline_text
from pytest_isplay.project.writer import SCRATCH, WriteError, save_scratch
from pytest_isplay.proofs.explain.explanations import short_violation
from pytest_isplay.proofs.history import record_history
from pytest_isplay.redact.redactor import Redactor
from pytest_isplay.world.script import ANSWERS, SAVE


@dataclass(frozen=True)
class Trial:
    """One scenario."""

    number: int
    source: Source
    lines: list[GeneratedLine]
    slip: str | None = None


class Findings:
    """Tries scenarios, and keeps one for each distinct failure."""

    def __init__(self, project: Project, refuter: Refuter, sources: list[Source], accepted: list[Refutation]) -> None:
        self._project, self._refuter, self._known = project, refuter, accepted.copy()
        self._unexplored = [source.timeline for source in sources]
        self._saved = saved_names(line for source in sources for line in source.timeline.observations)
        self._rejections = frozenset[str]().union(*(source.timeline.rejections for source in sources))
        self._secrets, self._offered = Secrets(project.redactor()), set[Path]()
        self._tried: set[object] = set()
        self.problems: list[Diagnostic] = []
        self.evidence: list[JsonObject] = []

    def attempt(self, trial: Trial) -> None:
        """The caller sees to it that the conftest files and marks of its source apply."""
        lines = trial.lines[: usable([line.observation for line in trial.lines], self._saved)]
        timeline = self._timeline(lines)
        # What a slip raises isn't reported, so the same lines at random are worth another try.
        if not lines or (key := (trial.source.surroundings, not trial.slip, digest(timeline.lines))) in self._tried:
            return
        self._tried.add(key)
        failure = self._refuter.failure(timeline, every_head=False)
        if failure is None or (trial.slip and failure.is_raised) or any(map(failure.is_like, self._known)):
            return
        kept = self._tidied(failure, [lines[head - 1] for head in self._refuter.shrunk(failure, timeline)])
        if failure.kind != "error" or not any(line.guessed for line in kept):
            self._known.append(failure)
            self._report(replace(trial, lines=kept), failure, self._redactor_for(kept, timeline))

    @property
    def _file(self) -> str:
        """Where the next finding is saved."""
        return f"{SCRATCH}/{_numbered('counterexample', len(self.evidence) + 1)}.jsonl"

    def _timeline(self, lines: list[GeneratedLine]) -> Timeline:
        timeline = Timeline.of(self._file, [line.observation for line in lines])
        return replace(timeline, rejections=self._rejections)

    def _tidied(self, failure: Refutation, lines: list[GeneratedLine]) -> list[GeneratedLine]:
        """Drop each save and answer that the failure doesn't need. One that comes to nothing would fail a fixture."""
        entries = [
            (at, key, name)
            for at, line in enumerate(lines)
            for key in (SAVE, ANSWERS)
            if self._project.config.evaluator
            for name in line.observation.get(key, ())
        ]

        def with_only(some: list[tuple[int, str, str]]) -> list[GeneratedLine]:
            copies = [line.observation.copy() for line in lines]
            for at, key, name in set(entries).difference(some):
                copies[at][key] = {other: value for other, value in copies[at][key].items() if other != name}
                if not copies[at][key]:
                    del copies[at][key]
            return [replace(line, observation=copy) for line, copy in zip(lines, copies, strict=True)]

        def recurs(some: list[tuple[int, str, str]]) -> bool:
            timeline = self._timeline(with_only(some))
            return usable(timeline.observations, self._saved) == len(lines) and self._refuter.recurs(failure, timeline)

        return with_only(shrink(entries, recurs))

    def _redactor_for(self, lines: list[GeneratedLine], generated: Timeline) -> Redactor:
        """An altered line may hold a value from any fixture."""
        project, files = self._project, {line.origin.file for line in lines}
        for timeline in self._unexplored.copy():
            if files.intersection(timeline.files) or any(line.altered for line in lines):
                self._unexplored.remove(timeline)
                fixture = project.fixture(project.root / timeline.name)
                Scenario(project, fixture, timeline, secrets=self._secrets).explore()
        return Scenario(project, timeline=generated, secrets=self._secrets).explore()

    def _report(self, trial: Trial, failure: Refutation, redactor: Redactor) -> None:
        project, lines, where = self._project, trial.lines, Location(self._file)
        origins = [f"{line.origin}, altered" if line.altered else str(line.origin) for line in lines]
        header = trial.source.surroundings.header
        versions = list(
            FixtureDraft(project, [line.observation for line in lines], origins, redactor, header).versions(where.file)
        )
        timeline = next((version for version in versions if self._refuter.recurs(failure, version)), versions[0])
        which = trial.slip or f"scenario {trial.number} of seed {project.config.generate.seed}"
        heading = Diagnostic(
            f"{redactor.mask_text(which)} is a counterexample, shrunk to {counted(len(lines), 'line')}:",
            where,
            details=tuple(f"{line}: {timeline.text_at(head)}" for head, line in enumerate(timeline.line_numbers, 1)),
        )
        unsaved = _save(project, {where.file: header + timeline_text(timeline.observations)}, redactor)
        if (again := self._refuter.failure(timeline)) and failure.is_like(again):
            cause = _explained(project, again, timeline)
            if not unsaved:
                heading = replace(heading, remedy="To make it a fixture:", command=self._command(trial.source, failure))
        else:
            cause = Diagnostic(redactor.mask_text(failure.problem.cause), where, details=failure.problem.details)
            remedy = "Once masked it no longer fails: the failure rests on a secret's own value, or on chance."
            heading = replace(heading, remedy=remedy)
        cause = replace(cause, details=tuple(map(redactor.mask_text, cause.details)))
        self.problems += [cause, heading, *unsaved]
        self.evidence.append(
            {
                "scenario": trial.number,
                "slip": trial.slip and redactor.mask_text(trial.slip),
                "kind": failure.kind,
                "invariant": failure.culprit if failure.kind == "invariant" else None,
                "cause": cause.cause,
                "observations": timeline.observations,
            }
        )

    def _command(self, source: Source, failure: Refutation) -> tuple[str | Location, ...]:
        project, folder = self._project, _home_of(self._project, source)
        named = failure.kind in ("invariant", "policy")
        stem = re.split(r"[:.]", failure.culprit)[-1] if named else f"generated_{failure.kind}"
        paths = (folder / f"{_numbered(stem, number)}.jsonl" for number in count(1))
        free = next(path for path in paths if path not in self._offered and not any(folder.glob(f"{path.stem}.*")))
        self._offered.add(free)
        what = ("--violation", failure.culprit) if named and project.rulebook else ("--failure",)
        return "isplay", "promote", Location(self._file), *what, "-o", Location(project.name_of(free))


def _numbered(stem: str, number: int) -> str:
    return f"{stem}_{number}" if number > 1 else stem


def _home_of(project: Project, source: Source) -> Path:
    """Find the uppermost fixture folder in which the source's conftest files apply."""
    if not project.runs_python:
        return project.fixture_roots[0]
    if (conftest := source.surroundings.conftest) and project.holds_fixtures(conftest):
        return conftest
    return next(root for root in project.fixture_roots if (project.root / source.timeline.name).is_relative_to(root))


def _explained(project: Project, failure: Refutation, timeline: Timeline) -> Diagnostic:
    if failure.kind == "policy":
        broken = broken_policies(Scenario(project, timeline=timeline))
        return next((problem for problem in broken if problem.cause == failure.problem.cause), failure.problem)
    if failure.kind != "invariant" or project.rulebook is None:
        return failure.problem
    history = record_history(open_rules(project), timeline, failure.head)
    return replace(failure.problem, details=tuple(short_violation(history, failure.head, failure.culprit, failure.row)))


def _save(project: Project, files: dict[str, str], redactor: Redactor) -> list[Diagnostic]:
    try:
        save_scratch(project, files, redactor)
    except WriteError as error:
        return list(error.diagnostics)
    return []
