"""What each match of a query used, for the `support` of a query check."""

from dataclasses import dataclass

from pytest_isplay.model.canonical import fact_id
from pytest_isplay.model.values import Row
from pytest_isplay.proofs.derivations import Derivations
from pytest_isplay.proofs.explain.wording import absent_text
from pytest_isplay.proofs.history import History
from pytest_isplay.proofs.search import Match, Search
from pytest_isplay.rules.tree import Aggregate, Body, Not, Read


@dataclass(frozen=True)
class RowSupport:
    facts: list[str]
    """The rows that the match used, those under aggregates included."""
    counts: list[int]
    """The number of matches under each of the body's own aggregates, in source order."""
    absent: list[str]


def supports(history: History, query_name: str, params: Row, head: int, row: Row) -> list[RowSupport]:
    """One for each match of the query that gives the row."""
    query = history.package.queries[query_name]
    given = {param.name: value for param, value in zip(query.params, params, strict=True)}
    matches = Derivations(history, Search(history)).giving(query, row, head, given)
    return sorted((_support(query.body, match) for match in matches), key=lambda s: (s.facts, s.counts, s.absent))


def _support(body: Body, match: Match) -> RowSupport:
    facts: set[str] = set()
    absent: set[str] = set()
    waiting = [(body, match)]
    for inner, (_, used, groups) in waiting:
        pairs = zip(inner.sources, used, strict=True)
        facts.update(fact_id(source.relation, one.row) for source, one in pairs if isinstance(source, Read))
        for group in groups:
            if isinstance(group.step, Not):
                absent.add(absent_text(group.step, group.outer))
            waiting += [(group.step.body, nested) for nested in group.matches]
    counts = [group.size for group in match[2] if isinstance(group.step, Aggregate)]
    return RowSupport(sorted(facts), counts, sorted(absent))
