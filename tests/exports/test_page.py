"""What the HTML report holds, as far as that can be told without a browser."""

import json
import re

import pytest

from pytest_isplay.gate.secrets import Secrets
from pytest_isplay.redact.redactor import Redactor
from pytest_isplay.report.html.requests import _changed_rows
from pytest_isplay.report.html.walkthrough import States
from pytest_isplay.web.tables import Table, changes
from tests.support.fake_secrets import fake_token
from tests.support.harness import line

RULES = """
    relation weak(name: text)
    relation unchecked(name: text)
    rule weak(n) :- login{name: n, password: p}, p == "none".
    rule unchecked(n) :- login{name: n, password: p}, p != "", not weak(n).
"""


def first_detail(box):
    return json.loads(re.search('id="detail-0">(.*)</script>', box.read("r.html"))[1])


def test_comparisons_conversations_and_new_output_are_masked(box):
    token, word = fake_token(), "hunter" + "22"
    messages = [
        {"role": "system", "content": f"{'x ' * 995}{token}"},
        {"role": "tool", "tool_call_id": "id-1", "content": json.dumps({"password": f"other-{word[::-1]}"})},
    ]
    call = {"tool": "model", "args": {"messages": messages}}
    reply = line("tool.result", **call, output={"text": f"It is {word}.", "tool_calls": []})
    timeline = [line("login", name="ada", password=word), line("tool.call", **call), reply]
    box.write({"isplay.toml": "", "a.rules": RULES, "fixtures/a.jsonl": timeline})
    box.pytest("--isplay-report=r.html", exits=1, changes=["r.html"])
    assert [secret for secret in (token[:9], word, word[::-1]) if secret in box.read("r.html")] == []
    detail = first_detail(box)
    compared = [text for node in detail["walkthrough"]["nodes"].values() for text in node.get("comparisons", ())]
    assert ["[REDACTED]" in text for text in compared] == [True, True]
    assert detail["walkthrough"]["conversation"]["turns"][-1]["text"] == "It is [REDACTED]."
    assert '"unchecked"' in detail["checks"][0]["output"]


def test_a_run_from_inside_a_project_has_commands_for_its_folder(box, monkeypatch):
    box.write({"isplay.toml": "", "a.rules": RULES, "fixtures/-a b.jsonl": [line("login")]})
    monkeypatch.chdir(box.path / "fixtures")
    box.pytest("--isplay-report=../r.html", exits=1, changes=["r.html"])
    assert first_detail(box)["checks"][0]["commands"] == ["pytest --bless 'fixtures/-a b.jsonl'"]


def test_large_states_are_kept_near_the_failure_and_share_their_parts(monkeypatch):
    monkeypatch.setattr("pytest_isplay.report.html.walkthrough._MOST_CHARACTERS", 3500)
    states = States(Secrets(Redactor()), range(10), focus=4)
    for head in range(10):
        states.see({"head": head, "same": ["word " * 200]})
    kept = states.as_json()
    assert sorted(kept["at"]) == [3, 4, 5]
    assert kept["parts"] == [["word " * 200], *({"head": head, "same": [0]} for head in (3, 4, 5))]


def seat(row, number, guest=None):
    return {"row": row, "number": number, "guest": guest}


@pytest.mark.parametrize(
    ("key", "before", "after", "told"),
    [
        (["row", "number"], [seat("a", 1)], [seat("a", 1), seat("a", 2)], [("added", None)]),
        (["row", "number"], [seat("a", 1)], [seat("a", 1, "ada")], [("changed", ["guest"])]),
        (["row", "number"], [seat("a", 1, "ada")], [seat("a", 1)], [("restored", None)]),
        (["row", "number"], [seat("a", 1, "ada")], [], [("removed", None)]),
        (["row", "number"], [], [seat("a", 1)], [("restored", None)]),
        (["row", "number"], [], [seat("a", 1, "bob")], [("added", None)]),
        (["row", "number"], [], [], []),
        ([], [seat("a", 1)], [seat("a", 1), seat("a", 1)], [("added", None)]),
        ([], [seat("a", 1)], [seat("a", 1, "ada")], [("added", None), ("removed", None)]),
    ],
)
def test_a_row_from_before_the_first_line_is_told_from_a_new_one(key, before, after, told):
    start = {"seat": Table(key, [seat("a", 1)])}
    states = (changes(start, {"seat": Table(key, rows)}) for rows in (before, after))
    assert [(one["verb"], one.get("columns")) for one in _changed_rows(*states, start, None)] == told


def test_a_web_timeline_with_volatile_parts_has_its_requests_masked(box):
    settings = 'app = "site_app:app"\nvolatile = ["/state", "/outputs/*/value/calls", "/outputs/*/value/mail"]'
    code = f"""
        def app(environ, start_response):
            start_response("200 OK", [("Content-Type", "application/json")])
            return [b'{{"key": "{(token := fake_token())}", "id": 7}}']
    """
    lines = [{"kind": "GET /", "$save": {"key": "body.key", "id": "body.id"}}, {"kind": "GET /{{id}}?k={{key}}"}]
    box.write({"isplay.toml": settings, "site_app.py": code, "fixtures/a.jsonl": lines})
    box.pytest("--isplay-report=r.html", exits=1, changes=["r.html"])
    assert token not in box.read("r.html")
    assert first_detail(box)["walkthrough"]["requests"]["2"]["saved"] == {"key": "[ID:1]", "id": 7}
