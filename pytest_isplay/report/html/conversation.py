"""An agent's run as turns: who said what, which tools ran, and the tokens of each reply."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice

from pytest_isplay.calls.capture import is_action
from pytest_isplay.calls.events import CALL, Exchange, recorded_trace
from pytest_isplay.calls.made import calls_in, usage_of
from pytest_isplay.calls.messages.bodies import history_in
from pytest_isplay.calls.messages.entries import (
    LoggedCall,
    LoggedResult,
    Text,
    as_list,
    as_object,
    output_of,
)
from pytest_isplay.calls.replies import MODEL, usage_in
from pytest_isplay.calls.run import is_output
from pytest_isplay.calls.stand_ins import STUB
from pytest_isplay.calls.tools import Tools
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.canonical import canonical
from pytest_isplay.model.evaluator import HARMLESS_CLASSES
from pytest_isplay.model.values import Json, JsonObject
from pytest_isplay.report.html.abridging import MOST_ITEMS, abridged
from pytest_isplay.report.html.effects import EffectClasses
from pytest_isplay.world.base import kind_of, payload_of


def conversation(scenario: Scenario, classes: EffectClasses) -> JsonObject | None:
    """Give an agent's run as turns, with its totals.

    None unless the timeline is a run of the project's agent, or has calls. All but `turns` is of the whole run.
    """
    if not any(_is_agents(scenario, observation) for observation in scenario.timeline.observations):
        return None
    reader = _Turns(scenario)
    told = recorded_trace((line for _, line in scenario.conversation), reader.trace.tools, scenario.project.kind_field)
    calls, turns = calls_in(told), list(islice(reader.turns(), MOST_ITEMS + 1))
    model_calls = sum(call.tool == MODEL for call in calls)
    mutating = [exchange for exchange in reader.trace.calls() if classes.of(exchange.call.tool) not in HARMLESS_CLASSES]
    unrecorded = {call.tool for call in calls if classes.of(call.tool) not in HARMLESS_CLASSES} - reader.recorded_tools
    return {
        "turns": [abridged(turn) for turn in turns[:MOST_ITEMS]],
        "mutating": [abridged(reader.call(exchange)) for exchange in mutating[:MOST_ITEMS]],
        "mutating_calls": len(mutating),
        "unrecorded": abridged(sorted(map(scenario.redactor.mask_text, unrecorded))),
        "is_cut": len(turns) > MOST_ITEMS,
        "model_calls": model_calls,
        "tool_calls": len(calls) - model_calls,
        "usage": asdict(usage_of(calls)),
    }


def _is_agents(scenario: Scenario, observation: JsonObject) -> bool:
    project = scenario.project
    if project.config.agent and is_action(observation, project.kind_field):
        return True
    kind: str = kind_of(observation, project.kind_field)
    return kind == CALL


class _Turns:
    def __init__(self, scenario: Scenario) -> None:
        project = scenario.project
        self._timeline, self._kind_field, self._redactor = scenario.timeline, project.kind_field, scenario.redactor
        self._limits = project.limits
        self.trace = recorded_trace(self._timeline.observations, Tools(project.config.tools), project.kind_field)
        self.recorded_tools = {exchange.call.tool for exchange in self.trace.calls()}
        self._told: Counter[str] = Counter()
        """Each request repeats the earlier ones, and the first repeats the run's input."""

    def turns(self) -> Iterator[JsonObject]:
        """Masked. A call and its result are one turn."""
        exchanges = {exchange.head: exchange for exchange in self.trace.calls()}
        results = {head for exchange in exchanges.values() for head in exchange.results}
        for head in range(1, len(self._timeline.observations) + 1):
            if exchange := exchanges.get(head):
                yield from self._called(exchange)
            elif head not in results:
                yield self._said(head)

    def _masked(self, head: int) -> JsonObject:
        return dict(self._redactor.mask(self._timeline.observations[head - 1]))

    def _payload(self, head: int) -> Json:
        return payload_of(self._masked(head), self._kind_field)

    def _said(self, head: int) -> JsonObject:
        observation, payload = self._timeline.observations[head - 1], self._payload(head)
        role = "agent" if is_output(observation, self._kind_field) else "user"
        turn = {"role": role, "heads": [head], "kind": kind_of(self._masked(head), self._kind_field)}
        if not isinstance(text := as_object(payload).get("text"), str):
            return turn | {"value": payload}
        self._told[canonical({"role": role, "text": text})] += 1
        rest = {key: value for key, value in payload.items() if key != "text"}
        return turn | {"text": text} | ({"value": rest} if rest else {})

    def _result(self, exchange: Exchange) -> JsonObject:
        return as_object(self._payload(exchange.results[-1])) if exchange.results else {"status": "unknown"}

    def call(self, exchange: Exchange) -> JsonObject:
        """Describe a call, masked, and how it ended."""
        call, result = as_object(self._payload(exchange.head)), self._result(exchange)
        return {
            "heads": [exchange.head, *exchange.results],
            "tool": call.get("tool"),
            "args": call.get("args", {}),
            "status": result.get("status", "ok"),
            "stub": result.get(STUB) is True,
        }

    def _called(self, exchange: Exchange) -> Iterator[JsonObject]:
        turn, output = self.call(exchange), self._result(exchange).get("output")
        if exchange.call.tool != MODEL:
            yield turn | {"role": "tool", "value": output}
            return
        del turn["tool"]
        request, reply = as_object(turn.pop("args")), as_object(output)
        yield from (news | {"heads": [exchange.head]} for news in self._news(request))
        turn |= {"role": "model", "model": reply.get("model") or request.get("model")}
        is_read = turn["status"] == "ok" and isinstance(reply.get("text"), str)
        said = {"text": reply["text"], "asks": as_list(reply.get("tool_calls"))} if is_read else {"value": output}
        yield turn | said | {"usage": asdict(usage_in(output))}

    def _news(self, request: JsonObject) -> Iterator[JsonObject]:
        """What the model is told that no line of the timeline, and no earlier request, has shown."""
        here: Counter[str] = Counter()
        for turn in self._told_in(request):
            here[key := canonical(turn)] += 1
            if here[key] > self._told[key]:
                yield turn
        self._told |= here

    def _told_in(self, request: JsonObject) -> Iterator[JsonObject]:
        tools: dict[str, str] = {}
        for entry in history_in(request):
            if isinstance(entry, Text) and entry.role != "assistant" and entry.text:
                yield {"role": entry.role, "text": entry.text}
            elif isinstance(entry, LoggedCall):
                tools[entry.id] = entry.tool
            elif isinstance(entry, LoggedResult):
                tool = entry.tool or tools.get(entry.id, "")
                if tool not in self.recorded_tools:
                    output = self._redactor.mask(output_of(entry, self._limits))
                    yield {"role": "tool", "tool": tool, "value": output, "status": "error" * entry.failed}
