"""What `isplay export` gives for a project and for each of its timelines. All of it is masked here."""

from collections.abc import Iterable

import msgspec

from pytest_isplay.corpus.compose.composition import Composition
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.canonical import digest, fact_id, row_order
from pytest_isplay.model.diagnostics import UsageError
from pytest_isplay.model.values import JsonObject
from pytest_isplay.project.project import Project
from pytest_isplay.proofs.prover import Prover
from pytest_isplay.report.exports import formats
from pytest_isplay.report.exports.identity import identity_of, timeline_digest
from pytest_isplay.report.text.proofs import proofs_json
from pytest_isplay.rules.fingerprint import query_digest
from pytest_isplay.rules.tree import Column, Package, Pattern, Read, Relation, Rule


def package_export(project: Project) -> formats.PackageExport:
    project.load()
    rulebook = project.rulebook
    package = rulebook.package if rulebook else Package({}, (), ())
    content = {
        "name": project.config.name,
        "evaluator": project.config.evaluator,
        "untrusted": sorted(pattern.span.text for pattern in package.untrusted),
        "relations": [_relation(package, package.relations[name]) for name in sorted(package.relations)],
        "rules": list(map(_rule, package.rules)),
        "queries": [_query(package, package.queries[name]) for name in sorted(package.queries)],
    }
    mappers = {kind: list(mapper.emits) for kind, mapper in rulebook.mappers.items()} if rulebook else {}
    return msgspec.convert(_masked(project, content) | {"mappers": mappers}, formats.PackageExport)


def composition_export(project: Project) -> formats.CompositionExport:
    project.load()
    return msgspec.convert(_masked(project, Composition(project).as_json()), formats.CompositionExport)


def _masked(project: Project, content: JsonObject) -> JsonObject:
    return {"format": 1, "package": msgspec.to_builtins(identity_of(project)), **project.redactor().mask(content)}


def _columns(columns: Iterable[Column]) -> list[JsonObject]:
    return [{"name": column.name, "type": column.type} for column in columns]


def _relation(package: Package, relation: Relation) -> JsonObject:
    return {
        "name": relation.name,
        "columns": _columns(relation.columns),
        "key": None if relation.key is None else [relation.columns[position].name for position in relation.key],
        "stored": relation.name in package.stored,
        "effect": relation.effect_class if relation.tool else None,
        "escalation": relation.escalation,
    }


def _rule(rule: Rule) -> JsonObject:
    sources = [source for source, _ in rule.all_sources()]
    return {
        "id": f"{rule.span.where.file}:{rule.span.where.line}",
        "kind": rule.kind,
        "name": rule.name,
        "source": rule.source,
        "reads": sorted({source.relation for source in sources if isinstance(source, Read)}),
        "matches": sorted({source.kind for source in sources if isinstance(source, Pattern)}),
    }


def _query(package: Package, query: Rule) -> JsonObject:
    return {
        "name": query.name,
        "params": _columns(query.params),
        "columns": _columns(query.columns),
        "allow": None if query.allow is None else list(query.allow),
        "digest": query_digest(package, query.name),
    }


def heading(scenario: Scenario) -> tuple[str, str]:
    """The first two fields of whatever is exported of a timeline."""
    return scenario.redactor.mask_text(scenario.timeline.name), timeline_digest(scenario.timeline)


def observations_of(scenario: Scenario) -> formats.Observations:
    timeline, mask, (file, own_digest) = scenario.timeline, scenario.explore().mask, heading(scenario)
    observations = [
        formats.Observation(
            mask(str(timeline.where(head))),
            head,
            line,
            mask(observation),
            mask(sorted(timeline.declared.get(head, ()))),
        )
        for head, (line, observation) in enumerate(zip(timeline.line_numbers, timeline.observations, strict=True), 1)
    ]
    return formats.Observations(file, own_digest, observations)


def facts_of(scenario: Scenario) -> formats.Facts:
    snapshot = scenario.snapshot
    masked = scenario.redactor.mask(snapshot)
    facts = [
        formats.Fact(fact_id(relation, tuple(row.values())), relation, row)
        for relation, rows in masked.get("facts", {}).items()
        for row in rows
        if isinstance(row, dict)
    ]
    return formats.Facts(*heading(scenario), snapshot["observations"], digest(snapshot), facts, masked.get("state"))


def graph_of(scenario: Scenario) -> formats.Graph:
    if scenario.project.rulebook is None:
        cause = "the provenance graph comes from rules, and this project has an evaluator of its own"
        raise UsageError.of(cause, "Export its `facts`.", scenario.project.setting("evaluator"))
    history, prover = scenario.history, Prover(scenario.history)
    proofs = [
        prover.prove(name, row, history.head)
        for name in sorted(history.package.relations)
        if not history.package.relations[name].private
        for row in sorted(history.rows(name, history.head), key=row_order)
    ]
    proofs += [
        prover.prove_violation(head, name, row)
        for head, rejection in history.rejections.items()
        for name, row in sorted(rejection.violations, key=lambda fact: fact_id(*fact))
    ]
    scenario.secrets.note([graph := proofs_json(proofs, scenario.timeline)])
    nodes = [formats.Node(name, **scenario.redactor.mask(node)) for name, node in graph["nodes"].items()]
    return formats.Graph(*heading(scenario), graph["roots"], nodes)
