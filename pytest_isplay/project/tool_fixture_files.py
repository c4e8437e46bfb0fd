"""`tool-fixtures/*.json`: one stand-in for a tool's result a file."""

from pathlib import Path
from typing import Any, Final, Literal, get_args

import msgspec
from msgspec import field

from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.evaluator import RESULT_STATUSES
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.branch_sidecar import NAME_RULE, is_safe_name
from pytest_isplay.project.config import EffectClass, Strict, Text
from pytest_isplay.project.documents import Document, read_json
from pytest_isplay.project.fixtures import File

Provenance = Literal["recorded", "live_readonly", "analyst_fixture", "simulator", "ai_fixture", "live_explicit"]

FOLDER: Final = "tool-fixtures"
PROVENANCES: Final[tuple[str, ...]] = get_args(Provenance)
SCOPES: Final = ("replay", "branch", "project")
"""Narrowest first."""
_HINTS: Final = {
    "projectId": "Give the `name` in the project file or, without one, the name of the project's folder.",
    "replayId": "Copy it from the requirement, or write null for a wider scope.",
    "branchId": "Give the branch's name, or null for the whole project.",
    "matcher": 'Write {"argsHash": "..."}, {"exact": ARGS}, or the arguments themselves.',
    "status": f"Choose from: {', '.join(RESULT_STATUSES)}.",
    "sideEffectClass": f"Choose from: {', '.join(get_args(EffectClass))}.",
    "provenance": f"Choose from: {', '.join(PROVENANCES)}.",
    "metadata": "Write {}, or leave it out.",
    "scope": f"Under `metadata`, `scope` is one of: {', '.join(SCOPES)}.",
    "source": "It goes under `metadata`.",
}


class ToolFixture(Strict, frozen=True, rename="camel", kw_only=True):
    schema: str | None = field(default=None, name="$schema")
    project_id: Text
    replay_id: Text | None = None
    branch_id: Text | None = None
    tool_name: Text
    matcher: Any
    output: Any
    status: Literal["ok", "error", "unknown"] = "ok"
    variant: Text | None = None
    side_effect_class: EffectClass = "unknown"
    provenance: Provenance = "analyst_fixture"
    author: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)

    @property
    def scope(self) -> str:
        implied = "replay" if self.replay_id else "branch" if self.branch_id else "project"
        return str(self.metadata.get("scope", implied))

    @property
    def source(self) -> str | None:
        """Where the output came from. For a `recorded` one, a timeline's path from the project's folder."""
        return self.metadata.get("source")

    @property
    def wanted_hash(self) -> Any:
        """The hash that it matches, or None unless it matches by `argsHash`."""
        return self.matcher["argsHash"] if _only_key(self.matcher) == "argsHash" else None

    @property
    def wanted_args(self) -> Any:
        return self.matcher["exact"] if _only_key(self.matcher) == "exact" else self.matcher


def _only_key(value: Any) -> str | None:
    return next(iter(value)) if isinstance(value, dict) and len(value) == 1 else None


class ToolFixtureFile(msgspec.Struct, frozen=True, eq=False):
    file: File
    document: Document
    content: ToolFixture

    def __str__(self) -> str:
        content = self.content
        approval = f"; approved by: {content.metadata['approvedBy']}" if "approvedBy" in content.metadata else ""
        origin = f"author: {content.author or 'not given'}; source: {content.source or 'not given'}{approval}"
        return f"the tool fixture {self.file.name} ({content.provenance}; {origin})"

    def citation(self) -> JsonObject:
        """What every result that rests on it must say."""
        content = self.content
        audit = {key: content.metadata[key] for key in ("approvedBy",) if key in content.metadata}
        return {
            "file": self.file.name,
            "toolName": content.tool_name,
            "scope": content.scope,
            "variant": content.variant,
            "provenance": content.provenance,
            "author": content.author,
            "source": content.source,
            **audit,
        }


def tool_fixture_files(root: Path) -> list[File]:
    paths = (root / FOLDER).iterdir() if (root / FOLDER).is_dir() else ()
    names = sorted(path.name for path in paths if path.suffix.lower() == ".json" and not path.name.startswith("."))
    return [File(root / FOLDER / name, f"{FOLDER}/{name}") for name in names]


def read_tool_fixture(file: File, limits: Limits) -> ToolFixtureFile:
    return checked_tool_fixture(file, read_json(file.path, file.name, limits))


def checked_tool_fixture(file: File, document: Document) -> ToolFixtureFile:
    content = document.convert(ToolFixture, _HINTS)
    if fault := _value_fault(content) or _scope_fault(content) or _provenance_fault(content):
        raise InputError(document.problem(*fault))
    return ToolFixtureFile(file, document, content)


def _value_fault(content: ToolFixture) -> tuple[str, str, str] | None:
    if _only_key(content.matcher) == "argsHash" and not is_args_hash(content.wanted_hash):
        return "`argsHash` must be 64 hex digits, with no prefix", "Copy it from the requirement.", "argsHash"
    if content.variant and (content.variant.isdigit() or not is_safe_name(content.variant)):
        return f"`{content.variant}` can't name a variant", f"{NAME_RULE} A number alone names a trial.", "variant"
    for key in ("scope", "source", "approvedBy", "approvedAt"):
        if not isinstance(content.metadata.get(key, ""), str):
            return f"`metadata.{key}` must be text", "Correct that entry.", key
    return None


def is_args_hash(value: object) -> bool:
    return isinstance(value, str) and len(value) == 64 and not value.strip("0123456789abcdef")


def _scope_fault(content: ToolFixture) -> tuple[str, str, str] | None:
    if content.scope not in SCOPES:
        return f"`{content.scope}` isn't a scope", f"Choose from: {', '.join(SCOPES)}.", "scope"
    if content.scope == "project" and (content.replay_id or content.branch_id):
        return "the scope `project` takes neither `replayId` nor `branchId`", "Set both to null.", "scope"
    if content.scope != "project" and not (content.replay_id or (content.scope == "branch" and content.branch_id)):
        return f"the scope `{content.scope}` needs `{content.scope}Id`", "Copy it from the requirement.", "scope"
    return None


def _provenance_fault(content: ToolFixture) -> tuple[str, str, str] | None:
    if content.provenance == "recorded" and not content.source:
        remedy = "Name that timeline in `metadata.source`, or copy the result with `isplay fixtures add --from`."
        return "a `recorded` tool fixture must cite the timeline that holds its result", remedy, "provenance"
    missing = [key for key in ("approvedBy", "source", "approvedAt") if not content.metadata.get(key)]
    if content.provenance == "live_explicit" and missing:
        remedy = "Add it with `isplay fixtures add --provenance live_explicit --approved-by WHO --source WHERE`."
        return f"a `live_explicit` tool fixture needs `metadata.{missing[0]}` for its audit trail", remedy, "provenance"
    return None
