"""The wrapper, and the values and exceptions that pass through it."""

import asyncio
import dataclasses
import datetime
import enum
import functools
import inspect
import subprocess
import sys
from decimal import Decimal
from pathlib import PurePosixPath
from typing import TypedDict

import pydantic
import pytest

import pytest_isplay as isplay
from tests.support.harness import line


@dataclasses.dataclass
class Order:
    id: str
    placed: datetime.date
    total: Decimal


class Colour(enum.Enum):
    RED = "red"


class Cat(pydantic.BaseModel):
    lives: int = pydantic.Field(alias="Lives")


class Dog(pydantic.BaseModel):
    tricks: list[str]


class Fish(pydantic.BaseModel):
    fins: int


class Page(TypedDict):
    day: datetime.date


class RefusedError(ConnectionError):
    def __init__(self, status, *, retry):
        super().__init__(f"status {status}")
        self.status, self.retry, self.socket = status, retry, object()


class OpaqueError(Exception):
    def __str__(self):
        return f"about {type(self.args[0]).__name__}"


@dataclasses.dataclass(frozen=True)
class FrozenError(Exception):
    code: int


def test_outside_a_run_it_is_the_function():
    def search(query: str, *, limit: int = 3) -> list[str]:
        """Look things up."""
        return [query] * limit

    async def fetch(url):
        return url

    for wrapped in (isplay.tool(search), isplay.tool(effect="read")(search)):
        assert inspect.signature(wrapped) == inspect.signature(search)
        assert (wrapped.__name__, wrapped.__doc__, wrapped("a", limit=2)) == ("search", "Look things up.", ["a", "a"])
    assert inspect.iscoroutinefunction(isplay.tool(fetch))
    assert asyncio.run(isplay.tool(fetch)("u")) == "u"


def test_production_never_imports_pytest(box):
    code = (
        "import sys, pytest_isplay as i\nwith i.record('r.jsonl'): i.tool(abs)(-1)\nsys.exit('pytest' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
    assert '"output": 1' in box.read("r.jsonl")


def numbers():
    yield 1


@pytest.mark.parametrize(
    ("misuse", "says"),
    [
        (lambda: isplay.tool(effect="reed"), "Did you mean `read`?"),
        (lambda: isplay.tool("read"), "Give options by keyword"),
        (lambda: isplay.tool(key=["city"]), "`key` must be a function"),
        (lambda: isplay.tool(lambda: 1), "no name"),
        (lambda: isplay.tool(numbers), "`numbers` is a generator"),
    ],
)
def test_misuse_is_refused_when_wrapping(misuse, says):
    with pytest.raises(isplay.IsplayError) as error:
        misuse()
    assert says in str(error.value)


def test_arguments_go_by_name_without_self_and_before_the_body_changes_them(tape):
    class Shop:
        @isplay.tool
        def add(self, items, *more, note="", **extra):
            items.append("changed")

        @isplay.tool
        @classmethod
        def named(cls, name):
            return name

        @isplay.tool
        @staticmethod
        async def ping(host):
            return host

    tape.both(lambda _: (Shop().add(["a"], 1, 2, size=3), Shop.named(name="n"), asyncio.run(Shop().ping("h"))))
    expected = [{"items": ["a"], "more": [1, 2], "size": 3}, {"name": "n"}, {"host": "h"}]
    assert [call["args"] for call in tape.payloads()] == expected


def test_an_async_function_under_a_sync_decorator(tape):
    async def fetch():
        return 1

    wrapped = isplay.tool(functools.wraps(fetch)(lambda: fetch()))
    assert tape.both(lambda _: asyncio.run(wrapped())) == 1


def test_key_encode_and_decode(tape):
    @isplay.tool(name="blob", key=lambda db, id: {"id": id}, encode=bytes.hex, decode=bytes.fromhex)
    def read(db, id):
        return b"\xff"

    assert tape.both(lambda _: read(object(), 7)) == b"\xff"
    assert tape.payloads() == [{"tool": "blob", "args": {"id": 7}, "call_id": "call-1"}]


ORDER = Order("o-1", datetime.date(2024, 2, 29), Decimal("1.50"))


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (Order, ORDER),
        ("list[Order] | None", [ORDER]),
        (Order, None),
        (dict[int, Colour], {1: Colour.RED}),
        (tuple[set[str], datetime.timedelta, PurePosixPath], ({"a"}, datetime.timedelta(1), PurePosixPath("a/b"))),
        (list[Cat], [Cat(Lives=9)]),
        (Dog | Fish, Fish(fins=2)),
        (Page, {"day": ORDER.placed, "more": 1}),
        (float, 2.0),
        (dict, {"z": [21.0, 21], "a": True}),
        (dict[str, int], {"loosely": "typed"}),
    ],
    ids=str,
)
def test_a_result_comes_back_as_its_annotation_says(tape, annotation, value):
    @isplay.tool
    def get(unused: "OnlyForTypeCheckers" = None) -> annotation:  # noqa: F821
        return value

    assert repr(tape.both(lambda _: get())) == repr(value)


def test_an_output_that_doesnt_fit_names_its_line(tape):
    @isplay.tool
    def get() -> Order:
        return ORDER

    tape.record(lambda _: get())
    branch = tape.branch({"head": 2, "patch": [{"op": "remove", "path": "/output/total"}]})
    with pytest.raises(isplay.Paused, match=r"(?s)run.jsonl:2: .* doesn't fit its return annotation.*total.*decode="):
        tape.replay(lambda _: get(), branch)


def caught(error):
    @isplay.tool
    def fail():
        raise error

    def agent(_):
        try:
            fail()
        except Exception as raised:
            return raised

    return agent


@pytest.mark.parametrize(
    "error",
    [KeyError("o-9"), FileNotFoundError(2, "No such file", "a.txt"), TimeoutError(), RefusedError(503, retry=True)],
    ids=repr,
)
def test_an_exception_comes_back_with_its_type(tape, error):
    again = tape.both(caught(error))
    assert (type(again), str(again), again.args) == (type(error), str(error), error.args)
    assert vars(again) == {name: value for name, value in vars(error).items() if name != "socket"}


@pytest.mark.parametrize(
    "error", [OpaqueError(object()), UnicodeDecodeError("utf-8", b"\xff", 0, 1, "bad"), FrozenError(3)], ids=type
)
def test_an_awkward_exception_is_caught_and_printed_as_it_was(tape, error):
    assert tape.record(caught(error)) is error
    again = tape.replay(caught(error))
    assert isinstance(again, type(error))
    assert str(again) == str(error)


def test_a_class_that_isnt_loaded_is_not_imported(box, tape):
    output = {"type": "boom:GoneError", "message": "gone", "bases": ["boom:Base", "LookupError"]}
    call = line("tool.call", tool="fail", args={})
    box.write(
        {"boom.py": "", "run.jsonl": [call, line("tool.result", **call["payload"], status="error", output=output)]}
    )
    box.pytester.syspathinsert()
    again = tape.replay(caught(None))
    assert (type(again).__name__, str(again), isinstance(again, LookupError)) == ("GoneError", "gone", True)
    assert "boom" not in sys.modules


@pytest.mark.parametrize("output", ["gone", {"type": "SystemExit", "message": "gone", "args": 1, "bases": [None]}])
def test_any_other_error_is_a_runtime_error(box, tape, output):
    box.write({"run.jsonl": [line("tool.result", tool="fail", args={}, status="error", output=output)]})
    again = tape.replay(caught(None))
    assert (isinstance(again, RuntimeError), str(again), tape.run.comparability) == (True, "gone", "exact")
