"""Two independent routes to the same world: the incremental engine, and the shadow from scratch."""

from collections import Counter
from contextlib import closing

import pytest

from pytest_isplay.engine.evaluator import Engine
from pytest_isplay.model.diagnostics import EvaluationError
from pytest_isplay.rules.package import load_package
from pytest_isplay.rules.tree import Aggregate, Bind, Each, Lookup, Not, Pattern, Read, variables
from pytest_isplay.shadow.evaluator import Shadow
from tests.support.random_packages import events, query_params, random_case

SEEDS = range(150)
CAUGHT_UP_EVERY = 10
RULE_FEATURES = [
    *("linear recursion", "non-linear recursion", "mutual recursion"),
    *("not", "not within not", "not over a computed variable"),
    *("count", "sum", "min", "max", "aggregate within aggregate", "aggregate over atoms", "aggregate over items"),
    *("correlated by comparison only", "unconnected sources", "items", "field"),
]
STEP_FEATURES = [
    *("error", "guard", "invariant", "violation that reads effects", "assert that reads effects"),
    *("contradiction with a key", "contradiction without a key", "replaced by key", "equal atoms"),
    *("true beside 1", "null in a row", "fractional sum", "cycle broken", "query rows", "query error"),
    *("opened", "opened again", "mutation not repeated"),
    *("requested -> withdrawn", "withdrawn -> requested", "withdrawn -> succeeded", "requested -> succeeded"),
    *("requested -> failed", "requested -> reconcile_required", "reconcile_required -> succeeded"),
]


@pytest.mark.slow
def test_the_engine_and_the_shadow_agree_at_every_head():
    exercised = Counter()
    for seed in SEEDS:
        exercised.update(compare(seed))
    wanted = STEP_FEATURES + [f"{feature}: {change}" for feature in RULE_FEATURES for change in ("came", "left")]
    assert {feature: exercised[feature] for feature in wanted if exercised[feature] < 2} == {}


def compare(seed):
    """Check one random case, and give the features that it exercised."""
    text, observations = random_case(seed)
    try:
        package = load_package({"random.rules": text})
        with closing(Shadow(package)) as shadow, closing(Shadow(package)) as lagging:
            return set(replay(package, Engine(package), shadow, lagging, events(observations)))
    except Exception as error:
        error.add_note(f"in random_case({seed}):\n{text}")
        raise


def replay(package, engine, shadow, lagging, timeline):
    missed = []
    before = state(package, shadow)
    assert state(package, engine) == before, "at head 0"
    for event in timeline:
        did = transition(shadow, event)
        if sampled := event.head % CAUGHT_UP_EVERY == 0:
            lagging.catch_up({name: engine.rows(name) for name in package.stored}, missed, engine.effects())
            missed.clear()
            assert state(package, lagging) == before, f"caught up before {event}"
            assert transition(lagging, event) == did, f"caught up before {event}"
        assert transition(engine, event) == did, event
        after = state(package, shadow)
        assert state(package, engine) == after, event
        if did == "error" or did["violations"]:
            assert after == before, event
        elif not sampled:
            missed.append(event)
        yield from step_features(package, event, did, before, after)
        before = after


def transition(evaluator, event):
    try:
        did = evaluator.step(event)
    except EvaluationError:
        return "error"
    return {
        "violations": Counter(did.violations),
        "changes": dict(did.changes),
        "contradictions": Counter(did.contradictions),
        "opened": Counter(map(effect_fields, did.opened)),
    }


def state(package, evaluator):
    return {
        "rows": {name: Counter(iter(evaluator.rows(name))) for name in package.relations},
        "effects": Counter(map(effect_fields, evaluator.effects())),
        "answers": [
            answer(evaluator, name, params) for name, query in package.queries.items() for params in query_params(query)
        ],
    }


def effect_fields(record):
    return record.tool, record.row, record.occurrence, record.head, record.status


def answer(evaluator, name, params):
    try:
        return Counter(iter(evaluator.query(name, params)))
    except EvaluationError:
        return "error"


