"""Joining results, whether of workers or of shards. The order in which they come makes no difference."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar, get_args

import msgspec
from msgspec.structs import replace

from pytest_isplay.gate.table import GOLDEN
from pytest_isplay.model.canonical import canonical
from pytest_isplay.model.diagnostics import Diagnostic, InputError, Location, and_more
from pytest_isplay.report.bundle.shape import Check, Coverable, FixtureResult, ProjectResult
from pytest_isplay.report.result import Reason

Member = TypeVar("Member")
_PRECEDENCE = ("failed", "expected_failure", "passed", *get_args(Reason), "skipped")
_MOST_DIFFERENCES = 10


def precedence(check: Check) -> tuple[int, str]:
    """Rank the result of a check.

    Of two results of one check, the lesser stands: a failure before a pass, and a pass before a skip.
    """
    word = check.reason if check.status == "skipped" and check.reason else check.status
    return _PRECEDENCE.index(word), canonical(msgspec.to_builtins(check))


def merged_checks(checks: Iterable[Check]) -> list[Check]:
    groups = _grouped(checks, lambda check: check.name)
    standing = [min(group, key=precedence) if len(group) > 1 else group[0] for group in groups]
    return sorted(standing, key=lambda check: check.name != GOLDEN)


def merged(projects: Iterable[ProjectResult]) -> list[ProjectResult]:
    return [
        replace(
            group[0],
            checks=merged_checks(check for project in group for check in project.checks),
            fixtures=_merged_fixtures(fixture for project in group for fixture in project.fixtures),
            coverage=_merged_coverage(item for project in group for item in project.coverage),
        )
        for group in _grouped(projects, lambda project: project.path)
    ]


def _merged_fixtures(fixtures: Iterable[FixtureResult]) -> list[FixtureResult]:
    return [
        replace(min(group, key=_by_golden), checks=merged_checks(check for one in group for check in one.checks))
        for group in _grouped(fixtures, lambda fixture: fixture.file)
    ]


def _merged_coverage(items: Iterable[Coverable]) -> list[Coverable]:
    by_place = {(item.file, item.line, item.column): item for item in sorted(items, key=lambda item: item.covered)}
    return [by_place[place] for place in sorted(by_place)]


def _by_golden(fixture: FixtureResult) -> tuple[object, ...]:
    """The output's digest goes with the `golden` that stands."""
    goldens = [precedence(check) for check in fixture.checks if check.name == GOLDEN]
    return not goldens, goldens, fixture.output_digest or "~"


def _grouped(members: Iterable[Member], key: Callable[[Member], str]) -> list[list[Member]]:
    groups: dict[str, list[Member]] = {}
    for member in members:
        groups.setdefault(key(member), []).append(member)
    return [groups[name] for name in sorted(groups)]


def check_same_corpus(shards: Mapping[str, Sequence[ProjectResult]]) -> None:
    """Check that bundles can be merged.

    Raises InputError unless all of them, given by name, come from the same packages and the same files.
    """
    (first_name, first), *others = shards.items()
    for name, other in others:
        if found := list(differences(first, other)):
            more = and_more(len(found) - _MOST_DIFFERENCES)
            cause = f"can't be merged with {first_name}: {found[0]}"
            remedy = "Run every shard on the same commit, from the same folder."
            raise InputError(Diagnostic(cause, Location(name), "", (*found[1:_MOST_DIFFERENCES], *more), remedy))


def differences(left: Sequence[ProjectResult], right: Sequence[ProjectResult]) -> Iterator[str]:
    ours, theirs = ({project.path: project for project in side} for side in (left, right))
    if ours.keys() != theirs.keys():
        yield f"they are of different packages, in the projects {_listed(ours)} and {_listed(theirs)}"
        return
    for path, project in ours.items():
        yield from _project_differences(project, theirs[path], "" if path == "." else f"{path}/")


def _listed(paths: Iterable[str]) -> str:
    return f"({', '.join(sorted(paths))})"


def _project_differences(left: ProjectResult, right: ProjectResult, folder: str) -> Iterator[str]:
    if left.package != right.package:
        parts = [
            part
            for part in ("rules", "modules", "settings")
            if getattr(left.package, part) != getattr(right.package, part)
        ]
        where = folder and f" in {folder}"
        yield f"they are of different packages{where}, whose {' and '.join(parts) or 'digests'} differ"
    if left.tool_fixtures_digest != right.tool_fixtures_digest:
        yield f"the files in {folder}tool-fixtures/ differ"
    ours, theirs = ({fixture.file: fixture for fixture in side.fixtures} for side in (left, right))
    for file in sorted(ours.keys() | theirs.keys()):
        if file not in ours or file not in theirs:
            yield f"only one has the timeline {folder}{file}"
        elif ours[file].timeline_digest != theirs[file].timeline_digest:
            yield f"the timeline {folder}{file} differs"
        elif ours[file].sidecars_digest != theirs[file].sidecars_digest:
            yield f"the sidecars or expected files of {folder}{file} differ"


def with_checks(
    projects: list[ProjectResult], results: Iterable[tuple[tuple[str, str], Check, str | None]]
) -> list[ProjectResult]:
    """Put the results of checks into the projects.

    Each result has a project's path with a file (none for the project's own), a check, and an output's digest.
    """
    checks: dict[tuple[str, str], list[Check]] = {}
    goldens: dict[tuple[str, str], list[tuple[object, str]]] = {}
    for place, check, output_digest in results:
        checks.setdefault(place, []).append(check)
        if output_digest:
            goldens.setdefault(place, []).append((precedence(check), output_digest))
    return [
        replace(
            project,
            checks=merged_checks([*project.checks, *checks.get((project.path, ""), ())]),
            fixtures=[
                replace(
                    fixture,
                    checks=merged_checks([*fixture.checks, *checks.get(place := (project.path, fixture.file), ())]),
                    output_digest=min(goldens[place])[1] if place in goldens else None,
                )
                for fixture in project.fixtures
            ],
        )
        for project in projects
    ]
