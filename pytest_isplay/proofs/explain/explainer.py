"""Following why, why not and why no longer down to their root causes."""

from collections.abc import Iterator, Sequence

from pytest_isplay.model.canonical import fact_id, show
from pytest_isplay.model.values import Row
from pytest_isplay.proofs.explain.conditions import premise_text, step_failure, tests_text
from pytest_isplay.proofs.explain.failures import Failure, furthest_failure, nearest_atoms
from pytest_isplay.proofs.explain.misses import contradicted, other_status, rejected, unmatched
from pytest_isplay.proofs.explain.reasons import Reason, reason_at
from pytest_isplay.proofs.explain.wording import line_of, lines_text
from pytest_isplay.proofs.history import History
from pytest_isplay.proofs.lifetimes import Lifetime, Moment, head_of
from pytest_isplay.proofs.proof import Proof, heads_of
from pytest_isplay.proofs.prover import Prover
from pytest_isplay.proofs.terms import Binding, names_in, unify, wanted
from pytest_isplay.rules.fact_pattern import FactPattern
from pytest_isplay.rules.tree import Const, Not, Pattern, Read, Rule, Span

_DEEPEST = 30
_MOST_QUESTIONS = 200
_MOST_OBSERVATIONS = 5
_MOST_PREMISES = 6


def exactly(relation: str, row: Row) -> FactPattern:
    return FactPattern(relation, tuple(map(Const, row)))


