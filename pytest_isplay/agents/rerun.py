"""One replay of an agent: it runs against a Playback, and what it did becomes a timeline."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace

from pytest_isplay.agents.ordering import arranged
from pytest_isplay.agents.parts import Parts
from pytest_isplay.agents.playback import Playback
from pytest_isplay.calls.capture import Capture, is_action
from pytest_isplay.calls.events import Line, recorded_trace
from pytest_isplay.calls.http.masking import masked_line
from pytest_isplay.calls.interventions import BranchScript
from pytest_isplay.calls.resolver import Resolver
from pytest_isplay.calls.result import Replay
from pytest_isplay.calls.run import Run
from pytest_isplay.calls.session import Paused
from pytest_isplay.harness import door
from pytest_isplay.harness.conditions import FixtureValues, conditions_for
from pytest_isplay.model.diagnostics import Location
from pytest_isplay.model.values import follow
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.project.tool_fixture_files import ToolFixtureFile
from pytest_isplay.redact.numbering import NumberedMasker
from pytest_isplay.sandbox.scope import excuse_background
from pytest_isplay.sandbox.user_code import USER_FAILURES, user_failure
from pytest_isplay.world.awaiting import Awaiter


class Rerun:
    """Fills in a Replay, all but its trace: the caller makes that from `lines`, with or without a world."""

    def __init__(
        self, project: Project, replay: Replay, script: BranchScript, fixtures: Sequence[ToolFixtureFile]
    ) -> None:
        self._project, self._replay = project, replay
        base = replay.base
        if base.tools is not replay.trace.tools:  # Then a world has made it, and it holds effects.
            base = recorded_trace(script.base.observations, replay.trace.tools, script.kind_field)
        self.parts = Parts(base, script)
        self.capture = Capture.of(script.base, project.config)
        resolver = Resolver(base, script, fixtures, project.name, replay.id)
        self.run = Playback(self.parts, resolver, project.config, self.capture)
        self.conditions = conditions_for(project, self.run, self.capture.clock if self.capture.at else None)
        replay.recomputed = True

    def drive(self) -> None:
        """Call the project's `agent`. Raises Fork, and a LoadError."""
        project, reference = self._project, self._project.config.agent or ""
        try:
            handle = door.imported(project, self.conditions, reference, "agent")
            with door.open(project, "agent", self.conditions) as opened:
                raised = call_agent(handle, self.run, opened.fixtures)
        except Paused as paused:
            raised = paused
        if self.end(raised) and raised:
            remedy = "Mend the agent or, if it was given what can't happen, the intervention or the tool fixture."
            failure = user_failure(f"`{reference}`", raised)
            self._replay.errors.append(replace(failure, where=Location(self._replay.id.timeline), remedy=remedy))
        if self.run.stop and self.run.stop.fork:
            raise self.run.stop.fork

    def end(self, raised: BaseException | None) -> bool:
        """Takes what the agent raised. Returns whether that is a failure of its own."""
        failed, stop = self.run.end(raised), self.run.stop
        if stop:
            self._replay.requirements += filter(None, [stop.requirement])
            self._replay.errors += stop.errors
            self._replay.out_of_steps = stop.out_of_steps
        return failed

    def lines(self) -> list[Line]:
        """What is new in them is masked, as a recording of it would be."""
        stopped = bool(self.run.stop or self._replay.errors)
        masker = NumberedMasker(self._project.redactor(), self.parts.script.base.whole_text)
        lines = arranged(self.run.actions, self.parts, stopped=stopped, keep_orphans=self._project.has_evaluator)
        new = {at: line for at, line in enumerate(lines) if not (line.base_head or line.interventions)}
        for line in new.values():
            masker.learn(line.observation)
        for at, line in new.items():
            effect = self.parts.base.tools.effect_class(str(follow(line.observation, ("payload", "tool"))))
            lines[at] = replace(line, observation=masked_line(line.observation, masker, of_model=effect == "model"))
        return lines


def call_agent(handle: Callable[..., object], run: Run, fixtures: FixtureValues) -> BaseException | None:
    """Call the agent behind an open door, and return what the agent raised, unless that is a Paused."""
    try:
        with closing(Awaiter(fixtures.loop)) as awaiter:
            awaiter.result(handle(run, **fixtures.arguments))
    except (*USER_FAILURES, BaseExceptionGroup) as error:
        excuse_background()
        return error
    return None


def is_agents(project: Project, timeline: Timeline) -> bool:
    """Whether the project's agent drives it. Beside rules, a timeline may have nothing to do with the agent."""
    acts = (is_action(seen, project.kind_field) for seen in timeline.observations)
    return bool(project.config.agent) and (not project.has_evaluator or any(acts))
