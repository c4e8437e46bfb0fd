"""A wrapped function of class `none` in a replay: its body runs, behind the door like any other code."""

from collections.abc import Callable
from typing import Any, ClassVar, NoReturn

from pytest_isplay.calls.run import Run
from pytest_isplay.calls.tools import Tools
from pytest_isplay.calls.wrapped import Invocation
from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.project.config import Config


class Computing(Run):
    """The session of such a body. A recording doesn't hold the calls that it makes, so they may only compute too."""

    replays: ClassVar[bool] = True
    is_live = False

    def __init__(self, config: Config, tools: Tools, refuse: Callable[[Diagnostic], NoReturn]) -> None:
        super().__init__(config)
        self._tools, self._refuse = tools, refuse

    def call(self, invocation: Invocation) -> Any:
        __tracebackhide__ = True
        if not self._tools.only_computes(invocation):
            cause = f"a tool of class `none` calls `{invocation.tool.name}`, which a replay doesn't run"
            self._refuse(Diagnostic(cause, remedy="Give the calling tool the class of what it does, such as `read`."))
        return invocation.run()

    async def call_async(self, invocation: Invocation) -> Any:
        __tracebackhide__ = True
        return await self.call(invocation)
