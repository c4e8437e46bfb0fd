import json
import shlex
import shutil

import pytest

from pytest_isplay.engine.evaluator import Engine
from pytest_isplay.harness.worlds import open_world
from pytest_isplay.project.project import find_project
from tests.support.fake_secrets import noise
from tests.support.harness import line

SAVED = ".isplay/counterexample.jsonl"
SAVES = [SAVED, ".isplay/.gitignore"]
FALSE_INVARIANT = 'invariant never_called_back(c) never effect.pay_claim(c, _, _, "withdrawn").\n'


def generate(box, **expected):
    return box.pytest("--isplay-verify", "isplay.toml::generated", "-rs", **expected)


def saved(box):
    return [json.loads(text) for text in box.read(SAVED).splitlines()]


def printed_command(run):
    return shlex.split(next(text for text in run.out.splitlines() if "isplay promote" in text))[1:]


def project(box, rules, *timelines, config=""):
    fixtures = {f"fixtures/{number}.jsonl": timeline for number, timeline in enumerate(timelines)}
    return box.write({"isplay.toml": config, "main.rules": rules, **fixtures})


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["tests/refunds", "example_project"])
def test_our_projects_have_no_counterexample(box, folder):
    generate(box.copy(folder), passed=1)


@pytest.mark.slow
def test_a_false_invariant_is_refuted_minimally_and_one_command_makes_the_fixture(box):
    box.copy("example_project").write({"rules/false.rules": FALSE_INVARIANT})
    shutil.rmtree(box.path / "fixtures/pinned")  # Two of those break it already.
    box.pytest("fixtures")
    run = generate(box, exits=1, says="breaks the invariant `never_called_back`", changes=SAVES)

    def breaks(observations):
        with open_world(find_project(box.path)) as world:
            return any(v.name == "never_called_back" for each in observations for v in world.append(each).violations)

    lines = saved(box)
    assert breaks(lines)
    assert not any(breaks(lines[:at] + lines[at + 1 :]) for at in range(len(lines)))
    box.isplay(*printed_command(run), changes=["fixtures/never_called_back.jsonl"])
    assert box.read("fixtures/never_called_back.jsonl") == box.read(SAVED)
    box.pytest("--bless", "fixtures/never_called_back.jsonl", exits=1, says="refused: rejection_mismatch")
    generate(box, exits=1, says="fixtures/never_called_back_2.jsonl")


@pytest.mark.slow
def test_the_counterexample_is_the_same_under_any_hash_seed_and_in_any_folder(box, monkeypatch):
    results = []
    for name in ("1", "2"):
        monkeypatch.setenv("PYTHONHASHSEED", name)
        box.copy("example_project", name).write({f"{name}/rules/false.rules": FALSE_INVARIANT})
        (result,) = box.isplay("verify", "--json", f"{name}/isplay.toml::generated", exits=1, changes=...).json[
            "results"
        ]
        results.append((result["code"], result["problems"], result["evidence"], box.read(f"{name}/{SAVED}")))
    assert results[0] == results[1]
    assert results[0][0] == "counterexample"


def test_a_boundary_of_a_comparison_is_tried_and_a_guard_is_no_counterexample(box):
    rules = """
    relation small(n: int)
    relation large(n: int)
    rule small(n) :- paid{cents: n}, n < 500.
    rule large(n) :- paid{cents: n}, n > 500.
    invariant sorted(n) never paid{cents: n}, not small(n), not large(n).
    """
    generate(project(box, rules, [line("paid", cents=20), line("paid", cents=900)]), exits=1, changes=SAVES)
    assert [each["payload"] for each in saved(box)] == [{"cents": 500}]
    assert saved(box)[0]["origin"].endswith(", altered")
    generate(box.edit("main.rules", "invariant", "guard"), passed=1)


def test_an_evaluation_error_is_a_counterexample(box):
    rules = "relation share(n: float)\nrule share(s) :- split{}, n = count { joined{} }, s = 100 / n.\n"
    run = generate(project(box, rules, [line("joined"), line("split")]), exits=1, says="division by", changes=SAVES)
    assert [each["kind"] for each in saved(box)] == ["split"]
    box.isplay(*printed_command(run), changes=["fixtures/generated_error.jsonl"])
    box.pytest("--bless", "fixtures/generated_error.jsonl", exits=1, says="refused: replay_failed")


