"""Replaying a branch through a world: the script's lines, with the results of the calls that it really makes."""

from collections import deque
from dataclasses import replace

from msgspec import structs

from pytest_isplay.agents.rerun import Rerun
from pytest_isplay.branches.queries import FreshAnswers
from pytest_isplay.calls.events import CALL, Exchange, Line, recorded_trace
from pytest_isplay.calls.interventions import BranchScript
from pytest_isplay.calls.resolver import Resolver, Unanswered
from pytest_isplay.calls.result import Replay, step_limit
from pytest_isplay.calls.run import is_output
from pytest_isplay.calls.tools import Call
from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import Diagnostic, IsplayError, Location
from pytest_isplay.model.values import JsonObject
from pytest_isplay.world.base import Step, World, kind_of

_MEND_THE_AGENT = "Mend the agent (its prompt, its tools or its code), so that it copes with this branch."
_MEND_THE_RULES = "Mend the rules or, if bad input may trip it, make it a guard."
_MOST_BROKEN = 3


class _Stop(Exception):  # noqa: N818 - an outcome, not an error
    pass


class Splice:
    """Fills in a Replay. It raises Fork, and an IsplayError if the world or a tool fixture fails."""

    def __init__(self, replay: Replay, script: BranchScript, resolver: Resolver, world: World) -> None:
        self._replay, self._script, self._resolver, self._world = replay, script, resolver, world
        world._expect(script.base.rejections)
        world._follow(structs.replace(script.base.precedent, is_branch=True))
        world._foresee(script.base.observations)
        self._answers = FreshAnswers(script)
        self._owners = {head: exchange for exchange in replay.base.exchanges for head in _following(exchange)}
        self._claims: dict[Exchange, Call] = {}
        self._passed = 0
        """The last head of the base whose place has come."""
        self._steps_left = step_limit(replay.branch, replay.base)
        invariants = world.rulebook.package.of_kind("invariant") if hasattr(world, "rulebook") else ()
        self._invariants = {rule.name for rule in invariants}

    def run(self) -> None:
        try:
            self._feed_all()
        except Unanswered as stop:
            self._replay.requirements.append(stop.requirement)
        except _Stop:
            pass
        self._replay.snapshot = self._world.snapshot()

    def _feed_all(self) -> None:
        script = self._script
        for head in range(1, len(script.base.observations) + 1):
            for inserted in script.inserted.get(head, ()):
                self._feed(inserted, compared=True)
            self._answers.ask(self._world, head - 1)
            self._passed = head
            if line := self._line_at(head):
                self._feed(line, compared=head > script.branch.checkpoint)

    def _line_at(self, head: int) -> Line | None:
        owner = self._owners.get(head)
        if owner is None or (head == owner.echo and head in self._script.changed):
            line = self._script.line(head)
            return line and self._answers.refreshed(head, line)
        if owner in self._claims:
            return self._resolver.recorded(head, owner, self._claims[owner])
        if owner.made_by is None or head <= self._script.branch.checkpoint:
            self._resolver.pool.spent.add(owner)
            return self._resolver.recorded(head, owner, owner.call)
        return None

    def _feed(self, first: Line, compared: bool) -> None:
        """A line, and then the results that are due at once."""
        waiting, replay = deque([first]), self._replay
        while waiting:
            if compared and self._steps_left <= 0:
                replay.out_of_steps = True
                raise _Stop
            step = self._advance(line := waiting.popleft())
            self._steps_left -= compared * (1 + len(step.effects))
            for call in replay.trace.add(line, step.effects, not step.violations):
                try:
                    waiting += self._results_due(call, compared)
                except Unanswered as stop:  # One observation may open several calls: say what each needs.
                    replay.requirements.append(stop.requirement)
            if replay.requirements:
                raise _Stop

    def _results_due(self, call: Call, compared: bool) -> list[Line]:
        exchange = self._resolver.pool.claim(call)
        if exchange is None:
            return [self._resolver.stand_in(call)] if compared else []
        self._claims[exchange] = call
        overdue = (head for head in _following(exchange) if head <= self._passed)
        fed = self._script.changed.keys() & {exchange.echo}
        return [line for head in overdue if head not in fed and (line := self._resolver.recorded(head, exchange, call))]

    def _advance(self, line: Line) -> Step:
        try:
            step = self._world.append(line.observation)
        except IsplayError as error:
            raise type(error)(*(self._placed(problem, line) for problem in error.diagnostics)) from error.__cause__
        for violation in step.violations:
            if violation.name in self._invariants and len(self._replay.errors) < _MOST_BROKEN:
                cause = f"this breaks the invariant `{violation.name}`, with {show(violation.row)}"
                remedy = _MEND_THE_AGENT if self._replay.recomputed else _MEND_THE_RULES
                self._replay.errors.append(self._placed(Diagnostic(cause, remedy=remedy), line))
        return step

    def _placed(self, problem: Diagnostic, line: Line) -> Diagnostic:
        base = self._script.base
        where = Location(line.fixture.file.name) if line.fixture else base.where(line.base_head or self._passed + 1)
        made = f", after `{'` and `'.join(line.interventions)}`" if line.interventions else ""
        context = f"in `{self._replay.id}`{made}: {show(line.observation)}"
        return replace(problem, where=problem.where or where, details=(*problem.details, context))


