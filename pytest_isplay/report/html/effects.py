"""The class of each tool in a timeline. A recording doesn't hold it, so it is what today's project says."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pytest_isplay.agents.rerun import is_agents
from pytest_isplay.calls import mcp
from pytest_isplay.calls.http.requests import COUNT_TOKENS, HttpRequest
from pytest_isplay.calls.replies import MODEL
from pytest_isplay.calls.session import Paused
from pytest_isplay.calls.tools import Tools
from pytest_isplay.calls.wrapped import declared_effects
from pytest_isplay.gate.checks.agent import open_replay
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.harness import door
from pytest_isplay.model.diagnostics import IsplayError
from pytest_isplay.model.values import follow
from pytest_isplay.project.discovery import project_file_in
from pytest_isplay.project.project import Project
from pytest_isplay.world.base import payload_of


class EffectClasses:
    """The class of each of a timeline's tools.

    From the project file, the intents, the wrapped functions, and what a request's name tells.
    """

    def __init__(self, scenario: Scenario) -> None:
        self._scenario, project = scenario, scenario.project
        self._tools, self._names = Tools(project.config.tools), set(project.config.tools)
        with suppress(IsplayError, Paused):  # Its checks report that.
            self._tools = Tools(project.config.tools, [rulebook := project.rulebook])
            self._names.update(
                filter(None, (one.tool for one in rulebook.package.relations.values())) if rulebook else ()
            )
            if project.has_evaluator and is_agents(project, scenario.timeline):  # Its `agent` item may come later.
                door.imported(project, open_replay(scenario)[2].conditions, project.config.agent or "", "agent")
        for name, effect, source in _wrapped_tools(project):
            self._tools.declare(name, effect)
            if source.is_relative_to(project.root):  # A branch may call it. What else is loaded differs by process.
                self._names.add(name)

    def of(self, tool: str) -> str:
        self._names.add(tool)
        self._tools.declare(tool, _class_by_name(tool))
        return self._tools.effect_class(tool)

    def as_json(self) -> list[tuple[str, str]]:
        """List each tool's masked name with its class."""
        scenario = self._scenario
        payloads = (payload_of(line, scenario.project.kind_field) for line in scenario.timeline.observations)
        self._names.update(tool for payload in payloads if type(tool := follow(payload, ("tool",))) is str)
        return [(scenario.redactor.mask_text(name), self.of(name)) for name in sorted(self._names)]


def _wrapped_tools(project: Project) -> Iterator[tuple[str, str, Path]]:
    """Yield each one's name, class and file, but for those of other projects, which may use the same names."""
    declared = sorted(declared_effects)
    foreign = {source for source in {source for _, _, source in declared} if _is_anothers(Path(source), project.root)}
    return ((name, effect, Path(source)) for name, effect, source in declared if source not in foreign)


def _is_anothers(source: Path, root: Path) -> bool:
    return any(project_file_in(folder) for folder in source.absolute().parents if not root.is_relative_to(folder))


def _class_by_name(tool: str) -> str:
    """Give the class that capture gives to a request of this name."""
    method, _, target = tool.partition(" ")
    if tool.startswith("mcp."):
        return mcp.effect_of(tool.removeprefix("mcp."))
    with suppress(ValueError):
        if target:
            return HttpRequest(method, f"//{target}", {}, b"").effect
    return {MODEL: "model", COUNT_TOKENS: "read"}.get(tool, "unknown")
