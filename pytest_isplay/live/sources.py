"""Where a call of a live run gets its result: the old recording, a tool fixture, the tool itself, or its stub."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Final, Literal

from pytest_isplay.agents.parts import Parts
from pytest_isplay.agents.playback import choose_variant
from pytest_isplay.calls.events import Exchange
from pytest_isplay.calls.ids import ReplayId
from pytest_isplay.calls.pool import has_mask
from pytest_isplay.calls.requirements import Requirement
from pytest_isplay.calls.resolver import Fork, Resolver, Unanswered
from pytest_isplay.calls.tools import Call
from pytest_isplay.calls.wrapped import Invocation
from pytest_isplay.model.conversion import to_json
from pytest_isplay.model.diagnostics import Diagnostic, InputError
from pytest_isplay.model.evaluator import HARMLESS_CLASSES
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.project import Project
from pytest_isplay.project.tool_fixture_files import ToolFixtureFile
from pytest_isplay.world.base import payload_of

STUB: Final = "stub"
"""The mark of a result that no tool gave."""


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
        if exchange and "output" in (result := self._recorded(exchange)):
            return Answer("recording", result, exchange)
        try:
            return Answer("tool fixture", self._resolver.stand_in(call).observation["payload"])
        except Fork as fork:
            raise InputError(choose_variant(fork)) from None
        except Unanswered:
            if effect_class == "model" or (effect_class in HARMLESS_CLASSES and not has_mask(call.args)):
                return Answer("live")
            if (settings := self._project.config.tools.get(call.tool)) and settings.stub is not None:
                return Answer("stub", {"status": "ok", "output": to_json(settings.stub, "`stub`"), STUB: True})
            raise

    def _recorded(self, exchange: Exchange) -> JsonObject:
        line = self._resolver.recorded(exchange.results[-1], exchange, exchange.call) if exchange.results else None
        result = payload_of(line.observation, self._project.kind_field) if line else {}
        return result if type(result) is dict else {}

    def needs(self, requirement: Requirement) -> Diagnostic:
        problem, tool = requirement.with_args_hash().problem(), requirement.call.tool
        table = f"[tools.{tool if tool.isascii() and tool.isidentifier() else one_line(tool)}]"
        why = "Its arguments hold a mask" if requirement.effect_class in HARMLESS_CLASSES else "It may mutate"
        remedy = f"{why}, so it isn't run. Give it a `stub` under {table} in the project file"
        if requirement.effect_class == "unknown":
            remedy += ' or, if it only reads, `effect = "read"`'
        if self._id.branch:  # No file holds this branch yet.
            return replace(problem, remedy=f"{remedy}.", command=())
        return replace(problem, remedy=f"{remedy}. Or save its output as output.json, and add a tool fixture:")
