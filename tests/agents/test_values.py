"""Recording leaves live values as they are, and a replay gives back what was returned."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import pytest
from pydantic import BaseModel, Field

import pytest_isplay as isplay


@dataclass
class Batch:
    rows: Any


class Page(BaseModel):
    rows: Any


HOLDERS = [
    lambda rows: rows,
    lambda rows: {"a": [(rows,)]},
    lambda rows: deque([Batch(rows)]),
    lambda rows: {rows},
    lambda rows: Page(rows=rows),
]


@pytest.mark.parametrize("hold", HOLDERS)
def test_no_generator_is_used_up(tape, hold, caplog):
    generators = [(n for n in range(3)) for _ in range(5)]
    argument, result, attribute, observed, emitted = map(hold, generators)

    @isplay.tool
    def save(rows, fail=False):
        if fail:
            raise LookupError(attribute)
        return result

    def agent(run):
        assert save(argument) is result
        with pytest.raises(LookupError):
            save(None, fail=True)
        assert run.observe("in", {"rows": observed})["rows"] is observed
        run.emit("out", emitted)

    tape.record(agent)
    assert [list(generator) for generator in generators] == [[0, 1, 2]] * 5
    assert "the result of `save`" in caplog.text


def test_a_generator_argument_replays_unread(tape):
    save = isplay.tool(name="save")(lambda rows: len(list(rows)))
    assert tape.both(lambda _: save(n for n in range(3))) == 3


class Address(BaseModel):
    zip_code: str = Field("none", alias="zipCode")
    floor: int = 0


class Customer(BaseModel):
    homes: list[Address]
    note: str | None = None


@pytest.mark.parametrize("kind", [Customer, Customer | Address])
def test_a_pydantic_model_keeps_its_aliases_and_what_was_unset(tape, kind):
    @isplay.tool
    def customer() -> kind:
        return Customer(homes=[Address(zipCode="0150")])

    assert tape.both(lambda _: customer()).model_dump(by_alias=True, exclude_unset=True) == {
        "homes": [{"zipCode": "0150"}]
    }
    patch = [{"op": "replace", "path": "/output/note", "value": "late"}]
    patched = tape.replay(lambda _: customer(), tape.branch({"head": 2, "patch": patch}))
    assert patched.model_fields_set == {"homes", "note"}


def test_tuple_keys_replay_as_recorded(tape, caplog):
    @isplay.tool
    def stock() -> dict[tuple[str, int], int]:
        return {("mug", 1): 4}

    assert (tape.both(lambda _: stock()), caplog.text) == ({("mug", 1): 4}, "")


class Opaque:
    pass


@pytest.mark.parametrize(
    ("kind", "value"), [(dict, {("mug", 1): 4}), (Batch, {"other": 1}), (Opaque, "text"), ("Unimported", {})]
)
def test_a_result_that_wont_replay_is_warned_of(tape, caplog, kind, value):
    @isplay.tool
    def stock() -> kind:
        return value

    tape.record(lambda _: stock())
    assert "the result of `stock` won't replay" in caplog.text


def test_that_check_runs_none_of_the_users_code(tape):
    made = []

    @dataclass
    class Ticket:
        def __post_init__(self):
            made.append(self)

    @isplay.tool
    def tickets() -> list[Ticket]:
        return [Ticket()]

    assert tape.record(lambda _: tickets()) == made
