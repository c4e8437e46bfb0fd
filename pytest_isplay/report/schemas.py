"""The JSON Schemas in `schemas/`. To renew them: `python -m pytest_isplay.report.schemas`."""

import inspect
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import UNSET, UnsetType

from pytest_isplay.calls.metrics import Metrics
from pytest_isplay.model.jsontext import indented
from pytest_isplay.model.values import Json, JsonObject
from pytest_isplay.project.branch_sidecar import Branches, Count, Ordinal
from pytest_isplay.project.query_sidecar import QueryChecks
from pytest_isplay.project.tool_fixture_files import ToolFixture
from pytest_isplay.report.bundle.shape import Bundle
from pytest_isplay.report.exports import formats
from pytest_isplay.report.exports.formats import Shape

FOLDER = Path(__file__).parent.parent / "schemas"


# Expected files are compared as plain values, so their shape is stated only here.
class Atom(Shape, frozen=True):
    head: Ordinal
    name: str
    fields: dict[str, Any]


class RowAtHead(Shape, frozen=True):
    head: Ordinal
    relation: str
    row: dict[str, Any]


class Effect(Shape, frozen=True):
    head: Ordinal
    tool: str
    args: dict[str, Any]
    status: Literal["requested", "withdrawn", "reconcile_required", "succeeded", "failed"]


class Violation(Shape, frozen=True):
    head: Ordinal
    name: str
    row: dict[str, Any]


class Output(Shape, frozen=True):
    head: Ordinal
    value: Any


class Edit(Shape, frozen=True, kw_only=True):
    """One of `add`, `set` and `remove` points into the state. In their order, edits build that of each head."""

    head: Count
    add: str | UnsetType = UNSET
    set: str | UnsetType = UNSET
    remove: str | UnsetType = UNSET
    value: Any = UNSET


class IdRow(Shape, frozen=True, kw_only=True):
    """Either where an `id` first appeared, on the `nth` line of its `kind`, or a `constant` that keeps its text."""

    id: str | UnsetType = UNSET
    head: Count | UnsetType = UNSET
    kind: str | UnsetType = UNSET
    nth: Count | UnsetType = UNSET
    at: list[str] | UnsetType = UNSET
    constant: str | UnsetType = UNSET


class Outcome(Shape, frozen=True, kw_only=True):
    """Rules give `atoms` to `contradictions`, and your own evaluator `state` and `outputs`. A branch adds the rest."""

    observations: Count | UnsetType = UNSET
    atoms: list[Atom] | UnsetType = UNSET
    facts: dict[str, list[dict[str, Any]]] | UnsetType = UNSET
    retracted: list[RowAtHead] | UnsetType = UNSET
    effects: list[Effect] | UnsetType = UNSET
    contradictions: list[RowAtHead] | UnsetType = UNSET
    state: Any = UNSET
    outputs: list[Output] | UnsetType = UNSET
    violations: list[Violation] | UnsetType = UNSET
    thinned_after: Count | UnsetType = UNSET
    steps: list[Edit] | UnsetType = UNSET
    agent: list[dict[str, Any]] | UnsetType = UNSET
    metrics: Metrics | UnsetType = UNSET
    tool_fixtures: list[dict[str, Any]] | UnsetType = UNSET


class Expected(Outcome, frozen=True):
    """What bless froze, for a timeline or a branch. A branch with variants has an outcome for each."""

    format: Literal[1]
    ids: list[IdRow] | UnsetType = UNSET
    variants: dict[str, Outcome] | UnsetType = UNSET


SHAPES: dict[str, type] = {
    "package": formats.PackageExport,
    "observations": formats.ObservationsExport,
    "facts": formats.FactsExport,
    "projections": formats.ProjectionsExport,
    "graph": formats.GraphExport,
    "composition": formats.CompositionExport,
    "bundle": Bundle,
    "expected": Expected,
    "queries": QueryChecks,
    "branches": Branches,
    "tool-fixture": ToolFixture,
}


def schema_of(name: str) -> JsonObject:
    generated = msgspec.json.schema(SHAPES[name])
    for definition in generated["$defs"].values():
        if "description" in definition:  # Python 3.13 strips a docstring's margin, and earlier ones don't.
            definition["description"] = inspect.cleandoc(definition["description"])
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": f"pytest-isplay: {name}"}
    plain: Json = msgspec.json.decode(msgspec.json.encode(generated))
    return {**dialect, **plain}


def schema_file(name: str) -> Path:
    return FOLDER / f"{name}.schema.json"


if __name__ == "__main__":
    for shape in SHAPES:
        schema_file(shape).write_bytes(f"{indented(schema_of(shape))}\n".encode())
