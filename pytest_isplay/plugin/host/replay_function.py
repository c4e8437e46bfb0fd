"""The test function of one replay, which prepares the clock and Django between its wider fixtures and its own."""

import sys
from contextlib import ExitStack
from datetime import datetime

import pytest

from pytest_isplay.model.diagnostics import LoadError
from pytest_isplay.project.project import Project
from pytest_isplay.sandbox.clock import standing_at

_COMMITTING = frozenset({"transactional_db", "django_db_reset_sequences", "live_server"})


def mark_for_django(node: pytest.Item | pytest.Collector, *, transaction: bool) -> None:
    """Have pytest-django set up every alias. A timeline isn't marked as a transaction, and so runs before any flush."""
    if node.config.pluginmanager.has_plugin("django"):
        node.add_marker(pytest.mark.django_db(databases="__all__", transaction=transaction))


class ReplayFunction(pytest.Function):
    project: Project
    start: datetime | None
    """The time at which the timeline begins, if it sets the clock."""

    def setup(self) -> None:
        is_django_app = self.project.config.app == "django"
        if is_django_app:
            self._need_django()
            mark_for_django(self, transaction=True)
        definitions = self._fixtureinfo.name2fixturedefs
        for name in list(self.fixturenames):  # They serve other timelines too, so they get no timeline's clock.
            if name in definitions and definitions[name][-1].scope != "function":
                self._request.getfixturevalue(name)
        self.addfinalizer((stack := ExitStack()).close)
        if self._uses_django_database():
            self._prepare_django(stack, is_django_app)
        if self.start is None:
            return super().setup()
        stack.enter_context(clock := standing_at(self.start, self.project.limits.hang_seconds))
        super().setup()
        clock.patience = None  # Each line has its own.
        return None

    def _need_django(self) -> None:
        where = self.project.setting("app")
        if not self.config.pluginmanager.has_plugin("django"):
            raise LoadError.of('`app = "django"` needs pytest-django', "Install it: pip install pytest-django", where)
        if not _django_is_configured():
            remedy = "Set DJANGO_SETTINGS_MODULE under [tool.pytest.ini_options] in pyproject.toml, or in pytest.ini."
            raise LoadError.of("pytest doesn't know Django's settings", remedy, where)

    def _uses_django_database(self) -> bool:
        is_asked = self.get_closest_marker("django_db") or {"db", *_COMMITTING}.intersection(self.fixturenames)
        return bool(is_asked) and self.config.pluginmanager.has_plugin("django") and _django_is_configured()

    def _prepare_django(self, stack: ExitStack, is_django_app: bool) -> None:
        from pytest_isplay.web import django_database

        self._request.getfixturevalue("django_db_setup")
        stack.enter_context(self._request.getfixturevalue("django_db_blocker").unblock())
        marker = self.get_closest_marker("django_db")
        may_commit = (marker and (marker.args or marker.kwargs)) or _COMMITTING.intersection(self.fixturenames)
        if is_django_app:
            stack.enter_context(django_database.clean_slate())
        elif may_commit:
            stack.enter_context(django_database.restored())
        else:
            django_database.restart_sequences()


def _django_is_configured() -> bool:
    return "django.conf" in sys.modules and bool(sys.modules["django.conf"].settings.configured)