class Explainer:
    """For one explanation: it answers each question once, and only so many."""

    def __init__(self, history: History) -> None:
        self._history, self._package, self._timeline = history, history.package, history.timeline
        self.prover = Prover(history)
        self._asked: set[object] = set()
        self.cut_short = False

    def _first_time(self, question: object, depth: int) -> bool:
        if question in self._asked:
            return False
        if depth > _DEEPEST or len(self._asked) > _MOST_QUESTIONS:
            self.cut_short = True
            return False
        self._asked.add(question)
        return True

    def why(self, proof: Proof, depth: int = 0) -> list[Reason]:
        """The rules that a proof applies and, for what it finds absent, why that is."""
        if proof.kind == "observation" or not self._first_time(proof, depth):
            return []
        if proof.kind == "absence":
            sources = proof.condition.body.sources if proof.condition else ()
            if proof.condition is None:
                return self.why_not(exactly(proof.name, proof.row), proof.moment, depth + 1)
            if len(sources) == 1 and isinstance(sources[0], Read) and not proof.condition.body.steps:
                return self.why_not(wanted(sources[0], proof.binding or {}), proof.moment, depth + 1)
            return []
        causes = [reason for premise in proof.premises[:_MOST_PREMISES] for reason in self.why(premise, depth + 1)]
        if proof.kind in ("aggregate", "match"):
            self.cut_short |= len(proof.premises) > _MOST_PREMISES
            return causes
        parts = [premise_text(premise, self._timeline) for premise in proof.premises]
        parts += filter(None, [tests_text(proof.rule.body, proof.binding or {})] if proof.rule else [])
        text = f"{proof.fact} from {', '.join(parts)}" if parts else f"{proof.fact} is given"
        heads = [premise.head for premise in proof.premises if premise.kind == "observation"]
        return [reason_at("holds", text, _span(proof), heads, causes)]

    def why_not(self, pattern: FactPattern, moment: Moment, depth: int = 0) -> list[Reason]:
        """For a pattern that no row fits at that moment."""
        if not self._first_time((pattern, moment), depth):
            return []
        reasons, since, relation = [], 0, pattern.relation
        if departure := self.departure(pattern, moment):
            reasons.append(self._no_longer(relation, *departure, depth))
            since = head_of(departure[1])
        stays = self._history.lifetimes(pattern)
        refused = [s for s in stays if s.start != head_of(s.start) and since < head_of(s.start) <= moment]
        for stay in refused[::-1][:_MOST_OBSERVATIONS]:
            reasons.append(
                rejected(self._history, f"{fact_id(relation, stay.row)} would have come", head_of(stay.start))
            )
        if not reasons and (later := next((s for s in stays if moment < s.start == head_of(s.start)), None)):
            text = f"{fact_id(relation, later.row)} comes only later, at {self._timeline.where(int(later.start))}"
            reasons.append(reason_at("later", text, None, [int(later.start)]))
        if refused or since >= moment > 0:
            return reasons
        if relation.startswith("effect."):
            return reasons or self._no_effect(pattern, moment, depth)
        writers = [rule for rule in self._package.writers[relation] if rule.kind != "retract"]
        fitting = [(rule, given) for rule in writers if (given := _head_binding(rule, pattern)) is not None]
        for rule, given in fitting:
            if rule.on:
                reasons += self._not_asserted(rule, pattern, given, range(since + 1, head_of(moment) + 1), depth)
            elif not departure or depth == 0:
                reasons += self._not_derived(rule, pattern, given, moment, depth, look_back=not departure)
        if not fitting:
            others = ", ".join(f"`{rule.span.text}` at {line_of(rule.span.where)}" for rule in writers)
            text = f"no rule can give {pattern}" + (f": it doesn't fit {others}" if others else "")
            reasons.append(reason_at("unmatched", text, self._package.relations[relation].span))
        return reasons

    def why_still(self, proof: Proof, head: int) -> Iterator[Reason]:
        """For a stored row, what has come nearest to retracting it."""
        goal, heads = f"retracting {proof.fact}", range(proof.head + 1, head + 1)
        for rule in self._package.writers[proof.name]:
            if rule.kind != "retract" or not rule.on or (given := unify(rule.head, proof.row, {})) is None:
                continue
            for atom in nearest_atoms(self._history, rule.on, given, heads)[:1]:
                if (binding := unify(rule.on.terms, atom.row, given, atom=True)) is None:
                    yield unmatched(self._history, goal, rule.on, given, [atom])
                else:
                    text = f"{proof.fact} is retracted at {self._timeline.where(head_of(atom.start))}, but that line "
                    text += "also asserts it, or two rows with its key: a contradiction changes nothing"
                    yield self._thwarted(rule, goal, atom, binding, 0) or reason_at(
                        "contradicted", text, rule.span, [head_of(atom.start)]
                    )

    def why_not_violated(self, rule: Rule, moment: Moment) -> list[Reason]:
        failure = furthest_failure(self.prover.search, rule.body, {}, moment)
        return [self._stopped(rule, f"violating {rule.name}", failure, (), 0)] if failure else []

    def departure(self, pattern: FactPattern, moment: Moment) -> tuple[Lifetime, Moment] | None:
        """The fitting row that left last, and when."""
        stays = (stay for stay in self._history.lifetimes(pattern) if stay.start == head_of(stay.start))
        ends = [(stay, moment if stay.gaps and moment in stay.gaps else stay.end) for stay in stays]
        return max((pair for pair in ends if pair[1] <= moment), key=lambda pair: pair[1], default=None)

    def _no_longer(self, relation: str, stay: Lifetime, end: Moment, depth: int) -> Reason:
        head, history = head_of(end), self._history
        left = f"{fact_id(relation, stay.row)} left at {self._timeline.where(head)}"
        if relation.startswith("effect."):
            now = history.effect(relation, stay.row[:-1], end)
            assert now
            causes = self.why(self.prover.prove_lifetime(relation, now, end), depth + 1)
            return reason_at("status", f"{left}, where its status became {show(now.row[-1])}", None, [head], causes)
        if relation not in self._package.stored:
            proof = self.prover.prove_lifetime(relation, stay, head - 1)
            assert proof.rule
            joined = {name: (proof.binding or {})[name] for name in names_in(*proof.rule.body.sources)}
            given = unify(proof.rule.head, stay.row, joined) or {}
            causes = self._not_derived(proof.rule, exactly(relation, stay.row), given, end, depth, look_back=False)
            return reason_at("lost", f"{left}, where it lost its support", None, [head], causes)
        if fired := self.prover.derivations.firing("retract", relation, stay.row, end):
            rule = fired[0]
            return reason_at("removed", f"{left}, retracted on {rule.on and rule.on.kind}", rule.span, [head])
        key = self._package.relations[relation].key or ()
        (successor,) = history.relation(relation).index(key).at(tuple(stay.row[at] for at in key), end)
        by = self.prover.prove_lifetime(relation, successor, end)
        return reason_at("removed", f"{left}, replaced by {by.fact}, which has its key", _span(by), [head])

    def _not_derived(
        self, rule: Rule, goal: FactPattern, given: Binding, moment: Moment, depth: int, *, look_back: bool
    ) -> list[Reason]:
        failure, when = furthest_failure(self.prover.search, rule.body, given, moment), ""
        # What it needs may have left since. Then the cause is whatever stopped the rule while that was there.
        while look_back and failure and isinstance(failure.condition, Read):
            departure = self.departure(wanted(failure.condition, failure.match[0]), failure.moment)
            earlier = departure and furthest_failure(self.prover.search, rule.body, given, head_of(departure[1]) - 1)
            if not earlier or earlier.passed <= failure.passed:
                break
            failure, when = earlier, f"before {self._timeline.where(head_of(earlier.moment) + 1)}, "
        return [self._stopped(rule, f"{when}{goal}", failure, (), depth)] if failure else []

    def _not_asserted(
        self, rule: Rule, goal: FactPattern, given: Binding, heads: range, depth: int
    ) -> Iterator[Reason]:
        assert rule.on
        atoms = nearest_atoms(self._history, rule.on, given, heads)
        if not atoms or unify(rule.on.terms, atoms[0].row, given, atom=True) is None:
            if heads.start == 1:
                yield unmatched(self._history, str(goal), rule.on, given, atoms)
            return
        self.cut_short |= len(atoms) > _MOST_OBSERVATIONS
        for atom in atoms[:_MOST_OBSERVATIONS]:
            binding, head = unify(rule.on.terms, atom.row, given, atom=True) or {}, head_of(atom.start)
            yield self._thwarted(rule, str(goal), atom, binding, depth) or contradicted(
                self._history, self.prover.derivations, rule, goal, head
            )

    def _thwarted(self, rule: Rule, goal: str, atom: Lifetime, binding: Binding, depth: int) -> Reason | None:
        """The condition or the rejection that stopped a rule which this atom fired."""
        assert rule.on
        head = head_of(atom.start)
        where = self._timeline.where(head)
        if failure := furthest_failure(self.prover.search, rule.body, binding, head - 1):
            cause = Proof("observation", atom.start, rule.on.kind, line=where.line, atom=atom.atom)
            return self._stopped(rule, f"on {rule.on.kind} at {where}, {goal}", failure, (cause,), depth)
        return rejected(self._history, f"{goal} was due", head) if head in self._history.rejections else None

    def _stopped(self, rule: Rule, goal: str, failure: Failure, fired: Sequence[Proof], depth: int) -> Reason:
        condition, binding, moment = failure.condition, failure.match[0], failure.moment
        heads, search = [proof.head for proof in fired], self.prover.search
        if isinstance(condition, Read):
            causes = self.why_not(needed := wanted(condition, binding), moment, depth + 1)
            return reason_at("needs", f"{goal} needs {needed}, which doesn't hold", condition.span, heads, causes)
        if isinstance(condition, Pattern):
            atoms = nearest_atoms(self._history, condition, binding, range(head_of(moment) + 1))
            return unmatched(self._history, goal, condition, binding, atoms)
        needs = f"{goal} needs `{condition.span.text}`, but"
        if isinstance(condition, Not) and (found := next(search.matches(condition.body, binding, moment), None)):
            blockers = self.prover.premises(condition.body, found, moment)
            parts = [premise_text(blocker, self._timeline) for blocker in blockers]
            parts += filter(None, [tests_text(condition.body, found[0])])
            lines = lines_text(self._timeline, rests_on := heads_of(*blockers))
            causes = [reason for blocker in blockers for reason in self.why(blocker, depth + 1)]
            text = f"{needs} there is {', '.join(parts)}" + (f" ({lines})" if lines else "")
            return reason_at("blocked", text, condition.span, heads + rests_on, causes)
        premises = (*fired, *self.prover.premises(rule.body, failure.match, moment))
        values, came_from = step_failure(self._history, search, rule, failure, premises)
        return reason_at("fails", f"{needs} {values}", condition.span, heads + came_from)

    def _no_effect(self, pattern: FactPattern, moment: Moment, depth: int) -> list[Reason]:
        args = pattern.terms[:-1]
        intent = self._package.relations[pattern.relation.replace("effect.", "intent.", 1)]
        stays = self._history.lifetimes(FactPattern(pattern.relation, (*args, None)))
        if (now := next((stay for stay in stays if stay.covers(moment)), None)) is None:
            causes = self.why_not(asking := FactPattern(intent.name, args), moment, depth + 1)
            return [reason_at("needs", f"{pattern} needs {asking}, which never held", None, (), causes)]
        return other_status(self._history, pattern, intent, now, moment)


def _head_binding(rule: Rule, pattern: FactPattern) -> Binding | None:
    pairs = [(term, value.value) for term, value in zip(rule.head, pattern.terms, strict=True) if value]
    return unify([term for term, _ in pairs], tuple(value for _, value in pairs), {})


def _span(proof: Proof) -> Span | None:
    return proof.rule.span if proof.rule else None
