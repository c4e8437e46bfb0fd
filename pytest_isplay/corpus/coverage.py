"""Which rules fired, which guards tripped and which queries were checked.

A project's coverage is plain JSON, and so is any part of it: one test item's, one worker's, one shard's.

    project      its folder, from pytest's root
    unavailable  why it has no rule coverage, or null
    items        {kind, name, file, line, column, text, covered} for each "rule", "guard" and "query"
    corpus       how many fixtures it has
    fixtures     for each fixture that ran, those of its checks that didn't
    covered, total, percent, complete      sums of the above, which `merge_coverage` adds
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import lru_cache

import msgspec

from pytest_isplay.engine.evaluator import Engine
from pytest_isplay.model.values import JsonObject
from pytest_isplay.proofs.history import History
from pytest_isplay.rules.tree import Package, Relation, Rule, Stratum


def coverable(package: Package) -> list[Rule]:
    """An invariant isn't, since nothing may trip it."""
    return package.of_kind("derive", "assert", "retract", "guard", "query")


def item_json(rule: Rule, covered: bool) -> JsonObject:
    where = rule.span.where
    return {
        "kind": rule.kind if rule.kind in ("guard", "query") else "rule",
        "name": rule.name,
        "file": where.file,
        "line": where.line,
        "column": where.column,
        "text": rule.span.text,
        "covered": covered,
    }


def covered_rules(history: History, wanted: Collection[Rule]) -> set[Rule]:
    """Which of the wanted rules fired, and which guards tripped.

    A row doesn't say which rules gave it. So a second engine follows the accepted observations, in which each
    rule has a probe: its body again, with a head of its own. The engine under test stays as it is in production.
    """
    constraints, limits = history.package.constraints, history.rulebook.limits
    tripped = (name for rejection in history.rejections.values() for name, _ in rejection.violations)
    covered = {constraints[name] for name in tripped if name in constraints}
    package, probes = _with_probes(history.package)
    if waiting := {name: rule for name, rule in probes.items() if rule in wanted}:
        # The probes do all of the work again, and mustn't trip a limit.
        roomier = {"line_bytes": 2 * limits.line_bytes, "rows_per_observation": 2 * limits.rows_per_observation}
        twin = Engine(package, msgspec.structs.replace(limits, **roomier))
        covered.update(waiting.pop(name) for name in list(waiting) if twin.rows(name))
        for event in history.events:
            if waiting and event and event.head not in history.rejections:
                covered.update(waiting.pop(name) for name, _ in twin.step(event).changes if name in waiting)
    return covered


@lru_cache(maxsize=32)
def _with_probes(package: Package) -> tuple[Package, dict[str, Rule]]:
    writers = package.of_kind("derive", "assert", "retract")
    probed = {f"fired {number}": rule for number, rule in enumerate(writers)}  # No rule can spell such a name.
    probes = [
        replace(rule, kind="assert" if rule.on else "derive", name=name, columns=(), head=())
        for name, rule in probed.items()
    ]
    relations = {**package.relations, **{probe.name: Relation(probe.name, (), probe.span) for probe in probes}}
    strata = (*package.strata, *(Stratum((probe.name,), recursive=False) for probe in probes if not probe.on))
    return replace(package, relations=relations, rules=(*writers, *probes), strata=strata), probed


def merge_coverage(parts: Iterable[JsonObject]) -> list[JsonObject]:
    """One record for each project. Neither the order of the parts nor their grouping matters."""
    by_project: dict[str, list[JsonObject]] = {}
    for part in parts:
        by_project.setdefault(part["project"], []).append(part)
    return [_merged(project, by_project[project]) for project in sorted(by_project)]


def _merged(project: str, parts: list[JsonObject]) -> JsonObject:
    listed = sorted((item for part in parts for item in part["items"]), key=lambda item: item["covered"])
    items = {(item["file"], item["line"], item["column"]): item for item in listed}  # A covered one comes last.
    fixtures: dict[str, set[str]] = {}
    for part in parts:
        for name, not_run in part["fixtures"].items():
            fixtures.setdefault(name, set(not_run)).intersection_update(not_run)
    corpus, covered = max(part["corpus"] for part in parts), sum(item["covered"] for item in items.values())
    return {
        "project": project,
        "unavailable": min(filter(None, (part["unavailable"] for part in parts)), default=None),
        "covered": covered,
        "total": len(items),
        "percent": 1000 * covered // len(items) / 10 if items else None,  # Rounded down, so that 100 means all.
        "complete": len(fixtures) >= corpus and not any(fixtures.values()),
        "corpus": corpus,
        "fixtures": {name: sorted(fixtures[name]) for name in sorted(fixtures)},
        "items": [items[place] for place in sorted(items)],
    }
