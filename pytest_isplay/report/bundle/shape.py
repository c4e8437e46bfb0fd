"""The verification bundle: its shape, and the verdict that follows from its checks."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any, Literal

from pytest_isplay.compare.groups import Change, Group, grouped
from pytest_isplay.gate.outcomes import Status
from pytest_isplay.model.diagnostics import InputError, and_more, counted
from pytest_isplay.model.limits import Limits
from pytest_isplay.model.values import Json
from pytest_isplay.project.branch_sidecar import Count, Ordinal
from pytest_isplay.project.documents import read_json
from pytest_isplay.report.exports.formats import Digest, Export, Identity, Shape
from pytest_isplay.report.result import Problem, Reason

_MOST_GAPS = 10
_WRAPPED_VALUES = Limits(nesting=400)


class Check(Shape, frozen=True, omit_defaults=True):
    """One test item. A failed one has a `code`, and perhaps its timeline's `line`; a skipped one has a `reason`."""

    name: str
    status: Status
    reason: Reason | None = None
    code: str | None = None
    line: Ordinal | None = None
    note: str = ""
    problems: tuple[Problem, ...] = ()
    hints: tuple[str, ...] = ()
    written: tuple[str, ...] = ()
    evidence: Any = None
    changes: tuple[Change, ...] = ()


class FixtureResult(Shape, frozen=True):
    """A digest is null if the timeline can't be read, or if `golden` didn't replay it."""

    file: str
    timeline_digest: Digest | None
    sidecars_digest: Digest
    output_digest: Digest | None
    checks: list[Check]


class Coverable(Shape, frozen=True):
    """A rule is covered if it fired, a guard if it tripped, and a query if it was answered."""

    kind: Literal["rule", "guard", "query"]
    name: str
    file: str
    line: Ordinal
    column: Count
    text: str
    covered: bool


class ProjectResult(Shape, frozen=True):
    """One project's part of a bundle.

    `path` starts at the deepest folder that holds every project. `name` is null unless it is configured.
    """

    path: str
    name: str | None
    package: Identity
    tool_fixtures_digest: Digest
    checks: list[Check]
    fixtures: list[FixtureResult]
    coverage: list[Coverable]

    def checks_by_file(self) -> list[tuple[str, list[Check]]]:
        """The project's own have an empty file."""
        return [("", self.checks), *((fixture.file, fixture.checks) for fixture in self.fixtures)]

    def all_checks(self) -> Iterator[Check]:
        yield from self.checks
        yield from (check for fixture in self.fixtures for check in fixture.checks)


class Totals(Shape, frozen=True):
    passed: Count
    failed: Count
    skipped: Count


class Bundle(Export, frozen=True, tag="bundle", omit_defaults=True):
    """Every check of a corpus. `status` is `passed` only if all that apply ran and passed, those of verify too."""

    status: Literal["passed", "failed", "incomplete"]
    partial: bool
    totals: Totals
    skipped: dict[str, Count]
    projects: list[ProjectResult]
    artifacts: dict[Digest, Any]
    written: Count = 0
    """How many files the run wrote, if it was a bless. Those weren't compared with anything."""


def bundle_of(projects: Iterable[ProjectResult]) -> Bundle:
    ordered = sorted(projects, key=lambda project: (project.path != ".", project.path))
    checks = [check for project in ordered for check in project.all_checks()]
    counts = Counter(check.status for check in checks)
    reasons = Counter[str](check.reason or "not_reached" for check in checks if check.status == "skipped")
    gaps = reasons.keys() - {"not_applicable"}
    return Bundle(
        format=1,
        status="failed" if counts["failed"] else "incomplete" if gaps or not counts["passed"] else "passed",
        partial=bool(gaps - {"verify_only"}),
        totals=Totals(counts["passed"], counts["failed"], counts["skipped"]),
        skipped=dict(reasons),
        projects=ordered,
        artifacts=dict(artifact for check in checks for artifact in _artifacts(check.evidence)),
        written=sum(len(check.written) for check in checks),
    )


def _artifacts(evidence: Json) -> Iterator[tuple[str, Json]]:
    """The arguments of each requirement, wherever a check's evidence holds one."""
    waiting = [evidence]
    for value in waiting:
        if isinstance(value, dict) and re.fullmatch("sha256:[0-9a-f]{64}", str(value.get("argsArtifactId"))):
            yield value["argsArtifactId"], value.get("args")
        elif isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value


def change_groups(bundle: Bundle) -> list[Group]:
    """Those of the expected files that differ. A file starts where the projects' `path`s do."""
    return grouped(
        change.within(project.path)
        for project in bundle.projects
        for check in project.all_checks()
        for change in (check.changes if check.status == "failed" else ())
    )


def verdict_text(bundle: Bundle) -> str:
    totals = bundle.totals
    counts = f"{totals.passed:,} passed, {totals.failed:,} failed, {totals.skipped:,} skipped"
    gaps = ["only part of the corpus ran"] if bundle.partial else []
    if "verify_only" in bundle.skipped:
        gaps.append("not verified")
    if bundle.written:
        gaps.append(f"{counted(bundle.written, 'file')} written by bless")
    return "; ".join([f"{bundle.status}: {counts}", *gaps])


def gaps_text(bundle: Bundle) -> list[str]:
    """The checks that keep it from being complete."""
    gaps = [
        f"  {PurePosixPath(project.path, file)}::{check.name} ({check.reason})"
        for project in bundle.projects
        for file, checks in [("", project.checks), *((each.file, each.checks) for each in project.fixtures)]
        for check in checks
        if check.status == "skipped" and check.reason != "not_applicable"
    ]
    return ["These didn't run. Is a shard missing?", *gaps[:_MOST_GAPS], *and_more(len(gaps) - _MOST_GAPS)]


def read_bundle(path: Path, name: str) -> Bundle:
    document = read_json(path, name, _WRAPPED_VALUES, unique_keys=False)
    content = document.value if isinstance(document.value, dict) else {}
    if content.get("export") != "bundle":
        remedy = "Give the files that --isplay-bundle or `isplay export bundle` wrote."
        raise InputError(document.problem("this isn't a verification bundle", remedy, "export"))
    if type(version := content.get("format")) is int and version > 1:
        cause = f"format {version} is newer than this release reads (1)"
        raise InputError(document.problem(cause, "To read it, upgrade pytest-isplay.", "format"))
    return document.convert(Bundle)
