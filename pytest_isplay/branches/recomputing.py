"""Putting the timeline that an agent recomputed through a world."""

from pytest_isplay.agents.rerun import Rerun
from pytest_isplay.agents.run import is_output
from pytest_isplay.branches.splice import Splice
from pytest_isplay.calls.events import CALL, Line, recorded_trace
from pytest_isplay.calls.resolver import Resolver
from pytest_isplay.calls.result import Replay
from pytest_isplay.calls.tools import Call
from pytest_isplay.model.values import JsonObject
from pytest_isplay.world.base import World, kind_of


class AgentSplice(Splice):
    """The agent has had its answers. What is left to answer are the effects that it doesn't make itself."""

    def __init__(self, replay: Replay, rerun: Rerun, resolver: Resolver, world: World) -> None:
        super().__init__(replay, rerun.parts.script, resolver, world)
        self._lines = rerun.lines()
        own = (line.observation for line in self._lines if not line.interventions)
        calls = recorded_trace(own, replay.trace.tools, replay.trace.kind_field).calls()
        self._made = {exchange.call.key for exchange in calls} | {d.call.key for d in rerun.run.deeds if d.call}
        self._own_heads = {*rerun.parts.deeds, *(head for deed in rerun.run.deeds for head in deed.heads)}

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


def deeds_of(replay: Replay) -> list[JsonObject]:
    """The agent's calls and outputs, without ids or ignored arguments."""
    trace, deeds = replay.trace, []
    for head, seen in enumerate(trace.observations, 1):
        if kind_of(seen, trace.kind_field) == CALL and (call := trace.tools.call_in(trace.payload(head))):
            deeds.append({"call": call.tool, "args": trace.tools.identifying(call.tool, call.args)})
        elif is_output(seen, trace.kind_field):
            deeds.append({"emit": kind_of(seen, trace.kind_field), "payload": trace.payload(head)})
    return deeds
