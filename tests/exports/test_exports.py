import json
import shutil
import subprocess

import pytest

from pytest_isplay.model.canonical import digest
from tests.support.harness import line
from tests.support.proofs import IBAN, TOKEN, order, validator

OF_ANY_PROJECT = ["package", "observations", "facts", "projections", "composition"]


@pytest.mark.parametrize("kind", [*OF_ANY_PROJECT, "graph"])
def test_an_export_fits_its_schema_holds_no_secret_and_is_the_same_elsewhere(kind, refunds, elsewhere):
    rules = refunds.read("refunds.rules") + f'relation vendor(key: text)\nrule vendor("{TOKEN}").\n'
    refunds.write(
        {
            "isplay.toml": '[redact]\nfields = ["**.iban"]\n',
            "refunds.rules": rules,
            "fixtures/leaky é.jsonl": [order(TOKEN, IBAN, iban=IBAN)],
        }
    )
    here = refunds.isplay("export", kind, never_says=[TOKEN, IBAN, str(refunds.path), refunds.path.name])
    validator(kind).validate(here.json)
    assert (here.json["export"], here.json["format"]) == (kind, 1)
    assert "[REDACTED]" in here.stdout or kind == "composition"
    with elsewhere():
        assert refunds.isplay("export", kind, process=True).stdout == here.stdout


@pytest.mark.parametrize("kind", OF_ANY_PROJECT)
@pytest.mark.parametrize("project", [".", "ledger"])
def test_the_example_projects_export(kind, project, box):
    validator(kind).validate(box.copy("example_project").isplay("export", kind, project).json)


def test_the_package_lists_its_declarations(refunds):
    package = refunds.isplay("export", "package").json
    relations = {relation["name"]: relation for relation in package["relations"]}
    assert (relations["order"]["key"], relations["order"]["stored"]) == (["id"], True)
    assert relations["intent.pay_refund"]["effect"] == "external_mutation"
    assert package["rules"][1] | {"source": ""} == {
        "id": "refunds.rules:9",
        "kind": "retract",
        "name": "order",
        "source": "",
        "reads": ["order"],
        "matches": ["shop.order_voided"],
    }
    assert (package["queries"][0]["allow"], package["name"]) == (["support", "auditor"], None)


def test_a_package_is_its_rules_and_settings_and_not_their_layout(refunds):
    def identity():
        return refunds.isplay("export", "package").json["package"]["digest"]

    first = identity()
    refunds.edit("refunds.rules", "n <= most.", "n  <=  most.  # A comment.")
    assert identity() == first
    refunds.edit("refunds.rules", "<=  most", "< most")
    second = identity()
    refunds.write({"isplay.toml": 'kind_field = "type"'})
    assert len({first, second, identity()}) == 3


def test_an_evaluator_is_its_modules_and_those_that_they_import(box):
    box.write(
        {
            "isplay.toml": 'evaluator = "app.main:make"',
            "app/__init__.py": "",
            "app/main.py": "import json\ndef make():\n    from . import late\n",
            "app/late.py": "from rates import RATE",
            "rates.py": "RATE = 1",
            "unrelated.py": "",
        }
    )
    first = box.isplay("export", "package", process=True).json["package"]
    assert list(first["modules"]) == ["app", "app.late", "app.main", "rates"]
    box.write({"rates.py": "RATE = 2"})
    assert box.isplay("export", "package", process=True).json["package"]["digest"] != first["digest"]


def test_an_evaluator_outside_the_projects_folder_counts_too(box, monkeypatch):
    box.write({"checks/isplay.toml": 'evaluator = "shop:make"', "src/shop/cart.py": ""})
    box.write({"src/shop/__init__.py": "from shop import cart\nmake = dict"})
    monkeypatch.setenv("PYTHONPATH", str(box.path / "src"))
    assert list(box.isplay("export", "package", "checks", process=True).json["package"]["modules"]) == [
        "shop",
        "shop.cart",
    ]


def test_observations_keep_their_lines(refunds):
    refunds.write({"fixtures/review.jsonl": "# A comment.\n" + refunds.read("fixtures/review.jsonl")})
    [timeline] = refunds.isplay("export", "observations", "fixtures/review.queries.json").json["timelines"]
    seventh = timeline["observations"][6]
    assert (seventh["id"], seventh["head"], seventh["rejected_by"]) == ("fixtures/review.jsonl:8", 7, ["within_price"])
    lines = refunds.read("fixtures/review.jsonl").replace('"within_price"', '["within_price"]').splitlines()
    assert timeline["timeline_digest"] == digest(list(map(json.loads, lines[1:])))


def test_facts_are_those_of_the_expected_file(refunds):
    [timeline] = refunds.isplay("export", "facts").json["timelines"]
    expected = refunds.json("fixtures/review.expected.json")
    rows = [(relation, row) for relation, rows in expected["facts"].items() for row in rows]
    assert [(fact["relation"], fact["row"]) for fact in timeline["facts"]] == rows
    assert 'order("o-1", "ada", 12000)' in [fact["id"] for fact in timeline["facts"]]
    assert timeline["output_digest"] == digest(expected)


