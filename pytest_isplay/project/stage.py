"""Where replays run. The core gives them the network guard, and the plugin adds pytest's fixtures."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

from pytest_isplay.model.diagnostics import LoadError
from pytest_isplay.world.addresses import Address
from pytest_isplay.world.network import NetworkGuard
from pytest_isplay.world.scene import Scene

if TYPE_CHECKING:
    from pytest_isplay.project.project import Project

Result = TypeVar("Result")
Role: TypeAlias = Literal["evaluator", "shadow", "mappers", "agent"]
"""The setting that names the code to be run."""

_MOCK = "Mock that call in a pytest fixture."
_CAPTURE = 'For a model\'s SDK or httpx, set `capture = ["http"]`.'
_WRAP = "Wrap the function that makes that call in `@isplay.tool`, and record the run again."


class Stage:
    def __init__(self, *, strict: bool = False) -> None:
        self.strict = strict
        """Whether the network is closed even without a `network` setting, as under bless and verify."""
        self.notes: list[str] = []
        """What the user should hear of, for whoever reports to take away."""
        self.surroundings: list[Callable[[], AbstractContextManager[object]]] = []
        """Entered around each replay, within its fixtures."""

    @contextmanager
    def scene(self, project: "Project", role: Role, *, sealed: bool = False) -> Iterator[Scene]:
        """Around one replay. `sealed` makes this one strict."""
        with self.fixtures(project, role) as scene, ExitStack() as stack:
            for surrounding in self.surroundings:
                stack.enter_context(surrounding())
            stack.enter_context(self.guard(project, role, sealed=sealed))
            yield scene

    def note(self, text: str) -> None:
        self.notes.append(text)

    def aside(self, work: Callable[[], Result], timeline: Path | None) -> Result:
        return work()

    def other_parameters(self, project: "Project") -> Iterator[str]:
        """The names of its fixtures' further parameters. While each is yielded, replays get that one."""
        return iter(())

    def fixtures(self, project: "Project", role: Role) -> AbstractContextManager[Scene]:
        if names := project.fixture_names(role):
            cause = (
                f"the {role} takes the pytest fixture `{names[0]}`, so only pytest and the `isplay` command can run it"
            )
            remedy = "In a test, use `isplay_replay`. Elsewhere, give its parameters defaults."
            raise LoadError.of(cause, remedy, project.setting(role))
        return nullcontext(Scene())

    def guard(self, project: "Project", role: Role, *, sealed: bool = False) -> NetworkGuard:
        entries, is_agent = project.config.network, role == "agent"
        is_closed, captures = self.strict or sealed, is_agent and bool(project.config.capture)

        def tolerates(address: Address) -> bool:
            if entries is not None or (is_closed and is_agent):
                return False
            return address.is_local or not (is_closed or captures)

        allowed = filter(None, map(Address.parse, entries or ()))
        remedy = (_WRAP if project.config.capture else f"{_CAPTURE} {_WRAP}") if is_agent else _MOCK
        return NetworkGuard(allowed, project.root, remedy, self.note, tolerates)


def required_parameters(function: Callable[..., Any], given: int = 0) -> tuple[str, ...]:
    """Those without defaults, after the first few. What `mock.patch` decorators pass isn't among them."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # Some built-in types have no signature.
        return ()
    patches = getattr(function.__init__ if isinstance(function, type) else function, "patchings", ())  # type: ignore[misc]
    given += sum(
        not patch.attribute_name and patch.new is sys.modules[type(patch).__module__].DEFAULT for patch in patches
    )
    named = (each for each in parameters[given:] if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY))
    return tuple(each.name for each in named if each.default is each.empty)
