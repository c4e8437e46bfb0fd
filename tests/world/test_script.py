"""`$save`, `$expect` and placeholders, under an evaluator of one's own."""

from unittest.mock import Mock

import pytest

import pytest_isplay as isplay
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.world.placeholders import Placeholders, fake
from pytest_isplay.world.script import Script

ECHO = """
    class Echo:
        def __init__(self):
            self.seen = []

        def append(self, line):
            self.seen.append(line)
            return line.get("reply")

        def snapshot(self):
            return {"seen": self.seen}

        def query(self, name, params, caller):
            return [params]
"""
EXPECTED = "fixtures/a.expected.json"
SAVES = {"kind": "make", "reply": {"id": 7, "name": "a b/c"}, "$save": {"order": "id", "name": "name"}}


@pytest.fixture
def echo(box):
    return lambda *lines: box.write(
        {"echo.py": ECHO, "isplay.toml": 'evaluator = "echo:Echo"', "fixtures/a.jsonl": [*lines]}
    )


def test_a_saved_value_keeps_its_type_alone_and_is_encoded_in_a_url(echo):
    use = {
        "kind": "GET /{{name}}?q={{name}}",
        "n": "{{order}}",
        "t": ["#{{order}} {{name}}", "https://a.invalid/{{name}}"],
    }
    box = echo(SAVES, use)
    box.pytest("--bless", changes=[EXPECTED])
    assert box.json(EXPECTED)["state"]["seen"] == [
        {"kind": "make", "reply": SAVES["reply"]},
        {"kind": "GET /a%20b%2Fc?q=a%20b%2Fc", "n": 7, "t": ["#7 a b/c", "https://a.invalid/a%20b%2Fc"]},
    ]


def test_other_braces_stay_text_and_a_fake_shows_as_its_placeholder(echo):
    line = {"kind": "use", "t": "{{user}} {{ a.b }} {{literal.order}} {{literal.fake.x}}", "password": "{{fake.ada}}"}
    box = echo(SAVES, line | {"reply": "is {{fake.ada}}", "$expect": {"": f"is {fake('ada')}"}})
    box.pytest("--bless", changes=[EXPECTED])
    seen = box.json(EXPECTED)["state"]["seen"][1]
    assert (seen["t"], seen["password"]) == ("{{user}} {{ a.b }} {{order}} {{fake.x}}", "{{fake.ada}}")
    assert fake("ada") not in box.read(EXPECTED)


def test_a_fake_is_strong_stable_and_its_own():
    assert fake("ada") == "Fk7-7xxegdka_XVL552WB" != fake("bob")


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ({"t": "{{ordr}}"}, "Did you mean {{order}}?"),
        ({"t": "{{ order }}"}, "write {{literal.order}}"),
        ({"t": "{{Fake.ada}}"}, "Did you mean {{fake.ada}}?"),
        ({"t": "{{later}}", "reply": 1, "$save": {"later": ""}}, "is used before the line that saves it"),
        ({"$expects": {}}, "Did you mean `$expect`?"),
        ({"$save": "id"}, "`$save` takes an object, not text"),
        ({"$save": {"a b": "id"}}, "can't name a saved value"),
        ({"$save": {"a": {"form": "id"}}}, "doesn't say where `a` comes from"),
        ({"$save": {"a": {"from": "id", "match": "("}}}, "isn't a regular expression"),
        ({"reply": {"body": {"token": 1}}, "$save": {"a": "body.tokn"}}, "Did you mean `token`?"),
        ({"reply": {"mail": []}, "$save": {"a": "mail.0"}}, "`mail` is empty"),
        ({"reply": {"t": "abc"}, "$save": {"a": {"from": "t", "match": "x"}}}, "nothing in `t` matches"),
        ({"reply": {"status": 200}, "$expect": {"status": 404}}, "`status` is 200, but the line expects 404"),
        ({"reply": {"ok": 1}, "$expect": {"ok": True}}, "`ok` is 1, but the line expects true"),
        ({"reply": {"status": 200}, "$expect": {"staus": None}}, "Did you mean `status`?"),
    ],
)
def test_a_mistake_is_put_down_to_its_line_and_bless_cannot_overrule_it(echo, line, says):
    echo(SAVES, {"kind": "use"} | line).pytest("--bless", exits=1, says=["fixtures/a.jsonl:2", says])


def test_an_expectation_fails_a_plain_run_whose_output_is_unchanged(echo):
    box = echo(SAVES | {"$expect": {"id": 7}})
    box.pytest("--bless", changes=[EXPECTED])
    box.edit("fixtures/a.jsonl", '"$expect": {"id": 7}', '"$expect": {"id": 8}').pytest(exits=1, says="expects 8")


def test_a_query_check_uses_saved_values(echo):
    check = {"name": "same", "query": "q", "params": {"id": "{{order}}"}, "rows": [{"id": "{{order}}"}]}
    box = echo(SAVES).write({"fixtures/a.queries.json": {"checks": [check]}})
    box.pytest("--bless", changes=[EXPECTED])
    box.write({"fixtures/a.queries.json": {"checks": [check | {"rows": [{"id": "{{name}}"}]}]}})
    box.pytest(exits=1, says="the rows of `q` differ")


def test_production_takes_braces_and_keys_as_data(echo):
    line = {"kind": "chat", "text": "{{fake.ada}}", "$expect": {"no": 1}}
    with isplay.load(echo().path).world() as world:
        world.append(line)
        assert world.snapshot()["state"] == {"seen": [line]}


@pytest.mark.parametrize(
    ("text", "pattern", "saved"),
    [
        ("Go to https://a.invalid/r?t=a%2Bb+c now", r"t=(\S+)", "a+b c"),
        ("Go to https://a.invalid/r/a%3Ab+c/ now", r"/r/([^/]+)", "a:b+c"),
        ("Go to https://a.invalid/r/a%3Ab/ now", r"/r/\S+", "/r/a%3Ab/"),
        ("Go to https://a.invalid/r/a%3Ab/ now", r"https\S+", "https://a.invalid/r/a%3Ab/"),
        ("Your code is 10%25", r"\S+$", "10%25"),
    ],
)
def test_a_piece_of_a_url_is_saved_decoded_and_a_link_as_it_is(text, pattern, saved):
    script = Script("kind", Mock())
    script.begin({"kind": "a", "$save": {"x": {"from": "a.b", "match": pattern}}})
    script.end({"a.b": ["", text]}, lambda value: value)
    assert script.placeholders.saved == {"x": saved}


def test_a_saved_value_is_never_read_as_a_placeholder():
    placeholders = Placeholders()
    placeholders.saved = {"first": "{{second}}", "second": 2}
    assert placeholders.filled(["{{first}}", "{{first}}{{second}}"]) == ["{{second}}", "{{second}}2"]
    with pytest.raises(InputError):
        placeholders.filled("{{secnd}}")


def test_a_lines_answers_reach_a_wrapped_tool(echo):
    box = echo({"kind": "a", "$answers": {"charge": {"id": 7}}, "$expect": {"id": 7}})
    box.edit("echo.py", 'line.get("reply")', "charge()")
    box.write({"echo.py": box.read("echo.py") + "import pytest_isplay\n@pytest_isplay.tool\ndef charge(): 1 / 0"})
    box.pytest("--bless", changes=[EXPECTED])
    assert box.json(EXPECTED)["state"] == {"seen": [{"kind": "a"}]}
