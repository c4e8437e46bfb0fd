"""The session of a body that runs live. Its requests are its own, but a wrapped function may still mutate."""

from collections.abc import Callable, Container
from typing import Any, ClassVar, NoReturn

from pytest_isplay.calls.run import Run
from pytest_isplay.calls.tools import Tools
from pytest_isplay.calls.wrapped import Invocation, Tool
from pytest_isplay.model.evaluator import HARMLESS_CLASSES
from pytest_isplay.project.config import Config


class HarmlessOnly(Run):
    """Stops a wrapped function that isn't known to be harmless, whatever the project file says of its caller."""

    replays: ClassVar[bool] = True  # So that no thread escapes it, and no `record` block replaces it.

    def __init__(
        self, config: Config, tools: Tools, refuse: Callable[[str], NoReturn], named: Container[str] = ()
    ) -> None:
        super().__init__(config)
        self._tools, self._refuse, self._named = tools, refuse, named
        self.vouched_for: object = None
        """A function that the project file classes under another name."""
        self.its_tool: Tool | None = None

    def call(self, invocation: Invocation) -> Any:
        tool = invocation.tool
        self._tools.declare(tool.name, tool.effect)
        effect_class, is_vouched_for = self._tools.effect_class(tool.name), tool.function is self.vouched_for
        may_run = effect_class in HARMLESS_CLASSES or tool.name in self._named
        if not (may_run or (is_vouched_for and effect_class == "unknown")):
            self._refuse(f"`{tool.name}`, of class `{effect_class}`, and a mutating tool is never run")
        if is_vouched_for:
            self.its_tool = tool
        return invocation.run()

    async def call_async(self, invocation: Invocation) -> Any:
        return await self.call(invocation)
