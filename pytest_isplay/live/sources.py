"""Where a call of a live run gets its result: the old recording, a tool fixture, the tool itself, or its stub."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from pytest_isplay.agents.parts import Parts
from pytest_isplay.calls.events import Exchange
from pytest_isplay.calls.ids import ReplayId
from pytest_isplay.calls.pool import has_mask
from pytest_isplay.calls.requirements import Requirement
from pytest_isplay.calls.resolver import Fork, Resolver, Unanswered, choose_variant
from pytest_isplay.calls.stand_ins import stub_of, table_of
from pytest_isplay.calls.tools import Call
from pytest_isplay.calls.wrapped import Invocation
from pytest_isplay.model.diagnostics import Diagnostic, InputError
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


class Sources:
    def __init__(self, project: Project, parts: Parts, fixtures: Sequence[ToolFixtureFile]) -> None:
        """A branch asks the model only what its recording can't answer. The timeline itself asks everything anew."""
        self._project, self._tools = project, parts.base.tools
        self._id = ReplayId(parts.script.base.name, parts.script.branch.name)
        self._resolver = Resolver(parts.base, parts.script, fixtures, project.name, self._id)

    def answer(self, invocation: Invocation, call: Call) -> Answer:
        """Raises Unanswered, or an InputError."""
        effect_class = self._tools.effect_class(call.tool)
        if effect_class == "model" and (not self._id.branch or invocation.attempt == "again"):
            return Answer("live")
        exchange = self._resolver.pool.claim(call)
        if invocation.is_handshake:
            return Answer("live", exchange=exchange)
        if exchange and "output" in (result := self._resolver.result_of(exchange)):
            return Answer("recording", result, exchange)
        try:
            return Answer("tool fixture", self._resolver.stand_in(call).observation["payload"])
        except Fork as fork:
            raise InputError(choose_variant(fork)) from None
        except Unanswered:
            if effect_class == "model" or (effect_class in HARMLESS_CLASSES and not has_mask(call.args)):
                return Answer("live")
            if stub := stub_of(self._project.config, call.tool):
                return Answer("stub", stub)
            raise

    def needs(self, requirement: Requirement) -> Diagnostic:
        problem, tool = requirement.with_args_hash().problem(), requirement.call.tool
        why = "Its arguments hold a mask" if requirement.effect_class in HARMLESS_CLASSES else "It may mutate"
        remedy = f"{why}, so it isn't run. Give it a `stub` under {table_of(self._project, tool)} in the project file"
        if requirement.effect_class == "unknown":
            remedy += ' or, if it only reads, `effect = "read"`'
        if self._id.branch:  # No file holds this branch yet.
            return replace(problem, remedy=f"{remedy}.", command=())
        return replace(problem, remedy=f"{remedy}. Or save its output as output.json, and add a tool fixture:")
