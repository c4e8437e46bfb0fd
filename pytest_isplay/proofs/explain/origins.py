"""Which observations a variable's value came from."""

from collections.abc import Sequence

from pytest_isplay.proofs.proof import Proof, heads_of
from pytest_isplay.proofs.terms import names_in
from pytest_isplay.rules.tree import Aggregate, Bind, Body, Each, Lookup, Not, Source, Var


def origins(name: str, on: Source | None, body: Body, premises: Sequence[Proof]) -> list[int]:
    """Follow a variable down the premises of a match, or of the start of one."""
    heads: set[int] = set()
    waiting, seen = [(name, on, body, premises)], set()
    for name, on, body, premises in waiting:
        if (name, id(premises)) in seen:
            continue
        seen.add((name, id(premises)))
        nested = [step for step in body.steps if isinstance(step, Not | Aggregate)]
        for condition, premise in zip([*filter(None, [on]), *body.sources, *nested], premises, strict=False):
            if isinstance(condition, Aggregate) and condition.target.name == name:
                heads.update(heads_of(premise))
            elif isinstance(condition, Source) and Var(name) in condition.terms:
                if not (rule := premise.rule):
                    heads.update(heads_of(premise))
                elif isinstance(term := rule.head[condition.terms.index(Var(name))], Var):
                    waiting.append((term.name, rule.on, rule.body, premise.premises))
                break
        for step in body.steps:
            if isinstance(step, Bind | Each | Lookup) and step.target.name == name:
                waiting += [(other, on, body, premises) for other in names_in(step)]
    return sorted(heads)
