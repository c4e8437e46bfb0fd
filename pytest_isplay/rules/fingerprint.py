"""Digests of rules that ignore layout and comments. docs/queries.md fixes their form."""

import re

from pytest_isplay.model.canonical import digest
from pytest_isplay.model.values import JsonObject
from pytest_isplay.rules.dependencies import Edge, Graph, all_edges, edges_of
from pytest_isplay.rules.parser import STRING
from pytest_isplay.rules.tree import Package


def _spaced(declaration: str) -> str:
    return " ".join(re.findall(rf"{STRING}|\w+|\S", declaration))


def query_form(package: Package, name: str) -> JsonObject:
    query = package.queries[name]
    upstream = Graph(Edge(edge.target, edge.source, edge.span) for edge in all_edges(package))
    read = [edge.source for edge in edges_of([query])]
    needed = {*read, *upstream.reach(read)}
    declarations = [package.relations[relation].span.text for relation in needed]
    declarations += [rule.source for relation in needed for rule in package.writers[relation]]
    return {"form": 1, "query": _spaced(query.source), "depends": sorted(set(map(_spaced, declarations)))}


def query_digest(package: Package, name: str) -> str:
    return digest(query_form(package, name))


def package_digest(package: Package) -> str:
    declarations = [relation.span.text for relation in package.relations.values()]
    declarations += [rule.source for rule in package.rules]
    declarations += [f"untrusted {pattern.span.text}" for pattern in package.untrusted]
    return digest({"form": 1, "package": sorted(set(map(_spaced, declarations)))})
