"""`isplay.replay`: an agent's replay as a block in an ordinary test."""

import os
from dataclasses import replace
from pathlib import Path
from types import TracebackType
from typing import Any

from pytest_isplay.agents.context import Opened, Paused
from pytest_isplay.agents.divergence import first_divergence
from pytest_isplay.agents.replaying import Rerun
from pytest_isplay.agents.run import project_for
from pytest_isplay.calls.events import Trace, recorded_trace
from pytest_isplay.calls.ids import ReplayId
from pytest_isplay.calls.interventions import Script
from pytest_isplay.calls.metrics import Metrics
from pytest_isplay.calls.requirements import Requirement
from pytest_isplay.calls.result import Replay
from pytest_isplay.calls.tool_fixtures import load_tool_fixtures
from pytest_isplay.calls.tools import Tools
from pytest_isplay.model.diagnostics import Diagnostic, Location, UsageError
from pytest_isplay.model.values import Json, JsonObject
from pytest_isplay.project.branch_sidecar import Branch, read_branch_sidecar
from pytest_isplay.project.project import Project, absolute
from pytest_isplay.report.terminal import Terminal


def replay(path: str | os.PathLike[str], branch: str | None = None) -> "ReplayBlock":
    """Answer the block's wrapped calls from a timeline, or from one of its branches. No wrapped body runs.

    Leaving the block raises Paused if a call had no answer, even if the agent caught that.
    """
    return ReplayBlock(absolute(path), branch or "")


class _NoProject(Project):
    """The defaults, for a timeline that lies in no project."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / "isplay.toml")
        self._error, self.own_rule_files = None, []


class ReplayBlock:
    """The `run` of `with isplay.replay(...) as run`."""

    def __init__(self, path: Path, branch: str) -> None:
        self._project = project = project_for(path) or _NoProject(path.parent)
        self._timeline = timeline = project.read_timeline(path)
        wanted, sidecar, chosen = ReplayId(timeline.name), None, Branch(name="")
        if branch:
            wanted, file = ReplayId.parse(f"{timeline.name}::{branch}"), project.fixture(path).branches
            if file is None:
                remedy = f"Write {path.stem}.branches.json beside it."
                raise UsageError(Diagnostic("this timeline has no branches", Location(timeline.name), remedy=remedy))
            sidecar = read_branch_sidecar(file, project.limits)
            chosen = sidecar.branch(wanted.branch)
        tools = Tools(project.config.tools)
        base = recorded_trace(timeline.observations, tools, project.kind_field)
        self._replay = Replay(wanted, chosen, base, Trace(tools, project.kind_field))
        script = Script(timeline, project.kind_field, chosen, sidecar)
        self._rerun = Rerun(project, self._replay, script, load_tool_fixtures(project))
        self._block = Opened(self._rerun.run)
        self.inputs: list[JsonObject] = self._rerun.run.inputs
        self.outputs: list[JsonObject] = self._rerun.run.outputs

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
        """None if the replay paused or failed."""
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
            raise UsageError(Diagnostic("the replay is still running", remedy="Read this after the `with` block."))
        return self._replay

    def __enter__(self) -> "ReplayBlock":
        if self._rerun.run.is_over:
            raise UsageError(Diagnostic("this replay has ended", remedy="Call `isplay.replay` again."))
        self._block.__enter__()
        return self

    def __exit__(self, kind: object, raised: BaseException | None, traceback: TracebackType | None) -> None:
        __tracebackhide__ = True
        self._block.__exit__()
        if self._rerun.end(raised):
            self._replay.errors.append(Diagnostic(f"the block raised {type(raised).__name__}"))
        for line in self._rerun.lines():
            self._replay.trace.add(line)
        if (stop := self._rerun.run.stop) and not isinstance(raised, KeyboardInterrupt):
            problem = self._problem(stop.requirement) if stop.requirement else stop.problem
            paused = Paused(self._terminal().problem(problem))
            raise paused.with_traceback(stop.raised.__traceback__ if stop.raised else None) from None

    def _problem(self, needed: Requirement) -> Diagnostic:
        if isinstance(self._project, _NoProject) or Path(self._timeline.name).is_absolute():
            remedy = "Record the run again or, to give this call a tool fixture, keep the timeline in a project."
            return replace(needed.problem(), remedy=remedy, command=())
        # The command can't run this test to find the call, so it is told.
        told = (*needed.options, "--args-hash", needed.call.args_hash) if needed.options else ()
        return replace(needed, options=told).problem()

    def _terminal(self) -> Terminal:
        redactor = self._project.redactor()
        for trace in (self._replay.base, self._replay.trace):
            for observation in trace.observations:
                redactor.learn(observation)
        return Terminal(redactor, self._project.root)