def test_projections_answer_what_is_asked_and_whatever_else_has_rows(refunds):
    queries = """
        query all_orders() -> (id: text) :- order(id, _, _).
        query above(least: int) -> (id: text) :- order(id, _, n), n > least.
        query pair(who: text, cap: int) -> (id: text) :- order(id, who, _), auto_limit(cap).
    """
    refunds.write({"more.rules": queries, "fixtures/two.jsonl": [order("o-1"), order("o-2", "bob")]})
    review, two = refunds.isplay("export", "projections").json["timelines"]
    assert [(one["query"], one["params"], one["rows"]) for one in two["projections"]] == [
        ("all_orders", {}, [{"id": "o-1"}, {"id": "o-2"}]),
        ("refundable", {"customer": "ada"}, [{"order": "o-1", "left": 100}]),
        ("refundable", {"customer": "bob"}, [{"order": "o-2", "left": 100}]),
    ]
    assert list(two["incomplete"]) == ["above"]
    assert [(one["head"], one["denied"]) for one in review["projections"][:3]] == [
        (5, None),
        (8, None),
        (8, "forbidden"),
    ]
    assert {"who": "ada", "cap": 5000} in [one["params"] for one in review["projections"]]


def test_the_graph_leads_from_facts_through_rules_to_lines(refunds):
    [graph] = refunds.isplay("export", "graph").json["timelines"]
    nodes = {node["id"]: node for node in graph["nodes"]}
    roots = {nodes[root]["fact"]: nodes[root] for root in graph["roots"]}
    stored = roots['order("o-1", "ada", 12000)']
    assert (stored["rule"], [nodes[premise]["line"] for premise in stored["premises"]]) == ("refunds.rules:8", [2])
    assert roots['within_price("o-1", 13000)']["kind"] == "violation"
    assert {premise for node in nodes.values() for premise in node["premises"]} <= nodes.keys()


def test_a_value_that_only_its_column_marks_as_secret_is_masked_in_the_graph(box):
    rules = """
        relation login(password: text)
        relation tried(n: int)
        rule assert login(p) :- on typed{text: p}.
        rule retract login(p) :- on sent{}, login(p).
        rule assert tried(1) :- on sent{}, login(_).
    """
    box.write(
        {"isplay.toml": "", "a.rules": rules, "fixtures/a.jsonl": [line("typed", text="s3cr3t-w0rd"), line("sent")]}
    )
    box.isplay("export", "graph", says="login(", never_says="s3cr3t-w0rd")


def test_graphviz_gets_users_text_as_text(refunds):
    refunds.write({"fixtures/odd.jsonl": [order('"]; x -> y [label="\\N &lt;')]})
    refunds.isplay("export", "graph", "fixtures/odd.jsonl", "-o", "g.dot", says="wrote g.dot", changes=["g.dot"])
    text = refunds.read("g.dot")
    assert text == refunds.isplay("export", "graph", "fixtures/odd.jsonl", "--format=dot").stdout
    assert r"order(\"\\\"]; x -> y [label=\\\"\\\\N &amp;lt;\"" in text
    if dot := shutil.which("dot"):
        drawn = json.loads(subprocess.run([dot, "-Tjson", "g.dot"], capture_output=True, check=True).stdout)
        assert len(drawn["edges"]) == 1


def test_composition_lists_reads_across_agents(box):
    reads = box.copy("example_project").isplay("export", "composition").json["reads"]
    assert ("payout", "on_hold", ["negation"]) in [
        (read["reader"], read["relation"], read["through"]) for read in reads
    ]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["graph", "nested"], 2, "has an evaluator of its own"),
        (["facts", "refunds.rules"], 2, "there is no timeline here"),
        (["facts", "missing.jsonl"], 2, "does not exist"),
        (["facts", "nested"], 1, "raises.jsonl:2: `counter:Counter.append` raised ValueError"),
        (["facts", "-o", "fixtures/review.jsonl"], 2, "a project's own file"),
        (["facts", "-o", "fixtures"], 2, "isn't a regular file"),
        (["facts", "-o", "LICENSE/facts.json"], 1, "LICENSE/facts.json: can't be written"),
        (["bundle", "missing.jsonl"], 2, "pytest ended without a bundle"),
    ],
)
def test_a_mistake_is_explained_and_nothing_is_written(arguments, status, message, mixed):
    mixed.write({"LICENSE": ""})
    mixed.isplay("export", *arguments, process="bundle" in arguments, exits=status, says=message, never_says=TOKEN)


def test_json_describes_the_file_that_was_written(refunds):
    run = refunds.isplay("export", "facts", "-o", "out/facts.json", "--json", changes=["out/facts.json"])
    assert run.json == {"ok": True, "file": "out/facts.json"}
    assert refunds.read("out/facts.json") == refunds.isplay("export", "facts", "--json").stdout


@pytest.mark.parametrize("kind", OF_ANY_PROJECT)
def test_what_users_code_prints_is_no_part_of_an_export(kind, box):
    evaluator = "print('imported')\nclass Loud:\n    append = print\n    snapshot = dict\n"
    box.write({"isplay.toml": 'evaluator = "loud:Loud"', "loud.py": evaluator, "fixtures/a.jsonl": [line("tick")]})
    assert json.loads(box.isplay("export", kind).stdout)["export"] == kind
