"""A promoted incident as a fixture's files: masked, replayed once more, and red."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pytest_isplay.corpus.generate.refuter import Refuter
from pytest_isplay.corpus.promote.drafts import FixtureDraft
from pytest_isplay.corpus.promote.incidents import FactIncident, Incident
from pytest_isplay.corpus.promote.narrowing import Progress, PromotionError, promote, reproduces
from pytest_isplay.corpus.shrinking import excerpt
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.gate.secrets import Secrets
from pytest_isplay.model.diagnostics import Diagnostic, Location, UsageError
from pytest_isplay.project.discovery import SIDECAR_SUFFIXES, is_timeline, project_file_above
from pytest_isplay.project.project import Project
from pytest_isplay.project.query_sidecar import sidecar_text
from pytest_isplay.project.timeline import Timeline, timeline_text
from pytest_isplay.project.writer import write_files
from pytest_isplay.world.script import EXPECT


@dataclass(frozen=True)
class Promoted:
    what: str
    where: Location
    """In the log."""
    origins: list[int]
    secrets: int
    files: tuple[str, ...]
    never: str | None = None
    passed_over: tuple[Diagnostic, ...] = ()


class NewFixture:
    """A fixture that is about to be written.

    Its name is checked at once, before any long replay. `secrets` must hold the log's by then.
    """

    def __init__(self, project: Project, path: Path, secrets: Secrets, header: str = "") -> None:
        self._project, self._secrets, self._header = project, secrets, header
        self._fixture = fixture = project.fixture(path)
        if not is_timeline(path.name) or path.name.startswith("."):
            raise self._unfit("isn't a timeline's name", "End it in .jsonl, and don't start it with a dot.")
        if not project.holds_fixtures(path.parent) or project_file_above(path.parent) != project.file:
            folders = " or ".join(f"{folder}/" for folder in project.config.fixtures) or "a folder under `fixtures`"
            raise self._unfit("isn't in a fixture folder, so no test would run it", f"Put it in {folders}.")
        below = [path.parent.relative_to(root) for root in project.fixture_roots if path.is_relative_to(root)]
        if all(any(part.startswith(".") for part in folder.parts) for folder in below):
            raise self._unfit("is in a hidden folder, so no test would run it", "Choose one with no leading dot.")
        taken = [*fixture.folder.timelines.get(fixture.stem, ()), *([path.name] if os.path.lexists(path) else [])]
        taken += filter(None, (fixture.folder.sidecar(fixture.stem, suffix) for suffix in SIDECAR_SUFFIXES))
        if taken:
            where = Location(fixture.beside(taken[0]).name)
            raise UsageError.of("exists already", "Move it away, or choose another name.", where)

    def _unfit(self, cause: str, remedy: str) -> UsageError:
        return UsageError.of(cause, remedy, Location(self._fixture.name))

    def from_incident(self, log: Timeline, incident: Incident, progress: Progress) -> Promoted:
        promotion = promote(self._project, log, incident, progress)
        lines, incident, never = promotion.timeline, promotion.incident, None
        draft = self._draft(lines)
        if isinstance(incident, FactIncident):
            incident = FactIncident(draft.pattern(incident.pattern))
            never = str(incident)
        timeline = self._proven(draft, lines, lambda version: reproduces(self._project, version, incident))
        files = self._write(timeline, never)
        return Promoted(
            str(promotion.first), promotion.where, lines.line_numbers, draft.secrets, files, never, promotion.errors
        )

    def from_failure(self, log: Timeline, progress: Progress) -> Promoted:
        refuter = Refuter(self._project, real_input=True)
        if (failure := refuter.failure(log)) is None:
            cause = "it breaks no invariant, raises no evaluation error, and no shadow disagrees about it"
            raise PromotionError.of(cause, "Try --fact or --violation.", Location(log.name))
        lines = excerpt(log, refuter.shrunk(failure, log, progress))
        draft = self._draft(lines)
        timeline = self._proven(draft, lines, lambda version: refuter.recurs(failure, version))
        if failure.kind == "status":  # A 500 with no exception fails no replay by itself.
            timeline.observations[-1][EXPECT] = {"status": 400}
            self._header += "# The last line was answered with 500. Put the right status in its `$expect`.\n"
        files = self._write(timeline, None)
        where = failure.problem.where or Location(log.name)
        return Promoted(failure.problem.cause, where, lines.line_numbers, draft.secrets, files)

    def _draft(self, lines: Timeline) -> FixtureDraft:
        redactor = Scenario(self._project, timeline=lines, secrets=self._secrets).explore()
        return FixtureDraft(self._project, lines.observations, lines.line_numbers, redactor)

    def _proven(self, draft: FixtureDraft, lines: Timeline, gives_it: Callable[[Timeline], bool]) -> Timeline:
        for version in filter(gives_it, draft.versions(self._fixture.name)):
            return version
        cause = f"lines {', '.join(map(str, lines.line_numbers))} give the incident, but not once they are masked"
        remedy = (
            "Nothing was written. If the fact names a secret, put `_` there. "
            "If the rules look inside one, replace it with a harmless value that they treat alike."
        )
        raise PromotionError.of(cause, remedy, Location(lines.name))

    def _write(self, timeline: Timeline, never: str | None) -> tuple[str, ...]:
        fixture, project = self._fixture, self._project
        files = {fixture.path: self._header + timeline_text(timeline.observations)}
        if never:
            check = {"name": "the incident never happens", "never": never}
            files[fixture.beside(f"{fixture.stem}.queries.json").path] = sidecar_text({"checks": [check]})
        write_files(files, project.root, self._secrets.redactor, overwrite=False)
        return tuple(map(project.name_of, files))
