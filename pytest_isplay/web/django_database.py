"""Django's test databases and caches, which every replay finds and leaves the same."""

import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Final

from django.apps import apps
from django.conf import settings
from django.core.cache import caches
from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.test import override_settings

from pytest_isplay.model.diagnostics import LoadError
from pytest_isplay.sandbox.patches import Patch, Patches
from pytest_isplay.web.tables import BOOKKEEPING, Sql, Table, Tables, as_rows

_LOCAL_CACHES: Final = ("locmem.LocMemCache", "dummy.DummyCache")
# A flush would take the rows of migrations with it, and ids that start at 1 would collide with theirs.
_NO_FLUSH: Final = Patches(
    *(
        Patch("django.test.testcases", f"TransactionTestCase.{name}", lambda _: lambda *_: None)
        for name in ("_fixture_teardown", "_reset_sequences")
    )
)
_slates: list[None] = []


class DjangoDatabase(Sql):
    mark = "%s"

    def __init__(self, alias: str) -> None:
        self.alias, self.vendor = alias, connections[alias].vendor
        self._quote = connections[alias].ops.quote_name  # Looking a connection up is slow.
        self._last_read: dict[tuple[str, bool], tuple[object, Table]] = {}
        """Most tables are as they were after the last line, and needn't be converted again."""

    def run(self, statement: str, parameters: Sequence[Any] | None = None) -> list[Sequence[Any]]:
        with connections[self.alias].cursor() as cursor:
            cursor.execute(statement, parameters)
            return list(cursor.fetchall()) if cursor.description else []

    def quote(self, name: str) -> str:
        return str(self._quote(name))

    def tables(self, *, typed: bool) -> Tables:
        """Read the tables. The application's view leaves out those that no state shows."""
        found = {}
        with connections[self.alias].cursor() as cursor:
            for name, (_, _, selection) in self._shapes.items():
                if typed and name in BOOKKEEPING:
                    continue
                cursor.execute(selection)
                fetched, last = cursor.fetchall(), self._last_read.get((name, typed))
                spelling = fetched, repr(fetched)  # Alone, equality would take 1.0 for 1, and the text may be abridged.
                if last is None or last[0] != spelling:
                    last = self._last_read[name, typed] = spelling, self._table(name, fetched, typed)
                found[name] = last[1]
        return found

    def _table(self, name: str, fetched: list[Sequence[Any]], typed: bool) -> Table:
        (key, columns, _), fields = self._shapes[name], self._fields.get(name, {})
        rows = as_rows(columns, fetched)
        for column in fields.keys() & columns if typed and rows else ():
            for convert in self._converters(fields[column]):
                for row in rows:
                    row[column] = convert(row[column])
        return Table(key, rows, [column for column, field in fields.items() if getattr(field, "generated", False)])

    @cached_property
    def _shapes(self) -> dict[str, tuple[list[str], list[str], str]]:
        """Each table's key, columns and query. Introspection is slow, and a replay doesn't migrate."""
        introspection, shapes = connections[self.alias].introspection, {}
        with connections[self.alias].cursor() as cursor:
            for name in introspection.table_names(cursor):
                cursor.execute(f"SELECT * FROM {self.quote(name)} WHERE 1 = 0")
                columns = [column[0] for column in cursor.description]
                if name in self._fields:
                    keys = {field.model._meta.pk for field in self._fields[name].values()}
                    key = [column for pk in keys for column in getattr(pk, "columns", [pk.column])]
                else:
                    key = introspection.get_primary_key_columns(cursor, name) or []
                shapes[name] = key, columns, self.selection(name, columns)
        return shapes

    @cached_property
    def _fields(self) -> dict[str, dict[str, Any]]:
        models = (model._meta for model in apps.get_models(include_auto_created=True) if not model._meta.proxy)
        ranked = sorted(models, key=lambda meta: meta.managed)
        return {meta.db_table: {field.column: field for field in meta.local_concrete_fields} for meta in ranked}

    def _converters(self, field: Any) -> list[Callable[[Any], Any]]:
        """Those that make the databases agree. A field's own, which may decrypt, are left out."""
        connection, column = connections[self.alias], field.cached_col
        converters = connection.ops.get_db_converters(column)
        if field.get_internal_type() in ("JSONField", "DurationField"):
            converters += field.get_db_converters(connection)
        return [partial(convert, expression=column, connection=connection) for convert in converters]


def is_for_tests(alias: str) -> bool:
    connection = connections[alias]
    name = str(connection.settings_dict["NAME"])
    if name == str(connection.settings_dict["TEST"].get("NAME")) or re.match(r"test(?![a-z])", Path(name).name):
        return True
    return bool(connection.vendor == "sqlite" and connection.is_in_memory_db())


def are_only_for(worker: str) -> bool:
    """Whether every alias is in memory, or is a test database that is named for this xdist worker."""
    return all(
        (connection.vendor == "sqlite" and connection.is_in_memory_db())
        or (is_for_tests(connection.alias) and worker in Path(str(connection.settings_dict["NAME"])).name)
        for connection in connections.all()
    )


def test_databases() -> list[DjangoDatabase]:
    """Return those that pytest-django has set up, and that this test may use."""
    usable = (
        alias for alias in connections if is_for_tests(alias) and not hasattr(connections[alias].cursor, "wrapped")
    )
    return [DjangoDatabase(alias) for alias in usable if not connections[alias].settings_dict["TEST"]["MIRROR"]]


def read(databases: Iterable[DjangoDatabase]) -> Tables:
    """Read the tables of every alias. Those of any but the default one are named `alias.table`."""
    return {
        name if database.alias == DEFAULT_DB_ALIAS else f"{database.alias}.{name}": table
        for database in databases
        for name, table in database.tables(typed=True).items()
    }


@contextmanager
def restored() -> Iterator[None]:
    """Let a replay commit, and undo its changes afterwards."""
    with ExitStack() as stack:
        for database in test_databases():
            stack.callback(_restore, database, database.tables(typed=False))
        stack.enter_context(_NO_FLUSH)
        restart_sequences()
        yield


def _restore(database: DjangoDatabase, start: Tables) -> None:
    with transaction.atomic(database.alias):
        database.restore(start)


def restart_sequences() -> None:
    for database in test_databases():
        database.restart_sequences()


@contextmanager
def _empty_stores() -> Iterator[None]:
    """Give a replay empty caches and a temporary `MEDIA_ROOT`. A cache's server may be shared, so it is left alone."""
    local = {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}
    own = {
        alias: cache if cache["BACKEND"].endswith(_LOCAL_CACHES) else {**local, "LOCATION": f"isplay-{alias}"}
        for alias, cache in settings.CACHES.items()
    }
    with tempfile.TemporaryDirectory() as media, override_settings(CACHES=own, MEDIA_ROOT=media):
        for cache in caches.all():
            cache.clear()
        yield


@contextmanager
def clean_slate() -> Iterator[None]:
    """Surround a replay of the application. Within another, which began before the fixtures, it does nothing."""
    if not (is_for_tests(DEFAULT_DB_ALIAS) or settings.DATABASES[DEFAULT_DB_ALIAS]["ENGINE"].endswith(".dummy")):
        remedy = "Let pytest-django's own `django_db_setup` make one, or give it a name that starts with `test_`."
        raise LoadError.of("Django's database isn't a test database, so no replay may write to it", remedy)
    with ExitStack() as stack:
        if not _slates:
            stack.enter_context(restored())
            stack.enter_context(_empty_stores())
        _slates.append(None)
        stack.callback(_slates.pop)
        yield
