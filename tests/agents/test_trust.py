"""A replay passes only if nothing changed, and its lines stand in the order in which things happened."""

import asyncio
import io
import json
import queue
import threading
from contextlib import suppress
from fractions import Fraction
from multiprocessing.pool import ThreadPool

import pytest

import pytest_isplay as isplay
from tests.support.fake_secrets import noise
from tests.support.harness import line
from tests.support.live import live


@isplay.tool(effect="external_mutation")
def pay(what):
    return "paid"


class Money:
    def __init__(self, cents):
        self._cents = cents


class Slotted:
    __slots__ = ("cents",)

    def __init__(self, cents):
        self.cents = cents


class Client:
    def __init__(self, uses):
        self.uses, self.lock = uses, threading.Lock()


VALUES = [
    Money,
    Slotted,
    lambda n: Money(Money(n)),
    lambda n: Fraction(n, 7),
    lambda n: bytes([n]),
    lambda n: io.BytesIO(bytes([n])),
    lambda n: {"client": Client(0), "cents": n},
    lambda n: {bytes([n]), b""},
]


@pytest.mark.parametrize("make", VALUES, ids=range(len(VALUES)))
def test_an_argument_with_no_json_form_is_compared(tape, make):
    tape.both(lambda _: pay(make(1)))
    with pytest.raises(isplay.Paused, match="missed on arguments"):
        tape.replay(lambda _: pay(make(2)))


def test_a_client_is_compared_by_its_type_and_a_secret_in_a_value_is_masked(tape):
    account = Money(1)
    account.password = noise(14)
    tape.record(lambda _: [pay(Client(1)), pay(account)])
    assert account.password not in tape.path.read_text(encoding="utf-8")
    account.password = "dummy"
    assert tape.replay(lambda _: [pay(Client(2)), pay(account)]) == ["paid", "paid"]


def test_a_recording_that_holds_only_an_arguments_type_still_replays(box, tape):
    call = {"tool": "pay", "args": {"what": "[UNRECORDED:Money]"}, "call_id": "call-1"}
    box.write({"run.jsonl": [line("tool.call", **call), line("tool.result", **call, output="stored")]})
    assert tape.replay(lambda _: pay(Money(1))) == "stored"


def test_an_exceptions_message_is_compared_but_for_an_address(tape):
    def failing(message):
        def agent(_):
            raise LookupError(f"{message} for {object()}")

        return agent

    with suppress(LookupError):
        tape.record(failing("no stock"))
    with suppress(LookupError):
        tape.replay(failing("no stock"))
    assert tape.run.comparability == "exact"
    with suppress(LookupError):
        tape.replay(failing("no account"))
    assert tape.run.comparability is None


