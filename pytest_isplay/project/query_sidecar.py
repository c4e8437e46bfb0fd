"""`<name>.queries.json`: checks on what may be read, by whom and on what evidence."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType, field

from pytest_isplay.model.diagnostics import Diagnostic, InputError, Location
from pytest_isplay.model.jsontext import one_line
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.config import Strict, Text
from pytest_isplay.project.documents import Document, read_json
from pytest_isplay.project.fixtures import File


class Support(Strict, frozen=True):
    row: dict[str, Any]
    facts: list[str] | None = None
    counts: list[int] | None = None
    absent: list[str] | None = None


class QueryCheck(Strict, frozen=True):
    name: Text
    query: Text | None = None
    params: dict[str, Any] = field(default_factory=dict)
    caller: str | None = None
    head: int | None = None
    rows: Any | UnsetType = UNSET
    digest: Annotated[str, Meta(pattern="^sha256:[0-9a-f]{64}$")] | None = None
    denied: Literal["unknown_query", "forbidden", "bad_parameter", "unknown_head"] | None = None
    support: list[Support] | bool = False
    never: Text | None = None

    @property
    def lacks_rows(self) -> bool:
        """Whether it states no expectation, so that bless is to fill in `rows`."""
        stated = self.digest or self.denied or self.never or (isinstance(self.support, list) and self.support)
        return self.rows is UNSET and not stated


class QueryChecks(Strict, frozen=True):
    checks: list[QueryCheck]
    schema: str | None = field(default=None, name="$schema")


class QuerySidecar(msgspec.Struct, frozen=True):
    file: File
    document: Document
    checks: list[QueryCheck]

    def where(self, check: QueryCheck) -> Location:
        return self.document.locate(one_line(check.name))

    def problem(self, check: QueryCheck, cause: str, remedy: str = "", details: tuple[str, ...] = ()) -> Diagnostic:
        return Diagnostic(cause, self.where(check), details=details, remedy=remedy)


def read_query_sidecar(file: File, limits: Limits) -> QuerySidecar:
    document = read_json(file.path, file.name, limits)
    sidecar = QuerySidecar(file, document, document.convert(QueryChecks).checks)
    names = [check.name for check in sidecar.checks]
    problems = [
        sidecar.problem(check, f"the check `{check.name}` {fault}", "Correct it, or make it two checks.")
        for check, stated in zip(sidecar.checks, document.value["checks"], strict=True)
        if (fault := "shares its name with another" if names.count(check.name) > 1 else _fault(check, set(stated)))
    ]
    if problems:
        raise InputError(*dict.fromkeys(problems))
    return sidecar


def _fault(check: QueryCheck, keys: set[str]) -> str | None:
    if check.never:
        extra = sorted(keys - {"name", "never"})
        return f"has `never`, which covers every head and takes no `{extra[0]}`" if extra else None
    if not check.query:
        return "needs a `query` or a `never`"
    if check.denied and (extra := sorted(keys & {"rows", "digest", "support"})):
        return f"requires a denial, so it can't have `{extra[0]}`"
    return None


def sidecar_text(content: JsonObject) -> str:
    """The sidecar with one row, or one piece of support, a line."""

    def check_text(check: JsonObject) -> str:
        lists = {
            key: value
            for key, value in check.items()
            if key in ("rows", "support") and isinstance(value, list) and value
        }
        parts = [one_line({key: value for key, value in check.items() if key not in lists})[1:-1]]
        for key, items in lists.items():
            parts.append(f'"{key}": [\n' + ",\n".join(f"     {one_line(item)}" for item in items) + "\n   ]")
        return "  {" + ",\n   ".join(parts) + "}"

    schema = f'"$schema": {one_line(content["$schema"])},\n ' if "$schema" in content else ""
    return "{" + schema + '"checks": [\n' + ",\n".join(map(check_text, content["checks"])) + "\n]}\n"
