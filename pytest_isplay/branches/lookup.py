"""From a replay id, as a user types it, to its replays."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_isplay.branches.bench import Bench, BranchRun
from pytest_isplay.calls.ids import ReplayId
from pytest_isplay.calls.result import Replay
from pytest_isplay.model.diagnostics import Diagnostic, Location, UsageError, nearest
from pytest_isplay.project.branch_sidecar import read_branch_sidecar
from pytest_isplay.project.discovery import is_timeline
from pytest_isplay.project.fixtures import Fixture
from pytest_isplay.project.project import Project, absolute


@dataclass(frozen=True)
class Selection:
    """An id with no `#` stands for the whole branch, and one with `#` for that replay and any variants of it."""

    wanted: ReplayId
    run: BranchRun

    @property
    def replays(self) -> list[Replay]:
        if self.run.script is None or (self.wanted.trial == 1 and not self.wanted.variants):
            return self.run.replays
        return [replay for replay in self.run.replays if replay.id.descends_from(self.wanted)]

    @property
    def problems(self) -> list[Diagnostic]:
        return self.run.problems(self.replays)

    def again(self) -> "Selection":
        """With the tool fixtures as they are now."""
        return replace(self, run=self.run.bench.run(self.run.branch))


def find_fixture(project: Project, wanted: ReplayId) -> Fixture:
    """The timeline's path may start at the working folder, or at the project's."""
    for path in (absolute(wanted.timeline), absolute(project.root / wanted.timeline)):
        if is_timeline(path.name) and project.holds_fixtures(path.parent) and os.path.isfile(path):  # noqa: PTH113
            return project.fixture(path)
    names = [fixture.name for fixture in project.fixtures() if fixture.branches]
    remedy = f"A replay id is TIMELINE::BRANCH. {nearest(Path(wanted.timeline).as_posix(), names)}"
    raise UsageError(Diagnostic(f"`{wanted.timeline}` isn't a timeline in a fixture folder", remedy=remedy.strip()))


def select(project: Project, fixture: Fixture, wanted: ReplayId) -> Selection:
    if fixture.branches is None:
        remedy = (
            f'Write {fixture.stem}.branches.json beside it: {{"branches": [{{"name": ..., "interventions": [...]}}]}}.'
        )
        raise UsageError(Diagnostic("this timeline has no branches", Location(fixture.name), remedy=remedy))
    sidecar = read_branch_sidecar(fixture.branches, project.limits)
    if not wanted.branch:
        ids = tuple(f"{wanted.timeline}::{branch.name}" for branch in sidecar.branches)
        raise UsageError(Diagnostic("a replay id names a branch too", details=ids, remedy="Give one of these."))
    branch = sidecar.branch(wanted.branch)
    project.load()
    bench = Bench(project, project.read_timeline(fixture.path, fixture.name), sidecar)
    selection = Selection(replace(wanted, timeline=fixture.name), bench.run(branch))
    if not selection.replays:
        ids = tuple(wanted.timeline + replay.id.suffix for replay in selection.run.replays)
        raise UsageError(Diagnostic(f"the branch has no replay `{wanted}`", details=ids, remedy="Give one of these."))
    return selection
