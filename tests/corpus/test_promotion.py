import json
import shutil

import pytest

from benchmarks.workload import timeline as workload
from pytest_isplay.corpus.promote.incidents import FactIncident
from pytest_isplay.corpus.promote.narrowing import promote
from pytest_isplay.harness.worlds import open_world
from pytest_isplay.project.project import find_project
from pytest_isplay.rules.fact_pattern import parse_fact_pattern
from tests.support.fake_secrets import fake_token, noise
from tests.support.harness import line
from tests.support.public_data import DATA, needs_data

TIMELINE, SIDECAR = "fixtures/new.jsonl", "fixtures/new.queries.json"
PAID = 'intent.pay_refund(_, "o-x", _)'
PLANTED = {
    2001: line("shop.order", id="o-x", customer="eve", cents=4000),
    10_001: line("vision.receipt", order="o-x", cents=4000),
    19_901: line("llm.refund", request="r-x", order="o-x", cents=3000),
}


def planted(lines, others):
    """`lines` is by line number."""
    log = list(others)
    for number, observation in sorted(lines.items()):
        log.insert(number - 1, observation)
    return log


def promoted(box, *args, changes=(TIMELINE, SIDECAR), **expected):
    box.isplay("promote", "log.jsonl", *args, "-o", TIMELINE, changes=changes, **expected)
    return [json.loads(text) for text in box.read(TIMELINE).splitlines()] if changes else None


def origins(lines):
    return [each["origin"] for each in lines]


def promotion(box, fact):
    project = find_project(box.path)
    incident = FactIncident(parse_fact_pattern(fact, project.rulebook.package))
    return promote(project, project.read_timeline(box.path / "log.jsonl"), incident)


@pytest.mark.slow
def test_three_lines_far_apart_promote_to_four_and_stay_red_until_the_rules_change(refunds):
    log = planted(PLANTED, workload(20_000))
    lines = promoted(refunds.write({"log.jsonl": log}), "--fact", PAID, says="kept 4 of 20,003 observations")
    assert lines == [{**log[number - 1], "origin": number} for number in (1, *PLANTED)]
    assert refunds.json(SIDECAR)["checks"][0]["never"] == PAID
    assert promotion(refunds, PAID).replayed < 20_000
    refunds.pytest(TIMELINE, exits=1, says="must never hold")
    refunds.pytest("--bless", TIMELINE, exits=1, says="refused: query_check_failed")
    refunds.edit("refunds.rules", "auto_limit(most), n <= most", 'auto_limit(most), n <= most, not order(o, "eve", _)')
    refunds.pytest("--bless", TIMELINE, changes=["fixtures/new.expected.json"])


DOORS = """
relation locked(door: text)
relation entered(door: text)
relation third(door: text)
relation crowd(n: int)
rule assert locked(d) :- on installed{door: d}.
rule retract locked(d) :- on unlocked{door: d}.
rule retract locked(d) :- on fire_drill{}, locked(d).
rule entered(d) :- installed{door: d}, pushed{door: d}, not locked(d).
rule third(d) :- pushed{door: d}, n = count { knocked{door: d} }, n == 3.
invariant calm(d) never pushed{door: d}, slammed{door: d}, not locked(d).
guard no_roof() never pushed{door: "roof"}.
"""


def doors(box, lines, length=3000):
    noise = (line("installed" if n % 2 else "knocked", door=f"d-{n // 2}") for n in range(length))
    return box.write({"isplay.toml": "", "doors.rules": DOORS, "log.jsonl": planted(lines, noise)})


@pytest.mark.parametrize("lifted", [line("unlocked", door="x"), line("fire_drill")], ids=["named", "unrelated"])
def test_an_incident_that_rests_on_an_absence(box, lifted):
    doors(box, {10: line("installed", door="x"), 900: lifted, 2900: line("pushed", door="x")})
    assert origins(promoted(box, "--fact", 'entered("x")')) == [10, 900, 2900]
    assert promotion(box, 'entered("x")').replayed < 3100


def test_an_incident_that_rests_on_a_count(box):
    knocks = {number: line("knocked", door="x") for number in (5, 700, 1500, 2950)}
    doors(box, {**knocks, 2000: line("pushed", door="x")})
    assert origins(promoted(box, "--fact", 'third("x")')) == [5, 700, 1500, 2000]


