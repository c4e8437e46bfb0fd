"""Rule files to one checked package, with every problem reported at once."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache

from pytest_isplay.model.diagnostics import Diagnostic, LoadError, Location
from pytest_isplay.rules.authority import Emissions, authority_problems, unread_untrusted
from pytest_isplay.rules.bodies import BodyReader
from pytest_isplay.rules.declarations import effect_relation, read_relation, read_rule, read_untrusted
from pytest_isplay.rules.dependencies import cycles, edges_of, stratify
from pytest_isplay.rules.parser import REMEMBERED_FILES, SourceFile, parse_rules
from pytest_isplay.rules.tree import Package, Pattern, Relation, Rule, Span


def load_package(files: Mapping[str, str], emissions: Emissions | None = None) -> Package:
    """The package that these files, given by name and text, form together."""
    sources = [parse_rules(name, text) for name, text in sorted(files.items())]
    reader, unread = _read_relations(tuple(filter(_may_declare_relations, sources)))
    problems = [*(problem for source in sources for problem in source.problems), *unread]
    rules, untrusted = list[Rule](), list[Pattern]()
    for source in sources:
        own_rules, own_untrusted, own_problems = _read_rules(reader, source)
        rules += own_rules
        untrusted += own_untrusted
        problems += own_problems
    package = Package(reader.relations, tuple(rules), tuple(untrusted))
    if not problems:  # A rule that didn't load may be the reader.
        problems += unread_untrusted(package, emissions or {})
    problems += _conflicts(package)
    problems += cycles(package.of_kind("derive"))
    problems += authority_problems(package, emissions or {})
    if problems:
        raise LoadError(*sorted(dict.fromkeys(problems), key=_position))
    return replace(package, strata=stratify(package.of_kind("derive")))


def _position(problem: Diagnostic) -> tuple[str, int, int]:
    where = problem.where or Location("")
    return where.file, where.line, where.column


def _may_declare_relations(source: SourceFile) -> bool:
    return bool(source.unreadable) or any(node.data == "relation" for node in source.declarations)


@lru_cache(maxsize=1)
def _read_relations(sources: tuple[SourceFile, ...]) -> tuple[BodyReader, list[Diagnostic]]:
    relations: dict[str, Relation] = {}
    unreadable, problems = {name for source in sources for name in source.unreadable}, list[Diagnostic]()
    for source, node in ((file, node) for file in sources for node in file.declarations):
        if node.data != "relation":
            continue
        try:
            relation = read_relation(source, node)
        except LoadError as error:
            problems += error.diagnostics
            unreadable.add(str(node.children[0]))
            continue
        if (first := relations.setdefault(relation.name, relation)) is not relation:
            problems.append(_declared_twice(relation.name, relation.span, first.span))
    effects = [effect_relation(relation) for relation in relations.values() if relation.tool]
    unreadable |= {name.replace("intent.", "effect.", 1) for name in unreadable}
    return BodyReader(relations | {effect.name: effect for effect in effects}, unreadable), problems


@lru_cache(maxsize=REMEMBERED_FILES)
def _read_rules(reader: BodyReader, source: SourceFile) -> tuple[list[Rule], list[Pattern], list[Diagnostic]]:
    rules, untrusted, problems = list[Rule](), list[Pattern](), list[Diagnostic]()
    for node in source.declarations:
        try:
            if node.data == "untrusted":
                untrusted += read_untrusted(reader, source, node)
            elif node.data != "relation":
                rules.append(read_rule(reader, source, node))
        except LoadError as error:
            problems += error.diagnostics
    return rules, untrusted, problems


def _declared_twice(name: str, again: Span, first: Span) -> Diagnostic:
    return again.problem(f"`{name}` is declared twice", f"Rename or remove one. The first is at {first.where}.")


def _conflicts(package: Package) -> Iterator[Diagnostic]:
    for named in (package.of_kind("guard", "invariant"), package.of_kind("query")):
        seen: dict[str, Rule] = {}
        for rule in named:
            if (first := seen.setdefault(rule.name, rule)) is not rule:
                yield _declared_twice(rule.name, rule.span, first.span)
    for rule in package.of_kind("derive"):
        relation = package.relations[rule.name]
        if rule.name in package.stored:
            change = next(writer for writer in package.writers[rule.name] if writer.on)
            cause = f"`{rule.name}` is derived here, but stored by the `{change.kind}` at {change.span.where}"
            yield rule.span.problem(cause, "Store one relation, and derive a second one from it.")
        elif relation.key is not None:
            remedy = "Only an asserted row can replace another. Remove the key; a guard can forbid duplicates."
            yield relation.span.problem(f"`{rule.name}` is derived, so it can't have a key", remedy)
    for edge in edges_of(package.of_kind("derive")):
        if edge.source.startswith("effect."):
            remedy = "Read it in a guard, an invariant, a query, an `assert` or a `retract`; or match `tool.result`."
            yield edge.span.problem(f"a plain rule can't read `{edge.source}`", remedy)
