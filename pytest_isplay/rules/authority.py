"""The authority lints: nothing untrusted becomes a fact or an action without a decision."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace

from pytest_isplay.model.diagnostics import Diagnostic, did_you_mean
from pytest_isplay.rules.dependencies import Edge, Graph, all_edges, path_to
from pytest_isplay.rules.tree import Const, Not, Package, Pattern, Read, Relation, Rule, Test, variables

Emissions = Mapping[str, Collection[str]]
"""For each kind that has a mapper, the atoms that it may emit."""

_ACCEPTED, _APPROVED = "decision.accepted", "decision.approved"


def _within(name: str, *families: str) -> bool:
    return any(name.startswith(family + ".") or ("." in family and name == family) for family in families)


def authority_problems(package: Package, emissions: Emissions) -> Iterator[Diagnostic]:
    yield from _untrusted_reads(package, emissions)
    yield from _undecided_paths(package)
    yield from map(_rubber_stamp, filter(_only_copies, package.of_kind("derive")))


def unread_untrusted(package: Package, emissions: Emissions) -> Iterator[Diagnostic]:
    patterns = [pattern for _, pattern in package.patterns]
    for marked in package.untrusted:
        if not any(_could_match(pattern, atom) for atom in _atoms(marked, emissions) for pattern in patterns):
            suggestion = did_you_mean(marked.kind, {pattern.kind for pattern in patterns} - {marked.kind})
            remedy = suggestion or "Correct its spelling, or remove it."
            yield marked.span.problem(f"no rule reads `untrusted {marked.span.text}`, so it protects nothing", remedy)


def _atoms(marked: Pattern, emissions: Emissions) -> list[Pattern]:
    """What an `untrusted` covers: the atoms that fit it, and whatever its kind is mapped to."""
    return [marked, *(replace(marked, kind=name, paths=(), terms=()) for name in emissions.get(marked.kind, ()))]


def _could_match(pattern: Pattern, atom: Pattern) -> bool:
    required = dict(zip(atom.paths, atom.terms, strict=True))
    fields = zip(pattern.paths, pattern.terms, strict=True)
    return pattern.kind == atom.kind and all(
        required.get(path, term) == term for path, term in fields if isinstance(term, Const)
    )


def _untrusted_reads(package: Package, emissions: Emissions) -> Iterator[Diagnostic]:
    for rule, pattern in package.patterns:
        if rule.kind not in ("derive", "assert", "retract") or _within(rule.name, "candidate", "proposal"):
            continue
        for marked in package.untrusted:
            if any(_could_match(pattern, atom) for atom in _atoms(marked, emissions)):
                mapped = [] if marked.kind == pattern.kind else [f"{marked.kind} -> {pattern.kind}  by its mapper"]
                origin = f"untrusted {marked.span.text}  at {marked.span.where}"
                yield pattern.span.problem(
                    f"authority: `{rule.name}` reads `{pattern.kind}`, which may be untrusted",
                    "Read it into a `candidate.*` or a `proposal.*`, and let a `decision.*` rule check that.",
                    (origin, *mapped, str(Edge(pattern.kind, rule.name, pattern.span))),
                )
                break


def _is_trusted_fact(relation: Relation) -> bool:
    return not _within(relation.name, "candidate", "proposal", "decision", "intent", "effect")


def _is_action(relation: Relation) -> bool:
    return relation.tool is not None and not relation.escalation


_REQUIRED_DECISIONS: list[tuple[str, Callable[[Relation], bool], tuple[str, ...]]] = [
    ("candidate", _is_trusted_fact, (_ACCEPTED,)),
    ("candidate", _is_action, (_ACCEPTED, _APPROVED)),
    ("candidate", lambda relation: relation.escalation, ("decision",)),
    ("proposal", lambda relation: _is_trusted_fact(relation) or _is_action(relation), (_APPROVED,)),
    ("proposal", lambda relation: relation.escalation, ("decision",)),
]


def _undecided_paths(package: Package) -> Iterator[Diagnostic]:
    relations = package.relations
    graph = Graph(all_edges(package))
    for origin, is_protected, decisions in _REQUIRED_DECISIONS:
        starts = [name for name in relations if _within(name, origin)]
        protected = {name for name, relation in relations.items() if is_protected(relation)}
        ends = protected | {name for name in relations if _within(name, *decisions)}
        reached = graph.reach(starts, (relations.keys() - ends).__contains__)
        for name in filter(protected.__contains__, reached):
            path = path_to(name, reached, starts)
            wanted = " or ".join(f"`{decision}.*`" for decision in decisions)
            yield path[-1].span.problem(
                f"authority: `{path[0].source}` reaches `{name}` without passing through {wanted}",
                f"Check the {origin} in a {wanted} rule, and read that decision here instead.",
                tuple(map(str, path)),
            )


def _only_copies(rule: Rule) -> bool:
    sources = rule.body.sources
    terms = [term for source in sources for term in source.terms]
    return (
        _within(rule.name, _ACCEPTED, _APPROVED)
        and bool(sources)
        and all(isinstance(source, Read) and _within(source.relation, "candidate", "proposal") for source in sources)
        and len(variables(*terms)) == len(terms)
        and not any(isinstance(step, Test | Not) for step in rule.body.steps)
    )


def _rubber_stamp(rule: Rule) -> Diagnostic:
    cause = f"authority: this rule for `{rule.name}` only copies `{rule.body.sources[0].span.text}`, checking nothing"
    return rule.span.problem(cause, "Add the condition under which it deserves trust.")
