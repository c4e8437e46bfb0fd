"""The groups of equal changes, as the overview lists them."""

from collections.abc import Mapping

from pytest_isplay.model.values import JsonObject
from pytest_isplay.report.bundle.shape import Bundle, change_groups
from pytest_isplay.report.html.abridging import MOST_ITEMS
from pytest_isplay.runner.groups import Group

_MOST_EXAMPLES = 3


def changes_json(bundle: Bundle, numbers: Mapping[tuple[str, str], int]) -> JsonObject:
    """`numbers` gives each fixture's place in the page's index, by project and file."""
    checks = {
        change.within(project.path).file: (numbers[project.path, file], check.name)
        for project in bundle.projects
        for file, own in project.checks_by_file()
        for check in own
        for change in check.changes
    }
    groups = change_groups(bundle)
    # Rare ones may hide a bug, and common ones account for most failures. Those in between can wait.
    kept = groups if len(groups) <= MOST_ITEMS else [*groups[: MOST_ITEMS // 2], *groups[-MOST_ITEMS // 2 :]]
    return {"groups": [_group(group, checks) for group in kept], "count": len(groups)}


def _group(group: Group, checks: Mapping[str, tuple[int, str]]) -> JsonObject:
    examples = [change for change, _ in group.variants[:_MOST_EXAMPLES]]
    return {
        "id": group.id,
        "verb": group.verb,
        "what": group.what,
        "examples": [{"pointer": one.pointer, "before": one.before, "after": one.after} for one in examples],
        "variants": len(group.variants),
        "files": len(group.files),
        "checks": [checks[file] for file in group.files[:MOST_ITEMS]],
    }
