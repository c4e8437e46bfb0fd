"""A misspelt constant never matches, and so turns its policy off."""

from collections.abc import Iterator
from dataclasses import replace

from rapidfuzz import fuzz, process

from pytest_isplay.gate.checks.invariants import check_policies
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, Unmatched
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.model.canonical import show
from pytest_isplay.model.values import FieldPath, Json, JsonObject, follow, thaw
from pytest_isplay.rules.tree import Aggregate, Apply, Bind, Body, Const, Expr, Not, Package, Pattern, Read, Span, Test
from pytest_isplay.world.base import kind_of, payload_of

_LONGEST_NEIGHBOUR = 100
_SLIP = 85
"""How close a declared tool's name is to one that was called, out of 100, before both look misspelt."""

Atom = tuple[Json, JsonObject]
"""Its fields and its envelope, so that a path's `in_envelope` picks one."""


def policy_item(scenario: Scenario, mode: Mode) -> Outcome:
    return replace(check_policies(scenario, mode), unmatched=tuple(dict.fromkeys(_unmatched(scenario))))


def _unmatched(scenario: Scenario) -> Iterator[Unmatched]:
    project, judged, atoms = scenario.project, scenario.judged, dict[str, list[Atom]]()
    assert project.policy is not None
    package, observations = project.policy.package, judged.timeline.observations
    for seen in observations:
        atoms.setdefault(kind_of(seen, project.kind_field), []).append((payload_of(seen, project.kind_field), seen))
    for atom in judged.snapshot["atoms"]:
        atoms.setdefault(atom["name"], []).append((atom["fields"], observations[atom["head"] - 1]))
    wanted = [(pattern.span, list(_in_pattern(pattern, atoms))) for _, pattern in package.patterns]
    if elsewhere := [found for rule in package.rules for found in _in_conditions(rule.body)]:
        known = {*_texts(list(atoms.values())), *_texts(judged.snapshot["facts"]), *_made(package)}
        wanted += [(span, [("the value", text, known)]) for span, text in elsewhere]
    for span, needs in wanted:
        for rank, (what, text, known) in enumerate(needs):
            if text not in known:
                others = (other for other in sorted(known) if len(other) <= _LONGEST_NEIGHBOUR)
                neighbour, closeness, _ = process.extractOne(text, others, scorer=fuzz.ratio) or (None, -1, 0)
                note = f"{span.where}: no timeline has {what} {show(text)}, so this condition never matches."
                note += f" The nearest is {show(neighbour)}." if neighbour is not None else ""
                is_meant = text in project.config.tools and closeness < _SLIP
                place = str(span.where) + (f" {text}" if what == "the value" else "")
                yield Unmatched(place, f"{rank:04}", "" if is_meant else note, closeness)


def _in_pattern(pattern: Pattern, atoms: dict[str, list[Atom]]) -> Iterator[tuple[str, str, set[str]]]:
    """Each text that it needs, with those that stand in that place. One that is missing explains all after it."""
    yield "the kind", pattern.kind, set(atoms)
    own = atoms.get(pattern.kind, [])
    fields = [
        (in_envelope, path, term)
        for (in_envelope, path), term in zip(pattern.paths, pattern.terms, strict=True)
        if (in_envelope, path) != (True, ("head",)) and (pattern.kind, path) != ("tool.result", ("status",))
    ]
    yield from (("the field", ".".join(path), _keys(own, in_envelope, path)) for in_envelope, path, _ in fields)
    for in_envelope, path, term in fields:
        if isinstance(term, Const) and type(term.value) is str:
            values = (follow(atom[in_envelope], path) for atom in own)
            yield f"the `{'.'.join(path)}`", term.value, {value for value in values if type(value) is str}
            own = [atom for atom in own if follow(atom[in_envelope], path) == term.value]
    for in_envelope, path, _ in fields:
        yield "beside those values the field", ".".join(path), _keys(own, in_envelope, path)


def _keys(atoms: list[Atom], in_envelope: bool, path: FieldPath) -> set[str]:
    holders = (follow(atom[in_envelope], path[:-1]) for atom in atoms)
    return {".".join((*path[:-1], key)) for holder in holders if type(holder) is dict for key in holder}


def _in_conditions(body: Body) -> Iterator[tuple[Span, str]]:
    for source in body.sources:
        yield from ((source.span, text) for term in source.terms if isinstance(source, Read) for text in _stated(term))
    for step in body.steps:
        if isinstance(step, Not | Aggregate):
            yield from _in_conditions(step.body)
        elif isinstance(step, Test) and step.call.operation in ("==", "!=", "in"):
            yield from ((step.span, text) for operand in step.call.args for text in _stated(operand))


def _made(package: Package) -> Iterator[str]:
    """The texts that the policy's own rules put in rows."""
    for rule in package.rules:
        for expr in (*rule.head, *(step.expr for step in rule.body.steps if isinstance(step, Bind))):
            yield from _stated(expr)


def _stated(expr: Expr) -> Iterator[str]:
    if isinstance(expr, Const):
        yield from _texts(thaw(expr.value))
    elif isinstance(expr, Apply) and expr.operation == "list":
        yield from (text for item in expr.args for text in _stated(item))


def _texts(value: Json) -> Iterator[str]:
    if type(value) is str:
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ():
        yield from _texts(item)