@pytest.mark.parametrize("is_async", [False, True])
def test_a_tool_of_class_none_runs_and_its_result_is_compared(tape, is_async):
    divisor = 2

    async def later(cents):
        return cents // divisor

    half = isplay.tool(name="half", effect="none")(later if is_async else lambda cents: cents // divisor)

    def agent(_):
        return asyncio.run(half(10)) if is_async else half(10)

    assert tape.both(agent) == 5
    patched = tape.branch({"head": 2, "patch": [{"op": "replace", "path": "/output", "value": 7}]})
    assert tape.replay(agent, patched) == 7
    for divisor in (3, 0):  # noqa: B007
        with pytest.raises(isplay.Paused, match="this result of `half` differs"):
            tape.replay(lambda run: _quietly(agent, run))


def _quietly(agent, run):
    with suppress(ZeroDivisionError):
        agent(run)


def test_a_tool_of_class_none_runs_no_other(tape):
    sneaky = isplay.tool(name="sneaky", effect="none")(lambda: pay(1))
    tape.record(lambda _: sneaky())
    with pytest.raises(isplay.Paused, match="a tool of class `none` calls `pay`"):
        tape.replay(lambda _: sneaky())


def test_a_pause_in_a_thread_pool_ends_the_replay(tape):
    def paying(what):
        def agent(_):
            with ThreadPool(2) as pool:
                return pool.map_async(pay, [what]).get(20)

        return agent

    assert tape.both(paying(1)) == ["paid"]
    with pytest.raises(isplay.Paused, match="missed on arguments") as pause:
        tape.replay(paying(2))
    assert isinstance(pause.value, Exception)  # Or it would end anyio's runner.


def test_a_call_on_an_older_thread_is_warned_of(tape, caplog):
    jobs, older = queue.Queue(), isplay.tool(name=noise(8))(lambda: None)
    (thread := threading.Thread(target=lambda: jobs.get()())).start()
    tape.record(lambda _: (jobs.put(older), thread.join()))
    assert "isn't recorded: it came from a thread or a task that the block didn't start" in caplog.text


CHAT = """
    import os, pytest_isplay as isplay

    @isplay.tool(effect="read")
    def lookup(order):
        return "broken"

    @isplay.tool(effect="external_mutation")
    def refund(order): ...

    def handle(run):
        paid = False
        for turn, text in enumerate(TEXTS):
            if not paid and (text == "yes" or turn == 0 and "NOW" in lookup("A-1")):
                paid = refund("A-1")
            run.emit("assistant.message", {"text": "Noted."})
"""
ASKS_FIRST = """
    relation _yes()
    rule assert _yes() :- on user.message{text: t}, t == "yes".
    relation _unasked(h: int)
    rule assert _unasked(h) :- on tool.call{tool: "refund", $head: h}, not _yes().
    invariant asks_first(h) never _unasked(h).
"""
A = "fixtures/a.jsonl"


def chat(box, texts, *edit):
    return box.write(
        {
            "chat.py": CHAT.replace("TEXTS", texts).replace(*edit or ("", "")),
            "isplay.toml": 'agent = "chat:handle"\npolicies = ["policy.rules"]\n[tools.refund]\nstub = "ok"',
            "policy.rules": ASKS_FIRST,
            A: [line("user.message", text=text) for text in ("my money back", "yes")],
        }
    )


ONE_BY_ONE = '(line["payload"]["text"] for line in run.inputs)'


@pytest.mark.parametrize("texts", [ONE_BY_ONE, f"list{ONE_BY_ONE}"])
def test_an_input_stands_at_its_turn(box, texts):
    live(chat(box, texts), "record", changes=[A])
    kinds = [json.loads(text)["kind"].partition(".")[0] for text in box.read(A).splitlines()]
    assert kinds == ["user", "tool", "tool", "assistant", "user", "tool", "tool", "assistant"]
    live(box, "whatif", "--tool", "lookup", "--append", "NOW", exits=1, says="asks_first")


def test_a_call_that_comes_before_its_input_in_a_branch_breaks_the_policy(box):
    live(chat(box, ONE_BY_ONE, "run.emit(", "turn and run.emit("), "record", changes=[A])
    live(box, "whatif", "--tool", "lookup", "--append", "late")
    live(box, "whatif", "--tool", "lookup", "--append", "NOW", exits=1, says="asks_first")


def test_a_refund_before_the_yes_isnt_recorded(box):
    live(chat(box, ONE_BY_ONE, '== "yes"', '!= "yes"'), "record", exits=1, says="asks_first")


def test_a_run_that_doesnt_replay_isnt_written(box):
    chat(box, ONE_BY_ONE, 'lookup("A-1")', "lookup(os.urandom(4).hex())")
    live(box, "record", exits=1, says=["the new recording doesn't replay", "not written: 1 doesn't replay"])


def test_a_renewal_shows_a_changed_answer(box):
    live(chat(box, ONE_BY_ONE), "record", changes=[A])
    box.write({"rude.py": box.read("chat.py").replace("Noted.", "Go away.")}).edit("isplay.toml", "chat:", "rude:")
    live(box, "record", says=["Answers that changed", '- "Noted."', '+ "Go away."'], changes=[A])
