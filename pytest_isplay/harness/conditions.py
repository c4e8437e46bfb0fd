"""The conditions of a replay, as one frozen value that is closed by default."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import msgspec

from pytest_isplay.calls.session import Session
from pytest_isplay.model.diagnostics import LoadError
from pytest_isplay.project.project import Project, Role
from pytest_isplay.sandbox.access import Access
from pytest_isplay.sandbox.policy import Allow

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

Result = TypeVar("Result")
Surrounding: TypeAlias = Callable[[], AbstractContextManager[object]]


class FixtureValues(msgspec.Struct, frozen=True):
    """What pytest's fixtures give one replay."""

    arguments: Mapping[str, Any] = {}
    """For the factory or the agent, by name."""
    loop: "AbstractEventLoop | None" = None
    """That of its async fixtures, to which their connections belong."""
    granted: Callable[[], Iterable[Access]] = tuple
    """Gives what they have connected to, and pytest's own folders."""


class Fixtures:
    """Where a replay gets pytest's fixtures. This one has none, and the plugin gives one that has."""

    def set_up(
        self, project: Project, role: Role, start: datetime | None = None
    ) -> AbstractContextManager[FixtureValues]:
        for name in project.fixture_names(role):
            cause = f"the {role} takes the pytest fixture `{name}`, so only pytest and the `isplay` command can run it"
            remedy = "In a test, use `isplay_replay`. Elsewhere, give its parameters defaults."
            raise LoadError.of(cause, remedy, project.setting(role))
        return nullcontext(FixtureValues())

    def anew(self, work: Callable[[], Result], timeline: Path | None) -> Result:
        """Run work that makes one replay, where that timeline's fixtures can be set up again."""
        return work()

    def other_parameters(self, project: Project) -> Iterator[str]:
        """Yield the names of its fixtures' further parameters. While each is yielded, replays get that one."""
        return iter(())


@dataclass(frozen=True)
class Conditions:
    allow: Allow = field(default_factory=Allow)
    clock: Surrounding = nullcontext
    start: datetime | None = None
    """When the timeline begins, if it sets the clock. Function-scoped fixtures are set up then."""
    calls: Session | None = None
    """What answers wrapped and captured calls."""
    fixtures: Fixtures = field(default_factory=Fixtures)
    around: tuple[Surrounding, ...] = ()
    """Entered around each replay, within its fixtures: a watchdog, or a debugger."""


_running = [Conditions()]


def running() -> Conditions:
    """Return the conditions of the pytest run, fresh process or command that is running."""
    return _running[-1]


@contextmanager
def under(conditions: Conditions) -> Iterator[None]:
    _running.append(conditions)
    try:
        yield
    finally:
        _running.pop()


def conditions_for(project: Project, calls: Session | None = None, clock: Surrounding | None = None) -> Conditions:
    """Return the running conditions, with what the project allows."""
    return replace(running(), allow=project.allow, calls=calls, clock=clock or running().clock)
