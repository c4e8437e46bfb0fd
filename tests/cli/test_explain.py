import json
import shutil

import pytest
from click.testing import CliRunner

from pytest_isplay.cli.main import main
from tests.support.histories import REFUNDS


@pytest.fixture
def project(tmp_path, monkeypatch):
    shutil.copytree(REFUNDS, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def explain(*args):
    return CliRunner().invoke(main, ["explain", "fixtures/review.jsonl", *args])


def test_a_proof_goes_down_to_timeline_lines(project):
    result = explain("proof_of_purchase(_)")
    assert result.exit_code == 0
    assert result.output.splitlines() == [
        "proof_of_purchase(_) holds at head 8",
        "",
        'proof_of_purchase("o-1")  by refunds.rules:23',
        '  decision.accepted.receipt("o-1")  by refunds.rules:21',
        '    candidate.receipt("o-1", 12000)  by refunds.rules:20',
        "      vision.receipt at fixtures/review.jsonl:3",
        '    order("o-1", "ada", 12000)  asserted by refunds.rules:8',
        "      shop.order at fixtures/review.jsonl:2",
        "rests on fixtures/review.jsonl:2, fixtures/review.jsonl:3",
    ]


@pytest.mark.parametrize(("head", "verdict"), [("0", "never"), ("4", "never"), ("5", "holds"), ("6", "left")])
def test_any_verdict_is_a_success(project, head, verdict):
    result = explain('intent.pay_refund("r-1", _, _)', "--head", head, "--json")
    data = json.loads(result.output)
    assert (result.exit_code, data["verdict"], bool(data["reasons"])) == (0, verdict, verdict != "holds")


def test_json_is_flat(project):
    proofs = json.loads(explain('proof_of_purchase("o-1")', "--json").output)["proofs"]
    nodes = proofs["nodes"]
    root = nodes[proofs["roots"][0]]
    assert (root["fact"], root["rule"], root["values"]) == (
        'proof_of_purchase("o-1")',
        "refunds.rules:23",
        {"o": "o-1"},
    )
    assert {premise for node in nodes.values() for premise in node["premises"]} == nodes.keys() - set(proofs["roots"])
    assert sorted(node["line"] for node in nodes.values() if node["kind"] == "observation") == [2, 3]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["order("], "isn't a fact"),
        (["ordr(_, _, _)"], "Did you mean `order`?"),
        (["order(_)"], "has 3 columns"),
        (["order(o, _, _)"], "holds a variable"),
        (["order(_, _, _)", "--head", "9"], "from 0 to 8"),
        (["order(_, _, _)", "--head", "-1"], "there is no head -1"),
    ],
)
def test_misuse(project, args, message):
    result = explain(*args)
    assert result.exit_code == 2
    assert message in result.output


def test_a_project_with_its_own_evaluator_has_nothing_to_explain(project):
    (project / "isplay.toml").write_text('evaluator = "shop:Shop"\n', "utf-8")
    result = explain("order(_, _, _)")
    assert result.exit_code == 2
    assert "an evaluator of its own" in result.output


@pytest.mark.parametrize("options", [[], ["--json"]])
@pytest.mark.parametrize("fact", ["order(_, _, _)", 'order("o-1", "bob", _)'])
def test_secrets_are_masked(project, fact, options):
    (project / "isplay.toml").write_text('[redact]\nfields = ["payload.customer"]\n', "utf-8")
    timeline = project / "fixtures" / "review.jsonl"
    timeline.write_text(timeline.read_text("utf-8").replace('"ada"', '"Ada Lovelace"'), "utf-8")
    result = explain(fact, *options)
    assert result.exit_code == 0
    assert "REDACTED" in result.output
    assert "Lovelace" not in result.output
