"""Causal diffs: the interventions and tool fixtures that a changed fact rests on."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from pytest_isplay.branches.diffs import BranchChange
from pytest_isplay.branches.runs import BranchRun
from pytest_isplay.calls.events import Trace
from pytest_isplay.calls.result import Replay
from pytest_isplay.harness.worlds import open_rules
from pytest_isplay.model.values import MISSING, JsonObject, Row, freeze
from pytest_isplay.project.project import Project
from pytest_isplay.project.timeline import Timeline
from pytest_isplay.proofs.history import History, record_history
from pytest_isplay.proofs.lifetimes import FOREVER
from pytest_isplay.proofs.proof import heads_of
from pytest_isplay.proofs.prover import Prover


@dataclass(frozen=True)
class Link:
    relation: str
    row: JsonObject
    side: str
    """Where it holds at the end: `base` or `branch`."""
    interventions: list[str]
    fixtures: list[str]
    """Both are empty where the fact rests on what didn't happen, which leaves no observation to point at."""


class _Side:
    def __init__(self, project: Project, trace: Trace) -> None:
        self._project, self.trace = project, trace
        self._callers = {head: exchange for exchange in trace.calls() for head in exchange.results}

    @cached_property
    def _history(self) -> History:
        return record_history(open_rules(self._project), Timeline.of("", self.trace.observations))

    @cached_property
    def _prover(self) -> Prover:
        return Prover(self._history)

    def row(self, relation: str, named: JsonObject) -> Row | None:
        declared = self._history.package.relations.get(relation)
        columns = [column.name for column in declared.columns] if declared else None
        return None if columns != list(named) else tuple(freeze(named[column]) for column in columns)

    def proving(self, relation: str, row: Row) -> set[int]:
        """The heads in the proof of a row that holds at the end."""
        return self._with_calls(heads_of(self._prover.prove(relation, row, self._history.head)))

    def ending(self, relation: str, row: Row) -> set[int]:
        """The head that took a row away, if it ever held."""
        stays = self._history.relation(relation).index(tuple(range(len(row)))).buckets.get(row, ())
        return self._with_calls([int(stay.end) for stay in stays if stay.start % 1 == 0 and stay.end != FOREVER][-1:])

    def _with_calls(self, heads: list[int]) -> set[int]:
        """A result is there because its call was made, so it rests on all that the call does."""
        seen: set[int] = set()
        while heads:
            if (head := heads.pop()) in seen:
                continue
            seen.add(head)
            if (exchange := self._callers.get(head)) and exchange.made_by == "effect":
                row = tuple(map(freeze, exchange.call.args.values()))
                heads += heads_of(self._prover.prove(f"intent.{exchange.call.tool}", row, exchange.head))
            elif exchange:
                heads.append(exchange.head)
        return seen


def _deciding(replay: Replay, in_base: set[int], in_branch: set[int]) -> set[int]:
    """The branch's heads that no proof shows, and whose tool fixtures decided all the same.

    One stands in for a result that the base's proof has, or was read by an agent before it acted otherwise.
    """
    lines = replay.trace.lines
    repeated = {line.base_head for line in lines if not line.fixture}
    lost = [exchange for exchange in replay.base.exchanges if (in_base & set(exchange.results)) - repeated]
    tools = {exchange.call.tool for exchange in lost}
    read_before = 0
    if replay.recomputed:
        acts = [head for head in in_branch if not lines[head - 1].base_head]
        read_before = max(acts, default=len(lines) + 1 if in_base - repeated else 0)
    return {
        head
        for head, line in enumerate(lines, 1)
        if (line.fixture and line.fixture.content.tool_name in tools)
        or (head < read_before and (line.fixture or line.interventions))
    }


def causal_links(run: BranchRun, replay: Replay, changes: list[BranchChange]) -> Iterator[Link]:
    """Needs rules. The first link costs a replay of each side."""
    if not (run.runner.project.rulebook and run.project.rulebook and run.script):
        return
    base, branch = _Side(run.runner.project, replay.base), _Side(run.project, replay.trace)
    for change in changes:
        for own, other, named in ((base, branch, change.base), (branch, base, change.branch)):
            if named is MISSING or (row := own.row(change.section, named)) is None:
                continue
            heads = {own: own.proving(change.section, row), other: set[int]()}
            if other.row(change.section, named) is not None:
                heads[other] = other.ending(change.section, row)
            deciding = heads[branch] | _deciding(replay, heads[base], heads[branch])
            lines = [replay.trace.lines[head - 1] for head in sorted(deciding)]
            labels = {label for line in lines for label in line.interventions}
            yield Link(
                change.section,
                named,
                "base" if own is base else "branch",
                [
                    applied.label
                    for applied in run.script.applied
                    if applied.label in labels
                    or applied.action == "rules"
                    or (applied.action != "insert" and applied.head in heads[base])
                ],
                list(dict.fromkeys(line.fixture.file.name for line in lines if line.fixture)),
            )
