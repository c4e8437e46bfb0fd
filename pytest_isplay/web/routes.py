"""The routes that an application declares, for saying which of them were reached."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, Final

import msgspec

from pytest_isplay.sandbox.user_code import owner_of

_PARAMETER: Final = re.compile(r"(<[^>]*>|\{[^}]*\})")
_METHODS: Final = ("GET", "POST", "PUT", "PATCH", "DELETE")
_MOST_WRAPPERS: Final = 20


class Route(msgspec.Struct, frozen=True):
    method: str
    """Empty if it takes any."""
    path: str
    pattern: str
    is_own: bool = True
    """False for a library's view, such as one of Django's admin."""

    def takes(self, method: str, path: str) -> bool:
        with suppress(re.error):  # Not all of Django's patterns survive being joined.
            return self.method in ("", method) and re.match(self.pattern, path) is not None
        return False

    def __str__(self) -> str:
        return f"{self.method} {self.path}".strip()


def django_routes() -> list[Route]:
    from django.urls import get_resolver

    return list(_in_django(get_resolver().url_patterns, "/", "/"))


def _in_django(entries: Iterable[Any], path: str, pattern: str) -> Iterator[Route]:
    for entry in entries:
        unnamed = re.sub(r"\(\?P<\w+>", "(?:", entry.pattern.regex.pattern.removeprefix("^"))
        whole = path + str(entry.pattern).strip("^$"), pattern + unnamed
        if hasattr(entry, "url_patterns"):
            yield from _in_django(entry.url_patterns, *whole)
        else:
            file = getattr(sys.modules.get(entry.callback.__module__), "__file__", None)
            yield Route("", *whole, is_own=owner_of(file or "<unknown>") == "user")


def routes_of(app: Any) -> list[Route]:
    """Return those of Flask, FastAPI or Starlette, also behind middleware. Any other application has none."""
    for _ in range(_MOST_WRAPPERS):
        if declared := list(_declared(app)):
            return [_route(method, path) for methods, path in declared for method in _METHODS if method in methods]
        app = getattr(app, "app", None)
    return []


def _declared(app: Any, prefix: str = "") -> Iterator[tuple[Iterable[str], str]]:
    if hasattr(app, "url_map"):
        rules = (rule for rule in app.url_map.iter_rules() if rule.endpoint != "static")
        yield from ((rule.methods or _METHODS, rule.rule) for rule in rules)
    elif hasattr(app, "openapi"):
        with suppress(Exception):  # An application may work although its schema can't be made.
            for path, operations in app.openapi()["paths"].items():
                yield [method.upper() for method in operations], prefix + path
    else:
        for route in getattr(app, "routes", ()):
            if hasattr(route, "routes"):
                yield from _declared(route, prefix + getattr(route, "path", ""))
            elif hasattr(route, "methods"):
                yield route.methods or _METHODS, prefix + route.path


def _route(method: str, path: str) -> Route:
    pattern = ""
    for part in _PARAMETER.split(path):
        if part.startswith("<path:") or part.endswith(":path}"):
            pattern += ".*"
        else:
            pattern += "[^/]+" if _PARAMETER.fullmatch(part) else re.escape(part)
    return Route(method, path, pattern + "$")
