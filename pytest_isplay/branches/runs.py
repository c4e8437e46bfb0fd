"""Running a timeline's branches: each trial and each variant of one is a replay."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from msgspec import structs

from pytest_isplay.agents.rerun import Rerun, is_agents
from pytest_isplay.branches.splice import AgentSplice, Splice, actions_of
from pytest_isplay.calls.events import Line, Trace, recorded_trace
from pytest_isplay.calls.ids import ReplayId
from pytest_isplay.calls.interventions import BranchScript
from pytest_isplay.calls.metrics import DECIMALS
from pytest_isplay.calls.requirements import Requirement
from pytest_isplay.calls.resolver import Fork, Resolver
from pytest_isplay.calls.result import Replay
from pytest_isplay.calls.tool_fixtures import load_tool_fixtures
from pytest_isplay.calls.tools import Tools
from pytest_isplay.harness.loop import replay as replay_timeline
from pytest_isplay.harness.worlds import open_world
from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import Diagnostic, InputError, IsplayError, LoadError, Location
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.branch_sidecar import AS_RECORDED, Branch, BranchSidecar
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.project.tool_fixture_files import ToolFixtureFile
from pytest_isplay.world.base import Step, World

Loader = Callable[[Project], list[ToolFixtureFile]]
_MOST_VARIANTS = 64


@dataclass(frozen=True)
class Base:
    trace: Trace
    snapshot: JsonObject


@dataclass
class BranchRun:
    """Every replay of one branch."""

    runner: "BranchRunner"
    branch: Branch
    project: Project
    """With the branch's rules, if it swaps them."""
    script: BranchScript | None
    """None if the interventions can't be applied."""
    replays: list[Replay]
    fixtures: list[ToolFixtureFile] = field(default_factory=list)
    """All of the project's."""

    @property
    def unused(self) -> list[ToolFixtureFile]:
        """Tool fixtures for this branch that answered nothing. A mistyped variant would otherwise just vanish."""
        if any(replay.status != "ok" for replay in self.replays):
            return []
        own, used = self.replays[0].id, {fixture for replay in self.replays for fixture in replay.fixtures}
        ids = {fixture: ReplayId.parse(fixture.content.replay_id or "") for fixture in self.fixtures}
        return [
            f for f, id_ in ids.items() if (id_.timeline, id_.branch) == (own.timeline, own.branch) and f not in used
        ]

    @property
    def where(self) -> Location:
        return self.runner.where(self.branch)

    def begin(self, wanted: ReplayId) -> Replay:
        """A replay with nothing in it yet."""
        assert self.script is not None
        base = self.runner.base.trace
        tools = self.runner.alone or Tools(
            self.project.config.tools, [self.runner.project.rulebook, self.project.rulebook]
        )
        edited = frozenset(self.script.changed)
        return Replay(wanted, self.branch, base, Trace(tools, base.kind_field), edited_heads=edited)

    def rerun(self, replay: Replay) -> Rerun:
        assert self.script is not None
        return Rerun(self.runner.project, replay, self.script, self.fixtures)

    def finish(self, replay: Replay, rerun: Rerun | None) -> None:
        """Put the script through a world or, after a rerun, what the agent made of it."""
        assert self.script is not None
        if rerun and self.runner.alone:
            for line in rerun.lines():
                replay.trace.add(line)
            return
        resolver = Resolver(replay.base, self.script, self.fixtures, self.project.name, replay.id, replay.trace.tools)
        with open_world(self.project, self.runner.timeline) as world:
            if rerun:
                AgentSplice(replay, rerun, resolver, world).run()
            else:
                Splice(replay, self.script, resolver, world).run()

    def actions(self) -> JsonObject:
        """What the agent did in the first trial, by variant. Raises if it didn't get to the end."""
        first = [replay for replay in self.replays if replay.id.trial == 1]
        if problems := self.problems(first):
            raise InputError(*problems)
        return {"#".join(("agent", *replay.id.variants)): actions_of(replay) for replay in first}

    def problems(self, replays: list[Replay]) -> list[Diagnostic]:
        """Why these are incomplete: they failed, are paused, or miss the branch's `expect`."""
        found = [error for replay in replays for error in replay.errors]
        found += (requirement.problem(self.where) for requirement in self._distinct_requirements(replays))
        found += (missed for replay in replays if replay.status == "ok" for missed in self._missed(replay))
        return list(dict.fromkeys(found))

    def _distinct_requirements(self, replays: list[Replay]) -> Iterator[Requirement]:
        """Yield the replays' requirements, each once however many trials need it.

        A command that could mean two calls says which.
        """
        calls = {needed.call.key for replay in self.replays for needed in replay.requirements}
        tools, seen = Counter(tool for tool, _ in calls), set()
        for needed in (needed for replay in replays for needed in replay.requirements):
            if (identity := (needed.replay.variants, needed.call.key)) not in seen:
                seen.add(identity)
                yield needed.with_args_hash() if tools[needed.call.tool] > 1 else needed

    def _missed(self, replay: Replay) -> Iterator[Diagnostic]:
        actual = {"comparability": replay.comparability, **vars(replay.metrics)}
        missed = [
            f"{name}: expected {show(wanted)}, got {show(actual[name])}"
            for name, wanted in structs.asdict(self.branch.expect).items()
            if wanted is not None and actual[name] != (round(wanted, DECIMALS) if type(wanted) is float else wanted)
        ]
        if missed and self.runner.sidecar:
            where = self.runner.sidecar.document.locate(one_line(self.branch.name), '"expect"')
            remedy = "If the change is intended, edit `expect`: bless never does. To see what happened:"
            command = ("isplay", "replay", "diff", Location(str(replay.id)))
            yield Diagnostic(f"`{replay.id}` misses its `expect`", where, "", tuple(missed), remedy, command)


