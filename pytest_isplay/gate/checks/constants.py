"""A misspelt constant never matches, and so turns its policy off. A plain run notes that, and verify fails."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz import fuzz, process

from pytest_isplay.gate.checks.invariants import check_policies
from pytest_isplay.gate.mode import Mode
from pytest_isplay.gate.outcomes import Outcome, Unmatched, failed
from pytest_isplay.gate.scenario import Scenario
from pytest_isplay.harness.worlds import open_rules
from pytest_isplay.model.canonical import show
from pytest_isplay.model.diagnostics import Diagnostic, IsplayError, Location, and_more
from pytest_isplay.model.values import FieldPath, Json, JsonObject, follow, leaves, thaw
from pytest_isplay.project.directives import marks_in
from pytest_isplay.project.project import Project
from pytest_isplay.rules.tree import Aggregate, Apply, Bind, Body, Const, Expr, Not, Package, Pattern, Read, Test
from pytest_isplay.runner.policies import OUTPUT, REJECTION, Judged, judge
from pytest_isplay.world.base import kind_of, payload_of

_LONGEST_NEIGHBOUR = 100
_MOST_UNREAD = 5
_SLIP = 85
"""How close a text is to one that occurs, out of 100, before it looks misspelt."""
_OUR_KINDS = ("tool.call", "tool.result", OUTPUT)
_REMEDY = (
    "Correct it, or add a timeline that has it. If that breaks the policy, start it with `#@mark xfail`. "
    "For a tool that must never be called, a [tools.NAME] table is enough."
)

Atom = tuple[Json, JsonObject]
"""Its fields and its envelope, so that a path's `in_envelope` picks one."""


class _Need(NamedTuple):
    """A text that a condition needs. Of those at one place, the first that is missing explains the rest."""

    where: Location
    place: str
    rank: int
    what: str
    text: str
    vital: bool
    """Whether its rule can't match without it, as it can if the condition is under `not`."""
    choices: tuple[str, ...] = ()
    """The texts that would each do, as in a list after `in`."""


class _Nearest(NamedTuple):
    closeness: float
    text: str | None
    scenario: Scenario
    """Where it occurs. Only that one's redactor may know it for a secret."""


def policy_item(scenario: Scenario, mode: Mode) -> Outcome:
    project, outcome = scenario.project, check_policies(scenario, mode)
    missing = _missing(scenario, scenario.judged)
    if mode.verify and not outcome.failed and missing and (problems := _never_matching(project)):
        return replace(failed("check_failed", *problems), shared_cause=f"the policies of {project.file}")
    unmatched = (
        Unmatched(need.place, f"{need.rank:04}", _note(project, need, nearest), nearest.closeness)
        for need, nearest in missing.items()
    )
    return replace(outcome, unmatched=tuple(unmatched))


def _note(project: Project, need: _Need, nearest: _Nearest) -> str:
    return "" if _is_meant(project, need, nearest) else f"{need.where}: {_cause(need, nearest.text)}"


def _cause(need: _Need, neighbour: str | None) -> str:
    if need.what == "a row of":
        return f"no rule writes `{need.text}`, so this condition never matches."
    cause = f"no timeline has {need.what} {show(need.text)}, so this condition never matches."
    return cause if neighbour is None else f"{cause} The nearest is {show(neighbour)}."


def _is_meant(project: Project, need: _Need, nearest: _Nearest) -> bool:
    """A table excuses a tool that is never called, unless it is nearly the name of a called one that has none."""
    tools = project.config.tools
    return need.text in tools and (nearest.closeness < _SLIP or nearest.text in tools)


@lru_cache(maxsize=8)
def _never_matching(project: Project) -> tuple[Diagnostic, ...]:
    """Find the conditions that no timeline meets, selected or not, so that every shard and worker finds the same."""
    missing: dict[_Need, _Nearest] | None = None
    unread: list[str] = []
    for scenario, judged in _corpus(project, unread):
        own = _missing(scenario, judged)
        missing = own if missing is None else missing
        missing = {
            need: max(near, own[need], key=lambda n: n.closeness) for need, near in missing.items() if need in own
        }
        if not missing:
            break
    missing = missing or {}
    first = {need.place: need for need in sorted(missing, key=lambda need: -need.rank)}
    details = [f"{name} is skipped or fails, so what it gives isn't known" for name in unread[:_MOST_UNREAD]]
    details += and_more(len(unread) - _MOST_UNREAD)
    problems = []
    for need in (need for need in missing if first[need.place] == need):
        nearest, absent = missing[need], {other.text for other in missing if other.where == need.where}
        is_off = need.vital and absent.issuperset(need.choices)
        if not _is_meant(project, need, nearest) and (is_off or nearest.closeness >= _SLIP):
            neighbour = nearest.text and nearest.scenario.redactor.mask_text(nearest.text)
            problems.append(Diagnostic(_cause(need, neighbour), need.where, details=tuple(details), remedy=_REMEDY))
    return tuple(problems)


