"""Building proofs from a history."""

from collections.abc import Generator
from typing import Any, TypeAlias

from pytest_isplay.model.canonical import fact_id
from pytest_isplay.model.diagnostics import Diagnostic
from pytest_isplay.model.values import Row
from pytest_isplay.proofs.derivations import Derivations
from pytest_isplay.proofs.history import History
from pytest_isplay.proofs.lifetimes import Lifetime, Moment, head_of, tentative
from pytest_isplay.proofs.proof import NoProofError, Proof
from pytest_isplay.proofs.search import Group, Match, Search
from pytest_isplay.rules.tree import Body, Not, Read
from pytest_isplay.world.base import kind_of

_Task: TypeAlias = Generator[Any, Any, Any]
"""Yields each task whose result it needs. `_run` does the calling, so that depth costs no stack."""


class Prover:
    """Proves rows of a finished history. Proofs from one prover share their steps.

    With `running`, they share across heads too, which keeps proving a whole timeline linear: a large aggregate
    rests on its own earlier state, as its first premise, and on the matches that are new since; and before the
    last head, a row of a recursive relation is proved where it came. Such proofs are for checking, not for showing.
    """

    def __init__(self, history: History, running: bool = False) -> None:
        self._history, self._running = history, running
        self.search = Search(history, running)
        self.derivations = Derivations(history, self.search)
        package = history.package
        self._lasting = package.stored | {name for name in package.relations if name.startswith("effect.")}
        self._last = history.head
        self._proved: dict[object, Proof] = {}

    def prove(self, relation: str, row: Row, head: Moment) -> Proof:
        """Raises NoProofError if the row doesn't hold at that head."""
        if (lifetime := self._history.lifetime(relation, row, head)) is None:
            raise NoProofError(Diagnostic(f"{fact_id(relation, row)} doesn't hold at head {head_of(head)}"))
        return self.prove_lifetime(relation, lifetime, head)

    def prove_lifetime(self, relation: str, lifetime: Lifetime, moment: Moment) -> Proof:
        moment = self._when(relation, lifetime, moment)
        return self._proved.get(_key(lifetime, moment)) or _run(self._row(relation, lifetime, moment))

    def prove_violation(self, head: int, name: str, row: Row) -> Proof:
        """In the world that the rejected observation would have made. `malformed` rests on that observation alone."""
        rejection, moment = self._history.rejections.get(head), tentative(head)
        if rejection and (name, row) in rejection.violations:
            if rejection.fault:
                return Proof("violation", moment, name, row, (self._whole_observation(moment),))
            rule = self._history.package.constraints[name]
            for match in self.derivations.giving(rule, row, moment, {}):
                return Proof("violation", moment, name, row, self.premises(rule.body, match, moment), rule, match[0])
        raise NoProofError(Diagnostic(f"{fact_id(name, row)} isn't violated at head {head}"))

    def premises(self, body: Body, match: Match, moment: Moment) -> tuple[Proof, ...]:
        """The proofs of all that a match used, or a partial one so far."""
        return tuple(_run(self._premises(body, match, moment)))

    def _when(self, relation: str, lifetime: Lifetime, moment: Moment) -> Moment:
        if relation in self._lasting or (self._running and moment < self._last and relation in self.derivations.cycles):
            return lifetime.start
        return moment

    def _premises(self, body: Body, match: Match, moment: Moment) -> _Task:
        premises, proved = [], self._proved
        for source, used in zip(body.sources, match[1], strict=False):
            if isinstance(source, Read):
                when = self._when(source.relation, used, moment)
                premises.append(proved.get(_key(used, when)) or (yield self._row(source.relation, used, when)))
            else:
                premises.append(self._observation(source.kind, used.start, used.atom))
        for group in match[2]:
            premises.append(proved.get(group) or (yield self._group(group)))
        return premises

    def _row(self, relation: str, lifetime: Lifetime, moment: Moment) -> _Task:
        row, proof = lifetime.row, None
        if relation not in self._lasting:
            since = moment if self._running and moment < self._last else 0
            if found := self.derivations.deriving(relation, lifetime, moment, since):
                rule, match = found
                premises = tuple((yield from self._premises(rule.body, match, moment)))
                proof = Proof("derived" if premises else "constant", moment, relation, row, premises, rule, match[0])
        elif relation.startswith("effect."):
            proof = yield from self._effect(relation, row, moment)
        elif fired := self.derivations.firing("assert", relation, row, moment):
            rule, atom, match = fired
            assert rule.on
            rest = yield from self._premises(rule.body, match, head_of(moment) - 1)
            cause = self._observation(rule.on.kind, moment, atom.atom)
            proof = Proof("asserted", moment, relation, row, (cause, *rest), rule, match[0])
        if proof is None:
            raise NoProofError(Diagnostic(f"no rule accounts for {fact_id(relation, row)} at head {head_of(moment)}"))
        self._proved[_key(lifetime, moment)] = proof
        return proof

    def _effect(self, relation: str, row: Row, moment: Moment) -> _Task:
        intent, args, status = relation.replace("effect.", "intent.", 1), row[:-1], row[-1]
        if status == "requested":
            source, basis, at = intent, self._history.lifetime(intent, args, moment), moment
            rest: tuple[Proof, ...] = ()
        else:
            source, at = relation, head_of(moment) - 1
            basis = self._history.effect(relation, args, at)
            gone = status == "withdrawn"
            rest = (Proof("absence", moment, intent, args) if gone else self._whole_observation(moment),)
        if basis is None:
            return None
        when = self._when(source, basis, at)
        first = self._proved.get(_key(basis, when)) or (yield self._row(source, basis, when))
        return Proof("effect", moment, relation, row, (first, *rest))

    def _group(self, group: Group) -> _Task:
        step, moment = group.step, group.moment
        if isinstance(step, Not):
            proof = Proof("absence", moment, "not", binding=group.outer, condition=step)
        else:
            parts = [self._proved.get(group.base) or (yield self._group(group.base))] if group.base else []
            for match in group.matches:
                premises = yield from self._premises(step.body, match, moment)
                parts.append(Proof("match", moment, step.function, (), tuple(premises), None, match[0]))
            proof = Proof("aggregate", moment, step.function, (group.value,), tuple(parts), None, group.outer, step)
        self._proved[group] = proof
        return proof

    def _observation(self, kind: str, moment: Moment, atom: int) -> Proof:
        line = self._history.timeline.line_numbers[head_of(moment) - 1]
        return Proof("observation", moment, kind, line=line, atom=atom)

    def _whole_observation(self, moment: Moment) -> Proof:
        observation = self._history.timeline.observations[head_of(moment) - 1]
        return self._observation(kind_of(observation, self._history.rulebook.kind_field), moment, 0)


def _key(lifetime: Lifetime, moment: Moment) -> object:
    """Most rows are proved where they came, and need no pair."""
    return lifetime if moment == lifetime.start else (lifetime, moment)


def _run(task: _Task) -> Any:
    tasks, result = [task], None
    while tasks:
        try:
            tasks.append(tasks[-1].send(result))
            result = None
        except StopIteration as finished:
            tasks.pop()
            result = finished.value
    return result
