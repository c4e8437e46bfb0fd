"""A misspelt kind or field never matches, and nothing else would say so."""

from collections import defaultdict

from pytest_isplay.model.diagnostics import did_you_mean
from pytest_isplay.model.values import MISSING, Json, JsonObject, follow
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.world.base import payload_of
from pytest_isplay.world.rulebook import Rulebook

_READ_BY_US = ("tool.result", "query.request", "query.result")


def unread_notes(rulebook: Rulebook, timeline: Timeline, snapshot: JsonObject | None) -> list[str]:
    """The kinds that no rule reads, and the pattern fields that no atom of their kind had."""
    atoms: defaultdict[str, list[tuple[Json, JsonObject]]] = defaultdict(list)
    for observation in timeline.observations:
        if (kind := observation[rulebook.kind_field]) not in rulebook.mappers:
            atoms[kind].append((payload_of(observation, rulebook.kind_field), observation))
    for atom in snapshot["atoms"] if snapshot else ():
        atoms[atom["name"]].append((atom["fields"], timeline.observations[atom["head"] - 1]))
    patterns = [pattern for _, pattern in rulebook.package.patterns]
    read = {pattern.kind for pattern in patterns}
    notes = []
    for kind in sorted(atoms.keys() - read - set(_READ_BY_US)):
        notes.append(f"no rule reads the kind `{kind}`. {did_you_mean(kind, read - atoms.keys())}")
    for pattern in patterns:
        seen = atoms.get(pattern.kind, [])
        for in_envelope, path in pattern.paths if seen else ():
            implied = path == ("head",) if in_envelope else (pattern.kind, path) == ("tool.result", ("status",))
            if not implied and all(follow(atom[in_envelope], path) is MISSING for atom in seen):
                holders = (follow(atom[in_envelope], path[:-1]) for atom in seen)
                keys = {key for holder in holders if isinstance(holder, dict) for key in holder}
                name = "$" * in_envelope + ".".join(path)
                notes.append(
                    f"{pattern.span.where}: no `{pattern.kind}` had the field `{name}`. {did_you_mean(path[-1], keys)}"
                )
    return list(dict.fromkeys(map(str.strip, notes)))