def test_a_violation_among_lines_that_are_rejected_or_err(box):
    others = {3: line("pushed", door="roof", rejected_by="no_roof"), 4: line("installed", door=7)}
    doors(box, {**others, 20: line("pushed", door="x"), 90: line("slammed", door="x")}, 100)
    says = "passed over 1 line that couldn't be evaluated, first log.jsonl:4"
    assert origins(promoted(box, "--violation", "calm", changes=[TIMELINE], says=says)) == [20, 90]
    box.pytest("--bless", TIMELINE, exits=1, says="refused: rejection_mismatch")
    box.write({TIMELINE: None})
    assert origins(promoted(box, "--failure", changes=[TIMELINE], says="7 (an integer) doesn't fit")) == [4]


def test_json_and_an_origin_that_is_already_there(box):
    doors(box, {1: {**line("pushed", door="x"), "origin": "eu.jsonl:7"}, 9: line("slammed", door="x")}, 10)
    run = box.isplay("promote", "log.jsonl", "--violation", "calm", "-o", TIMELINE, "--json", changes=[TIMELINE])
    assert run.json == {
        "ok": True,
        "incident": 'calm("x")',
        "line": 9,
        "observations": 12,
        "origins": [1, 9],
        "masked": 0,
        "never": None,
        "files": [TIMELINE],
        "passed_over": [],
    }
    assert origins(map(json.loads, box.read(TIMELINE).splitlines())) == ["eu.jsonl:7", 9]


def test_your_own_evaluator_by_shrinking_alone(box):
    opened = [line("account.opened", name=name, cents=100) for name in ("ada", "bo", "ada", "cy")]
    moves = [line("transfer.requested", **{"from": "ada", "to": to, "cents": 60}) for to in ("nobody", "cy", "cy")]
    box.copy("example_project/ledger").write({"log.jsonl": opened + moves})
    assert origins(promoted(box, "--violation", "overdraft", changes=[TIMELINE])) == [1, 4, 6, 7]
    box.write({TIMELINE: None})
    promoted(box, "--violation", "overdraf", exits=1, says="Did you mean `overdraft`?", changes=[])
    promoted(box, "--fact", "a()", exits=2, says="--violation", changes=[])


def test_an_evaluator_that_takes_no_further_key_gets_no_origin(box):
    code = """
    from pytest_isplay import Rejected

    class Strict:
        def append(self, observation):
            self.take(**observation)

        def take(self, kind, n):
            if n > 1:
                raise Rejected("big")

        def snapshot(self):
            return {}
    """
    log = [{"kind": "a", "n": 1}, {"kind": "a", "n": 2}]
    box.write({"isplay.toml": 'evaluator = "strict:Strict"', "strict.py": code, "log.jsonl": log})
    assert promoted(box, "--violation", "big", changes=[TIMELINE]) == log[1:]


def test_secrets_are_masked_alike_in_the_lines_and_in_the_check(box):
    secret = noise(20)  # Known for one only from a line that doesn't stay.
    lines = {1: line("login", password=secret), 2: line("installed", door=secret), 3: line("unlocked", door=secret)}
    doors(box, {**lines, 4: line("pushed", door=secret, note=fake_token())}, 5)
    kept = promoted(box, "--fact", f'entered("{secret}")', says="masked 2 secrets", never_says=secret)
    assert [each["payload"]["door"] for each in kept] == ["[REDACTED:1]"] * 3
    assert box.json(SIDECAR)["checks"][0]["never"] == 'entered("[REDACTED:1]")'
    box.pytest(TIMELINE, exits=1, says="must never hold")


def test_an_incident_that_masking_would_lose_is_not_written(box):
    rules = 'relation leaked()\nrule leaked() :- said{text: t}, starts_with(t, "ghp").\n'
    box.write({"isplay.toml": "", "a.rules": rules, "log.jsonl": [line("said", text=fake_token())]})
    promoted(box, "--fact", "leaked()", exits=1, says="not once they are masked", changes=[])


