"""Which relation depends on which, and the order in which derived ones are computed."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from graphlib import TopologicalSorter
from typing import NamedTuple

from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.rules.tree import Aggregate, Not, Package, Read, Rule, Span, Stratum


class Edge(NamedTuple):
    """`target` depends on `source`, because of what is written at `span`."""

    source: str
    target: str
    span: Span
    under: Not | Aggregate | None = None

    def __str__(self) -> str:
        through = "" if self.under is None else " (under `not`)" if isinstance(self.under, Not) else " (aggregated)"
        return f"{self.source} -> {self.target}{through}  at {self.span.where}"


def edges_of(rules: Iterable[Rule]) -> list[Edge]:
    return [
        Edge(source.relation, rule.name, source.span, under)
        for rule in rules
        for source, under in rule.all_sources()
        if isinstance(source, Read)
    ]


def all_edges(package: Package) -> list[Edge]:
    """Every dependency between relations: derived, stored, and each `effect.*` on its intent."""
    effects = [Edge(name, f"effect.{r.tool}", r.span) for name, r in package.relations.items() if r.tool]
    return [*edges_of(package.of_kind("derive", "assert", "retract")), *effects]


class Graph:
    def __init__(self, edges: Iterable[Edge]) -> None:
        self._leaving: dict[str, list[Edge]] = {}
        for edge in edges:
            self._leaving.setdefault(edge.source, []).append(edge)

    def reach(self, starts: Iterable[str], passable: Callable[[str], bool] = lambda _: True) -> dict[str, Edge]:
        """Each relation reached by going on only from passable ones, with the last edge of a shortest path."""
        reached: dict[str, Edge] = {}
        queue = deque(starts)
        while queue:
            for edge in self._leaving.get(queue.popleft(), ()):
                if edge.target not in reached:
                    reached[edge.target] = edge
                    if passable(edge.target):
                        queue.append(edge.target)
        return reached


def path_to(end: str, reached: dict[str, Edge], starts: Iterable[str]) -> list[Edge]:
    path, origins = [reached[end]], set(starts)
    while path[-1].source not in origins:
        path.append(reached[path[-1].source])
    return path[::-1]


def cycles(derivations: list[Rule]) -> Iterator[Diagnostic]:
    """Each cycle through negation or an aggregate."""
    edges = edges_of(derivations)
    graph = Graph(edges)
    for edge in edges:
        if edge.under is not None and edge.source in (reached := graph.reach([edge.target])):
            back = [] if edge.source == edge.target else path_to(edge.source, reached, [edge.target])
            through = "negation" if isinstance(edge.under, Not) else "an aggregate"
            yield edge.span.problem(
                f"`{edge.target}` depends on itself through {through}",
                "Break the cycle, or make one of these relations stored, with `assert` and `retract`.",
                tuple(map(str, [edge, *back])),
            )


def stratify(derivations: list[Rule]) -> tuple[Stratum, ...]:
    edges = edges_of(derivations)
    graph = Graph(edges)
    reached = {name: graph.reach([name]) for name in sorted({rule.name for rule in derivations})}
    strata = {
        name: Stratum(tuple(sorted(o for o in onward if name in reached[o])) or (name,), recursive=name in onward)
        for name, onward in reached.items()
    }
    sorter: TopologicalSorter[Stratum] = TopologicalSorter(dict.fromkeys(strata.values(), ()))
    for edge in edges:
        if edge.source in strata and strata[edge.source] != strata[edge.target]:
            sorter.add(strata[edge.target], strata[edge.source])
    return tuple(sorter.static_order())
