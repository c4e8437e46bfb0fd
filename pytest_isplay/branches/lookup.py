"""From a replay id, as a user types it, to its replays."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_isplay.branches.runs import BranchRun, BranchRunner
from pytest_isplay.calls.ids import ReplayId
from pytest_isplay.calls.result import Replay
from pytest_isplay.calls.tools import Tools
from pytest_isplay.model.diagnostics import Diagnostic, Location, UsageError, nearest
from pytest_isplay.project.branch_sidecar import AS_RECORDED, read_branch_sidecar
from pytest_isplay.project.discovery import is_timeline
from pytest_isplay.project.fixtures import Fixture
from pytest_isplay.project.layout import absolute
from pytest_isplay.project.project import Project


@dataclass(frozen=True)
class Selection:
    """The replays that an id selects.

    An id with no `#` stands for the whole branch, and one with `#` for that replay and any variants of it.
    """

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
        """Run the branch again, with the tool fixtures as they are now."""
        return replace(self, run=self.run.runner.run(self.run.branch))


def find_fixture(project: Project, wanted: ReplayId, for_a_test: bool = False) -> Fixture:
    """Find the fixture that a replay id names.

    The timeline's path may start at the working folder, or at the project's. An ordinary test may replay any timeline
    in the project, with an agent of its own.
    """
    for path in (absolute(wanted.timeline), absolute(project.root / wanted.timeline)):
        is_ours = path.is_relative_to(project.root) if for_a_test else project.holds_fixtures(path.parent)
        if is_timeline(path.name) and is_ours and os.path.isfile(path):  # noqa: PTH113
            return project.fixture(path)
    names = [fixture.name for fixture in project.fixtures() if fixture.branches]
    remedy = f"A replay id is TIMELINE::BRANCH. {nearest(Path(wanted.timeline).as_posix(), names)}"
    raise UsageError.of(f"`{wanted.timeline}` isn't a timeline in a fixture folder", remedy.strip())


def select(project: Project, fixture: Fixture, wanted: ReplayId, for_a_test: bool = False) -> Selection:
    if not wanted.branch and (project.config.agent or for_a_test):
        project.check_config()
        runner = BranchRunner(project, project.read_timeline(fixture.path, fixture.name))
        if for_a_test and project.runs_python and not project.config.agent:  # Its own replay may be what is paused.
            runner.alone = Tools(project.config.tools)
        return Selection(ReplayId(fixture.name), runner.run(AS_RECORDED))
    if fixture.branches is None:
        remedy = (
            f'Write {fixture.stem}.branches.json beside it: {{"branches": [{{"name": ..., "interventions": [...]}}]}}.'
        )
        raise UsageError.of("this timeline has no branches", remedy, Location(fixture.name))
    sidecar = read_branch_sidecar(fixture.branches, project.limits)
    if not wanted.branch:
        ids = tuple(f"{wanted.timeline}::{branch.name}" for branch in sidecar.branches)
        raise UsageError(Diagnostic("a replay id names a branch too", details=ids, remedy="Give one of these."))
    branch = sidecar.branch(wanted.branch)
    project.load()
    runner = BranchRunner(project, project.read_timeline(fixture.path, fixture.name), sidecar)
    selection = Selection(replace(wanted, timeline=fixture.name), runner.run(branch))
    if not selection.replays:
        ids = tuple(wanted.timeline + replay.id.suffix for replay in selection.run.replays)
        raise UsageError(Diagnostic(f"the branch has no replay `{wanted}`", details=ids, remedy="Give one of these."))
    return selection
