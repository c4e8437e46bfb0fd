"""The evaluator that the `app` setting stands for."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import httpx

from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.project import Project
from pytest_isplay.sandbox.access import Access
from pytest_isplay.sandbox.scope import wait_for_background
from pytest_isplay.web import hints, mail
from pytest_isplay.web.applications import Application, application_of
from pytest_isplay.web.requests import Client, check_keys, request_of
from pytest_isplay.web.responses import cookie_values, output_of
from pytest_isplay.web.routes import Route, django_routes, routes_of
from pytest_isplay.web.tables import Tables, changes, plain, sorted_by_key
from pytest_isplay.world.awaiting import Awaiter
from pytest_isplay.world.base import kind_of
from pytest_isplay.world.python_world import BuiltIn
from pytest_isplay.world.script import Detailed

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


class WebEvaluator(BuiltIn):
    def __init__(
        self,
        project: Project,
        application: Application,
        awaiter: Awaiter,
        read_tables: Callable[[], Tables],
        new_mail: Callable[[], list[JsonObject]],
    ) -> None:
        self._project, self._application, self._awaiter = project, application, awaiter
        self._read_tables, self._new_mail = read_tables, new_mail
        self._clients: defaultdict[str, Client] = defaultdict(Client)
        self.start = read_tables()
        """The tables before the first line."""
        self.relayed: httpx.Request | None = None
        """Someone's own request, which the next line sends in place of the one that it states."""
        self.response = httpx.Response(500)
        """The last one."""
        self._keys: dict[str, Sequence[str]] = {}
        self.hints = []

    def append(self, line: JsonObject) -> Detailed:
        project = self._project
        kind = kind_of(line, project.kind_field)
        fields = {key: value for key, value in line.items() if key not in (project.kind_field, project.config.clock)}
        self._application.raised.clear()
        stored, whole = self._run_job(kind, fields) if kind in project.jobs else self._request(kind, fields)
        wait_for_background()  # A thread may yet send its mail.
        raised = next(iter(self._application.raised), None)
        if raised:  # Its error page may hold a traceback.
            stored = whole = {"status": 500, "raised": type(raised).__name__}
            if project.config.database and not self.start:
                self._hint(hints.NO_TABLES)
        sent = {"mail": self._new_mail()}
        credentials = [*cookie_values(whole), *mail.link_tokens(sent["mail"])]
        return Detailed(
            stored | {key: value for key, value in sent.items() if value}, whole | sent, raised, credentials
        )

    def _request(self, kind: str, fields: JsonObject) -> tuple[JsonObject, JsonObject]:
        request = self.relayed or request_of(kind, fields, self._project.root, self._project.jobs)
        client = self._clients[fields["as"]] if "as" in fields else Client()
        client.sign(request)
        response = self.response = self._application.send(request)
        response.request = request
        client.receive(response)
        if hints.lacks_its_csrf_token(request, response):
            self._hint(hints.CSRF)
        return output_of(response)

    def _hint(self, text: str) -> None:
        if text not in self.hints:
            self.hints.append(text)

    def _run_job(self, name: str, fields: JsonObject) -> tuple[JsonObject, JsonObject]:
        check_keys(fields, ["args"])
        job, args = self._project.jobs[name], fields.get("args", {})
        if not isinstance(args, dict | list):
            raise InputError.of("`args` takes an object or a list", 'Write "args": {"days": 30}.')
        call = partial(job, **args) if isinstance(args, dict) else partial(job, *args)
        output = {"result": plain(self._application.run_job(lambda: self._awaiter.result(call())))}
        return output, output

    def routes(self) -> list[Route]:
        return django_routes() if self._project.config.app == "django" else routes_of(self._application.app)

    def snapshot(self) -> JsonObject:
        tables = self._read_tables()
        self._keys = {name: table.key for name, table in tables.items()}
        return changes(self.start, tables)

    def arranged(self, state: JsonObject) -> JsonObject:
        return sorted_by_key(state, self._keys) if type(state) is dict else state


@contextmanager
def serving(
    project: Project,
    arguments: Mapping[str, Any],
    loop: "AbstractEventLoop | None",
    granted: Callable[[], Iterable[Access]],
) -> Iterator[WebEvaluator]:
    """Start the project's application, and leave its database as it was found. The rest is what its fixtures give."""
    config, outbox = project.config, list[JsonObject]()

    def smtp_mail() -> list[JsonObject]:
        return [outbox.pop(0) for _ in list(outbox)]

    with ExitStack() as stack:
        stack.callback((awaiter := Awaiter(loop)).close)
        stack.enter_context(mail.kept_in(outbox))
        if config.app == "django":
            from pytest_isplay.web import django, django_database

            stack.enter_context(django_database.clean_slate())
            stack.enter_context((handler := django.Django()).running())
            read = partial(django_database.read, django_database.test_databases())
            yield WebEvaluator(project, handler, awaiter, read, lambda: handler.new_mail() + smtp_mail())
            return
        from pytest_isplay.web import sqlite

        stack.enter_context(sqlite.ON_THE_REPLAYS_CLOCK)
        database = None
        if config.database:
            from pytest_isplay.web.sqlalchemy import SqlAlchemyDatabase

            database = SqlAlchemyDatabase(arguments[config.database], project.root, awaiter)
            stack.enter_context(database.isolated())
        application = application_of(project.application or arguments[config.app or ""], awaiter)
        stack.enter_context(application.running())
        if database:
            stack.enter_context(database.restored())
        read_tables = database.read if database else stack.enter_context(sqlite.fixtures_files(granted()))
        evaluator = WebEvaluator(project, application, awaiter, read_tables, smtp_mail)
        if database and not database.is_for_tests():
            evaluator.hints += hints.about_other_rows(evaluator.start)
        yield evaluator
