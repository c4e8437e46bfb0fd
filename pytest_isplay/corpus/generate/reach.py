"""The routes and statuses of a web application that replays have reached."""

from collections.abc import Iterator
from urllib.parse import unquote, urlsplit

from pytest_isplay.model.diagnostics import and_more, counted
from pytest_isplay.model.values import JsonObject
from pytest_isplay.web.routes import Route
from pytest_isplay.world.python_world import PythonWorld

_MOST_LISTED = 10


class Reach:
    def __init__(self) -> None:
        self._declared: list[Route] | None = None
        self._statuses: dict[str, set[int]] = {}
        self._called: set[Route] = set()
        self._uncalled: list[str] = []

    def note(self, world: PythonWorld, kind: str, status: int) -> str:
        """Count the answer to a request, and return the name of its route."""
        if self._declared is None:
            self._declared = world.evaluator.routes()
        method, _, target = world.script.placeholders.text(kind, is_kind=True).strip().partition(" ")
        path = unquote(urlsplit(target.strip()).path)
        route = next((route for route in self._declared if route.takes(method, path)), None)
        self._called.update([route] if route else [])
        name = f"{method} {route.path}" if route else kind.partition("?")[0]  # As written, it holds no random id.
        self._statuses.setdefault(name, set()).add(status)
        return name

    def end_of_fixtures(self) -> None:
        """Take what has been called so far as all that the fixtures call."""
        routes = (route for route in self._declared or () if route.is_own and route not in self._called)
        self._uncalled = list(dict.fromkeys(map(str, routes)))

    def as_json(self) -> JsonObject:
        reached = {route: sorted(self._statuses[route]) for route in sorted(self._statuses)}
        return {"routes": reached, "uncalled": self._uncalled} if reached else {}

    def lines(self, fixtures: int) -> Iterator[str]:
        if statuses := sorted(set().union(*self._statuses.values())):
            yield f"reached {counted(len(self._statuses), 'route')}, with the statuses {', '.join(map(str, statuses))}"
        if self._uncalled:
            listed = [*self._uncalled[:_MOST_LISTED], *and_more(len(self._uncalled) - _MOST_LISTED)]
            yield f"not called by the {counted(fixtures, 'fixture')}: {', '.join(listed)}"
