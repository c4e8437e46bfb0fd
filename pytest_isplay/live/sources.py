"""Where a call of a live run gets its result: the old recording, a tool fixture, the tool itself, or its stub."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from pytest_isplay.agents.parts import Parts
from pytest_isplay.calls.events import Exchange
from pytest_isplay.calls.ids import ReplayId
from pytest_isplay.calls.made import MadeCall
from pytest_isplay.calls.pool import has_mask
from pytest_isplay.calls.requirements import Requirement
from pytest_isplay.calls.resolver import Fork, Resolver, Unanswered, choose_variant
from pytest_isplay.calls.stand_ins import stub_of, table_of
from pytest_isplay.calls.tools import Call
from pytest_isplay.calls.wrapped import Invocation
from pytest_isplay.model.diagnostics import Diagnostic, InputError, Location
from pytest_isplay.model.evaluator import HARMLESS_CLASSES
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.project import Project
from pytest_isplay.project.tool_fixture_files import ToolFixtureFile


@dataclass
class Answer:
    source: Literal["recording", "tool fixture", "live", "stub"]
    result: JsonObject = field(default_factory=dict)
    exchange: Exchange | None = None
    """The old recording's, if it has this call."""


@dataclass(frozen=True)
class LivePlan:
    """What a live run does beyond the harmless calls that its old recording can't answer."""

    anew: tuple[str, ...] = ()
    """The harmless classes that run even where it can."""
    named: frozenset[str] = frozenset()
    """The tools that really run, whatever their class."""
    edit_request: Callable[[JsonObject, list[MadeCall]], JsonObject] | None = None
    """Given the body of each request to the model, and the run's calls so far."""
    command: tuple[str | Location, ...] = ()
    """The one that records this test, if it is a marked one."""


class Sources:
    def __init__(self, project: Project, parts: Parts, fixtures: Sequence[ToolFixtureFile], plan: LivePlan) -> None:
        self._project, self._tools, self._plan = project, parts.base.tools, plan
        self._id = ReplayId(parts.script.base.name, parts.script.branch.name)
        self.resolver = Resolver(parts.base, parts.script, fixtures, project.name, self._id)

    def answer(self, invocation: Invocation, call: Call) -> Answer:
        """Answer a call. Raises Unanswered, or an InputError."""
        answer, base = self._answer(invocation, call), self.resolver.pool.base
        recorded = map(base.payload, range(1, len(base.lines) + 1))
        for tool in invocation.offers(recorded) if answer.source == "live" else ():
            if self._tools.effect_class(tool) not in HARMLESS_CLASSES and tool not in self._plan.named:
                raise InputError(self._not_offered(tool))
        return answer

    def _answer(self, invocation: Invocation, call: Call) -> Answer:
        effect_class = self._tools.effect_class(call.tool)
        if effect_class == "model" and ("model" in self._plan.anew or invocation.attempt == "again"):
            return Answer("live")
        exchange = self.resolver.pool.claim(call)
        runs_anew = self._tools.only_computes(invocation) or effect_class in self._plan.anew
        is_edited = exchange and self.resolver.is_edited(exchange)
        is_needed = invocation.is_handshake and effect_class in HARMLESS_CLASSES
        if is_needed or (runs_anew and not is_edited and not has_mask(call.args)):
            return Answer("live", exchange=exchange)
        if call.tool in self._plan.named:
            return Answer("live", exchange=exchange)
        if exchange and "output" in (result := self.resolver.result_of(exchange)):
            if effect_class == "model" and result.get("status") == "error" and not self._id.branch:
                return Answer("live")
            return Answer("recording", result, exchange)
        try:
            return Answer("tool fixture", self.resolver.stand_in(call).observation["payload"])
        except Fork as fork:
            raise InputError(choose_variant(fork)) from None
        except Unanswered:
            if effect_class == "model" or (effect_class in HARMLESS_CLASSES and not has_mask(call.args)):
                return Answer("live")
            if stub := stub_of(self._project.config, call.tool):
                return Answer("stub", stub)
            raise

    def _not_offered(self, tool: str) -> Diagnostic:
        cause = f"the model is offered `{tool}`, which its provider runs and which may mutate"
        remedy = f'If it only reads, give it `effect = "read"` under {table_of(self._project, tool)}.'
        if command := self._plan.command:
            remedy += " Or let it really run, as against a test account:"
            return Diagnostic(cause, remedy=remedy, command=(*command, f"--isplay-live={tool}"))
        return Diagnostic(cause, remedy=f"{remedy} If not, record this run with `isplay.record`.")

    def needs(self, requirement: Requirement) -> Diagnostic:
        problem, tool = requirement.with_args_hash().problem(), requirement.call.tool
        why = "Its arguments hold a mask" if requirement.effect_class in HARMLESS_CLASSES else "It may mutate"
        table = table_of(self._project, tool)
        remedy = f"{why}, so it isn't run. Give it a `stub` under {table} in {self._project.file.name}"
        if requirement.effect_class == "unknown":
            remedy += ' or, if it only reads, `effect = "read"`'
        if command := self._plan.command:
            remedy = f"{remedy}. Or let it really run, as against a test account:"
            cause = f"the recording is paused: nothing answers this call of `{tool}`"
            return replace(problem, cause=cause, remedy=remedy, command=(*command, f"--isplay-live={tool}"))
        if self._id.branch:  # No file holds this branch yet.
            return replace(problem, remedy=f"{remedy}.", command=())
        return replace(problem, remedy=f"{remedy}. Or save its output as output.json, and add a tool fixture:")
