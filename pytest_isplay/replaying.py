"""`isplay.replay`: an agent's replay as a block in an ordinary test."""

import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import Any

from pytest_isplay.agents.divergence import first_divergence
from pytest_isplay.branches.runs import BranchRunner
from pytest_isplay.calls.ids import ReplayId
from pytest_isplay.calls.made import MadeCall
from pytest_isplay.calls.metrics import Metrics
from pytest_isplay.calls.replies import Usage
from pytest_isplay.calls.requirements import Requirement
from pytest_isplay.calls.resolver import Fork, choose_variant
from pytest_isplay.calls.result import Replay
from pytest_isplay.calls.run import project_for
from pytest_isplay.calls.session import Paused
from pytest_isplay.calls.tools import Tools
from pytest_isplay.gate.secrets import Secrets, in_branch
from pytest_isplay.harness import door
from pytest_isplay.model.diagnostics import Diagnostic, IsplayError, Location, UsageError
from pytest_isplay.model.values import Json, JsonObject
from pytest_isplay.project.branch_sidecar import AS_RECORDED, read_branch_sidecar
from pytest_isplay.project.layout import absolute
from pytest_isplay.report.text.terminal import Terminal
from pytest_isplay.sandbox.scope import excuse_background
from pytest_isplay.sandbox.user_code import users_frames

_RECORD_AGAIN = "If the change is intended, record this run again."


def replay(path: str | os.PathLike[str], branch: str | None = None) -> "ReplayBlock":
    """Answer the block's wrapped calls from a timeline, or from one of its branches.

    Leaving the block raises Paused if a call had no answer, even if the agent caught that. Without a branch, any
    other difference from the recording raises it too.
    """
    return ReplayBlock(absolute(path), branch or "")


class _Failed(Paused, AssertionError):  # noqa: N818
    """A pause that has left the block. No framework is left to mistake it, and some test runners die of any other."""


_Failed.__module__, _Failed.__name__, _Failed.__qualname__ = Paused.__module__, "Paused", "Paused"


class ReplayBlock:
    """The `run` of `with isplay.replay(...) as run`."""

    def __init__(self, path: Path, branch: str) -> None:
        self._project = project = project_for(path)
        self._timeline = timeline = project.read_timeline(path)
        wanted, sidecar, chosen = ReplayId(timeline.name), None, AS_RECORDED
        if branch:
            wanted, file = ReplayId.parse(f"{timeline.name}::{branch}"), project.fixture(path).branches
            if file is None:
                remedy = f"Write {path.stem}.branches.json beside it."
                raise UsageError.of("this timeline has no branches", remedy, Location(timeline.name))
            sidecar = read_branch_sidecar(file, project.limits)
            chosen = sidecar.branch(wanted.branch)
        # A fixture goes through the project's world, so that its metrics are those of its own test items.
        has_world = project.has_evaluator and project.holds_fixtures(path.parent)
        runner = BranchRunner(project, timeline, sidecar, alone=None if has_world else Tools(project.config.tools))
        self._branch = runner.open(chosen)
        self._replay = self._branch.begin(wanted)
        self._rerun = self._branch.rerun(self._replay)
        self._block = ExitStack()
        self.inputs: list[JsonObject] = self._rerun.run.inputs
        self.outputs: list[JsonObject] = self._rerun.run.outputs
        self.calls: list[MadeCall] = self._rerun.run.calls

    @property
    def usage(self) -> Usage:
        return self._rerun.run.usage

    def observe(self, kind: str, payload: Any) -> Json:
        """Returns the payload of the next recorded input of this kind, after interventions."""
        __tracebackhide__ = True
        return self._rerun.run.observe(kind, payload)

    def emit(self, kind: str, payload: Any) -> None:
        __tracebackhide__ = True
        self._rerun.run.emit(kind, payload)

    @property
    def metrics(self) -> Metrics:
        return self._ended().metrics

    @property
    def comparability(self) -> str | None:
        """How far the replay can be compared with its recording. None if it paused or failed."""
        return self._ended().comparability

    @property
    def difference(self) -> str:
        """The first divergence in words, or nothing."""
        problem = first_divergence(self._ended(), self._timeline)
        return self._terminal().problem(problem) if problem else ""

    @property
    def requirements(self) -> list[JsonObject]:
        return [requirement.as_json() for requirement in self._ended().requirements]

    def _ended(self) -> Replay:
        if not self._rerun.run.is_over:
            raise UsageError.of("the replay is still running", "Read this after the `with` block.")
        return self._replay

    def __enter__(self) -> "ReplayBlock":
        if self._rerun.run.is_over:
            raise UsageError.of("this replay has ended", "Call `isplay.replay` again.")
        self._block = door.open(self._project, "block", self._rerun.conditions)
        return self

    def __exit__(self, kind: object, raised: BaseException | None, traceback: TracebackType | None) -> None:
        __tracebackhide__ = True
        if raised:
            excuse_background()
        try:
            self._block.close()
        except IsplayError as refused:  # Whatever the block raised most likely follows from it.
            self._replay.errors += refused.diagnostics
            raised = raised if isinstance(raised, KeyboardInterrupt) else None
        has_failed, stop, replay = self._rerun.end(raised), self._rerun.run.stop, self._replay
        if has_failed:
            replay.errors.append(Diagnostic(f"the block raised {type(raised).__name__}"))
        self._trace()
        if has_failed or isinstance(raised, KeyboardInterrupt):
            return
        problems = [*replay.errors, *map(self._problem, replay.requirements)] or ([stop.problem] if stop else [])
        if not (problems or replay.id.branch):
            problems = list(filter(None, [first_divergence(replay, self._timeline, _RECORD_AGAIN)]))
        if problems:
            paused = _Failed(self._terminal().problems(problems))
            raise paused.with_traceback(users_frames(stop.raised) if stop and stop.raised else None) from None

    def _trace(self) -> None:
        replay = self._replay
        try:
            self._branch.finish(replay, self._rerun)
        except Fork as fork:
            replay.errors.append(choose_variant(fork))
        except IsplayError as error:
            replay.errors += error.diagnostics

    def _problem(self, needed: Requirement) -> Diagnostic:
        if not self._project.exists or Path(self._timeline.name).is_absolute():
            remedy = "Record the run again or, to give this call a tool fixture, keep the timeline in a project."
            return replace(needed.problem(), remedy=remedy, command=())
        return needed.with_args_hash().problem()  # The command can't run this test to find the call.

    def _terminal(self) -> Terminal:
        secrets = Secrets(self._project.redactor())
        secrets.note([*self._timeline.observations, *in_branch(self._replay)])
        return Terminal(secrets.redactor, self._project.root)