def _corpus(project: Project, unread: list[str]) -> Iterator[tuple[Scenario, Judged]]:
    """Judge each timeline. It is replayed only if the policy reads what the evaluator made of it."""
    policy = project.policy
    assert policy is not None
    replays = project.has_evaluator and any(each.kind in (OUTPUT, REJECTION) for _, each in policy.package.patterns)
    for fixture in project.fixtures(linked=True):
        scenario, judged = Scenario(project, fixture), None
        if replays and all(name.partition("(")[0] != "skip" for name, _, _ in marks_in(fixture.path)):
            with suppress(IsplayError):
                judged = scenario.judged
        is_whole = judged is not None or not replays
        with suppress(IsplayError):
            judged = judged or judge(open_rules(project, policy), scenario.timeline, scenario.conversation, {}, ())
        if not (judged and is_whole):
            unread.append(fixture.name)
        if judged:
            yield scenario, judged
    for path in project.recordings():
        scenario = Scenario(project.for_marked_tests, project.fixture(path))
        with suppress(IsplayError):
            yield scenario, scenario.judged


def _missing(scenario: Scenario, judged: Judged) -> dict[_Need, _Nearest]:
    """List what the policy's conditions need, and this timeline lacks."""
    missing = {}
    for need, known in _needs(scenario.project, judged):
        if need.text not in known:
            others = (other for other in sorted(known) if len(other) <= _LONGEST_NEIGHBOUR)
            neighbour, closeness, _ = process.extractOne(need.text, others, scorer=fuzz.ratio) or (None, -1, 0)
            missing[need] = _Nearest(closeness, neighbour, scenario)
    return missing


def _needs(project: Project, judged: Judged) -> Iterator[tuple[_Need, Collection[str]]]:
    """Give each need, with the texts that stand in its place in this timeline."""
    assert project.policy is not None
    package, observations, atoms = project.policy.package, judged.timeline.observations, dict[str, list[Atom]]()
    for seen in observations:
        atoms.setdefault(kind_of(seen, project.kind_field), []).append((payload_of(seen, project.kind_field), seen))
    for atom in judged.snapshot["atoms"]:
        atoms.setdefault(atom["name"], []).append((atom["fields"], observations[atom["head"] - 1]))
    for source, under in (found for rule in package.rules for found in rule.all_sources()):
        where, vital = source.span.where, not isinstance(under, Not)
        if isinstance(source, Pattern):
            for rank, (what, text, known) in enumerate(_in_pattern(source, atoms, project.config.tools)):
                yield _Need(where, str(where), rank, what, text, vital), known
        elif not (package.writers[source.relation] or source.relation.startswith("effect.")):
            yield _Need(where, str(where), 0, "a row of", source.relation, vital), ()
    if elsewhere := [need for rule in package.rules for need in _in_conditions(rule.body, True)]:
        known = {*_texts(list(atoms.values())), *_texts(judged.snapshot["facts"]), *_made(package)}
        yield from ((need, known) for need in elsewhere)


def _in_pattern(
    pattern: Pattern, atoms: dict[str, list[Atom]], tools: Collection[str]
) -> Iterator[tuple[str, str, set[str]]]:
    """Yield each text that a pattern needs, with those that stand in that place.

    One that is missing explains all after it.
    """
    own = atoms.get(pattern.kind, [])
    fields = [
        (in_envelope, path, term)
        for (in_envelope, path), term in zip(pattern.paths, pattern.terms, strict=True)
        if (in_envelope, path) != (True, ("head",)) and (pattern.kind, path) != ("tool.result", ("status",))
    ]
    for in_envelope, path, term in fields if pattern.kind in _OUR_KINDS else ():
        # A tool that is never called has no fields either, so its excuse must come first.
        if path[-1:] == ("tool",) and isinstance(term, Const) and term.value in tools:
            yield f"the `{'.'.join(path)}`", term.value, _values(own, in_envelope, path)
    yield "the kind", pattern.kind, set(atoms)
    yield from (("the field", ".".join(path), _keys(own, in_envelope, path)) for in_envelope, path, _ in fields)
    for in_envelope, path, term in fields:
        if isinstance(term, Const) and type(term.value) is str:
            yield f"the `{'.'.join(path)}`", term.value, _values(own, in_envelope, path)
            own = [atom for atom in own if follow(atom[in_envelope], path) == term.value]
    for in_envelope, path, _ in fields:
        yield "beside those values the field", ".".join(path), _keys(own, in_envelope, path)


def _values(atoms: list[Atom], in_envelope: bool, path: FieldPath) -> set[str]:
    return {value for atom in atoms if type(value := follow(atom[in_envelope], path)) is str}


def _keys(atoms: list[Atom], in_envelope: bool, path: FieldPath) -> set[str]:
    holders = (follow(atom[in_envelope], path[:-1]) for atom in atoms)
    return {".".join((*path[:-1], key)) for holder in holders if type(holder) is dict for key in holder}


def _in_conditions(body: Body, vital: bool) -> Iterator[_Need]:
    def need(where: Location, text: str, is_vital: bool, choices: tuple[str, ...] = ()) -> _Need:
        return _Need(where, f"{where} {text}", 0, "the value", text, is_vital, choices)

    for source in body.sources:
        if isinstance(source, Read):
            yield from (need(source.span.where, text, vital) for term in source.terms for text in _stated(term))
    for step in body.steps:
        if isinstance(step, Not | Aggregate):
            yield from _in_conditions(step.body, vital and not isinstance(step, Not))
        elif isinstance(step, Test) and (operation := step.call.operation) in ("==", "!=", "in"):
            texts = tuple(text for operand in step.call.args for text in _stated(operand))
            yield from (need(step.span.where, text, vital and operation != "!=", texts) for text in texts)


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


def _texts(value: Json) -> set[str]:
    return {leaf for _, leaf in leaves(value) if type(leaf) is str}