def _following(exchange: Exchange) -> list[int]:
    """The base's heads that arrive only if the branch makes this call."""
    return exchange.results if exchange.echo is None else sorted([exchange.echo, *exchange.results])


class AgentSplice(Splice):
    """The agent has had its answers. What is left to answer are the effects that it doesn't make itself."""

    def __init__(self, replay: Replay, rerun: Rerun, resolver: Resolver, world: World) -> None:
        super().__init__(replay, rerun.parts.script, resolver, world)
        self._lines = rerun.lines()
        own = (line.observation for line in self._lines if not line.interventions)
        calls = recorded_trace(own, replay.trace.tools, replay.trace.kind_field).calls()
        self._made = {exchange.call.key for exchange in calls} | {d.call.key for d in rerun.run.actions if d.call}
        self._own_heads = {*rerun.parts.actions, *(head for action in rerun.run.actions for head in action.heads)}

    def run(self) -> None:
        # The agent's requirement comes at the end of its lines, and must not stop them sooner.
        needed, self._replay.requirements = self._replay.requirements, []
        try:
            super().run()
        finally:
            self._replay.requirements += needed

    def _feed_all(self) -> None:
        for line in self._lines:
            head = line.base_head
            if head and head > self._passed:
                for passed in range(self._passed, head):
                    self._answers.ask(self._world, passed)
                self._passed = head
            compared = not head or head > self._script.branch.checkpoint
            if fresh := self._line_at(head) if head and compared and head not in self._own_heads else line:
                self._feed(fresh, compared)

    def _results_due(self, call: Call, compared: bool) -> list[Line]:
        if call.key in self._made:
            return []
        recorded = self._resolver.pool.peek(call)
        if recorded and (recorded.made_by == CALL or recorded.echo):
            return []  # It was the agent's to make, and stays open now that the agent doesn't.
        return super()._results_due(call, compared)


def actions_of(replay: Replay) -> list[JsonObject]:
    """The agent's calls and outputs, without ids or ignored arguments."""
    trace, actions = replay.trace, []
    for head, seen in enumerate(trace.observations, 1):
        if kind_of(seen, trace.kind_field) == CALL and (call := trace.tools.call_in(trace.payload(head))):
            actions.append({"call": call.tool, "args": trace.tools.identifying(call.tool, call.args)})
        elif is_output(seen, trace.kind_field):
            actions.append({"emit": kind_of(seen, trace.kind_field), "payload": trace.payload(head)})
    return actions