def test_a_disagreement_with_the_shadow_is_a_counterexample(box, monkeypatch):
    rows = Engine.rows
    monkeypatch.setattr(Engine, "rows", lambda *args: [row for row in rows(*args) if row != (3,)])
    rules = "relation total(n: int)\nrule total(n) :- n = count { tick{} }.\n"
    run = generate(project(box, rules, [line("tick")]), exits=1, says="engine and its shadow disagree", changes=SAVES)
    assert len(saved(box)) == 3
    box.isplay(*printed_command(run), changes=["fixtures/generated_disagreement.jsonl"])


@pytest.mark.slow
def test_no_error_is_of_the_mutations_own_making(box):
    rules = """
    relation seen(what: float)
    relation label(what: text)
    rule seen(n) :- reading{unit: "count", value: n}, n > 0.5.
    rule seen(n) :- reading{unit: u, value: v}, u == "date", v > "2020", n = seconds(v).
    rule seen(n) :- reading{unit: u, value: v}, u in ["numeral", "never seen"], n = number(v).
    rule seen(n) :- reading{unit: "list", value: v}, n in v.
    rule label(v) :- reading{unit: "word", value: v}, v != "".
    rule label(s) :- tool.result{status: s}, s != "odd".
    """
    values = {"count": 3, "date": "2026-03-01", "numeral": "12.5", "word": "many"}
    timeline = [*(line("reading", unit=unit, value=value) for unit, value in values.items())]
    project(box, rules, [*timeline, line("tool.result", status="ok")], config="[generate]\nscenarios = 500")
    generate(box, passed=1)


def test_a_fixture_that_fails_by_itself_is_not_blamed_on_generation(box):
    rules = "relation paid(n: int)\nrule paid(n) :- paid{cents: n}.\ninvariant few() never oops{}.\n"
    project(box, rules, [line("paid", cents="x")], [line("oops")], "not JSON")
    generate(box, exits=1, says="every fixture fails by itself")
    generate(box.write({"fixtures/ok.jsonl": [line("paid", cents=1)]}), passed=1, says="left out 3 failing fixtures")


def test_the_counterexample_is_masked(box):
    secret = noise(20)
    rules = "invariant logged_in(k) never used{key: k}, not issued{password: k}.\n"
    project(box, rules, [line("issued", password=secret), line("used", key=secret)])
    run = generate(box, exits=1, never_says=secret, changes=SAVES)
    assert [each["payload"] for each in saved(box)] == [{"key": "[REDACTED:1]"}]
    box.isplay(*printed_command(run), changes=["fixtures/logged_in.jsonl"])


def test_a_counterexample_that_cannot_be_saved_is_still_shown(box):
    project(box, "invariant first() never b{}, not a{}.\n", [line("a"), line("b")]).write({".isplay": "a file"})
    generate(box, exits=1, says=['1: {"kind": "b"', "can't be written"], never_says="isplay promote")


COUNTERS = """
class Counter:
    def __init__(self):
        self.seen = []

    def append(self, observation):
        if observation["kind"] == "closed" and not self.seen:
            raise KeyError("never opened")
        self.seen.append(observation["kind"])

    def snapshot(self):
        return len(self.seen)

class Forgetful(Counter):
    def snapshot(self):
        return len(set(self.seen))
"""


def test_your_own_evaluator_is_compared_with_its_shadow(box):
    box.write({"counters.py": COUNTERS, "fixtures/a.jsonl": [line("opened"), line("closed")]})
    config = 'evaluator = "counters:Counter"\n'
    generate(box.write({"isplay.toml": config}), skipped=1, says="and no `shadow`")
    box.write({"twin.py": "from counters import Counter\nclass Twin(Counter): pass"})
    generate(box.write({"isplay.toml": config + 'shadow = "twin:Twin"'}), passed=1, says="only compare")
    box.write({"isplay.toml": config + 'shadow = "counters:Forgetful"'})
    run = generate(box, exits=1, says="the evaluator and its shadow disagree", changes=SAVES)
    assert [each["kind"] for each in saved(box)] == ["opened", "opened"]
    box.isplay(*printed_command(run), changes=["fixtures/generated_disagreement.jsonl"])


def test_it_can_be_switched_off(refunds):
    generate(refunds.write({"isplay.toml": "[generate]\nscenarios = 0"}), skipped=1, says="`scenarios` is 0")


def test_under_rules_a_slip_may_break_an_invariant_and_xfail_accepts_that(box):
    rules = "invariant positive(n) never paid{cents: n}, n + n < n.\n"  # A field of another type raises.
    project(box, rules, [line("paid", cents=5)], config="[generate]\nscenarios = 12")
    generate(box, exits=1, says="with `payload.cents` negative is a counterexample", changes=SAVES)
    box.write({"fixtures/known.jsonl": "#@mark xfail\n" + box.read(SAVED)})
    generate(box, passed=1, never_says="left out")
