"""What answers an evaluator's requests. urllib stands for every client."""

import json
import re
import tomllib
from urllib.error import HTTPError, URLError
from urllib.request import urlopen

import pytest

import pytest_isplay as isplay
from pytest_isplay.calls.answers import Answers
from pytest_isplay.calls.stand_ins import _toml
from tests.support.http import evaluating

pytestmark = pytest.mark.usefixtures("foreign")
PAY = "POST 127.0.0.1/charges"
STUB = f'[tools."{PAY}"]\nstub = {{id = "stub"}}'


@pytest.fixture
def pay(site):
    def pay():
        try:
            with urlopen(f"{site.url}/charges", b'{"cents": 5}') as response:
                return json.load(response)
        except HTTPError as error:
            with error:
                return error.code
        except (TimeoutError, URLError) as error:
            return type(error).__name__

    pay.seen, pay.address = site.seen, site.address
    return pay


def test_answers_come_in_turn_and_before_the_stub(box, pay):
    with evaluating(box, {PAY: ["timeout", {"status_code": 402}, {"id": 1}]}, settings=STUB) as calls:
        assert [pay(), pay(), pay()] == ["TimeoutError", 402, {"id": 1}]
    args = {"url": "http://127.0.0.1/charges", "body": {"cents": 5}}
    assert calls == [{"tool": PAY, "args": args, "status": status} for status in ("timeout", 402, 200)]
    with evaluating(box, {PAY: {"id": 1}}, settings=STUB):
        assert [pay(), pay()] == [{"id": 1}] * 2
    with evaluating(box, settings=STUB):
        assert (pay(), pay.seen) == ({"id": "stub"}, [])


def test_a_wrapped_tool_is_answered_too(box):
    refund = isplay.tool(name="refund")(lambda cents: pytest.fail("it ran"))
    with evaluating(box, {"refund": [[1], "timeout"]}) as calls:
        assert refund(5) == [1]
        with pytest.raises(TimeoutError):
            refund(6)
    assert [(call["args"], call["status"]) for call in calls] == [({"cents": 5}, "ok"), ({"cents": 6}, "timeout")]


def test_under_ones_own_evaluator_any_other_request_meets_the_door(box, pay):
    with pytest.raises(isplay.IsplayError, match="tried to connect"), evaluating(box):
        pay()
    assert pay.seen == []


@pytest.mark.parametrize("built_in", [False, True])
def test_what_the_door_allows_is_sent_unless_it_has_an_answer(box, pay, built_in):
    network = f'network = ["{pay.address}"]'
    with evaluating(box, settings=network, built_in=built_in) as calls:
        assert pay() == {"ok": True}
    with evaluating(box, {PAY: {"id": 1}}, settings=network, built_in=built_in):
        assert pay() == {"id": 1}
    assert (calls, len(pay.seen)) == ([], 1)


@pytest.mark.parametrize(("file", "start"), [("isplay.toml", ""), ("pyproject.toml", "[tool.isplay]\n")])
def test_a_pause_gives_a_stub_that_can_be_pasted(box, pay, file, start):
    with (
        pytest.raises(isplay.IsplayError, match="paused") as error,
        evaluating(box, settings=start, file=file, built_in=True),
    ):
        pay()
    stub = re.search(r"\[tool.*\n *stub = .*", str(error.value))[0]
    with evaluating(box, settings=start + stub, file=file, built_in=True):
        assert (pay(), pay.seen) == ({}, [])


def test_a_sample_is_spelt_in_toml():
    value = {"a b": [1.5, True, {"é": '"\n\x7f😀'}], "": {}}
    assert tomllib.loads(f"stub = {_toml(value | {'gone': None})}") == {"stub": value}


@pytest.mark.parametrize(
    ("answers", "settings", "times", "says"),
    [
        ({f"{PAY}s": {}}, STUB, 1, f"didn't call.*Did you mean `{PAY}`"),
        ({f"{PAY}s": {}}, "", 1, f"has `{PAY}s`. Did you mean `{PAY}`"),
        ({PAY: {}}, "", 0, "didn't call.*Remove it"),
        ({PAY: [{}, {}]}, "", 1, "2 answers .* made 1 call"),
        ({PAY: [{}]}, "", 2, "1 answer .* calls it again"),
        ({}, f'[tools."{PAY}"]\nstub = {{status_code = 200, jsn = 1}}', 1, "the stub of .*Did you mean `json`"),
    ],
)
def test_answers_that_do_not_fit_the_calls(box, pay, answers, settings, times, says):
    with pytest.raises(isplay.IsplayError, match=f"(?s){says}"), evaluating(box, answers, settings=settings):
        [pay() for _ in range(times)]


@pytest.mark.parametrize(
    ("answers", "says"),
    [
        ({"post https://pay.invalid:8/orders/17?a=1": {}}, "Did you mean `POST pay.invalid/orders/*`?"),
        ({"POST /charges": {}}, "names no host"),
        ({PAY: []}, "is empty"),
        ({PAY: "timout"}, "Did you mean `timeout`?"),
        ({PAY: 402}, "is 402"),
        ({PAY: {"status": 402}}, "no number under `status_code`"),
        ({PAY: [{"status_code": "402"}]}, "no number under `status_code`"),
        ({PAY: {"timeout": True}}, 'or "timeout"'),
        ({PAY: {"status_code": 42}}, "from 200 to 599"),
        ({PAY: {"status_code": 200, "body": {}}}, "Put the body under"),
        ({PAY: {"status_code": 200, "json": 1, "text": ""}}, "Keep one"),
        ({PAY: {"status_code": 200, "headers": {"retry-after": 5}}}, "`headers`"),
        ({PAY: {"status_code": 200, "text": 5}}, "can't be read"),
    ],
)
def test_a_slip_in_an_answer_is_named(answers, says):
    with pytest.raises(isplay.IsplayError, match=re.escape(says)):
        Answers(answers)
