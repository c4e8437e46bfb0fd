"""A misspelt kind or field never matches, and nothing else would say so."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from pytest_isplay.model.canonical import canonical
from pytest_isplay.model.diagnostics import did_you_mean
from pytest_isplay.model.evaluator import SETTLED
from pytest_isplay.model.garbage import collector_paused
from pytest_isplay.model.values import MISSING, Json, JsonObject, follow, freeze
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.rules.tree import Const, Package, Pattern
from pytest_isplay.world.base import kind_of, payload_of
from pytest_isplay.world.rulebook import Rulebook

Seen = tuple[Json, JsonObject]
"""An atom's fields and its envelope, so that a path's `in_envelope` picks one."""

_READ_BY_US = {"tool.result", "query.request", "query.result"}


@collector_paused()
def unread_notes(rulebook: Rulebook, timeline: Timeline, snapshot: JsonObject | None) -> list[str]:
    """The kinds that no rule reads, and the pattern fields that no atom of their kind had."""
    atoms: defaultdict[str, list[Seen]] = defaultdict(list)
    for observation in timeline.observations:
        if (kind := kind_of(observation, rulebook.kind_field)) not in rulebook.mappers:
            atoms[kind].append((payload_of(observation, rulebook.kind_field), observation))
    for atom in snapshot["atoms"] if snapshot else ():
        atoms[atom["name"]].append((atom["fields"], timeline.observations[atom["head"] - 1]))
    patterns = [pattern for _, pattern in rulebook.package.patterns]
    read = {pattern.kind for pattern in patterns}
    notes = [
        f"no rule reads the kind `{kind}`. {did_you_mean(kind, read - atoms.keys())}"
        for kind in sorted(atoms.keys() - read - _READ_BY_US)
    ]
    notes += [note for pattern in patterns for note in _absent_fields(pattern, atoms.get(pattern.kind, []))]
    notes += _idle_conditions(rulebook.package, atoms)
    notes += _idle_results(rulebook, timeline, snapshot) if snapshot else ()
    return list(dict.fromkeys(map(str.strip, notes)))


def _idle_conditions(package: Package, kinds: Collection[str]) -> Iterator[str]:
    for source, _ in (found for rule in package.rules for found in rule.all_sources()):
        if isinstance(source, Pattern):
            if source.kind in package.relations and source.kind not in kinds:
                yield f"{source.span.where}: braces match an observation. For the relation, write `{source.kind}(...)`."
        elif not (package.writers[source.relation] or source.relation.startswith("effect.")):
            yield f"{source.span.where}: no rule writes `{source.relation}`, so it is always empty."


def _idle_results(rulebook: Rulebook, timeline: Timeline, snapshot: JsonObject) -> Iterator[str]:
    """Results for an intent's tool whose arguments are those of no effect, while one is still waiting."""
    waiting = {effect["tool"] for effect in snapshot["effects"] if effect["status"] not in SETTLED}
    asked = {canonical([effect["tool"], effect["args"]]) for effect in snapshot["effects"] if effect["tool"] in waiting}
    for head, observation in enumerate(timeline.observations if waiting else (), 1):
        result = (
            payload_of(observation, rulebook.kind_field)
            if kind_of(observation, rulebook.kind_field) == "tool.result"
            else {}
        )
        tool = follow(result, ("tool",))
        if isinstance(tool, str) and tool in waiting and canonical([tool, result.get("args", {})]) not in asked:
            yield f"{timeline.where(head)}: this result settles nothing: no call of `{tool}` has exactly those `args`."


def _absent_fields(pattern: Pattern, atoms: list[Seen]) -> Iterator[str]:
    for in_envelope, path in pattern.paths:
        implied = path == ("head",) if in_envelope else (pattern.kind, path) == ("tool.result", ("status",))
        if implied or any(follow(atom[in_envelope], path) is not MISSING for atom in atoms):
            continue
        # Another tool's result, say, isn't expected to have this one's fields.
        if holders := [follow(atom[in_envelope], path[:-1]) for atom in atoms if not _is_for_others(pattern, atom)]:
            keys = {key for holder in holders if isinstance(holder, dict) for key in holder}
            name = "$" * in_envelope + ".".join(path)
            yield f"{pattern.span.where}: no `{pattern.kind}` had the field `{name}`. {did_you_mean(path[-1], keys)}"


def _is_for_others(pattern: Pattern, atom: Seen) -> bool:
    return any(
        isinstance(term, Const) and freeze(follow(atom[in_envelope], path)) not in (MISSING, term.value)
        for (in_envelope, path), term in zip(pattern.paths, pattern.terms, strict=True)
    )