def test_a_position_in_the_fact_picks_the_incident_but_is_not_kept(box):
    rules = "relation late(at: int, who: text)\nrule assert late(h, w) :- on came{who: w, $head: h}.\n"
    box.write({"isplay.toml": "", "a.rules": rules, "log.jsonl": [line("came", who="ada")] * 5})
    assert origins(promoted(box, "--fact", 'late(4, "ada")')) == [4]
    assert box.json(SIDECAR)["checks"][0]["never"] == 'late(_, "ada")'


@pytest.mark.parametrize("name", [TIMELINE, SIDECAR, "fixtures/new.expected.json", "fixtures/new.ndjson"])
def test_nothing_is_overwritten_or_adopted(box, name):
    doors(box, {1: line("pushed", door="roof")}, 1).write({name: "mine"})
    promoted(box, "--violation", "no_roof", exits=2, says=f"{name}: exists already", changes=[])


@pytest.mark.parametrize(
    ("args", "exits", "says"),
    [
        (["-o", TIMELINE], 2, "exactly one of"),
        (["--failure", "--violation", "calm", "-o", TIMELINE], 2, "exactly one of"),
        (["--fact", 'enterd("x")', "-o", TIMELINE], 2, "Did you mean `entered`?"),
        (["--violation", "clam", "-o", TIMELINE], 2, "Did you mean `calm`?"),
        (["--violation", "calm", "-o", "new.jsonl"], 2, "isn't in a fixture folder"),
        (["--violation", "calm", "-o", "fixtures/new.txt"], 2, "End it in .jsonl"),
        (["--violation", "calm", "-o", TIMELINE], 1, "its rejections: none"),
        (["--fact", 'entered("x")', "-o", TIMELINE], 1, "isplay explain log.jsonl"),
        (["--failure", "-o", TIMELINE], 1, "it breaks no invariant"),
        (["--fact", "crowd(_)", "-o", TIMELINE], 1, "holds at head 0"),
    ],
)
def test_mistakes(box, args, exits, says):
    doors(box, {}, 4).write({"more.rules": "rule crowd(0)."}).isplay(
        "promote", "log.jsonl", *args, exits=exits, says=says
    )


@needs_data
@pytest.mark.parametrize("what", ["unconfirmed write", "basic economy changed"])
def test_an_incident_in_an_airline_run(box, what):
    run = json.loads((DATA / "airline" / "runs.json").read_bytes())[13]
    shutil.copy(DATA / "airline.rules", box.path)
    box.write({"isplay.toml": "", "run.json": {"messages": run["traj"]}})
    box.isplay("import", "run.json", "-o", "logs", changes=...)
    (log,) = (box.path / "logs").iterdir()
    lines = promoted(box.write({"log.jsonl": log.read_bytes()}), "--fact", f'finding(29, "{what}")')
    assert origins(lines)[-1] == 29
    assert len(lines) == (1 if what == "unconfirmed write" else 2)
    with open_world(find_project(box.path)) as world:
        for observation in lines:
            world.append(observation)
        assert what in [row["what"] for row in world.facts("finding")]


def test_a_fixture_that_no_run_would_collect_is_refused(box):
    box.copy("tests/refunds").isplay(
        *("promote", "fixtures/review.jsonl", "--violation", "within_price", "-o", "fixtures/.new/x.jsonl"),
        exits=2,
        says="is in a hidden folder",
    )


def test_an_exception_of_your_own_evaluator_is_promoted_and_its_prints_stay_out_of_the_json(box):
    evaluator = """
print("imported")

class Tabs:
    def __init__(self): self.open = set()
    def snapshot(self): return self.open
    def append(self, observation):
        print("appending")
        {"open": self.open.add, "close": self.open.remove}[observation["kind"]](observation["payload"]["id"])
        assert len(self.open) < 3, "too many"
"""
    log = [line(kind, id=name) for kind, name in [("open", "a"), ("close", "a"), *(("open", name) for name in "bcde")]]
    box.write({"isplay.toml": 'evaluator = "tabs:Tabs"', "tabs.py": evaluator, "log.jsonl": log})
    run = box.isplay("promote", "log.jsonl", "--failure", "--json", "-o", TIMELINE, changes=[TIMELINE])
    assert json.loads(run.stdout)["origins"] == [3, 4, 5]
    box.pytest(exits=1, says="too many")