class BranchRunner:
    """One timeline and its sidecar. The base is replayed once for all of its branches."""

    def __init__(
        self, project: Project, timeline: Timeline, sidecar: BranchSidecar | None = None, *, alone: Tools | None = None
    ) -> None:
        """Set up a runner for a timeline. `alone` is for replaying an agent with no world, and gives its tools."""
        self.project, self.timeline, self.sidecar, self.alone = project, timeline, sidecar, alone

    def where(self, branch: Branch, intervention: int | None = None) -> Location:
        return self.sidecar.where(branch, intervention) if self.sidecar else self.timeline.where(0)

    @cached_property
    def base(self) -> Base:
        project, observations = self.project, self.timeline.observations
        if self.alone:
            return Base(recorded_trace(observations, self.alone, project.kind_field), {})
        trace = Trace(Tools(project.config.tools, [project.rulebook]), project.kind_field)

        def add(_: World, step: Step | None) -> None:
            if step:
                trace.add(Line(observations[step.head - 1], step.head), step.effects, step.accepted)

        return Base(trace, replay_timeline(open_world(project, self.timeline), self.timeline, [add]))

    def open(self, branch: Branch, load: Loader = load_tool_fixtures) -> BranchRun:
        """Set up a branch's run, with no replays yet. Raises if the branch can't be set up."""
        script = BranchScript(self.timeline, self.project.kind_field, branch, self.sidecar)
        return BranchRun(self, branch, self._with_rules(script), script, [], load(self.project))

    def run(self, branch: Branch, load: Loader = load_tool_fixtures) -> BranchRun:
        """Replay every trial and variant of a branch.

        Raises only if the base fails. Whatever else goes wrong is a replay whose status is `error`.
        """
        first, base = ReplayId(self.timeline.name, branch.name), self.base.trace
        try:
            run = self.open(branch, load)
        except IsplayError as error:
            failure = Replay(first, branch, base, Trace(base.tools, base.kind_field), errors=list(error.diagnostics))
            return BranchRun(self, branch, self.project, None, [failure])
        for trial in range(1, branch.trials + 1):
            run.replays += self._variants(run, replace(first, trial=trial))
        for replay in run.replays if branch.interventions else ():
            replay.confounded = replay.recomputed and replay.status == "ok" and not self.agent_repeats_base
        return run

    @cached_property
    def agent_repeats_base(self) -> bool:
        return self.run(AS_RECORDED, lambda _: []).replays[0].comparability == "exact"

    def _variants(self, run: BranchRun, trial: ReplayId) -> Iterator[Replay]:
        waiting, count = [trial], 1
        while waiting:
            replay = run.begin(waiting.pop(0))
            try:
                if rerun := run.rerun(replay) if is_agents(self.project, self.timeline) else None:
                    rerun.drive()
                run.finish(replay, rerun)
            except Fork as fork:
                if (count := count + len(fork.variants) - 1) <= _MOST_VARIANTS:
                    waiting[:0] = map(replay.id.fork, fork.variants)
                    continue
                cause = f"the variants of `{trial}` combine into more than {_MOST_VARIANTS} replays"
                remedy = "Use the same variant names for different calls: equal names go together."
                replay.errors.append(Diagnostic(cause, run.where, remedy=remedy))
                waiting.clear()
            except IsplayError as error:
                replay.errors += error.at(run.where).diagnostics
            yield replay

    def _with_rules(self, script: BranchScript) -> Project:
        swaps = [index for index, applied in enumerate(script.applied) if applied.action == "rules"]
        if self.alone or not swaps:
            return self.project
        where, files = self.where(script.branch, swaps[0]), []
        if self.project.config.evaluator:
            cause = "`rules` swaps rule files, but this project has its own evaluator"
            raise InputError.of(cause, "Remove that intervention.", where)
        for pattern in (pattern for index in swaps for pattern in script.applied[index].intervention.rules or ()):
            try:
                files += self.project.rule_files([pattern])
            except LoadError as error:  # It would point into the project file.
                raise LoadError(*(replace(problem, where=where, excerpt="") for problem in error.diagnostics)) from None
        return self.project.with_rules(files)
