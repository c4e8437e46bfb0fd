"""Causes in an application's setup that a failure or a blessed file wouldn't show."""

import re
from typing import Final

import httpx

from pytest_isplay.model.diagnostics import counted
from pytest_isplay.web.tables import BOOKKEEPING, Tables

NO_TABLES: Final = "the database has no tables. Run the application's migrations, or create them in its pytest fixture."
CSRF: Final = (
    "a request was refused for its CSRF token. Turn that check off in a pytest fixture, as Flask-WTF's "
    "`WTF_CSRF_ENABLED = False` does, or `$save` the token from `body.forms.0.fields` and send it."
)
_CSRF_REFUSAL: Final = re.compile(rb"(?i)csrf[\w ]{0,24}\b(missing|invalid|incorrect|expired|failed|not match)")


def lacks_its_csrf_token(request: httpx.Request, response: httpx.Response) -> bool:
    return request.method != "GET" and bool(_CSRF_REFUSAL.search(response.content))


def about_other_rows(start: Tables) -> list[str]:
    """Warn of the rows in a database that isn't the replay's own, such as the one that the user develops with."""
    if not (rows := sum(len(table.rows) for name, table in start.items() if name not in BOOKKEEPING)):
        return []
    return [
        f"the database isn't one for tests, and had {counted(rows, 'row')} at the start. Ids and pages change with "
        "its rows, so for the same result on every machine, have `database` give a test database."
    ]
