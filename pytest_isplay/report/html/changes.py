"""The overview's groups of changes: those unlike the rest, the commonest, and the others."""

from collections import defaultdict
from collections.abc import Mapping

from pytest_isplay.compare.groups import MOST_APART, Change, Group
from pytest_isplay.model.values import JsonObject
from pytest_isplay.report.bundle.shape import Bundle, change_groups
from pytest_isplay.report.html.abridging import MOST_ITEMS

_MOST_COMMON = 3
_FEWEST_TO_JOIN = 3

_Checks = Mapping[str, tuple[int, str]]
"""For each expected file, its fixture's place in the page's index, and the check."""


def changes_json(bundle: Bundle, numbers: Mapping[tuple[str, str], int]) -> JsonObject:
    """Give the overview's groups of changes.

    `numbers` gives each fixture's place in the page's index, by project and file.
    """
    checks = {
        change.within(project.path).file: (numbers[project.path, file], check.name)
        for project in bundle.projects
        for file, own in project.checks_by_file()
        for check in own
        for change in check.changes
    }
    groups = change_groups(bundle)
    odd = [group for group in groups if group.is_unlike]
    usual = sorted(_joined([group for group in groups if not group.is_unlike]), key=lambda group: len(group.files))
    shared = [group for group in usual if len(group.files) > 1]
    common = sorted(shared, key=lambda group: -len(group.files))[:_MOST_COMMON]
    parts = {"odd": odd, "common": common, "others": [group for group in usual if group not in common]}
    ids = {group.id for group in groups}
    return {
        name: {
            "groups": [_group(group, checks, has_id=group.id in ids) for group in part[: MOST_ITEMS // 2]],
            "count": len(part),
        }
        for name, part in parts.items()
    }


def _joined(groups: list[Group]) -> list[Group]:
    """Make one group of a place whose value is another in each file, or the common change would look like rare ones."""
    families = defaultdict[object, list[Group]](list)
    for group in groups:
        is_lone = len(group.files) == 1 and group.pointer
        families[group.changes[0].family if is_lone else id(group)].append(group)
    joined = []
    for family in families.values():
        whole = Group(tuple(change for group in family for change in group.changes))
        joined += [whole] if len(whole.files) >= _FEWEST_TO_JOIN else family
    return joined


def _group(group: Group, checks: _Checks, *, has_id: bool) -> JsonObject:
    return {
        "id": group.id if has_id else None,
        "verb": group.verb,
        "what": group.what,
        "examples": [_example(change, checks) for change, _ in group.variants[:MOST_APART]],
        "variants": len(group.variants),
        "files": len(group.files),
        "checks": [checks[file] for file in group.files[:MOST_ITEMS]],
    }


def _example(change: Change, checks: _Checks) -> JsonObject:
    sides = {"before": change.before, "after": change.after, "lines": list(change.lines)}
    return {"pointer": change.pointer, **sides, "check": checks[change.file]}