def step_features(package, event, did, before, after):
    yield from ("query error" if rows == "error" else "query rows" for rows in after["answers"] if rows)
    if did == "error":
        yield "error"
        return
    for name, _ in did["violations"]:
        yield package.constraints[name].kind
        if reads_effects(package.constraints[name]):
            yield "violation that reads effects"
    for name, _ in did["contradictions"]:
        yield f"contradiction {'without' if package.relations[name].key is None else 'with'} a key"
    if did["changes"] and any(event.atoms.count(atom) > 1 for atom in event.atoms):
        yield "equal atoms"
    for (name, row), came in did["changes"].items():
        yield from row_features(package, name, row, came, after["rows"][name])
    yield from effect_features(package, did, before["effects"], after["effects"])


def row_features(package, name, row, came, rows):
    rules = package.writers[name]
    features = {feature for rule in rules if rule.kind == "derive" for feature in rule_features(package, rule)}
    yield from (f"{feature}: {'came' if came else 'left'}" for feature in features)
    key, asserts = package.relations[name].key, [rule for rule in rules if rule.kind == "assert"]
    found = {
        "assert that reads effects": came and asserts and all(map(reads_effects, asserts)),
        "replaced by key": not came and key and any(all(row[i] == other[i] for i in key) for other in rows),
        "true beside 1": any({"true", "1"} <= set(map(repr, column)) for column in zip(*rows, strict=True)),
        "null in a row": None in row,
        "fractional sum": "sum" in features and any(type(value) is float for value in row),
        "cycle broken": not came and "non-linear recursion" in features and row[:1] == row[1:],
    }
    yield from (feature for feature, holds in found.items() if rules and holds)


def effect_features(package, did, before, after):
    was = {fields[:-1]: fields[-1] for fields in before}
    yield from (f"{was[fields[:-1]]} -> {fields[-1]}" for fields in after if fields[:-1] in was)
    yield from ("opened" if occurrence == 1 else "opened again" for _, _, occurrence, _, _ in did["opened"])
    for tool, row, _, _, status in before:
        intent = package.relations[f"intent.{tool}"]
        if status == "succeeded" and not intent.harmless and did["changes"].get((intent.name, row)):
            yield "mutation not repeated"


def reads_effects(rule):
    return any(isinstance(source, Read) and source.relation.startswith("effect.") for source, _ in rule.all_sources())


def rule_features(package, rule):
    stratum = next(stratum for stratum in package.strata if rule.name in stratum.relations)
    own = [source for source in rule.body.sources if isinstance(source, Read) and source.relation in stratum.relations]
    if own:
        yield "mutual recursion" if len(stratum.relations) > 1 else f"{'non-' * (len(own) > 1)}linear recursion"
    joined = [set(variables(*source.terms)) for source in rule.body.sources]
    if len(joined) == 2 and all(joined) and not joined[0] & joined[1]:
        yield "unconnected sources"
    computed = {step.target for step in rule.body.steps if isinstance(step, Bind)}
    for step in rule.body.steps:
        if isinstance(step, Not | Aggregate):
            yield from nested_features(step, set().union(*joined), computed)
        elif isinstance(step, Each | Lookup):
            yield "items" if isinstance(step, Each) else "field"


def nested_features(step, joined, computed):
    kind = "not" if isinstance(step, Not) else "aggregate"
    read = {variable for source in step.body.sources for variable in variables(*source.terms)}
    compared = {v for inner in step.body.steps if hasattr(inner, "call") for v in variables(inner.call)}
    found = {
        getattr(step, "function", "not"): True,
        f"{kind} within {kind}": any(type(inner) is type(step) for inner in step.body.steps),
        f"{kind} over a computed variable": read & computed,
        f"{kind} over atoms": any(isinstance(source, Pattern) for source in step.body.sources),
        f"{kind} over items": any(isinstance(inner, Each) for inner in step.body.steps),
        "correlated by comparison only": read and compared & joined and not read & (joined | computed),
    }
    return [feature for feature, holds in found.items() if holds]
