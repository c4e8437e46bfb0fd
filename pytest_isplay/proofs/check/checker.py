"""Confirming each step of a proof against the rules and the timeline. None of the prover's search is used for that."""

from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction

from pytest_isplay.model.evaluator import RESULT_STATUSES, SETTLED, Event
from pytest_isplay.model.scalars import ScalarError, addend, aggregate, rounded
from pytest_isplay.model.values import Row, follow, freeze
from pytest_isplay.proofs.check.recount import Recount, Signature, Values, bind, choices, value_of
from pytest_isplay.proofs.history import History
from pytest_isplay.proofs.lifetimes import Moment, head_of, tentative
from pytest_isplay.proofs.proof import Proof
from pytest_isplay.proofs.terms import names_in
from pytest_isplay.rules.tree import Aggregate, Body, Not, Pattern, Read, Test

_RULE_KINDS = {
    "derived": ("derive",),
    "constant": ("derive",),
    "asserted": ("assert",),
    "violation": ("guard", "invariant"),
}


class UnsoundError(Exception):
    """A step doesn't follow."""


class Checker:
    """Remembers the steps that it has confirmed. Only with `running` does it take a running prover's short cuts."""

    def __init__(self, history: History, running: bool = False) -> None:
        self._history, self._package, self._running = history, history.package, running
        self._recount = Recount(history)
        self._rules = frozenset(self._package.rules)
        self._confirmed: dict[int, Proof] = {}
        self._tallies: dict[int, tuple[int, int | Fraction]] = {}
        self._read: dict[int, list[str]] = {}

    def fault(self, proof: Proof, claim: tuple[str, Row, Moment] | None = None) -> str | None:
        """What is wrong with the proof, if anything. `claim` is the row that it must prove, and the moment."""
        step = proof
        try:
            if claim:
                _require(self._row_at(proof, claim[0], claim[2]) == claim[1], "it proves another row")
            for step in self._unconfirmed(proof):
                self._confirm(step)
                self._confirmed[id(step)] = step
        except (UnsoundError, ScalarError) as error:
            return f"{step.fact or step.kind} at head {step.head}: {error}"
        return None

    def _unconfirmed(self, proof: Proof) -> Iterator[Proof]:
        """Premises first. An observation is confirmed by the step that reads it."""
        waiting, entered, confirmed = [(proof, False)], set(), self._confirmed
        while waiting:
            step, ready = waiting.pop()
            if ready:
                yield step
            elif id(step) not in confirmed:
                _require(id(step) not in entered, "it rests on itself")
                entered.add(id(step))
                waiting.append((step, True))
                waiting += [(one, False) for one in step.premises if one.kind != "observation"]

    def _confirm(self, step: Proof) -> None:
        _require(0 <= step.moment <= self._history.head, "there is no such head")
        if step.kind in _RULE_KINDS:
            self._application(step)
        elif step.kind == "absence":
            self._absence(step)
        elif step.kind == "aggregate":
            self._aggregate(step)
        elif step.kind == "effect":
            self._effect(step)
        else:  # A match means something only within its aggregate, which confirms it.
            _require(step.kind == "match", "it concludes nothing")

    def _application(self, step: Proof) -> None:
        rule, premises, moment = step.rule, step.premises, step.moment
        if step.kind == "violation":
            rejection = self._history.rejections.get(step.head)
            _require(rejection and (step.name, step.row) in rejection.violations, "no such violation was recorded")
            if rejection and rejection.fault:
                _require(
                    [(p.kind, p.moment) for p in premises] == [("observation", moment)], "another line is at fault"
                )
                return
        if rule not in self._rules or not rule or rule.name != step.name or rule.kind not in _RULE_KINDS[step.kind]:
            raise UnsoundError("the package has no such rule for it")
        values: Values = {}
        if rule.on:
            _require(premises and premises[0].moment == moment, "no observation at its head fired it")
            _require(bind(rule.on, self._fields(premises[0], rule.on, moment), values), "the `on` doesn't match")
            premises, moment = premises[1:], step.head - 1
        self._body(rule.body, premises, values, step.binding, moment)
        _require(tuple([value_of(term, values) for term in rule.head]) == step.row, "the rule gives another row")

    def _body(self, body: Body, premises: Sequence[Proof], values: Values, claimed: Values | None, at: Moment) -> None:
        """Rebuild the variables' values from the premises alone, but for the choice among a list's items."""
        rest = iter(premises)
        for source in body.sources:
            if (premise := next(rest, None)) is None:
                raise UnsoundError(f"nothing proves `{source.span.text}`")
            read = isinstance(source, Read)
            row = self._row_at(premise, source.relation, at) if read else self._fields(premise, source, at)  # type: ignore[union-attr,arg-type]
            if not bind(source, row, values):
                raise UnsoundError(f"its premise doesn't match `{source.span.text}`")
        for step in body.steps:
            if isinstance(step, Test):
                holds = value_of(step.call, values) is True
            elif isinstance(step, Not | Aggregate):
                holds = self._nested(step, next(rest, None), values, at)
            else:
                chosen = (claimed or {}).get(step.target.name)
                holds = chosen in choices(step, values)
                values[step.target.name] = chosen
            if not holds:
                raise UnsoundError(f"`{step.span.text}` isn't shown to hold")
        _require(next(rest, None) is None and values == claimed, "it claims more than its conditions give")

    def _nested(self, step: Not | Aggregate, premise: Proof | None, values: Values, moment: Moment) -> bool:
        if premise is None or premise.kind != ("absence" if isinstance(step, Not) else "aggregate"):
            return False
        if id(step) not in self._read:
            self._read[id(step)] = names_in(step)
        outer = {name: values[name] for name in self._read[id(step)] if name in values}
        if isinstance(step, Aggregate):
            values[step.target.name] = premise.row[0]
        return premise.condition is step and premise.moment == moment and premise.binding == outer

    def _row_at(self, premise: Proof, relation: str, moment: Moment) -> Row:
        """The row that a premise proves, if that is good for the moment."""
        if premise.name != relation or premise.kind not in ("derived", "constant", "asserted", "effect"):
            raise UnsoundError(f"a row of `{relation}` isn't proved")
        lasting = premise.kind in ("asserted", "effect")
        if lasting or premise.moment != moment:
            lifetime = self._history.lifetime(relation, premise.row, moment)
            if not (lifetime and lifetime.start == premise.moment and (lasting or self._running)):
                raise UnsoundError(f"{premise.fact} hasn't held from head {premise.head} to head {head_of(moment)}")
        return premise.row

    def _event(self, premise: Proof, moment: Moment) -> Event:
        head, history = premise.head, self._history
        _require(premise.kind == "observation" and 0 < premise.moment <= moment, "an observation so far is wanted")
        if head in history.rejections:
            _require(premise.moment == moment == tentative(head), "it rests on a rejected observation")
        else:
            _require(premise.moment == head, "the observation wasn't rejected")
        event = history.events[head]
        if event is None or premise.line != history.timeline.line_numbers[head - 1]:
            raise UnsoundError("the observation isn't on that line")
        return event

    def _fields(self, premise: Proof, pattern: Pattern, moment: Moment) -> Row:
        event = self._event(premise, moment)
        _require(0 <= premise.atom < len(event.atoms), "the observation has no such atom")
        kind, fields = event.atoms[premise.atom]
        _require(kind == premise.name == pattern.kind, "the atom is of another kind")
        return tuple(
            [
                freeze(follow({**event.envelope, "head": event.head} if in_envelope else fields, path))
                for in_envelope, path in pattern.paths
            ]
        )

    def _absence(self, step: Proof) -> None:
        if isinstance(step.condition, Not):
            found = any(self._recount.matches(step.condition.body, step.binding or {}, step.moment))
        else:
            found = step.name not in self._package.relations or self._history.holds(step.name, step.row, step.moment)
        _require(not found, "what it says is absent is there")

    def _aggregate(self, step: Proof) -> None:
        condition, outer, matches = step.condition, step.binding or {}, step.premises
        if not isinstance(condition, Aggregate):
            raise UnsoundError("it names no aggregate")
        base = matches[0] if self._running and matches and matches[0].kind == "aggregate" else None
        left: Counter[Signature] = Counter()
        if base:
            same = base.condition is condition and base.binding == outer and base.moment < step.moment
            _require(same, "it builds on another aggregate")
            came, left = self._recount.difference(condition.body, outer, base.moment, step.moment)
            matches = matches[1:]
        else:
            came = self._recount.census(condition.body, outer, step.moment)
        listed = Counter(self._signature(match, condition.body, outer, step.moment) for match in matches)
        # A row that left and came back gives its matches again.
        _require(listed == came or (base and listed >= came), "its matches aren't exactly those that there are")
        gained, lost = ([value_of(condition.term, dict(s[1])) for s in side.elements()] for side in (came, left))
        size, total = self._tallies[id(base)] if base else (0, 0)
        size += len(gained) - len(lost)
        if condition.function == "sum":
            total += sum(map(addend, gained)) - sum(map(addend, lost))
        if condition.function in ("count", "sum"):
            value = size if condition.function == "count" else rounded(total)
        else:
            _require(not (base and base.row[0] in lost), "the value that it builds on has left")
            value = aggregate(condition.function, [*gained, *(base.row if base else ())])  # type: ignore[assignment]
        _require(value is not None and step.row == (value,), "its matches give another value")
        self._tallies[id(step)] = size, total

    def _signature(self, match: Proof, body: Body, outer: Values, moment: Moment) -> Signature:
        _require(match.kind == "match", "an aggregate rests on matches")
        self._body(body, match.premises, values := dict(outer), match.binding, moment)
        used = match.premises[: len(body.sources)]
        return tuple([(p.head, p.atom) if p.kind == "observation" else p.row for p in used]), frozenset(values.items())

    def _effect(self, step: Proof) -> None:
        intent = self._package.relations.get(step.name.replace("effect.", "intent.", 1))
        if not (intent and step.name == f"effect.{intent.tool}" and step.row and step.premises):
            raise UnsoundError("it is no effect of an intent")
        args, status, before, (first, *rest) = step.row[:-1], step.row[-1], step.head - 1, step.premises
        if status == "requested":
            _require(self._row_at(first, intent.name, step.moment) == args and not rest, "no intent asks for it")
            earlier = self._history.effect(step.name, args, before)
            due = not earlier or earlier.row[-1] == "withdrawn" or intent.harmless
            _require(due and not self._history.holds(intent.name, args, before), "it wasn't opened there")
            return
        *same, was = self._row_at(first, step.name, before)
        _require(tuple(same) == args and was not in SETTLED and len(rest) == 1, "no such effect was unsettled")
        if status == "withdrawn":
            gone = (rest[0].kind, rest[0].moment, rest[0].name, rest[0].row, rest[0].condition)
            _require(was == "requested" and gone == ("absence", step.moment, intent.name, args, None), "it stayed")
            return
        event = self._event(rest[0], step.moment)
        result = freeze(event.payload) if event.kind == "tool.result" and type(event.payload) is dict else {}
        named = {column.name: value for column, value in zip(intent.columns, args, strict=True)}
        reported = (result.get("tool"), result.get("args", {}), RESULT_STATUSES.get(result.get("status", "")))
        _require(event.head == step.head and reported == (intent.tool, named, status), "no result there settles it so")


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise UnsoundError(otherwise)
