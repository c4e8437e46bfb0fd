import dataclasses
import datetime
import enum
import json
import uuid
from decimal import Decimal
from pathlib import PureWindowsPath

import pydantic
import pytest

from pytest_isplay.model.canonical import canonical, digest, order
from pytest_isplay.model.conversion import to_json
from pytest_isplay.model.diagnostics import InputError
from pytest_isplay.model.jsontext import one_line, parse
from pytest_isplay.model.limits import DEFAULT_LIMITS
from pytest_isplay.model.values import freeze, same, thaw
from pytest_isplay.project.timeline import parse_timeline
from tests.support.public_data import DATA, needs_data
from tests.support.worlds import world_of


@needs_data
def test_the_canonical_form_gives_the_rfc_8785_vectors():
    inputs = sorted((DATA / "json/rfc8785/input").iterdir())
    assert len(inputs) == 6
    for path in inputs:
        value, wanted = parse(path.read_text(encoding="utf-8")), (DATA / "json/rfc8785/output" / path.name).read_bytes()
        assert canonical(value).encode() == canonical(freeze(value)).encode() == wanted


@needs_data
def test_every_valid_json_document_reads_as_a_payload_value():
    paths = sorted((DATA / "json/must-accept").glob("y_*.json"))
    assert len(paths) == 95
    for path in paths:
        document = path.read_bytes().decode().replace("\n", " ")
        timeline = parse_timeline(f'{{"kind": "doc", "payload": {{"v": [{document}]}}}}', "x", "kind", DEFAULT_LIMITS)
        world = world_of("relation doc(v: json) rule doc(v) :- doc{v: v}.", *timeline.observations)
        assert same(world.facts("doc"), [{"v": [json.loads(document)]}]), path.name


@pytest.mark.parametrize(
    ("text", "spelling"),
    [
        ("12.0", "12"),
        ("-0.0", "0"),
        ("1e2", "100"),
        ("9007199254740993", "9007199254740993"),
        ("9007199254740993.0", "9007199254740993"),
        ("-9223372036854775808", "-9223372036854775808"),
        ("1e20", "100000000000000000000"),
        ("1e21", "1e+21"),
        ("0.000001", "0.000001"),
        ("1.5e-7", "1.5e-7"),
        ('{"\\ue000": 1, "\\ud83d\\ude00": 2}', '{"\U0001f600":2,"\ue000":1}'),
    ],
)
def test_a_value_has_one_spelling_and_survives_being_written(text, spelling):
    value = parse(f"[{text}]")
    assert canonical(value) == f"[{spelling}]"
    assert same(parse(one_line(value)), value)


@pytest.mark.parametrize("text", ["9223372036854775808", "-9223372036854775809", "1" * 5000])
def test_an_integer_past_64_bits_is_refused_not_rounded(text):
    with pytest.raises(InputError, match="signed 64 bits"):
        parse(f'{{"n": {text}}}')


def test_true_is_not_one_and_text_is_not_a_number():
    values = [True, 1, "1", [True], [1], {"a": True}, {"a": 1}]
    assert len(set(map(freeze, values))) == len(set(map(digest, values))) == len(values)
    assert [same(a, b) for a in values for b in values].count(True) == len(values)
    assert same(list(map(thaw, map(freeze, values))), values)


def test_values_sort_by_type_then_by_value():
    ordered = [None, False, True, -1, 0.5, 10, "10", "9", "\ue000", "\U0001f600", [10], [9], {"a": 1}]
    assert same(sorted(ordered[7:] + ordered[:7], key=order), ordered)


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Point:
    x: float
    tags: set


class Model(pydantic.BaseModel):
    when: datetime.date
    tags: set[int]


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        (Point(1.0, {"b", "a"}), {"x": 1, "tags": ["a", "b"]}),
        (Model(when=datetime.date(2026, 1, 2), tags={10, 9}), {"when": "2026-01-02", "tags": [9, 10]}),
        ({Colour.RED: Decimal("1.50"), 7: (1, 2)}, {"red": "1.50", "7": [1, 2]}),
        (uuid.UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        (datetime.timedelta(minutes=1), 60),
        (PureWindowsPath("a\\b"), "a/b"),
    ],
)
def test_python_objects_become_json(value, plain):
    assert canonical(to_json(value)) == canonical(plain)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"a": [object()]}, "at /a/0 is of type `object`"),
        ({"a": float("nan")}, "at /a is nan"),
        ({1: "a", "1": "b"}, "two keys"),
        (["\ud800"], "surrogate"),
        ([2**63], "signed 64 bits"),
    ],
)
def test_what_has_no_json_form_is_named(value, message):
    with pytest.raises(InputError, match=message):
        to_json(value)


def test_a_value_that_contains_itself_meets_the_nesting_limit():
    ring = []
    ring.append(ring)
    with pytest.raises(InputError, match="`nesting`"):
        to_json(ring)
